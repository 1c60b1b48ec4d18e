// SVD = scale and shuffle, bidiagonalise, factorise the bidiagonal matrix, and
// reflect its vectors back (Golub and Kahan, 1965).
#include "dialect/Elements.h"
#include "passes/svd/Stages.h"
#include "passes/svd/bidiagonal/Shuffle.h"

using namespace mlir;
using namespace gems;

/// A value of the scaled matrix below this is far under its rounding errors.
constexpr double negligible = 0x1p-60;

/// Writes one factor, given the bidiagonal matrix's own n×n one. `places` says
/// where each of its rows was shuffled to.
static void reflectBack(const TallSvd::Factor &factor, const Array &inner,
                        const Array &reflectors, const Array &taus,
                        const Array &places, const Scaling &scaling,
                        BidiagonalAttr strategy) {
  const Array &output = factor.vectors;
  const Value batch = inner.sizes[0], n = inner.sizes[1];
  const Value rows = output.sizes[1], columns = output.sizes[2];
  const Array vectors =
      Array::reserveColumns(reflectors.element, {batch, rows, columns});
  parallel("embed", {batch, columns, rows}, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    const Value x = inner({b, min(i, n - 1), min(j, n - 1)});
    vectors.set({b, i, j},
                select(max(i, j) < n, x, convert(eq(i, j), x.getType())));
  });
  make<ApplyQOp>(reflectors.memref, taus.memref, vectors.memref,
                 strategy.getPanel(), strategy.getTile());

  // Scattered reads cost less than scattered writes.
  const Value byColumns = abs(output.strides[1]) < abs(output.strides[2]);
  const Array to = select(byColumns, output.transpose(), output);
  parallel("factor", {batch, to.sizes[1], to.sizes[2]}, 1,
           [&](const Values &at) {
             const Value i = select(byColumns, at[2], at[1]);
             const Value j = select(byColumns, at[1], at[2]);
             const Number x = vectors.get({at[0], toI64(places({i})), j});
             const Value unit = scaling.getUnit(at[0]);
             to.set({at[0], at[1], at[2]},
                    select(factor.conjugate, conj(x), x).map([&](Value part) {
                      return select(eq(unit, unit), part, NAN);
                    }));
           });
}

void gems::stage(const TallSvd &svd, BidiagonalAttr strategy) {
  const Value batch = svd.batch, m = svd.m, n = svd.n;
  const Type element = getComputeType(svd.a.element);
  const Type real = getRealType(element), f64 = builder().getF64Type();

  const Scaling scaling(svd.a);
  const Array left = Array::reserveColumns(element, {batch, m, n});
  const Array right = Array::reserveColumns(element, {batch, n, m});
  const Shuffle shuffle(m, n);
  parallel("scale", {batch, m, n}, 1, [&](const Values &at) {
    const Value column = toI64(shuffle.columns({at[2]}));
    // Zeros stand in for a matrix that is not finite.
    const Number x =
        scaling.getScaled(at[0], at[1], column).map([](Value part) {
          return select(eq(part, part), part, 0);
        });
    right.set({at[0], at[2], toI64(shuffle.rowPlaces({at[1]}))}, x);
  });

  const Array entries = Array::reserve(f64, {batch, 2 * n});
  const Array taus = Array::reserve(element, {batch, n, i64(2)});
  const Array flatTaus({element, taus.address, entries.sizes, entries.strides});
  phase([&] {
    make<BidiagonalizeOp>(left.memref, right.memref, entries.memref,
                          flatTaus.memref, strategy);
  });

  const Array values = Array::reserve(f64, {batch, n});
  std::optional<Array> inner;
  if (!svd.factors.empty())
    inner = Array::reserveColumns(real, {i64(2), batch, n, n});
  make<BidiagonalSvdOp>(entries.memref, values.memref,
                        inner ? inner->memref : Value(), real, strategy);

  parallel("values", {batch, n}, 1, [&](const Values &at) {
    const Value b = at[0], value = values({b, at[1]});
    const Value unit = scaling.getUnit(b);
    svd.values.set({b, at[1]}, select(value < negligible, 0, value) * unit);
    ifThen(eq(at[1], 0) & (b < svd.info.sizes[0]), [&] {
      svd.info.set({b}, select(eq(unit, unit), i32(Fine), i32(NotFinite)));
    });
  });
  if (!inner)
    return;
  forEach({0, i64(2)}, [&](Value side) {
    const Value isLeft = eq(side, 0);
    const TallSvd::Factor factor{
        select(isLeft, svd.factors[0].vectors, svd.factors[1].vectors),
        select(isLeft, svd.factors[0].conjugate, svd.factors[1].conjugate)};
    ifThen(factor.vectors.sizes[2] > 0, [&] {
      reflectBack(factor, inner->pick(0, side),
                  select(isLeft, left, right.slice(2, 0, n)),
                  taus.pick(2, side),
                  select(isLeft, shuffle.rowPlaces, shuffle.columnPlaces),
                  scaling, strategy);
    });
  });
}
