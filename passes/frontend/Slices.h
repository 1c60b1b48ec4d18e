// Takes pads and concatenations apart.
#ifndef GEMS_PASSES_FRONTEND_SLICES_H
#define GEMS_PASSES_FRONTEND_SLICES_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace gems {

/// To a fill and slices. A negative amount takes elements away. This must come
/// before any folding, which drops a pad whose type is that of its source.
mlir::LogicalResult expandPad(mlir::tensor::PadOp op);

/// To slices, whose sizes make a plan fail where the inputs' disagree.
void expandConcat(mlir::tensor::ConcatOp op);

} // namespace gems

#endif
