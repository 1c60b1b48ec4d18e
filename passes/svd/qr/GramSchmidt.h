// Modified Gram-Schmidt on a matrix in tiles.
#ifndef GEMS_PASSES_SVD_QR_GRAMSCHMIDT_H
#define GEMS_PASSES_SVD_QR_GRAMSCHMIDT_H

#include "passes/svd/qr/Tiles.h"

namespace gems {

/// Writes Rᴴ of the matrix's QR factorisation, and anything above its diagonal.
void findTriangle(const Tiles &tiles, const Tile &matrix,
                  const Panel &triangle);

/// Orthonormalises, into the panel, columns whose norms descend, and whose
/// inner products are rounding errors of the largest. If the norms lie within a
/// factor of `condition`, it only normalises them.
void writeOrthonormal(const Tiles &tiles, const Tile &matrix, Value condition);

} // namespace gems

#endif
