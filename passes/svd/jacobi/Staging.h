// Moves small matrices between global and shared memory, so that global
// accesses coalesce whatever the strides.
#ifndef GEMS_PASSES_SVD_JACOBI_STAGING_H
#define GEMS_PASSES_SVD_JACOBI_STAGING_H

#include "passes/emit/Memory.h"

namespace gems {

/// Column-major panels, one after another. The strides are i32.
struct PanelStrides {
  Value column, matrix;
};

/// A thread keeps to one position in the matrices and steps through the batch,
/// so it splits an index once, not once an element.
class StagedCopy {
public:
  /// On the host, for a view of (batch, rows, columns) and a team of `threads`
  /// that holds at most `matrices`.
  StagedCopy(const View &view, Type staged, PanelStrides panels, Value threads,
             Value matrices);

  /// Calls `move` with the global and the shared address of each element of
  /// `count` matrices from number `first` on.
  void forEachElement(Value thread, Value first, Value count, Value shared,
                      llvm::function_ref<void(Value, Value)> move) const;

private:
  void forEachOfOne(Value thread, Value matrix, Value shared,
                    llvm::function_ref<void(Value, Value)> move) const;

  View view;
  Type staged;
  Value threads, matrices, matrixStride;
  /// Along and across the dimension that is adjacent in global memory.
  Value fastStride, slowStride;
  Value size, matricesAtOnce, linesAtOnce, slots, globalStep, sharedStep;
  Divider byMatrix, byMatricesAtOnce, byLinesAtOnce, byFastSize;
};

} // namespace gems

#endif
