// Products whose sums would be too long for f64.
//
// On input such as a constant matrix every addition rounds the same way, so the
// error of a sum grows with its length and not with the root of that.
#ifndef GEMS_PASSES_DENSE_PIECES_H
#define GEMS_PASSES_DENSE_PIECES_H

#include "passes/dense/Array.h"

namespace gems {

/// Sets the batch `c` to Aᴴ · B, taking `rows` rows at a time. The pieces are
/// added with no such drift. If `a` is `b`, only a triangle is multiplied.
/// With a false `conjugateA` in `product`, it is Aᵀ · B.
void multiplyInPieces(Matmul product, const Array &a, const Array &b,
                      const Array &c, Value rows);

/// In a gems.parallel: a sum of f64 or its complex, with no such drift.
Number sumPieces(Value count, llvm::function_ref<Number(Value)> term);

} // namespace gems

#endif
