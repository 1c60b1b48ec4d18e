// Verifiers of the stage ops.
#include "dialect/Gems.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

bool gems::isHostCode(Operation *op) {
  Operation *parent = op->getParentOp();
  while (isa_and_present<PhaseOp, FirstFitOp, scf::ForOp, scf::IfOp>(parent))
    parent = parent->getParentOp();
  return isa_and_present<func::FuncOp>(parent);
}

LogicalResult ParallelOp::verify() {
  if (getSizes().empty() ||
      !llvm::equal(getSizes().getTypes(), getBody()->getArgumentTypes()))
    return emitOpError("needs one or more sizes, and an i64 index for each");
  return success();
}

LogicalResult FoldOp::verifyRegions() {
  if (!(*this)->getParentOfType<ParallelOp>() ||
      (*this)->getParentOfType<FoldOp>())
    return emitOpError("must lie in a gems.parallel, and in no other fold");
  Block &body = getRegion().front();
  auto yield = dyn_cast<YieldOp>(body.getTerminator());
  if (!yield || !llvm::equal(yield.getOperandTypes(), getResultTypes()) ||
      !llvm::equal(body.getArgumentTypes(), getOperation()->getOperandTypes()))
    return emitOpError("needs a body that takes an i64 and yields its results");
  return success();
}

LogicalResult MatmulOp::verify() {
  auto isComplex = [](Value array) {
    return isa<ComplexType>(getElementTypeOrSelf(array));
  };
  if (isComplex(getA()) != isComplex(getC()) ||
      isComplex(getB()) != isComplex(getC()))
    return emitOpError("needs operands that are all real or all complex");
  for (const uint32_t tile : {getLeastTile(), getMostTile()})
    if (!llvm::is_contained({32U, 64U, 128U}, tile) || tile < getLeastTile())
      return emitOpError("needs tiles of 32, 64 or 128, the least one first");
  return success();
}
