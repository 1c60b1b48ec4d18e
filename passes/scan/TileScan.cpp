// The kernels of a scan through tiles.
#include "passes/scan/TileScan.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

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
Value TileScan::getArea(size_t array, Value buffer) const {
  if (array < lines.ins.size())
    return array == 0 ? buffer
                      : advanceBytes(buffer, toI32(shared.areas[array]));
  return select(inPlace & i1(array == lines.ins.size()), buffer,
                getShared(shared.areas[array]));
}

void TileScan::fetchTile(const Tile &tile, Value buffer) const {
  for (auto [array, in] : llvm::enumerate(lines.ins))
    boxes[array].read(getArea(array, buffer), in.getElement(tile.origin),
                      tile.extents);
}

/// Takes `state` through `count` positions of the images, from the address that
/// `at` has for each array. Stores the outputs if it `writes`. Returns the
/// state normalised.
Values TileScan::walk(const Values &at, Value count, const Values &state,
                      bool writes) const {
  const size_t words = state.size();
  const auto group = static_cast<int>(op.getHeadroom());
  // The `index`-th group of `many` positions. In `all`, the writer's memory
  // follows the state.
  auto take = [&](const Values &all, Value index, int many,
                  const Writer &writer) {
    Values running(ArrayRef(all).take_front(words));
    Values memory(ArrayRef(all).drop_front(words));
    auto locate = [&](size_t array, size_t item) {
      return advanceBytes(advanceBytes(at[array], index * steps[array][many]),
                          steps[array][item]);
    };
    SmallVector<Values> inputs(many);
    for (auto [item, elements] : llvm::enumerate(inputs))
      for (auto [array, in] : llvm::enumerate(lines.ins))
        elements.push_back(load(in.element, locate(array, item)));
    for (auto [item, elements] : llvm::enumerate(inputs)) {
      running = combiner.combine(running, inlineRegion(op.getRead(), elements));
      if (!writes)
        continue;
      size_t array = elements.size();
      for (const Value result : writer.write(running, elements, memory))
        store(result, locate(array++, item));
    }
    return concat(many == group ? combiner.normalize(running) : running,
                  memory);
  };
  const Writer writer(op, op.getExclusive());
  Values all = writes ? concat(state, writer.remember(state)) : state;
  // The mask changes no index. It keeps LLVM from giving each access a pointer
  // of its own to advance.
  auto takeGroups = [&](const Writer &writer) {
    return forEach({0, count / group}, all,
                   [&](Value index, const Values &now) {
                     return take(now, index & 0xfffff, group, writer);
                   });
  };
  // A loop for each form spares a choice at every position.
  all = writes ? ifElse(
                     op.getExclusive(), getTypes(all),
                     [&] { return takeGroups(Writer(op, i1(true))); },
                     [&] { return takeGroups(Writer(op, i1(false))); })
               : takeGroups(writer);
  all = forEach({count / group * group, count}, all,
                [&](Value index, const Values &now) {
                  return take(now, index, 1, writer);
                });
  return combiner.normalize(Values(ArrayRef(all).take_front(words)));
}

Line TileScan::findLine(const Tile &tile, Value thread) const {
  auto [middle, inner] = byInnerExtent(thread >> widthBits);
  return {middle, inner,
          (middle < tile.extents[0]) & (inner < tile.extents[1])};
}

Value TileScan::getRecords(const Tile &tile, const Line &line) const {
  const Value number =
      (tile.origin[0] * lines.sizes[1] + tile.origin[1] + toI64(line.middle)) *
          lines.sizes[2] +
      tile.origin[2] + toI64(line.inner);
  return advanceBytes(workspace,
                      vectorBytes + number * recordsPerLine * recordBytes);
}

/// If threads turn, passes a state on by way of the slot `to`, and takes that
/// of the slot `from`.
Values TileScan::turn(const Values &state, Value to, Value from) const {
  return ifElse(
      turns,
      [&] {
        // A spare slot after each line's puts the lines on different banks.
        auto pad = [&](Value slot) { return slot + (slot >> widthBits); };
        combiner.write(state, getShared(shared.turn), pad(to));
        make<BarrierOp>(Scope::Block);
        return combiner.read(getShared(shared.turn), pad(from));
      },
      state);
}

/// From each thread's total: the state before it, and the carry after the tile.
std::pair<Values, Values> TileScan::scanThreads(const Tile &tile, Value chunk,
                                                const Values &mine,
                                                const Values &carry) const {
  auto [before, total] =
      combiner.scanGroup(mine, width, getShared(shared.scan));
  Values prefix = carry;
  if (strategy.getLookback()) {
    const Line line = findLine(tile, threadId());
    prefix = combiner.makeOp<LookbackOp>(
        getTypes(total), total, width, line.exists, chunk, toI32(tiles[2]),
        getRecords(tile, line), getShared(shared.lookback));
  }
  return {combiner.combine(prefix, before),
          combiner.normalize(combiner.combine(prefix, total))};
}

/// Scans the images in `buffer` and stores the results. Returns the next carry,
/// which matters only when a strip has several tiles and so one round of lines.
Values TileScan::scanTile(const Tile &tile, Value chunk, Value buffer,
                          const Values &carry) const {
  Values origins, areas, shifts, images;
  for (auto [array, view] : llvm::enumerate(lines.arrays)) {
    origins.push_back(view.getElement(tile.origin));
    areas.push_back(getArea(array, buffer));
    shifts.push_back(select(inPlace & i1(array == lines.ins.size()),
                            boxes[0].getSkew(origins[0]) -
                                boxes[array].getSkew(origins[array]),
                            0));
    images.push_back(advanceBytes(
        boxes[array].getImage(areas[array], origins[array]), shifts[array]));
  }
  // The thread whose place in the scan this one's walk has.
  auto [segment, across] = byLines(threadId());
  const Value walker = select(turns & (segment < width),
                              (across << widthBits) + segment, threadId());
  const Value start = (walker & (width - 1)) * items;
  const Value first =
      select(op.getReverse(), tile.extents[2] - 1 - start, start);
  const Value rounds = strategy.getLookback() ? i32(1) : lineRounds;

  const Values next =
      forEach({0, rounds}, carry, [&](Value round, const Values &) {
        const Line line = findLine(tile, round * threads + walker);
        const Value count =
            select(line.exists, clamp(tile.extents[2] - start, 0, items), 0);
        Values at;
        for (auto [image, box] : llvm::zip_equal(images, boxes)) {
          const Values &strides = box.getStrides();
          at.push_back(advanceBytes(image, line.middle * strides[0] +
                                               line.inner * strides[1] +
                                               first * strides[2]));
        }
        const Value isShared = strategy.getLookback() ? i1(true) : width > 1;
        auto [seed, nextCarry] = halve(ifElse(
            isShared,
            [&] {
              const Values mine = walk(at, count, combiner.identity(), false);
              auto [before, after] = scanThreads(
                  tile, chunk, turn(mine, walker, threadId()), carry);
              return concat(turn(before, threadId(), walker), after);
            },
            concat(carry, carry)));
        const Values last = walk(at, count, seed, true);
        return select(isShared, nextCarry, last);
      });
  make<BarrierOp>(Scope::Block);
  for (const size_t array : llvm::seq(lines.ins.size(), boxes.size()))
    boxes[array].write(areas[array], shifts[array], origins[array],
                       tile.extents);
  return next;
}

/// A block walks along its strip, fetching one tile while it scans another.
void TileScan::emitWithCarry() const {
  const Values strip = findStrip(blockId());
  const Value chunks = toI32(tiles[2]);
  auto getBuffer = [&](Value chunk) {
    return getShared((chunk & 1) * toI32(shared.bufferBytes));
  };
  forEach({-1, chunks}, combiner.identity(),
          [&](Value chunk, const Values &carry) {
            // The buffer to be filled was last read by the store of the tile
            // before.
            ifThen(chunk > 0, [] { make<BarrierOp>(Scope::Block); });
            ifThen(chunk + 1 < chunks, [&] {
              fetchTile(getTile(strip, chunk + 1), getBuffer(chunk + 1));
            });
            make<CopyCommitOp>();
            return ifElse(
                chunk >= 0,
                [&] {
                  make<CopyWaitOp>(1);
                  make<BarrierOp>(Scope::Block);
                  return scanTile(getTile(strip, chunk), chunk,
                                  getBuffer(chunk), carry);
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
          ? make<ClaimTileOp>(workspace, getShared(shared.lookback))
          : blockId();
  auto [chunk, tile] = find(number);
  fetchTile(tile, getShared(i32(0)));
  make<CopyCommitOp>();
  // Otherwise the look-back would wait for its records to come from DRAM.
  if (strategy.getLookback()) {
    const Line line = findLine(tile, threadId());
    ifThen(line.exists & eq(threadId() & (width - 1), 0) &
               (chunk + 1 < toI32(tiles[2])),
           [&, chunk = chunk, &tile = tile] {
             make<PrefetchOp>(advanceBytes(getRecords(tile, line),
                                           toI64(chunk) * recordBytes));
           });
  }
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
  launch({oneTile ? strips * tiles[2] : strips, i64(threads), shared.bytes,
          threads, strategy.getResident()},
         [&] { oneTile ? emitOneTile() : emitWithCarry(); });
}

LogicalResult gems::distributeTiles(ScanOp op, TileScanAttr strategy) {
  int64_t least = 0;
  for (const Value array : concat(op.getInputs(), op.getOutputs()))
    least += leastTilePositions * getByteSize(getElementTypeOrSelf(array));
  if (strategy.getTileBytes() < least)
    return op.emitOpError("needs tiles of at least ") << least << " bytes";
  TileScan(op, strategy).emitLaunch();
  return success();
}
