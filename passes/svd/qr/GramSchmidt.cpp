// Its R is as accurate as Householder's (Björck and Paige, 1992), and all rows
// are alike to it. Its Q is orthogonal only as far as the columns are
// independent, so it repeats until they are.
#include "passes/svd/qr/GramSchmidt.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/svd/jacobi/Range.h"

using namespace mlir;
using namespace gems;

/// Two passes serve, but for a column that vanishes in the first. Its successor
/// vanishes too with a chance of under 1%.
constexpr int mostPasses = 16;
/// What is left of a squared norm below this share has no usable direction.
constexpr double vanishing = 0x1p-20;

namespace {
/// What one step of the elimination has found.
struct Step {
  /// The pivot's column, and the slot that holds it.
  Value column;
  int64_t slot;
  /// The elements of R in its row, for the columns from `slot` on.
  SmallVector<Number> entries;
};
} // namespace

/// Takes from each column its projection on each earlier one, where `enable`.
static Tile eliminate(const Tiles &tiles, Tile tile, Value enable,
                      function_ref<void(const Step &)> report) {
  const QrLayout &layout = tiles.plan.layout;
  const Type element = tiles.plan.element;
  const Number like = tile.front();
  for (const int64_t slot : llvm::seq(layout.tileColumns)) {
    const int64_t first = slot * layout.columnLanes;
    auto takeStep = [&](Value lane, const Values &state) {
      Tile rest = splitParts(state, like);
      const Value pivot = tiles.getFromLane(rest.front().pack(), lane);
      SmallVector<Number> dots;
      for (const Number column : rest)
        dots.push_back(
            Number::unpack(make<PairGramOp>(element, pivot, column.pack())));
      dots =
          splitParts(tiles.reduceRows(Reduction::Sum, joinParts(dots)), like);
      const Value square = tiles.getFromLane(dots.front().re, lane);
      const Value inverse = Norm::ofSquare(square).inverse;
      for (Number &dot : dots)
        dot = inverse * dot;
      report({first + lane, slot, dots});
      const Value weight = select(enable, -inverse, 0);
      for (auto [later, column] : llvm::enumerate(rest))
        if (later || layout.columnLanes > 1)
          column = fma(
              select(later ? i1(true) : tiles.columnLane > lane, weight, 0) *
                  dots[later],
              Number::unpack(pivot), column);
      return joinParts(rest);
    };
    const Values state = joinParts(ArrayRef(tile).drop_front(slot));
    const Values after =
        layout.columnLanes == 1
            ? ifElse(
                  tiles.hasColumn(slot),
                  [&] { return takeStep(i32(0), state); }, state)
            : forEach({0, min(tiles.plan.columns - first, layout.columnLanes)},
                      state, takeStep);
    llvm::copy(splitParts(after, like), tile.begin() + slot);
  }
  return tile;
}

void gems::findTriangle(const Tiles &tiles, const Tile &matrix,
                        const Panel &triangle) {
  const Value writes = tiles.hasMatrix & eq(tiles.rowThread, 0);
  eliminate(tiles, matrix, i1(true), [&](const Step &step) {
    for (auto [later, entry] : llvm::enumerate(step.entries)) {
      const int64_t slot = step.slot + static_cast<int64_t>(later);
      ifThen(writes & tiles.hasColumn(slot), [&, entry = entry] {
        triangle.write(conj(entry), tiles.getColumn(slot), step.column);
      });
    }
  });
}

static Values getSquaredNorms(const Tiles &tiles, const Tile &tile) {
  const Type real = getRealType(tiles.plan.element);
  return tiles.reduceRows(
      Reduction::Sum, llvm::map_to_vector(tile, [&](Number column) -> Value {
        return make<PairGramOp>(real, column.pack(), column.pack());
      }));
}

/// Whether any column of the matrix has its flag set.
static Value anyColumn(const Tiles &tiles, const Values &flags) {
  Value any = i1(false);
  for (auto [slot, flag] : llvm::enumerate(flags))
    any = any | (flag & tiles.hasColumn(static_cast<int64_t>(slot)));
  return tiles.reduceColumns(Reduction::Max, {any & tiles.hasMatrix})[0];
}

/// A pseudo-random element between −1 and 1.
static Number getNoise(Type element, Value row, Value column, Value pass) {
  Value bits =
      (row + 1) * 0x2c1b3c6d + (column * mostPasses + pass) * 0x61c88647;
  for (const int factor : {0x297a2d39, 0x7feb352d})
    bits = (bits ^ (bits >> 15)) * factor;
  return Number::of(element, convert(bits, getRealType(element)) * 0x1p-31);
}

void gems::writeOrthonormal(const Tiles &tiles, const Tile &matrix,
                            Value condition) {
  const Number like = matrix.front();
  const double null = getNullThreshold(FloatFormat(condition.getType()));
  // A pass leaves the columns of a matrix that is done as they are, whatever
  // the others of its warp need.
  doWhile(
      concat({i32(0), i1(true)}, joinParts(matrix)), [&](const Values &state) {
        const Value pass = state[0], isOpen = state[1];
        Tile tile = splitParts(ArrayRef(state).drop_front(2), like);
        const Values before = getSquaredNorms(tiles, tile);
        const Value largest = tiles.getFromLane(before.front(), i32(0));
        const Value isSpread =
            anyColumn(tiles, llvm::map_to_vector(before, [&](Value square) {
                        return square * (condition * condition) < largest;
                      }));
        const Value projects = isOpen & (isSpread | (pass > 0));
        const Values projected = ifElse(
            make<AnyOp>(projects),
            [&] {
              const Tile rest =
                  eliminate(tiles, tile, projects, [](const Step &) {});
              return concat(getSquaredNorms(tiles, rest), joinParts(rest));
            },
            concat(before, joinParts(tile)));
        tile = splitParts(ArrayRef(projected).drop_front(tile.size()), like);

        Values shrunk, vanished;
        for (auto [slot, column] : llvm::enumerate(tile)) {
          const Value square = projected[slot];
          const Value counts =
              isOpen & tiles.hasColumn(static_cast<int64_t>(slot));
          shrunk.push_back(counts & (square <= max(0.5 * before[slot], null)));
          vanished.push_back(counts &
                             (square <= max(vanishing * before[slot], null)));
          const Value factor =
              select(isOpen, Norm::ofSquare(square).inverse, 1);
          column = Number::unpack(make<ScaleOp>(column.pack(), factor));
        }
        const Value staysOpen = anyColumn(tiles, shrunk);
        const Value again = make<AnyOp>(staysOpen & (pass + 1 < mostPasses));
        tiles.writeTile(tile);
        auto reseed = [&] {
          tiles.overwrite(vanished, [&](Value row, Value column) {
            return getNoise(tiles.plan.element, row, column, pass);
          });
          return joinParts(tiles.readTile());
        };
        const Values next = ifElse(again, reseed, joinParts(tile));
        return std::pair(again, concat({pass + 1, staysOpen}, next));
      });
}
