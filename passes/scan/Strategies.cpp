// What the scans' strategies tell the generic passes and the tuner.
#include "dialect/Elements.h"
#include "passes/scan/Model.h"

using namespace mlir;
using namespace gems;

constexpr int64_t kibibyte = 1024, mebibyte = 1024 * kibibyte;
/// The steps of `ahead_bytes`.
constexpr int64_t distances[] = {0, mebibyte, 2 * mebibyte, 4 * mebibyte,
                                 6 * mebibyte};
/// The steps of `pace`.
constexpr int64_t paces[] = {12, 16, 19, 22, 28, 36, 48};
/// What the driver adds to the shared memory of each block.
constexpr int64_t reservedBytes = kibibyte;

static bool needsTiles(Operation *op) {
  return op->getName().hasInterface<DistributableOp>() ||
         isa<SegmentedCumprodOp>(op);
}

/// Reports a gems.scan that has more than a strategy can do.
static LogicalResult checkScan(ScanOp op, bool takesOffsets, bool takesSums) {
  if (op.getOffsets() && !takesOffsets)
    return op.emitOpError("needs a tile_scan strategy for its segments");
  if (!op.getSums().empty() && !takesSums)
    return op.emitOpError(
        "needs a column_scan that gives each line to one block for its sums");
  return checkLineRank(op);
}

static LogicalResult checkCluster(int blocks, const Workload &workload,
                                  Diagnose diagnose) {
  if (blocks > 1 && !workload.target.hasClusters())
    return diagnose() << "clusters need a target of architecture 90 or later";
  return success();
}

/// Of the ascending `steps`, the nearest below `value` and the nearest above.
static SmallVector<int64_t> getBeside(int64_t value, ArrayRef<int64_t> steps) {
  const auto [first, last] =
      std::equal_range(steps.begin(), steps.end(), value);
  SmallVector<int64_t> found;
  if (first != steps.begin())
    found.push_back(*std::prev(first));
  if (last != steps.end())
    found.push_back(*last);
  return found;
}

/// Sizes near `tile`: first those with which some blocks just fill a
/// multiprocessor's shared memory, then plain ratios that differ from them.
static SmallVector<int64_t> getTileSteps(int64_t tile, int64_t buffers) {
  // Padding takes about 3%.
  constexpr double usable = 0.97;
  SmallVector<int64_t> filling;
  for (const double blocks : {6, 4, 3, 2}) {
    const auto room = static_cast<int64_t>(
        (mostSharedBytes / blocks - reservedBytes) * usable);
    filling.push_back(room / buffers / kibibyte * kibibyte);
  }
  SmallVector<int64_t> sizes =
      llvm::filter_to_vector(getBeside(tile, filling), [&](int64_t size) {
        return tile < 2 * size && size < 2 * tile;
      });
  for (const double ratio : {4.0 / 3, 0.75, 2.0, 0.5}) {
    const int64_t size =
        std::llrint(static_cast<double>(tile) * ratio / kibibyte) * kibibyte;
    if (llvm::all_of(sizes, [&](int64_t other) {
          return 8 * std::abs(size - other) > size;
        }))
      sizes.push_back(size);
  }
  return sizes;
}

namespace {

/// What proposals are for: the least of a workload.
struct Problem {
  explicit Problem(const Workload &workload)
      : length(std::max<int64_t>(workload.shapes.lookup("length").low, 1)),
        elementBytes(getByteSize(workload.element)),
        hasUnitStride(workload.shapes.lookup("unit_stride").low == 1) {
    const int64_t bytes = workload.shapes.lookup("bytes").low;
    lines = bytes / elementBytes / length;
    // Prefetching pays only where the array is far larger than the cache.
    if (bytes > 16 * mebibyte)
      aheadBytes.push_back(4 * mebibyte);
  }

  int64_t lines, length, elementBytes;
  bool hasUnitStride;
  /// The distances that are worth trying.
  SmallVector<int64_t> aheadBytes{0};
};

template <typename Model, typename Attr>
struct ScanStrategy : Strategy::ExternalModel<Model, Attr> {
  bool serves(Attribute, Operation *op) const { return isFor(op); }
  static bool isFor(Operation *op) {
    return op->hasTrait<IsScan>() &&
           (std::is_same_v<Attr, TileScanAttr> || !needsTiles(op));
  }

  static Drafts propose(Operation *op, const Workload &workload) {
    return isFor(op) ? Model::proposeFor(Problem(workload)) : Drafts();
  }
  static Drafts proposeFor(const Problem &) { return {}; }
};

struct Rows : ScanStrategy<Rows, RowScanAttr> {
  FailureOr<Fit> checkFit(Attribute, const Workload &, Diagnose) const {
    return Fit::Some;
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    if (failed(checkScan(cast<ScanOp>(op), false, false)))
      return failure();
    distributeRows(cast<ScanOp>(op), cast<RowScanAttr>(self));
    return success();
  }

  Drafts getNeighbours(Attribute self, ShapeClassAttr) const {
    constexpr int64_t mostItems = 32;
    const auto present = cast<RowScanAttr>(self);
    const int64_t length = int64_t{present.getItems()} * present.getWidth();
    SmallVector<int64_t> widths{present.getWidth()}, counts{present.getWarps()};
    widths.append(getDoubleAndHalf(widths[0], mostWarpsInBlock * warpSize));
    counts.append(getDoubleAndHalf(counts[0], mostWarpsInBlock));
    Drafts drafts;
    for (const int64_t width : widths)
      for (const int64_t warps : counts)
        if (length % width == 0 && length / width <= mostItems &&
            width <= warps * warpSize)
          drafts.push_back(withWarps(present, warps)
                               .with("items", length / width)
                               .with("width", width));
    for (const int64_t ahead : getBeside(present.getAheadBytes(), distances))
      drafts.push_back(Draft(self).with("ahead_bytes", ahead));
    return drafts;
  }

  static Drafts proposeFor(const Problem &scan) {
    constexpr int64_t mostWidth = 512;
    Drafts drafts;
    for (const int64_t items : {2, 4, 8, 16}) {
      if (!scan.hasUnitStride || scan.length > items * mostWidth)
        continue;
      const auto width = static_cast<int64_t>(
          llvm::PowerOf2Ceil(llvm::divideCeil(scan.length, items)));
      for (const int64_t ahead : scan.aheadBytes)
        drafts.push_back(
            Draft::of<RowScanAttr>()
                .with("items", std::min(items, scan.length))
                .with("width", width)
                .with("warps", std::max<int64_t>(width / warpSize, 4))
                .with("ahead_bytes", ahead));
    }
    return drafts;
  }
};

struct Columns : ScanStrategy<Columns, ColumnScanAttr> {
  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    if (failed(checkCluster(cast<ColumnScanAttr>(self).getCluster(), workload,
                            diagnose)))
      return failure();
    return Fit::Some;
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    const auto columns = cast<ColumnScanAttr>(self);
    if (failed(checkScan(cast<ScanOp>(op), false,
                         !columns.getSplit() && columns.getCluster() == 1)))
      return failure();
    distributeColumns(cast<ScanOp>(op), columns);
    return success();
  }

  Drafts getNeighbours(Attribute self, ShapeClassAttr) const {
    const auto present = cast<ColumnScanAttr>(self);
    const Draft same(self);
    Drafts drafts;
    for (const int64_t count :
         getDoubleAndHalf(present.getWarps(), mostWarpsInBlock))
      drafts.push_back(withWarps(present, count));
    for (const int64_t items : getDoubleAndHalf(present.getItems(), 32))
      drafts.push_back(same.with("items", items));
    for (const int64_t run : getDoubleAndHalf(present.getRunBytes(), 1024))
      drafts.push_back(same.with("run_bytes", run));
    if (!present.getWholeLines())
      for (const int64_t blocks : getDoubleAndHalf(present.getBlocks(), 64))
        drafts.push_back(same.with("blocks", blocks));
    return drafts;
  }

  static Drafts proposeFor(const Problem &scan) {
    if (scan.hasUnitStride)
      return {};
    return {Draft::of<ColumnScanAttr>()
                .with("items", scan.elementBytes > 4 ? 8 : 16)
                .with("split", "true")};
  }
};

struct Tiles : ScanStrategy<Tiles, TileScanAttr> {
  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    const auto tiles = cast<TileScanAttr>(self);
    if (failed(checkCluster(tiles.getCluster(), workload, diagnose)))
      return failure();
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
    if (failed(checkScan(cast<ScanOp>(op), true, false)))
      return failure();
    return distributeTiles(cast<ScanOp>(op), cast<TileScanAttr>(self));
  }

  Drafts getNeighbours(Attribute self, ShapeClassAttr shapes) const {
    const auto present = cast<TileScanAttr>(self);
    const int64_t warps = present.getWarps(), tile = present.getTileBytes();
    const bool takesOneTile = present.getLookback() || present.getWholeLines();
    const int64_t buffers = takesOneTile ? 1 : 2;
    Drafts drafts;
    auto addIfHeld = [&](int64_t count, int64_t size) {
      if (size >= kibibyte && size * buffers < mostSharedBytes)
        drafts.push_back(withWarps(present, count).with("tile_bytes", size));
    };
    for (const int64_t size : getTileSteps(tile, buffers))
      addIfHeld(warps, size);
    for (const int64_t count : getDoubleAndHalf(warps, mostWarpsInBlock)) {
      addIfHeld(count, tile);
      addIfHeld(count, tile * count / warps);
    }

    const Draft same(self);
    if (shapes.lookup("unit_stride").low == 0)
      for (const int64_t run : getDoubleAndHalf(present.getRunBytes(), 1024))
        drafts.push_back(same.with("run_bytes", run));
    if (takesOneTile)
      for (const int64_t ahead : getBeside(present.getAheadBytes(), distances))
        drafts.push_back(same.with("ahead_bytes", ahead));
    if (present.getPace() > 0)
      for (const int64_t pace : getBeside(present.getPace(), paces))
        drafts.push_back(same.with("pace", pace));
    // No limit on the registers, or as many blocks as the tiles allow while a
    // thread keeps 64.
    constexpr int64_t leanThreads = 1024;
    const int64_t blocks =
        std::min(mostSharedBytes / (tile * buffers + reservedBytes),
                 leanThreads / (warps * warpSize));
    drafts.push_back(same.with("resident", 1));
    drafts.push_back(same.with("resident", std::max<int64_t>(blocks, 1)));
    return drafts;
  }

  static Drafts proposeFor(const Problem &scan) {
    struct Geometry {
      int64_t warps, tileBytes;
      Draft draft() const {
        return Draft::of<TileScanAttr>()
            .with("warps", warps)
            .with("tile_bytes", tileBytes);
      }
    };
    constexpr Geometry small[] = {
        {2, 8192}, {2, 16384}, {4, 16384}, {8, 32768}};
    constexpr Geometry large[] = {
        {4, 32768}, {4, 55296}, {8, 55296}, {8, 73728}};
    // A block that walks has a line to itself, so longer lines need more lines
    // to be worth it: at 2^18 elements, one for each multiprocessor of an H100.
    const bool mayWalk = static_cast<double>(scan.lines) * (1 << 18) >=
                         static_cast<double>(scan.length) * 132;
    Drafts drafts;
    for (const Geometry &block : small) {
      if (scan.length <= block.tileBytes / scan.elementBytes)
        drafts.push_back(block.draft()
                             .with("whole_lines", "true")
                             .with("ahead_bytes", scan.aheadBytes.back()));
      if (block.warps > 2 && mayWalk)
        drafts.push_back(block.draft());
    }
    if (scan.length >= 4096)
      for (const Geometry &block : large)
        for (const int64_t ahead : scan.aheadBytes)
          drafts.push_back(block.draft()
                               .with("lookback", "true")
                               .with("ahead_bytes", 2 * ahead));
    // A chain needs the tiles of so many lines to fill the time of a link.
    constexpr int64_t leastChainedLines = 64;
    if (scan.length >= 1024 && scan.lines >= leastChainedLines)
      drafts.push_back(
          large[0].draft().with("lookback", "true").with("chain", "true"));
    return drafts;
  }
};

} // namespace

void gems::attachScanStrategies(MLIRContext &context) {
  RowScanAttr::attachInterface<Rows>(context);
  ColumnScanAttr::attachInterface<Columns>(context);
  TileScanAttr::attachInterface<Tiles>(context);
}
