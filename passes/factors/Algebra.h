// Formulas in small or large matrices, written once for a whole batch.
//
// A formula sees one matrix of the batch, in the type that it is computed in.
// The sizes decide whether a thread evaluates it, or a block, or a kernel for
// each step.
#ifndef GEMS_PASSES_FACTORS_ALGEBRA_H
#define GEMS_PASSES_FACTORS_ALGEBRA_H

#include "passes/dense/Array.h"

#include <functional>

namespace gems {

/// Sizes and indices are i64, and a row of numbers is a matrix of one row.
struct Matrix {
  using Elements = std::function<Number(Value row, Value column)>;

  /// One whose elements are worked out wherever they are used.
  Matrix(Type element, Operand rows, Operand columns, Elements elements);

  Number operator()(Operand row, Operand column) const;
  /// Of a real row.
  Value operator[](Operand column) const { return (*this)(0, column).re; }
  /// The same sizes and order, with other elements.
  Matrix with(Elements others) const;
  Matrix adjoint() const;
  /// This if the host's i1 is true, and else zeros.
  Matrix onlyIf(Value condition) const;

  Type element;
  Value rows, columns;
  Elements elements;
  /// An i1: whether adjacent rows are the cheaper to read together.
  Value isByColumns;
  /// An i1. If it is false, all elements are zero.
  Value counts;
  /// Where gems.matmul can find it, if anywhere, and whether as its conjugate.
  std::optional<Array> array;
  bool isConjugated = false;
};

class Algebra {
public:
  using Term = llvm::function_ref<Value(Value index)>;
  using Update = llvm::function_ref<Number(const Matrix &, Value step,
                                           Value row, Value column)>;

  virtual ~Algebra() = default;

  /// This matrix of a batch of the host's. Reads that come first overlap.
  virtual Matrix read(const Array &batch) = 0;
  /// The same for rows, whose elements `get` takes to the type of `otherwise`.
  /// That stands in if the batch has no elements.
  Matrix readRow(const Array &rows, Value length, Value otherwise,
                 std::function<Value(Value)> get = nullptr) const;
  /// Rounds to the batch's type, and writes nothing if it has no elements.
  virtual void write(const Array &batch, const Matrix &matrix) = 0;
  virtual void writeProduct(const Array &batch, const Matrix &a,
                            const Matrix &b) {
    write(batch, multiply(a, b));
  }

  /// Works each element out once.
  virtual Matrix keep(const Matrix &matrix) = 0;
  /// The same for a real row whose elements call `fold`.
  virtual Matrix keepFolds(const Matrix &row) { return keep(row); }
  /// Over the indices from 0 below `count`, as gems.fold.
  virtual Value fold(Reduction kind, Value count, Term term) = 0;
  /// The row of each column's sum or maximum, of real numbers.
  virtual Matrix reduceColumns(Reduction kind, const Matrix &matrix);

  /// A · B, plus `addend` if there is one.
  virtual Matrix multiplyAdd(const Matrix &a, const Matrix &b,
                             const Matrix *addend) = 0;
  Matrix multiply(const Matrix &a, const Matrix &b) {
    return multiplyAdd(a, b, nullptr);
  }
  /// Aᴴ · B, where the columns may be long.
  virtual Matrix project(const Matrix &a, const Matrix &b) {
    return multiply(a.adjoint(), b);
  }
  /// For each step along the diagonal of a square, replaces what lies below
  /// and to the right of it.
  virtual Matrix eliminate(const Matrix &square, Update update) = 0;

protected:
  /// The index in the batch, where elements are being worked out.
  Value current;
};

/// It may be called several times. All arrays that it reads or writes must be
/// made beforehand.
using Formula = llvm::function_ref<void(Algebra &)>;

/// Builds the kernels of `formula`, whose matrices other than rows have the
/// i64 `sides`, and no more than the i64 `elements`.
void evaluate(llvm::StringRef name, Value batch, const Values &sides,
              Value elements, Formula formula);

// The four ways. The first needs constant sizes.
void evaluateInThreads(llvm::StringRef name, Value batch, Formula formula);
/// For sides of up to `side`, which is 16 or 32. Calls `otherwise` in the
/// branch where that doesn't suit, or overflows the chip.
void evaluateInSquares(llvm::StringRef name, Value batch, int side, Value suits,
                       Formula formula, llvm::function_ref<void()> otherwise);
/// Calls `otherwise` in the branch where one matrix's steps overflow the chip.
void evaluateInBlocks(llvm::StringRef name, Value batch, Formula formula,
                      llvm::function_ref<void()> otherwise);
void evaluateInWorkspace(Value batch, Formula formula);

/// One with no elements, of the sizes of A · B.
Matrix getProductShape(const Matrix &a, const Matrix &b);
/// An i1: whether the matrices of `batch` are nearer to column-major.
Value isByColumns(const Array &batch);

} // namespace gems

#endif
