#include "passes/svd/band/Band.h"

#include "dialect/Elements.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/band/Packs.h"

using namespace mlir;
using namespace gems;

/// A complex number takes twice the registers, and its products are as dense at
/// half the width.
constexpr int mostComplexWidth = 32;
/// So many reflectors update the matrix in one product. Each step pays for
/// those that wait, and only split products gain from more than half of them.
constexpr int mostDeferred = 512;

BandReduction::BandReduction(const Array &left, const Array &right,
                             BidiagonalAttr strategy)
    : strategy(strategy), a(right.transpose()), sweeps(left),
      taus(Array::reserve(a.element, {i64(2), a.sizes[0], a.sizes[2]})),
      batch(a.sizes[0]), m(a.sizes[1]), n(a.sizes[2]),
      width(isa<ComplexType>(a.element)
                ? std::min(strategy.getBand(), mostComplexWidth)
                : strategy.getBand()) {}

/// H's sweeps lie below the diagonal, and G's are turned round to fit above it.
Array BandReduction::getSweeps(Value isLeft) const {
  const Array lower = sweeps.slice(1, 0, n);
  View upper = lower;
  upper.address =
      advance(lower.address, a.element, (n - 1) * lower.strides[2] - 1);
  upper.strides[2] = -1 - lower.strides[2];
  return select(isLeft, lower, Array(upper));
}

/// Sets `c`, which has few rows, to Vᴴ · B.
static void project(const Matmul &product, const Array &v, const Array &b,
                    const Array &c, Value n, int width) {
  constexpr int tilesPerMultiprocessor = 8;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value filling = b.sizes[1] * ceilDiv(b.sizes[2], width) /
                        (tilesPerMultiprocessor * processors);
  // On a constant matrix, the residual in f64 is about half a piece's length in
  // eps, where the bound allows 10·√n.
  const int roots = c.element == getWideType(c.element) ? 4 : 8;
  const Value steady = roots << floorLog2(n) / 2;
  multiplyInPieces(product, v, b, c,
                   roundUp(max(min(filling, steady), 2 * width), 16));
}

/// Householder's method waits for an exchange between blocks in every column. A
/// well-conditioned panel gets the same reflectors from its Gram matrix.
void BandReduction::factorizePanel(const Array &panel, const Array &v,
                                   const Array &triangle,
                                   const Array &ownTaus) const {
  const Type wide = getWorkType(a.element);
  // With fewer rows, even random columns would be turned down.
  const int leastRows = width * std::max(a.element == wide ? width / 4 : 4, 2);
  const Value rows = panel.sizes[1], side = i64(width);
  const Value tries = (rows >= leastRows) & eq(panel.sizes[2], width);
  const Array done = Array::reserve(intType(32), {batch});
  ifThen(tries, [&] {
    const Array gram = Array::reserve(wide, {batch, side, side});
    const Array squares =
        Array::reserve(a.element, {i64(3), batch, side, side});
    const Matmul product{/*tile=*/32};
    multiplyInPieces(product, panel, panel, gram,
                     max(1 << floorLog2(rows) / 2, 64));
    make<ReflectGramOp>(gram.memref, panel.slice(1, 0, width).memref,
                        v.slice(1, 0, width).memref, ownTaus.memref,
                        squares.memref, done.memref, width);
    // Both products launch the same kernel.
    forEach({0, i64(2)}, [&](Value turn) {
      const Value isT = turn > 0;
      product(
          select(isT, squares.pick(0, 1), panel.slice(1, width, rows - width)),
          squares.pick(0, 2 * turn),
          select(isT, triangle, v.slice(1, width, rows - width)));
    });
  });
  make<PanelQrOp>(panel.memref, v.memref, triangle.memref, ownTaus.memref,
                  done.slice(0, 0, select(tries, batch, 0)).memref, width);
}

/// A step takes a panel of columns to a triangle, and the next does the same on
/// the transpose. Their updates are put off: the matrix stands for A − L · Rᵀ,
/// where each step adds its V to one factor and Tᴴ · Vᴴ · (A − L · Rᵀ) to the
/// other (Wang et al., 2025).
void BandReduction::reduceToBand() const {
  const Value steps = 2 * ceilDiv(n, width) - 1;
  const int most = mostDeferred / (a.element == getWideType(a.element) ? 2 : 1);
  const Value deferred = clamp(n / (4 * width), 2, most / width);
  const Value depth = min(deferred, steps) * min(n, width);
  const Array tall = Array::reserve(a.element, {batch, m, depth});
  const Array flat = Array::reserve(a.element, {batch, n, depth});

  Matmul product{strategy.getTile()};
  product.split = true;
  Matmul adjoint = product, subtract = product;
  adjoint.conjugateA = i1(true);
  subtract.negate = subtract.accumulate = true;

  forEach({0, steps}, [&](Value step) {
    const Value isLeft = eq(step & 1, 0), owed = step % deferred * width;
    const Value row = (step + 1) / 2 * width, column = step / 2 * width;
    auto from = [](const Array &array, size_t dim, Value first) {
      return array.slice(dim, first, array.sizes[dim] - first);
    };
    const Array part =
        from(from(select(isLeft, a, a.transpose()), 1, row), 2, column);
    const Array l = from(select(isLeft, tall, flat), 1, row);
    const Array rt = from(select(isLeft, flat, tall), 1, column).transpose();
    const Value count = min(part.sizes[2], width);
    const Array panel = part.slice(2, 0, count), rest = from(part, 2, count);
    const Array oldL = l.slice(2, 0, owed), oldRt = rt.slice(1, 0, owed);
    const Array v = l.slice(2, owed, count);
    const Array triangle = Array::reserve(a.element, {batch, count, count});

    ifThen(owed > 0, [&] { subtract(oldL, oldRt.slice(2, 0, count), panel); });
    factorizePanel(panel, v, triangle,
                   taus.pick(0, step & 1).slice(1, column, count));
    ifThen(rest.sizes[2] > 0, [&] {
      const Array projection =
          Array::reserve(a.element, {batch, count, rest.sizes[2]});
      project(product, v, rest, projection, n, width);
      ifThen(owed > 0, [&] {
        const Array overlap = Array::reserve(a.element, {batch, count, owed});
        project(product, v, oldL, overlap, n, width);
        subtract(overlap, from(oldRt, 2, count), projection);
      });
      adjoint(triangle.transpose(), projection,
              from(rt, 2, count).slice(1, owed, count));
      ifThen(eq(owed + width, deferred * width),
             [&] { subtract(l, from(rt, 2, count), rest); });
    });
  });
}

void BandReduction::reduce(const Array &entries) const {
  phase([&] { reduceToBand(); });
  phase([&] {
    make<ChaseBulgesOp>(a.slice(1, 0, n).memref, entries.memref,
                        getSweeps(i1(true)).memref, getSweeps(i1(false)).memref,
                        width, strategy.getSharedBytes());
  });
}

void BandReduction::applySweeps(Value first, Value count,
                                const Array &vectors) const {
  phase([&] {
    const Array packs = reservePacks(getSweeps(i1(true)), count * batch, width);
    forEach({0, count}, [&](Value side) {
      packSweeps(getSweeps(eq(first + side, 0)),
                 packs.slice(0, side * batch, batch), width);
    });
    make<ApplySweepsOp>(packs.memref, vectors.slice(1, 0, n).memref, width);
  });
}

void BandReduction::applyPanels(Value isLeft, const Array &vectors) const {
  const Value first = select(isLeft, 0, i64(width));
  const Value rows = vectors.sizes[1] - first, count = n - first;
  ifThen(count > 0, [&] {
    const Array stored = select(isLeft, a, a.transpose()).slice(1, first, rows);
    const Array v = Array::reserveColumns(a.element, {batch, rows, count});
    parallel("reflectors", {batch, count, rows}, 1, [&](const Values &at) {
      const Value b = at[0], j = at[1], i = at[2];
      v.set({b, i, j},
            select(i > j, stored.get({b, i, j}),
                   Number::of(a.element,
                              convert(eq(i, j), getRealType(a.element)))));
    });
    make<ApplyQOp>(v.memref,
                   taus.pick(0, toI64(~isLeft)).slice(1, 0, count).memref,
                   vectors.slice(1, first, rows).memref, strategy.getPanel(),
                   strategy.getTile());
  });
}
