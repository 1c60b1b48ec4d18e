// Constants that a file writes in another form than the passes take.
#ifndef GEMS_PASSES_FRONTEND_CONSTANTS_H
#define GEMS_PASSES_FRONTEND_CONSTANTS_H

#include "dialect/Gems.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace gems {

/// The values of a `dense` or `dense_resource` tensor. Null for any other
/// constant, and for a resource whose data is missing or of another size.
mlir::DenseElementsAttr getElements(mlir::arith::ConstantOp op);

/// Makes operands of the flags that a public op has in place, as in
/// `exclusive(true)`.
void expandFlags(FlaggedOp op);

} // namespace gems

#endif
