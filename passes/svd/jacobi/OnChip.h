// The arrays that fusion keeps on chip, and the linalg ops that work on them.
#ifndef GEMS_PASSES_SVD_JACOBI_ONCHIP_H
#define GEMS_PASSES_SVD_JACOBI_ONCHIP_H

#include "passes/svd/jacobi/Completion.h"
#include "passes/svd/jacobi/Panels.h"

namespace gems {

/// Each memref.alloca of a gems.each_matrix is a column-major panel for each
/// matrix: in shared memory, or in registers if only one thread ever sees it.
class OnChip {
public:
  using Views = llvm::function_ref<const View &(Value slice)>;

  /// On the host. An array that the SVD uses gets a panel of `svdStrides`.
  /// `teamMatrices` is i32.
  OnChip(EachMatrixOp loop, Views getView, PanelStrides svdStrides,
         Value teamMatrices, int teams, Arena &shared);

  /// At the start of the kernel.
  void setPlace(const MatrixPlace &where);

  /// Whether `slice` is a memref.alloca, or the transpose of one.
  static bool holds(Value slice);
  /// Whether nothing reads what a gems.store writes to `slice`.
  static bool isUnread(Value slice);
  /// The panel of this thread's matrix, as the SVD sees `slice`.
  Panel getPanel(Value slice) const;

  /// Builds a linalg op, or a memref.copy to global memory.
  void emit(mlir::Operation *op) const;

private:
  struct Array {
    Type element;
    PanelStrides strides;
    /// Whether the panel holds the transpose.
    bool isTurned = false;
    /// Null for an array in registers.
    Value offset;
    /// The panels of the team, and the one of this thread's matrix.
    Value teamData, data;
  };

  Value getElement(Value slice, const Values &indices) const;
  void emitLoops(mlir::Operation *any) const;

  llvm::MapVector<Value, Array> arrays;
  llvm::DenseMap<Value, View> globals;
  Value teamMatrices;
  MatrixPlace place;
};

} // namespace gems

#endif
