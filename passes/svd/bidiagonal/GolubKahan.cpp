// SVD = scale and shuffle, bidiagonalise, factorise the bidiagonal matrix, and
// reflect its vectors back (Golub and Kahan, 1965).
#include "dialect/Elements.h"
#include "passes/svd/Stages.h"
#include "passes/svd/band/Band.h"
#include "passes/svd/bidiagonal/OneStage.h"
#include "passes/svd/bidiagonal/ReflectBack.h"
#include "passes/svd/bidiagonal/Shuffle.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

/// A power of two that keeps a scaled matrix's norm, and with it any element
/// that the reduction makes, in the range of split products.
static Value getShrinkage(const TallSvd &svd) {
  return convert(1 << max(floorLog2(svd.m * svd.n) / 2 - 10, 0),
                 getRealType(getWorkType(svd.a.element)));
}

/// In rows that are padded with zeros to whole cells.
static Array copyShuffled(const TallSvd &svd, const Scaling &scaling,
                          const Shuffle &shuffle) {
  const Array copy = Array::reserveColumns(getComputeType(svd.a.element),
                                           {svd.batch, svd.n, svd.m})
                         .transpose();
  // A point takes some rows, so that their loads overlap.
  constexpr int run = 4;
  const Value shrink = 1 / getShrinkage(svd);
  parallel("scale", {svd.batch, ceilDiv(svd.m, run), copy.strides[1]}, 1,
           [&](const Values &at) {
             const Value b = at[0], j = at[2];
             const Value column =
                 toI64(shuffle.columns({b, min(j, svd.n - 1)}));
             SmallVector<std::pair<Value, Number>> moves;
             for (const int next : llvm::seq(run)) {
               const Value i = min(at[1] * run + next, svd.m - 1);
               moves.emplace_back(toI64(shuffle.rowPlaces({b, i})),
                                  shrink * scaling.getScaled(b, i, column));
             }
             // Zeros stand in for a matrix that is not finite.
             for (const auto &[place, x] : moves)
               copy.set({b, place, j}, x.map([&](Value part) {
                 return select(eq(part, part) & (j < svd.n), part, 0);
               }));
           });
  return copy;
}

/// One stage reads what overflows the chip for every column, and takes a batch
/// in turns. Two stages cost more for each column, and more again for the
/// vectors. The i1 is a constant for a class of short rows, which spares the
/// kernels.
static Value prefersBand(const TallSvd &svd, Type element,
                         BidiagonalAttr strategy, Value prefersSpeed) {
  constexpr int64_t leastByCost = 512;
  const int64_t most = std::min(strategy.getBandBytes() / getByteSize(element),
                                getMostOneStageColumns(element, strategy));
  if (svd.shapes.lookup("columns").high <= std::min(most, leastByCost))
    return i1(false);
  const Value share = getChipShare(svd);
  // A few matrices share the time that two stages spend waiting. In c64, the
  // second stage's reflectors cost the most beside the rest.
  const double lone = element == getWideType(element) ? 1.4
                      : element.isF32()               ? 1.75
                                                      : 2.25;
  const Value fewest =
      lone * (svd.factors.empty() ? 0.7 : 1) * max(toReal(svd.batch) / 3, 1);
  const Value isSlow = share > select(4 * svd.m >= 7 * svd.n, 2, fewest);
  return (svd.n > most) | ((svd.n > leastByCost) & isSlow & prefersSpeed);
}

void gems::stage(const TallSvd &svd, BidiagonalAttr strategy) {
  stageBidiagonal(svd, strategy, /*prefersSpeed=*/i1(true));
}

void gems::stageBidiagonal(const TallSvd &svd, BidiagonalAttr strategy,
                           Value prefersSpeed) {
  const Value batch = svd.batch, m = svd.m, n = svd.n;
  const Type element = getComputeType(svd.a.element);
  const Type real = getRealType(element), f64 = builder().getF64Type();

  const Scaling scaling(svd.a, /*withHashes=*/true);
  const Shuffle shuffle(scaling, batch, m, n);
  const Array matrices = copyShuffled(svd, scaling, shuffle);
  const Array entries = Array::reserve(f64, {batch, 2 * n});
  const Array leads = Array::reserve(element, entries.sizes);
  const Value isBand = prefersBand(svd, element, strategy, prefersSpeed);
  const Array left = Array::reserveColumns(
      element, {batch, m, svd.factors.empty() ? select(isBand, n, 0) : n});
  const BandReduction band(left, matrices.transpose(), strategy);
  ifThen(
      isBand, [&] { band.reduce(entries); },
      [&] {
        reduceInOneStage(matrices, entries, leads, strategy,
                         std::min(svd.shapes.lookup("columns").high,
                                  getMostOneStageColumns(element, strategy)),
                         prefersSpeed);
      });

  // Multisection finds each value by itself, so it skips those past the rank.
  const Value rank = svd.values.sizes[1];
  const Array values = Array::reserve(getWorkType(real),
                                      {batch, svd.factors.empty() ? rank : n});
  const Array signs = Array::reserve(real, values.sizes);
  std::optional<Array> inner;
  if (!svd.factors.empty())
    inner = Array::reserveColumns(real, {i64(2), batch, n, n});
  make<BidiagonalSvdOp>(entries.memref, values.memref,
                        inner ? inner->memref : Value(), rank, real, strategy);

  const Value shrinkage = getShrinkage(svd);
  const Value negligible = getNegligibleValue(values.element, n);
  parallel("values", {batch, rank}, 1, [&](const Values &at) {
    const Value b = at[0], value = values({b, at[1]});
    const Value unit = scaling.getUnit(b), isFinite = eq(unit, unit);
    svd.values.set({b, at[1]},
                   select(value < negligible, 0, shrinkage * value) * unit);
    ifThen(eq(at[1], 0) & (b < svd.info.sizes[0]), [&] {
      svd.info.set({b}, select(isFinite, i32(Fine), i32(NotFinite)));
    });
    // No reflector touches V's first row. With that positive, the signs don't
    // depend on the shuffle, and so not on the input's last bits.
    if (inner)
      signs.set({b, at[1]},
                select(isFinite, copysign(1, (*inner)({1, b, 0, at[1]})), NAN));
  });
  if (!inner)
    return;
  const std::array factors{ShuffledFactor{svd.factors[0], inner->pick(0, 0),
                                          signs, shuffle.rowPlaces},
                           ShuffledFactor{svd.factors[1], inner->pick(0, 1),
                                          signs, shuffle.columnPlaces}};
  auto fromOneStage = [&] {
    const Array taus = Array::reserve(element, entries.sizes);
    unpackReflectors(matrices, entries, leads, left, taus);
    auto getTaus = [&](int side) {
      return Array({element,
                    advance(taus.address, element, side),
                    values.sizes,
                    {2 * n, i64(2)}});
    };
    reflectBack(factors,
                {Reflectors{left, getTaus(0)},
                 Reflectors{matrices.slice(1, 0, n).transpose(), getTaus(1)}},
                strategy);
  };
  ifThen(isBand, [&] { reflectBack(factors, element, band); }, fromOneStage);
}
