// Verifiers and memory effects of the destination-style ops.
#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

void gems::collectEffects(DestinationStyleOpInterface op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

LogicalResult gems::verifyFlags(ArrayRef<Flag> flags) {
  for (const Flag &flag : flags)
    if (Operation *op = flag.operand.getOwner();
        !flag.operand.empty() && op->hasAttr(flag.constant))
      return op->emitOpError("has both an operand and ") << flag.constant;
  return success();
}

static LogicalResult verifyOneKind(DestinationStyleOpInterface op) {
  if (op.hasPureTensorSemantics() || op.hasPureBufferSemantics())
    return success();
  return op->emitOpError("mixes tensors and memrefs");
}

static bool mayEqual(int64_t a, int64_t b) {
  return ShapedType::isDynamic(a) || ShapedType::isDynamic(b) || a == b;
}

LogicalResult SvdOp::verify() {
  const ShapedType input = getInput().getType();
  const Type element = input.getElementType();
  if (!getDtype(element) || element.isInteger())
    return emitOpError("does not support the element type ") << element;
  if (input.getRank() < 2)
    return emitOpError("needs an input of at least two dimensions");
  if (getOutput().size() != 2 && !hasVectors())
    return emitOpError("needs the outputs (U, S, Vh, info) or (S, info)");

  if ((getConjugateU() || getConstantConjugateUAttr()) !=
          (getConjugateVh() || getConstantConjugateVhAttr()) ||
      !getTolerance() != !getMaxSweeps())
    return emitOpError(
        "needs both operands or neither of `conjugate` and of `limits`");

  const ArrayRef<int64_t> batch = input.getShape().drop_back(2);
  const int64_t m = input.getShape()[batch.size()];
  const int64_t n = input.getShape().back();
  const int64_t any = ShapedType::kDynamic;
  const int64_t k = m == any || n == any || isLowRank() ? any : std::min(m, n);
  auto check = [&](StringRef name, Value value, ArrayRef<int64_t> tail,
                   Type expectedElement) -> LogicalResult {
    auto type = cast<ShapedType>(value.getType());
    SmallVector<int64_t> shape(batch);
    llvm::append_range(shape, tail);
    if (type.getElementType() == expectedElement &&
        succeeded(verifyCompatibleShape(type.getShape(), shape)))
      return success();
    return emitOpError("needs ")
           << name << " to be like "
           << RankedTensorType::get(shape, expectedElement) << ", not " << type;
  };
  if (failed(check("S", getS(), {k}, getRealType(element))) ||
      failed(check("info", getInfo(), {}, IntegerType::get(getContext(), 32))))
    return failure();
  if (!hasVectors())
    return verifyOneKind(*this);

  if (failed(check("U", getU(), {m, any}, element)) ||
      failed(check("Vh", getVh(), {any, n}, element)))
    return failure();
  const int64_t left = cast<ShapedType>(getU().getType()).getShape().back();
  const int64_t right =
      cast<ShapedType>(getVh().getType()).getDimSize(batch.size());
  if (!mayEqual(left, k) && !mayEqual(left, m))
    return emitOpError("needs U to have ") << k << " or " << m << " columns";
  if (!mayEqual(right, k) && !mayEqual(right, n))
    return emitOpError("needs Vh to have ") << k << " or " << n << " rows";
  return verifyOneKind(*this);
}

static LogicalResult verifyCast(Operation *op, ShapedType from, ShapedType to) {
  for (const Type element : {from.getElementType(), to.getElementType()})
    if (!getDtype(element))
      return op->emitOpError("does not support the element type ") << element;
  if (isa<ComplexType>(from.getElementType()) &&
      !isa<ComplexType>(to.getElementType()))
    return op->emitOpError("cannot cast complex numbers to ")
           << to.getElementType();
  if (failed(verifyCompatibleShape(from, to)))
    return op->emitOpError("needs an output of the input's shape");
  return verifyOneKind(cast<DestinationStyleOpInterface>(op));
}

static LogicalResult verifyAxis(Operation *op, ShapedType input, int64_t axis) {
  const int64_t rank = std::max<int64_t>(input.getRank(), 1);
  if (axis < 0 || axis >= rank)
    return op->emitOpError("needs dim to lie between ")
           << -rank << " and " << rank - 1;
  return success();
}

LogicalResult gems::verifyFloatingLines(Operation *op, ValueRange arrays,
                                        ValueRange seeds, int64_t axis) {
  auto input = cast<ShapedType>(arrays[0].getType());
  const Type element = input.getElementType();
  if (!getDtype(element) || element.isInteger())
    return op->emitOpError("does not support the element type ") << element;
  if (input.getRank() == 0)
    return op->emitOpError("needs a dimension to scan");
  if (failed(verifyAxis(op, input, axis)))
    return failure();
  for (const ValueRange some : {arrays, seeds})
    for (const Value array : some)
      if (getElementTypeOrSelf(array) != element)
        return op->emitOpError("needs arrays of one element type");
  for (const Type type : arrays.getTypes())
    if (failed(verifyCompatibleShape(input, type)))
      return op->emitOpError("needs arrays of one shape");
  SmallVector<int64_t> outside(input.getShape());
  outside[axis] = ShapedType::kDynamic;
  for (const Type type : seeds.getTypes()) {
    const ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
    if (failed(verifyCompatibleShape(outside, shape)) || shape[axis] > 1)
      return op->emitOpError("needs initial values of the input's shape, but "
                             "with at most one along the scanned dimension");
  }
  return verifyOneKind(cast<DestinationStyleOpInterface>(op));
}

LogicalResult LinearRecurrenceOp::verify() {
  return verifyFloatingLines(*this, {getInput(), getTerms(), getOutput()},
                             getODSOperands(2), getAxis());
}

template <typename Op>
static LogicalResult verifyAlongAxis(Op op) {
  if (failed(verifyAxis(op, op.getInput().getType(), op.getAxis())))
    return failure();
  return verifyCast(op, op.getInput().getType(), op.getOutput().getType());
}

LogicalResult CumprodOp::verify() { return verifyAlongAxis(*this); }

LogicalResult gems::verifyOffsets(Operation *op, Value offsets) {
  auto type = cast<ShapedType>(offsets.getType());
  const Type element = type.getElementType();
  if (type.getRank() != 1 ||
      !(element.isSignlessInteger(32) || element.isSignlessInteger(64)))
    return op->emitOpError("needs offsets with one dimension of i32 or i64");
  if (type.getDimSize(0) == 0)
    return op->emitOpError("needs at least one offset");
  return success();
}

LogicalResult SegmentedCumprodOp::verify() {
  return success(succeeded(verifyOffsets(*this, getOffsets())) &&
                 succeeded(verifyAlongAxis(*this)));
}

LogicalResult CastOp::verify() {
  return verifyCast(*this, getInput().getType(), getOutput().getType());
}
