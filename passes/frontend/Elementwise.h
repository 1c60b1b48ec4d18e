// Fuses whole graphs of elementwise ops at once. Upstream's patterns fuse two
// ops at a time and copy both bodies, which is quadratic on a chain.
#ifndef GEMS_PASSES_FRONTEND_ELEMENTWISE_H
#define GEMS_PASSES_FRONTEND_ELEMENTWISE_H

#include "mlir/IR/Block.h"

namespace gems {

/// Moves each elementwise linalg.generic of `block` into the one that all its
/// results end in, if there is one, in time linear in the number of ops.
void fuseElementwise(mlir::Block &block);

} // namespace gems

#endif
