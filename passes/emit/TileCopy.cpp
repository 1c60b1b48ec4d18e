#include "passes/emit/TileCopy.h"

#include "passes/emit/Memory.h"

using namespace mlir;
using namespace gems;

static TileCopyOp makeCopy(const TileCopy &copy, Value from, Value to,
                           const TilePlace &tile) {
  return make<TileCopyOp>(
      from, to, tile.at, tile.extents, copy.shape, copy.strides,
      copy.imageStrides, copy.scope, copy.threads, /*conjugate=*/Value(),
      copy.vectors.vectorized, copy.vectors.aligned, copy.vectors.safeFrom,
      copy.vectors.safeTo, /*shift=*/Value(), copy.element, copy.imageElement,
      copy.padded, copy.dense, /*part=*/DenseI32ArrayAttr(),
      copy.unroll ? builder().getI32IntegerAttr(copy.unroll) : IntegerAttr());
}

void TileCopy::fetch(const TilePlace &tile, Value image) const {
  makeCopy(*this, tile.array, image, tile);
}

void TileCopy::prefetch(const TilePlace &tile) const {
  makeCopy(*this, tile.array, /*to=*/Value(), tile);
}

void TileCopy::write(Value image, const TilePlace &tile,
                     Value conjugate) const {
  TileCopyOp op = makeCopy(*this, image, tile.array, tile);
  if (conjugate)
    op.getConjugateMutable().assign(conjugate);
}

void TileCopy::writeShifted(Value image, Value shift,
                            const TilePlace &tile) const {
  makeCopy(*this, image, tile.array, tile).getShiftMutable().assign(shift);
}

Value gems::countVectors(Value runBytes, Value aligned, int size) {
  return ceilDiv(runBytes + select(aligned, i64(0), vectorBytes - size),
                 vectorBytes);
}

Value gems::getSkew(Value origin, Value vectorized) {
  return select(vectorized, toI32(getAddress(origin)) & (vectorBytes - 1), 0);
}
