// Products of f32 on the f16 tensor cores.
#ifndef GEMS_PASSES_DENSE_SPLITPRODUCT_H
#define GEMS_PASSES_DENSE_SPLITPRODUCT_H

#include "passes/dense/ProductGrid.h"

namespace gems {

/// Launches a split product with tiles from `leastTile` to `mostTile`, or
/// builds `otherwise` for the sizes at which tiles of 32 with sums in f64 are
/// faster.
void chooseSplitProduct(ProductOperands product, unsigned leastTile,
                        unsigned mostTile,
                        llvm::function_ref<void()> otherwise);

} // namespace gems

#endif
