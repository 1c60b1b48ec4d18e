// The kernels of a backward pass through tiles.
//
// Lines that fit a tile, or the tiles of a cluster, take one kernel. For longer
// ones a first kernel records the summary of each tile, and a second turns
// those into each tile's ends.
#include "passes/Interfaces.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/GradientWalk.h"
#include "passes/scan/Tiling.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

namespace {

/// The operands of any of the ops.
struct Backward {
  Gradient gradient;
  Lines lines;
  Value reverse;
  /// Null for cumprod.
  Value initial = {}, initialOutput = {};
  /// Of segments, or null.
  Value offsets = {};
};

class TileGradient : Tiling {
public:
  TileGradient(const Backward &op, TileScanAttr strategy);
  void emitLaunches() const;

private:
  /// The maps over the threads before one and after it, and the summary of all.
  struct Scans {
    Affine before, after;
    Summary total;
  };

  static Needs getNeeds(const Backward &op, TileScanAttr strategy);
  Value getRecords(const Values &index) const;
  Ends open(const Values &index, Value exists) const;
  Scans scanBothWays(const Summary &mine, Value sharing, Value slots,
                     int warps) const;
  Ends enter(const Scans &scans, Ends outer) const;
  Ends spreadOverTile(const Summary &mine, Ends outer) const;
  GradientWalk startWalk(const Run &run, bool leavesMarks) const;
  void spoil(const Run &run) const;
  void recordTile() const;
  void linkTiles() const;
  void finishRun(const Tile &tile, Value chunk, const Run &run) const;
  void finishTile() const;

  const Gradient &gradient;
  std::optional<View> initial, initialOutput;
  const Slots summaries;
  /// Offsets in shared memory. Only the last kernel has marks.
  Value scratch, firstMark;
  Value records;
};

} // namespace

/// Of the kernel that links the tiles.
constexpr int linkWarps = 8;

Tiling::Needs TileGradient::getNeeds(const Backward &op,
                                     TileScanAttr strategy) {
  const int64_t bytes =
      Slots(getTypes(op.gradient.getIdentity().pack())).getBytes();
  const bool hasRecords = !strategy.getWholeLines();
  return {op.reverse,
          op.gradient.getGroupSize(),
          bytes,
          hasRecords,
          hasRecords ? bytes : 0,
          /*even=*/true,
          op.offsets,
          /*leastWidth=*/1};
}

TileGradient::TileGradient(const Backward &op, TileScanAttr strategy)
    : Tiling(op.lines, strategy, getNeeds(op, strategy)), gradient(op.gradient),
      summaries(getTypes(gradient.getIdentity().pack())) {
  if (op.initial) {
    initial = lines.arrange(op.initial);
    initialOutput = lines.arrange(op.initialOutput);
  }
  scratch = arena.reserve(2 * summaries.getBytes() * strategy.getWarps());
  firstMark =
      arena.reserve(GradientWalk::getMarkBytes(gradient, items, threads));
  planPace();
  if (hasRecords() || segments)
    records = prepareWorkspace(mostRecordBytes, i64(0));
}

Value TileGradient::getRecords(const Values &index) const {
  return advanceBytes(records,
                      lines.getNumber(index) * tiles[2] * summaries.getBytes());
}

/// The ends of a whole line.
Ends TileGradient::open(const Values &index, Value exists) const {
  const ScaledFormat &format = gradient.format;
  const Scaled none = getEmptySum(format);
  if (!initial)
    return {gradient.getIdentity().slope, none};
  auto read = [&] {
    const Value x = load(format.element, initial->getElement(index));
    return normalizeSum(readTerm(format, conj(format.widen(x)))).pack();
  };
  return {format.unpack(
              ifElse(exists & (initial->sizes[3] > 0), read, none.pack())),
          none};
}

/// For so many threads `sharing` some positions. Each of the block's `warps`
/// has two `slots`.
TileGradient::Scans TileGradient::scanBothWays(const Summary &mine,
                                               Value sharing, Value slots,
                                               int warps) const {
  const ScaledFormat &format = gradient.format;
  auto [before, forward] =
      getAffineCombiner(format, gradient.hasTerms, gradient.hasSegments)
          .scanGroup(mine.getForward().pack(), sharing, slots);
  const Value other = advanceBytes(slots, warps * summaries.getBytes());
  auto [after, backward] =
      getAffineCombiner(format, /*hasOffset=*/true, gradient.hasSegments)
          .scanGroup(mine.getBackward().pack(), sharing, other,
                     /*reverse=*/true);
  const Affine total = Affine::unpack(format, forward);
  return {Affine::unpack(format, before), Affine::unpack(format, after),
          Summary{total.slope, total.offset,
                  Affine::unpack(format, backward).offset, total.cut}
              .normalize()};
}

/// The ends of a thread's part, from those of all the positions.
Ends TileGradient::enter(const Scans &scans, Ends outer) const {
  return {gradient.advance(scans.before, outer.h),
          normalizeSum(scans.after(outer.r))};
}

/// The same for a thread of a tile. In a cluster, `outer` is the whole line's.
Ends TileGradient::spreadOverTile(const Summary &mine, Ends outer) const {
  const Scans inBlock =
      scanBothWays(mine, width, getShared(scratch), strategy.getWarps());
  if (hasCluster()) {
    const Summary theirs =
        gradient.unpack(cluster.gather(inBlock.total.pack()));
    const Scans all = scanBothWays(theirs, i32(cluster.blocks),
                                   getShared(scratch), strategy.getWarps());
    outer = Ends::unpack(gradient.format,
                         cluster.takeOwn(enter(all, outer).pack()));
  }
  return enter(inBlock, outer);
}

GradientWalk TileGradient::startWalk(const Run &run, bool leavesMarks) const {
  auto locate = [this, &run](size_t array, Value index, Value position) {
    return locateInGroup(run.at, array, index, position);
  };
  return {gradient,
          locate,
          run.count,
          run.segments,
          leavesMarks ? getShared(firstMark) : Value(),
          threads};
}

/// A NaN in h would miss the outputs that have no terms.
void TileGradient::spoil(const Run &run) const {
  const Number nan = Number::of(gradient.format.element, 0).map([](Value part) {
    return constant(part.getType(), NAN);
  });
  forEach({0, run.count}, [&](Value position) {
    store(nan.pack(),
          locateInGroup(run.at, lines.ins.size(), i32(0), position));
  });
}

void TileGradient::recordTile() const {
  auto [chunk, tile] = findTile(blockId());
  fetchOnlyTile(tile, blockId(), 1);
  const Images images = getImages(tile, getShared(i32(0)));
  const Value walker = getWalker();
  const Run run = getRun(tile, images, walker, i32(0));
  const Values mine =
      turn(startWalk(run, false).goAhead().pack(), walker, threadId());
  const Summary total = scanBothWays(gradient.unpack(mine), width,
                                     getShared(scratch), strategy.getWarps())
                            .total;
  const Line line = findLine(tile, threadId());
  ifThen(line.exists & eq(threadId() & (width - 1), 0), [&, chunk = chunk] {
    summaries.write(total.pack(), getRecords(line.index), chunk);
  });
}

/// Some threads share the records of a line. A tile's h takes the place of its
/// slope, and its r that of its `behind`.
void TileGradient::linkTiles() const {
  constexpr int blockThreads = linkWarps * warpSize;
  const Value count = toI32(tiles[2]);
  const Value sharing = floorPowerOfTwo(clamp(count / 2, 1, blockThreads));
  const Value bits = floorLog2(sharing), each = ceilDiv(count, sharing);
  const Value all = select(splits & (strips > 0), lines.getCount(), 0);

  auto emitThread = [&] {
    const Value number =
        (toI64(blockId()) * blockThreads + toI64(threadId())) >> toI64(bits);
    const Values index =
        splitIndex(number, Values(ArrayRef(lines.sizes).drop_back()));
    const Value exists = number < all, mine = getRecords(index);
    const Value from = min((threadId() & (sharing - 1)) * each, count);
    const Value to = select(exists, min(from + each, count), from);
    auto read = [&](Value tile) {
      return gradient.unpack(summaries.read(mine, tile));
    };
    const Values total =
        forEach({from, to}, gradient.getIdentity().pack(),
                [&](Value tile, const Values &sofar) {
                  return gradient.unpack(sofar).then(read(tile)).pack();
                });
    const Ends ends = enter(scanBothWays(gradient.unpack(total), sharing,
                                         getShared(i32(0)), linkWarps),
                            open(index, exists));
    forEach({from, to}, ends.r.pack(), [&](Value step, const Values &r) {
      const Value tile = to - 1 - (step - from);
      Summary record = read(tile);
      const Affine map = record.getBackward();
      record.behind = gradient.format.unpack(r);
      summaries.write(record.pack(), mine, tile);
      return normalizeSum(map(record.behind)).pack();
    });
    forEach({from, to}, ends.h.pack(), [&](Value tile, const Values &h) {
      Summary record = read(tile);
      const Affine map = record.getForward();
      record.slope = gradient.format.unpack(h);
      summaries.write(record.pack(), mine, tile);
      return gradient.advance(map, record.slope).pack();
    });
  };
  launch({ceilDiv(all * toI64(sharing), blockThreads), i64(blockThreads),
          i64(2 * summaries.getBytes() * linkWarps), blockThreads, 1, "link"},
         emitThread);
}

void TileGradient::finishRun(const Tile &tile, Value chunk,
                             const Run &run) const {
  const ScaledFormat &format = gradient.format;
  // The ends of the line that this thread has when the threads scan.
  const Line line = findLine(tile, run.round * threads + threadId());
  const Value isLinked = splits & i1(hasRecords());
  Ends outer = open(line.index, line.exists & ~isLinked);
  if (hasRecords())
    outer = Ends::unpack(
        format, ifElse(
                    line.exists & isLinked,
                    [&] {
                      const Summary record = gradient.unpack(
                          summaries.read(getRecords(line.index), chunk));
                      return Ends{record.slope, record.behind}.pack();
                    },
                    outer.pack()));

  GradientWalk walk = startWalk(run, true);
  const Summary mine = walk.goAhead();
  const Ends ends = Ends::unpack(
      format, ifElse(
                  isShared(),
                  [&] {
                    const Summary turned = gradient.unpack(
                        turn(mine.pack(), run.walker, threadId()));
                    return turn(spreadOverTile(turned, outer).pack(),
                                threadId(), run.walker);
                  },
                  outer.pack()));
  const Scaled r = walk.goBack(ends);
  if (segments)
    ifThen(run.segments.isSpoiled(), [&] { spoil(run); });
  if (initialOutput)
    ifThen(run.isFirst & eq(chunk, 0) & (initialOutput->sizes[3] > 0), [&] {
      store(gradient.plain.write(r), initialOutput->getElement(run.line.index));
    });
}

/// After a first kernel, the last tiles are the likeliest to be in the cache.
void TileGradient::finishTile() const {
  const int direction = hasRecords() ? -1 : 1;
  const Value number =
      hasRecords() ? toI32(strips * tiles[2]) - 1 - blockId() : blockId();
  auto [chunk, tile] = findTile(number);
  fetchOnlyTile(tile, number, direction);
  const Images images = getImages(tile, getShared(i32(0)));
  forEach({0, rounds}, [&, chunk = chunk, &tile = tile](Value round) {
    finishRun(tile, chunk, getRun(tile, images, getWalker(), round));
  });
  writeTile(tile, images);
}

void TileGradient::emitLaunches() const {
  const Value blocks = strips * tiles[2];
  if (hasRecords()) {
    launchTiles("record", select(splits, blocks, 0), firstMark,
                [&] { recordTile(); });
    linkTiles();
  }
  launchTiles(hasRecords() ? "finish" : "", blocks, arena.getBytes(),
              [&] { finishTile(); });
}

static ScaledFormat getFormat(Operation *op) {
  return getSumFormat(getElementTypeOrSelf(op->getOperand(0)),
                      getShapeClass(op).lookup("length").high);
}

static LogicalResult distribute(Operation *op, const Backward &operands) {
  const auto strategy = dyn_cast_if_present<TileScanAttr>(getStrategy(op));
  if (!strategy)
    return op->emitOpError("needs a tile_scan strategy to be distributed");
  if (failed(checkTileBytes(op, operands.lines, strategy)))
    return failure();
  TileGradient(operands, strategy).emitLaunches();
  return success();
}

template <typename Op>
static LogicalResult distributeProduct(Op op, Value offsets) {
  Backward operands{
      {getFormat(op), /*hasTerms=*/false, bool(offsets), op.getExclusive()},
      {{op.getInput(), op.getGradient()}, op.getOutput(), op.getAxis()},
      op.getReverse()};
  operands.offsets = offsets;
  return distribute(op, operands);
}

LogicalResult gems::distributeBackward(CumprodBackwardOp op) {
  return distributeProduct(op, /*offsets=*/{});
}

LogicalResult gems::distributeBackward(SegmentedCumprodBackwardOp op) {
  return distributeProduct(op, op.getOffsets());
}

LogicalResult gems::distributeBackward(LinearRecurrenceBackwardOp op) {
  return distribute(
      op, {{getFormat(op), /*hasTerms=*/true, /*hasSegments=*/false, i1(false)},
           {{op.getInput(), op.getTerms(), op.getGradient()},
            {op.getOutput(), op.getTermsOutput()},
            op.getAxis()},
           op.getReverse(),
           op.getInitial(),
           op.getInitialOutput()});
}
