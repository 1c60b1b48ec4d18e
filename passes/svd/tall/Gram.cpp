// The SVD of a tall matrix through its Gram matrix.
//
// A pass factorises QᴴQ = V · D² · Vᴴ in f64, and rewrites A = Q · B as
// (Q · V / D) · (D · Vᴴ · B) (Stathopoulos and Wu, 2002). For a
// well-conditioned A the first pass is already its SVD. Otherwise passes go on
// until Q is orthonormal, and the SVD of B follows.
//
// Those further passes take QᴴQ = Rᴴ · R, and (Q · R⁻¹) · (R · B). The first
// pass has confined the ill-conditioning to columns whose rows of B are tiny,
// which makes the errors of an explicit inverse harmless.
//
// A batch takes the further passes together, but a matrix that needed none gets
// the results of its first.
#include "dialect/Elements.h"
#include "passes/dense/BlockedCholesky.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

namespace {

struct Guard {
  /// The squared condition number up to which one pass is accurate.
  double mostRatio;
  /// D² is held above this share of its largest, so rounding errors stay small.
  double leastShare;
  /// Enough to bring a column from the size of a rounding error to 1, and then
  /// one more.
  int passes;
};
constexpr Guard forSingle{0x1p25, 0x1p-46, 2}, forDouble{4, 0x1p-46, 4};

/// Whether even random columns may fail the plain guard of f64.
Value isSquat(const TallSvd &svd) { return svd.m < 12 * svd.n; }

/// A squat matrix gets a sixteenth of the accuracy bound, which is in eps.
Value getWiderRatio(const TallSvd &svd) {
  const Value bound = 10 * sqrt(toReal(svd.n)) + sqrt(toReal(svd.m));
  return max(select(isSquat(svd), bound / 16, 0), forDouble.mostRatio);
}

class Gram {
public:
  Gram(const TallSvd &svd, GramAttr strategy);
  void emit();

private:
  Array reserveSquares() const { return Array::reserve(wide, {batch, k, k}); }
  Array getInput() const;
  /// Whether a square fits one block.
  bool isOnChip() const { return isa<RegisterJacobiAttr>(strategy.getInner()); }
  bool mayDrift() const;
  void withCare(Value needsCare, function_ref<void(Matmul)> multiply) const;
  void findGram(const Array &q, const Array &gram, Value isFirst,
                Value isLast) const;
  void factorize(const Array &squares, const Values &outputs) const;
  Value getScale(Value b, Value j) const;
  void findTriangle(const Array &gram, Value shift, const Array &r,
                    const Array &inverse) const;
  void multiplySquares(StringRef name, const Array &a, const Array &b,
                       const Array &c) const;
  void whiten(const Array &vh, const Array &r, const Array &inverse) const;
  void addNoise(const Array &q) const;
  void judge(const PassGuard &passes) const;
  void writeResults(const Array &vh, Value areSquared,
                    function_ref<Value(Value)> isWanted) const;
  void restore(const PassGuard &passes, const Array &q, const Array &firstX,
               const Array &x) const;
  void emitPasses(const Array &a) const;

  const TallSvd &svd;
  GramAttr strategy;
  const Value batch, m, k;
  const Type compute, wide;
  const bool single;
  const Guard guard;
  Matmul product;
  /// Absent where f64 holds any product of two elements.
  std::optional<Scaling> scaling;
  /// Of the latest small SVD.
  const Array values, info;
};

Gram::Gram(const TallSvd &svd, GramAttr strategy)
    : svd(svd), strategy(strategy), batch(svd.batch), m(svd.m), k(svd.n),
      compute(getComputeType(svd.a.element)), wide(getWideType(compute)),
      single(compute != wide), guard(single ? forSingle : forDouble),
      product{strategy.getTile(), svd.shapes.lookup("columns").high},
      values(Array::reserve(builder().getF64Type(), {batch, k})),
      info(Array::reserve(intType(32), {batch})) {
  if (!single || compute != svd.a.element)
    scaling.emplace(svd.a);
}

/// A itself, or a scaled copy in the same order.
Array Gram::getInput() const {
  if (!scaling)
    return svd.a;
  return copyInOrder("scale", svd.a, compute, [&](Value b, Value i, Value j) {
    return scaling->getScaled(b, i, j);
  });
}

/// Whether f64 has no bits to spare, and the squares are large.
bool Gram::mayDrift() const { return !single && !isOnChip(); }

/// Has `multiply` build its product with the smallest tiles, whose sums drift
/// least, if that `needsCare` or if sums of k terms could reach the bound.
void Gram::withCare(Value needsCare,
                    function_ref<void(Matmul)> multiply) const {
  Matmul steady = product;
  steady.tile = 32;
  ifThen(
      mayDrift() ? needsCare | (k > 1024) : i1(false),
      [&] { multiply(steady); }, [&] { multiply(product); });
}

void Gram::findGram(const Array &q, const Array &gram, Value isFirst,
                    Value isLast) const {
  // A wider guard magnifies the drift, and no pass mends that of the last.
  withCare((isFirst & isSquat(svd)) | (isLast & (k > 512)), [&](Matmul chosen) {
    multiplyInPieces(chosen, q, q, gram, getPieceRows(q));
  });
}

void Gram::factorize(const Array &squares, const Values &outputs) const {
  make<SvdOp>(TypeRange(), squares.memref, outputs, /*conjugateU=*/Value(),
              /*conjugateVh=*/Value(), /*tolerance=*/Value(),
              /*maxSweeps=*/Value(), getGramClass(svd.shapes),
              strategy.getInner());
}

/// Element j of D; never 0.
Value Gram::getScale(Value b, Value j) const {
  const Value top = values({b, 0});
  return sqrt(
      select(eq(top, 0), 1, max(values({b, j}), guard.leastShare * top)));
}

/// Writes R and its inverse, after multiplying the diagonal by 1 + `shift`.
void Gram::findTriangle(const Array &gram, Value shift, const Array &r,
                        const Array &inverse) const {
  if (isOnChip()) {
    make<CholeskyOp>(gram.memref, shift, r.memref, inverse.memref);
    return;
  }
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

/// Writes D · Vᴴ and its inverse.
void Gram::whiten(const Array &vh, const Array &r, const Array &inverse) const {
  parallel("whiten", vh.sizes, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2], scale = getScale(b, j);
    const Number v = vh.get({b, j, i});
    inverse.set({b, i, j},
                conj(v).map([&](Value part) { return part / scale; }));
    r.set({b, j, i}, select(eq(values({b, 0}), 0), 0, scale) * v);
  });
}

void Gram::multiplySquares(StringRef name, const Array &a, const Array &b,
                           const Array &c) const {
  if (!isOnChip()) {
    product(a, b, c);
    return;
  }
  parallel(name, c.sizes, a.sizes[2], [&](const Values &at) {
    c.set({at[0], at[1], at[2]}, sum(a.sizes[2], [&](Value l) {
            return a.get({at[0], at[1], l}) * b.get({at[0], l, at[2]});
          }));
  });
}

/// The columns of Q that belong to A's null space then complete the basis.
void Gram::addNoise(const Array &q) const {
  parallel("noise", {batch, k, m}, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    Number x = convert(q.get({b, i, j}), wide);
    x.re = fma(getNoise(q, i, j), getScale(b, i64(0)) / getScale(b, j), x.re);
    q.set({b, i, j}, x);
  });
}

/// A matrix that is not finite has NaN values, and so rejects nothing.
void Gram::judge(const PassGuard &passes) const {
  const Value mostRatio = mayDrift()
                              ? getWiderRatio(svd)
                              : constant(values.element, guard.mostRatio);
  passes.judge(1, [&](Value b) {
    return values({b, 0}) >= mostRatio * values({b, k - 1});
  });
}

/// All but the left factor, from the latest small SVD.
void Gram::writeResults(const Array &vh, Value areSquared,
                        function_ref<Value(Value)> isWanted) const {
  parallel("values", values.sizes, 1, [&](const Values &at) {
    const Value b = at[0], x = values({b, at[1]});
    const Value value = select(areSquared, sqrt(x), x);
    ifThen(isWanted(b), [&] {
      svd.values.set({b, at[1]}, scaling ? value * scaling->getUnit(b) : value);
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
void Gram::restore(const PassGuard &passes, const Array &q, const Array &firstX,
                   const Array &x) const {
  parallel("restore", {batch, k, m}, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    ifThen(~passes.isRejected(b), [&] {
      q.set({b, i, j},
            scaling ? scaling->getScaled(b, i, j) : svd.a.get({b, i, j}));
      ifThen(i < k, [&] { x.set({b, i, j}, firstX.get({b, i, j})); });
    });
  });
}

void Gram::emitPasses(const Array &a) const {
  const PassGuard passes(batch);
  const Value ifAny = passes.getFlag(int{PassGuard::IfAny});
  const Value restores = svd.factors.empty() ? i1(false) : batch > 1;
  const Array firstX = Array::reserve(wide, {select(restores, batch, 0), k, k});

  // Q alternates between two arrays, as does B. Two passes never write A.
  const Array other = Array::reserveColumns(compute, {batch, m, k});
  const Array bothB = Array::reserve(wide, {i64(2), batch, k, k});
  auto getQ = [&](Value pass) { return select(eq(pass & 1, 0), a, other); };
  auto getB = [&](Value pass) { return bothB.pick(0, pass & 1); };
  const Array gram = reserveSquares(), u = reserveSquares(),
              vh = reserveSquares(), x = reserveSquares();
  // The shift grows with k, and each pass then gains less.
  const Value last = guard.passes - 1 + (mayDrift() ? toI64(k > 2048) : i64(0));

  // The round after the last pass factorises B, with the same kernels.
  auto emitSvd = [&](Value pass) {
    // B has graded rows, and Jacobi is quick on graded columns.
    const Value ends = pass > last;
    factorize(select(ends, getB(last).transpose(), gram),
              {select(ends, vh.transpose(), u).memref, values.memref,
               select(ends, u.transpose(), vh).memref, info.memref});
    ifThen(~ends, [&] { whiten(vh, getB(pass), x); });
  };
  auto emitCholesky = [&](Value pass) {
    findTriangle(gram, select(pass < last, getShift(a), 0), u, x);
    multiplySquares("absorb", u, getB(pass - 1), getB(pass));
  };
  forEach({0, last + 2}, [&](Value pass) {
    const Value isFurther = (pass > 0) & (pass <= last);
    phase(select(pass > 0, ifAny, passes.getFlag(int{PassGuard::Always})), [&] {
      ifThen(restores & eq(pass, 1), [&] {
        parallel("keep", x.sizes, 1, [&](const Values &at) {
          firstX.set({at[0], at[1], at[2]}, x.get({at[0], at[1], at[2]}));
        });
      });
      ifThen(isFurther, [&] {
        withCare(i1(false),
                 [&](Matmul chosen) { chosen(getQ(pass - 1), x, getQ(pass)); });
      });
      ifThen(eq(pass, 1), [&] { addNoise(other); });
      ifThen(pass <= last,
             [&] { findGram(getQ(pass), gram, eq(pass, 0), eq(pass, last)); });
      ifThen(isFurther, [&] { emitCholesky(pass); }, [&] { emitSvd(pass); });
      ifThen(eq(pass, 0), [&] { judge(passes); });
      ifThen(~isFurther, [&] {
        writeResults(vh, eq(pass, 0), [&](Value b) {
          return eq(pass, 0) | passes.isRejected(b);
        });
      });
    });
  });

  if (svd.factors.empty())
    return;
  const TallSvd::Factor &left = svd.factors[0];
  phase(ifAny, [&] {
    multiplySquares("rotate", x, u, gram);
    ifThen(restores, [&] { restore(passes, getQ(last), firstX, gram); });
  });
  forEach({i64(PassGuard::IfNone), int{PassGuard::Flags}}, [&](Value flag) {
    const Value accepted = eq(flag, int{PassGuard::IfNone});
    phase(passes.getFlag(flag), [&] {
      withCare(i1(false), [&](Matmul toOutput) {
        toOutput.conjugateA = toOutput.conjugateB = left.conjugate;
        toOutput(select(accepted, a, getQ(last)), select(accepted, x, gram),
                 left.vectors);
      });
    });
  });
}

void Gram::emit() {
  const Array a = getInput();
  if (!single || !svd.factors.empty())
    return emitPasses(a);
  // The root of an f64 rounding error is below an f32 one, so these values need
  // no guard.
  const Array gram = reserveSquares();
  findGram(a, gram, i1(true), i1(true));
  factorize(gram, {values.memref, info.memref});
  writeResults(gram, i1(true), [](Value) { return i1(true); });
}

/// The route takes one square SVD, or two past the guard. Bidiagonalising takes
/// about as long as one while the batch fits half the chip and registers hold
/// its columns, and as two at twice the chip.
Value isWorthwhile(const TallSvd &svd) {
  // The squared condition number of random columns (Marchenko and Pastur,
  // 1967), with room for the worst of a batch.
  const Value root = sqrt(toReal(svd.n) / toReal(svd.m));
  const Value condition = (1 + root) / (1 - root);
  const Value margin = 1 + 1.5 / sqrt(toReal(svd.n));
  const Value passes = margin * condition * condition < getWiderRatio(svd);
  const Value share = getChipShare(svd);
  const Value isLong = svd.m * getByteSize(svd.a.element) > 8192;
  // Below 13/6 the workspace would pass its limit.
  const Value isLone = (svd.batch <= 1) & (6 * svd.m >= 13 * svd.n);
  return select(passes & (isLone | (svd.m >= 3 * svd.n)),
                isLong | (share > 0.5),
                (isLone | (svd.m >= 8 * svd.n)) & (share > 2));
}

} // namespace

ShapeClassAttr gems::getGramClass(ShapeClassAttr shapes) {
  const Bounds side{0, shapes.lookup("columns").high};
  return ShapeClassAttr::getAll(shapes.getContext())
      .narrow("rows", side)
      .narrow("columns", side);
}

void gems::stage(const TallSvd &svd, GramAttr strategy) {
  requireReducible(svd, strategy.getAspect());
  if (strategy.getByCost())
    make<RequireOp>(isWorthwhile(svd));
  Gram(svd, strategy).emit();
}
