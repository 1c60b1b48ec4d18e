// What the two ways of sharing out a gems.tile_copy have in common.
#ifndef GEMS_PASSES_GPU_LOWERTILECOPIES_H
#define GEMS_PASSES_GPU_LOWERTILECOPIES_H

#include "dialect/Gems.h"
#include "passes/emit/Memory.h"

namespace gems {

/// The same place in the array and in its image.
struct Addresses {
  Value array, image;
};

/// One thread's evenly spaced places. It finds the first by division, and the
/// others by steps alone.
struct Walk {
  /// Calls `visit` with each step's number and place.
  void run(Addresses first, int unroll,
           llvm::function_ref<void(Value, Addresses)> visit) const;

  Value count, arrayStep, imageStep;
  /// What the steps count.
  Type arrayUnit = intType(8), imageUnit = intType(8);
};

/// This thread's number among those that copy.
Value getCopier(TileCopyOp op);

/// Each moves one element, or one vector of bytes, in the op's direction.
void moveElement(TileCopyOp op, Addresses at);
void moveVector(TileCopyOp op, Addresses at);

/// Constructs a `Plan` of `op` in the host code before `launch`.
template <typename Plan>
Plan planBefore(mlir::Operation *launch, TileCopyOp op) {
  const Emitter onHost(launch);
  return Plan(op);
}

/// Each builds the host's part before `launch`, and the thread's at the
/// emitter.
void copyElements(TileCopyOp op, mlir::Operation *launch);
void copyRuns(TileCopyOp op, mlir::Operation *launch);

} // namespace gems

#endif
