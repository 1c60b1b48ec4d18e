// What the passes do to the ops on an SVD's factors. Each function builds its
// op's replacement at the emitter, and leaves the op in place.
#ifndef GEMS_PASSES_FACTORS_FACTORS_H
#define GEMS_PASSES_FACTORS_FACTORS_H

#include "dialect/FactorOps.h"

namespace gems {

// On tensors: to gems.svd and what follows it, which takes over the op's uses.
mlir::LogicalResult decomposePolar(PolarOp op);
mlir::LogicalResult decomposeRotation(NearestRotationOp op);

void expandCompose(ComposeOp op);
void expandRotation(ComposeRotationOp op);
void expandDerivative(ComposeDerivativeOp op);
void expandBackward(SvdBackwardOp op);

void attachFactorModels(mlir::MLIRContext &context);

} // namespace gems

#endif
