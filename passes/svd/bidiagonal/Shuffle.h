// A pseudo-random order for the rows and columns that are bidiagonalised.
//
// A reflector is unitary only to rounding. In a banded matrix each one can hand
// the same vector on to the next, whose rounding error is the same again, so
// the error of that vector grows like n. With the rows in random order,
// reflector k meets a share of 1/(n − k) of any one vector, which adds up to
// log n. The order follows from a hash of the matrix, so that no matrix can be
// laid out to undo it.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_SHUFFLE_H
#define GEMS_PASSES_SVD_BIDIAGONAL_SHUFFLE_H

#include "passes/svd/Stages.h"

namespace gems {

/// The i32 place of a row or a column. The first column keeps its own.
Value shuffleIndex(Value index, Value isRow, Value m, Value n, Value hash);

/// Tables of i32, with a row for each matrix.
struct Shuffle {
  /// Builds the kernel that fills them, for m ≥ n.
  Shuffle(const Scaling &scaling, Value batch, Value m, Value n);

  /// The place of each row and column, and the column at each place.
  Array rowPlaces, columnPlaces, columns;
};

} // namespace gems

#endif
