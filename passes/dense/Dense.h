// What the passes do to the dense ops. Each function builds its op's
// replacement at the emitter, and leaves the op in place.
#ifndef GEMS_PASSES_DENSE_DENSE_H
#define GEMS_PASSES_DENSE_DENSE_H

#include "passes/dense/Array.h"

namespace mlir::linalg {
class LinalgOp;
} // namespace mlir::linalg

namespace gems {

/// In a block of a gems.parallel or a gems.each_block.
constexpr int parallelThreads = 128;

void expand(ApplyQOp op);
/// Finds the Y for which the product of gems.apply_q's reflectors V is
/// I + Y · Vᴴ.
void joinReflectors(const Array &reflectors, const Array &taus, const Array &y,
                    int panel, int tile);

void distributeStage(ParallelOp op);
void distributeStage(EachBlockOp op);
void distributeStage(ReflectColumnsOp op);
void distributeStage(MatmulOp op);
void distributeStage(MapRowsOp op);
void distributeStage(CholeskyPanelOp op);
/// As a gems.matmul where that serves, and else as plain loops.
void distributeLinalg(mlir::linalg::LinalgOp op);

} // namespace gems

#endif
