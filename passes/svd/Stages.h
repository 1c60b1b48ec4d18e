// The routes of an SVD that takes several kernels. Each function builds its
// op's replacement at the emitter, and leaves the op in place.
#ifndef GEMS_PASSES_SVD_STAGES_H
#define GEMS_PASSES_SVD_STAGES_H

#include "passes/dense/Array.h"

namespace gems {

/// The operands of an SVD of a batch of m×n matrices, m ≥ n.
struct TallSvd {
  explicit TallSvd(SvdOp op);

  struct Factor {
    /// A vector in each column; there may be none.
    Array vectors;
    Value conjugate;
  };

  Array a, values, info;
  /// None, or L and R in A = L · S · Rᵀ.
  llvm::SmallVector<Factor, 2> factors;
  Value batch, m, n;
  /// An f64, or null.
  Value tolerance;
  ShapeClassAttr shapes;
};

/// For each matrix, a power of two that leaves its largest part near 1; NaN if
/// the matrix is not finite.
class Scaling {
public:
  explicit Scaling(const Array &matrices, bool withHashes = false);

  // In a gems.parallel, and in the work type.
  Number getScaled(Value matrix, Value row, Value column) const;
  Value getUnit(Value matrix) const;
  const Array &getReciprocals() const { return reciprocals; }
  /// An i32 that depends on every bit of the matrix, but not on its strides.
  Value getHash(Value matrix) const;

private:
  Array matrices, units, reciprocals;
  std::optional<Array> hashes;
};

/// An i32, whose sum over all elements is a matrix's hash.
Value hashElement(Number x, Value position);

/// The power of two that leaves a number near 1, and its reciprocal. Both are
/// normal numbers, or NaN if that is not finite.
struct Unit {
  /// From the number's biased exponent field.
  Unit(const FloatFormat &format, Value field);
  Value unit, reciprocal;
};

/// A value of a scaled matrix below this is under its rounding errors, and may
/// be only what the floors of a solver in `real` leave of 0. `n` is an i64.
Value getNegligibleValue(Type real, Value n);

/// The class of the Gram matrices of a class of matrices.
ShapeClassAttr getGramClass(ShapeClassAttr shapes);

void stage(const TallSvd &svd, BidiagonalAttr strategy);
void stage(const TallSvd &svd, BlockBidiagonalAttr strategy);
void stage(const TallSvd &svd, CholeskyQrAttr strategy);
void stage(const TallSvd &svd, GramAttr strategy);
void stage(const TallSvd &svd, NarrowAttr strategy);
void stage(const TallSvd &svd, SubspaceAttr strategy);
/// Unless it `prefersSpeed`, an i1, it takes the fewest launches.
void stageBidiagonal(const TallSvd &svd, BidiagonalAttr strategy,
                     Value prefersSpeed);

void divideAndConquer(BidiagonalSvdOp op);
void multisect(BidiagonalSvdOp op);
/// The same for a part of a gems.each_block, where `reserve` makes arrays of
/// the values' type.
void multisect(const Array &entries, const Array &values, Type precision,
               Value lanes, llvm::function_ref<Array(const Values &)> reserve);

void distributeStage(BidiagonalizeOp op);

} // namespace gems

#endif
