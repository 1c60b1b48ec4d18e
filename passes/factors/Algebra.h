// Formulas in small or large matrices, written once for a whole batch.
//
// A formula sees one matrix of the batch, in f64 or its complex. The sizes
// decide whether a thread evaluates it, or a block, or a kernel for each step.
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

  Type element;
  Value rows, columns;
  Elements elements;
  /// An i1: whether adjacent rows are the cheaper to read together.
  Value isByColumns;
  /// Where it lies in f64, if it does, and whether as its conjugate.
  std::optional<Array> array;
  bool isConjugated = false;
};

class Algebra {
public:
  using Term = llvm::function_ref<Value(Value index)>;
  using Update = llvm::function_ref<Number(const Matrix &, Value step,
                                           Value row, Value column)>;

  virtual ~Algebra() = default;

  /// This matrix of a batch of the host's.
  Matrix read(const Array &batch) const;
  /// The same for rows, and `otherwise` if the batch has no elements.
  Matrix readRow(const Array &rows, Value length, double otherwise) const;
  /// Rounds to the batch's type, and writes nothing if it has no elements.
  virtual void write(const Array &batch, const Matrix &matrix) = 0;

  /// Works each element out once.
  virtual Matrix keep(const Matrix &matrix) = 0;
  /// Readies a matrix of cheap elements for several products.
  virtual Matrix share(const Matrix &matrix) { return keep(matrix); }
  /// A · B, plus `addend` if there is one.
  virtual Matrix multiply(const Matrix &a, const Matrix &b,
                          const Matrix *addend) = 0;
  Matrix multiply(const Matrix &a, const Matrix &b) {
    return multiply(a, b, nullptr);
  }
  /// Aᴴ · B, where the columns may be long.
  virtual Matrix project(const Matrix &a, const Matrix &b) {
    return multiply(a.adjoint(), b);
  }
  /// The row of each column's sum or maximum, of real numbers.
  virtual Matrix reduceColumns(Reduction kind, const Matrix &matrix);
  /// For each step along the diagonal of a square, replaces what lies below
  /// and to the right of it.
  virtual Matrix eliminate(const Matrix &square, Update update) = 0;

  /// Within the elements of a matrix that is kept, as gems.fold.
  virtual Value fold(Reduction kind, Value count, Term term) = 0;

protected:
  /// The index in the batch, where elements are being worked out.
  Value current;
};

using Formula = llvm::function_ref<void(Algebra &)>;

/// The sizes of the largest product in a formula, as i64.
struct FormulaSizes {
  Value batch, rows, columns, depth;
};

/// Builds the stages of `formula`, which may be called several times. All
/// arrays that it reads or writes must be made beforehand.
void evaluate(llvm::StringRef name, const FormulaSizes &sizes, Formula formula);

// The three ways. The first needs constant sizes.
void evaluateInThreads(llvm::StringRef name, Value batch, Formula formula);
/// Calls `otherwise` in the branch where a matrix's steps overflow the chip.
void evaluateInBlocks(llvm::StringRef name, const FormulaSizes &sizes,
                      Formula formula, llvm::function_ref<void()> otherwise);
void evaluateInWorkspace(Value batch, Formula formula);

/// An algebra whose steps are gems.parallel ops over arrays.
class StagedAlgebra : public Algebra {
public:
  void write(const Array &batch, const Matrix &matrix) override;
  Matrix keep(const Matrix &matrix) override;
  Matrix eliminate(const Matrix &square, Update update) override;
  Value fold(Reduction kind, Value count, Term term) override;

protected:
  /// For the elements of `like`, in every matrix that a step takes.
  virtual Array reserve(const Matrix &like) = 0;
  /// One step over the elements of `like`, which sets `current` and `slot`.
  virtual void forElements(const Matrix &like,
                           llvm::function_ref<void(Value, Value)> body) = 0;
  Matrix open(const Array &reserved, const Matrix &like) const;

  /// The index in a reserved array.
  Value slot;
};

} // namespace gems

#endif
