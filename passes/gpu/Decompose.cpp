#include "passes/Interfaces.h"
#include "passes/Passes.h"

namespace gems {
#define GEN_PASS_DEF_DECOMPOSE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

namespace {
struct Decompose : gems::impl::DecomposeBase<Decompose> {
  void runOnOperation() override {
    getOperation().walk([&](DecomposableOp op) {
      const Emitter emitter(op);
      if (failed(op.decompose()))
        return signalPassFailure();
      op.erase();
    });
  }
};
} // namespace
