#include "passes/Passes.h"
#include "passes/emit/Control.h"
#include "passes/emit/Memory.h"
#include "passes/select/Features.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace gems {
#define GEN_PASS_DEF_TILE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static int64_t getRank(Value array) {
  return cast<MemRefType>(array.getType()).getRank();
}

static MemRefType getDynamicType(Value like, int64_t rank) {
  const SmallVector<int64_t> unknown(rank, ShapedType::kDynamic);
  return getStridedType(unknown, getElementTypeOrSelf(like));
}

static Value forgetShape(Value array) {
  return fold<memref::CastOp>(getDynamicType(array, getRank(array)), array);
}

static Value addBatch(Value array) {
  SmallVector<int64_t> shape{1};
  llvm::append_range(shape, cast<MemRefType>(array.getType()).getShape());
  SmallVector<ReassociationIndices> groups;
  for (const int64_t dim : llvm::seq(getRank(array)))
    groups.push_back(dim == 0 ? ReassociationIndices{0, 1}
                              : ReassociationIndices{dim + 1});
  return make<memref::ExpandShapeOp>(shape, array, groups);
}

static Value transpose(Value batch) {
  const AffineMap map = AffineMap::getPermutationMap(
      ArrayRef<unsigned>{0, 2, 1}, batch.getContext());
  return make<memref::TransposeOp>(batch, AffineMapAttr::get(map));
}

static LogicalResult tile(SvdOp op) {
  const int64_t rank = op.getInput().getType().getRank();
  if (!op.hasPureBufferSemantics() || !op.getStrategy())
    return op.emitOpError("must be bufferized and have a strategy to be tiled");
  if (rank > 3)
    return op.emitOpError("can be compiled with at most one batch dimension");
  const Emitter emitter(op);
  Values arrays = concat(op.getInput(), op.getOutput());
  for (Value &array : arrays)
    array = forgetShape(rank == 2 ? addBatch(array) : array);

  // Aᵀ = (Vᴴ)ᵀ · S · Uᵀ, so a wide matrix needs only other views.
  const Value wide = getSize(arrays[0], 1) < getSize(arrays[0], 2);
  arrays[0] = select(wide, transpose(arrays[0]), arrays[0]);
  Value conjugateU = op.getConjugateU(), conjugateVh = op.getConjugateVh();
  if (op.hasVectors()) {
    const Value u = arrays[1], vh = arrays[3];
    arrays[1] = select(wide, transpose(vh), u);
    arrays[3] = select(wide, transpose(u), vh);
  }
  if (conjugateU) {
    conjugateU = select(wide, op.getConjugateVh(), op.getConjugateU());
    conjugateVh = select(wide, op.getConjugateU(), op.getConjugateVh());
  }

  auto loop =
      make<EachMatrixOp>(arrays, getShapeClass(op), op.getStrategyAttr());
  Block &body = loop.getRegion().emplaceBlock();
  for (const Value array : arrays)
    body.addArgument(getDynamicType(array, getRank(array) - 1), here());
  const Emitter inside(body);
  make<SvdOp>(TypeRange(), body.getArgument(0),
              body.getArguments().drop_front(), conjugateU, conjugateVh,
              op.getTolerance(), op.getMaxSweeps(), ShapeClassAttr(),
              Attribute());
  op.erase();
  return success();
}

namespace {
struct Tile : gems::impl::TileBase<Tile> {
  void runOnOperation() override {
    getOperation().walk([&](SvdOp op) {
      if (isHostCode(op) && failed(tile(op)))
        signalPassFailure();
    });
  }
};
} // namespace
