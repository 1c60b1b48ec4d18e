// Scans across lanes, warps and blocks, each built on the one below.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Scan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace gems;

static Values exchange(const Values &state, Value lane) {
  return llvm::map_to_vector(
      state, [&](Value word) -> Value { return make<ExchangeOp>(word, lane); });
}

/// Within each aligned group of `lanes`, a power of two: the state before each
/// lane, and the total. Neither is normalised.
static std::pair<Values, Values> scanLanes(const Combiner &combiner,
                                           const Values &state, Value lanes) {
  const Value lane = laneId(), place = lane & (lanes - 1);
  Values inclusive = state;
  for (int distance = 1; distance < getConstant(lanes).value_or(warpSize);
       distance *= 2) {
    const Values earlier = exchange(inclusive, lane - distance);
    inclusive = select(place >= distance, combiner.combine(earlier, inclusive),
                       inclusive);
  }
  return {select(place > 0, exchange(inclusive, lane - 1), combiner.identity()),
          exchange(inclusive, lane | (lanes - 1))};
}

/// The same for the totals in `slots` of each aligned group of `warps`. Every
/// warp does it for itself.
static std::pair<Values, Values> scanWarps(const Combiner &combiner,
                                           Value slots, Value warps) {
  constexpr int few = 4;
  const Value warp = threadId() / warpSize, place = warp & (warps - 1),
              first = warp - place;
  const std::optional<int64_t> known = getConstant(warps);
  if (known > few) {
    auto [before, total] = scanLanes(
        combiner, combiner.read(slots, first + (laneId() & (warps - 1))),
        warps);
    return {exchange(before, place), total};
  }
  const Values both =
      forEach({1, warps, 1, known ? few : 1},
              concat(combiner.identity(), combiner.read(slots, first)),
              [&](Value next, const Values &sofar) {
                auto [before, total] = halve(sofar);
                return concat(select(eq(next, place), total, before),
                              combiner.combine(
                                  total, combiner.read(slots, first + next)));
              });
  return halve(both);
}

Values gems::lowerCooperative(GroupScanOp op) {
  const Combiner combiner(op);
  const Value width = op.getWidth();
  const auto inWarp = scanLanes(combiner, op.getState(), min(width, warpSize));
  return ifElse(
      width > warpSize,
      [&] {
        const Values warpTotal = combiner.normalize(inWarp.second);
        ifThen(eq(laneId(), 0), [&] {
          combiner.write(warpTotal, op.getScratch(), threadId() / warpSize);
        });
        make<BarrierOp>(Scope::Block);
        auto [before, total] =
            scanWarps(combiner, op.getScratch(), width / warpSize);
        return concat(combiner.combine(before, inWarp.first), total);
      },
      concat(inWarp.first, inWarp.second));
}

Values gems::lowerCooperative(ClaimTileOp op) {
  ifThen(eq(threadId(), 0), [&] {
    store(make<LLVM::AtomicRMWOp>(LLVM::AtomicBinOp::add, op.getCounter(),
                                  i32(1), LLVM::AtomicOrdering::monotonic),
          op.getScratch());
  });
  make<BarrierOp>(Scope::Block);
  return {load(intType(32), op.getScratch())};
}

// A record is made of 64-bit cells, none of which is 0 once it is written. A
// cell is written and read whole, so neither side needs a fence.

/// A cell is its word's difference from this: a signalling NaN, and an integer
/// above 2^62.
constexpr int64_t unusedWord = 0x7ff4000000000001;

static Value widen(Value bits) {
  return bits.getType().isInteger(64) ? bits
                                      : fold<arith::ExtUIOp>(intType(64), bits);
}

/// A lone i64 may have any value, so it goes in halves.
static bool isHalved(TypeRange state) {
  return state.size() == 1 && getByteSize(state[0]) == 8;
}

static void publish(const Values &state, Value record) {
  Values words = llvm::map_to_vector(state, [](Value word) {
    return widen(
        bitcast(word, intType(word.getType().getIntOrFloatBitWidth())));
  });
  if (isHalved(getTypes(state)))
    words = {words[0] & 0xffffffff, words[0] >> 32};
  words.resize(LookbackOp::getRecordBytes(getTypes(state)) / 8, i64(0));
  // An input could hold that very NaN; it becomes another.
  for (Value &word : words)
    word = select(eq(word, unusedWord), 1, word ^ unusedWord);
  const size_t together = std::min<size_t>(words.size(), 2);
  for (size_t index = 0; index < words.size(); index += together)
    make<LLVM::StoreOp>(makeVector(ArrayRef(words).slice(index, together)),
                        advanceBytes(record, 8 * index), 8 * together,
                        /*isVolatile=*/true);
}

static Values await(TypeRange types, Value record) {
  const int64_t count = LookbackOp::getRecordBytes(types) / 8;
  const Values cells = doWhile(Values(count, i64(0)), [&](Values cells) {
    Value missing = i1(false);
    const int64_t together = std::min<int64_t>(count, 2);
    for (int64_t index = 0; index < count; index += together) {
      const Value loaded =
          make<LLVM::LoadOp>(VectorType::get({together}, intType(64)),
                             advanceBytes(record, 8 * index), 8 * together,
                             /*isVolatile=*/true);
      for (const int64_t part : llvm::seq(together))
        cells[index + part] = extract(loaded, part);
    }
    for (const Value cell : cells)
      missing = missing | eq(cell, 0);
    ifThen(missing, [] { make<NVVM::NanosleepOp>(i32(40)); });
    return std::pair(missing, cells);
  });
  Values words =
      llvm::map_to_vector(cells, [](Value cell) { return cell ^ unusedWord; });
  if (isHalved(types))
    words[0] = words[0] | (words[1] << 32);
  Values state;
  for (auto [word, type] : llvm::zip(words, types))
    state.push_back(
        bitcast(convert(word, intType(type.getIntOrFloatBitWidth())), type));
  return state;
}

/// Tile numbers are written in a base of one lane a digit. Level 0 has a record
/// for each tile, and level n + 1 one for each full group of level n, published
/// by the group's last tile. What lies before a tile is then its earlier
/// siblings at each level: no chain of waits is longer than the levels.
static Values lookBack(LookbackOp op, const Combiner &combiner, Value base) {
  const SmallVector<Type> types = combiner.getStateTypes();
  const Value place = laneId() & (base - 1), digitBits = floorLog2(base);
  auto getRecord = [&](Value index) {
    return advanceBytes(op.getRecords(),
                        toI64(index) * LookbackOp::getRecordBytes(types));
  };
  // Nobody reads what the last tile would publish.
  const Value publishes =
      op.getActive() & eq(place, 0) & (op.getTile() + 1 < op.getTiles());
  // The state: this tile's number at the level, the level's records and its
  // first one, whether the tile closes all groups so far, and the prefix.
  const Values initial =
      concat({op.getTile(), op.getTiles() - 1, i32(0), publishes},
             combiner.identity());
  const Values last = doWhile(initial, [&](Values level) {
    const Value number = level[0], records = level[1], first = level[2];
    const Values prefix(ArrayRef(level).drop_front(4));
    ifThen(level[3], [&] {
      publish(combiner.normalize(combiner.combine(prefix, op.getState())),
              getRecord(first + number));
    });
    const Value digit = number & (base - 1);
    const Values sibling = ifElse(
        op.getActive() & (place < digit),
        [&] { return await(types, getRecord(first + number - digit + place)); },
        combiner.identity());
    const Values siblings = scanLanes(combiner, sibling, base).second;
    const Value closes = eq(digit, base - 1);
    return std::pair(
        (number >= base) | closes,
        concat({number >> digitBits, records >> digitBits, first + records,
                level[3] & closes},
               combiner.normalize(combiner.combine(siblings, prefix))));
  });
  return Values(ArrayRef(last).drop_front(4));
}

Values gems::lowerCooperative(LookbackOp op) {
  const Combiner combiner(op);
  const Value width = op.getWidth();
  const Value place = threadId() & (width - 1),
              group = threadId() >> floorLog2(width);
  ifThen(place < warpSize, [&] {
    const Values prefix = lookBack(op, combiner, min(width, warpSize));
    ifThen(eq(place, 0),
           [&] { combiner.write(prefix, op.getScratch(), group); });
  });
  make<BarrierOp>(Scope::Block);
  return combiner.read(op.getScratch(), group);
}
