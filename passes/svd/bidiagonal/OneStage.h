// Householder bidiagonalisation, a column and a row at a time.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_ONESTAGE_H
#define GEMS_PASSES_SVD_BIDIAGONAL_ONESTAGE_H

#include "passes/dense/Array.h"

namespace gems {

/// Two such rows fit the shared memory of any supported GPU.
int64_t getMostOneStageColumns(Type element, BidiagonalAttr strategy);

/// Takes all steps of gems.bidiagonalize, whose operands these are. Unless it
/// `prefersSpeed`, an i1, it takes fewer launches.
void reduceInOneStage(const Array &matrices, const Array &entries,
                      const Array &leads, BidiagonalAttr strategy,
                      int64_t mostColumns, Value prefersSpeed);

/// Turns what that leaves into reflectors as gems.apply_q takes them. The left
/// ones go to the columns of `left`, and the right ones to the first rows of
/// `matrices`. `taus` gets the τ of a left and a right one in turn.
void unpackReflectors(const Array &matrices, const Array &entries,
                      const Array &leads, const Array &left, const Array &taus);

} // namespace gems

#endif
