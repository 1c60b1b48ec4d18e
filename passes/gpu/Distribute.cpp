#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Dense.h"
#include "passes/dense/Loops.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace gems {
#define GEN_PASS_DEF_DISTRIBUTE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// Whether `op` is ready to become kernels.
static bool isDue(Operation *op) {
  return isHostCode(op) && (isa<linalg::LinalgOp, DistributableOp>(op) ||
                            (isa<ClassifiedOp>(op) && !isa<TunedOp>(op)));
}

static LogicalResult distribute(Operation *op) {
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return op->emitOpError("must be bufferized to be distributed");
  if (auto loops = dyn_cast<linalg::LinalgOp>(op)) {
    distributeLinalg(loops);
    return success();
  }
  if (auto fixed = dyn_cast<DistributableOp>(op))
    return fixed.distribute();
  return getStrategy(op).distribute(op);
}

/// Reads the sizes of views from the arrays that they are views of.
static void resolveViews(func::FuncOp entry) {
  entry.walk([](memref::DimOp op) {
    if (isa<BlockArgument>(op.getSource()) || !op.getConstantIndex())
      return;
    const Emitter emitter(op);
    const Value size = View::of(op.getSource()).sizes[*op.getConstantIndex()];
    op.replaceAllUsesWith(convert(size, op.getType()));
  });
  eraseDeadOps(entry.front());
}

namespace {
struct Distribute : gems::impl::DistributeBase<Distribute> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<GemsDialect, NVVM::NVVMDialect>();
  }

  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    getOperation().walk([&](Operation *op) {
      if (!isDue(op))
        return;
      const Emitter emitter(op);
      if (failed(distribute(op)))
        return signalPassFailure();
      op->erase();
    });
    resolveViews(getOperation());
  }
};
} // namespace
