// The SVD of a tall matrix through its Gram matrix.
//
// A pass factorises QᴴQ = V · D² · Vᴴ in the work type, and rewrites A = Q · B
// as (Q · V / D) · (D · Vᴴ · B) (Stathopoulos and Wu, 2002). For a
// well-conditioned A the first pass is already its SVD. Otherwise passes go on
// until Q is orthonormal, and the SVD of B follows.
//
// Those further passes take QᴴQ = Rᴴ · R, and (Q · R⁻¹) · (R · B). The first
// pass has confined the ill-conditioning to columns whose rows of B are tiny,
// which makes the errors of an explicit inverse harmless.
//
// A batch takes the further passes together, but a matrix that needed none gets
// the results of its first. Likewise it is scaled only if the first Gram matrix
// of one is near the ends of the range.
#include "dialect/Elements.h"
#include "passes/dense/BlockedCholesky.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

namespace {

/// As `mostWideRatio` and `getMostPasses`, where the sums have bits to spare.
constexpr double mostSpareRatio = 0x1p25;
constexpr int mostSparePasses = 2;
/// Up to this, one pass also serves without them if its Q proves to be
/// orthonormal.
constexpr double mostCheckedRatio = 32;
/// Between this and its inverse, no square that counts has left the range.
double getMostSafeSquare(Type real) { return real.isF32() ? 0x1p60 : 0x1p700; }

/// Whether even random columns may fail the plain guard.
Value isSquat(const TallSvd &svd) { return svd.m < 12 * svd.n; }

/// A squat matrix gets a sixteenth of the accuracy bound.
Value getWiderRatio(const TallSvd &svd) {
  return max(select(isSquat(svd), getBoundInEps(svd.m, svd.n) / 16, 0),
             mostWideRatio);
}

/// The squared condition number of random columns (Marchenko and Pastur, 1967),
/// with room for the worst of a batch.
Value getRandomRatio(const TallSvd &svd) {
  const Value root = sqrt(toReal(svd.n) / toReal(svd.m));
  const Value condition = (1 + root) / (1 - root);
  return (1 + 1.5 / sqrt(toReal(svd.n))) * condition * condition;
}

/// Whether even random columns pass the guard only with a check of Q.
Value needsCheck(const TallSvd &svd) {
  return getRandomRatio(svd) >= getWiderRatio(svd);
}

class Gram {
public:
  Gram(const TallSvd &svd, GramAttr strategy);
  void emit() const;

private:
  Array reserveSquares() const { return Array::reserve(wide, {batch, k, k}); }
  void withCare(Value needsCare, function_ref<void(Matmul)> multiply) const;
  void findGram(const Array &q, Value isFirst, Value isLast) const;
  Value countPasses() const;
  void checkRange() const;
  void findUnits() const;
  void copyScaled(const Array &q, Value withNoise) const;
  void findTriangle(Value shift, const Array &r, const Array &inverse) const;
  void whiten(const Array &vh, const Array &b, const Array &x) const;
  void judge() const;
  void writeResults(const Array &vh, Value areSquared,
                    function_ref<Value(Value)> isWanted) const;
  void restore(const Array &q, const Array &firstX, const Array &x) const;

  const TallSvd &svd;
  GramAttr strategy;
  const Value batch, m, k;
  const Type compute, wide, real;
  const bool hasSpareBits;
  const Matmul product;
  /// In the work type.
  const Array a;
  const Array gram;
  /// Of the latest small SVD, and the power of two that A was divided by.
  const Array values, info, units;
  /// Whether the first Q is formed to be checked.
  const Value checks;
  const PassGuard range, passes;
};

Gram::Gram(const TallSvd &svd, GramAttr strategy)
    : svd(svd), strategy(strategy), batch(svd.batch), m(svd.m), k(svd.n),
      compute(getComputeType(svd.a.element)), wide(getWorkType(compute)),
      real(getRealType(wide)), hasSpareBits(compute != wide),
      product{strategy.getTile(), svd.shapes.lookup("columns").high},
      a(widen(svd.a, wide)), gram(reserveSquares()),
      values(Array::reserve(real, {batch, k})),
      info(Array::reserve(intType(32), {batch})),
      units(Array::reserve(values.element, {batch})),
      checks(hasSpareBits ? i1(false) : needsCheck(svd)), range(batch),
      passes(batch) {}

/// Has `multiply` build a steady product, if that `needsCare` or if sums of k
/// terms could reach the bound.
void Gram::withCare(Value needsCare,
                    function_ref<void(Matmul)> multiply) const {
  Matmul steady = product;
  steady.steady = true;
  // Sums in f32 are steady anyway.
  ifThen(
      hasSpareBits || real.isF32() ? i1(false) : needsCare | (k > 1024),
      [&] { multiply(steady); }, [&] { multiply(product); });
}

void Gram::findGram(const Array &q, Value isFirst, Value isLast) const {
  // A wider guard magnifies the drift, and no pass mends that of the last.
  withCare((isFirst & isSquat(svd)) | (isLast & (k > 512)), [&](Matmul chosen) {
    multiplyInPieces(chosen, q, q, gram, getPieceRows(q));
  });
}

/// The shift grows with k, and each pass then gains less.
Value Gram::countPasses() const {
  if (hasSpareBits)
    return i64(mostSparePasses);
  if (real.isF64())
    return getMostPasses(real) + toI64(k > 2048);
  // The first pass leaves a squared condition number of up to 2²⁸.
  constexpr int bitsToGain = 28, leastGain = 6;
  const Value gain = floorLog2(max(toI64(1 / getShift(real, a)), 1));
  make<RequireOp>(gain >= leastGain);
  return 2 + ceilDiv(bitsToGain, gain);
}

void Gram::checkRange() const {
  range.judge(k, [&](Value b) {
    const Value top = reduce(Reduction::Max, k,
                             [&](Value j) { return gram.get({b, j, j}).re; });
    units.set({b}, constant(units.element, 1));
    const double most = getMostSafeSquare(real);
    return ~((top > 1 / most) & (top < most));
  });
}

void Gram::findUnits() const {
  const Scaling scaling(a);
  parallel("units", {batch}, 1, [&](const Values &at) {
    ifThen(range.isRejected(at[0]),
           [&] { units.set({at[0]}, scaling.getUnit(at[0])); });
  });
}

/// With noise, the columns of Q that belong to A's null space complete the
/// basis. `q` lies in the order of A's memory.
void Gram::copyScaled(const Array &q, Value withNoise) const {
  const Value bound = getNoiseBound(real, compute, m);
  fillInOrder("scale", q, [&](Value b, Value i, Value j) {
    Number x = 1 / units({b}) * a.get({b, i, j});
    auto addNoise = [&] {
      return Values{fma(getNoise(bound, m, i, j),
                        findRoot(getDivisor(values({b, 0}))), x.re)};
    };
    x.re = ifElse(withNoise, addNoise, {x.re})[0];
    return x;
  });
}

/// Writes R and its inverse, after multiplying the diagonal by 1 + `shift`.
void Gram::findTriangle(Value shift, const Array &r,
                        const Array &inverse) const {
  const BlockedCholesky cholesky(wide, batch, k);
  const Array input = cholesky.getInput(), identity = cholesky.getInverse();
  parallel("shift", gram.sizes, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    input.set({b, i, j}, select(eq(i, j), 1 + shift, 1) * gram.get({b, i, j}));
    identity.set({b, i, j}, convert(eq(i, j), values.element));
  });
  cholesky.factorize(product);
  parallel("triangle", r.sizes, 1, [&](const Values &at) {
    const Value b = at[0], i = at[1], j = at[2];
    r.set({b, i, j}, cholesky.getFactor(b, i, j));
    inverse.set({b, i, j}, identity.get({b, i, j}));
  });
}

void Gram::whiten(const Array &vh, const Array &b, const Array &x) const {
  parallel("whiten", vh.sizes, 1, [&](const Values &at) {
    const Value matrix = at[0], i = at[1], j = at[2];
    const Whitened element(vh.get({matrix, i, j}), values({matrix, i}),
                           values({matrix, 0}));
    b.set({matrix, i, j}, element.ofB);
    x.set({matrix, j, i}, element.ofX);
  });
}

/// The further passes also serve a matrix that had to be scaled, since only
/// they read its copy. One that is not finite has NaN values, and needs none.
void Gram::judge() const {
  const Value mostRatio = hasSpareBits ? constant(real, mostSpareRatio)
                                       : convert(getWiderRatio(svd), real);
  const Array errors = Array::reserve(values.element, values.sizes);
  ifThen(checks, [&] {
    parallel("check", errors.sizes, k, [&](const Values &at) {
      errors.set({at[0], at[1]}, reduce(Reduction::Max, k, [&](Value j) {
                   Number x = gram.get({at[0], at[1], j});
                   x.re = x.re - convert(eq(at[1], j), values.element);
                   return largestPart(x);
                 }));
    });
  });
  const Value allowed = convert(getBoundInEps(svd.m, svd.n), real) *
                        (FloatFormat(real).epsilon / 3);
  passes.judge(k, [&](Value b) {
    const Value error = reduce(Reduction::Max, select(checks, k, 0),
                               [&](Value i) { return errors({b, i}); });
    const Value limit = select(checks & (error < allowed),
                               max(mostRatio, mostCheckedRatio), mostRatio);
    return values({b, 0}) >=
           select(range.isRejected(b), 0, limit) * values({b, k - 1});
  });
}

/// All but the left factor, from the latest small SVD.
void Gram::writeResults(const Array &vh, Value areSquared,
                        function_ref<Value(Value)> isWanted) const {
  parallel("values", svd.values.sizes, 1, [&](const Values &at) {
    const Value b = at[0], x = values({b, at[1]});
    ifThen(isWanted(b), [&] {
      svd.values.set({b, at[1]}, select(areSquared, sqrt(x), x) * units({b}));
      ifThen(eq(at[1], 0) & (b < svd.info.sizes[0]),
             [&] { svd.info.set({b}, info({b})); });
    });
  });
  if (svd.factors.empty())
    return;
  const TallSvd::Factor &right = svd.factors[1];
  parallel("factor", {batch, right.vectors.sizes[2], k}, 1,
           [&](const Values &at) {
             const Number v = vh.get({at[0], at[1], at[2]});
             ifThen(isWanted(at[0]), [&] {
               right.vectors.set({at[0], at[2], at[1]},
                                 select(right.conjugate, conj(v), v));
             });
           });
}

/// Gives the matrices that were not rejected their A as Q, and their first X.
void Gram::restore(const Array &q, const Array &firstX, const Array &x) const {
  parallel("restore", {batch, k, m}, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    ifThen(~passes.isRejected(b), [&] {
      q.set({b, i, j}, a.get({b, i, j}));
      ifThen(i < k, [&] { x.set({b, i, j}, firstX.get({b, i, j})); });
    });
  });
}

void Gram::emit() const {
  const Value always = passes.getFlag(int{PassGuard::Always});
  const Value ifAny = passes.getFlag(int{PassGuard::IfAny});
  const Value restores = svd.factors.empty() ? i1(false) : batch > 1;
  const Array firstX = Array::reserve(wide, {select(restores, batch, 0), k, k});

  // Q alternates between two arrays, as does B.
  const Array copy = reserveInOrder(wide, a);
  const Array other = Array::reserveColumns(wide, {batch, m, k});
  const Array bothB = Array::reserve(wide, {i64(2), batch, k, k});
  auto getQ = [&](Value pass) {
    return select(pass < 0, a, select(eq(pass & 1, 0), copy, other));
  };
  auto getB = [&](Value pass) { return bothB.pick(0, pass & 1); };
  const Array u = reserveSquares(), vh = reserveSquares(), x = reserveSquares();
  const Value last = countPasses() - 1;

  auto emitGram = [&](Value pass, Value isCheck) {
    const Value isFurther = (pass > 0) & ~isCheck;
    const Value isSecond = eq(pass, 1) & isFurther;
    ifThen(eq(pass, 0), [&] { findUnits(); });
    ifThen(eq(pass, 0) | isSecond, [&] { copyScaled(copy, isSecond); });
    ifThen(restores & isSecond, [&] {
      parallel("keep", x.sizes, 1, [&](const Values &at) {
        firstX.set({at[0], at[1], at[2]}, x.get({at[0], at[1], at[2]}));
      });
    });
    ifThen(pass > 0, [&] {
      withCare(i1(false), [&](Matmul chosen) {
        chosen(select(isCheck, a, getQ(pass - 1)), x, getQ(pass));
      });
    });
    findGram(getQ(pass), pass <= 0, eq(pass, last) | isCheck);
    ifThen(pass < 0, [&] { checkRange(); });
    ifThen(isFurther, [&] {
      findTriangle(select(pass < last, getShift(real, a), 0), u, x);
      product(u, getB(pass - 1), getB(pass));
    });
  };
  auto emitSvd = [&](Value isFirst) {
    // B has graded rows, and Jacobi is quick on graded columns. U serves only
    // to turn the last Q.
    const Array left = u.slice(2, 0, svd.factors.empty() ? i64(0) : k);
    factorizeSquares(svd, select(isFirst, gram, getB(last).transpose()),
                     {select(isFirst, u.slice(2, 0, 0), vh.transpose()).memref,
                      values.memref,
                      select(isFirst, vh, left.transpose()).memref,
                      info.memref},
                     strategy.getInner());
    ifThen(isFirst, [&] { whiten(vh, getB(i64(0)), x); });
    writeResults(vh, isFirst,
                 [&](Value b) { return isFirst | passes.isRejected(b); });
  };
  // Pass −1 is pass 0 without scaling, and the check starts as pass 1 does. All
  // launch the same kernels.
  passes.start();
  forEach({-1, last + 2}, [&](Value round) {
    const Value isCheck = eq(round, 1), pass = round - toI64(round > 1);
    const Value flag = select(round > 1, ifAny, always);
    ifThen(~isCheck | checks, [&] {
      phase(select(eq(round, 0), range.getFlag(int{PassGuard::IfAny}), flag),
            [&] { emitGram(pass, isCheck); });
    });
    ifThen(isCheck, [&] { judge(); });
    ifThen(eq(round, 0) | (round > last),
           [&] { phase(flag, [&] { emitSvd(eq(round, 0)); }); });
  });

  if (svd.factors.empty())
    return;
  const TallSvd::Factor &left = svd.factors[0];
  phase(ifAny, [&] {
    product(x, u, gram);
    ifThen(restores, [&] { restore(getQ(last), firstX, gram); });
  });
  forEach({i64(PassGuard::IfNone), int{PassGuard::Flags}}, [&](Value flag) {
    const Value accepted = eq(flag, int{PassGuard::IfNone});
    phase(passes.getFlag(flag), [&] {
      withCare(i1(false), [&](Matmul toOutput) {
        toOutput.conjugateA = toOutput.conjugateB = left.conjugate;
        toOutput(select(accepted, a, getQ(last)),
                 select(accepted, x, gram).slice(2, 0, left.vectors.sizes[2]),
                 left.vectors);
      });
    });
  });
}

/// The route takes one square SVD, or two past the guard. Bidiagonalising takes
/// about as long as one while the batch fits half the chip and registers hold
/// its columns, and as two at twice the chip. A square of one launch is
/// cheaper.
Value isWorthwhile(const TallSvd &svd, GramAttr strategy) {
  const Value passes =
      getRandomRatio(svd) < max(getWiderRatio(svd), mostCheckedRatio);
  const Value share = getChipShare(svd);
  const Value isLong =
      svd.m * getByteSize(getComputeType(svd.a.element)) > 4096;
  // Below 13/6 the workspace would pass its limit.
  const Value isLone = (svd.batch <= 1) & (6 * svd.m >= 13 * svd.n);
  const Value isMany =
      isa<BlockBidiagonalAttr>(strategy.getInner())
          ? share > 0.2
          : (share > 0.5) & (svd.n >= select(needsCheck(svd), i64(64), 0));
  return select(passes & (isLone | (svd.m >= 3 * svd.n)), isLong | isMany,
                (isLone | (svd.m >= 8 * svd.n)) & (share > 2));
}

} // namespace

void gems::stage(const TallSvd &svd, GramAttr strategy) {
  requireReducible(svd, strategy.getAspect());
  if (strategy.getByCost())
    make<RequireOp>(isWorthwhile(svd, strategy));
  Gram(svd, strategy).emit();
}
