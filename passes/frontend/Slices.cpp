#include "passes/frontend/Slices.h"

#include "passes/emit/Expr.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace gems {

static Value toIndex(OpFoldResult size) {
  return getValueOrCreateConstantIndexOp(builder(), here(), size);
}

static Values getSizes(Value array) {
  return llvm::map_to_vector(tensor::getMixedSizes(builder(), here(), array),
                             toIndex);
}

static Value castTo(Type type, Value array) {
  return fold<tensor::CastOp>(type, array);
}

namespace {
/// A box of consecutive elements.
struct Slice {
  Values offsets, sizes;

  bool isEmpty() const {
    return llvm::any_of(sizes, [](Value x) { return getConstant(x) == 0; });
  }

  SmallVector<OpFoldResult> getStrides() const {
    return SmallVector<OpFoldResult>(sizes.size(), builder().getIndexAttr(1));
  }

  Value extract(Value whole) const {
    return fold<tensor::ExtractSliceOp>(whole, getAsOpFoldResult(offsets),
                                        getAsOpFoldResult(sizes), getStrides());
  }

  Value insert(Value part, Value whole) const {
    const SmallVector<OpFoldResult> extents = getAsOpFoldResult(sizes);
    const Type type = cast<RankedTensorType>(part.getType())
                          .clone(decomposeMixedValues(extents).first);
    return make<tensor::InsertSliceOp>(castTo(type, part), whole,
                                       getAsOpFoldResult(offsets), extents,
                                       getStrides());
  }
};
} // namespace

LogicalResult expandPad(tensor::PadOp op) {
  const Emitter emitter(op);
  const Value zero = constant(builder().getIndexType(), 0);
  Values padded;
  Slice from, to;
  bool crops = false;
  for (auto [dim, size] : llvm::enumerate(getSizes(op.getSource()))) {
    const Value low = toIndex(op.getMixedLowPad()[dim]);
    const Value high = toIndex(op.getMixedHighPad()[dim]);
    const Value total = size + low + high;
    if (const auto known = getConstant(total);
        known && (*known < 0 || (!op.getType().isDynamicDim(dim) &&
                                 *known != op.getType().getDimSize(dim))))
      return op.emitOpError("would leave ")
             << *known << " elements along dimension " << dim;
    const bool keepsAll = getConstant(low) >= 0 && getConstant(high) >= 0;
    crops |= !keepsAll;
    padded.push_back(total);
    from.offsets.push_back(max(zero - low, zero));
    to.offsets.push_back(max(low, zero));
    to.sizes.push_back(
        keepsAll ? size : max(size + min(low, zero) + min(high, zero), zero));
  }
  from.sizes = to.sizes;

  Value filler = op.getConstantPaddingValue();
  if (filler.getParentRegion() == &op.getRegion())
    filler = builder().clone(*filler.getDefiningOp())->getResult(0);
  Value result =
      make<tensor::EmptyOp>(getAsOpFoldResult(padded), filler.getType());
  result = make<linalg::FillOp>(filler, result).getResult(0);
  if (!to.isEmpty())
    result = to.insert(crops ? from.extract(op.getSource()) : op.getSource(),
                       result);
  op.replaceAllUsesWith(castTo(op.getType(), result));
  op.erase();
  return success();
}

void expandConcat(tensor::ConcatOp op) {
  const Emitter emitter(op);
  const Value zero = constant(builder().getIndexType(), 0);
  const uint64_t axis = op.getDim();
  const SmallVector<Values> sizes =
      llvm::map_to_vector(op.getInputs(), getSizes);
  // Across the axis, a size that any input has as a constant serves all.
  Slice slice{Values(op.getRank(), zero), sizes[0]};
  Value length = zero;
  for (const Values &own : sizes) {
    length = length + own[axis];
    for (auto [common, size] : llvm::zip_equal(slice.sizes, own))
      if (getConstant(size))
        common = size;
  }
  slice.sizes[axis] = length;
  Value result = make<tensor::EmptyOp>(getAsOpFoldResult(slice.sizes),
                                       op.getType().getElementType());
  for (auto [input, own] : llvm::zip_equal(op.getInputs(), sizes)) {
    slice.sizes[axis] = own[axis];
    if (!slice.isEmpty())
      result = slice.insert(input, result);
    slice.offsets[axis] = slice.offsets[axis] + own[axis];
  }
  op.replaceAllUsesWith(castTo(op.getType(), result));
  op.erase();
}

} // namespace gems
