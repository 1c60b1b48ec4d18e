#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Stages.h"

using namespace mlir;
using namespace gems;

/// Two words, whose sums over all elements make a hash.
static Values hashElement(Number x, Value position) {
  Value bits = position * 0xd1342543de82ef95;
  for (const Value part : x.getParts())
    bits = scramble(
        bits +
        toI64(bitcast(part, intType(part.getType().getIntOrFloatBitWidth()))));
  return {toI32(bits ^ (bits >> 29)), toI32(bits >> 32)};
}

Scaling::Scaling(const Array &a, bool withHashes)
    : matrices(a), units(Array::reserve(builder().getF64Type(), {a.sizes[0]})),
      reciprocals(Array::reserve(units.element, units.sizes)) {
  // The largest part of each piece, in the order of memory, then of all pieces.
  constexpr int leastPiece = 512, mostPieces = 4096, longRow = 1 << 30;
  const Value byColumns = abs(a.strides[1]) < abs(a.strides[2]);
  const Array dense = select(byColumns, a.transpose(), a);
  const Value batch = a.sizes[0], width = dense.sizes[2];
  const Value count = a.sizes[1] * a.sizes[2];
  const Value length =
      roundUp(max(ceilDiv(count, mostPieces), leastPiece), warpSize);
  const Value pieces = ceilDiv(count, length);
  const Type compute = getComputeType(a.element);
  const Array largest = Array::reserve(getRealType(compute), {batch, pieces});
  const Array words =
      Array::reserve(intType(32), {batch, pieces, i64(withHashes ? 2 : 0)});
  if (withHashes)
    hashes = Array::reserve(intType(32), {batch, i64(2)});
  const Divider byWidth(min(width, longRow));
  const Value lanes = floorPowerOfTwo(clamp(count / 8, 1, warpSize));
  parallelWithLanes("largest", {batch, pieces}, lanes, [&](const Values &at) {
    const Value first = at[1] * length, top = first / width;
    auto reduceElements = [&](Reduction kind,
                              function_ref<Values(Number, Value)> term) {
      return reduceAll(kind, min(length, count - first), [&](Value i) {
        const Value place = first - top * width + i;
        const Value row = top + select(width > longRow, toI64(place >= width),
                                       toI64(byWidth(toI32(place)).first));
        const Value column = first + i - row * width;
        return term(
            convert(dense.get({at[0], row, column}), compute),
            select(byColumns, column * dense.sizes[1] + row, first + i));
      });
    };
    largest.set({at[0], at[1]},
                reduceElements(Reduction::Max, [](Number x, Value) {
                  return Values{largestPart(x)};
                })[0]);
    if (hashes)
      for (auto [word, sum] :
           llvm::enumerate(reduceElements(Reduction::Sum, hashElement)))
        words.set({at[0], at[1], word}, sum);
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
    if (hashes)
      for (const int word : {0, 1})
        hashes->set({at[0], word},
                    reduce(Reduction::Sum, pieces, [&](Value piece) {
                      return words({at[0], piece, word});
                    }));
  });
}

Number Scaling::getScaled(Value matrix, Value row, Value column) const {
  return reciprocals({matrix}) * convert(matrices.get({matrix, row, column}),
                                         getWideType(matrices.element));
}

Value Scaling::getUnit(Value matrix) const { return units({matrix}); }

Value Scaling::getHash(Value matrix) const {
  return scramble(toI64((*hashes)({matrix, 0}))) +
         toI64((*hashes)({matrix, 1}));
}
