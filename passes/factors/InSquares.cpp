// The whole formula in one kernel, on matrices that fit a square of 16 or 32. A
// warp has one tile of each product, and the images have a constant pitch.
// Otherwise the threads would spend most of their instructions on addresses and
// edges.
//
// An image has zeros up to a whole step of a product, in its rows and its
// columns.
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/factors/InTeam.h"

using namespace mlir;
using namespace gems;

constexpr int threads = 128, residentBlocks = 7;

/// The pitch keeps the rows of a fragment in different banks.
template <int side>
static Packing packInSquare(Value rows, Value) {
  constexpr int pitch = side + InTeam::tileDepth;
  return {i64(pitch), getConstant(rows) == 1
                          ? i64(side)
                          : toI64(InTeam::padToSteps(rows) * pitch)};
}

static Pack getPack(int side) {
  return side == InTeam::tileSide ? packInSquare<InTeam::tileSide>
                                  : packInSquare<2 * InTeam::tileSide>;
}

/// The threads for a matrix.
static int countCrew(int side) {
  return side / InTeam::tileSide * (side / InTeam::tileSide) * warpSize;
}

namespace {
class InSquare final : public InTeam {
public:
  InSquare(Value batch, Value each, int side, Value isFast)
      : InTeam(batch, each, getPack(side), isFast), side(side),
        crew(countCrew(side)), member(threadId() % crew) {
    const Value number = crew == threads ? i32(0) : threadId() / crew;
    // A crew past the end repeats the last matrix, in images of its own.
    choose(min(number, count - 1));
    slot = number;
  }

  void write(const Array &batch, const Matrix &matrix) override {
    const Value swaps = isByColumns(batch);
    const Value height = toI32(select(swaps, matrix.columns, matrix.rows));
    const Value width = toI32(select(swaps, matrix.rows, matrix.columns));
    const Value isWanted = (batch.sizes[0] > 0) & (slot < count);
    step([&] {
      forElements(select(isWanted, height, 0), width,
                  [&](Value slow, Value fast) {
                    const Value i = toI64(select(swaps, fast, slow));
                    const Value j = toI64(select(swaps, slow, fast));
                    put(batch, i, j, matrix(i, j));
                  });
    });
  }

  void writeProduct(const Array &batch, const Matrix &a,
                    const Matrix &b) override {
    const Value rows = select(slot < count, toI32(a.rows), 0);
    multiplyOwn(a, b, nullptr, [&](Value i, Value j, Number x) {
      ifThen((toI32(i) < rows) & (toI32(j) < toI32(b.columns)),
             [&] { put(batch, i, j, x); });
    });
  }

  Matrix keep(const Matrix &matrix) override {
    if (getConstant(matrix.rows) == 1)
      return keepRow(matrix, 1, side);
    return open(fill(matrix), matrix.rows, matrix.columns);
  }

  Matrix keepFolds(const Matrix &row) override {
    return getConstant(row.columns) == 1 ? keepRow(row, warpSize, 1)
                                         : keepRow(row, crew / side, side);
  }

  Matrix multiplyAdd(const Matrix &a, const Matrix &b,
                     const Matrix *addend) override {
    const Image image = reserve(a.element, a.rows, b.columns);
    multiplyOwn(a, b, addend, [&](Value i, Value j, Number x) {
      store(x.pack(), image.getElement(slot, i, j));
    });
    return open(image, a.rows, b.columns);
  }

  Matrix eliminate(const Matrix &square, Update update) override {
    const Image image = fill(square);
    const Matrix work = open(image, square.rows, square.columns);
    const Value n = toI32(square.rows), j = member % side;
    forEach({0, n - 1}, [&](Value pivot) {
      settle();
      forEach({pivot + 1 + member / side, select((j > pivot) & (j < n), n, 0),
               crew / side},
              [&](Value i) {
                store(update(work, toI64(pivot), toI64(i), toI64(j)).pack(),
                      image.getElement(slot, i, j));
              });
    });
    settle();
    return work;
  }

private:
  /// All are i32, and the host knows `columns`.
  void forElements(Value rows, Value columns,
                   function_ref<void(Value, Value)> body) const {
    // A product with this divides exactly, for all places of a square.
    constexpr int bits = 16;
    const Value share =
        toI32((1 << bits) / convert(max(columns, 1), builder().getF32Type())) +
        1;
    forEach({member, rows * columns, crew}, [&](Value place) {
      const Value row = place * share >> bits;
      body(row, place - row * columns);
    });
  }

  /// A crew's warps take turns. Adjacent lanes take elements that are adjacent
  /// in memory.
  void fetch(const Array &batch, const Image &image) override {
    const Value swaps = isByColumns(batch);
    const View from = select(swaps, batch.permute({0, 2, 1}), batch);
    const int step = warpSize / side;
    const Value top = laneId() / side, j = laneId() % side;
    const Value height =
        select(j < toI32(from.sizes[2]), toI32(from.sizes[1]) - top, 0);
    const Value zero = Number::of(image.element, 0).pack();
    const Value pitch = image.strides.row,
                down = step * select(swaps, 1, pitch);
    auto fetchStep = [&](Value first, Values at) {
      // A copy that follows a store costs three more instructions.
      for (int row = 0; row < tileDepth; row += step)
        ifThen(first + row >= height, [&] {
          store(zero, advance(at[1], image.element, row / step * down));
        });
      for (int row = 0; row < tileDepth; row += step) {
        ifThen(first + row < height,
               [&] { gems::fetch(image.element, at[1], at[0]); });
        at = {advance(at[0], image.element, step * from.strides[1]),
              advance(at[1], image.element, down)};
      }
      return at;
    };
    ifThen(eq(member / warpSize, turns++ % (crew / warpSize)) &
               (j < padToSteps(from.sizes[2])),
           [&] {
             forEach({0, padToSteps(from.sizes[1]), tileDepth},
                     {from.getElement(Values{current, top, j}),
                      image.getElement(slot, select(swaps, j, top),
                                       select(swaps, top, j))},
                     fetchStep);
           });
  }

  Image fill(const Matrix &matrix) {
    const Image image = reserve(matrix.element, matrix.rows, matrix.columns);
    const Value rows = toI32(matrix.rows);
    step([&] {
      forElements(padToSteps(matrix.rows), padToSteps(matrix.columns),
                  [&](Value i, Value j) {
                    store(select((i < rows) & (j < toI32(matrix.columns)),
                                 matrix(toI64(i), toI64(j)),
                                 Number::of(matrix.element, 0))
                              .pack(),
                          image.getElement(slot, i, j));
                  });
    });
    return image;
  }

  /// Of so many `points`, each with `sharing` lanes. Warps take turns to start.
  Matrix keepRow(const Matrix &row, int sharing, int points) {
    const Image image = reserve(row.element, row.rows, row.columns);
    const Value columns = toI32(row.columns);
    lanes = i32(sharing);
    real = getRealType(row.element);
    step([&] {
      const Value number = (member + warpSize * turns++) % crew;
      const Value j = number / sharing;
      ifThen(j < points, [&] {
        const Value x = row[toI64(min(j, columns - 1))];
        ifThen(eq(number % sharing, 0), [&] {
          store(select(j < columns, x, 0), image.getElement(slot, i32(0), j));
        });
      });
    });
    return open(image, row.rows, row.columns);
  }

  void multiplyOwn(const Matrix &a, const Matrix &b, const Matrix *addend,
                   Store output) {
    const int across = side / tileSide;
    step([&] {
      const Value warp = member / warpSize;
      const Value top = warp / across * tileSide,
                  left = warp % across * tileSide;
      ifThen((top < toI32(a.rows)) & (left < toI32(b.columns)),
             [&] { multiplyTile(a, b, addend, top, left, side, output); });
    });
  }

  const int side, crew;
  const Value member;
  int turns = 0;
};
} // namespace

void gems::evaluateInSquares(StringRef name, Value batch, int side, Value suits,
                             Formula formula, function_ref<void()> otherwise) {
  const Footprint needs(formula, getPack(side));
  const Value each = i64(threads / countCrew(side));
  const Value bytes = needs.forBlock(each, needs.read + needs.kept);
  auto inSquares = [&] {
    const std::string role = (name + Twine(side)).str();
    const LaunchShape shape{ceilDiv(batch, each),
                            i64(threads),
                            bytes,
                            threads,
                            needs.isComplex ? 4 : residentBlocks,
                            role};
    launchTeams(shape, [&](Value isFast) {
      InSquare algebra(batch, each, side, isFast);
      formula(algebra);
    });
  };
  ifThen(suits & (bytes <= leastSharedBytes), inSquares, otherwise);
}
