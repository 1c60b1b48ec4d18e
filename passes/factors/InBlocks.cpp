// A block for a few matrices, with the whole formula in one kernel. What it
// keeps lies in shared memory, and a warp multiplies a tile on the tensor
// cores.
#include "dialect/Elements.h"
#include "passes/dense/Numbers.h"
#include "passes/emit/Launch.h"
#include "passes/factors/Algebra.h"

using namespace mlir;
using namespace gems;

/// The side of a warp's tile, and the depth of one gems.mma.
constexpr int tileSide = 16, mmaDepth = 4;
/// Beyond this many multiplications, a product needs more than one block.
constexpr int mostWork = 64 * 64 * 64;
/// A block takes matrices until they fill this much, so that several are
/// resident.
constexpr int usualBytes = 24 * 1024;

/// Keeps the rows of a fragment in different banks.
static Value getPitch(Value columns) {
  return columns + select(eq(columns % 8, 0), i64(mmaDepth), 0);
}

static Value getBytes(const Matrix &matrix) {
  return roundUp(matrix.rows * getPitch(matrix.columns) *
                     getByteSize(matrix.element),
                 vectorBytes);
}

static Matrix getProductShape(const Matrix &a, const Matrix &b) {
  return {a.element, a.rows, b.columns, nullptr};
}

namespace {

/// Builds no step, and adds up the bytes that InBlock keeps of one matrix.
class Measure final : public Algebra {
public:
  void write(const Array &, const Matrix &) override {}
  Matrix keep(const Matrix &matrix) override {
    bytes = bytes + getBytes(matrix);
    return matrix;
  }
  Matrix share(const Matrix &matrix) override { return matrix; }
  Matrix multiply(const Matrix &a, const Matrix &b, const Matrix *) override {
    return keep(getProductShape(a, b));
  }
  Matrix eliminate(const Matrix &square, Update) override {
    return keep(square);
  }
  Value fold(Reduction, Value, Term) override { return {}; }

  Value bytes = i64(0);
};

class InBlock final : public StagedAlgebra {
public:
  /// Takes `count` matrices from `first` on.
  InBlock(Value first, Value count) : first(first), count(count) {}

  Matrix share(const Matrix &matrix) override { return matrix; }
  Matrix multiply(const Matrix &a, const Matrix &b,
                  const Matrix *addend) override;

private:
  Array reserve(const Matrix &like) override {
    const Value bytes = getBytes(like);
    return Array(
        {like.element,
         getShared(shared.reserve(count * bytes)),
         {count, like.rows, like.columns},
         {bytes / getByteSize(like.element), getPitch(like.columns), i64(1)}});
  }

  /// Calls `body` with the row, the column, and one of `lanes` for each.
  void forPoints(Value rows, Value columns, int lanes,
                 function_ref<void(Value, Value, Value)> body) {
    // For numbers this small, a quotient in f32 is far enough from any integer.
    auto divide = [](Value dividend, Value divisor) {
      const Type f32 = builder().getF32Type();
      const Value quotient =
          toI32((convert(dividend, f32) + 0.5) * invert(convert(divisor, f32)));
      return std::pair(quotient, dividend - quotient * divisor);
    };
    parallel(
        "step", {count * rows * columns * lanes}, 1, [&](const Values &at) {
          const Value point = toI32(at[0]);
          const auto [line, column] = divide(point / lanes, toI32(columns));
          const auto [matrix, row] = divide(line, toI32(rows));
          slot = toI64(matrix);
          current = first + slot;
          body(row, column, point % lanes);
        });
  }

  void forElements(const Matrix &like,
                   function_ref<void(Value, Value)> body) override {
    const Value swaps = like.isByColumns;
    forPoints(select(swaps, like.columns, like.rows),
              select(swaps, like.rows, like.columns), 1,
              [&](Value slow, Value fast, Value) {
                body(toI64(select(swaps, fast, slow)),
                     toI64(select(swaps, slow, fast)));
              });
  }

  Value first, count;
  Arena shared;
};

Matrix InBlock::multiply(const Matrix &a, const Matrix &b,
                         const Matrix *addend) {
  const Matrix shape = getProductShape(a, b);
  const Array product = reserve(shape);
  const Number zero = Number::of(a.element, 0);
  auto multiplyTile = [&](Value tileRow, Value tileColumn, Value lane) {
    const Value rows = toI32(a.rows), columns = toI32(b.columns);
    const Value depth = toI32(a.columns);
    const Value row = tileRow * tileSide + lane / mmaDepth;
    const Value left = tileColumn * tileSide, inGroup = lane % mmaDepth;
    // Past an edge, a lane repeats the last row or column, and stores nothing.
    auto getRow = [&](int half) {
      return toI64(min(row + 8 * half, rows - 1));
    };
    auto getColumn = [&](Value j) { return toI64(min(j, columns - 1)); };
    auto getOwnColumn = [&](int half, int place) {
      return left + 8 * half + 2 * inGroup + place % 2;
    };
    Numbers sums;
    for (const int half : {0, 1})
      sums.push_back(makeVector(llvm::map_to_vector(llvm::seq(4), [&](int at) {
        return addend ? (*addend)(getRow(at / 2),
                                  getColumn(getOwnColumn(half, at)))
                      : zero;
      })));
    auto addLevels = [&](Value start, const Values &parts) {
      const Value isInside = start + inGroup < depth;
      const Value level = toI64(min(start + inGroup, depth - 1));
      const Number fromA =
          makeVector(Numbers{select(isInside, a(getRow(0), level), zero),
                             select(isInside, a(getRow(1), level), zero)});
      Numbers next = unflatten(parts, a.element);
      for (const int half : {0, 1}) {
        const Number fromB =
            b(level, getColumn(left + 8 * half + lane / mmaDepth));
        next[half] = mma(fromA, select(isInside, fromB, zero), next[half]);
      }
      return flatten(next);
    };
    sums = unflatten(forEach({0, depth, mmaDepth}, flatten(sums), addLevels),
                     a.element);
    for (const int half : {0, 1})
      for (const int at : llvm::seq(4)) {
        const Value i = row + 8 * (at / 2), j = getOwnColumn(half, at);
        ifThen((i < rows) & (j < columns), [&] {
          product.set({slot, toI64(i), toI64(j)}, extract(sums[half], at));
        });
      }
  };
  forPoints(ceilDiv(a.rows, tileSide), ceilDiv(b.columns, tileSide), warpSize,
            multiplyTile);
  return open(product, shape);
}

} // namespace

void gems::evaluateInBlocks(StringRef name, const FormulaSizes &sizes,
                            Formula formula, function_ref<void()> otherwise) {
  Measure measure;
  formula(measure);
  const Value bytes = max(measure.bytes, 1);
  const Value work = min(sizes.rows * sizes.columns, mostWork + 1) *
                     clamp(sizes.depth, 1, mostWork + 1);
  auto inBlocks = [&] {
    constexpr int leastResident = 4;
    const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
    const Value each = max(
        min(usualBytes / bytes, sizes.batch / (leastResident * processors)), 1);
    eachBlock(name, {ceilDiv(sizes.batch, each)}, each * bytes,
              [&](const Values &at) {
                const Value first = at[0] * each;
                InBlock algebra(first, min(sizes.batch - first, each));
                formula(algebra);
              });
  };
  ifThen((work <= mostWork) & (bytes <= leastSharedBytes), inBlocks, otherwise);
}
