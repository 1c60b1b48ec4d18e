// What the passes do to an SVD.
#ifndef GEMS_PASSES_SVD_SVD_H
#define GEMS_PASSES_SVD_SVD_H

#include "dialect/Gems.h"

namespace gems {

/// Replaces the SVD of one tall matrix by algorithm ops.
mlir::LogicalResult decompose(SvdOp op);

/// Each builds the host code and the launch for `op`, and leaves `op` in place.
mlir::LogicalResult distributeInRegisters(EachMatrixOp op,
                                          RegisterJacobiAttr strategy);
mlir::LogicalResult distributeStreamed(EachMatrixOp op,
                                       StreamedJacobiAttr strategy);

} // namespace gems

#endif
