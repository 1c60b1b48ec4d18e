// Completes a few orthonormal columns to a unitary matrix.
#ifndef GEMS_PASSES_DENSE_COMPLETEBASIS_H
#define GEMS_PASSES_DENSE_COMPLETEBASIS_H

#include "passes/dense/Array.h"

namespace gems {

/// The given columns lie twice in the least shared memory that a device has.
/// Their bytes count in the type that is computed in.
constexpr int64_t mostBasisColumns = 32, mostBasisBytes = 46080;

/// `bases` is a batch of squares, of which the first `given` columns are set.
void completeBasis(const Array &bases, Value given);

} // namespace gems

#endif
