// The distribution of a scan through tiles in shared memory, for any layout.
//
// A tile is a box of lines and positions. A strip is all the tiles of the same
// lines, and a chunk is a tile's number along its strip.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Box.h"
#include "passes/scan/Scan.h"

using namespace mlir;
using namespace gems;

namespace {

/// A line's share of a tile is this many times its look-back record, which
/// keeps the workspace, upper levels included, under 2% of the array.
constexpr int64_t bytesPerRecordByte = 60;
/// The fewest threads of a line that gems.lookback accepts.
constexpr int leastLookbackWidth = 8;

/// One tile, on the device.
struct Tile {
  /// The index of its first element, as i64, and its three extents, as i32.
  Values origin, extents;
};

class TileScan {
public:
  TileScan(ScanOp op, TileScanAttr strategy);
  void emitLaunch();

private:
  Value planTile();
  void planThreads();
  void planWorkspace();

  Values findStrip(Value strip) const;
  Tile getTile(const Values &strip, Value chunk) const;
  void fetchTile(const Tile &tile, Value buffer) const;
  Values walk(Values at, Value count, Values state, bool writes) const;
  Values scanTile(const Tile &tile, Value chunk, Value buffer,
                  const Values &carry) const;
  void emitWithCarry() const;
  void emitOneTile() const;

  mutable ScanOp op;
  TileScanAttr strategy;
  const Lines lines;
  const Combiner combiner;
  const int threads;
  const int64_t inSize, outSize, recordBytes;
  /// The fewest positions in a tile that looks back.
  const int64_t leastPositions;

  /// A full tile's extents, and the tiles along each of its dimensions; i64.
  Values extents, tiles;
  Value strips, tilesAhead;
  Divider byStrips, byInnerTiles, byMiddleTiles, byInnerExtent;
  std::optional<Box> in, out;
  /// The threads of a line, and the positions of each; i32.
  Value width, widthBits, items, lineRounds;
  /// Whether the output's image replaces the input's.
  Value inPlace;
  Arena shared;
  Value outOffset, scanOffset, lookbackOffset;
  Value workspace, recordsPerLine;
};

TileScan::TileScan(ScanOp op, TileScanAttr strategy)
    : op(op), strategy(strategy), lines(op), combiner(op),
      threads(strategy.getWarps() * warpSize),
      inSize(getByteSize(lines.in.element)),
      outSize(getByteSize(lines.out.element)),
      recordBytes(LookbackOp::getRecordBytes(combiner.getStateTypes())),
      leastPositions(std::min<int64_t>(
          llvm::alignTo(
              recordBytes * bytesPerRecordByte / std::max(inSize, outSize), 16),
          llvm::alignDown(strategy.getTileBytes() / (inSize + outSize), 16))) {
  const Value apart =
      getAddress(lines.in.address) - getAddress(lines.out.address);
  inPlace = i1(inSize == outSize) & eq(apart & (vectorBytes - 1), 0);
  for (auto [size, a, b] :
       llvm::zip_equal(lines.in.sizes, lines.in.strides, lines.out.strides))
    inPlace = inPlace & (eq(a, b) | (size <= 1));
  const Value stages = planTile();
  in.emplace(lines.in, extents, threads);
  out.emplace(lines.out, extents, threads);
  planThreads();

  shared.reserve(in->getBytes() * stages);
  outOffset = shared.reserve(select(inPlace, 0, out->getBytes()));
  scanOffset = shared.reserve(strategy.getWarps() * combiner.getSlotBytes());
  if (strategy.getLookback()) {
    lookbackOffset =
        shared.reserve(threads / leastLookbackWidth * combiner.getSlotBytes());
    planWorkspace();
  }
}

/// Chooses the extents, and returns how many tiles of input a block holds.
Value TileScan::planTile() {
  const Values sizes =
      llvm::map_to_vector(llvm::drop_begin(lines.in.sizes),
                          [](Value size) { return max(size, 1); });
  const Value capacity = select(inPlace, i64(strategy.getTileBytes() / inSize),
                                strategy.getTileBytes() / (inSize + outSize));
  // Lines that are adjacent in either array stay together for a run's length.
  const Values inRanks = Box::rankDimensions(lines.in, sizes);
  const Values outRanks = Box::rankDimensions(lines.out, sizes);
  Value room = strategy.getLookback() ? min(capacity / leastPositions,
                                            threads / leastLookbackWidth)
                                      : min(capacity / 16, threads);
  extents.resize(3);
  for (const int dim : {1, 0}) {
    const Value run = max(
        select(eq(inRanks[dim], 0), i64(strategy.getRunBytes() / inSize), 1),
        select(eq(outRanks[dim], 0), i64(strategy.getRunBytes() / outSize), 1));
    extents[dim] = select(sizes[dim] <= min(2 * run - 1, room), sizes[dim],
                          floorPowerOfTwo(clamp(run, 1, room)));
    extents[dim] = select(run > 1, min(extents[dim], sizes[dim]), 1);
    room = room / extents[dim];
  }
  // A multiple of 16 positions keeps every chunk as aligned as the first.
  const Value most = capacity / (extents[0] * extents[1]) & -16;
  const Value chunks = ceilDiv(sizes[2], most);
  extents[2] =
      strategy.getLookback() ? most : roundUp(ceilDiv(sizes[2], chunks), 16);
  extents[2] = min(extents[2], sizes[2]);

  // Short lines share a tile, as long as that leaves work for every processor.
  if (!strategy.getLookback()) {
    const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
    const Value fair = lines.getCount() * sizes[2] / (2 * processors);
    room =
        select(chunks > 1, 1, clamp(fair, 4 * threads, capacity) / extents[2]);
    for (const int dim : {1, 0}) {
      const Value fits = max(room / extents[1 - dim], 1);
      const Value even = select(fits >= threads, fits / threads * threads,
                                floorPowerOfTwo(fits));
      extents[dim] =
          max(extents[dim], select(sizes[dim] <= fits, sizes[dim], even));
    }
  }
  for (auto [size, extent] : llvm::zip_equal(sizes, extents))
    tiles.push_back(ceilDiv(size, extent));
  strips = select(lines.getCount() * lines.getLength() > 0,
                  lines.in.sizes[0] * tiles[0] * tiles[1], 0);
  make<RequireOp>(tiles[2] <= mostBlocks);
  if (strategy.getWholeLines())
    make<RequireOp>(eq(std::exchange(tiles[2], i64(1)), 1));
  byStrips = Divider(strips);
  tilesAhead = toI32(ceilDiv(strategy.getAheadBytes(),
                             extents[0] * extents[1] * extents[2] * inSize));
  byMiddleTiles = Divider(tiles[0]);
  byInnerTiles = Divider(tiles[1]);
  byInnerExtent = Divider(extents[1]);
  return strategy.getLookback() ? i64(1) : min(tiles[2], 2);
}

void TileScan::planThreads() {
  const Value count = toI32(extents[0] * extents[1]),
              positions = toI32(extents[2]);
  width = floorPowerOfTwo(max(threads / count, 1));
  // A few positions are scanned sooner by one thread than shared among several.
  if (!strategy.getLookback())
    width = min(width, floorPowerOfTwo(max(positions / 4, 1)));
  widthBits = floorLog2(width);
  // An odd count of words puts the threads of a line on different banks.
  const int64_t perWord = std::max<int64_t>(4 / std::max(inSize, outSize), 1);
  items = (ceilDiv(positions, width * perWord) | 1) * perWord;
  lineRounds = ceilDiv(count * width, threads);
}

/// The ticket counter, then the records of each line.
void TileScan::planWorkspace() {
  auto getRecords = [](Value full) {
    return full + full / (leastLookbackWidth - 1);
  };
  auto getBytes = [&](Value records) {
    return vectorBytes + lines.getCount() * records * recordBytes;
  };
  workspace = make<WorkspaceOp>(
      getBytes(getRecords(lines.getLength() / leastPositions)));
  recordsPerLine = getRecords(tiles[2] - 1);
  make<ClearOp>(workspace, getBytes(recordsPerLine));
}

/// The index of a strip's first line.
Values TileScan::findStrip(Value strip) const {
  auto [outer, inner] = byInnerTiles(strip);
  auto [outermost, middle] = byMiddleTiles(outer);
  return {toI64(outermost), toI64(middle) * extents[0],
          toI64(inner) * extents[1]};
}

/// A reverse scan takes the same tiles, last first.
Tile TileScan::getTile(const Values &strip, Value chunk) const {
  const Value place =
      select(op.getReverse(), toI32(tiles[2]) - 1 - chunk, chunk);
  Tile tile{concat(strip, toI64(place) * extents[2]), {}};
  for (const int dim : llvm::seq(3))
    tile.extents.push_back(toI32(
        min(lines.in.sizes[dim + 1] - tile.origin[dim + 1], extents[dim])));
  return tile;
}

void TileScan::fetchTile(const Tile &tile, Value buffer) const {
  in->read(buffer, lines.in.getElement(tile.origin), tile.extents);
}

/// Takes `state` through `count` elements of the image from `at[0]` on, and if
/// it `writes`, puts the results from `at[1]` on. Returns it normalised.
Values TileScan::walk(Values at, Value count, Values state, bool writes) const {
  const size_t words = state.size();
  auto getStep = [&](const Box &box) {
    return select(op.getReverse(), -box.getStrides()[2], box.getStrides()[2]);
  };
  const Value inStep = getStep(*in), outStep = getStep(*out);
  // After the state come both addresses, and the last inclusive result.
  state.append(at);
  if (writes)
    state.append(
        inlineRegion(op.getWrite(), ArrayRef(state).take_front(words)));
  auto step = [&](Values all, int many, bool normalizes) {
    Values running(ArrayRef(all).take_front(words)), inputs;
    Value &from = all[words], &to = all[words + 1];
    for (int item = 0; item < many; ++item, from = advanceBytes(from, inStep))
      inputs.push_back(load(lines.in.element, from));
    for (const Value x : inputs) {
      running = combiner.combine(running, inlineRegion(op.getRead(), x));
      if (!writes)
        continue;
      const Value result = inlineRegion(op.getWrite(), running)[0];
      store(
          select(op.getExclusive(), std::exchange(all.back(), result), result),
          to);
      to = advanceBytes(to, outStep);
    }
    llvm::copy(normalizes ? combiner.normalize(running) : running, all.begin());
    return all;
  };
  const auto group = static_cast<int>(op.getHeadroom());
  state = forEach({0, count / group}, state, [&](Value, const Values &all) {
    return step(all, group, true);
  });
  state = forEach({0, count % group}, state, [&](Value, const Values &all) {
    return step(all, 1, false);
  });
  return combiner.normalize(Values(ArrayRef(state).take_front(words)));
}

/// Scans the image in `buffer` and stores the result. Returns the next carry,
/// which matters only when a strip has several tiles and so one round of lines.
Values TileScan::scanTile(const Tile &tile, Value chunk, Value buffer,
                          const Values &carry) const {
  const Value outOrigin = lines.out.getElement(tile.origin);
  const Value outBuffer = select(inPlace, buffer, getShared(outOffset));
  const Values images{in->getImage(buffer, lines.in.getElement(tile.origin)),
                      out->getImage(outBuffer, outOrigin)};
  const Value start = (threadId() & (width - 1)) * items;
  const Value first =
      select(op.getReverse(), tile.extents[2] - 1 - start, start);
  const Value rounds = strategy.getLookback() ? i32(1) : lineRounds;

  const Values next =
      forEach({0, rounds}, carry, [&](Value round, const Values &) {
        auto [middle, inner] =
            byInnerExtent((round * threads + threadId()) >> widthBits);
        const Value active =
            (middle < tile.extents[0]) & (inner < tile.extents[1]);
        const Value count =
            select(active, clamp(tile.extents[2] - start, 0, items), 0);
        Values at;
        for (auto [image, box] :
             llvm::zip_equal(images, std::array{&*in, &*out})) {
          const Values &strides = box->getStrides();
          at.push_back(advanceBytes(image, middle * strides[0] +
                                               inner * strides[1] +
                                               first * strides[2]));
        }
        const Value line = (tile.origin[0] * lines.in.sizes[1] +
                            tile.origin[1] + toI64(middle)) *
                               lines.in.sizes[2] +
                           tile.origin[2] + toI64(inner);
        // The state before this thread, then the carry after the tile.
        const Value isShared = strategy.getLookback() ? i1(true) : width > 1;
        const Values both = ifElse(
            isShared,
            [&] {
              auto [before, total] = combiner.scanGroup(
                  walk(at, count, combiner.identity(), false), width,
                  getShared(scanOffset));
              Values prefix = carry;
              if (strategy.getLookback())
                prefix = combiner.makeOp<LookbackOp>(
                    getTypes(total), total, width, active, chunk,
                    toI32(tiles[2]),
                    advanceBytes(workspace, vectorBytes + line *
                                                              recordsPerLine *
                                                              recordBytes),
                    getShared(lookbackOffset));
              return concat(
                  combiner.combine(prefix, before),
                  combiner.normalize(combiner.combine(prefix, total)));
            },
            concat(carry, carry));
        const Values last = walk(
            at, count, Values(ArrayRef(both).take_front(carry.size())), true);
        return select(isShared, Values(ArrayRef(both).drop_front(carry.size())),
                      last);
      });
  make<BarrierOp>(Scope::Block);
  out->write(outBuffer, outOrigin, tile.extents);
  return next;
}

/// A block walks along its strip, fetching one tile while it scans another.
void TileScan::emitWithCarry() const {
  const Values strip = findStrip(blockId());
  const Value chunks = toI32(tiles[2]);
  auto getStage = [&](Value chunk) {
    return getShared((chunk & 1) * toI32(in->getBytes()));
  };
  forEach({-1, chunks}, combiner.identity(),
          [&](Value chunk, const Values &carry) {
            // The stage to be filled was last read by the store of the tile
            // before.
            ifThen(chunk > 0, [] { make<BarrierOp>(Scope::Block); });
            ifThen(chunk + 1 < chunks, [&] {
              fetchTile(getTile(strip, chunk + 1), getStage(chunk + 1));
            });
            make<CopyCommitOp>();
            return ifElse(
                chunk >= 0,
                [&] {
                  make<CopyWaitOp>(1);
                  make<BarrierOp>(Scope::Block);
                  return scanTile(getTile(strip, chunk), chunk, getStage(chunk),
                                  carry);
                },
                carry);
          });
}

/// A block takes one tile. Strips come first in the order of tickets, so that a
/// tile's predecessors have had the longest to finish.
void TileScan::emitOneTile() const {
  auto find = [&](Value number) {
    auto [chunk, strip] =
        strategy.getLookback() ? byStrips(number) : std::pair(i32(0), number);
    return std::pair(chunk, getTile(findStrip(strip), chunk));
  };
  const Value number =
      strategy.getLookback()
          ? make<ClaimTileOp>(workspace, getShared(lookbackOffset))
          : blockId();
  auto [chunk, tile] = find(number);
  fetchTile(tile, getShared(i32(0)));
  make<CopyCommitOp>();
  // Memory then stays busy while blocks wait, and no slow load holds up others.
  if (strategy.getAheadBytes() > 0)
    ifThen(number < toI32(strips * tiles[2]) - tilesAhead, [&] {
      const Tile later = find(number + tilesAhead).second;
      in->prefetch(lines.in.getElement(later.origin), later.extents);
    });
  make<CopyWaitOp>(0);
  make<BarrierOp>(Scope::Block);
  scanTile(tile, chunk, getShared(i32(0)), combiner.identity());
}

void TileScan::emitLaunch() {
  const bool oneTile = strategy.getLookback() || strategy.getWholeLines();
  launch({oneTile ? strips * tiles[2] : strips, i64(threads), shared.getBytes(),
          threads, strategy.getResident()},
         [&] { oneTile ? emitOneTile() : emitWithCarry(); });
}

} // namespace

void gems::distributeTiles(ScanOp op, TileScanAttr strategy) {
  TileScan(op, strategy).emitLaunch();
}
