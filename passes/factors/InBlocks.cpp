// A block for a few matrices, with the whole formula in one kernel. What it
// keeps lies in shared memory, and a warp multiplies a tile on the tensor
// cores.
#include "passes/dense/Numbers.h"
#include "passes/emit/Launch.h"
#include "passes/factors/InShared.h"

using namespace mlir;
using namespace gems;

constexpr int threads = 256, residentBlocks = 3;
/// The sizes of one gems.mma.
constexpr int tileRows = 16, tileColumns = 8, tileDepth = 4;
/// A block takes matrices until they fill this much.
constexpr int usualBytes = 72 * 1024;

/// Keeps the rows of a fragment in different banks, and adjacent matrices too.
static Packing packForTiles(Value rows, Value columns) {
  const Value isAligned =
      eq(columns % tileColumns, 0) & (columns > tileColumns) & (rows > 1);
  const Value pitch = columns + select(isAligned, i64(tileDepth), 0);
  const Value size = rows * pitch;
  return {pitch, size + select(eq(size % 16, 0), columns % 16, 0)};
}

/// Of i32 numbers so small that a quotient in f32 is far from any integer.
static std::pair<Value, Value> divideSmall(Value dividend, Value divisor) {
  const Type f32 = builder().getF32Type();
  const Value quotient =
      toI32((convert(dividend, f32) + 0.5) * invert(convert(divisor, f32)));
  return {quotient, dividend - quotient * divisor};
}

namespace {
class InBlock final : public InShared {
public:
  InBlock(Value batch, Value each)
      : InShared(batch, each, threads, packForTiles) {}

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

  Value fold(Reduction kind, Value length, Term term) override {
    const Value start =
        constant(builder().getF64Type(), kind == Reduction::Product);
    const Values mine =
        forEach({threadId() & (lanes - 1), toI32(length), lanes}, {start},
                [&](Value index, const Values &sofar) {
                  return Values{join(kind, sofar[0], term(toI64(index)))};
                });
    return reduceLanes(kind, mine, lanes - 1)[0];
  }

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
  using Store = function_ref<void(Value row, Value column, Number)>;

  void put(const Array &batch, Value i, Value j, Number x) const {
    store(convert(x, batch.element).pack(),
          batch.getElement(Values{current, i, j}));
  }

  /// A thread takes a column of a matrix, or its share of the rows of one, from
  /// the i32 `top` on.
  void forElements(Value rows, Value columns, Value top,
                   function_ref<void(Value, Value)> body) {
    const Value lines = count * toI32(columns);
    const Value parts =
        getConstant(rows) == 1
            ? i32(1)
            : max(divideSmall(i32(threads), max(lines, 1)).first, 1);
    forEach({threadId(), lines * parts, threads}, [&](Value point) {
      const auto [line, column] = divideSmall(point, toI32(columns));
      const auto [matrix, part] = divideSmall(line, parts);
      choose(matrix);
      forEach(
          {top + part, toI32(rows), parts},
          [&, column = column](Value row) { body(toI64(row), toI64(column)); });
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

  void multiplyTile(const Matrix &a, const Matrix &b, const Matrix *addend,
                    Value top, Value left, Store output);
  void multiplyTiles(const Matrix &a, const Matrix &b, const Matrix *addend,
                     Store output);

  /// Of one element, in keepFolds.
  Value lanes;
};
} // namespace

Matrix InBlock::keepFolds(const Matrix &row) {
  const Image image = reserve(row.element, row.rows, row.columns);
  const Value columns = toI32(row.columns), points = count * columns;
  const Value spare = divideSmall(i32(threads), points).first;
  const Value laneBits = floorLog2(clamp(spare, 1, warpSize));
  lanes = 1 << laneBits;
  step([&] {
    // Lanes past the end repeat the last point, so that warps stay whole.
    const Value end = roundUp(points << laneBits, warpSize);
    forEach({threadId(), end, threads}, [&](Value number) {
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

/// Past an edge, a lane repeats the last row or column, and stores nothing.
void InBlock::multiplyTile(const Matrix &a, const Matrix &b,
                           const Matrix *addend, Value top, Value left,
                           Store output) {
  const Value rows = toI32(a.rows), columns = toI32(b.columns);
  const Value depth = toI32(a.columns), whole = depth & -tileDepth;
  const Value group = laneId() / tileDepth, inGroup = laneId() % tileDepth;
  auto getRow = [&](int place) { return top + group + place / 2 * 8; };
  auto getColumn = [&](int place) { return left + 2 * inGroup + place % 2; };
  auto limit = [](Value index, Value size) {
    return toI64(min(index, size - 1));
  };
  const Number zero = Number::of(a.element, 0);
  auto addLevels = [&](Value level, Value isInside, const Values &sums) {
    auto fromA = [&](int place) {
      return select(isInside, a(limit(getRow(place), rows), toI64(level)),
                    zero);
    };
    const Number fromB = b(toI64(level), limit(left + group, columns));
    return mma(makeVector(Numbers{fromA(0), fromA(2)}),
               select(isInside, fromB, zero), Number::fromParts(sums))
        .getParts();
  };

  Values sums = makeVector(Numbers(4, zero)).getParts();
  if (addend) {
    auto getStart = [&] {
      return makeVector(
                 llvm::map_to_vector(llvm::seq(4),
                                     [&](int place) {
                                       return (*addend)(
                                           limit(getRow(place), rows),
                                           limit(getColumn(place), columns));
                                     }))
          .getParts();
    };
    sums = ifElse(addend->counts ? addend->counts : i1(true), getStart, sums);
  }
  sums = forEach({0, whole, tileDepth, 2}, sums,
                 [&](Value start, const Values &sofar) {
                   return addLevels(start + inGroup, i1(true), sofar);
                 });
  auto addRest = [&] {
    const Value level = whole + inGroup;
    return addLevels(min(level, depth - 1), level < depth, sums);
  };
  const Number total = Number::fromParts(ifElse(whole < depth, addRest, sums));
  for (const int place : llvm::seq(4))
    ifThen((getRow(place) < rows) & (getColumn(place) < columns), [&] {
      output(toI64(getRow(place)), toI64(getColumn(place)),
             extract(total, place));
    });
}

void InBlock::multiplyTiles(const Matrix &a, const Matrix &b,
                            const Matrix *addend, Store output) {
  const Value down = ceilDiv(toI32(a.rows), tileRows);
  const Value across = ceilDiv(toI32(b.columns), tileColumns);
  step([&] {
    forEach({threadId() / warpSize, count * down * across, threads / warpSize},
            [&](Value tile) {
              const auto [line, column] = divideSmall(tile, across);
              const auto [matrix, row] = divideSmall(line, down);
              choose(matrix);
              multiplyTile(a, b, addend, row * tileRows, column * tileColumns,
                           output);
            });
  });
}

void gems::evaluateInBlocks(StringRef name, Value batch, Formula formula,
                            function_ref<void()> otherwise) {
  const Footprint needs(formula, packForTiles);
  const Value bytes = max(needs.read + needs.kept, 1);
  auto inBlocks = [&] {
    const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
    // More than a few matrices come in half rounds of the warps.
    constexpr int warps = threads / warpSize / 2;
    const Value most = usualBytes / bytes;
    const Value each = max(min(select(most > warps, most & -warps, most),
                               ceilDiv(batch, residentBlocks * processors)),
                           1);
    LaunchShape shape{ceilDiv(batch, each),
                      i64(threads),
                      needs.forBlock(each, bytes),
                      threads,
                      residentBlocks,
                      name};
    shape.betterArchitecture = 90;
    launch(shape, [&] {
      InBlock algebra(batch, each);
      formula(algebra);
    });
  };
  ifThen(needs.forBlock(i64(1), bytes) <= leastSharedBytes, inBlocks,
         otherwise);
}
