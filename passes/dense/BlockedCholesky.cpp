#include "passes/dense/BlockedCholesky.h"

#include "dialect/Elements.h"
#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

constexpr int width = CholeskyPanelOp::mostColumns;

BlockedCholesky::BlockedCholesky(Type element, Value batch, Value n)
    : n(n), stack(Array::reserveColumns(element, {batch, 2 * n, n})),
      corners(Array::reserveColumns(element, {batch, n, min(n, width)})) {}

/// After panel p, the last p & −p panels update as many of the next. That is
/// the recursion by halves as a loop, so most of the work lies in deep
/// products.
void BlockedCholesky::factorize(Matmul product) const {
  product.negate = product.accumulate = true;
  product.conjugateB = i1(true);
  forEach({0, n, width}, [&](Value first) {
    const Value columns = min(n - first, width), end = first + columns;
    // T has only zeros below these rows.
    make<CholeskyPanelOp>(
        stack.slice(1, first, n + columns).slice(2, first, columns).memref,
        corners.slice(1, first, columns).slice(2, 0, columns).memref);
    ifThen(end < n, [&] {
      const Value depth = end & -end, ahead = min(depth, n - end);
      const Array rows = stack.slice(1, end, n);
      const Array done = rows.slice(2, end - depth, depth);
      product(done, done.slice(1, 0, ahead).transpose(),
              rows.slice(2, end, ahead));
    });
  });
}

Number BlockedCholesky::getFactor(Value matrix, Value row, Value column) const {
  const Number x = select(eq(row / width, column / width),
                          corners.get({matrix, column, row % width}),
                          stack.get({matrix, column, row}));
  return select(row <= column, conj(x), Number::of(stack.element, 0));
}

/// A thread keeps a row in registers. Each block's first warp has the top
/// square, and shows the others each of its columns in turn. Shared memory
/// holds two such columns, so one barrier a step is enough.
void gems::distributeStage(CholeskyPanelOp op) {
  constexpr int threads = 4 * warpSize, rowsBelow = threads - width;
  const View panel = View::of(op.getPanel()), corner = View::of(op.getCorner());
  const Type element = panel.element;
  const Value rows = panel.sizes[1], columns = panel.sizes[2];
  const Value parts = max(ceilDiv(rows - columns, rowsBelow), 1);
  const Value units = panel.sizes[0] * parts;

  auto eliminate = [&](Value unit) {
    const Values place = splitIndex(unit, {panel.sizes[0], parts});
    const Value matrix = place[0], part = place[1], thread = toI64(threadId());
    const Value isTop = thread < width;
    const Value row =
        select(isTop, thread, columns + part * rowsBelow + thread - width);
    const Value exists = row < select(isTop, columns, rows);
    // An identity fills a narrow square up.
    SmallVector<Number> x;
    for (const int j : llvm::seq(width)) {
      const Value given = panel.getElement(
          {matrix, select(exists, row, 0), min(columns - 1, j)});
      x.push_back(select(
          exists & (j < columns), Number::unpack(load(element, given)),
          Number::of(element, convert(eq(thread, j), getRealType(element)))));
    }
    for (const int step : llvm::seq(width)) {
      auto locate = [&](Operand i) {
        return advance(getShared(i32(step % 2 * width * getByteSize(element))),
                       element, i);
      };
      auto read = [&](int i) {
        return Number::unpack(load(element, locate(i)));
      };
      ifThen(isTop, [&] { store(x[step].pack(), locate(threadId())); });
      make<BarrierOp>(Scope::Block);
      const Value perRoot = rsqrt(read(step).re, 2);
      x[step] = perRoot * x[step];
      if (x[step].im)
        x[step].im = select(eq(thread, step), 0, x[step].im);
      const Number weight = -perRoot * x[step];
      for (const int j : llvm::seq(step + 1, width))
        x[j] = fma(weight, conj(read(j)), x[j]);
    }
    const Value first = select(isTop, corner.getElement({matrix, row}),
                               panel.getElement({matrix, row}));
    const Value stride = select(isTop, corner.strides[2], panel.strides[2]);
    const Value count = select(exists & (~isTop | eq(part, 0)), columns, 0);
    for (const int j : llvm::seq(width))
      ifThen(j < count,
             [&] { store(x[j].pack(), advance(first, element, j * stride)); });
  };
  LaunchShape shape{limitBlocks(units), i64(threads),
                    i64(2 * getByteSize(element) * width), threads};
  shape.name = "cholesky_panel";
  launch(shape,
         [&] { forEach({toI64(blockId()), units, shape.blocks}, eliminate); });
}
