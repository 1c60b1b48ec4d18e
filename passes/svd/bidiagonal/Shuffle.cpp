#include "passes/svd/bidiagonal/Shuffle.h"

using namespace mlir;
using namespace gems;

/// Two indices keep their distance through a round with probability 1/2.
constexpr int rounds = 24;

/// Swap-or-not (Hoang, Morris and Rogaway, 2012): each round pairs the indices
/// off, and swaps half the pairs.
static Value permute(Value index, Value size, Value hash) {
  return forEach(
      {0, i32(rounds), 1, 4}, {index}, [&](Value round, const Values &at) {
        const Value key = scramble(hash + round);
        const Value mirror = toI32((toI64(key >> 1) * toI64(size)) >> 31) - at[0];
        const Value partner = select(mirror < 0, mirror + size, mirror);
        return Values{
            select(scramble(key + max(at[0], partner)) < 0, partner, at[0])};
      })[0];
}

Value gems::shuffleIndex(Value index, Value isRow, Value m, Value n,
                         Value hash) {
  const Value fixed = toI32(~isRow), given = toI32(index);
  const Value size = toI32(select(isRow, m, n - 1));
  return select(given < fixed, 0, permute(given - fixed, size, hash) + fixed);
}

Shuffle::Shuffle(const Scaling &scaling, Value batch, Value m, Value n)
    : rowPlaces(Array::reserve(intType(32), {batch, m})),
      columnPlaces(Array::reserve(intType(32), {batch, n})),
      columns(Array::reserve(intType(32), {batch, n})) {
  parallel("shuffle", {batch, m + n}, 1, [&](const Values &at) {
    const Value b = at[0], isRow = at[1] < m;
    const Value index = select(isRow, at[1], at[1] - m);
    const Value place = shuffleIndex(index, isRow, m, n, scaling.getHash(b));
    ifThen(
        isRow, [&] { rowPlaces.set({b, index}, place); },
        [&] {
          columnPlaces.set({b, index}, place);
          columns.set({b, toI64(place)}, index);
        });
  });
}
