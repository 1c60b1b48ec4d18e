// Brings a function on tensors to one form: gems ops, linalg.generic and
// slices, each op with an output of its own.
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Tensors.h"
#include "passes/frontend/Constants.h"
#include "passes/frontend/Elementwise.h"
#include "passes/frontend/Functions.h"
#include "passes/frontend/Scalars.h"
#include "passes/frontend/Slices.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

namespace gems {
#define GEN_PASS_DEF_PREPARE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;
using linalg::GenericOp;
using linalg::LinalgOp;

/// The `outs` operand that `value` takes the place of, if any.
static Value getInit(Value value) {
  auto op = value.getDefiningOp<DestinationStyleOpInterface>();
  return op ? op.getTiedOpOperand(cast<OpResult>(value))->get() : Value();
}

/// The signature is fixed here, so that no rewrite changes what a call writes.
static void markDestinations(func::FuncOp function) {
  Builder b(function);
  DenseSet<Value> taken;
  for (OpOperand &result : function.front().back().getOpOperands()) {
    function.removeResultAttr(result.getOperandNumber(),
                              b.getStringAttr(destinationName));
    Value origin = getInit(result.get());
    while (origin && getInit(origin))
      origin = getInit(origin);
    auto argument = dyn_cast_if_present<BlockArgument>(origin);
    if (argument && taken.insert(argument).second)
      function.setResultAttr(result.getOperandNumber(), destinationName,
                             b.getI64IntegerAttr(argument.getArgNumber()));
  }
  for (const BlockArgument argument : function.getArguments())
    if (isa<TensorType>(argument.getType()) && !taken.contains(argument))
      function.setArgAttr(argument.getArgNumber(), "bufferization.writable",
                          b.getBoolAttr(false));
}

static Value makeScalar(Attribute value, Type type) {
  if (auto parts = dyn_cast<ArrayAttr>(value))
    return make<complex::ConstantOp>(type, parts);
  return make<arith::ConstantOp>(cast<TypedAttr>(value));
}

static void expandConstant(arith::ConstantOp op) {
  const DenseElementsAttr values = getElements(op);
  if (!values)
    return;
  const Emitter emitter(op);
  const ShapedType type = values.getType();
  auto emitElement = [&](OpBuilder &b, Location location, ValueRange) {
    const Emitter inside(b, location);
    Value number = i64(0), element;
    for (auto [dim, size] : llvm::enumerate(type.getShape()))
      if (!values.isSplat())
        number = number * size + toI64(make<linalg::IndexOp>(dim));
    for (auto [place, value] : llvm::enumerate(values.getValues<Attribute>())) {
      const Value next = makeScalar(value, type.getElementType());
      element = element ? select(eq(number, place), next, element) : next;
      if (values.isSplat())
        break;
    }
    make<linalg::YieldOp>(element);
  };
  Value array = make<tensor::EmptyOp>(type.getShape(), type.getElementType());
  if (!values.empty())
    array = make<GenericOp>(
                type, ValueRange(), array,
                builder().getMultiDimIdentityMap(type.getRank()),
                SmallVector(type.getRank(), utils::IteratorType::parallel),
                emitElement)
                .getResult(0);
  op.replaceAllUsesWith(array);
  op.erase();
}

static LogicalResult takeSizeOfInit(tensor::DimOp op,
                                    PatternRewriter &rewriter) {
  const Value init = getInit(op.getSource());
  if (init)
    rewriter.replaceOpWithNewOp<tensor::DimOp>(op, init, op.getIndex());
  return success(init != nullptr);
}

/// A product of matrices keeps its name, and with it a kernel that suits it.
static void generalize(LinalgOp op) {
  const bool isRealProduct =
      isa<linalg::BatchMatmulOp>(op) &&
      llvm::all_of(op.getBlock()->getArgumentTypes(),
                   llvm::IsaPred<Float32Type, Float64Type>);
  // The body of a named op comes from no line of the source.
  for (Operation &inner : *op.getBlock())
    if (isa<UnknownLoc>(inner.getLoc()))
      inner.setLoc(op.getLoc());
  IRRewriter rewriter(op);
  if (!isRealProduct)
    (void)linalg::generalizeNamedOp(rewriter, op);
}

static LogicalResult rewrite(func::FuncOp function,
                             function_ref<void(RewritePatternSet &)> populate) {
  RewritePatternSet patterns(function.getContext());
  populate(patterns);
  if (succeeded(applyPatternsGreedily(function, std::move(patterns))))
    return success();
  return function.emitOpError("could not be simplified");
}

/// Whether `op` may become a gems.matmul, which needs its body left as it is.
static bool mayBeLargeProduct(Operation *op) {
  auto loops = dyn_cast<LinalgOp>(op);
  if (!loops || !linalg::isaContractionOpInterface(loops))
    return false;
  const SmallVector<int64_t> sizes = loops.getStaticLoopRanges();
  auto isLong = [&](ArrayRef<unsigned> side) {
    return side.size() == 1 && (ShapedType::isDynamic(sizes[side[0]]) ||
                                sizes[side[0]] >= leastProductSide);
  };
  const auto dims = linalg::inferContractionDims(loops);
  return succeeded(dims) && isLong(dims->m) && isLong(dims->n);
}

static bool isWorthFusing(OpOperand *fused) {
  auto producer = fused->get().getDefiningOp<LinalgOp>();
  if (!producer)
    return false;
  if (mayBeLargeProduct(fused->getOwner()))
    return isa<GenericOp>(producer) &&
           linalg::isaTransposeOpInterface(cast<GenericOp>(*producer));
  // An output that the fused op keeps must have each parallel loop once.
  auto consumer = cast<GenericOp>(fused->getOwner());
  if (!(consumer.isAllParallelLoops() &&
        consumer.getMatchingIndexingMap(fused).isPermutation()) &&
      !linalg::getPreservedProducerResults(cast<GenericOp>(*producer), consumer,
                                           fused)
           .empty())
    return false;
  // A producer with one user is then computed once, and never stored.
  return producer->hasOneUse() || producer->getNumOperands() == 1;
}

static void addFusion(RewritePatternSet &patterns) {
  linalg::populateElementwiseOpsFusionPatterns(patterns, isWorthFusing);
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, patterns.getContext());
  patterns.add(takeSizeOfInit);
}

static LogicalResult expandComplex(func::FuncOp function) {
  RewritePatternSet patterns(function.getContext());
  populateComplexToStandardConversionPatterns(patterns);
  ConversionTarget target(*function.getContext());
  target.addLegalDialect<arith::ArithDialect, math::MathDialect>();
  target.addLegalOp<complex::CreateOp, complex::ReOp, complex::ImOp>();
  target.addDynamicallyLegalOp<complex::AddOp, complex::MulOp>(
      [](Operation *op) { return mayBeLargeProduct(op->getParentOp()); });
  return applyPartialConversion(function, target, std::move(patterns));
}

/// Bufferization would otherwise let several ops take turns at one buffer,
/// which ties them to their order and keeps them from fusing.
static void giveOwnOutputs(DestinationStyleOpInterface op) {
  auto loops = dyn_cast<LinalgOp>(*op);
  if (!op.hasPureTensorSemantics() || !(loops || isa<TunedOp>(*op)))
    return;
  const Emitter emitter(op);
  for (OpOperand &output : op.getDpsInitsMutable()) {
    Operation *source = output.get().getDefiningOp();
    const bool isRead = loops && (loops.payloadUsesValueFromOperand(&output) ||
                                  loops.getNumReductionLoops() > 0);
    auto fill = dyn_cast_if_present<GenericOp>(source);
    if (source && !isRead) {
      output.set(makeEmptyLike(output.get()));
    } else if (fill && fill->getNumOperands() == 1 && !fill->hasOneUse()) {
      output.set(builder().clone(*fill)->getResult(0));
      giveOwnOutputs(output.get().getDefiningOp<DestinationStyleOpInterface>());
    }
  }
}

static LogicalResult prepare(func::FuncOp function) {
  markDestinations(function);
  // An op with no strategy of its own stands for others, which have theirs.
  for (DecomposableOp op : llvm::to_vector(function.getOps<DecomposableOp>())) {
    if (isa<TunedOp>(*op))
      continue;
    const Emitter emitter(op);
    if (failed(op.decompose()))
      return failure();
    op.erase();
  }
  for (const auto pad : llvm::to_vector(function.getOps<tensor::PadOp>()))
    if (failed(expandPad(pad)))
      return failure();
  function.walk(expandConcat);
  // Folding makes new constants, so this comes after each round of rewrites
  // too.
  function.walk(expandConstant);
  if (failed(rewrite(function,
                     linalg::populateElementwiseToLinalgConversionPatterns)))
    return failure();
  function.walk(expandConstant);
  function.walk(generalize);
  function.walk(sinkScalars);
  fuseElementwise(function.front());
  if (failed(rewrite(function, addFusion)) || failed(expandComplex(function)))
    return failure();
  function.walk(expandFunction);
  function.walk(coverSubnormals);
  if (failed(rewrite(function, addScalarExpansions)))
    return failure();
  function.walk(expandConstant);
  function.walk([](DestinationStyleOpInterface op) { giveOwnOutputs(op); });
  function.walk([](TunedOp op) {
    const Emitter emitter(op);
    if (op->getNumResults() > 0)
      op.dropUnusedResults();
  });
  IRRewriter rewriter(function);
  (void)runRegionDCE(rewriter, function.getBody());
  return success();
}

namespace {
struct Prepare : gems::impl::PrepareBase<Prepare> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry
        .insert<GemsDialect, affine::AffineDialect, linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    function.walk(expandFlags);
    if (function.getBody().hasOneBlock() && !function->hasAttr(entryName) &&
        failed(prepare(function)))
      signalPassFailure();
  }
};
} // namespace
