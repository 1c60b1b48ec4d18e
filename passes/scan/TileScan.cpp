// The distribution of a scan through tiles in shared memory, for any layout.
//
// A tile is a box of lines and positions. A strip is all the tiles of the same
// lines, and a chunk is a tile's number along its strip.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Box.h"
#include "passes/scan/Scan.h"

#include "mlir/IR/TypeUtilities.h"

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
  Value getBuffer(size_t array, Value stage) const;
  void fetchTile(const Tile &tile, Value stage) const;
  Values walk(Values at, Value count, Values state, bool writes) const;
  Values scanTile(const Tile &tile, Value chunk, Value stage,
                  const Values &carry) const;
  void emitWithCarry() const;
  void emitOneTile() const;

  mutable ScanOp op;
  TileScanAttr strategy;
  const Lines lines;
  const Combiner combiner;
  const int threads;
  const int64_t recordBytes;
  /// The fewest positions in a tile that looks back.
  const int64_t leastPositions;

  /// A full tile's extents, and the tiles along each of its dimensions; i64.
  Values extents, tiles;
  Value strips, tilesAhead;
  Divider byStrips, byInnerTiles, byMiddleTiles, byInnerExtent;
  /// One for each array.
  std::vector<Box> boxes;
  /// The threads of a line, and the positions of each; i32.
  Value width, widthBits, items, lineRounds;
  /// Whether the first output's image replaces the first input's.
  Value inPlace;
  Arena shared;
  /// A stage holds an image of each input. An input's offset is within a stage.
  Value stageBytes;
  Values offsets;
  Value scanOffset, lookbackOffset;
  Value workspace, recordsPerLine;
};

TileScan::TileScan(ScanOp op, TileScanAttr strategy)
    : op(op), strategy(strategy), lines(op), combiner(op),
      threads(strategy.getWarps() * warpSize),
      recordBytes(LookbackOp::getRecordBytes(combiner.getStateTypes())),
      leastPositions(std::min<int64_t>(
          llvm::alignTo(recordBytes * bytesPerRecordByte /
                            std::max(lines.inBytes, lines.outBytes),
                        16),
          llvm::alignDown(strategy.getTileBytes() /
                              (lines.inBytes + lines.outBytes),
                          16))) {
  const View &in = lines.ins[0], &out = lines.outs[0];
  inPlace = i1(getByteSize(in.element) == getByteSize(out.element));
  for (auto [size, a, b] :
       llvm::zip_equal(lines.sizes, in.strides, out.strides))
    inPlace = inPlace & (eq(a, b) | (size <= 1));
  const Value stages = planTile();
  planThreads();

  // A plan knows no addresses, so they decide how images are laid out, but
  // neither the tiles nor the room for them.
  auto isSkewed = [](const View &view) {
    return ne(getAddress(view.address) & (vectorBytes - 1), 0);
  };
  Values bytes;
  for (auto [array, view] : llvm::enumerate(lines.arrays)) {
    const Value shares = inPlace & i1(array == 0 || array == lines.ins.size());
    boxes.emplace_back(view, extents, threads,
                       isSkewed(view) |
                           (shares & (isSkewed(in) | isSkewed(out))));
    bytes.push_back(max(Box(view, extents, threads, i1(false)).getBytes(),
                        Box(view, extents, threads, i1(true)).getBytes()));
  }
  stageBytes = i64(0);
  for (const Value image : ArrayRef(bytes).take_front(lines.ins.size()))
    offsets.push_back(std::exchange(stageBytes, stageBytes + image));
  shared.reserve(stageBytes * stages);
  for (const Value image : ArrayRef(bytes).drop_front(lines.ins.size())) {
    const bool isFirst = offsets.size() == lines.ins.size();
    offsets.push_back(shared.reserve(select(inPlace & i1(isFirst), 0, image)));
  }
  scanOffset = shared.reserve(strategy.getWarps() * combiner.getSlotBytes());
  if (strategy.getLookback()) {
    lookbackOffset =
        shared.reserve(threads / leastLookbackWidth * combiner.getSlotBytes());
    planWorkspace();
  }
}

/// Chooses the extents, and returns how many tiles of input a block holds.
Value TileScan::planTile() {
  const Values sizes = llvm::map_to_vector(
      llvm::drop_begin(lines.sizes), [](Value size) { return max(size, 1); });
  const int64_t bytes = lines.inBytes + lines.outBytes;
  const int64_t spared = getByteSize(lines.outs[0].element);
  const Value capacity =
      select(inPlace, i64(strategy.getTileBytes() / (bytes - spared)),
             strategy.getTileBytes() / bytes);
  // Lines that are adjacent in any array stay together for a run's length.
  const SmallVector<Values> ranks =
      llvm::map_to_vector(lines.arrays, [&](const View &view) {
        return Box::rankDimensions(view, sizes);
      });
  Value room = strategy.getLookback() ? min(capacity / leastPositions,
                                            threads / leastLookbackWidth)
                                      : min(capacity / 16, threads);
  extents.resize(3);
  for (const int dim : {1, 0}) {
    Value run = i64(1);
    for (auto [view, rank] : llvm::zip_equal(lines.arrays, ranks))
      run = max(run,
                select(eq(rank[dim], 0),
                       i64(strategy.getRunBytes() / getByteSize(view.element)),
                       1));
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
                  lines.sizes[0] * tiles[0] * tiles[1], 0);
  make<RequireOp>(tiles[2] <= mostBlocks);
  if (strategy.getWholeLines())
    make<RequireOp>(eq(std::exchange(tiles[2], i64(1)), 1));
  byStrips = Divider(strips);
  tilesAhead =
      toI32(ceilDiv(strategy.getAheadBytes(),
                    extents[0] * extents[1] * extents[2] * lines.inBytes));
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
  int64_t perWord = 4;
  for (const View &view : lines.arrays)
    perWord = std::clamp<int64_t>(4 / getByteSize(view.element), 1, perWord);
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
    tile.extents.push_back(
        toI32(min(lines.sizes[dim + 1] - tile.origin[dim + 1], extents[dim])));
  return tile;
}

/// Where the image of array number `array` goes.
Value TileScan::getBuffer(size_t array, Value stage) const {
  if (array < lines.ins.size())
    return array == 0 ? stage : advanceBytes(stage, toI32(offsets[array]));
  return select(inPlace & i1(array == lines.ins.size()), stage,
                getShared(offsets[array]));
}

void TileScan::fetchTile(const Tile &tile, Value stage) const {
  for (auto [array, in] : llvm::enumerate(lines.ins))
    boxes[array].read(getBuffer(array, stage), in.getElement(tile.origin),
                      tile.extents);
}

/// Takes `state` through `count` positions of the images, from the address that
/// `at` has for each array. Stores the outputs if it `writes`. Returns the
/// state normalised.
Values TileScan::walk(Values at, Value count, Values state, bool writes) const {
  const size_t words = state.size();
  const Values steps = llvm::map_to_vector(boxes, [&](const Box &box) {
    return select(op.getReverse(), -box.getStrides()[2], box.getStrides()[2]);
  });
  // After the state come the addresses, and the writer's memory.
  Writer writer(op);
  const Values first = state;
  state.append(at);
  if (writes)
    state.append(writer.remember(first));
  auto step = [&](Values all, int many, bool normalizes) {
    Values running(ArrayRef(all).take_front(words));
    Values addresses(ArrayRef(all).slice(words, at.size()));
    Values memory(ArrayRef(all).drop_front(words + at.size()));
    auto moveOn = [&](size_t array) {
      addresses[array] = advanceBytes(addresses[array], steps[array]);
    };
    SmallVector<Values> inputs(many);
    for (Values &elements : inputs)
      for (auto [array, in] : llvm::enumerate(lines.ins)) {
        elements.push_back(load(in.element, addresses[array]));
        moveOn(array);
      }
    for (const Values &elements : inputs) {
      running = combiner.combine(running, inlineRegion(op.getRead(), elements));
      if (!writes)
        continue;
      size_t array = elements.size();
      for (const Value result : writer.write(running, elements, memory)) {
        store(result, addresses[array]);
        moveOn(array++);
      }
    }
    return concat(normalizes ? combiner.normalize(running) : running,
                  concat(addresses, memory));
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

/// Scans the images in `stage` and stores the results. Returns the next carry,
/// which matters only when a strip has several tiles and so one round of lines.
Values TileScan::scanTile(const Tile &tile, Value chunk, Value stage,
                          const Values &carry) const {
  Values origins, buffers, shifts, images;
  for (auto [array, view] : llvm::enumerate(lines.arrays)) {
    origins.push_back(view.getElement(tile.origin));
    buffers.push_back(getBuffer(array, stage));
    shifts.push_back(select(inPlace & i1(array == lines.ins.size()),
                            boxes[0].getSkew(origins[0]) -
                                boxes[array].getSkew(origins[array]),
                            0));
    images.push_back(advanceBytes(
        boxes[array].getImage(buffers[array], origins[array]), shifts[array]));
  }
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
        for (auto [image, box] : llvm::zip_equal(images, boxes)) {
          const Values &strides = box.getStrides();
          at.push_back(advanceBytes(image, middle * strides[0] +
                                               inner * strides[1] +
                                               first * strides[2]));
        }
        const Value line =
            (tile.origin[0] * lines.sizes[1] + tile.origin[1] + toI64(middle)) *
                lines.sizes[2] +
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
  for (const size_t array : llvm::seq(lines.ins.size(), boxes.size()))
    boxes[array].write(buffers[array], shifts[array], origins[array],
                       tile.extents);
  return next;
}

/// A block walks along its strip, fetching one tile while it scans another.
void TileScan::emitWithCarry() const {
  const Values strip = findStrip(blockId());
  const Value chunks = toI32(tiles[2]);
  auto getStage = [&](Value chunk) {
    return getShared((chunk & 1) * toI32(stageBytes));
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
      for (auto [box, in] : llvm::zip(boxes, lines.ins))
        box.prefetch(in.getElement(later.origin), later.extents);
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

LogicalResult gems::distributeTiles(ScanOp op, TileScanAttr strategy) {
  int64_t least = 0;
  for (const Value array : concat(op.getInputs(), op.getOutputs()))
    least += leastTilePositions * getByteSize(getElementTypeOrSelf(array));
  if (strategy.getTileBytes() < least)
    return op.emitOpError("needs tiles of at least ") << least << " bytes";
  TileScan(op, strategy).emitLaunch();
  return success();
}
