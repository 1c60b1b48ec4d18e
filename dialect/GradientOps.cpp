// Verifiers of the scans of cumprod's backward pass.
#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

template <typename Op>
static LogicalResult verifyArrays(Op op) {
  const MemRefType input = op.getInput().getType();
  const Type element = input.getElementType();
  if (!getDtype(element) || element.isInteger())
    return op.emitOpError("does not support the element type ") << element;
  if (input.getRank() == 0)
    return op.emitOpError("needs a dimension to scan");
  for (const Type type : op->getOperandTypes())
    if (isa<MemRefType>(type) && failed(verifyCompatibleShape(input, type)))
      return op.emitOpError("needs arrays of one shape");
  const Type mantissa = element.isF16() || element.isBF16()
                            ? Float32Type::get(op.getContext())
                            : element;
  if (getElementTypeOrSelf(op.getMantissa()) != mantissa)
    return op.emitOpError("needs mantissas of type ") << mantissa;
  return success();
}

LogicalResult CumprodSplitOp::verify() { return verifyArrays(*this); }

LogicalResult CumprodBackwardOp::verify() {
  const Type element = getElementTypeOrSelf(getInput());
  if (getElementTypeOrSelf(getGradient()) != element ||
      getElementTypeOrSelf(getOutput()) != element)
    return emitOpError("needs gradients of the input's type");
  return verifyArrays(*this);
}
