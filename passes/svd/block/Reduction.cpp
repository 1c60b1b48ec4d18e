// Bidiagonalises a matrix in registers, by the steps of gems.bidiagonalize.
//
// The step for column c has two parts.
//  1. Each warp applies the left reflector of column c − 1 and the right one of
//     that row, and offers its terms of z: its rows below row c, times the
//     conjugates of their elements c.
//  2. A thread for each column takes z and row c. They give the left reflector,
//     what it takes from a row for each unit of its element c (y), and what it
//     leaves of row c (r).
//
// Column c is always in slot 0. When that slot is finished, the others move
// down. A warp whose rows are finished only waits.
#include "dialect/Elements.h"
#include "passes/dense/Reflector.h"
#include "passes/emit/Launch.h"
#include "passes/svd/block/BlockSvd.h"

using namespace mlir;
using namespace gems;

namespace {

/// The results of part 2.
constexpr int resultY = 0, resultR = 1;
/// The step has a copy of its own for each so many slots that are left.
constexpr int slotsPerCopy = 2;
/// One member works out the scalars of each row. They pass through these lists
/// in shared memory.
enum List : uint8_t { Elements, Weights, Pivots };

/// Each row of the tile ends in its pivot: its element in the column before c,
/// or 0 unless the row lies below the diagonal.
class TileReduction {
public:
  explicit TileReduction(const BlockMatrix &matrix)
      : matrix(matrix), place(matrix.place), element(matrix.plan.element),
        cells(element), rows(matrix.plan.tileRows), n(matrix.getColumns()),
        zero(Number::of(element, 0)), own(threadId() & (rows - 1)),
        keepsReflectors(matrix.sides[0].reflectors) {}

  void run(Tile tile) const;

private:
  Value getList(List list) const;
  Numbers readList(List list) const;
  void setElement(int side, Value k, Value index, Number x) const;
  void clearReflectors() const;
  void keep(int side, Value k, const Reflector &reflector) const;
  Reflector findRight(Value member, const Numbers &r) const;
  void findScalars(Value c, const Reflector &right, Number dot) const;
  Tile reflect(Tile tile, Value c) const;
  void findLeft(Value c, int slots) const;
  Tile finishSlot(const Tile &tile, Value slot) const;

  const BlockMatrix &matrix;
  const TilePlace &place;
  const Type element;
  const Cells cells;
  const int rows;
  const Value n;
  const Number zero;
  /// The row of its group that this member serves.
  const Value own;
  const bool keepsReflectors;
};

Value TileReduction::getList(List list) const {
  const Value group = threadId() >> place.laneBits;
  return advance(matrix.rowScalars, element,
                 (group * BlockMatrix::rowScalarCount + int{list}) * rows);
}

Numbers TileReduction::readList(List list) const {
  return cells.split(
      llvm::map_to_vector(llvm::seq(rows / cells.size), [&](int cell) {
        return cells.load(getList(list), cell);
      }));
}

void TileReduction::setElement(int side, Value k, Value index, Number x) const {
  const BlockSide &to = matrix.sides[side];
  if (keepsReflectors)
    store(x.pack(), advance(to.reflectors, element, k * to.pitch + index));
}

void TileReduction::clearReflectors() const {
  const BlockTeam &team = matrix.team;
  for (const BlockSide &side : matrix.sides)
    forEach({team.getWarp() * warpSize + laneId(), n * side.pitch / cells.size,
             team.warps * warpSize},
            [&](Value cell) {
              store(cells.getZeros(), cells.locate(side.reflectors, cell));
            });
  team.sync();
}

/// Every block has scalars of its own.
void TileReduction::keep(int side, Value k, const Reflector &reflector) const {
  const Type f64 = builder().getF64Type();
  const Value at = 2 * k + side;
  store(convert(reflector.beta, f64), advance(matrix.entries, f64, at));
  if (!keepsReflectors)
    return;
  store(reflector.getGamma().pack(), advance(matrix.gammas, element, at));
  ifThen(eq(matrix.team.getRank(), 0),
         [&] { setElement(side, k, k + side, reflector.lead); });
}

/// All groups have the same r. A sum over the whole warp needs no branch, and
/// so overlaps with the work on the rows.
Reflector TileReduction::findRight(Value member, const Numbers &r) const {
  const Value sum =
      reduceLanes(Reduction::Sum, {dot(r, r).re}, i32(warpSize - 1))[0];
  const Value share = convert(place.lanes, sum.getType()) * (1.0 / warpSize);
  return Reflector::of(matrix.sums.getResult(resultR, member), sum * share);
}

/// From the own row's product with r: the multiple of the right reflector's w
/// that it gains, and its pivot for the next step.
void TileReduction::findScalars(Value c, const Reflector &right,
                                Number dot) const {
  const Value row = place.firstRow + own;
  const Number given = cells.loadElement(getList(Elements), own);
  const Number weight = select(
      row >= c, -conj(right.getGamma()) * (dot + -right.beta * given), zero);
  const Number pivot = select(row > c, fma(weight, right.lead, given), zero);
  ifThen(place.member < rows, [&] {
    store(weight.pack(), advance(getList(Weights), element, own));
    store(pivot.pack(), advance(getList(Pivots), element, own));
    ifThen((row > c) & (row < matrix.getRows()),
           [&] { setElement(0, c, row, pivot); });
  });
}

/// Part 1.
Tile TileReduction::reflect(Tile tile, Value c) const {
  const ColumnSums &sums = matrix.sums;
  const int slots = static_cast<int>(tile[0].size()) - 1;
  const Value member = c & (place.lanes - 1), hasColumn = eq(place.member, member);
  const Numbers y = sums.getResults(place, resultY, slots);
  Numbers r = sums.getResults(place, resultR, slots);
  const Reflector right = findRight(member, r);

  Numbers dots, column;
  for (Numbers &row : tile) {
    const Number pivot = row.pop_back_val();
    for (auto [x, taken] : llvm::zip_equal(row, y))
      x = fma(-pivot, taken, x);
    column.push_back(row[0]);
    dots.push_back(dotInOrder(r, row));
  }
  ifThen(hasColumn, [&] {
    for (auto [i, x] : llvm::enumerate(column))
      store(x.pack(), advance(getList(Elements), element, i));
  });
  const Value others = ((place.lanes - 1) | (BlockPlan::leastLanes - 1)) & -rows;
  const Number product = Number::fromParts(
      reduceLanes(Reduction::Sum, addApart(dots).getParts(), others));
  make<BarrierOp>(Scope::Warp);
  findScalars(c, right, product);
  make<BarrierOp>(Scope::Warp);

  // Wide elements leave no registers to keep r in meanwhile.
  if (cells.size == 1)
    r = sums.getResults(place, resultR, slots);
  r[0].re = select(hasColumn, right.lead.re, r[0].re);
  for (auto [row, weight] : llvm::zip_equal(tile, readList(Weights)))
    for (auto [x, along] : llvm::zip_equal(row, r))
      x = fma(weight, along, x);
  const Numbers pivots = readList(Pivots);
  sums.offerTerms(place, multiplyColumns(pivots, tile));
  ifThen((c >= place.firstRow) & (c < place.getRow(rows)), [&] {
    for (const int i : llvm::seq(rows))
      ifThen(eq(c & (rows - 1), i), [&] { sums.offerHead(place, tile[i]); });
  });
  const Value keeper = toI32(matrix.plan.tileWarps) * warpSize - 1;
  ifThen(eq(threadId(), keeper) & (c > 0), [&] { keep(1, c - 1, right); });
  for (auto [row, pivot] : llvm::zip_equal(tile, pivots))
    row.push_back(pivot);
  return tile;
}

/// Part 2.
void TileReduction::findLeft(Value c, int slots) const {
  const Value member = c & (place.lanes - 1);
  const auto [slot, served] = matrix.sums.getServed(place);
  const Value j = c - member + slot * place.lanes + served;
  auto finish = [&](const ColumnSums::Totals &totals) {
    const Reflector left = Reflector::of(
        totals.pivotHead, totals.pivotSum.re + squaredAbs(totals.pivotHead));
    const Number y =
        conj(left.getGamma()) * fma(conj(left.lead), totals.head, totals.sum);
    const Number r = fma(-left.lead, y, totals.head);
    ifThen(eq(j, c), [&] { keep(0, c, left); });
    ifThen((j > c + 1) & (j < n) & eq(matrix.team.getRank(), 0),
           [&] { setElement(1, c, j, r); });
    return Numbers{select(j > c, y, zero), select(j > c, r, zero)};
  };
  matrix.sums.add(place, {c, slots, c, member, eq(member, place.lanes - 1)},
                  finish);
}

/// Takes the steps for the columns of slot 0, which was `slot` at first.
Tile TileReduction::finishSlot(const Tile &tile, Value slot) const {
  const Value first = slot << place.laneBits;
  // The last warp also keeps the right reflectors.
  const Value isLast = eq(place.warp + 1, toI32(matrix.plan.tileWarps));
  const Value end =
      select(isLast, n, select(place.hasRows, place.warpEnd, i32(0)));
  auto takeStep = [&](Value c, const Values &held) {
    const Values next = ifElse(
        c < end,
        [&] {
          return flattenTile(reflect(unflattenTile(held, element, rows), c));
        },
        held);
    findLeft(c, static_cast<int>(tile[0].size()) - 1);
    return next;
  };
  Tile rest = unflattenTile(forEach({first, min(first + place.lanes, n)},
                                    flattenTile(tile), takeStep),
                            element, rows);
  for (Numbers &row : rest) {
    row.erase(row.begin());
    row.insert(row.end() - 1, zero);
  }
  return rest;
}

void TileReduction::run(Tile tile) const {
  if (keepsReflectors)
    clearReflectors();
  for (Numbers &row : tile)
    row.push_back(zero);
  const Value used = (n + place.lanes - 1) >> place.laneBits;
  for (int left = BlockPlan::slots; left > 0; left -= slotsPerCopy) {
    const Steps slots{max(used - left, 0), used - left + slotsPerCopy};
    tile = unflattenTile(
        forEach(slots, flattenTile(tile),
                [&](Value slot, const Values &held) {
                  return flattenTile(
                      finishSlot(unflattenTile(held, element, rows), slot));
                }),
        element, rows);
    for (Numbers &row : tile)
      row.erase(row.end() - 1 - slotsPerCopy, row.end() - 1);
  }
  // The last row has no reflector.
  const Type f64 = builder().getF64Type();
  ifThen(eq(threadId(), 0), [&] {
    store(constant(f64, 0), advance(matrix.entries, f64, 2 * n - 1));
  });
}

} // namespace

void gems::bidiagonalize(const BlockMatrix &matrix, Tile tile) {
  TileReduction(matrix).run(std::move(tile));
}
