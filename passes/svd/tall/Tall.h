// What the routes that reduce a tall matrix to a square one share.
#ifndef GEMS_PASSES_SVD_TALL_TALL_H
#define GEMS_PASSES_SVD_TALL_TALL_H

#include "passes/svd/Stages.h"

namespace gems {

/// Requires a job that is not full, and `aspect` rows for each column.
void requireReducible(const TallSvd &svd, int aspect);

/// The batch's bytes over those of all shared memory, as an f64. Past 1, a
/// bidiagonalisation takes its matrices in turns, or streams their rows.
Value getChipShare(const TallSvd &svd);

/// Which matrices of a batch need more than one pass, as the device finds.
class PassGuard {
public:
  /// When a phase runs.
  enum When : uint8_t { Always, IfNone, IfAny, Flags };

  /// Builds a kernel.
  explicit PassGuard(Value batch);

  /// `rejects` gives an i1 for a matrix, and may have folds of length `work`.
  void judge(Operand work, llvm::function_ref<Value(Value)> rejects) const;
  /// In a gems.parallel.
  Value isRejected(Value matrix) const { return ne(rejected({matrix}), 0); }
  Value getFlag(Operand when) const { return flags.pick(0, when).address; }

private:
  Array rejected, flags;
};

Value toReal(Value count);

/// A new array of the sizes of `a`, and in the order of its memory. `get` gives
/// the element of a matrix, a row and a column.
Array copyInOrder(llvm::StringRef name, const Array &a, Type element,
                  llvm::function_ref<Number(Value, Value, Value)> get);

/// The rows of the batch `a` that one sum of its Gram matrix runs over.
Value getPieceRows(const Array &a);

/// An f64 that outweighs the rounding errors of that Gram matrix and of its
/// Cholesky factor, relative to the diagonal (after Fukaya, Kannan,
/// Nakatsukasa, Yamamoto and Yanagisawa, 2020). It allows for sums that drift.
Value getShift(const Array &a);

/// In a gems.parallel: an element of a pseudo-random matrix like those of `a`,
/// whose columns have the length eps / 2. Such noise changes A by a rounding
/// error, and makes the columns of a null space independent.
Value getNoise(const Array &a, Value row, Value column);

} // namespace gems

#endif
