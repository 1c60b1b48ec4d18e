#include "dialect/Elements.h"
#include "passes/svd/Stages.h"

using namespace mlir;
using namespace gems;

Scaling::Scaling(const Array &a)
    : matrices(a), units(Array::reserve(builder().getF64Type(), {a.sizes[0]})),
      reciprocals(Array::reserve(units.element, units.sizes)) {
  // The largest part of each piece, in the order of memory, then of all pieces.
  constexpr int leastPiece = 1024, mostPieces = 4096, longRow = 1 << 30;
  const Array dense =
      select(abs(a.strides[1]) < abs(a.strides[2]), a.transpose(), a);
  const Value batch = a.sizes[0], width = dense.sizes[2];
  const Value count = a.sizes[1] * a.sizes[2];
  const Value length =
      roundUp(max(ceilDiv(count, mostPieces), leastPiece), warpSize);
  const Value pieces = ceilDiv(count, length);
  const Type compute = getComputeType(a.element);
  const Array largest = Array::reserve(getRealType(compute), {batch, pieces});
  parallel("largest", {batch, pieces}, length, [&](const Values &at) {
    const Value first = at[1] * length, top = first / width;
    largest.set(
        {at[0], at[1]},
        reduce(Reduction::Max, min(length, count - first), [&](Value i) {
          // Only 32-bit division is free of branches.
          const Value place = first - top * width + i;
          const Value row =
              top + select(width > longRow, toI64(place >= width),
                           toI64(toI32(place) / toI32(min(width, longRow))));
          return largestPart(convert(
              dense.get({at[0], row, first + i - row * width}), compute));
        }));
  });

  const FloatFormat format(units.element);
  parallel("unit", {batch}, pieces, [&](const Values &at) {
    const Value top = reduce(Reduction::Max, pieces, [&](Value piece) {
      return largest({at[0], piece});
    });
    const Value field = format.getExponent(convert(top, format.type));
    const Value finite = field <= 2 * format.bias;
    // Both powers are normal numbers.
    const Value exponent = clamp(field, 1, 2 * format.bias - 1);
    units.set({at[0]}, select(finite, format.makePower(exponent), NAN));
    reciprocals.set(
        {at[0]},
        select(finite, format.makePower(2 * format.bias - exponent), NAN));
  });
}

Number Scaling::getScaled(Value matrix, Value row, Value column) const {
  return reciprocals({matrix}) * convert(matrices.get({matrix, row, column}),
                                         getWideType(matrices.element));
}

Value Scaling::getUnit(Value matrix) const { return units({matrix}); }
