// Brings the scalar ops of a function to those that a kernel can run.
#ifndef GEMS_PASSES_FRONTEND_SCALARS_H
#define GEMS_PASSES_FRONTEND_SCALARS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace gems {

/// Moves the scalar work that a body depends on into it. The host then only
/// passes on arguments and sizes.
void sinkScalars(mlir::linalg::GenericOp op);

/// Upstream's polynomials for exp, log and log2 know no subnormal numbers. If
/// `op` is one of those, this scales them into range and back.
void coverSubnormals(mlir::Operation *op);

/// Functions to polynomials, and the other ops that NVVM lacks to those it has.
void addScalarExpansions(mlir::RewritePatternSet &patterns);

} // namespace gems

#endif
