// The distribution of a scan that reads unit-stride lines into registers.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Number.h"
#include "passes/scan/Scan.h"

using namespace mlir;
using namespace gems;

namespace {

/// A thread's consecutive elements of a line, in the order they are scanned.
class Run {
public:
  /// Holds `count` of its `items`, from `first` on in the scan's direction.
  Run(Type element, Value first, Value count, int items, Value reverse)
      : element(getStorageType(element)), first(first), count(count),
        items(items), reverse(reverse),
        lowest(advance(first, element, select(reverse, i32(1 - items), 0))),
        pieceBytes(
            std::min<int64_t>(items * getByteSize(element), vectorBytes)) {}

  /// Items past `count` are arbitrary.
  Values read() const {
    return ifElse(
        isWhole(), SmallVector<Type>(items, element),
        [&] {
          Values parts;
          for (int64_t at = 0; at < items * getByteSize(element);
               at += pieceBytes) {
            const Value piece = load(getPieceType(), advanceBytes(lowest, at));
            for (const int64_t part :
                 llvm::seq(getPieceType().getNumElements()))
              parts.push_back(extract(piece, part));
          }
          Values values;
          const size_t each = parts.size() / items;
          for (size_t from = 0; from < parts.size(); from += each)
            values.push_back(
                Number::fromParts(ArrayRef(parts).slice(from, each)).pack());
          return orient(values);
        },
        [&] {
          return llvm::map_to_vector(llvm::seq(items), [&](int item) {
            return ifElse(item < count,
                          [&] { return Values{load(element, getItem(item))}; },
                          {Number::of(element, 0).pack()})[0];
          });
        });
  }

  void write(const Values &values) const {
    ifThen(
        isWhole(),
        [&] {
          Values parts;
          for (const Value value : orient(values))
            parts.append(Number::unpack(value).getParts());
          const size_t each = getPieceType().getNumElements();
          for (size_t from = 0; from < parts.size(); from += each)
            store(makeVector(ArrayRef(parts).slice(from, each)),
                  advance(lowest, getRealType(element), from));
        },
        [&] {
          for (const int item : llvm::seq(items))
            ifThen(item < count, [&] { store(values[item], getItem(item)); });
        });
  }

private:
  Value isWhole() const {
    return eq(count, items) & eq(getAddress(lowest) & (pieceBytes - 1), 0);
  }

  VectorType getPieceType() const {
    const Type part = getRealType(element);
    return VectorType::get({pieceBytes / getByteSize(part)}, part);
  }

  Value getItem(int item) const {
    return advance(first, element, select(reverse, i32(-item), item));
  }

  Values orient(const Values &values) const {
    return select(reverse, Values(llvm::reverse(values)), values);
  }

  Type element;
  Value first, count;
  int items;
  Value reverse, lowest;
  int64_t pieceBytes;
};

} // namespace

/// Scans one run for each of `width` threads on from `carry`, and returns the
/// carry after them.
static Values scanRuns(ScanOp op, const Run &from, const Run &to, Value count,
                       Value width, const Values &carry) {
  const Combiner combiner(op);
  SmallVector<Values> states;
  for (auto [item, x] : llvm::enumerate(from.read()))
    states.push_back(select(item < count, inlineRegion(op.getRead(), x),
                            combiner.identity()));
  auto accumulate = [&](Values state,
                        function_ref<void(const Values &)> visit) {
    for (auto [item, next] : llvm::enumerate(states)) {
      if (item > 0 && item % op.getHeadroom() == 0)
        state = combiner.normalize(state);
      state = combiner.combine(state, next);
      visit(state);
    }
    return state;
  };
  const Values mine = accumulate(combiner.identity(), [](const Values &) {});
  auto [before, total] =
      combiner.scanGroup(combiner.normalize(mine), width, getShared(i32(0)));

  const Values seed = combiner.combine(carry, before);
  Values results = inlineRegion(op.getWrite(), seed);
  accumulate(seed, [&](const Values &state) {
    results.append(inlineRegion(op.getWrite(), state));
  });
  to.write(select(op.getExclusive(), Values(ArrayRef(results).drop_back()),
                  Values(ArrayRef(results).drop_front())));
  return combiner.normalize(combiner.combine(carry, total));
}

void gems::distributeRows(ScanOp op, RowScanAttr strategy) {
  const Lines lines(op);
  const Combiner combiner(op);
  const int items = strategy.getItems(),
            maxThreads = strategy.getWarps() * warpSize;
  // Indices are i32, with room to step past the end.
  make<RequireOp>(eq(lines.in.strides[3], 1) & eq(lines.out.strides[3], 1) &
                  (lines.getCount() < (1 << 30)) &
                  (lines.getLength() < (1 << 30)));
  const Value length = toI32(lines.getLength()),
              count = toI32(lines.getCount());
  const Value width =
      ceilPowerOfTwo(clamp(ceilDiv(length, items), 1, maxThreads));
  const Value threads = max(width, std::min(maxThreads, 4 * warpSize));
  const Value widthBits = floorLog2(width), perBlock = threads >> widthBits;
  const Divider byInner(lines.in.sizes[2]), byMiddle(lines.in.sizes[1]);

  launch({toI64(ceilDiv(count, perBlock)), toI64(threads),
          i64(strategy.getWarps() * combiner.getSlotBytes()), maxThreads},
         [&] {
           const Value line = blockId() * perBlock + (threadId() >> widthBits);
           auto [outer, inner] = byInner(line);
           auto [outermost, middle] = byMiddle(outer);
           const Value in = lines.in.getElement({outermost, middle, inner});
           const Value out = lines.out.getElement({outermost, middle, inner});
           const Value mine = (threadId() & (width - 1)) * items;
           const Value end = select(line < count, length, 0);
           doWhile(concat(i32(0), combiner.identity()), [&](Values state) {
             const Value start = state[0] + mine;
             const Value held = clamp(end - start, 0, items);
             const Value first =
                 select(op.getReverse(), length - 1 - start, start);
             auto getRun = [&](const View &view, Value origin) {
               return Run(view.element, advance(origin, view.element, first),
                          held, items, op.getReverse());
             };
             const Values carry =
                 scanRuns(op, getRun(lines.in, in), getRun(lines.out, out),
                          held, width, Values(ArrayRef(state).drop_front()));
             const Value next = state[0] + width * items;
             // The group scan's scratch is about to be used again.
             ifThen(next < length, [] { make<BarrierOp>(Scope::Block); });
             return std::pair(next < length, concat(next, carry));
           });
         });
}
