// What the passes do to a scan, and what its distributions share.
#ifndef GEMS_PASSES_SCAN_SCAN_H
#define GEMS_PASSES_SCAN_SCAN_H

#include "dialect/Gems.h"
#include "passes/emit/Memory.h"

namespace gems {

/// Each builds the gems.scan that stands for `op`.
void emitScan(CumprodOp op);
void emitScan(CumprodSplitOp op);
void emitScan(CumprodBackwardOp op);

/// Builds the regions of `scan` that join and normalise states.
void fillCombiner(
    ScanOp scan,
    llvm::function_ref<Values(const Values &, const Values &)> combine,
    llvm::function_ref<Values(Values)> normalize);

/// Each builds the host code and the launch for `op`, and leaves `op` in place.
void distributeRows(ScanOp op, RowScanAttr strategy);
mlir::LogicalResult distributeTiles(ScanOp op, TileScanAttr strategy);

/// A tile holds at least this many positions of all the arrays.
constexpr int leastTilePositions = 16;

/// Each builds shuffles, barriers and atomics, and returns the op's results.
Values lowerCooperative(GroupScanOp op);
Values lowerCooperative(LookbackOp op);
Values lowerCooperative(ClaimTileOp op);

/// A scan's arrays, with three independent dimensions and the scanned one last.
struct Lines {
  static constexpr int rank = 4;
  explicit Lines(ScanOp op);
  Lines(const Lines &) = delete;
  Value getCount() const { return sizes[0] * sizes[1] * sizes[2]; }
  Value getLength() const { return sizes[3]; }

  /// The inputs, then the outputs.
  llvm::SmallVector<View, 2> arrays;
  llvm::ArrayRef<View> ins, outs;
  Values sizes;
  /// What one position takes in all inputs, and in all outputs.
  int64_t inBytes = 0, outBytes = 0;
};

/// Builds the outputs of consecutive positions.
class Writer {
public:
  /// `exclusive` is the op's, or a constant where a branch has decided it.
  Writer(ScanOp op, Value exclusive)
      : op(op), exclusive(exclusive),
        takesElements(op.getWrite().getNumArguments() >
                      op.getIdentity().size()) {}

  /// What a position must know of the `state` before it, for an exclusive scan.
  Values remember(const Values &state) const;
  /// The outputs for these `elements`, which led to `state`. Updates `memory`.
  Values write(const Values &state, const Values &elements,
               Values &memory) const;

private:
  mutable ScanOp op;
  Value exclusive;
  bool takesElements;
};

/// Inlines the regions of an op that combines states.
class Combiner {
public:
  template <typename Op>
  explicit Combiner(Op op)
      : unit(op.getIdentity()), combineRegion(op.getCombine()),
        normalizeRegion(op.getNormalize()) {}

  Values identity() const;
  Values combine(const Values &earlier, const Values &later) const;
  Values normalize(const Values &state) const;
  llvm::SmallVector<Type> getStateTypes() const;

  /// The bytes of a state in shared memory, and accesses to slot `index`.
  int64_t getSlotBytes() const { return 8 * static_cast<int64_t>(unit.size()); }
  Values read(Value slots, Value index) const;
  void write(const Values &state, Value slots, Value index) const;

  /// A gems.group_scan: the state before this thread, and the group's total.
  std::pair<Values, Values> scanGroup(const Values &state, Value width,
                                      Value scratch) const;
  /// Builds another op with this identity and these regions.
  template <typename Op, typename... Args>
  Values makeOp(Args &&...args) const {
    Op op = make<Op>(std::forward<Args>(args)..., unit);
    copyRegions(op.getCombine(), op.getNormalize());
    return op.getResults();
  }

private:
  void copyRegions(mlir::Region &combine, mlir::Region &normalize) const;

  mlir::ArrayAttr unit;
  mlir::Region &combineRegion, &normalizeRegion;
};

} // namespace gems

#endif
