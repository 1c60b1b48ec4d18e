// Leaves each op no more independent dimensions than its strategies handle.
//
// The outermost two become one. Where every array's strides let them merge, one
// tile takes both whole. Otherwise the host loops over the shorter.
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/emit/Control.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/TilingInterface.h"

namespace gems {
#define GEN_PASS_DEF_TILE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static Value toSize(OpFoldResult size) {
  return toI64(getValueOrCreateConstantIndexOp(builder(), here(), size));
}

static OpFoldResult toIndex(Value size) {
  return getAsOpFoldResult(convert(size, builder().getIndexType()));
}

static Value canMerge(BatchedOp op, int64_t outer, int64_t inner) {
  Value all = i1(true);
  for (OpOperand &array : op->getOpOperands()) {
    if (!op.isBatched(array))
      continue;
    const Strided view = Strided::of(array.get());
    Value merges =
        eq(view.strides[outer], view.sizes[inner] * view.strides[inner]);
    for (const Value size : view.sizes)
      merges = merges | eq(size, 0);
    all = all & merges;
  }
  return all;
}

/// `slice` with its dimension `outer` merged into `inner`. With `alongOuter`,
/// that one has the size 1.
static Value merge(memref::SubViewOp slice, int64_t outer, int64_t inner,
                   Value alongOuter) {
  Strided view = Strided::of(slice.getSource());
  view.sizes = llvm::map_to_vector(slice.getMixedSizes(), toSize);
  for (auto [first, stride] :
       llvm::zip_equal(slice.getMixedOffsets(), view.strides))
    view.offset = view.offset + toSize(first) * stride;
  view.sizes[inner] = view.sizes[outer] * view.sizes[inner];
  view.strides[inner] =
      select(alongOuter, view.strides[outer], view.strides[inner]);
  view.sizes.erase(view.sizes.begin() + outer);
  view.strides.erase(view.strides.begin() + outer);
  return view.makeView();
}

static void tile(BatchedOp op) {
  const SmallVector<int64_t> dims = op.getIndependentDims();
  if (dims.size() <= cast<TunedOp>(*op).getMostIndependentDims())
    return;
  const Emitter emitter(op);
  auto tiling = cast<TilingInterface>(*op);
  SmallVector<OpFoldResult> offsets, sizes;
  for (const Range &range : tiling.getIterationDomain(builder())) {
    offsets.push_back(range.offset);
    sizes.push_back(range.size);
  }
  const Value outer = toSize(sizes[0]), inner = toSize(sizes[1]);
  const Value merges = canMerge(op, dims[0], dims[1]);
  const Value alongOuter = ~merges & (inner < outer);
  sizes[0] = toIndex(select(merges | alongOuter, outer, 1));
  sizes[1] = toIndex(select(alongOuter, 1, inner));
  forEach({0, select(merges, 1, min(outer, inner))}, [&](Value number) {
    offsets[0] = toIndex(select(alongOuter, 0, number));
    offsets[1] = toIndex(select(alongOuter, number, 0));
    const TilingResult tiled =
        *tiling.getTiledImplementation(builder(), offsets, sizes);
    auto part = cast<BatchedOp>(tiled.tiledOps[0]);
    // A tile keeps the bounds that a kernel relies on, and the whole op has
    // met those that only say which strategy is best.
    part->setAttr(shapeClassName, getShapeClass(op));
    part.forgetDim(dims[0]);
    for (Operation *slice : tiled.generatedSlices) {
      const Emitter atSlice(slice);
      slice->replaceAllUsesWith(ValueRange(
          merge(cast<memref::SubViewOp>(slice), dims[0], dims[1], alongOuter)));
      slice->erase();
    }
    tile(part);
  });
  op.erase();
}

namespace {
struct Tile : gems::impl::TileBase<Tile> {
  void runOnOperation() override {
    for (const BatchedOp op :
         llvm::to_vector(getOperation().getOps<BatchedOp>())) {
      if (op->getNumResults() > 0) {
        op->emitOpError("must be bufferized to be tiled");
        return signalPassFailure();
      }
      tile(op);
    }
  }
};
} // namespace
