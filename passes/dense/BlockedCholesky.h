// The Cholesky factors of matrices of any size, and their inverses.
#ifndef GEMS_PASSES_DENSE_BLOCKEDCHOLESKY_H
#define GEMS_PASSES_DENSE_BLOCKEDCHOLESKY_H

#include "passes/dense/Array.h"

namespace gems {

/// The column operations that turn G = Rᴴ · R into Rᴴ multiply by R⁻¹. So with
/// an upper triangle T stacked below G, the same launches leave T · R⁻¹ there.
class BlockedCholesky {
public:
  /// Reserves the arrays, of f64 or its complex.
  BlockedCholesky(Type element, Value batch, Value n);

  /// Where G and T go. G is free again once the factor has been read.
  Array getInput() const { return stack.slice(1, 0, n); }
  Array getInverse() const { return stack.slice(1, n, n); }

  void factorize(Matmul product) const;
  /// An element of R, in a gems.parallel.
  Number getFactor(Value matrix, Value row, Value column) const;

private:
  Value n;
  /// The corners are the diagonal blocks of Rᴴ.
  Array stack, corners;
};

} // namespace gems

#endif
