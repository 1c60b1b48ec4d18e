#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Number.h"
#include "passes/scan/Scan.h"
#include "passes/svd/Large.h"
#include "passes/svd/Svd.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gems {
#define GEN_PASS_DEF_DISTRIBUTE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static LogicalResult distribute(CastOp op) {
  if (!op.hasPureBufferSemantics())
    return op.emitOpError("must be bufferized to be distributed");
  const View from = View::of(op.getInput()), to = View::of(op.getOutput());
  launchOverIndices(to.sizes, [&](const Values &indices) {
    const Value x = load(from.element, from.getElement(indices));
    store(castElement(x, from.element, to.element), to.getElement(indices));
  });
  return success();
}

static LogicalResult distribute(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics())
    return op->emitOpError("must be bufferized to be distributed");
  distributeLinalg(op);
  return success();
}

static LogicalResult distribute(ScanOp op) {
  if (cast<MemRefType>(op.getInputs()[0].getType()).getRank() > Lines::rank)
    return op.emitOpError("can be compiled with at most ")
           << Lines::rank << " dimensions";
  if (auto tiles = dyn_cast<TileScanAttr>(op.getStrategy()))
    return distributeTiles(op, tiles);
  distributeRows(op, cast<RowScanAttr>(op.getStrategy()));
  return success();
}

static LogicalResult distribute(EachMatrixOp op) {
  if (auto registers = dyn_cast<RegisterJacobiAttr>(op.getStrategy()))
    return distributeInRegisters(op, registers);
  return distributeStreamed(op, cast<StreamedJacobiAttr>(op.getStrategy()));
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
    getOperation().walk([&](Operation *any) {
      if (!isHostCode(any))
        return;
      TypeSwitch<Operation *>(any)
          .Case<CastOp, ScanOp, EachMatrixOp, linalg::LinalgOp>([&](auto op) {
            const Emitter emitter(op);
            if (failed(distribute(op)))
              return signalPassFailure();
            op.erase();
          })
          .Case<ParallelOp, MatmulOp, CholeskyOp, BidiagonalizeOp>([](auto op) {
            const Emitter emitter(op);
            distributeStage(op);
            op.erase();
          });
    });
    resolveViews(getOperation());
  }
};
} // namespace
