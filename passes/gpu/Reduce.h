// Lowers the reductions over lanes and warps.
#ifndef GEMS_PASSES_GPU_REDUCE_H
#define GEMS_PASSES_GPU_REDUCE_H

#include "dialect/Gems.h"
#include "passes/emit/Expr.h"

namespace gems {

constexpr int allLanes = -1;

/// A bit for each lane of the warp whose flag is set.
Value ballot(Value flag);

/// For each launch, a word that says which scratch buffer a thread used last.
using ReductionTurns = llvm::DenseMap<mlir::Operation *, Value>;

/// Each builds the op's results, in terms of gems.reduce_lanes and
/// gems.exchange.
Values lower(ReduceOp op, ReductionTurns &turns);
Values lower(ReduceLanesOp op);

} // namespace gems

#endif
