// The SVD of a tall matrix of a type narrower than f64, through A = Q · R.
//
// R is the Cholesky factor of AᴴA + shift in f64. With R = U · S · Vᴴ in the
// input's precision, A's left vectors are A · (R⁻¹ · U), so Q is never formed.
//
// The diagonal shift Δ keeps any matrix definite, and leaves Q orthonormal to
// within ‖√Δ · R⁻¹‖². Where that is too much, (A + noise) · R⁻¹ takes A's
// place, and is well-conditioned enough for a pass with no shift. The other
// matrices of such a batch go through that with R = I, so their bits stay what
// they were.
#include "dialect/Elements.h"
#include "passes/dense/BlockedCholesky.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

namespace {

class CholeskyQr {
public:
  CholeskyQr(const TallSvd &svd, CholeskyQrAttr strategy);
  void emit() const;

private:
  Array reserveSquares() const {
    return Array::reserve(compute, {batch, k, k});
  }
  Value getDivisor(Value pass, Value matrix) const;
  Value getColumnShift(Value square) const;
  void findTriangle(const Array &q, Value pass, const Array &triangle) const;
  void judge() const;
  void precondition(const Array &q, const Array &firstTriangle) const;
  void emitPasses(const Array &q) const;
  void factorizeTriangle(const Values &outputs, Value conjugateVh) const;
  void writeValues(function_ref<Value(Value, Value)> restore) const;
  void emitVectors() const;

  const TallSvd &svd;
  CholeskyQrAttr strategy;
  const Value batch, m, k;
  const Type compute, f64;
  const Matmul product;
  /// In the type that is computed in.
  const Array a;
  const Value shift;
  const BlockedCholesky cholesky;
  /// For each pass, the length of each matrix's longest column; NaN if it is
  /// not finite. R is in these units.
  const Array units;
  /// Absent for values alone.
  std::optional<PassGuard> guard;
  const Array r, values;
  /// The diagonal of Δ, where there is a guard.
  const Array shifts;
};

CholeskyQr::CholeskyQr(const TallSvd &svd, CholeskyQrAttr strategy)
    : svd(svd), strategy(strategy), batch(svd.batch), m(svd.m), k(svd.n),
      compute(getComputeType(svd.a.element)), f64(builder().getF64Type()),
      product{strategy.getTile(), svd.shapes.lookup("columns").high},
      a(widen(svd.a, compute)), shift(getShift(f64, a)),
      cholesky(getWideType(compute), batch, k),
      units(Array::reserve(f64, {i64(2), batch})), r(reserveSquares()),
      values(Array::reserve(getRealType(compute), svd.values.sizes)),
      shifts(Array::reserve(f64, {batch, svd.factors.empty() ? i64(0) : k})) {
  if (!svd.factors.empty())
    guard.emplace(batch).start();
}

/// The unit, or 1 for a matrix of zeros.
Value CholeskyQr::getDivisor(Value pass, Value matrix) const {
  return gems::getDivisor(units({pass, matrix}));
}

/// Rounding errors are relative to each column's `square`, so columns in
/// different units need no second pass. But the noise must not grow past 1, and
/// values alone can only take a uniform shift out again.
Value CholeskyQr::getColumnShift(Value square) const {
  const double eps = FloatFormat(getRealType(compute)).epsilon;
  return guard ? max(shift * square, eps * eps) : shift;
}

/// Leaves the inverse of Q's own triangle, in no unit, in `cholesky`.
void CholeskyQr::findTriangle(const Array &q, Value pass,
                              const Array &triangle) const {
  const Array gram = cholesky.getInput(), inverse = cholesky.getInverse();
  multiplyInPieces(product, q, q, gram, getPieceRows(q));
  parallel("longest", {batch}, k, [&](const Values &at) {
    const Value square = reduce(
        Reduction::Max, k, [&](Value j) { return gram.get({at[0], j, j}).re; });
    units.set({pass, at[0]}, select(square < INFINITY, sqrt(square), NAN));
  });
  parallel("shift", gram.sizes, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    const Value perUnit = 1 / getDivisor(pass, b);
    const Value isShifted =
        eq(i, j) & (guard ? eq(pass, 0) | ~guard->isRejected(b) : i1(true));
    Number x = perUnit * perUnit * gram.get({b, i, j});
    const Value added = getColumnShift(x.re);
    if (guard)
      ifThen(eq(i, j), [&] { shifts.set({b, j}, added); });
    x.re = x.re + select(isShifted, added, 0);
    gram.set({b, i, j}, x);
    inverse.set({b, i, j}, select(eq(i, j), perUnit, 0));
  });
  cholesky.factorize(product);
  parallel("triangle", triangle.sizes, 1, [&](const Values &at) {
    // Zeros lose their sign, as they would in a product with I.
    const Number x = convert(cholesky.getFactor(at[0], at[1], at[2]), compute);
    triangle.set({at[0], at[1], at[2]}, x + Number::of(compute, 0));
  });
}

/// A matrix that is not finite is not rejected.
void CholeskyQr::judge() const {
  const Array inverse = cholesky.getInverse();
  const Array squares = Array::reserve(f64, {batch, k});
  parallel("inverse_norms", squares.sizes, k, [&](const Values &at) {
    const Value unit = getDivisor(i64(0), at[0]);
    squares.set({at[0], at[1]}, reduce(Reduction::Sum, k, [&](Value i) {
                  return shifts({at[0], i}) *
                         squaredAbs(unit * inverse.get({at[0], i, at[1]}));
                }));
  });
  guard->judge(k, [&](Value b) {
    const Value sum =
        reduce(Reduction::Sum, k, [&](Value j) { return squares({b, j}); });
    return isTooShifted(compute, k, sum);
  });
}

void CholeskyQr::precondition(const Array &q,
                              const Array &firstTriangle) const {
  const Array inverse = cholesky.getInverse();
  parallel("precondition", inverse.sizes, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2], acts = guard->isRejected(b);
    const Number one = Number::of(inverse.element, convert(eq(i, j), f64));
    const Number x = getDivisor(i64(0), b) * inverse.get({b, i, j});
    inverse.set({b, i, j}, select(acts, x, one));
    firstTriangle.set({b, j, i},
                      select(acts, r.get({b, j, i}), convert(one, compute)));
  });
  phase([&] {
    const Array noisy = reserveInOrder(compute, a);
    const Value bound = getNoiseBound(f64, compute, m);
    fillInOrder("noisy", noisy, [&](Value b, Value i, Value j) {
      const Number given = convert(a.get({b, i, j}), inverse.element);
      Number x = 1 / getDivisor(i64(0), b) * given;
      x.re = x.re + getNoise(bound, m, i, j);
      return select(guard->isRejected(b), x, given);
    });
    product(noisy, inverse, q);
  });
}

/// Both passes launch the same kernels.
void CholeskyQr::emitPasses(const Array &q) const {
  const Array first = reserveSquares(), second = reserveSquares();
  forEach({0, i64(2)}, [&](Value pass) {
    const Value again = pass > 0;
    phase(guard->getFlag(
              select(again, i64(PassGuard::IfAny), int{PassGuard::Always})),
          [&] {
            ifThen(again, [&] { precondition(q, first); });
            findTriangle(select(again, q, a), pass, select(again, second, r));
            ifThen(again, [&] { product(second, first, r); }, [&] { judge(); });
          });
  });
}

void CholeskyQr::factorizeTriangle(const Values &outputs,
                                   Value conjugateVh) const {
  factorizeSquares(svd, r, concat(outputs, svd.info.memref),
                   strategy.getInner(), conjugateVh);
}

/// `restore` takes a matrix and a value of its R, and gives one in the units of
/// the first pass.
void CholeskyQr::writeValues(function_ref<Value(Value, Value)> restore) const {
  parallel("values", values.sizes, 1, [&](const Values &at) {
    const Value x = convert(values({at[0], at[1]}), f64);
    svd.values.set({at[0], at[1]}, restore(at[0], x) * units({0, at[0]}));
  });
}

void CholeskyQr::emitVectors() const {
  const TallSvd::Factor &left = svd.factors[0], &right = svd.factors[1];
  const Array q = Array::reserveColumns(compute, {batch, m, k});
  phase([&] { emitPasses(q); });

  const Value columns = left.vectors.sizes[2];
  const Array u = Array::reserve(compute, {batch, k, columns});
  const Array output = right.vectors.transpose();
  const bool isNarrowed = output.element != compute;
  const Array vh = isNarrowed ? Array::reserve(compute, output.sizes) : output;
  factorizeTriangle({u.memref, values.memref, vh.memref}, right.conjugate);
  if (isNarrowed)
    parallel("narrow", vh.sizes, 1, [&](const Values &at) {
      output.set({at[0], at[1], at[2]}, vh.get({at[0], at[1], at[2]}));
    });
  writeValues([&](Value b, Value x) {
    return select(guard->isRejected(b), x * units({1, b}), x);
  });

  const Array weights = cholesky.getInput().slice(2, 0, columns);
  product(cholesky.getInverse(), u, weights);
  Matmul toOutput = product;
  toOutput.conjugateA = toOutput.conjugateB = left.conjugate;
  forEach({i64(PassGuard::IfNone), int{PassGuard::Flags}}, [&](Value flag) {
    phase(guard->getFlag(flag), [&] {
      toOutput(select(eq(flag, int{PassGuard::IfNone}), a, q), weights,
               left.vectors);
    });
  });
}

void CholeskyQr::emit() const {
  if (!svd.factors.empty())
    return emitVectors();
  // The shift adds to each squared value, so values alone need no guard.
  findTriangle(a, i64(0), r);
  factorizeTriangle({values.memref}, Value());
  writeValues(
      [&](Value, Value x) { return sqrt(maximum(fma(x, x, -shift), 0)); });
}

} // namespace

void gems::stage(const TallSvd &svd, CholeskyQrAttr strategy) {
  requireReducible(svd, strategy.getAspect());
  // The square SVD costs the same either way. On chip, the further rows then
  // cost as much as the factorisation from about here on. Fewer rows would not
  // leave a small matrix enough workspace.
  if (strategy.getByCost())
    make<RequireOp>((toReal(svd.m) >= 2.2 * toReal(svd.n) + 400) |
                    ((getChipShare(svd) > 0.5) & (svd.m >= 2 * svd.n + 64)) |
                    ((getChipShare(svd) > 2) & (svd.n >= 256)));
  CholeskyQr(svd, strategy).emit();
}
