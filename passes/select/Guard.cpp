#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"

namespace gems {
#define GEN_PASS_DEF_GUARD
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// Kernels work on strided arrays, and the host on their sizes.
static LogicalResult checkOperands(Operation *op, func::FuncOp entry) {
  if (op->getParentOp() != entry)
    return op->emitOpError("must lie directly in its function");
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return op->emitOpError("must be bufferized to be guarded");
  for (const Type type : op->getOperandTypes())
    if (auto array = dyn_cast<MemRefType>(type);
        array && (!array.isStrided() || array.getMemorySpace()))
      return op->emitOpError(
                 "needs strided arrays in the default memory space, not ")
             << type;
  return success();
}

static void markWritten(ValueRange outputs, func::FuncOp entry) {
  for (const Value output : outputs)
    for (const Value root : getRoots(output))
      if (auto argument = dyn_cast<BlockArgument>(root))
        entry.setArgAttr(argument.getArgNumber(), writtenName,
                         UnitAttr::get(entry.getContext()));
}

static LogicalResult guard(linalg::LinalgOp op, func::FuncOp entry) {
  if (failed(checkOperands(op, entry)) || failed(checkLoops(op)))
    return failure();
  markWritten(op.getDpsInits(), entry);
  const Emitter emitter(op);
  make<RequireOp>(haveLoopSizes(op));
  return success();
}

static LogicalResult guard(GuardedOp op, func::FuncOp entry) {
  if (failed(checkOperands(op, entry)))
    return failure();
  markWritten(llvm::filter_to_vector(op->getOperands(),
                                     [&](Value array) {
                                       return hasEffect<MemoryEffects::Write>(
                                           op, array);
                                     }),
              entry);
  const Emitter emitter(op);
  make<RequireOp>(op.emitSizeCheck());
  if (isa<TunedOp>(*op))
    make<RequireOp>(
        isInClass(cast<ClassifiedOp>(*op).emitFeatures(), getShapeClass(op)));
  return success();
}

static void requireTarget(func::FuncOp entry) {
  const TargetAttr target = getTarget(entry);
  const Emitter emitter(&entry.front().front());
  if (target.getArchitecture() > oldestArchitecture)
    make<RequireOp>(make<DeviceLimitOp>(Limit::Architecture).getValue() >=
                    target.getArchitecture());
  if (target.getF64() != Rate::Any)
    make<RequireOp>(eq(make<DeviceLimitOp>(Limit::FastF64).getValue(),
                       target.getF64() == Rate::Fast));
}

namespace {
struct Guard : gems::impl::GuardBase<Guard> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    if (entry.isExternal())
      return;
    requireTarget(entry);
    for (const linalg::LinalgOp op : entry.getOps<linalg::LinalgOp>())
      if (failed(guard(op, entry)))
        return signalPassFailure();
    entry.walk([&](GuardedOp op) {
      if (failed(guard(op, entry)))
        signalPassFailure();
    });
  }
};
} // namespace
