// Verifiers of what the derivatives of the scans use.
#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

LogicalResult CumprodSplitOp::verify() {
  if (failed(verifyFloatingLines(*this, getInput(), {}, getAxis())))
    return failure();
  const Type element = getElementTypeOrSelf(getInput());
  for (const Type type : getDpsInits().getTypes())
    if (failed(verifyCompatibleShape(getInput().getType(), type)))
      return emitOpError("needs arrays of one shape");
  const Type mantissa = element.isF16() || element.isBF16()
                            ? Float32Type::get(getContext())
                            : element;
  if (getElementTypeOrSelf(getMantissa()) != mantissa)
    return emitOpError("needs mantissas of type ") << mantissa;
  return success();
}

LogicalResult CumprodBackwardOp::verify() {
  return verifyFloatingLines(*this, {getInput(), getGradient(), getOutput()},
                             {}, getAxis());
}

LogicalResult SegmentedCumprodBackwardOp::verify() {
  if (failed(verifyOffsets(*this, getOffsets())))
    return failure();
  return verifyFloatingLines(*this, {getInput(), getGradient(), getOutput()},
                             {}, getAxis());
}

LogicalResult LinearRecurrenceBackwardOp::verify() {
  return verifyFloatingLines(
      *this,
      {getInput(), getTerms(), getGradient(), getOutput(), getTermsOutput()},
      {getInitial(), getInitialOutput()}, getAxis());
}
