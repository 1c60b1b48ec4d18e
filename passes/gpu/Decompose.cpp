#include "passes/Passes.h"
#include "passes/scan/Scan.h"
#include "passes/svd/Svd.h"

#include "llvm/ADT/TypeSwitch.h"

namespace gems {
#define GEN_PASS_DEF_DECOMPOSE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

namespace {
struct Decompose : gems::impl::DecomposeBase<Decompose> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *any) {
      TypeSwitch<Operation *>(any)
          .Case<SvdOp, CumprodOp, CumprodSplitOp, CumprodBackwardOp>(
              [&](auto op) {
                if (failed(decompose(op)))
                  signalPassFailure();
              });
    });
  }
};
} // namespace
