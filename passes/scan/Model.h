// What an op that becomes a gems.scan tells the generic passes.
#ifndef GEMS_PASSES_SCAN_MODEL_H
#define GEMS_PASSES_SCAN_MODEL_H

#include "passes/Interfaces.h"
#include "passes/scan/Scan.h"

#include "mlir/IR/TypeUtilities.h"

namespace gems {

/// The features of a scan along `axis`, by its first input and output.
Features describeLines(Value input, Value output, int64_t axis);

/// For a Gems_AxisOp: a function of its name, from (input, output, exclusive,
/// reverse), with three independent dimensions and the scanned one last.
mlir::func::FuncOp buildAxisEntry(mlir::Operation *op);

/// The same for a recurrence, from (a, b, initial, output, reverse).
mlir::func::FuncOp buildAxisEntry(LinearRecurrenceOp op);

/// The same for segments, from (input, output, offsets, exclusive, reverse).
mlir::func::FuncOp buildAxisEntry(SegmentedCumprodOp op);

template <typename Op>
Features emitScanFeatures(Op op) {
  return describeLines(op.getInput(), op.getDpsInits()[0], op.getAxis());
}

template <typename Op>
struct TunedScan : TunedOp::ExternalModel<TunedScan<Op>, Op> {
  Type getRuleType(mlir::Operation *op) const {
    return mlir::getElementTypeOrSelf(llvm::cast<Op>(op).getDpsInits()[0]);
  }
  size_t getMostIndependentDims(mlir::Operation *) const {
    return Lines::rank - 1;
  }
  bool hasExactShape(mlir::Operation *op) const {
    return getShapeClass(op).lookup("length").isExact();
  }
  mlir::func::FuncOp buildEntry(mlir::Operation *op) const {
    return llvm::isa<BatchedOp>(op) ? buildAxisEntry(llvm::cast<Op>(op))
                                    : nullptr;
  }
};

template <typename Op, void (*EmitScan)(Op)>
mlir::LogicalResult decomposeScan(Op op) {
  if (!op.hasPureBufferSemantics() || !op.getStrategy())
    return op.emitOpError(
        "must be bufferized and have a strategy to be decomposed");
  EmitScan(op);
  return mlir::success();
}

/// Gives `Op` the scans' features, rules, size checks and entry. `EmitScan`
/// builds the gems.scan that stands for it.
template <typename Op, void (*EmitScan)(Op), auto CheckSizes = haveOneShape,
          Features (*EmitFeatures)(Op) = emitScanFeatures<Op>>
void attachScanModel(mlir::MLIRContext &context) {
  Op::template attachInterface<TunedScan<Op>, Guarded<Op, CheckSizes>,
                               Classified<Op, EmitFeatures>,
                               Decomposed<Op, decomposeScan<Op, EmitScan>>>(
      context);
}

/// Reports an op whose arrays have more dimensions than Lines.
mlir::LogicalResult checkLineRank(mlir::Operation *op);

void attachScanStrategies(mlir::MLIRContext &context);

} // namespace gems

#endif
