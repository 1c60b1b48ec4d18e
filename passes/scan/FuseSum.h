// Recognises a linalg op that sums along a scan's dimension.
#ifndef GEMS_PASSES_SCAN_FUSESUM_H
#define GEMS_PASSES_SCAN_FUSESUM_H

#include "passes/scan/Scan.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace gems {

/// The op's loops are the scan's dimensions, and perhaps a short one more,
/// whose indices are the channels: the colours of a ray, say. Each channel
/// becomes a sum of the gems.scan.
class LineSum {
public:
  /// None unless `op` is such a sum of an output of `scan`, and the lines are
  /// many enough that no block needs another's help.
  static std::optional<LineSum> match(ScanOp scan, mlir::linalg::LinalgOp op);

  int64_t getChannelCount() const { return channelCount; }
  /// Builds views of an operand with the scan's dimensions: one for each
  /// channel, or one for all.
  Values align(mlir::OpOperand &operand) const;
  /// The op that fills the output with zeros just before, or null.
  mlir::Operation *findZeroFill() const;
  /// One that can sum, in place of the scan's own, for these `inputs`.
  mlir::Attribute getStrategy(mlir::ValueRange inputs) const;

private:
  LineSum(ScanOp scan, mlir::linalg::LinalgOp op, mlir::AffineMap loops)
      : scan(scan), op(op), loops(loops) {}

  mutable ScanOp scan;
  mutable mlir::linalg::LinalgOp op;
  /// The loop of each of the scan's dimensions.
  mlir::AffineMap loops;
  int64_t channelCount = 1;
};

} // namespace gems

#endif
