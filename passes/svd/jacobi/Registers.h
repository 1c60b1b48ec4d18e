// The distribution with the matrix in registers: by thread, lanes or block.
//
// A thread holds a few columns, and of each a vector of rows. Columns move only
// between the lanes of a warp; rows may span warps, because only the partial
// sums of an inner product then cross them.
#ifndef GEMS_PASSES_SVD_JACOBI_REGISTERS_H
#define GEMS_PASSES_SVD_JACOBI_REGISTERS_H

#include "passes/svd/jacobi/OnChip.h"
#include "passes/svd/jacobi/RegisterLayout.h"

namespace gems {

/// A tensor is one value for each of the thread's columns.
class InRegisters : public Distribution {
public:
  InRegisters(EachMatrixOp loop, const RegisterLayout &layout);
  mlir::LogicalResult emitLaunch(int residentBlocks);

protected:
  /// Columns to store, with the operands of gems.store.
  struct Sorted {
    Value value, order, rank, valid;
    /// Whether columns are seldom missing.
    bool isMostlyWhole = false;
  };

  /// For a warp whose lanes share out `count` matrices, with these panels.
  void placeInWarp(Value firstMatrix, Value count, Value panels);
  /// With `isLower`, only the lower triangle is read.
  Values readColumns(const Panel &source, bool isLower = false) const;
  /// Writes `wanted` columns, conjugated if that is given and set.
  void fillPanel(const Sorted &sorted, const Panel &target, Value wanted,
                 Value conjugate);
  /// Copies the team's panels, which hold `tensor`, to the batch of `slice`.
  void copyOut(Value tensor, Value slice, Value conjugate);
  mlir::LogicalResult emitOther(mlir::Operation *op) override;

  // From the host, as i32. A team is the warp or block that copies matrices
  // together.
  Value teamMatrices;
  PanelStrides strides;
  Arena shared;

  MatrixPlace place;
  /// False for lanes past the last matrix of their warp. They keep step on
  /// zeros, and touch no memory.
  Value active;
  Panel panel;

private:
  using Pairs = llvm::SmallVector<std::pair<int64_t, int64_t>>;

  bool spansWarps() const { return layout.scope == Scope::Block; }
  void planSharedMemory();
  void placeThread();
  void placeLane(Value panels);
  Panel getPanel(Type held) const;
  TileCopy getCopy(Value slice, Value tensor) const;
  Value getColumn(int64_t slot) const { return slot * lanes + columnLane; }
  Value getLane(Value inColumns) const;
  Value getRow(int64_t slot, int64_t slots) const;
  Values reduceOverColumns(const Values &values) const;
  void rotatePairs(SweepOp op, const Pairs &pairs, Values &state);
  void writeColumns(const Sorted &sorted, const Panel &target, Value conjugate);

  Values emit(LoadOp op) override;
  Values emit(IdentityOp op) override;
  Values emit(SortOrderOp op) override;
  Values emit(AgreeOp op) override;
  void emit(StoreOp op) override;
  llvm::SmallVector<Values> emit(EachColumnOp op) override;
  llvm::SmallVector<Values> emit(SweepOp op) override;
  Values emitOnColumns(mlir::Operation *op, const Values &operands) override {
    return cloneOnVectors(op, operands);
  }
  Group getColumnGroup() override;

  const RegisterLayout layout;

  // From the host, as i32.
  Value lanes, warps;
  Divider byGroupLanes;
  std::optional<OnChip> onChip;
  Values scratchOffsets;

  // This thread's place.
  Value columnLane, rowLane, rowWarp;
  Value teamPanels;
};

} // namespace gems

#endif
