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

  explicit PassGuard(Value batch);
  /// Builds a kernel that sets the flag `Always`.
  void start() const;

  /// `rejects` gives an i1 for a matrix, and may have folds of length `work`.
  void judge(Operand work, llvm::function_ref<Value(Value)> rejects) const;
  /// In a gems.parallel.
  Value isRejected(Value matrix) const { return ne(rejected({matrix}), 0); }
  Value getFlag(Operand when) const { return flags.pick(0, when).address; }

private:
  Array rejected, flags;
};

Value toReal(Value count);

/// The accuracy bound of an m×n matrix, as an f64.
Value getBoundInEps(Value m, Value n);

/// A new batch of the sizes of `a`, and in the order of its memory.
Array reserveInOrder(Type element, const Array &a);
/// Writes such a batch. `get` gives the element of a matrix, a row and a
/// column.
void fillInOrder(llvm::StringRef name, const Array &array,
                 llvm::function_ref<Number(Value, Value, Value)> get);
/// `a` itself, or a copy that has this type.
Array widen(const Array &a, Type element);

/// The rows of the batch `a` that one sum of its Gram matrix runs over.
Value getPieceRows(const Array &a);

/// A `real` that outweighs the rounding errors of a Gram matrix and of its
/// Cholesky factor, relative to the diagonal (after Fukaya, Kannan,
/// Nakatsukasa, Yamamoto and Yanagisawa, 2020). It allows for sums that drift.
/// `terms` are those of the longest chain of additions.
Value getShift(Type real, Value k, Value terms);

/// The same for a Gram matrix of `a` by multiplyInPieces, with `getPieceRows`.
Value getShift(Type real, const Array &a);

/// Whether a shift leaves Q too far from orthonormal for `element`. `loss` is
/// the squared Frobenius norm of √shift · R⁻¹, which bounds the spectral one.
Value isTooShifted(Type element, Value k, Value loss);

/// 1 for 0, and else `unit`.
Value getDivisor(Value unit);

/// The squared condition number up to which one pass is accurate, where
/// the sums have no bits to spare.
constexpr double mostWideRatio = 4;
/// Enough to bring a column from the size of a rounding error to 1, and then
/// one more. In f32 each gains fewer bits.
inline int getMostPasses(Type real) { return real.isF32() ? 5 : 4; }

/// With a Gram matrix as V · D² · Vᴴ, an element of B = D · Vᴴ, and that of its
/// inverse X in the transposed place.
struct Whitened {
  /// From an element of Vᴴ, and the D² of its row and of the first.
  Whitened(Number ofVh, Value square, Value top);
  Number ofB, ofX;
};

/// Builds the SVD of the squares that `svd` is reduced to.
void factorizeSquares(const TallSvd &svd, const Array &squares,
                      const Values &outputs, mlir::Attribute strategy,
                      Value conjugateVh = {});

/// The bound of uniform noise in a column of length eps / 2, as a `real`.
Value getNoiseBound(Type real, Type element, Value rows);

/// In a gems.parallel: an element of such noise. It changes A by a rounding
/// error, and makes the columns of a null space independent.
Value getNoise(Value bound, Value rows, Value row, Value column);

} // namespace gems

#endif
