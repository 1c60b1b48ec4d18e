// Reads a matrix twice: for its size and its hash, and then into registers in
// the order that the hash gives.
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/svd/bidiagonal/Shuffle.h"
#include "passes/svd/block/BlockSvd.h"

using namespace mlir;
using namespace gems;

namespace {

/// The largest exponent field and the hash of some elements.
struct Survey {
  Survey join(const Survey &other) const {
    return {max(field, other.field), hash + other.hash};
  }
  Survey joinLanes() const {
    const Value all = i32(warpSize - 1);
    return {reduceLanes(Reduction::Max, {field}, all)[0],
            reduceLanes(Reduction::Sum, {hash}, all)[0]};
  }

  Value field, hash;
};

class Loader {
public:
  Loader(const BlockMatrix &matrix, const View &input)
      : matrix(matrix), place(matrix.place), input(input), m(matrix.getRows()),
        n(matrix.getColumns()), format(getRealType(matrix.plan.element)) {}

  LoadedMatrix run(Value scratch) const;

private:
  Number read(Value row, Value column) const {
    return convert(
        Number::unpack(load(input.element, input.getElement({row, column}))),
        matrix.plan.element);
  }
  Survey surveyOwn() const;
  Survey surveyAll(Value scratch) const;
  void shuffle(Value hash) const;

  const BlockMatrix &matrix;
  const TilePlace &place;
  const View &input;
  const Value m, n;
  const FloatFormat format;
};

Survey Loader::surveyOwn() const {
  auto addRow = [&](Value row, const Values &state) {
    Survey sofar{state[0], state[1]};
    for (const int slot : llvm::seq(BlockPlan::slots)) {
      const Value column = place.getColumn(slot);
      const Value i = min(row, m - 1), j = min(column, n - 1);
      const Number x = read(i, j);
      Survey own{format.getExponent(x.re),
                 select((row < m) & (column < n), hashElement(x, i * n + j), 0)};
      if (x.im)
        own.field = max(own.field, format.getExponent(x.im));
      sofar = sofar.join(own);
    }
    return Values{sofar.field, sofar.hash};
  };
  const Values none(2, i32(0));
  const Values found = ifElse(
      place.warpStart < m,
      [&] {
        return forEach({0, i32(matrix.plan.tileRows), 1, 2}, none,
                       [&](Value row, const Values &state) {
                         return addRow(place.firstRow + row, state);
                       });
      },
      none);
  return {found[0], found[1]};
}

Survey Loader::surveyAll(Value scratch) const {
  const BlockTeam &team = matrix.team;
  const Survey own = surveyOwn().joinLanes();
  const Value both = makeVector({own.field, own.hash});
  ifThen(eq(laneId(), 0), [&] {
    team.broadcast(both, advance(scratch, both.getType(), team.getWarp()));
  });
  team.sync();
  const Values all = forEach(
      {laneId(), team.warps, warpSize}, Values(2, i32(0)),
      [&](Value warp, const Values &sofar) {
        const Value other =
            load(both.getType(), advance(scratch, both.getType(), warp));
        const Survey joined = Survey{sofar[0], sofar[1]}.join(
            {extract(other, 0), extract(other, 1)});
        return Values{joined.field, joined.hash};
      });
  return Survey{all[0], all[1]}.joinLanes();
}

void Loader::shuffle(Value hash) const {
  parallelWithLanes("shuffle", {toI64(m + n)}, i64(1), [&](const Values &at) {
    const Value number = toI32(at[0]), isRow = number < m;
    const Value index = select(isRow, number, number - m);
    const Array sources(
        {intType(32),
         select(isRow, matrix.sides[0].sources, matrix.sides[1].sources),
         {toI64(m)},
         {i64(1)}});
    sources.set({toI64(shuffleIndex(index, isRow, m, n, hash))}, index);
  });
}

LoadedMatrix Loader::run(Value scratch) const {
  const Survey found = surveyAll(scratch);
  shuffle(found.hash);
  const Unit unit(format, found.field);
  const Value isFinite = eq(unit.unit, unit.unit);

  auto getSource = [&](int side, Value at) {
    const BlockSide &own = matrix.sides[side];
    return load(intType(32),
                advance(own.sources, intType(32), min(at, own.length - 1)));
  };
  const Number zero = Number::of(matrix.plan.element, 0);
  const int rows = matrix.plan.tileRows;
  auto gather = [&] {
    const Values columns =
        llvm::map_to_vector(llvm::seq(BlockPlan::slots), [&](int slot) {
          return getSource(1, place.getColumn(slot));
        });
    Numbers all;
    for (const int row : llvm::seq(rows)) {
      const Value source = getSource(0, place.getRow(row));
      for (const int slot : llvm::seq(BlockPlan::slots))
        all.push_back(
            select((place.getRow(row) < m) & (place.getColumn(slot) < n),
                   unit.reciprocal * read(source, columns[slot]), zero));
    }
    return flatten(all);
  };
  const Values parts =
      ifElse(isFinite & (place.warpStart < m), gather,
             flatten(Numbers(size_t{BlockPlan::slots} * rows, zero)));
  return {unflattenTile(parts, matrix.plan.element, rows), unit.unit};
}

} // namespace

LoadedMatrix gems::loadMatrix(const BlockMatrix &matrix, const View &input,
                              Value scratch) {
  return Loader(matrix, input).run(scratch);
}
