// Applies reflectors a panel at a time, as I − V · T · Vᴴ with T upper
// triangular (Schreiber and Van Loan, 1989).
#include "passes/large/Large.h"

using namespace mlir;
using namespace gems;

/// T from the inner products of a panel's reflectors. Each row of T depends on
/// no other, and has a thread to itself.
static void findTriangles(const Array &products, const Array &taus,
                          const Array &triangles) {
  constexpr int unroll = 8;
  const Value width = triangles.sizes[2], n = taus.sizes[1];
  parallel("triangle", {triangles.sizes[0], triangles.sizes[1], width}, 1,
           [&](const Values &at) {
             const Value b = at[0], panel = at[1], i = at[2];
             const Value first = panel * width;
             const Number zero = Number::of(triangles.element, 0);
             forEach({0, min(width, n - first)}, [&](Value j) {
               const Number dot = Number::fromParts(
                   forEach({0, j, 1, unroll}, zero.getParts(),
                           [&](Value l, const Values &sofar) {
                             return fma(triangles.get({b, panel, i, l}),
                                        products.get({b, panel, l, j}),
                                        Number::fromParts(sofar))
                                 .getParts();
                           }));
               const Number tau = taus.get({b, first + j});
               triangles.set({b, panel, i, j},
                             select(eq(i, j), tau, -(tau * dot)));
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
  const int most = op.getStrategy().getPanel();
  const Value width =
      min(floorPowerOfTwo(clamp(n / 4, std::min(16, most), most)), n);
  const Value panels = ceilDiv(n, width);

  Product product{op.getStrategy().getTile()};
  Product adjoint = product, update = product;
  adjoint.conjugateA = i1(true);
  update.negate = update.accumulate = true;

  const Array triangles =
      Array::reserveColumns(element, {batch, panels, width, width});
  phase([&] {
    const Array products = Array::reserveColumns(element, triangles.sizes);
    const Array all = reflectors.slice(2, 0, width)
                          .insert(1, panels, width * reflectors.strides[2]);
    Product ragged = adjoint;
    ragged.lastRows = ragged.lastColumns = n - (panels - 1) * width;
    ragged(all.transpose(), all, products);
    findTriangles(products, Array::of(op.getTaus()), triangles);
  });

  const Array weights =
      Array::reserveColumns(element, {i64(2), batch, width, columns});
  forEach({0, panels}, [&](Value done) {
    const Value panel = panels - 1 - done, first = panel * width;
    const Value count = min(width, n - first);
    const Array v =
        reflectors.slice(1, first, rows - first).slice(2, first, count);
    const Array c = matrix.slice(1, first, rows - first);
    const Array t =
        triangles.pick(1, panel).slice(1, 0, count).slice(2, 0, count);
    const Array both = weights.slice(2, 0, count);
    adjoint(v.transpose(), c, both.pick(0, 0));
    product(t, both.pick(0, 0), both.pick(0, 1));
    update(v, both.pick(0, 1), c);
  });
}
