#include "passes/svd/bidiagonal/Shuffle.h"

using namespace mlir;
using namespace gems;

/// Two indices keep their distance through a round with probability 1/2.
constexpr int rounds = 24;

/// Swap-or-not (Hoang, Morris and Rogaway, 2012): each round pairs the indices
/// off, and swaps half the pairs.
static Value findPlace(Value index, Value size, Value hash) {
  return forEach(
      {0, i64(rounds), 1, 4}, {index}, [&](Value round, const Values &at) {
        const Value key = scramble(hash + round);
        const Value mirror = (((key >> 32) * size) >> 32) - at[0];
        const Value partner = select(mirror < 0, mirror + size, mirror);
        return Values{
            select(scramble(key + max(at[0], partner)) < 0, partner, at[0])};
      })[0];
}

Shuffle::Shuffle(const Scaling &scaling, Value batch, Value m, Value n)
    : rowPlaces(Array::reserve(intType(32), {batch, m})),
      columnPlaces(Array::reserve(intType(32), {batch, n})),
      columns(Array::reserve(intType(32), {batch, n})) {
  parallel("shuffle", {batch, m + n}, 1, [&](const Values &at) {
    const Value b = at[0], isRow = at[1] < m;
    const Value index = select(isRow, at[1], at[1] - m), fixed = toI64(~isRow);
    const Value moved =
        findPlace(index - fixed, select(isRow, m, n - 1), scaling.getHash(b));
    const Value place = select(index < fixed, 0, moved + fixed);
    ifThen(
        isRow, [&] { rowPlaces.set({b, index}, place); },
        [&] {
          columnPlaces.set({b, index}, place);
          columns.set({b, place}, index);
        });
  });
}
