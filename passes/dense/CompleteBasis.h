// Completes a few orthonormal columns to a unitary matrix.
#ifndef GEMS_PASSES_DENSE_COMPLETEBASIS_H
#define GEMS_PASSES_DENSE_COMPLETEBASIS_H

#include "passes/dense/Array.h"

namespace gems {

constexpr int64_t mostBasisColumns = 32;

/// Whether shared memory holds so many given columns twice, as an i1.
Value canCompleteBasis(const Array &bases, Value given);

/// `bases` is a batch of squares, of which the first `given` columns are set.
void completeBasis(const Array &bases, Value given);

} // namespace gems

#endif
