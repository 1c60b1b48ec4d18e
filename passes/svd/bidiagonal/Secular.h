// The roots of a secular equation, 1 + Σ weight² / (pole² − σ²) = 0.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_SECULAR_H
#define GEMS_PASSES_SVD_BIDIAGONAL_SECULAR_H

#include "passes/dense/Array.h"

namespace gems {

/// In a gems.parallel. The poles ascend, and are distinct.
struct SecularEquation {
  Value count;
  llvm::function_ref<Value(Value)> getWeight;
  /// One squared pole less another, to high relative accuracy.
  llvm::function_ref<Value(Value, Value)> getGap;
};

/// A squared root is the squared pole nearest to it, plus an offset.
struct SecularRoot {
  Value origin, offset;
};

/// The root between pole `below` and pole `above`, or past the last pole if
/// they are the same. The offset has the relative accuracy of `precision`.
SecularRoot solve(const SecularEquation &equation, Value below, Value above,
                  Type precision);

} // namespace gems

#endif
