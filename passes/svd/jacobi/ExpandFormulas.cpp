// The arithmetic of one thread, for real and complex, single and double.
#include "passes/Passes.h"
#include "passes/emit/Number.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace gems {
#define GEN_PASS_DEF_EXPANDFORMULAS
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static Values expand(JacobiRotationOp op) {
  const Number gamma = Number::unpack(op.getGamma());
  const Value h = abs(op.getHalf()), overlap = squaredAbs(gamma);
  // |tan θ| / |γ| = 1 / (h + √(h² + |γ|²)), from two of the hardware's roots.
  const Value square = fma(h, h, overlap), root = rsqrt(square, 0);
  const Value inverse = rsqrt(fma(square, root, h), 0);
  Value ratio = inverse * inverse;
  // It solves |γ|²·x²/2 + h·x − 1/2 = 0, where the derivative is 1 / root.
  if (!h.getType().isF32())
    ratio = fma(fma(fma(0.5 * overlap, ratio, h), -ratio, 0.5), root, ratio);
  return {(select(op.getEnable(), copysign(ratio, op.getHalf()), 0) * gamma)
              .pack()};
}

static Values expand(RotateOp op) {
  const Number p = Number::unpack(op.getP()), q = Number::unpack(op.getQ());
  const Number a = Number::unpack(op.getA()), b = Number::unpack(op.getB());
  const Number newQ = fma(b, p, q);
  return {fma(-conj(a), q, p).pack(), newQ.pack()};
}

static Values expand(ScaleOp op) {
  // Zeros lose their sign, which a rotation by no angle may change.
  return {Number::unpack(op.getColumn())
              .map([&](Value x) { return fma(op.getFactor(), x, 0); })
              .pack()};
}

static SmallVector<Number> getElements(Value column) {
  const Number parts = Number::unpack(column);
  const int64_t size = cast<VectorType>(parts.re.getType()).getNumElements();
  return llvm::map_to_vector(llvm::seq(size), [&](int64_t row) {
    return parts.map([&](Value part) { return extract(part, row); });
  });
}

static Values expand(MagnitudeOp op) {
  Value largest;
  for (const Number x : getElements(op.getColumn()))
    largest = largest ? maximum(largest, largestPart(x)) : largestPart(x);
  return {largest};
}

static Values expand(PairGramOp op) {
  SmallVector<Number> p = getElements(op.getP()), q = getElements(op.getQ());
  if (p[0].im && !isa<ComplexType>(op.getType()))
    for (SmallVector<Number> *column : {&p, &q})
      for (const size_t row : llvm::seq(column->size()))
        column->push_back({std::exchange((*column)[row].im, Value()), {}});
  // Several partial sums hide the latency of an fma, and make the sum a tree.
  const size_t chains = p.size() >= 16 ? 4 : p.size() >= 6 ? 2 : 1;
  SmallVector<Number> sums;
  for (const size_t row : llvm::seq(p.size())) {
    if (row < chains)
      sums.push_back(conj(p[row]) * q[row]);
    else
      sums[row % chains] = fma(conj(p[row]), q[row], sums[row % chains]);
  }
  for (size_t width = chains / 2; width > 0; width /= 2)
    for (const size_t chain : llvm::seq(width))
      sums[chain] = sums[chain] + sums[chain + width];
  return {sums[0].pack()};
}

namespace {
struct ExpandFormulas : gems::impl::ExpandFormulasBase<ExpandFormulas> {
  template <typename Op>
  void expandAll() {
    getOperation().walk([&](Op op) {
      if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>)) {
        op.emitOpError("must be distributed to be expanded");
        return signalPassFailure();
      }
      const Emitter emitter(op);
      op->replaceAllUsesWith(expand(op));
      op.erase();
    });
  }

  void runOnOperation() override {
    expandAll<JacobiRotationOp>();
    expandAll<RotateOp>();
    expandAll<ScaleOp>();
    expandAll<MagnitudeOp>();
    expandAll<PairGramOp>();
  }
};
} // namespace
