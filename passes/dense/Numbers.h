// Lists of real or complex numbers in a thread's registers.
#ifndef GEMS_PASSES_DENSE_NUMBERS_H
#define GEMS_PASSES_DENSE_NUMBERS_H

#include "passes/emit/Number.h"

namespace gems {

using Numbers = llvm::SmallVector<Number>;

Values flatten(llvm::ArrayRef<Number> numbers);
Numbers unflatten(mlir::ValueRange parts, Type element);
/// As one number whose parts are vectors, and back.
Number makeVector(llvm::ArrayRef<Number> numbers);
Number extract(Number vector, int64_t index);

/// Pairwise, for a short chain and no drift.
Number addUp(Numbers terms);
/// Kahan's step: the sum, and what its rounding lost, which belongs in the next
/// `term`.
std::pair<Value, Value> addKeepingRest(Value total, Value term);
/// Σ conj(a) · b.
Number dot(llvm::ArrayRef<Number> a, llvm::ArrayRef<Number> b);

/// gems.mma on real or complex fragments.
Number mma(Number a, Number b, Number c);

/// The number that another lane holds.
Number exchange(Number x, Value lane);
/// Adds a power of two of terms over as many adjacent lanes, and gives the i-th
/// of those the sum of term i. That takes far fewer shuffles than a butterfly
/// for each.
Number addApart(Numbers terms);

} // namespace gems

#endif
