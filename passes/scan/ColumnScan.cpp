// The distribution of a scan that reads any lines into registers.
//
// A block has some lines, and `width` threads for each. In a step, a thread
// takes `items` consecutive positions. A chunk is the steps of one block.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Scan.h"

using namespace mlir;
using namespace gems;

namespace {

class ColumnScan {
public:
  ColumnScan(ScanOp op, ColumnScanAttr strategy);
  void emitLaunches() const;

private:
  /// A thread's work, on the device.
  struct Share {
    /// As i32. The walker is the thread's number when the threads scan.
    Value line, exists, chunk, segment, walker;
    Values index;
    /// The address of the line's first element in each array.
    Values origins;
  };

  Share getShare() const;
  using Visit = function_ref<void(int item, const Values &at, Value exists)>;
  void visitItems(const Share &share, size_t from, size_t to, Value first,
                  Value end, Visit visit) const;
  Values loadItems(const Share &share, Value first, Value end) const;
  std::pair<Values, Values> scanThreads(const Share &share,
                                        const Values &mine) const;
  Values gatherRecords(const Share &share) const;
  Values takeStep(const Share &share, Value first, Value end,
                  const Values &loaded, const Values &carry, bool writes) const;
  void emitBlock(bool writes) const;

  mutable ScanOp op;
  ColumnScanAttr strategy;
  const Lines lines;
  const Combiner combiner;
  const Seed seed;
  const int threads, items;
  /// The arrays, with a reverse line turned round.
  SmallVector<View, 2> views;
  /// As i32.
  Value count, width, widthBits, lineBits, chunks;
  /// Whether adjacent threads take adjacent lines, and if they must then turn.
  Value across, turns;
  /// As i64: the blocks of a chunk, and the positions of a step and a chunk.
  Value strips, stepLength, chunkLength;
  Divider byStrips, byInner, byMiddle;
  Value scratch, sharedBytes, records;
};

} // namespace

/// Several inputs share the registers that hold two steps.
static int countItems(ColumnScanAttr strategy, const Lines &lines) {
  const size_t shares = strategy.getWholeLines() ? 1 : lines.ins.size();
  return static_cast<int>(llvm::divideCeil(strategy.getItems(), shares));
}

ColumnScan::ColumnScan(ScanOp op, ColumnScanAttr strategy)
    : op(op), strategy(strategy), lines(op), combiner(op), seed(op, lines),
      threads(strategy.getWarps() * warpSize),
      items(countItems(strategy, lines)), views(lines.arrays) {
  const Value length = lines.getLength(), all = lines.getCount();
  make<RequireOp>(all <= mostBlocks - threads);
  count = toI32(all);
  for (View &view : views) {
    Value &stride = view.strides[3];
    view.address = advance(view.address, view.element,
                           select(op.getReverse(), (length - 1) * stride, 0));
    stride = select(op.getReverse(), -stride, stride);
  }

  const View &out = lines.outs[0];
  across = (lines.sizes[2] > 1) & (abs(out.strides[2]) < abs(out.strides[3]));
  const int64_t run = std::clamp<int64_t>(
      strategy.getRunBytes() / getByteSize(out.element), 1, threads);
  const Value together =
      select(across, ceilPowerOfTwo(clamp(lines.sizes[2], 1, run)), 1);
  const Value runs = max(ceilDiv(length, items), 1);
  const Value fullGrid =
      make<DeviceLimitOp>(Limit::Multiprocessors).getValue() *
      strategy.getBlocks();
  Value wide = ceilPowerOfTwo(min(runs, threads / together));
  if (strategy.getWholeLines())
    make<RequireOp>(runs <= wide);
  else
    wide = floorPowerOfTwo(clamp(fullGrid * threads / max(all, 1), 1, wide));
  width = toI32(wide);
  widthBits = floorLog2(width);
  lineBits = floorLog2(threads / width);
  turns = across & (width > 1) & (width < threads);
  strips = select(length > 0, ceilDiv(all * wide, threads), 0);

  const Value allSteps = ceilDiv(runs, wide);
  const Value wanted = strategy.getSplit()
                           ? clamp(fullGrid / max(strips, 1), 1, allSteps)
                           : i64(1);
  const Value chunkSteps = ceilDiv(allSteps, wanted);
  stepLength = wide * items;
  chunkLength = chunkSteps * stepLength;
  chunks = strategy.getSplit() ? toI32(ceilDiv(allSteps, chunkSteps)) : i32(1);
  byStrips = Divider(strips);
  byInner = Divider(lines.sizes[2]);
  byMiddle = Divider(lines.sizes[1]);

  const int64_t slotBytes = combiner.getSlotBytes();
  Arena arena;
  arena.reserve(getTurnBytes(turns, threads, widthBits, slotBytes));
  scratch = arena.reserve(strategy.getWarps() * slotBytes);
  sharedBytes = arena.getBytes();
  // Lines are split only when a block has the fewest that it may.
  if (strategy.getSplit())
    records = make<WorkspaceOp>(min(fullGrid * run, all * runs) * slotBytes);
}

ColumnScan::Share ColumnScan::getShare() const {
  Share share;
  Value strip = blockId();
  share.chunk = i32(0);
  if (strategy.getSplit())
    std::tie(share.chunk, strip) = byStrips(strip);
  const Value thread = threadId();
  const Value inBlock =
      select(across, thread & ((1 << lineBits) - 1), thread >> widthBits);
  share.segment = select(across, thread >> lineBits, thread & (width - 1));
  share.walker = (inBlock << widthBits) + share.segment;
  share.line = (strip << lineBits) + inBlock;
  share.exists = share.line < count;
  auto [outer, inner] = byInner(share.line);
  auto [outermost, middle] = byMiddle(outer);
  share.index = {outermost, middle, inner};
  for (const View &view : views)
    share.origins.push_back(view.getElement(share.index));
  return share;
}

/// Visits each item from position `first` on, with its address in the arrays
/// [from, to) and whether it lies before `end`. A branch for full runs would
/// save instructions, but makes the kernel a third slower.
void ColumnScan::visitItems(const Share &share, size_t from, size_t to,
                            Value first, Value end, Visit visit) const {
  const Value held =
      select(share.exists, toI32(clamp(end - first, 0, items)), 0);
  Values at(ArrayRef(share.origins).slice(from, to - from));
  for (const int item : llvm::seq(items)) {
    for (auto [address, view] : llvm::zip(at, ArrayRef(views).drop_front(from)))
      address = advance(address, view.element,
                        item == 0 ? first * view.strides[3] : view.strides[3]);
    visit(item, at, item < held);
  }
}

/// The elements of each item in turn. What follows the end of a line affects no
/// result, so it needs no mask.
Values ColumnScan::loadItems(const Share &share, Value first, Value end) const {
  const Values zeros = llvm::map_to_vector(lines.ins, [](const View &in) {
    return Number::of(getStorageType(in.element), 0).pack();
  });
  Values loaded;
  visitItems(share, 0, zeros.size(), first, end,
             [&](int, const Values &at, Value exists) {
               auto loadEach = [&] {
                 Values elements;
                 for (auto [in, address] : llvm::zip_equal(lines.ins, at))
                   elements.push_back(load(in.element, address));
                 return elements;
               };
               loaded.append(ifElse(exists, loadEach, zeros));
             });
  return loaded;
}

/// Turns, and gives the state before this thread and the total of its line.
std::pair<Values, Values> ColumnScan::scanThreads(const Share &share,
                                                  const Values &mine) const {
  const Turn turn{turns, widthBits, getShared(i32(0)), combiner.getSlotBytes()};
  return combiner.scanGroup(turn(mine, share.walker, threadId()), width,
                            getShared(scratch));
}

/// The state before this chunk, from the totals of the earlier ones.
Values ColumnScan::gatherRecords(const Share &share) const {
  const Value each = (share.chunk + width - 1) >> widthBits;
  const Value from = share.segment * each;
  const Value to = select(share.exists, min(from + each, share.chunk), 0);
  const Values mine =
      forEach({from, to, 1, 4}, combiner.identity(),
              [&](Value chunk, const Values &sofar) {
                return combiner.normalize(combiner.combine(
                    sofar, combiner.read(records, chunk * count + share.line)));
              });
  const Values total = combiner.normalize(scanThreads(share, mine).second);
  make<BarrierOp>(Scope::Block);
  return total;
}

/// Returns the next carry. That belongs to the line that the thread has when
/// the threads scan.
Values ColumnScan::takeStep(const Share &share, Value first, Value end,
                            const Values &loaded, const Values &carry,
                            bool writes) const {
  SmallVector<Values> elements;
  for (size_t from = 0; from < loaded.size(); from += lines.ins.size())
    elements.emplace_back(ArrayRef(loaded).slice(from, lines.ins.size()));
  const Value isFirst = share.exists & eq(first, 0);
  const Values opening = seed.open(share.index, isFirst);
  const Value isShared = writes ? width > 1 : i1(true);
  auto [before, next] = halve(ifElse(
      isShared,
      [&] {
        auto [earlier, total] =
            scanThreads(share, sumRun(op, opening, elements));
        const bool isOnly = strategy.getWholeLines();
        Values mine = isOnly ? earlier : combiner.combine(carry, earlier);
        const Turn turn{turns, widthBits, getShared(i32(0)),
                        combiner.getSlotBytes()};
        if (writes)
          mine = turn(mine, threadId(), share.walker);
        // The next step reuses the slots, which a turn back has seen to.
        if (!isOnly)
          ifThen(writes ? ~turns : i1(true),
                 [] { make<BarrierOp>(Scope::Block); });
        return concat(mine, combiner.normalize(combiner.combine(carry, total)));
      },
      concat(carry, carry)));
  if (!writes)
    return next;

  Values state = seed.prefer(isFirst, opening, before);
  const SmallVector<Values> results = scanRun(op, state, elements);
  visitItems(share, lines.ins.size(), views.size(), first, end,
             [&](int item, const Values &at, Value exists) {
               ifThen(exists, [&] {
                 for (auto [result, address] :
                      llvm::zip_equal(results[item], at))
                   store(result, address);
               });
             });
  return select(isShared, next, combiner.normalize(state));
}

/// Unless it `writes`, a block only records the totals of its chunk.
void ColumnScan::emitBlock(bool writes) const {
  const Share share = getShare();
  const Value from = toI64(share.chunk) * chunkLength;
  const Value end = min(from + chunkLength, lines.getLength());
  const Value offset = toI64(share.segment * items);
  const Values loaded = loadItems(share, from + offset, end);
  Values carry = combiner.identity();
  if (strategy.getWholeLines()) {
    takeStep(share, offset, end, loaded, carry, writes);
    return;
  }
  if (strategy.getSplit() && writes)
    carry =
        ifElse(share.chunk > 0, [&] { return gatherRecords(share); }, carry);

  // The loads of each step start before the step before it.
  const size_t words = carry.size();
  carry = forEach(
      {from, end, stepLength}, concat(carry, loaded),
      [&](Value start, ArrayRef<Value> all) {
        const Value first = start + offset;
        const Values next = loadItems(share, first + stepLength, end);
        return concat(takeStep(share, first, end, Values(all.drop_front(words)),
                               Values(all.take_front(words)), writes),
                      next);
      });
  if (writes)
    return;
  carry.truncate(words);
  const Value line =
      (share.line & (-1 << lineBits)) + (threadId() >> widthBits);
  ifThen((line < count) & eq(threadId() & (width - 1), 0),
         [&] { combiner.write(carry, records, share.chunk * count + line); });
}

void ColumnScan::emitLaunches() const {
  LaunchShape shape{strips * toI64(chunks - 1), i64(threads), sharedBytes,
                    threads, strategy.getResident()};
  if (strategy.getSplit()) {
    shape.name = "record";
    launch(shape, [&] { emitBlock(false); });
    shape.name = "finish";
  }
  shape.blocks = strips * toI64(chunks);
  launch(shape, [&] { emitBlock(true); });
}

void gems::distributeColumns(ScanOp op, ColumnScanAttr strategy) {
  ColumnScan(op, strategy).emitLaunches();
}
