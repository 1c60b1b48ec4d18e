// Transcendental functions in f64, since a GPU has no C library.
#ifndef GEMS_PASSES_FRONTEND_FUNCTIONS_H
#define GEMS_PASSES_FRONTEND_FUNCTIONS_H

#include "mlir/IR/Operation.h"

namespace gems {

/// Whether `op` is one of the math ops that expandFunction knows.
bool isFunction(mlir::Operation *op);

/// Replaces such an op on scalars with arithmetic, to within 4 eps. It leaves
/// those below f64 for which MLIR has a polynomial in f32.
void expandFunction(mlir::Operation *op);

} // namespace gems

#endif
