// What the scans' strategies tell the generic passes.
#include "passes/scan/Model.h"

using namespace mlir;
using namespace gems;

static LogicalResult checkRank(ScanOp op) {
  if (cast<MemRefType>(op.getInputs()[0].getType()).getRank() <= Lines::rank)
    return success();
  return op.emitOpError("can be compiled with at most ")
         << Lines::rank << " dimensions";
}

namespace {

template <typename Model, typename Attr>
struct ScanStrategy : Strategy::ExternalModel<Model, Attr> {
  bool serves(Attribute, Operation *op) const { return op->hasTrait<IsScan>(); }
};

struct Rows : ScanStrategy<Rows, RowScanAttr> {
  FailureOr<Fit> checkFit(Attribute, const Workload &, Diagnose) const {
    return Fit::Some;
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    if (failed(checkRank(cast<ScanOp>(op))))
      return failure();
    distributeRows(cast<ScanOp>(op), cast<RowScanAttr>(self));
    return success();
  }
};

struct Tiles : ScanStrategy<Tiles, TileScanAttr> {
  FailureOr<Fit> checkFit(Attribute self, const Workload &,
                          Diagnose diagnose) const {
    const auto tiles = cast<TileScanAttr>(self);
    if (tiles.getTileBytes() > mostSharedBytes)
      return diagnose() << "a tile exceeds the " << mostSharedBytes
                        << " bytes of shared memory";
    // Up to two buffers, each with up to as much again of padding.
    const int copies = tiles.getLookback() ? 2 : 4;
    const bool fits =
        int64_t{copies} * tiles.getTileBytes() <= leastSharedBytes;
    return fits && !tiles.getWholeLines() ? Fit::All : Fit::Some;
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    if (failed(checkRank(cast<ScanOp>(op))))
      return failure();
    return distributeTiles(cast<ScanOp>(op), cast<TileScanAttr>(self));
  }
};

} // namespace

void gems::attachScanStrategies(MLIRContext &context) {
  RowScanAttr::attachInterface<Rows>(context);
  TileScanAttr::attachInterface<Tiles>(context);
}
