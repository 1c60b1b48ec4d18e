// The scan across blocks: each publishes its tile's total, and gathers those of
// the tiles before it.
//
// Tile numbers are written in a base of one lane a digit. Level 0 has a record
// for each tile, and level n + 1 one for each full group of level n, published
// by the group's last tile. A few records of each level then cover all that
// lies before a tile, and which they are depends on its number alone.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Poll.h"
#include "passes/scan/Scan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace gems;

/// A record is made of 64-bit words, none of which is 0 once it is written, so
/// neither side needs a fence. Each holds a difference from this: a signalling
/// NaN, and an integer above 2^62.
constexpr int64_t unusedWord = 0x7ff4000000000001;
constexpr int recordsInFlight = 3;
/// Cleared records have left the cache long before their turn. The caller
/// prefetches those of level 0, and a publisher this far ahead at the others.
constexpr int recordsAhead = 4;
constexpr int pauseNanoseconds = 40;

/// A lone i64 may have any value, so it goes in halves.
static bool isHalved(TypeRange state) {
  return state.size() == 1 && getByteSize(state[0]) == 8;
}

/// The vectors of a record.
static Values encode(const Values &state) {
  Values words = llvm::map_to_vector(state, [](Value word) {
    const Value bits =
        bitcast(word, intType(word.getType().getIntOrFloatBitWidth()));
    return bits.getType().isInteger(64)
               ? bits
               : fold<arith::ExtUIOp>(intType(64), bits);
  });
  if (isHalved(getTypes(state)))
    words = {words[0] & 0xffffffff, words[0] >> 32};
  words.resize(LookbackOp::getRecordBytes(getTypes(state)) / 8, i64(0));
  // An input could hold that very NaN; it becomes another.
  for (Value &word : words)
    word = select(eq(word, unusedWord), 1, word ^ unusedWord);
  Values cells;
  const size_t together = std::min<size_t>(words.size(), 2);
  for (size_t first = 0; first < words.size(); first += together)
    cells.push_back(makeVector(ArrayRef(words).slice(first, together)));
  return cells;
}

static Values getWords(ValueRange cells) {
  Values words;
  for (const Value cell : cells)
    for (const int64_t part :
         llvm::seq(cast<VectorType>(cell.getType()).getNumElements()))
      words.push_back(extract(cell, part));
  return words;
}

static Values decode(TypeRange types, ValueRange cells) {
  Values words = llvm::map_to_vector(
      getWords(cells), [](Value word) { return word ^ unusedWord; });
  if (isHalved(types))
    words[0] = words[0] | (words[1] << 32);
  Values state;
  for (auto [word, type] : llvm::zip(words, types))
    state.push_back(
        bitcast(convert(word, intType(type.getIntOrFloatBitWidth())), type));
  return state;
}

namespace {

/// A tile's place at one level of the records, as i32.
struct Level {
  static constexpr size_t fields = 3;
  static Level fromValues(ValueRange values) {
    return {values[0], values[1], values[2]};
  }
  Values getValues() const { return {number, records, first}; }
  Level getNext(Value digitBits) const {
    return {number >> digitBits, records >> digitBits, first + records};
  }

  /// The number of the tile, or of the group that it lies in.
  Value number;
  /// How many records the level has, and the number of its first.
  Value records, first;
};

/// The work of a line's first lanes. Their results lie in the first of them.
class Lookback {
public:
  explicit Lookback(LookbackOp op)
      : op(op), combiner(op), types(combiner.getStateTypes()),
        base(min(op.getWidth(), warpSize)), digitBits(floorLog2(base)),
        place(laneId() & (base - 1)) {}

  void publish();
  Values gather();

private:
  Value getCell(Value record, size_t cell) {
    return advanceBytes(op.getRecords(),
                        toI64(record) * LookbackOp::getRecordBytes(types) +
                            cell * vectorBytes);
  }
  Level getLowest() { return {op.getTile(), op.getTiles() - 1, i32(0)}; }
  Values prepend(const Values &records, Values state);
  Values joinLanes(Values state) const;
  std::pair<Values, Value> findRecords(const Values &distances);

  LookbackOp op;
  const Combiner combiner;
  const SmallVector<Type> types;
  const Value base, digitBits, place;
};

} // namespace

/// Waits for `records`, the latest first, and puts them before `state`. A
/// negative number stands for none.
Values Lookback::prepend(const Values &records, Values state) {
  const Values identity = encode(combiner.identity());
  SmallVector<Awaited> cells;
  for (const Value record : records)
    for (auto [cell, standIn] : llvm::enumerate(identity))
      cells.push_back(
          {getCell(record, cell), op.getActive() & (record >= 0), standIn});
  const Values arrived = poll(cells, pauseNanoseconds, [](Value cell) {
    Value missing = i1(false);
    for (const Value word : getWords(cell))
      missing = missing | eq(word, 0);
    return missing;
  });
  for (size_t first = 0; first < arrived.size(); first += identity.size())
    state = combiner.combine(
        decode(types, ArrayRef(arrived).slice(first, identity.size())), state);
  return combiner.normalize(state);
}

/// Higher lanes hold earlier states.
Values Lookback::joinLanes(Values state) const {
  for (int distance = 1; distance < warpSize; distance *= 2)
    state = ifElse(
        base > distance,
        [&] {
          return combiner.combine(exchange(state, laneId() + distance), state);
        },
        state);
  return combiner.normalize(state);
}

/// The tile's own record, and that of every group that it ends.
void Lookback::publish() {
  const Values lowest = getLowest().getValues();
  const Values initial = concat(lowest, combiner.normalize(op.getState()));
  doWhile(initial, [&](const Values &state) {
    const Level level = Level::fromValues(state);
    const Values total(ArrayRef(state).drop_front(Level::fields));
    ifThen(op.getActive() & eq(place, 0), [&] {
      for (auto [index, cell] : llvm::enumerate(encode(total)))
        post(cell, getCell(level.first + level.number, index));
      ifThen((level.first > 0) & (level.number + recordsAhead < level.records),
             [&] {
               make<PrefetchOp>(
                   getCell(level.first + level.number + recordsAhead, 0));
             });
    });
    const Value ends = eq(level.number & (base - 1), base - 1);
    const Values group = ifElse(
        ends,
        [&] {
          return joinLanes(prepend(
              {select(place > 0, level.first + level.number - place, -1)},
              select(place > 0, combiner.identity(), total)));
        },
        total);
    return std::pair(ends, concat(level.getNext(digitBits).getValues(), group));
  });
}

/// The tile's earlier siblings at all levels cover the earlier tiles. Gives
/// those at these `distances` from the latest, and how many there are.
std::pair<Values, Value> Lookback::findRecords(const Values &distances) {
  // After the level come the siblings so far, and the record at each distance.
  Values initial = getLowest().getValues();
  initial.push_back(i32(0));
  initial.append(distances.size(), i32(-1));
  const Values last = doWhile(initial, [&](const Values &state) {
    const Level level = Level::fromValues(state);
    const Value passed = state[Level::fields];
    const Value count = passed + (level.number & (base - 1));
    Values next = concat(level.getNext(digitBits).getValues(), count);
    for (auto [distance, found] :
         llvm::zip_equal(distances, llvm::drop_begin(state, next.size())))
      next.push_back(select((distance >= passed) & (distance < count),
                            level.first + level.number - 1 + passed - distance,
                            found));
    return std::pair(level.number >= base, next);
  });
  return {Values(ArrayRef(last).take_back(distances.size())),
          last[Level::fields]};
}

/// Each lane takes some consecutive records, and waits for them all at once.
Values Lookback::gather() {
  const Value each = (findRecords({}).second + base - 1) >> digitBits;
  return joinLanes(forEach(
      {0, each, recordsInFlight}, combiner.identity(),
      [&](Value taken, const Values &later) {
        const Values distances =
            llvm::map_to_vector(llvm::seq(recordsInFlight), [&](int next) {
              return select(taken + next < each, place * each + taken + next,
                            -1);
            });
        return prepend(findRecords(distances).first, later);
      }));
}

Values gems::lowerCooperative(LookbackOp op) {
  const Combiner combiner(op);
  const Value width = op.getWidth();
  const Value place = threadId() & (width - 1),
              group = threadId() >> floorLog2(width);
  ifThen(place < warpSize, [&] {
    Lookback lookback(op);
    // Nobody reads what the last tile would publish.
    ifThen(op.getTile() + 1 < op.getTiles(), [&] { lookback.publish(); });
    const Values prefix = lookback.gather();
    ifThen(eq(place, 0),
           [&] { combiner.write(prefix, op.getScratch(), group); });
  });
  make<BarrierOp>(Scope::Block);
  return combiner.read(op.getScratch(), group);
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
