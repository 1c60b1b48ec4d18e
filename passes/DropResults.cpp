// Upstream's drop-equivalent-buffer-results leaves public functions alone, and
// every entry is public.
#include "passes/Passes.h"

namespace gems {
#define GEN_PASS_DEF_DROPRESULTS
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;

namespace {
struct DropResults : gems::impl::DropResultsBase<DropResults> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return;
    Operation *exit = function.front().getTerminator();
    BitVector dropped;
    for (const Value result : exit->getOperands())
      dropped.push_back(isa<BlockArgument>(result) &&
                        isa<MemRefType>(result.getType()));
    exit->eraseOperands(dropped);
    if (failed(function.eraseResults(dropped)))
      signalPassFailure();
  }
};
} // namespace
