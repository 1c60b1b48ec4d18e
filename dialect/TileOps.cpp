// The verifiers of the tile ops.
#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace gems;

bool TileCopyOp::isStore() {
  return cast<LLVM::LLVMPointerType>(getFrom().getType()).getAddressSpace() ==
         3;
}

static LogicalResult verifyPadded(TileCopyOp op) {
  const std::optional<int64_t> threads = getConstantIntValue(op.getThreads());
  const auto shape = getConstantIntValues(getAsOpFoldResult(op.getShape()));
  if (op.isStore() || op.getVectorized())
    return op.emitOpError("can pad only a copy of elements to shared memory");
  if (op.getExtents().size() == 1)
    return op.emitOpError("needs both extents to pad, or neither");
  const int64_t width = op.getDense() ? 16 / getByteSize(op.getElement()) : 1;
  auto divides = [](int64_t a, int64_t b) { return a > 0 && b % a == 0; };
  if (!threads || !shape || shape->size() != 2 ||
      !divides(shape->front(), *threads) || !divides(shape->back(), *threads) ||
      !divides(*threads * width, shape->front() * shape->back()))
    return op.emitOpError("can pad only two constant sizes that its threads "
                          "share evenly");
  return success();
}

static LogicalResult verifyVectors(TileCopyOp op) {
  if (!op.getAligned() || !op.getSafeFrom() || !op.getSafeTo())
    return op.emitOpError("needs all four operands of `vectors`");
  if (op.getShape().size() != 3 || op.getExtents().size() != 3 ||
      op.getElement() != op.getImageElement() || op.getConjugate())
    return op.emitOpError("can move vectors only with three extents, and "
                          "with the elements unchanged");
  return success();
}

LogicalResult TileCopyOp::verify() {
  const size_t rank = getShape().size();
  if ((rank != 2 && rank != 3) || getStrides().size() != rank ||
      getImageStrides().size() != rank || getAt().size() > rank ||
      getExtents().size() > rank)
    return emitOpError(
        "needs two or three dimensions, and both strides of each");
  if (getScope() != Scope::Warp && getScope() != Scope::Block)
    return emitOpError("needs a warp or a block");
  if (getTo() ? getTo().getType() == getFrom().getType()
              : isStore() || !getVectorized())
    return emitOpError("needs a global and a shared pointer, or `vectors` and "
                       "a global one");
  const Type element = getElement(), image = getImageElement();
  if (!getDtype(element) || !getDtype(image) ||
      (getStorageType(element) != getStorageType(image) &&
       !(isa<FloatType>(element) && isa<FloatType>(image))))
    return emitOpError("cannot hold ") << element << " as " << image;
  if (!isStore() && (getConjugate() || getShift()))
    return emitOpError("can conjugate or shift only a copy to global memory");
  if (const std::optional<ArrayRef<int32_t>> part = getPart();
      part && !(getPadded() && part->size() == 2 && part->front() >= 0 &&
                part->front() < part->back()))
    return emitOpError("needs a part [p, n] of a padded copy, with 0 <= p < n");
  if (getDense() && !(getPadded() && element == image))
    return emitOpError("can be dense only if it pads, and keeps the type");
  if (getPadded())
    return verifyPadded(*this);
  if (getVectorized())
    return verifyVectors(*this);
  if (getShift() || getExtents().size() + 2 > rank)
    return emitOpError("needs `vectors` for a shift, and that or `padded` for "
                       "extents in its last two dimensions");
  return success();
}

template <typename Op>
static LogicalResult verifyFragments(Op op, Type element) {
  if (!getDtype(element) || !isa<FloatType>(getRealType(element)))
    return op.emitOpError("cannot sum ") << element;
  const size_t parts = countParts(element);
  if (op.getSums().empty() || op.getRows() % Op::fragmentRows != 0 ||
      op.getColumns() % Op::fragmentColumns != 0 ||
      op.getSums().size() != parts * (op.getRows() / Op::fragmentRows) *
                                 (op.getColumns() / Op::fragmentColumns))
    return op.emitOpError("needs a value for each part of each ")
           << Op::fragmentRows << " x " << Op::fragmentColumns << " sums";
  return success();
}

template <typename Op>
static LogicalResult verifyAccess(Op op) {
  if (op.getAt().size() < 2 || op.getAt().size() != op.getStrides().size())
    return op.emitOpError("needs two or more indices, and a stride for each");
  return verifyFragments(op, op.getElement());
}

LogicalResult LoadFragmentsOp::verify() { return verifyAccess(*this); }

LogicalResult StoreFragmentsOp::verify() { return verifyAccess(*this); }

LogicalResult GroupMmaOp::verify() {
  if (getA().empty() || getA().size() != getB().size())
    return emitOpError("needs one or more pairs of images");
  if (getC() && getC().getType() != getType())
    return emitOpError("needs a result like its addend");
  return success();
}

LogicalResult TileMmaOp::verify() {
  if (getDepth() % fragmentDepth != 0)
    return emitOpError("needs a depth that is a multiple of ") << fragmentDepth;
  for (Operation &op : getMeanwhile().getOps())
    if (auto copy = dyn_cast<TileCopyOp>(op);
        !copy || !copy.getPadded() || copy.getPart())
      return emitOpError("can do only whole, padded tile copies meanwhile");
  if (failed(verifyFragments(*this, getElementA())) ||
      failed(verifyFragments(*this, getElementB())))
    return failure();
  const int each = countLaneValues(getElementA(), static_cast<int>(getRows()),
                                   static_cast<int>(getColumns()));
  const int64_t owed = getOwed().getType().getNumElements();
  if (owed % each != 0 || getDepth() % (owed / each * fragmentDepth) != 0)
    return emitOpError("must owe whole levels that divide its depth");
  return success();
}

int TileMmaOp::countLaneValues(Type element, int rows, int columns) {
  return countParts(element) * (rows + columns) * fragmentDepth / warpSize;
}
