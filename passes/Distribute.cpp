#include "passes/Passes.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Number.h"
#include "passes/scan/Scan.h"
#include "passes/svd/Svd.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gems {
#define GEN_PASS_DEF_DISTRIBUTE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// An element for each thread, the last dimension running fastest.
static LogicalResult distribute(CastOp op) {
  constexpr int threads = 256;
  constexpr int blocksPerMultiprocessor = 32;
  if (!op.hasPureBufferSemantics())
    return op.emitOpError("must be bufferized to be distributed");
  const View from = View::of(op.getInput()), to = View::of(op.getOutput());
  Value count = i64(1);
  for (const Value size : to.sizes)
    count = count * size;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value blocks =
      min(ceilDiv(count, threads), processors * blocksPerMultiprocessor);
  launch({blocks, i64(threads), i64(0), threads}, [&] {
    const Value first = toI64(blockId()) * threads + toI64(threadId());
    forEach({first, count, blocks * threads}, [&](Value rest) {
      Values indices(to.sizes.size());
      for (auto [index, size] : llvm::reverse(llvm::zip(indices, to.sizes))) {
        // Most dimensions are padding, and a division is dear.
        const Value next = ifElse(
            rest >= size, [&, &size = size] { return Values{rest / size}; },
            {i64(0)})[0];
        index = rest - next * size;
        rest = next;
      }
      const Value x = load(from.element, from.getElement(indices));
      store(castElement(x, from.element, to.element), to.getElement(indices));
    });
  });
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

/// Leaves only the arguments themselves of all the memrefs.
static void resolveViews(func::FuncOp entry) {
  for (memref::DimOp op : llvm::to_vector(entry.getOps<memref::DimOp>())) {
    if (isa<BlockArgument>(op.getSource()) || !op.getConstantIndex())
      continue;
    const Emitter emitter(op);
    const Value size = View::of(op.getSource()).sizes[*op.getConstantIndex()];
    op.replaceAllUsesWith(convert(size, op.getType()));
  }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(entry.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
}

namespace {
struct Distribute : gems::impl::DistributeBase<Distribute> {
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    for (Operation &any : llvm::make_early_inc_range(getOperation().front()))
      TypeSwitch<Operation *>(&any).Case<CastOp, ScanOp, EachMatrixOp>(
          [&](auto op) {
            const Emitter emitter(op);
            if (failed(distribute(op)))
              return signalPassFailure();
            op.erase();
          });
    resolveViews(getOperation());
  }
};
} // namespace
