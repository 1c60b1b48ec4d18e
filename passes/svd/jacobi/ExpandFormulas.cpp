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

/// The power of two that brings a normal `x` into [1, 2).
static Value getInversePower(Value x) {
  const FloatFormat format(x.getType());
  return format.makePower(2 * format.bias - format.getExponent(x));
}

static Values expand(JacobiRotationOp op) {
  const Value enable = op.getEnable();
  const Number gamma = Number::unpack(op.getGamma());
  const Type element = op.getGamma().getType();
  // The angle needs only about two thirds of the digits.
  const int steps = op.getAlpha().getType().isF32() ? 0 : 1;

  // tan 2θ = g / d, with both scaled so that their squares stay in range.
  const Value half = 0.5 * (op.getBeta() - op.getAlpha());
  const Value largest =
      gamma.im ? max(abs(gamma.re), abs(gamma.im)) : abs(gamma.re);
  const Value unit = getInversePower(max(abs(half), largest));
  const Value d = unit * half;
  const Number g = unit * gamma;
  const Value r = rsqrt(fma(d, d, squaredAbs(g)), steps);
  const Value cosineSquared = fma(0.5 * abs(d), r, 0.5);
  const Value secant = rsqrt(cosineSquared, steps);
  const Value perG = copysign(0.5 * r, d) * secant;
  Value c = select(enable, cosineSquared * secant, 1);
  Number s = select(enable, perG * g, Number::of(element, 0));
  const Value shift = select(enable, (conj(s) * gamma).re * secant, 0);
  const Value sineSquared = squaredAbs(s);

  // With s = σ·phase, the rotation (σ, −c·phase) gives the same two columns the
  // other way round.
  if (getConstant(op.getExchange()) != 0) {
    Number exchanged{-c, {}};
    Value sigma = s.re;
    if (gamma.im) {
      const Number near = getInversePower(largest) * gamma;
      const Number phase = select(enable, rsqrt(squaredAbs(near), steps) * near,
                                  Number::of(element, 1));
      exchanged = -c * phase;
      sigma = (conj(phase) * s).re;
    }
    c = select(op.getExchange(), sigma, c);
    s = select(op.getExchange(), exchanged, s);
  }

  // One Newton step brings c² + |s|² to 1 within rounding.
  Value excess = fma(c, c, -1);
  for (const Value part : s.getParts())
    excess = fma(part, part, excess);
  const Number fix{-0.5 * excess, {}};
  return {fma(fix.re, c, c), fma(fix, s, s).pack(), shift, sineSquared};
}

static Values expand(RotateOp op) {
  const Number p = Number::unpack(op.getP()), q = Number::unpack(op.getQ());
  const Number c{op.getC(), {}}, s = Number::unpack(op.getS());
  // The small terms are rounded first, so that a small angle costs one
  // rounding. With both taken, the results can replace p and q in place.
  const Number fromQ = -conj(s) * q, fromP = s * p;
  return {fma(c, p, fromQ).pack(), fma(c, q, fromP).pack()};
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
