#include "passes/Passes.h"
#include "passes/scan/Scan.h"
#include "passes/svd/Svd.h"

namespace gems {
#define GEN_PASS_DEF_DECOMPOSE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

namespace {
struct Decompose : gems::impl::DecomposeBase<Decompose> {
  void runOnOperation() override {
    getOperation().walk([&](SvdOp op) {
      if (failed(decompose(op)))
        signalPassFailure();
    });
    getOperation().walk([&](CumprodOp op) {
      if (failed(decompose(op)))
        signalPassFailure();
    });
  }
};
} // namespace
