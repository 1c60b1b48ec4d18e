#include "passes/dense/Loops.h"

#include "dialect/Elements.h"
#include "dialect/Gems.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using linalg::LinalgOp;

namespace gems {

/// A reduction loop of a known length up to this is written out.
constexpr int64_t mostUnrolled = 8;

/// Whether the index is never negative, and has a bound that `evaluate` finds.
static bool isBounded(AffineExpr index) {
  if (auto literal = dyn_cast<AffineConstantExpr>(index))
    return literal.getValue() >= 0;
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return isa<AffineDimExpr>(index);
  auto right = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return isBounded(binary.getLHS()) && (index.getKind() == AffineExprKind::Add
                                            ? isBounded(binary.getRHS())
                                            : right && right.getValue() > 0);
}

LogicalResult checkLoops(LinalgOp op) {
  if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
    return op->emitOpError("mixes tensors and memrefs");
  if (op.getNumDpsInits() == 0)
    return op->emitOpError("needs an output");
  for (const AffineMap map : op.getIndexingMapsArray())
    if (!llvm::all_of(map.getResults(), isBounded))
      return op->emitOpError("needs indices made of sums, and of products, "
                             "quotients and remainders by positive constants");
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  for (OpOperand &output : op.getDpsInitsMutable()) {
    const AffineMap map = op.getMatchingIndexingMap(&output);
    if (!map.isProjectedPermutation() ||
        map.getNumResults() != parallel.size() ||
        !llvm::all_of(parallel,
                      [&](unsigned loop) { return map.isFunctionOfDim(loop); }))
      return op->emitOpError(
          "needs each output indexed by the parallel loops, once each");
  }
  return success();
}

/// With `largest`, `loops` holds the last indices, and the result is a bound.
static Value evaluate(AffineExpr index, const Values &loops, bool largest) {
  if (auto literal = dyn_cast<AffineConstantExpr>(index))
    return i64(literal.getValue());
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return loops[loop.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(index);
  const Value a = evaluate(binary.getLHS(), loops, largest);
  const Value b = evaluate(binary.getRHS(), loops, largest);
  switch (index.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::Mod:
    return largest ? min(a, b - 1) : a % b;
  case AffineExprKind::CeilDiv:
    return ceilDiv(a, b);
  default:
    return a / b;
  }
}

Values getIndices(LinalgOp op, OpOperand &operand, const Values &loops) {
  return llvm::map_to_vector(
      op.getMatchingIndexingMap(&operand).getResults(),
      [&](AffineExpr index) { return evaluate(index, loops, false); });
}

Values getLoopSizes(LinalgOp op) {
  Values sizes(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        continue;
      Value &size = sizes[loop.getPosition()];
      if (!size || ShapedType::isStatic(op.getShape(&operand)[dim]))
        size = getSize(operand.get(), dim);
    }
  return sizes;
}

Value haveLoopSizes(LinalgOp op) {
  const Values sizes = getLoopSizes(op);
  Value agree = i1(true), isEmpty = i1(false);
  Values last;
  for (const Value size : sizes) {
    isEmpty = isEmpty | eq(size, 0);
    last.push_back(size - 1);
  }
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      const Value size = getSize(operand.get(), dim);
      auto loop = dyn_cast<AffineDimExpr>(index);
      agree = agree & (loop ? eq(size, sizes[loop.getPosition()])
                            : isEmpty | (evaluate(index, last, true) < size));
    }
  return agree;
}

static bool isHalf(Type type) { return getComputeType(type) != type; }

/// An f32 that rounds to a half type as the f64 `x` does: an inexact one is
/// odd, so it lies on no tie (Boldo and Melquiond, 2008).
static Value roundToOdd(Value x) {
  const Type single = builder().getF32Type();
  const Value nearest = convert(x, single),
              back = convert(nearest, x.getType());
  const Value truncated =
      bitcast(nearest, intType(32)) - toI32(abs(back) > abs(x));
  return select((back < x) | (back > x), bitcast(truncated | 1, single),
                nearest);
}

/// The same for an integer, by way of an f64 that is exact or odd.
static Value roundToOdd(Value x, bool isSigned) {
  const Type real = builder().getF64Type();
  if (x.getType().isInteger(64)) {
    constexpr int64_t lost = 0x7ff, exact = int64_t{1} << 53;
    const Value fits = (x < exact) & (x > (isSigned ? -exact : -1));
    x = select(fits, x, (x | ((x & lost) + lost)) & ~lost);
  }
  return roundToOdd(isSigned ? fold<arith::SIToFPOp>(real, x)
                             : fold<arith::UIToFPOp>(real, x));
}

/// Half types convert only to and from f32, which does their arithmetic.
static void copyInSingle(Operation &op, IRMapping &mapping) {
  const Type result = op.getResult(0).getType();
  Values operands;
  for (const Value operand : op.getOperands())
    operands.push_back(convert(mapping.lookupOrDefault(operand),
                               getComputeType(operand.getType())));
  Value wide = operands[0];
  if (isa<arith::TruncFOp>(op) && wide.getType().isF64()) {
    wide = roundToOdd(wide);
  } else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) && result.isBF16() &&
             wide.getType().getIntOrFloatBitWidth() > 24) {
    wide = roundToOdd(wide, isa<arith::SIToFPOp>(op));
  } else if (!isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    Operation *copy = builder().clone(op);
    copy->setOperands(operands);
    wide = copy->getResult(0);
    wide.setType(getComputeType(result));
  }
  mapping.map(op.getResult(0),
              convert(convert(wide, getComputeType(result)), result));
}

/// The result of these divisions is undefined, but they must not trap: a scan
/// also runs the body on padding.
static void guardDivision(Operation *op) {
  const Emitter before(op);
  const Value divisor = op->getOperand(1);
  Value traps = eq(divisor, 0);
  if (isa<arith::DivSIOp, arith::RemSIOp>(op)) {
    const Type type = divisor.getType();
    const unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
    traps =
        traps | (eq(divisor, -1) & eq(op->getOperand(0), llvm::minIntN(bits)));
  }
  op->setOperand(1, select(traps, 1, divisor));
}

/// A reduction adds its products without rounding them first.
static bool copyAsFma(Operation &op, IRMapping &mapping) {
  if (!isa<arith::AddFOp>(op))
    return false;
  auto mapped = [&](Value value) { return mapping.lookupOrDefault(value); };
  for (const int side : {1, 0})
    if (auto product = op.getOperand(side).getDefiningOp<arith::MulFOp>();
        product && isa<BlockArgument>(op.getOperand(1 - side))) {
      mapping.map(op.getResult(0),
                  fma(mapped(product.getLhs()), mapped(product.getRhs()),
                      mapped(op.getOperand(1 - side))));
      return true;
    }
  return false;
}

Values inlineBody(LinalgOp op, const Values &elements, const Values &loops) {
  IRMapping mapping;
  for (auto [argument, element] :
       llvm::zip_equal(op.getBlock()->getArguments(), elements))
    if (element)
      mapping.map(argument, argument.getType().isInteger(1) ? ne(element, 0)
                                                            : Value(element));
  for (Operation &any : op.getBlock()->without_terminator()) {
    const Emitter atOp(builder(), any.getLoc());
    const bool onHalves = llvm::any_of(any.getOperandTypes(), isHalf) ||
                          llvm::any_of(any.getResultTypes(), isHalf);
    if (auto index = dyn_cast<linalg::IndexOp>(any)) {
      mapping.map(index.getResult(),
                  convert(loops[index.getDim()], index.getType()));
    } else if (onHalves &&
               !isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(
                   any)) {
      copyInSingle(any, mapping);
    } else if (op.getNumReductionLoops() == 0 || !copyAsFma(any, mapping)) {
      Operation *copy = builder().clone(any, mapping);
      if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
              copy))
        guardDivision(copy);
    }
  }
  return llvm::map_to_vector(op.getBlock()->back().getOperands(), [&](Value x) {
    x = mapping.lookupOrDefault(x);
    return convert(x, getStorageType(x.getType()));
  });
}

/// Takes the outputs' elements through the reduction loops from number `from`.
static Values reduce(LinalgOp op, const Values &sizes, Values loops,
                     size_t from, Values outputs, const Elements &elements) {
  const auto *open = std::find(loops.begin() + from, loops.end(), Value());
  if (open == loops.end()) {
    Values all;
    for (OpOperand *input : op.getDpsInputOperands())
      all.push_back(op.isScalar(input)
                        ? input->get()
                        : elements.read(*input, getIndices(op, *input, loops)));
    return inlineBody(op, concat(all, outputs), loops);
  }
  const size_t loop = open - loops.begin();
  auto step = [&](Value index, const Values &running) {
    loops[loop] = index;
    return reduce(op, sizes, loops, loop + 1, running, elements);
  };
  const std::optional<int64_t> known = getConstant(sizes[loop]);
  if (!known || *known > mostUnrolled ||
      std::count(open, std::as_const(loops).end(), Value()) > 2)
    return forEach({0, sizes[loop]}, outputs, step);
  for (const int64_t index : llvm::seq(*known))
    outputs = step(i64(index), outputs);
  return outputs;
}

void emitPoint(LinalgOp op, const Values &sizes, const Values &indices,
               const Elements &elements) {
  Values loops(op.getNumLoops());
  const AffineMap first = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  for (auto [dim, index] : llvm::enumerate(indices))
    loops[first.getDimPosition(dim)] = index;
  // An empty reduction leaves the output as it was.
  Values outputs;
  for (OpOperand &output : op.getDpsInitsMutable())
    outputs.push_back(op.payloadUsesValueFromOperand(&output) ||
                              op.getNumReductionLoops() > 0
                          ? elements.read(output, getIndices(op, output, loops))
                          : Value());
  outputs = reduce(op, sizes, loops, 0, outputs, elements);
  for (auto [output, value] : llvm::zip_equal(op.getDpsInitsMutable(), outputs))
    elements.write(output, getIndices(op, output, loops), value);
}

void launchOverIndices(const Values &sizes,
                       function_ref<void(const Values &)> body) {
  constexpr int threads = 256;
  Value count = i64(1);
  for (const Value size : sizes)
    count = count * size;
  const Value blocks = limitBlocks(ceilDiv(count, threads));
  launch({blocks, i64(threads), i64(0), threads}, [&] {
    const Value first = toI64(blockId()) * threads + toI64(threadId());
    forEach({first, count, max(blocks, 1) * threads},
            [&](Value number) { body(splitIndex(number, sizes)); });
  });
}

void distributePoints(LinalgOp op) {
  DenseMap<OpOperand *, View> views;
  for (OpOperand &operand : op->getOpOperands())
    if (!op.isScalar(&operand))
      views[&operand] = View::of(operand.get());
  auto read = [&](OpOperand &operand, const Values &indices) {
    const View &view = views.at(&operand);
    return load(view.element, view.getElement(indices));
  };
  auto write = [&](OpOperand &operand, const Values &indices, Value element) {
    store(element, views.at(&operand).getElement(indices));
  };
  const Values sizes = getLoopSizes(op);
  launchOverIndices(getIndices(op, *op.getDpsInitOperand(0), sizes),
                    [&](const Values &indices) {
                      emitPoint(op, sizes, indices, {read, write});
                    });
}

} // namespace gems
