// The distribution of a scan that reads unit-stride lines into registers.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Runs.h"
#include "passes/scan/Scan.h"

using namespace mlir;
using namespace gems;

namespace {

/// Prefetches dense input in bursts, so that memory changes between reading and
/// writing less often. The first threads of a period of blocks ask for as much
/// as the whole period reads.
class Bursts {
public:
  Bursts(const Lines &lines, RowScanAttr strategy)
      : ins(lines.ins), threads(strategy.getWarps() * warpSize),
        total(lines.getCount() * lines.getLength()),
        ahead(strategy.getAheadBytes() / lines.inBytes) {
    constexpr int aheadsPerBurst = 4;
    const Value each = lines.getLength() * (threads / strategy.getWidth());
    Value dense = i1(true);
    for (const View &in : ins)
      dense = dense & eq(in.strides[2], lines.getLength());
    const Value blocks =
        floorPowerOfTwo(max(aheadsPerBurst * ahead / max(each, 1), 1));
    perBlock = toI32(each);
    period = toI32(blocks);
    perBurst = select(dense, blocks * each, 0);
  }

  void prefetch() const {
    const Value place = blockId() & (period - 1);
    for (const View &in : ins) {
      const Value offset = toI64(place * threads + threadId()) *
                           (cacheLineBytes / getByteSize(in.element));
      ifThen(offset < perBurst, [&] {
        const Value index =
            toI64(blockId() - place) * toI64(perBlock) + ahead + offset;
        ifThen(index < total, [&] {
          make<PrefetchOp>(advance(in.address, in.element, index));
        });
      });
    }
  }

private:
  ArrayRef<View> ins;
  int threads;
  /// In elements.
  Value total;
  int64_t ahead;
  Value perBlock, perBurst, period;
};

} // namespace

void gems::distributeRows(ScanOp op, RowScanAttr strategy) {
  const Lines lines(op);
  const int items = strategy.getItems(),
            threads = strategy.getWarps() * warpSize;
  const int width = strategy.getWidth(), perBlock = threads / width;
  Value adjacent = i1(true);
  for (const View &view : lines.arrays)
    adjacent = adjacent & eq(view.strides[3], 1);
  make<RequireOp>(adjacent & eq(lines.sizes[0] * lines.sizes[1], 1) &
                  (lines.getCount() <= mostBlocks - perBlock) &
                  (lines.getLength() <= width * items));
  const Value length = toI32(lines.getLength()),
              count = toI32(lines.getCount());
  // The host turns a reverse line round, so that the kernel has less to do
  // before its first load.
  const Value direction = select(op.getReverse(), i32(-1), 1);
  SmallVector<View, 2> turned = lines.arrays;
  for (View &view : turned)
    view.address = advance(view.address, view.element,
                           select(op.getReverse(), length - 1, 0));
  const ArrayRef<View> ins = ArrayRef(turned).take_front(lines.ins.size());
  const ArrayRef<View> outs = ArrayRef(turned).drop_front(ins.size());
  const Bursts bursts(lines, strategy);
  const Combiner combiner(op);
  const Seed seed(op, lines);

  auto emitThread = [&] {
    const Value line = blockId() * perBlock + threadId() / width;
    const Value start = threadId() % width * items;
    const Value held = select(line < count, length - start, 0);
    auto getRun = [&](const View &view) {
      const Value offset =
          toI64(line) * view.strides[2] + toI64(start * direction);
      const Value first = advance(view.address, view.element, offset);
      return VectorRun(view.element, {{first, i32(1)}}, i1(true), held, items,
                       op.getReverse());
    };
    if (strategy.getAheadBytes() > 0)
      bursts.prefetch();
    const auto targets = llvm::map_to_vector<1>(outs, getRun);
    const auto sources = llvm::map_to_vector<1>(ins, getRun);
    // What follows the end of the line affects no result, so it needs no mask.
    const SmallVector<Values> elements = unpackAll(sources, fetchAll(sources));
    const Value isFirst = (line < count) & eq(start, 0);
    Values state = seed.open({i64(0), i64(0), line}, isFirst);
    if (width > 1) {
      const Values mine = sumRun(op, state, elements);
      state = seed.prefer(
          isFirst, state,
          combiner.scanGroup(mine, i32(width), getShared(i32(0))).first);
    }
    for (auto [target, values] :
         llvm::zip_equal(targets, transpose(scanRun(op, state, elements))))
      target.write(values);
  };
  const int slots = width > warpSize ? strategy.getWarps() : 0;
  launch({ceilDiv(lines.getCount(), perBlock), i64(threads),
          i64(slots * combiner.getSlotBytes()), threads,
          strategy.getResident()},
         emitThread);
}
