// A block for a few matrices of any sizes, with the whole formula in one
// kernel. What it keeps lies in shared memory, and a warp multiplies a tile.
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/factors/InTeam.h"

using namespace mlir;
using namespace gems;

/// Each warp pays for the set-up of each step, so a block has the fewer threads
/// where enough blocks fit a multiprocessor.
constexpr int fewThreads = 128, mostThreads = 256;
/// For the same reason, the block's threads split into so many crews, which
/// take turns to fetch an array, and to fold one.
constexpr int fetchCrews = 4, foldCrews = 2;
/// A block takes matrices until they fill this much.
constexpr int usualBytes = 36 * 1024, usualBlocks = 6;

/// Keeps the rows of a fragment in different banks, and adjacent matrices too.
static Packing packForTiles(Value rows, Value columns) {
  const Value isAligned = eq(columns % 8, 0) & (columns > 8) & (rows > 1);
  const Value pitch = columns + select(isAligned, i64(InTeam::tileDepth), 0);
  const Value size = rows * pitch;
  return {pitch, size + select(eq(size % 16, 0), columns % 16, 0)};
}

/// Of i32 numbers so small that a quotient in f32 is far from any integer. The
/// host knows the divisor.
static std::pair<Value, Value> divideSmall(Value dividend, Value divisor) {
  const Type f32 = builder().getF32Type();
  const Value share = 1 / convert(divisor, f32);
  const Value quotient = toI32(fma(convert(dividend, f32), share, 0.5 * share));
  return {quotient, dividend - quotient * divisor};
}

namespace {
class InBlock final : public InTeam {
public:
  /// `threads` is i32.
  InBlock(Value batch, Value each, Value threads, Value isFast)
      : InTeam(batch, each, packForTiles, isFast), threads(threads) {}

  void write(const Array &batch, const Matrix &matrix) override {
    const Value swaps = isByColumns(batch);
    step([&] {
      forElements(
          select(swaps, matrix.columns, matrix.rows),
          select(swaps, matrix.rows, matrix.columns),
          select(batch.sizes[0] > 0, 0, toI32(matrix.rows + matrix.columns)),
          [&](Value slow, Value fast) {
            const Value i = select(swaps, fast, slow);
            const Value j = select(swaps, slow, fast);
            put(batch, i, j, matrix(i, j));
          });
    });
  }

  void writeProduct(const Array &batch, const Matrix &a,
                    const Matrix &b) override {
    multiplyTiles(a, b, nullptr,
                  [&](Value i, Value j, Number x) { put(batch, i, j, x); });
  }

  Matrix keep(const Matrix &matrix) override {
    return open(fill(matrix), matrix.rows, matrix.columns);
  }
  Matrix keepFolds(const Matrix &row) override;

  Matrix multiplyAdd(const Matrix &a, const Matrix &b,
                     const Matrix *addend) override {
    const Image image = reserve(a.element, a.rows, b.columns);
    multiplyTiles(a, b, addend, [&](Value i, Value j, Number x) {
      store(x.pack(), image.getElement(slot, i, j));
    });
    return open(image, a.rows, b.columns);
  }

  Matrix eliminate(const Matrix &square, Update update) override {
    const Image image = fill(square);
    const Matrix work = open(image, square.rows, square.columns);
    forEach({0, toI32(square.rows) - 1}, [&](Value pivot) {
      settle();
      const Value next = toI64(pivot + 1);
      forElements(work.rows, work.columns - next, pivot + 1,
                  [&](Value i, Value j) {
                    store(update(work, toI64(pivot), i, j + next).pack(),
                          image.getElement(slot, i, j + next));
                  });
    });
    settle();
    return work;
  }

private:
  /// Some adjacent threads, as i32.
  struct Crew {
    Value first, size;
  };

  /// Adjacent threads take elements that are adjacent in memory.
  void fetch(const Array &batch, const Image &image) override {
    const Value swaps = isByColumns(batch);
    const View from = select(swaps, batch.permute({0, 2, 1}), batch);
    const Value down = select(swaps, 1, image.strides.row);
    const Value along = select(swaps, image.strides.row, 1);
    auto fetchColumn = [&](Value j, Value top, Value by) {
      const Value source = from.getElement(Values{current, top, j});
      const Value target = advance(image.data, image.element,
                                   slot * image.strides.matrix + j * along);
      const Value jump = toI64(by) * from.strides[1];
      forEach({top, toI32(from.sizes[1]), by}, {source},
              [&](Value i, const Values &at) {
                gems::fetch(image.element,
                            advance(target, image.element, i * down), at[0]);
                return Values{advance(at[0], image.element, jump)};
              });
    };
    const Value size = threads / fetchCrews,
                first = size * (fetches++ % fetchCrews);
    ifThen((threadId() >= first) & (threadId() < first + size), [&] {
      forColumns({first, size}, from.sizes[1], from.sizes[2], fetchColumn);
    });
  }

  /// Of so many threads, those for each column of a full block. An integer
  /// division could not move to the host.
  Value share(Value available, Value columns) const {
    return divideSmall(available, max(toI32(each * columns), 1)).first;
  }

  /// A thread takes a column of a matrix, or its share of the rows of one.
  /// `body` gets the column, the first row and the step, as i32.
  void forColumns(Crew crew, Value rows, Value columns,
                  function_ref<void(Value, Value, Value)> body) {
    const Value lines = count * toI32(columns);
    const Value parts =
        getConstant(rows) == 1 ? i32(1) : max(share(crew.size, columns), 1);
    forEach({threadId() - crew.first, lines * parts, crew.size},
            [&](Value point) {
              const auto [line, column] = divideSmall(point, toI32(columns));
              const auto [matrix, part] = divideSmall(line, parts);
              choose(matrix);
              body(column, part, parts);
            });
  }

  /// From the i32 row `top` on.
  void forElements(Value rows, Value columns, Value top,
                   function_ref<void(Value, Value)> body) {
    forColumns({i32(0), threads}, rows, columns,
               [&](Value column, Value part, Value parts) {
                 forEach({top + part, toI32(rows), parts},
                         [&](Value row) { body(toI64(row), toI64(column)); });
               });
  }

  Image fill(const Matrix &matrix) {
    const Image image = reserve(matrix.element, matrix.rows, matrix.columns);
    step([&] {
      forElements(matrix.rows, matrix.columns, i32(0), [&](Value i, Value j) {
        store(matrix(i, j).pack(), image.getElement(slot, i, j));
      });
    });
    return image;
  }

  void multiplyTiles(const Matrix &a, const Matrix &b, const Matrix *addend,
                     Store output);

  const Value threads;
  int fetches = 0, folds = 0;
};
} // namespace

Matrix InBlock::keepFolds(const Matrix &row) {
  const Image image = reserve(row.element, row.rows, row.columns);
  const Value columns = toI32(row.columns), points = count * columns;
  const Value laneBits =
      floorLog2(clamp(share(threads / foldCrews, row.columns), 1, warpSize));
  lanes = 1 << laneBits;
  real = getRealType(row.element);
  step([&] {
    // Lanes past the end repeat the last point, so that warps stay whole.
    const Value end = roundUp(points << laneBits, warpSize);
    // From the last warp down, beside a product that takes the first ones.
    const Value turned =
        (threadId() + threads / foldCrews * folds++) & (threads - 1);
    const Value mine = threads - warpSize - (turned & -warpSize) + laneId();
    forEach({mine, end, threads}, [&](Value number) {
      const Value point = number >> laneBits;
      const auto [matrix, column] =
          divideSmall(min(point, points - 1), columns);
      choose(matrix);
      const Value x = row[toI64(column)];
      const Value place = image.getElement(slot, i32(0), column);
      ifThen((point < points) & eq(number & (lanes - 1), 0),
             [&] { store(x, place); });
    });
  });
  return open(image, row.rows, row.columns);
}

void InBlock::multiplyTiles(const Matrix &a, const Matrix &b,
                            const Matrix *addend, Store output) {
  const Value down = ceilDiv(toI32(a.rows), tileSide);
  const Value wide = ceilDiv(toI32(b.columns), tileSide);
  step([&] {
    forEach({threadId() / warpSize, count * down * wide, threads / warpSize},
            [&](Value tile) {
              const auto [line, column] = divideSmall(tile, wide);
              const auto [matrix, row] = divideSmall(line, down);
              choose(matrix);
              multiplyTile(a, b, addend, row * tileSide, column * tileSide,
                           /*paddedSide=*/0, output);
            });
  });
}

void gems::evaluateInBlocks(StringRef name, Value batch, Formula formula,
                            function_ref<void()> otherwise) {
  const Footprint needs(formula, packForTiles);
  const Value bytes = max(needs.read + needs.kept, 1);
  auto inBlocks = [&] {
    const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
    // More than a few matrices come in whole rounds of the warps.
    const int warps = 4;
    const Value most = usualBytes / bytes;
    const Value each = max(min(select(most > warps, most & -warps, most),
                               ceilDiv(batch, usualBlocks * processors)),
                           1);
    const Value threads = select((most > 0) & (batch > 2 * processors),
                                 i64(fewThreads), mostThreads);
    // Complex sums would spill from the registers of four blocks.
    const int residentBlocks = needs.isComplex ? 3 : 4;
    const LaunchShape shape{
        ceilDiv(batch, each), threads,        needs.forBlock(each, bytes),
        mostThreads,          residentBlocks, name};
    launchTeams(shape, [&](Value isFast) {
      InBlock algebra(batch, each, toI32(threads), isFast);
      formula(algebra);
    });
  };
  ifThen(needs.forBlock(i64(1), bytes) <= leastSharedBytes, inBlocks,
         otherwise);
}
