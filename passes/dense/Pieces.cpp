#include "passes/dense/Pieces.h"

#include "dialect/Elements.h"

using namespace mlir;
using namespace gems;

/// About the leading half of the bits of `x`. Such numbers of a like size add
/// up exactly.
static Number getLeading(Number x) {
  return x.map([](Value part) {
    const Type type = part.getType();
    return bitcast(bitcast(part, intType(type.getIntOrFloatBitWidth())) &
                       -(1 << (type.isF32() ? 12 : 29)),
                   type);
  });
}

Number gems::sumPieces(Value count, function_ref<Number(Value)> term) {
  auto [leading,
        rest] = halve(reduceAll(Reduction::Sum, count, [&](Value piece) {
    const Number x = term(piece);
    return concat(getLeading(x).getParts(), (x + -getLeading(x)).getParts());
  }));
  return Number::fromParts(leading) + Number::fromParts(rest);
}

void gems::multiplyInPieces(Matmul product, const Array &a, const Array &b,
                            const Array &c, Value rows) {
  const Value depth = a.sizes[1], pieces = ceilDiv(depth, rows);
  const bool isHermitian = a.memref == b.memref;
  auto split = [&](const Array &array) {
    return array.slice(1, 0, rows).insert(1, pieces, rows * array.strides[1]);
  };
  phase([&] {
    const Array parts =
        Array::reserve(c.element, {c.sizes[0], pieces, c.sizes[1], c.sizes[2]});
    if (!product.conjugateA)
      product.conjugateA = i1(true);
    product.lastDepth = depth - (pieces - 1) * rows;
    product.lowerOnly = i1(isHermitian);
    product(split(a).transpose(), split(b), parts);
    parallel("pieces", c.sizes, pieces, [&](const Values &at) {
      const Value i = at[1], j = at[2];
      const Value isComputed = isHermitian ? j <= i : i1(true);
      const Number total =
          sumPieces(select(isComputed, pieces, 0), [&](Value piece) {
            return convert(parts.get({at[0], piece, i, j}),
                           product.single ? getComputeType(c.element)
                                          : getWideType(c.element));
          });
      ifThen(isComputed, [&] { c.set({at[0], i, j}, total); });
      if (isHermitian)
        ifThen(j < i, [&] { c.set({at[0], j, i}, conj(total)); });
    });
  });
}
