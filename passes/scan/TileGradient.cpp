// The kernels of a backward pass through tiles.
//
// A thread walks its run twice: along the line for its summary, leaving a mark
// at each group, and then back, where a mark gives it the h before the group.
// Lines that fit a tile take one kernel. For longer ones a first kernel records
// the summary of each tile, and a second turns those into each tile's ends.
#include "passes/Interfaces.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Gradient.h"
#include "passes/scan/Tiling.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

namespace {

/// The operands of either op.
struct Backward {
  Gradient gradient;
  Lines lines;
  Value reverse;
  /// Null for cumprod.
  Value initial, initialOutput;
};

class TileGradient : Tiling {
public:
  TileGradient(const Backward &op, TileScanAttr strategy);
  void emitLaunches() const;

private:
  static Needs getNeeds(const Backward &op, TileScanAttr strategy);
  Values packMark(const Summary &summary, Value isTame) const;
  Value getRecords(const Values &index) const;
  Ends open(const Values &index, Value exists) const;
  std::pair<Ends, Summary> spread(const Summary &mine, Ends outer,
                                  Value sharing, Value slots, int warps) const;
  Summary walkAhead(const Values &at, Value count, bool leavesMarks) const;
  Scaled walkBack(const Values &at, Value count, Ends ends) const;
  void recordTile() const;
  void linkTiles() const;
  void finishRun(const Tile &tile, Value chunk, const Run &run) const;
  void finishTile() const;

  const Gradient &gradient;
  std::optional<View> initial, initialOutput;
  const Slots summaries, marks;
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
  const int64_t positions = getLeastPositions(bytes, op.lines.outBytes);
  return {op.reverse, op.gradient.getGroupSize(), bytes,
          strategy.getWholeLines() ? 0 : positions, /*even=*/true};
}

TileGradient::TileGradient(const Backward &op, TileScanAttr strategy)
    : Tiling(op.lines, strategy, getNeeds(op, strategy)), gradient(op.gradient),
      summaries(getTypes(gradient.getIdentity().pack())),
      marks(getTypes(packMark(gradient.getIdentity(), i1(true)))) {
  if (op.initial) {
    initial = lines.arrange(op.initial);
    initialOutput = lines.arrange(op.initialOutput);
  }
  scratch = arena.reserve(2 * summaries.getBytes() * strategy.getWarps());
  firstMark = arena.reserve(toI64(ceilDiv(items, gradient.getGroupSize())) *
                            (threads * marks.getBytes()));
  if (hasRecords())
    records = make<WorkspaceOp>(lines.getCount() *
                                ceilDiv(lines.getLength(), leastPositions) *
                                summaries.getBytes());
}

/// The map from a run's start to a group, and whether that group is tame.
Values TileGradient::packMark(const Summary &summary, Value isTame) const {
  return concat(Affine{round(summary.slope), round(summary.ahead)}.pack(),
                toI32(isTame));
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

/// For so many threads `sharing` some positions with these `outer` ends: the
/// ends of each thread's part, and the summary of all. Each of the block's
/// `warps` has two `slots`.
std::pair<Ends, Summary> TileGradient::spread(const Summary &mine, Ends outer,
                                              Value sharing, Value slots,
                                              int warps) const {
  const ScaledFormat &format = gradient.format;
  auto [before, forward] =
      getAffineCombiner(format, gradient.hasTerms)
          .scanGroup(mine.getForward().pack(), sharing, slots);
  const Value other = advanceBytes(slots, warps * summaries.getBytes());
  auto [after, backward] = getAffineCombiner(format, /*hasOffset=*/true)
                               .scanGroup(mine.getBackward().pack(), sharing,
                                          other, /*reverse=*/true);
  const Affine total = Affine::unpack(format, forward).normalize();
  return {{gradient.advance(Affine::unpack(format, before), outer.h),
           normalizeSum(Affine::unpack(format, after)(outer.r))},
          {total.slope, total.offset,
           normalizeSum(Affine::unpack(format, backward).offset)}};
}

Summary TileGradient::walkAhead(const Values &at, Value count,
                                bool leavesMarks) const {
  const int size = gradient.getGroupSize();
  auto take = [&](Value index, const Values &words) {
    auto locate = [&](size_t array, Value position) {
      return locateInGroup(at, array, index, position);
    };
    const Summary sofar = gradient.unpack(words);
    auto [group, isTame] =
        gradient.summarize({locate, min(count - index * size, size)});
    if (leavesMarks)
      marks.write(packMark(sofar, isTame), getShared(firstMark),
                  index * threads + threadId());
    return sofar.then(group).pack();
  };
  return gradient.unpack(
      forEach({0, ceilDiv(count, size)}, gradient.getIdentity().pack(), take));
}

Scaled TileGradient::walkBack(const Values &at, Value count, Ends ends) const {
  const ScaledFormat &plain = gradient.plain;
  const int size = gradient.getGroupSize();
  const Value groups = ceilDiv(count, size);
  const Scaled first = round(ends.h);
  auto take = [&](Value done, const Values &r) {
    const Value index = groups - 1 - done;
    auto locate = [&](size_t array, Value position) {
      return locateInGroup(at, array, index, position);
    };
    Values mark =
        marks.read(getShared(firstMark), index * threads + threadId());
    const Value isTame = ne(mark.pop_back_val(), 0);
    const Affine map = Affine::unpack(plain, mark);
    // A product of two normalised numbers is near enough to 1.
    const Scaled h =
        gradient.hasTerms ? gradient.advance(map, first) : map(first);
    return gradient
        .finish({locate, min(count - index * size, size)}, isTame,
                {h, plain.unpack(r)})
        .pack();
  };
  return plain.unpack(forEach({0, groups}, round(ends.r).pack(), take));
}

void TileGradient::recordTile() const {
  auto [chunk, tile] = findTile(blockId());
  fetchOnlyTile(tile, blockId(), 1);
  const Images images = getImages(tile, getShared(i32(0)));
  const Value walker = getWalker();
  const Run run = getRun(tile, images, walker, i32(0));
  const Values mine =
      turn(walkAhead(run.at, run.count, false).pack(), walker, threadId());
  const Summary identity = gradient.getIdentity();
  const Summary total =
      spread(gradient.unpack(mine), {identity.slope, identity.behind}, width,
             getShared(scratch), strategy.getWarps())
          .second;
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
  const Value all = select(strips > 0, lines.getCount(), 0);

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
    const Ends ends = spread(gradient.unpack(total), open(index, exists),
                             sharing, getShared(i32(0)), linkWarps)
                          .first;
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
  auto pack = [](Ends ends) { return concat(ends.h.pack(), ends.r.pack()); };
  auto unpack = [&](ArrayRef<Value> words) {
    return Ends{format.take(words), format.take(words)};
  };
  // The ends of the line that this thread has when the threads scan.
  const Line line = findLine(tile, run.round * threads + threadId());
  Ends outer = open(line.index, line.exists & i1(!hasRecords()));
  if (hasRecords())
    outer = unpack(ifElse(
        line.exists,
        [&] {
          const Summary record =
              gradient.unpack(summaries.read(getRecords(line.index), chunk));
          return pack({record.slope, record.behind});
        },
        pack(outer)));

  const Summary mine = walkAhead(run.at, run.count, true);
  const Ends ends = unpack(ifElse(
      isShared(),
      [&] {
        const Summary turned =
            gradient.unpack(turn(mine.pack(), run.walker, threadId()));
        return turn(pack(spread(turned, outer, width, getShared(scratch),
                                strategy.getWarps())
                             .first),
                    threadId(), run.walker);
      },
      pack(outer)));
  const Scaled r = walkBack(run.at, run.count, ends);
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
  forEach({0, getRounds()}, [&, chunk = chunk, &tile = tile](Value round) {
    finishRun(tile, chunk, getRun(tile, images, getWalker(), round));
  });
  writeTile(tile, images);
}

void TileGradient::emitLaunches() const {
  LaunchShape shape{strips * tiles[2], i64(threads), firstMark, threads,
                    strategy.getResident()};
  if (hasRecords()) {
    shape.name = "record";
    launch(shape, [&] { recordTile(); });
    linkTiles();
    shape.name = "finish";
  }
  shape.sharedBytes = arena.getBytes();
  launch(shape, [&] { finishTile(); });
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

LogicalResult gems::distributeBackward(CumprodBackwardOp op) {
  return distribute(
      op, {{getFormat(op), /*hasTerms=*/false, op.getExclusive()},
           {{op.getInput(), op.getGradient()}, op.getOutput(), op.getAxis()},
           op.getReverse(),
           /*initial=*/{},
           /*initialOutput=*/{}});
}

LogicalResult gems::distributeBackward(LinearRecurrenceBackwardOp op) {
  return distribute(op, {{getFormat(op), /*hasTerms=*/true, i1(false)},
                         {{op.getInput(), op.getTerms(), op.getGradient()},
                          {op.getOutput(), op.getTermsOutput()},
                          op.getAxis()},
                         op.getReverse(),
                         op.getInitial(),
                         op.getInitialOutput()});
}
