#include "passes/dense/Pieces.h"

using namespace mlir;
using namespace gems;

/// The leading 24 bits of `x`. Such numbers of a like size add up exactly.
static Number getLeading(Number x) {
  return x.map([](Value part) {
    return bitcast(bitcast(part, intType(64)) & -(1 << 29), part.getType());
  });
}

void gems::multiplyInPieces(Matmul product, const Array &a, const Array &b,
                            const Array &c, Value rows) {
  const Value depth = a.sizes[1], pieces = ceilDiv(depth, rows);
  auto split = [&](const Array &array) {
    return array.slice(1, 0, rows).insert(1, pieces, rows * array.strides[1]);
  };
  phase([&] {
    const Array parts =
        Array::reserve(c.element, {c.sizes[0], pieces, c.sizes[1], c.sizes[2]});
    product.conjugateA = i1(true);
    product.lastDepth = depth - (pieces - 1) * rows;
    product(split(a).transpose(), split(b), parts);
    parallel("pieces", c.sizes, pieces, [&](const Values &at) {
      auto [leading, rest] =
          halve(reduceAll(Reduction::Sum, pieces, [&](Value piece) {
            const Number x = parts.get({at[0], piece, at[1], at[2]});
            return concat(getLeading(x).getParts(),
                          (x + -getLeading(x)).getParts());
          }));
      c.set({at[0], at[1], at[2]},
            Number::fromParts(leading) + Number::fromParts(rest));
    });
  });
}
