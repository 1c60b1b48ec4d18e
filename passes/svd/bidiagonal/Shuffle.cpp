#include "passes/svd/bidiagonal/Shuffle.h"

using namespace mlir;
using namespace gems;

/// Two indices keep their distance through a round with probability 1/2.
constexpr int rounds = 24;

/// Swap-or-not (Hoang, Morris and Rogaway, 2012): each round pairs the indices
/// off, and swaps half the pairs.
static Value findPlace(Value index, Value size) {
  for (const int64_t round : llvm::seq<int64_t>(rounds)) {
    const Value key = scramble(i64(round + 1));
    const Value mirror = (((key >> 32) * size) >> 32) - index;
    const Value partner = select(mirror < 0, mirror + size, mirror);
    index = select(scramble(key + max(index, partner)) < 0, partner, index);
  }
  return index;
}

Shuffle::Shuffle(Value m, Value n)
    : rowPlaces(Array::reserve(intType(32), {m})),
      columnPlaces(Array::reserve(intType(32), {n})),
      columns(Array::reserve(intType(32), {n})) {
  parallel("shuffle", {m + n}, 1, [&](const Values &at) {
    const Value isRow = at[0] < m, index = select(isRow, at[0], at[0] - m);
    const Value place = findPlace(index, select(isRow, m, n));
    ifThen(
        isRow, [&] { rowPlaces.set({index}, place); },
        [&] {
          columnPlaces.set({index}, place);
          columns.set({place}, index);
        });
  });
}
