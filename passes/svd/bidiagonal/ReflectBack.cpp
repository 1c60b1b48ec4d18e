#include "passes/svd/bidiagonal/ReflectBack.h"

#include "dialect/Elements.h"
#include "passes/dense/Dense.h"

using namespace mlir;
using namespace gems;

static ShuffledFactor choose(Value isLeft,
                             const std::array<ShuffledFactor, 2> &factors) {
  const ShuffledFactor &a = factors[0], &b = factors[1];
  return {{select(isLeft, a.output.vectors, b.output.vectors),
           select(isLeft, a.output.conjugate, b.output.conjugate)},
          select(isLeft, a.inner, b.inner),
          a.signs,
          select(isLeft, a.places, b.places)};
}

/// Calls `body` for each factor that has vectors, with the same kernels.
static void
forEachFactor(const std::array<ShuffledFactor, 2> &factors,
              function_ref<void(Value isLeft, const ShuffledFactor &)> body) {
  forEach({0, i64(2)}, [&](Value side) {
    const Value isLeft = eq(side, 0);
    const ShuffledFactor factor = choose(isLeft, factors);
    ifThen(factor.output.vectors.sizes[2] > 0, [&] { body(isLeft, factor); });
  });
}

/// Fills `vectors` with the first columns of the factor before its reflectors.
static void embed(const ShuffledFactor &factor, const Array &vectors) {
  const Value batch = vectors.sizes[0], n = factor.signs.sizes[1],
              rows = vectors.sizes[1], columns = vectors.sizes[2];
  parallel("embed", {batch, columns, rows}, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    const Value x = factor.inner({b, min(i, n - 1), min(j, n - 1)});
    vectors.set({b, i, j},
                factor.signs({b, min(j, n - 1)}) *
                    select(max(i, j) < n, x, convert(eq(i, j), x.getType())));
  });
}

/// Writes `vectors` to the first columns of the output.
static void unshuffle(const ShuffledFactor &factor, const Array &vectors) {
  const Array output = factor.output.vectors.slice(2, 0, vectors.sizes[2]);
  const Value batch = vectors.sizes[0];
  // Scattered reads cost less than scattered writes.
  const Value byColumns = abs(output.strides[1]) < abs(output.strides[2]);
  const Array to = select(byColumns, output.transpose(), output);
  parallel("factor", {batch, to.sizes[1], to.sizes[2]}, 1,
           [&](const Values &at) {
             const Value i = select(byColumns, at[2], at[1]);
             const Value j = select(byColumns, at[1], at[2]);
             const Number x =
                 vectors.get({at[0], toI64(factor.places({at[0], i})), j});
             to.set({at[0], at[1], at[2]},
                    select(factor.output.conjugate, conj(x), x));
           });
}

/// Writes the columns of a full factor from n on. They are those of I + Y · Vᴴ,
/// so one product goes straight to the output.
static void complete(const ShuffledFactor &factor, const Reflectors &reflectors,
                     BidiagonalAttr strategy) {
  const Array &v = reflectors.vectors, &output = factor.output.vectors;
  const Value batch = v.sizes[0], m = v.sizes[1], n = v.sizes[2];
  const Array y = Array::reserveColumns(v.element, v.sizes);
  joinReflectors(v, reflectors.taus, y, strategy.getPanel(),
                 strategy.getTile());
  const Array unshuffled = Array::reserveColumns(v.element, v.sizes);
  auto getSign = [&](Value b) { return factor.signs({b, n - 1}); };
  parallel("unshuffle", {batch, n, m}, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    unshuffled.set({b, i, j},
                   getSign(b) * y.get({b, toI64(factor.places({b, i})), j}));
  });
  Matmul product{strategy.getTile()};
  product.split = true;
  product.conjugateA = factor.output.conjugate;
  product.conjugateB = ~factor.output.conjugate;
  product(unshuffled, v.slice(1, n, m - n).transpose(),
          output.slice(2, n, m - n));
  parallel("identity", {batch, m}, 1, [&](const Values &at) {
    const Value b = at[0], i = at[1], j = toI64(factor.places({b, i}));
    ifThen(j >= n, [&] {
      Number x = convert(output.get({b, i, j}), v.element);
      x.re = x.re + getSign(b);
      output.set({b, i, j}, x);
    });
  });
}

void gems::reflectBack(const std::array<ShuffledFactor, 2> &factors,
                       const std::array<Reflectors, 2> &reflectors,
                       BidiagonalAttr strategy) {
  const Type element = reflectors[0].vectors.element;
  // For few reflectors, products are mostly launches.
  const int usual = strategy.getVectorBytes();
  const Value mostBytes = select(
      factors[0].signs.sizes[1] <= 128,
      i64(std::min(2 * usual, ReflectColumnsOp::mostColumnBytes)), usual);
  auto isShort = [&](const ShuffledFactor &factor) {
    return factor.output.vectors.sizes[1] * getByteSize(element) <= mostBytes;
  };
  Values vectors, taus, inner, places, conjugate, outputs;
  for (const auto &[factor, side] : llvm::zip_equal(factors, reflectors)) {
    const Array &output = factor.output.vectors;
    vectors.push_back(side.vectors.memref);
    taus.push_back(side.taus.memref);
    inner.push_back(factor.inner.memref);
    places.push_back(factor.places.memref);
    conjugate.push_back(factor.output.conjugate);
    outputs.push_back(
        output.slice(2, 0, select(isShort(factor), output.sizes[2], 0)).memref);
  }
  make<ReflectColumnsOp>(vectors, taus, inner, factors[0].signs.memref, places,
                         conjugate, outputs);

  forEachFactor(factors, [&](Value isLeft, const ShuffledFactor &factor) {
    const Reflectors side{
        select(isLeft, reflectors[0].vectors, reflectors[1].vectors),
        select(isLeft, reflectors[0].taus, reflectors[1].taus)};
    const Value n = side.vectors.sizes[2];
    ifThen(~isShort(factor), [&] {
      phase([&] {
        const Values &sizes = factor.output.vectors.sizes;
        const Array copy = Array::reserveColumns(
            element, {factor.signs.sizes[0], sizes[1], min(sizes[2], n)});
        embed(factor, copy);
        make<ApplyQOp>(side.vectors.memref, side.taus.memref, copy.memref,
                       strategy.getPanel(), strategy.getTile());
        unshuffle(factor, copy);
      });
      ifThen(factor.output.vectors.sizes[2] > n,
             [&] { complete(factor, side, strategy); });
    });
  });
}

void gems::reflectBack(const std::array<ShuffledFactor, 2> &factors,
                       Type element, const BandReduction &band) {
  const Value batch = factors[0].signs.sizes[0], n = factors[0].signs.sizes[1];
  auto getColumns = [&](int side) {
    return factors[side].output.vectors.sizes[2];
  };
  // Few vectors wait for the sweeps with most of the GPU idle, so the two sides
  // wait together.
  const Value sides = select(
      eq(getColumns(0), getColumns(1)) & (4 * getColumns(0) <= n), i64(2), 1);
  forEach({0, i64(2), sides}, [&](Value first) {
    const Values sizes = choose(eq(first, 0), factors).output.vectors.sizes;
    ifThen(sizes[2] > 0, [&] {
      const Array all =
          Array::reserveColumns(element, {sides * batch, sizes[1], sizes[2]});
      auto forEachSide = [&](auto body) {
        forEach({0, sides}, [&](Value side) {
          const Value isLeft = eq(first + side, 0);
          const ShuffledFactor factor = choose(isLeft, factors);
          body(isLeft, factor,
               all.slice(0, side * batch, batch)
                   .slice(1, 0, factor.output.vectors.sizes[1]));
        });
      };
      forEachSide([](Value, const ShuffledFactor &factor, const Array &own) {
        embed(factor, own);
      });
      band.applySweeps(first, sides, all);
      forEachSide(
          [&](Value isLeft, const ShuffledFactor &factor, const Array &own) {
            band.applyPanels(isLeft, own);
            unshuffle(factor, own);
          });
    });
  });
}
