// The gradient in A of a loss on the factors of its SVD.
#include "passes/factors/Factors.h"
#include "passes/factors/TallFactors.h"

using namespace mlir;
using namespace gems;

namespace {
/// The gradients of a loss in the factors, and what follows from them.
class Cotangents {
public:
  Cotangents(Algebra &algebra, const TallFactors &f, const Matrix &u,
             const Matrix &vh, const Matrix &forU, const Matrix &forVh,
             const Matrix &s, const Matrix &forS)
      : algebra(algebra), f(f), u(u), vh(vh), forU(forU), forVh(forVh), s(s),
        forS(forS) {}

  /// A matrix of one element: 1, or NaN if they determine no gradient in A.
  /// Only complex ones need P and Q.
  Matrix judge(const Matrix *p, const Matrix *q) const;

private:
  Value usesTie(const Matrix &ofU, const Matrix &ofV) const;
  Value any(function_ref<Value(Value)> holds) const {
    return findMost([&](Value j) { return convert(holds(j), f.format.type); }) >
           0;
  }
  Value findMost(Algebra::Term term) const {
    return algebra.fold(Reduction::Max, f.k, term);
  }

  Algebra &algebra;
  const TallFactors &f;
  const Matrix &u, &vh, &forU, &forVh, &s, &forS;
};
} // namespace

/// A vector's error is its cotangent over its gap, so a light use needs less
/// gap.
Value Cotangents::usesTie(const Matrix &ofU, const Matrix &ofV) const {
  const Value largest = findMost([&](Value j) { return max(ofU[j], ofV[j]); });
  const Value unit = 1 / max(largest, f.format.smallest);
  const Value squares = algebra.fold(Reduction::Sum, f.k, [&](Value j) {
    const Value x = ofU[j] * unit, y = ofV[j] * unit;
    return fma(x, x, y * y);
  });
  const Value width = f.getTieWidth(s[0]) * rsqrt(max(squares, 0x1p-100), 1);
  // At a zero value, u can turn into the left null space, or change its phase.
  const Value meetsZero = f.isTall | i1(isa<ComplexType>(u.element));
  return any([&](Value j) {
    const Value before = max(j - 1, 0), after = min(j + 1, f.k - 1);
    const Value next = select(j < after, s[j] - s[after], INFINITY);
    const Value gapOfV = min(select(j > 0, s[before] - s[j], INFINITY), next);
    const Value gapOfU = select(meetsZero, min(gapOfV, s[j]), gapOfV);
    auto ties = [&](Value size, Value gap) {
      return (size > 0) &
             ~(gap > max(width * (size * unit), f.getLeastDivisor(s)));
    };
    // In U · f(S) · Vᴴ at a root of f, only the cotangent of S shows that U and
    // V are used.
    const Value atZero = eq(s[j], 0) & eq(gapOfU, 0) & ne(forS[j], 0);
    const Value differs = eq(next, 0) & ne(forS[j], forS[after]);
    return ties(ofU[j], gapOfU) | ties(ofV[j], gapOfV) | atZero | differs;
  });
}

Matrix Cotangents::judge(const Matrix *p, const Matrix *q) const {
  auto measure = [&](Reduction kind, const Matrix &cotangent,
                     const Matrix *vectors) {
    return algebra.reduceColumns(
        kind, {f.format.type, cotangent.rows, cotangent.columns,
               [&](Value i, Value j) {
                 const Number x = cotangent(i, j);
                 return Number::unpack(
                     largestPart(vectors ? conj((*vectors)(i, j)) * x : x));
               }});
  };
  const Matrix v = vh.adjoint(), forV = forVh.adjoint();
  const Matrix ofU = measure(Reduction::Max, forU, nullptr);
  const Matrix ofV = measure(Reduction::Max, forV, nullptr);
  SmallVector<Matrix, 2> terms;
  if (isa<ComplexType>(u.element))
    terms = {measure(Reduction::Sum, forU, &u),
             measure(Reduction::Sum, forV, &v)};
  return algebra.keepFolds(f.makeRow(i64(1), [&](Value) {
    Value isFaulty = usesTie(ofU, ofV);
    if (!terms.empty()) {
      // The loss changes when a u and its v take on one phase. The caller's own
      // rounding must stay below this share, also in TF32.
      const double share = f.format.type.isF32() ? 0x1p-7 : 0x1p-16;
      const Value allowed =
          share * findMost([&](Value j) { return terms[0][j] + terms[1][j]; });
      isFaulty = isFaulty | any([&](Value j) {
                   return abs((*p)(j, j).im + (*q)(j, j).im) > allowed;
                 });
    }
    return select(isFaulty, NAN, f.real(1));
  }));
}

/// With P = Uᴴ · dU and Q = Vᴴ · dV, the core is dS on its diagonal, and beside
/// it (sⱼ · (P − Pᴴ) + sᵢ · (Q − Qᴴ)) / (sⱼ² − sᵢ²). A division by zero is left
/// out, since `judge` has seen that nothing uses it.
void gems::expandBackward(SvdBackwardOp op) {
  const ValueRange in = op.getInput();
  const TallFactors f(in, op.getOutput()[0]);
  const Array forValues = Array::of(in[4]);
  // A factor stands in for its absent cotangent, so that loads need no branch.
  auto orFactor = [&](const Array &given, const Array &factor) {
    const Value isGiven = getProduct(given.sizes) > 0;
    View view = select(isGiven, given, factor);
    view.sizes = factor.sizes;
    return std::pair(Array(view), isGiven);
  };
  const Array first = Array::of(in[3]), last = Array::of(in[5]);
  const auto left = orFactor(f.turn(first, last), f.u);
  const auto right = orFactor(f.turn(last, first), f.vh);

  f.evaluate("backward", [&](Algebra &algebra) {
    const Number zero = Number::of(getComputeType(f.u.element), 0);
    const Matrix u = algebra.read(f.u), vh = algebra.read(f.vh);
    const Matrix forU = algebra.read(left.first).onlyIf(left.second);
    const Matrix forVh = algebra.read(right.first).onlyIf(right.second);
    const Matrix s = algebra.keep(algebra.readRow(f.s, f.k, f.real(0)));
    const Matrix forS =
        algebra.keep(algebra.readRow(forValues, f.k, f.real(0)));
    const Cotangents cotangents(algebra, f, u, vh, forU, forVh, s, forS);
    // In a block, an early verdict overlaps with the products.
    std::optional<Matrix> verdict;
    if (!zero.im)
      verdict = cotangents.judge(nullptr, nullptr);
    const Matrix inverses = algebra.keep(f.makeRow(f.k, [&](Value j) {
      return select(s[j] > f.getLeastDivisor(s), invert(f.getGain(s) * s[j]),
                    0);
    }));
    const Matrix limits = algebra.keep(f.makeRow(i64(2), [&](Value j) {
      return select(eq(j, 0), f.getGain(s), f.getLeastDivisor(s));
    }));
    auto divideByValue = [&](Value j, Number x) {
      return limits[0] * (inverses[j] * x);
    };
    const Matrix p = algebra.project(u, forU);
    const Matrix q = algebra.multiply(vh, forVh.adjoint());
    if (!verdict)
      verdict = cotangents.judge(&p, &q);

    auto divide = [&](Value i, Value j, Number ofP, Number ofQ) {
      // No square or sum here overflows.
      const Value gain = limits[0], gap = s[j] - s[i];
      const Value own = (0.5 * gain) * s[j], other = (0.5 * gain) * s[i];
      const Value overSum = invert(own + other);
      const Number mean =
          fma({own * overSum, {}}, ofP, (other * overSum) * ofQ);
      return select(abs(gap) > limits[1], gain * (invert(gain * gap) * mean),
                    zero);
    };
    auto core = [&](Value i, Value j) {
      const Number beside =
          divide(i, j, p(i, j) + -conj(p(j, i)), q(i, j) + -conj(q(j, i)));
      const Number diagonal{forS[j],
                            zero.im ? divideByValue(j, p(j, j)).im : Value()};
      return (*verdict)[0] * select(eq(i, j), diagonal, beside);
    };
    assemble(algebra, f, u, vh, core, forU, p, divideByValue);
  });
}
