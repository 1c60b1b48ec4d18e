// A kernel for each step of a formula, over the whole batch. What it keeps lies
// in the workspace, and its products are gems.matmul ops.
#include "passes/dense/Pieces.h"
#include "passes/factors/Algebra.h"

using namespace mlir;
using namespace gems;

/// All products then share one kernel.
constexpr int tileSide = 64;
/// A long column is summed in pieces, each of at least this many rows.
constexpr int leastPiece = 256;

namespace {
class InWorkspace final : public StagedAlgebra {
public:
  explicit InWorkspace(Value batch) : batch(batch) {}

  Matrix share(const Matrix &matrix) override {
    return matrix.array ? matrix : keep(matrix);
  }

  Matrix multiply(const Matrix &a, const Matrix &b,
                  const Matrix *addend) override {
    const Matrix left = share(a), right = share(b);
    const Matrix shape(a.element, a.rows, b.columns, nullptr);
    const Matrix result = addend ? keep(*addend) : open(reserve(shape), shape);
    Matmul product{tileSide};
    product.conjugateA = i1(left.isConjugated);
    product.conjugateB = i1(right.isConjugated);
    product.accumulate = addend;
    product(*left.array, *right.array, *result.array);
    return result;
  }

  Matrix project(const Matrix &a, const Matrix &b) override {
    const Matrix left = a.isConjugated ? keep(a) : share(a), right = share(b);
    const Matrix shape(a.element, a.columns, b.columns, nullptr);
    const Array result = reserve(shape);
    Matmul product{tileSide};
    product.conjugateA = i1(true);
    product.conjugateB = i1(right.isConjugated);
    const Value piece = roundUp(max(2 * a.columns, leastPiece), tileSide);
    ifThen(
        a.rows > piece,
        [&] {
          multiplyInPieces(product, *left.array, *right.array, result, piece);
        },
        [&] { product(left.array->transpose(), *right.array, result); });
    return open(result, shape);
  }

  Matrix reduceColumns(Reduction kind, const Matrix &matrix) override {
    const Matrix pieces =
        keep({matrix.element, ceilDiv(matrix.rows, leastPiece), matrix.columns,
              [&](Value piece, Value j) {
                const Value first = piece * leastPiece;
                return Number::unpack(
                    fold(kind, min(matrix.rows - first, leastPiece),
                         [&](Value i) { return matrix(first + i, j).re; }));
              }});
    return Algebra::reduceColumns(kind, pieces);
  }

  Value fold(Reduction kind, Value count, Term term) override {
    hasFolds = true;
    return StagedAlgebra::fold(kind, count, term);
  }

private:
  Array reserve(const Matrix &like) override {
    const Value swaps = like.isByColumns;
    const Array columns = Array::reserveColumns(
        like.element, {batch, select(swaps, like.rows, like.columns),
                       select(swaps, like.columns, like.rows)});
    return select(swaps, columns, columns.transpose());
  }

  void forElements(const Matrix &like,
                   function_ref<void(Value, Value)> body) override {
    const Value swaps = like.isByColumns;
    const Values sizes{batch, select(swaps, like.columns, like.rows),
                       select(swaps, like.rows, like.columns)};
    hasFolds = false;
    parallel("step", sizes, 1, [&](const Values &at) {
      current = slot = at[0];
      body(select(swaps, at[2], at[1]), select(swaps, at[1], at[2]));
    });
    // Only the body tells whether lanes have anything to share.
    auto step = cast<ParallelOp>(*std::prev(builder().getInsertionPoint()));
    const Emitter before(step);
    if (hasFolds)
      step.getLanesMutable().assign(chooseLanes(getProduct(sizes), warpSize));
  }

  Value batch;
  bool hasFolds = false;
};
} // namespace

void gems::evaluateInWorkspace(Value batch, Formula formula) {
  InWorkspace algebra(batch);
  phase([&] { formula(algebra); });
}
