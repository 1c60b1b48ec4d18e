// A lower triangle of tiles is numbered as a rectangle, in which each long row
// is followed by a short one:
//
//   a
//   b b             c c c b b
//   c c c      ->   d d d d a
//   d d d d
#include "passes/dense/ProductGrid.h"

#include "passes/dense/Array.h"

using namespace mlir;
using namespace gems;

static Value hide(Value value) { return make<OpaqueOp>(value); }

ProductOperands::ProductOperands(MatmulOp op)
    : a(Array::of(op.getA()).hide()),
      b(Array::of(op.getB()).transpose().hide()),
      c(Array::of(op.getC()).hide()), conjugateA(hide(op.getConjugateA())),
      conjugateB(hide(op.getConjugateB())), negate(hide(op.getNegate())),
      accumulate(hide(op.getAccumulate())),
      lowerOnly(hide(op.getLowerOnly() ? op.getLowerOnly() : i1(false))),
      sizes{c.sizes[2], c.sizes[3], a.sizes[3]},
      lastSizes{min(op.getLastRows(), sizes.rows),
                min(op.getLastColumns(), sizes.columns),
                min(op.getLastDepth(), sizes.depth)} {}

ProductGrid::ProductGrid(const ProductOperands &product, TileSide rows,
                         TileSide columns)
    : product(product), rows(rows), columns(columns),
      tiles(count(cover(i64(0), i64(0)))) {}

ProductGrid::Rectangle ProductGrid::cover(Value rowSlack,
                                          Value columnSlack) const {
  const Value down = ceilDiv(product.sizes.rows + rowSlack, rows.size);
  const Value across =
      ceilDiv(product.sizes.columns + columnSlack, columns.size);
  return {select(product.lowerOnly, ceilDiv(down, 2), down),
          select(product.lowerOnly, down | 1, across)};
}

Value ProductGrid::count(Rectangle each) const {
  return product.c.sizes[0] * product.c.sizes[1] * each.height * each.width;
}

ProductTile ProductGrid::findTile(Value number, Rectangle each) const {
  const auto [height, width] = each;
  Value rest = number;
  auto take = [&](Value count) {
    const Value all = std::exchange(rest, rest / toI32(count));
    return all - rest * toI32(count);
  };
  const Value across = take(width), down = take(height);
  const Value longRow = down + select(product.lowerOnly, toI32(width) / 2, 0);
  const Value isShort = product.lowerOnly & (across > longRow);
  const Value row = select(isShort, toI32(width) - longRow - 2, longRow);
  const Value column = select(isShort, across - longRow - 1, across);

  const Value batches = product.c.sizes[1], inner = toI64(take(batches));
  const Value isLast = eq(inner, batches - 1);
  const ProductSizes &sizes = product.sizes, &last = product.lastSizes;
  return {{toI64(rest), inner},
          toI64(row) * rows.size,
          toI64(column) * columns.size,
          {select(isLast, last.rows, sizes.rows),
           select(isLast, last.columns, sizes.columns),
           select(isLast, last.depth, sizes.depth)}};
}

void ProductGrid::emitLaunch(
    const LaunchShape &shape,
    function_ref<void(const ProductTile &)> body) const {
  // Tiles are numbered in 32 bits, and slack can make four of one.
  make<RequireOp>((tiles <= mostBlocks / 8) &
                  (product.sizes.depth <= mostBlocks));
  const Rectangle each = cover(rows.slack, columns.slack);
  const Value all = count(each);
  launch(shape, [&] {
    forEach({blockId(), toI32(all), toI32(shape.blocks)}, [&](Value number) {
      body(findTile(number, each));
      make<BarrierOp>(Scope::Block);
    });
  });
}
