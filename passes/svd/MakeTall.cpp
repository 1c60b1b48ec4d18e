// Gives every SVD one batch dimension, and matrices that are not wide.
#include "passes/Passes.h"
#include "passes/emit/Control.h"
#include "passes/emit/Memory.h"
#include "passes/svd/Svd.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace gems {
#define GEN_PASS_DEF_MAKETALL
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static int64_t getRank(Value array) {
  return cast<MemRefType>(array.getType()).getRank();
}

MemRefType gems::getDynamicType(Value like, int64_t rank) {
  const SmallVector<int64_t> unknown(rank, ShapedType::kDynamic);
  return getStridedType(unknown, getElementTypeOrSelf(like));
}

static Value forgetShape(Value array) {
  return fold<memref::CastOp>(getDynamicType(array, getRank(array)), array);
}

static Value addBatch(Value array) {
  auto type = cast<MemRefType>(array.getType());
  SmallVector<int64_t> shape{1};
  llvm::append_range(shape, type.getShape());
  SmallVector<ReassociationIndices> groups;
  for (const int64_t dim : llvm::seq(type.getRank()))
    groups.push_back(dim == 0 ? ReassociationIndices{0, 1}
                              : ReassociationIndices{dim + 1});
  return make<memref::ExpandShapeOp>(shape, array, groups);
}

static Value transpose(Value batch) {
  const AffineMap map = AffineMap::getPermutationMap(
      ArrayRef<unsigned>{0, 2, 1}, batch.getContext());
  return make<memref::TransposeOp>(batch, AffineMapAttr::get(map));
}

static LogicalResult makeTall(SvdOp op) {
  const int64_t rank = op.getInput().getType().getRank();
  if (!op.hasPureBufferSemantics() || rank > 3)
    return op.emitOpError("must be bufferized and tiled to be made tall");
  const Emitter emitter(op);
  for (OpOperand &array : op->getOpOperands())
    if (isa<MemRefType>(array.get().getType()))
      array.set(forgetShape(rank == 2 ? addBatch(array.get()) : array.get()));

  // Aᵀ = (Vᴴ)ᵀ · S · Uᵀ, so a wide matrix needs only other views.
  const Value a = op.getInput(), wide = getSize(a, 1) < getSize(a, 2);
  op.getInputMutable().set(select(wide, transpose(a), a));
  if (!op.hasVectors())
    return success();
  const Value u = op.getU(), vh = op.getVh();
  op.getOutputMutable().assign({select(wide, transpose(vh), u), op.getS(),
                                select(wide, transpose(u), vh), op.getInfo()});
  if (const Value ofU = op.getConjugateU()) {
    const Value ofVh = op.getConjugateVh();
    op.getConjugateUMutable().assign(select(wide, ofVh, ofU));
    op.getConjugateVhMutable().assign(select(wide, ofU, ofVh));
  }
  return success();
}

LogicalResult gems::requireTall(SvdOp op) {
  if (!op.hasPureBufferSemantics() || getRank(op.getInput()) != 3)
    return op.emitOpError("must go through gems-make-tall first");
  make<RequireOp>(getSize(op.getInput(), 1) >= getSize(op.getInput(), 2));
  return success();
}

namespace {
struct MakeTall : gems::impl::MakeTallBase<MakeTall> {
  void runOnOperation() override {
    getOperation().walk([&](SvdOp op) {
      if (isHostCode(op) && failed(makeTall(op)))
        signalPassFailure();
    });
  }
};
} // namespace
