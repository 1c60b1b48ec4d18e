#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Stages.h"

using namespace mlir;
using namespace gems;

Value gems::hashElement(Number x, Value position) {
  Value hash = toI32(position) * static_cast<int32_t>(0x9e3779b9);
  for (const Value part : x.getParts()) {
    const unsigned width = part.getType().getIntOrFloatBitWidth();
    const Value bits = bitcast(part, intType(width));
    hash = scramble(hash + toI32(bits) +
                    (width > 32 ? toI32(bits >> 32) * 3 : i32(0)));
  }
  return hash;
}

Unit::Unit(const FloatFormat &format, Value field) {
  const Value finite = field <= 2 * format.bias;
  const Value exponent = clamp(field, 1, 2 * format.bias - 1);
  unit = select(finite, format.makePower(exponent), NAN);
  reciprocal =
      select(finite, format.makePower(2 * format.bias - exponent), NAN);
}

/// Each term of the fold has several, so that more loads are in flight. `get`
/// takes an i32.
static Value findLargest(Value count, function_ref<Value(Value)> get) {
  constexpr int together = 4;
  const Value step = toI32(ceilDiv(count, together)), last = toI32(count) - 1;
  return reduce(Reduction::Max, toI64(step), [&](Value first) {
    Value most = get(toI32(first));
    for (const int next : llvm::seq(1, together))
      most = maximum(most, get(min(toI32(first) + next * step, last)));
    return most;
  });
}

Scaling::Scaling(const Array &a, bool withHashes)
    : matrices(a),
      units(Array::reserve(getRealType(getWorkType(a.element)), {a.sizes[0]})),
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
      Array::reserve(intType(32), {batch, withHashes ? pieces : i64(0)});
  if (withHashes)
    hashes = Array::reserve(intType(32), {batch});
  const Divider byWidth(min(width, longRow));
  const Value isRun = eq(dense.strides[2], 1) & eq(dense.strides[1], width) &
                      (length <= longRow);
  const Value lanes = floorPowerOfTwo(clamp(count / 8, 1, warpSize));
  parallelWithLanes("largest", {batch, pieces}, lanes, [&](const Values &at) {
    const Value first = at[1] * length, top = first / width;
    const Value skipped = first - top * width;
    const Value elements = min(length, count - first);
    // The element, and its position in a row-major matrix.
    auto get = [&](Value i) {
      const Value place = skipped + i;
      const Value row = top + select(width > longRow, toI64(place >= width),
                                     toI64(byWidth(toI32(place)).first));
      const Value column = first + i - row * width;
      return std::pair(
          convert(dense.get({at[0], row, column}), compute),
          select(byColumns, column * dense.sizes[1] + row, first + i));
    };
    auto findInRun = [&] {
      const Value run = advance(dense.getElement(at[0]), a.element, first);
      return Values{findLargest(elements, [&](Value i) {
        const Value x = load(a.element, advance(run, a.element, i));
        return largestPart(convert(Number::unpack(x), compute));
      })};
    };
    auto findAnywhere = [&] {
      return Values{reduce(Reduction::Max, elements,
                           [&](Value i) { return largestPart(get(i).first); })};
    };
    largest.set({at[0], at[1]},
                ifElse(isRun, largest.element, findInRun, findAnywhere)[0]);
    if (hashes)
      words.set({at[0], at[1]}, reduce(Reduction::Sum, elements, [&](Value i) {
                  return std::apply(hashElement, get(i));
                }));
  });

  const FloatFormat format(units.element);
  parallel("unit", {batch}, pieces, [&](const Values &at) {
    const Value top = findLargest(
        pieces, [&](Value piece) { return largest({at[0], toI64(piece)}); });
    const Unit found(format, format.getExponent(convert(top, format.type)));
    units.set({at[0]}, found.unit);
    reciprocals.set({at[0]}, found.reciprocal);
    if (hashes)
      hashes->set({at[0]}, reduce(Reduction::Sum, pieces, [&](Value piece) {
                    return words({at[0], piece});
                  }));
  });
}

Number Scaling::getScaled(Value matrix, Value row, Value column) const {
  return reciprocals({matrix}) *
         convert(matrices.get({matrix, row, column}), units.element);
}

Value Scaling::getUnit(Value matrix) const { return units({matrix}); }

Value Scaling::getHash(Value matrix) const { return (*hashes)({matrix}); }
