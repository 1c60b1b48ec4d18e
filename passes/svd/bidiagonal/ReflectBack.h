// Turns the vectors of a bidiagonal matrix into those of the matrix that it was
// reduced from.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_REFLECTBACK_H
#define GEMS_PASSES_SVD_BIDIAGONAL_REFLECTBACK_H

#include "passes/svd/Stages.h"
#include "passes/svd/band/Band.h"

namespace gems {

/// An output, and the operands of gems.reflect_columns that it is made from.
struct ShuffledFactor {
  TallSvd::Factor output;
  Array inner, signs, places;
};

/// As gems.apply_q takes them.
struct Reflectors {
  Array vectors, taus;
};

/// Writes the left and the right factor.
void reflectBack(const std::array<ShuffledFactor, 2> &factors,
                 const std::array<Reflectors, 2> &reflectors,
                 BidiagonalAttr strategy);
/// The same after two stages, with vectors of type `element`.
void reflectBack(const std::array<ShuffledFactor, 2> &factors, Type element,
                 const BandReduction &band);

} // namespace gems

#endif
