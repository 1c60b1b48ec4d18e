// Applies reflectors a panel at a time, as I − V · T · Vᴴ with T upper
// triangular (Schreiber and Van Loan, 1989).
#include "passes/dense/Dense.h"
#include "passes/dense/Pieces.h"

using namespace mlir;
using namespace gems;

/// T from the inner products G of a panel's reflectors. Two triangles along the
/// diagonal join into one by the corner −T₁ · G₁₂ · T₂.
static void findTriangles(const Array &products, const Array &taus,
                          const Array &triangles) {
  const Value batch = triangles.sizes[0], panels = triangles.sizes[1];
  const Value width = triangles.sizes[2], n = taus.sizes[1];
  parallel("diagonal", triangles.sizes, 1, [&](const Values &at) {
    const Number tau = taus.get({at[0], min(at[1] * width + at[2], n - 1)});
    triangles.set({at[0], at[1], at[3], at[2]},
                  select(eq(at[2], at[3]), tau, Number::of(taus.element, 0)));
  });
  const Value side = ceilPowerOfTwo(width);
  forEach({0, 2 * floorLog2(side)}, [&](Value step) {
    const Value half = 1 << (step >> 1), isSecond = ne(step & 1, 0);
    // T₁ · G₁₂ waits below the diagonal of G.
    const Array a = select(isSecond, products.transpose(), triangles);
    const Array b = select(isSecond, triangles, products);
    const Array c = select(isSecond, triangles, products.transpose());
    parallel("corner", {batch, panels, half, side / 2}, half / 4,
             [&](const Values &at) {
               const Value count = min(width, n - at[1] * width);
               const Value first = 2 * (at[3] & -half),
                           i = first + (at[3] & (half - 1));
               const Value j = first + half + at[2],
                           from = select(isSecond, first + half, first);
               const Number dot = sum(
                   select(j < count, min(half, count - from), 0), [&](Value l) {
                     return a.get({at[0], at[1], i, from + l}) *
                            b.get({at[0], at[1], from + l, j});
                   });
               ifThen(j < count, [&] {
                 c.set({at[0], at[1], i, j}, select(isSecond, -dot, dot));
               });
             });
  });
}

void gems::expand(ApplyQOp op) {
  const Array reflectors = Array::of(op.getReflectors());
  const Array matrix = Array::of(op.getMatrix());
  const Type element = matrix.element;
  const Value batch = matrix.sizes[0], rows = matrix.sizes[1],
              columns = matrix.sizes[2], n = reflectors.sizes[2];
  // The triangles cost the square of a panel's width, in time and workspace.
  const auto most = static_cast<int>(op.getPanel());
  // But each panel is a pass over the matrix, which a full factor makes dear.
  const Value width = min(
      floorPowerOfTwo(clamp(max(n, columns) / 4, std::min(16, most), most)), n);
  const Value panels = ceilDiv(n, width);

  Matmul product{static_cast<int>(op.getTile())};
  Matmul adjoint = product, update = product;
  // Nearly parallel reflectors magnify the errors of these sums, and the
  // smallest tiles make the least.
  const bool isWide = element == getWideType(element);
  if (isWide)
    adjoint.tile = 32;
  adjoint.conjugateA = i1(true);
  update.negate = update.accumulate = true;

  // A piece is about as long as the accuracy bound, 10·√n + √rows, is in eps.
  auto getRoot = [](Value x) { return 1 << floorLog2(x) / 2; };
  const Value piece =
      roundUp(max(2 * width, 16 * getRoot(n) + getRoot(rows)), 16);
  const Value isLong = isWide ? rows > piece : i1(false);
  auto getPanel = [&](Value panel) {
    const Value first = panel * width;
    return reflectors.slice(1, first, rows - first)
        .slice(2, first, min(width, n - first));
  };
  auto getSquare = [](const Array &squares, Value panel, Value side) {
    return squares.pick(1, panel).slice(1, 0, side).slice(2, 0, side);
  };

  const Array triangles =
      Array::reserveColumns(element, {batch, panels, width, width});
  phase([&] {
    const Array products = Array::reserveColumns(element, triangles.sizes);
    const Array all = reflectors.slice(2, 0, width)
                          .insert(1, panels, width * reflectors.strides[2]);
    Matmul ragged = adjoint;
    ragged.lastRows = ragged.lastColumns = n - (panels - 1) * width;
    auto eachInPieces = [&] {
      forEach({0, panels}, [&](Value panel) {
        const Array v = getPanel(panel);
        multiplyInPieces(adjoint, v, v, getSquare(products, panel, v.sizes[2]),
                         piece);
      });
    };
    ifThen(isLong, eachInPieces,
           [&] { ragged(all.transpose(), all, products); });
    findTriangles(products, Array::of(op.getTaus()), triangles);
  });

  const Array weights =
      Array::reserveColumns(element, {i64(2), batch, width, columns});
  forEach({0, panels}, [&](Value done) {
    const Value panel = panels - 1 - done, first = panel * width;
    const Array v = getPanel(panel), c = matrix.slice(1, first, rows - first);
    const Array t = getSquare(triangles, panel, v.sizes[2]);
    const Array both = weights.slice(2, 0, v.sizes[2]);
    ifThen(
        isLong,
        [&] { multiplyInPieces(adjoint, v, c, both.pick(0, 0), piece); },
        [&] { adjoint(v.transpose(), c, both.pick(0, 0)); });
    product(t, both.pick(0, 0), both.pick(0, 1));
    update(v, both.pick(0, 1), c);
  });
}
