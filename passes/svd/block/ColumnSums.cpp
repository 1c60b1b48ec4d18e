#include "passes/svd/block/ColumnSums.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace gems {

constexpr int headVector = 2, firstTerm = headVector + 1;
/// Terms are padded with zeros to whole groups of so many.
constexpr int termsAtOnce = 4;

static Value getFirstInbox(Value tileWarps) {
  return firstTerm + roundUp(tileWarps, termsAtOnce);
}

static Value countTurnVectors(Value blocks) {
  return select(blocks > 1, 1 + roundUp(blocks, termsAtOnce), 0);
}

static Values flatten(const ColumnSums::Totals &x) {
  return flatten(Numbers{x.sum, x.head, x.pivotSum, x.pivotHead});
}

static ColumnSums::Totals toTotals(const Values &parts, Type element) {
  const Numbers all = unflatten(parts, element);
  return {all[0], all[1], all[2], all[3]};
}

Value ColumnSums::countBytes(Type element, Value lanes, Value tileWarps,
                             Value blocks) {
  return (getFirstInbox(tileWarps) + 2 * countTurnVectors(blocks)) * lanes *
         BlockPlan::slots * getByteSize(element);
}

ColumnSums::ColumnSums(const BlockPlan &plan, const BlockTeam &team,
                       Value offset)
    : cells(plan.element), team(team), tileRows(plan.tileRows),
      offset(toI32(offset)),
      bytes(toI32(
          countBytes(plan.element, plan.lanes, plan.tileWarps, plan.blocks))),
      width(toI32(plan.lanes * BlockPlan::slots)), tileWarps(toI32(plan.tileWarps)),
      firstInbox(getFirstInbox(tileWarps)),
      turnVectors(countTurnVectors(team.blocks)) {}

Value ColumnSums::locate(Operand vector, Operand position) const {
  return advance(getShared(offset), cells.element,
                 gems::add(multiply(vector, width), position));
}

Value ColumnSums::getInbox(Value turn) const {
  return firstInbox + (turn & 1) * turnVectors;
}

void ColumnSums::expect(Value inbox, Value position) const {
  const Number missing = Number::of(cells.element, 0).map([](Value part) {
    return constant(part.getType(), NAN);
  });
  forEach({inbox, inbox + team.blocks + 1}, [&](Value vector) {
    store(missing.pack(), locate(vector, position));
  });
}

void ColumnSums::clear() const {
  forEach({threadId(), bytes / vectorBytes, team.threads}, [&](Value cell) {
    store(cells.getZeros(), cells.locate(getShared(offset), cell));
  });
  ifThen(team.blocks > 1, [&] {
    make<BarrierOp>(Scope::Block);
    forEach({threadId(), width, team.threads}, [&](Value position) {
      for (const int turn : {0, 1})
        expect(getInbox(i32(turn)), position);
    });
  });
}

Value ColumnSums::locateCell(Operand vector, const TilePlace &place,
                             int64_t cell) const {
  return cells.locate(locate(vector, 0), cell * place.lanes + place.member);
}

std::pair<Value, Value> ColumnSums::getServed(const TilePlace &place) const {
  const Value cell = threadId() / cells.size;
  return {(cell >> place.laneBits) * cells.size + threadId() % cells.size,
          cell & (place.lanes - 1)};
}

void ColumnSums::write(Operand vector, const TilePlace &place,
                       Numbers numbers) const {
  numbers.resize(llvm::alignTo(numbers.size(), cells.size),
                 Number::of(cells.element, 0));
  for (auto [number, cell] : llvm::enumerate(cells.merge(numbers)))
    store(cell, locateCell(vector, place, static_cast<int64_t>(number)));
}

void ColumnSums::offerTerms(const TilePlace &place,
                            const Numbers &terms) const {
  // The groups of a warp differ in the bits from the lanes' count on.
  const Value otherGroups = -place.lanes & -BlockPlan::leastLanes;
  const Numbers sums = unflatten(
      reduceLanes(Reduction::Sum, flatten(terms), otherGroups), cells.element);
  ifThen(laneId() < place.lanes,
         [&] { write(firstTerm + place.warp, place, sums); });
}

void ColumnSums::offerHead(const TilePlace &place, const Numbers &row) const {
  write(headVector, place, row);
}

Numbers ColumnSums::getResults(const TilePlace &place, int number,
                               int slots) const {
  Numbers all = cells.split(llvm::map_to_vector(
      llvm::seq<int>(llvm::divideCeilSigned(slots, cells.size)),
      [&](int cell) { return load(cells.type, locateCell(number, place, cell)); }));
  all.truncate(slots);
  return all;
}

Number ColumnSums::getResult(int number, Value member) const {
  return cells.loadElement(locate(number, 0), member * cells.size);
}

/// From vector `head` and the `count` after it. `positions` are the own one, and
/// the pivot's if there is a head.
ColumnSums::Totals ColumnSums::readTotals(Value head, Value count,
                                          const Values &positions,
                                          bool isAwaited) const {
  auto read = [&](Value vector, Value position) {
    const auto type = VectorType::get(countParts(cells.element), cells.real);
    const Value x = make<LLVM::LoadOp>(type, locate(vector, position),
                                       getByteSize(cells.element), isAwaited);
    return Number{extract(x, 0),
                  cells.element == cells.real ? Value() : extract(x, 1)};
  };
  auto addGroups = [&](Value first) {
    return flatten(llvm::map_to_vector(positions, [&](Value position) {
      return addUp(llvm::map_to_vector(llvm::seq(termsAtOnce), [&](int next) {
        return read(first + next, position);
      }));
    }));
  };
  const Number zero = Number::of(cells.element, 0);
  const bool hasHead = positions.size() > 1;
  const Number own = hasHead ? read(head, positions[0]) : zero;
  const Number pivot = hasHead ? read(head, positions[1]) : zero;
  const Numbers sums = unflatten(
      forEach({head + 1 + termsAtOnce, head + 1 + count, termsAtOnce},
              addGroups(head + 1),
              [&](Value first, const Values &sofar) {
                return joinAll(Reduction::Sum, sofar, addGroups(first));
              }),
      cells.element);
  return {sums[0], own, hasHead ? sums[1] : zero, pivot};
}

ColumnSums::Totals ColumnSums::addBlocks(const TilePlace &place,
                                         const Round &round, const Totals &own,
                                         const Values &positions) const {
  const Value inbox = getInbox(round.turn), rank = team.getRank();
  auto send = [&](Number x, Value vector) {
    forEach({0, team.blocks}, [&](Value to) {
      make<LLVM::StoreOp>(makeVector(x.getParts()),
                          make<MapSharedOp>(locate(vector, positions[0]), to),
                          getByteSize(cells.element), /*isVolatile=*/true);
    });
  };
  send(own.sum, inbox + 1 + rank);
  if (round.headRow) {
    const Value warp =
        (round.headRow << place.laneBits) / (tileRows * warpSize);
    ifThen(eq(warp & (team.blocks - 1), rank), [&] { send(own.head, inbox); });
  }
  auto tryOnce = [&](const Values &) {
    const Values all = flatten(readTotals(inbox, team.blocks, positions, true));
    const Value probe = addUp(unflatten(all, cells.real)).re;
    const Value isMissing = ne(probe, probe);
    // However short the pause, the emulator lets other blocks run in it.
    ifThen(isMissing, [&] { make<NVVM::NanosleepOp>(i32(0)); });
    return std::pair(isMissing, all);
  };
  return toTotals(doWhile(flatten(own), tryOnce), cells.element);
}

void ColumnSums::add(const TilePlace &place, const Round &round,
                     function_ref<Numbers(const Totals &)> finish) const {
  const auto [slot, member] = getServed(place);
  const auto slots = static_cast<int>(llvm::alignTo(round.slots, cells.size));
  const Value acts = threadId() < slots * place.lanes;
  Values positions{threadId()};
  if (round.headRow)
    positions.push_back(round.pivotMember * cells.size);
  // Slot 0 is finished when it moves, and so gives the top slot its zeros.
  const Value lower = select(slot > 0, slot, slots) - 1;
  const Value moved = (lower / cells.size * place.lanes + member) * cells.size +
                      lower % cells.size;
  const Value to =
      round.shifts ? select(round.shifts, moved, threadId()) : threadId();
  make<BarrierOp>(Scope::Block);
  ifThen(acts, [&] {
    const Totals own = readTotals(i32(headVector), tileWarps, positions, false);
    const Values totals = ifElse(
        team.blocks > 1,
        [&] { return flatten(addBlocks(place, round, own, positions)); },
        flatten(own));
    for (auto [number, x] :
         llvm::enumerate(finish(toTotals(totals, cells.element))))
      store(x.pack(), locate(number, to));
  });
  make<BarrierOp>(Scope::Block);
  // No block writes here again before it has this one's next terms.
  ifThen(acts & (team.blocks > 1),
         [&] { expect(getInbox(round.turn), positions[0]); });
}

} // namespace gems
