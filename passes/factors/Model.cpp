// What the ops on an SVD's factors tell the generic passes.
#include "passes/Interfaces.h"
#include "passes/emit/Memory.h"
#include "passes/factors/Factors.h"

using namespace mlir;
using namespace gems;

namespace {
/// Gathers whether arrays have the sizes that go with thin factors.
struct Sizes {
  Sizes(Value u, Value vh)
      : batch(getSize(u, 0)), m(getSize(u, 1)), n(getSize(vh, 2)), k(min(m, n)),
        agree(has(u, {m, k}) & has(vh, {k, n})) {}

  Value has(Value array, const Values &tail) const {
    Value all = eq(getSize(array, 0), batch);
    for (auto [dim, size] : llvm::enumerate(tail))
      all = all & eq(getSize(array, dim + 1), size);
    return all;
  }
  Value hasOrLacks(Value array, const Values &tail) const {
    return has(array, tail) | eq(getSize(array, 0), 0);
  }

  Value batch, m, n, k, agree;
};
} // namespace

static Value haveComposeSizes(ComposeOp op) {
  const ValueRange in = op.getInput();
  const Sizes s(in[0], in[2]);
  return s.agree & s.hasOrLacks(in[1], {s.k}) &
         s.has(op.getOutput()[0], {select(op.getHermitian(), s.n, s.m), s.n});
}

static Value haveRotationSizes(ComposeRotationOp op) {
  const Sizes s(op.getInput()[0], op.getInput()[1]);
  return s.agree & eq(s.m, s.n) & s.has(op.getOutput()[0], {s.n, s.n}) &
         s.hasOrLacks(op.getOutput()[1], {});
}

static Value haveDerivativeSizes(ComposeDerivativeOp op) {
  const ValueRange in = op.getInput();
  const Sizes s(in[0], in[2]);
  return s.agree & s.has(in[1], {s.k}) & s.hasOrLacks(in[3], {s.k}) &
         s.hasOrLacks(in[4], {s.k}) & s.hasOrLacks(in[5], {}) &
         s.has(in[6], {s.m, s.n}) & s.has(op.getOutput()[0], {s.m, s.n});
}

static Value haveBackwardSizes(SvdBackwardOp op) {
  const ValueRange in = op.getInput();
  const Sizes s(in[0], in[2]);
  return s.agree & s.has(in[1], {s.k}) & s.hasOrLacks(in[3], {s.m, s.k}) &
         s.hasOrLacks(in[4], {s.k}) & s.hasOrLacks(in[5], {s.k, s.n}) &
         s.has(op.getOutput()[0], {s.m, s.n});
}

void gems::attachFactorModels(MLIRContext &context) {
  PolarOp::attachInterface<Decomposed<PolarOp, decomposePolar>>(context);
  NearestRotationOp::attachInterface<
      Decomposed<NearestRotationOp, decomposeRotation>>(context);
  ComposeOp::attachInterface<Guarded<ComposeOp, haveComposeSizes>,
                             Expanded<ComposeOp, expandCompose>>(context);
  ComposeRotationOp::attachInterface<
      Guarded<ComposeRotationOp, haveRotationSizes>,
      Expanded<ComposeRotationOp, expandRotation>>(context);
  ComposeDerivativeOp::attachInterface<
      Guarded<ComposeDerivativeOp, haveDerivativeSizes>,
      Expanded<ComposeDerivativeOp, expandDerivative>>(context);
  SvdBackwardOp::attachInterface<Guarded<SvdBackwardOp, haveBackwardSizes>,
                                 Expanded<SvdBackwardOp, expandBackward>>(
      context);
}
