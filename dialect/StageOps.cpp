// Verifiers of the stage ops.
#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

bool gems::isHostCode(Operation *op) {
  Operation *parent = op->getParentOp();
  while (isa_and_present<PhaseOp, FirstFitOp, RoutineOp, scf::ForOp, scf::IfOp>(
      parent))
    parent = parent->getParentOp();
  return isa_and_present<func::FuncOp>(parent);
}

LogicalResult RoutineOp::verifyRegions() {
  const WalkResult found = getRegion().walk([](Operation *op) {
    return isa<InvokeOp, WorkspaceOp>(op) ? WalkResult::interrupt()
                                          : WalkResult::advance();
  });
  if (found.wasInterrupted())
    return emitOpError("may neither reserve workspace nor invoke a routine");
  return success();
}

Block *InvokeOp::getCallee() {
  for (RoutineOp routine :
       (*this)->getParentOfType<func::FuncOp>().getOps<RoutineOp>())
    if (routine.getNumber() == getNumber() && !routine.getRegion().empty())
      return routine.getBody();
  return nullptr;
}

LogicalResult InvokeOp::verify() {
  Block *callee = getCallee();
  if (!callee || !llvm::equal(callee->getArgumentTypes(), getOperandTypes()))
    return emitOpError("needs a routine of its number and types");
  return success();
}

template <typename Op>
static LogicalResult verifyGrid(Op op) {
  if (op.getSizes().empty() ||
      !llvm::equal(op.getSizes().getTypes(), op.getBody()->getArgumentTypes()))
    return op.emitOpError("needs one or more sizes, and an i64 index for each");
  return success();
}

LogicalResult ParallelOp::verify() { return verifyGrid(*this); }

LogicalResult EachBlockOp::verify() {
  if (!getThreads() != !getBlocks())
    return emitOpError("needs both the threads and the blocks of a team");
  return verifyGrid(*this);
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

bool MatmulOp::canSplit(Type a, Type b, Type c) {
  return a == c && b == c && getRealType(c).isF32();
}

bool MatmulOp::hasF64(Type a, Type b, Type c) {
  return getRealType(a).isF64() || getRealType(b).isF64() ||
         getRealType(c).isF64();
}

LogicalResult MatmulOp::verify() {
  auto isComplex = [](Value array) {
    return isa<ComplexType>(getElementTypeOrSelf(array));
  };
  if (isComplex(getA()) != isComplex(getC()) ||
      isComplex(getB()) != isComplex(getC()))
    return emitOpError("needs operands that are all real or all complex");
  if (getSplit() &&
      !canSplit(getElementTypeOrSelf(getA()), getElementTypeOrSelf(getB()),
                getElementTypeOrSelf(getC())))
    return emitOpError("can split only f32 or complex f32");
  if (getSingle() &&
      hasF64(getElementTypeOrSelf(getA()), getElementTypeOrSelf(getB()),
             getElementTypeOrSelf(getC())))
    return emitOpError("can't sum an array of f64 in f32");
  for (const uint32_t tile : {getLeastTile(), getMostTile()})
    if (!llvm::is_contained({32U, 64U, 128U}, tile) || tile < getLeastTile())
      return emitOpError("needs tiles of 32, 64 or 128, the least one first");
  return success();
}

LogicalResult MapRowsOp::verify() {
  if (getWidth() != mostWidth && getWidth() != mostWidth / 2)
    return emitOpError("needs a width of 16 or 32");
  if (!getFactors() != !getTerms() || (getOutput() && !getFactors()))
    return emitOpError("needs factors with terms, and both for an output");
  if (!getFactors() && !getGrams())
    return emitOpError("needs factors or Gram matrices");
  const Type element = getElementTypeOrSelf(getA());
  if (getOutput() && getElementTypeOrSelf(getOutput()) != element &&
      getComputeType(getElementTypeOrSelf(getOutput())) != element)
    return emitOpError(
        "needs an output of A's type, or of a half type for f32");
  if (getExponents() &&
      (getFactors() || getElementTypeOrSelf(getGrams()) != element))
    return emitOpError("has exponents only for Gram matrices of A's own type");
  return success();
}

LogicalResult ReflectColumnsOp::verify() {
  if (getNumOperands() != 13)
    return emitOpError("needs two of every operand but the signs");
  return success();
}
