// A kernel for each step of a formula, over the whole batch. What it keeps lies
// in the workspace, and its products are gems.matmul ops.
#include "dialect/Elements.h"
#include "passes/dense/Pieces.h"
#include "passes/factors/Algebra.h"

using namespace mlir;
using namespace gems;

/// Each side of a tile would take a kernel.
constexpr int tileSide = 64;
/// A long column is summed in pieces, each of at least this many rows.
constexpr int leastPiece = 256;

static bool suitsProducts(const Array &array) {
  return array.element == getComputeType(array.element);
}

namespace {
class InWorkspace final : public Algebra {
public:
  explicit InWorkspace(Value batch) : batch(batch) {}

  Matrix read(const Array &array) override {
    Matrix matrix(array.element, array.sizes[1], array.sizes[2],
                  [this, array](Value i, Value j) {
                    return convert(array.get({current, i, j}),
                                   getComputeType(array.element));
                  });
    matrix.isByColumns = isByColumns(array);
    if (suitsProducts(array))
      matrix.array = array;
    return matrix;
  }

  void write(const Array &array, const Matrix &matrix) override {
    ifThen(array.sizes[0] > 0, [&] { fill(array, matrix, 1); });
  }

  void writeProduct(const Array &array, const Matrix &a,
                    const Matrix &b) override {
    if (!suitsProducts(array))
      return Algebra::writeProduct(array, a, b);
    multiplyInto(array, place(a), place(b), i1(false));
  }

  Matrix keep(const Matrix &matrix) override {
    return read(fill(reserve(matrix), matrix, 1));
  }
  Matrix keepFolds(const Matrix &rows) override {
    return read(fill(reserve(rows), rows, warpSize));
  }
  Value fold(Reduction kind, Value count, Term term) override {
    return reduce(kind, count, term);
  }

  Matrix reduceColumns(Reduction kind, const Matrix &matrix) override {
    const Matrix pieces =
        keepFolds({matrix.element, ceilDiv(matrix.rows, leastPiece),
                   matrix.columns, [&](Value piece, Value j) {
                     const Value first = piece * leastPiece;
                     return Number::unpack(fold(
                         kind, min(matrix.rows - first, leastPiece),
                         [&](Value i) { return matrix(first + i, j).re; }));
                   }});
    const Matrix shape(matrix.element, 1, matrix.columns, [&](Value, Value j) {
      return Number::unpack(
          fold(kind, pieces.rows, [&](Value i) { return pieces(i, j).re; }));
    });
    const Array joined = reserve(shape);
    ifThen(pieces.rows > 1, [&] { fill(joined, shape, warpSize); });
    return read(select(pieces.rows > 1, joined, pieces.array->slice(1, 0, 1)));
  }

  Matrix multiplyAdd(const Matrix &a, const Matrix &b,
                     const Matrix *addend) override {
    const Array result = reserve(addend ? *addend : getProductShape(a, b));
    const Value adds = addend ? addend->counts : i1(false);
    ifThen(adds, [&] { fill(result, *addend, 1); });
    multiplyInto(result, place(a), place(b), adds);
    return read(result);
  }

  Matrix project(const Matrix &a, const Matrix &b) override {
    const Matrix left = a.isConjugated ? keep(a) : place(a), right = place(b);
    const Matrix adjoint = left.adjoint();
    const Array result = reserve(getProductShape(adjoint, b));
    const Value piece = roundUp(max(2 * a.columns, leastPiece), tileSide);
    auto inPieces = [&] {
      Matmul product = getProduct();
      product.conjugateB = i1(right.isConjugated);
      multiplyInPieces(product, *left.array, *right.array, result, piece);
    };
    ifThen(getDepth(adjoint, right) > piece, inPieces,
           [&] { multiplyInto(result, adjoint, right, i1(false)); });
    return read(result);
  }

  Matrix eliminate(const Matrix &square, Update update) override {
    const Array array = fill(reserve(square), square, 1);
    const Matrix work = read(array);
    forEach({0, square.rows - 1}, [&](Value pivot) {
      const Value next = pivot + 1, side = square.rows - next;
      fill(array.slice(1, next, side).slice(2, next, side),
           work.with([&](Value i, Value j) {
             return update(work, pivot, i + next, j + next);
           }),
           1);
    });
    return work;
  }

private:
  Array reserve(const Matrix &like) const {
    const Value swaps = like.isByColumns;
    const Array columns = Array::reserveColumns(
        like.element, {batch, select(swaps, like.rows, like.columns),
                       select(swaps, like.columns, like.rows)});
    return select(swaps, columns, columns.transpose());
  }

  /// In the order of the array's memory. `work` is as for `parallel`.
  Array fill(const Array &array, const Matrix &matrix, int work) {
    const Value swaps = isByColumns(array);
    const Values sizes{batch, select(swaps, array.sizes[2], array.sizes[1]),
                       select(swaps, array.sizes[1], array.sizes[2])};
    parallel("step", sizes, work, [&](const Values &at) {
      current = at[0];
      const Value i = select(swaps, at[2], at[1]);
      const Value j = select(swaps, at[1], at[2]);
      array.set({current, i, j}, matrix(i, j));
    });
    return array;
  }

  /// One that has an array.
  Matrix place(const Matrix &matrix) {
    return matrix.array ? matrix : keep(matrix);
  }

  static Matmul getProduct() {
    Matmul product{tileSide};
    product.single = true;
    return product;
  }

  /// A product with zeros has none.
  static Value getDepth(const Matrix &a, const Matrix &b) {
    return select(a.counts & b.counts, a.columns, 0);
  }

  static void multiplyInto(const Array &result, const Matrix &a,
                           const Matrix &b, Value adds) {
    Matmul product = getProduct();
    product.conjugateA = i1(a.isConjugated);
    product.conjugateB = i1(b.isConjugated);
    product.lastDepth = getDepth(a, b);
    product(*a.array, *b.array, result).getAccumulateMutable().assign(adds);
  }

  Value batch;
};
} // namespace

void gems::evaluateInWorkspace(Value batch, Formula formula) {
  InWorkspace algebra(batch);
  phase([&] { formula(algebra); });
}
