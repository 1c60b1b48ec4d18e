// The distribution of gems.bidiagonalize: one kernel, in which a team of blocks
// shares out the rows of a matrix and keeps what it can in shared memory.
//
// Step k finds a left and a right reflector, and passes over the rows once.
//  1. The head row k and z give the left reflector, what it takes from a row
//     for each unit of that row's element k (y), and what it leaves of the head
//     row (r). r gives the right reflector.
//  2. A group of threads takes each further row into registers, and applies
//     both. It adds the row, times the conjugate of its element k + 1, to the
//     next z.
//  3. The groups, and then the team, add up z.
// Columns and rows serve as reflectors as they stand, so no pass waits for a
// norm. Step −1 has only zeros to reflect with, and finds the first z.
#include "dialect/Elements.h"
#include "passes/dense/Numbers.h"
#include "passes/dense/Reflector.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Stages.h"
#include "passes/svd/bidiagonal/Team.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace gems;

namespace {

/// The groups' sums that a thread loads at once.
constexpr int termsAtOnce = 7;

/// A step's reflectors, as a thread needs them. y and r are its own elements,
/// which are zero up to element k.
struct Step {
  Reflector left, right;
  Numbers y, r;
  /// Elements k and k + 1, or elements that exist in their place.
  Value pivot, next;
  Number nextY, gamma;
  /// The own row that is the next head, or −1.
  Value head;
};

/// The rows that a group takes at once.
struct Trip {
  /// From the number of a row in the trip.
  std::function<Value(Value)> getOwn, exists, locate;
  /// The cell to read for one past the end of a row.
  Value spareCell;
};

/// Shared memory holds:
///
///   | scratch of the groups | x and weight for each row of a trip |
///   | z | head row | the sums of all groups but the first | cached rows |
class Bidiagonalization {
public:
  Bidiagonalization(BidiagonalizeOp op, const TeamPlan &given, RowTile tile,
                    Reach reach, Value mailboxes);
  void emitLaunch();

private:
  enum Vector : uint8_t { Z, Head };
  Value getVector(Operand number) const {
    return cells.locate(getShared(i32(scalarBytes)), multiply(number, pitch));
  }
  Value getCell(int slot) const { return slot * groups.size + groups.member; }
  Numbers loadSlots(Value row, Value spareCell) const;
  void storeSlots(const Numbers &numbers, Value row, Value enable) const;

  Step findStep(Value k, Value head) const;
  void keepReflectors(const Step &step, Value k) const;
  Values loadRows(const Step &step, const Trip &trip) const;
  Values reflectRows(const Step &step, const Trip &trip, ValueRange loaded,
                     const Values &z) const;
  Values sweep(const Step &step, Value below) const;
  void findSums(Values z, Value k, Value head, Value message) const;
  void reduceMatrix(Value firstMessage);

  BidiagonalAttr strategy;
  const View matrices, entries, leads;
  const Cells cells;
  TeamPlan plan;
  Groups &groups;
  const RowTile tile;
  const Reach reach;
  const bool isAlone;
  const int scratchBytes, scalarBytes;
  const Value n, steps, width, pitch, members, sums;
  OwnRows rows;
  TeamSum team;
  // On the device.
  Value matrix, rank;
};

Bidiagonalization::Bidiagonalization(BidiagonalizeOp op, const TeamPlan &given,
                                     RowTile tile, Reach reach, Value mailboxes)
    : strategy(op.getStrategy()), matrices(View::of(op.getMatrices())),
      entries(View::of(op.getEntries())), leads(View::of(op.getLeads())),
      cells(matrices.element), plan(given.assume(reach)), groups(*plan.groups),
      tile(tile), reach(reach), isAlone(reach == Reach::Alone),
      scratchBytes(Groups::getScratchBytes(cells.element, tile.rows)),
      scalarBytes(TeamPlan::getScalarBytes(cells.element, strategy, tile)),
      n(toI32(matrices.sizes[2])), steps(toI32(entries.sizes[1] / 2)),
      width(toI32(plan.cells)), pitch(toI32(plan.pitch)),
      members(toI32(plan.members)), sums(toI32(plan.sums)),
      rows(matrices, plan), team(plan, mailboxes, cells.real, tile.slots) {}

Numbers Bidiagonalization::loadSlots(Value row, Value spareCell) const {
  return cells.split(llvm::map_to_vector(llvm::seq(tile.slots), [&](int slot) {
    return cells.load(row, min(getCell(slot), spareCell));
  }));
}

void Bidiagonalization::storeSlots(const Numbers &numbers, Value row,
                                   Value enable) const {
  const Values all = cells.merge(numbers);
  for (const int slot : llvm::seq(tile.slots))
    ifThen(enable & (getCell(slot) < width),
           [&] { store(all[slot], cells.locate(row, getCell(slot))); });
}

/// Part 1, which each group does for itself. `head` is the first own row from
/// row k on.
Step Bidiagonalization::findStep(Value k, Value head) const {
  const Number zero = Number::of(cells.element, 0);
  Step step;
  step.pivot = max(k, 0);
  step.next = min(k + 1, n - 1);
  const Number pivot = cells.loadElement(getVector(int{Head}), step.pivot);
  step.left =
      Reflector::of(pivot, cells.loadElement(getVector(int{Z}), step.pivot).re +
                               squaredAbs(pivot));
  const Number lead = step.left.lead, gamma = conj(step.left.getGamma());
  auto getY = [&](Number z, Number h) { return gamma * fma(conj(lead), h, z); };
  auto getIndex = [&](size_t i) {
    return getCell(static_cast<int>(i) / cells.size) * cells.size +
           i % cells.size;
  };

  const Numbers z = loadSlots(getVector(int{Z}), width);
  Numbers row = loadSlots(getVector(int{Head}), width);
  for (const size_t i : llvm::seq(row.size())) {
    step.y.push_back(select(getIndex(i) > k, getY(z[i], row[i]), zero));
    row[i] = fma(-lead, step.y[i], row[i]);
    step.r.push_back(select(getIndex(i) > k, row[i], zero));
  }
  const Number next = cells.loadElement(getVector(int{Head}), step.next);
  step.nextY = getY(cells.loadElement(getVector(int{Z}), step.next), next);
  const Value owns = eq(rows.getRow(head), k);
  storeSlots(row, rows.inGlobal(head), owns & eq(groups.group, 0));

  const Number square = Number::of(cells.element, dot(step.r, step.r).re);
  step.right =
      Reflector::of(fma(-lead, step.nextY, next), groups.sum(square).re);
  step.gamma = conj(step.right.getGamma());
  for (const size_t i : llvm::seq(row.size()))
    step.r[i].re =
        select(eq(getIndex(i), k + 1), step.right.lead.re, step.r[i].re);
  const Value below = head + toI32(owns);
  step.head = select(eq(rows.getRow(below), k + 1), below, -1);
  return step;
}

/// By the last thread, which is the least likely to have other work.
void Bidiagonalization::keepReflectors(const Step &step, Value k) const {
  ifThen(eq(rank, 0) & eq(threadId(), groups.threads - 1) & (k >= 0), [&] {
    for (auto [side, reflector] :
         llvm::enumerate(std::array{step.left, step.right})) {
      store(convert(reflector.beta, entries.element),
            entries.getElement({matrix, 2 * k + side}));
      store(reflector.lead.pack(), leads.getElement({matrix, 2 * k + side}));
    }
  });
}

/// The parts of elements k and k + 1 of this lane's row, and then of each row's
/// element k and slots.
Values Bidiagonalization::loadRows(const Step &step, const Trip &trip) const {
  Values parts;
  for (const Value index : {step.pivot, step.next})
    parts.append(
        cells.loadElement(trip.locate(groups.getMine()), index).getParts());
  for (const int number : llvm::seq(tile.rows)) {
    const Value row = trip.locate(i32(number));
    parts.append(cells.loadElement(row, step.pivot).getParts());
    for (const Number &a : loadSlots(row, trip.spareCell))
      parts.append(a.getParts());
  }
  return parts;
}

/// Part 2 for one trip. A lane works out the scalars of one row. Returns `z`
/// with the rows' terms added, or those alone if it is empty.
Values Bidiagonalization::reflectRows(const Step &step, const Trip &trip,
                                      ValueRange loaded,
                                      const Values &z) const {
  const Number zero = Number::of(cells.element, 0);
  auto take = [&] {
    const size_t parts = zero.getParts().size();
    return Number::fromParts(
        std::exchange(loaded, loaded.drop_front(parts)).take_front(parts));
  };
  const Value mine = groups.getMine(), own = trip.getOwn(mine);
  const Number myPivot = take(), lead = fma(-myPivot, step.nextY, take());
  SmallVector<Numbers> all(tile.rows);
  Numbers dots;
  for (Numbers &row : all) {
    const Number pivot = take();
    for (const Number &y : step.y)
      row.push_back(fma(-pivot, y, take()));
    dots.push_back(dot(step.r, row));
  }
  const Number x = -step.gamma * groups.sumApart(dots);
  const Number weight = select(trip.exists(mine) & ne(own, step.head),
                               conj(fma(x, step.right.lead, lead)), zero);

  // The lanes of a group in one warp share their scalars.
  const Value first = threadId() - (groups.member & (warpSize - 1));
  const Value pairs =
      advance(getShared(i32(scratchBytes)), cells.element, 2 * first);
  make<BarrierOp>(Scope::Warp);
  ifThen(threadId() - first < tile.rows, [&] {
    store(x.pack(), advance(pairs, cells.element, 2 * mine));
    store(weight.pack(), advance(pairs, cells.element, 2 * mine + 1));
  });
  make<BarrierOp>(Scope::Warp);
  const Numbers scalars = cells.split(llvm::map_to_vector(
      llvm::seq<int>(llvm::divideCeilSigned(2 * tile.rows, cells.size)),
      [&](int cell) { return cells.load(pairs, cell); }));
  Numbers terms = z.empty() ? Numbers(step.r.size()) : cells.split(z);
  for (auto [number, row] : llvm::enumerate(all)) {
    for (auto [a, r, term] : llvm::zip_equal(row, step.r, terms)) {
      a = fma(scalars[2 * number], r, a);
      term = term.re ? fma(scalars[2 * number + 1], a, term) : scalars[1] * a;
    }
    const Value place = i32(static_cast<int64_t>(number));
    storeSlots(row, trip.locate(place), trip.exists(place));
  }
  return cells.merge(terms);
}

/// Part 2 for the own rows from `below` on. Returns this thread's terms of z.
///
/// Over rows that are alike, a long plain sum would drift. So a trip has a sum
/// of its own, and those of global memory are compensated. Many slots leave no
/// registers for that, but come only with few rows.
Values Bidiagonalization::sweep(const Step &step, Value below) const {
  const bool isPlain = tile.slots > 2;
  const Value count = rows.getCount(), cached = rows.getCached();
  const Value perTrip = groups.count * tile.rows,
              offset = groups.group * tile.rows;
  // Unless it has barriers, a warp takes only the trips in which it has a row.
  const Value start =
      select(groups.spansWarps, 0, Value(make<ExchangeOp>(offset, i32(0))));
  const Values zeros(tile.slots, cells.getZeros());

  // Cached rows are counted from the last, and those that are done are zeros.
  auto sweepShared = [&] {
    return forEach(
        {start, count - max(below, cached), perTrip}, zeros,
        [&](Value done, const Values &z) {
          const Value first = count - tile.rows - (done - start + offset);
          const Trip trip{[&](Value i) { return first + i; },
                          [](Value) { return i1(true); },
                          [&](Value i) { return rows.inShared(first + i); },
                          width};
          Values sums = reflectRows(step, trip, loadRows(step, trip),
                                    isPlain ? z : Values());
          for (const int slot : llvm::seq(isPlain ? 0 : tile.slots))
            sums[slot] = z[slot] + sums[slot];
          return sums;
        });
  };
  if (reach != Reach::Global)
    return sweepShared();

  // Going to and fro starts with the rows that the L2 cache still has.
  auto getTrip = [&](Value done) -> Trip {
    const Value first = done - start + offset;
    auto getOwn = [=](Value i) {
      const Value own = min(first + i, cached - 1);
      return select(ne(step.pivot & 1, 0), cached - 1 - (own - below), own);
    };
    return {getOwn, [=](Value i) { return first + i < cached; },
            [=](Value i) { return rows.inGlobal(getOwn(i)); }, width - 1};
  };
  // A trip's rows are on their way while the one before is reflected.
  const size_t loadedCount =
      (2 + tile.rows * (1 + step.r.size())) * step.gamma.getParts().size();
  auto loadAhead = [&](Value done) {
    return ifElse(
        done < cached, [&] { return loadRows(step, getTrip(done)); },
        Values(loadedCount, make<LLVM::UndefOp>(cells.real)));
  };
  const Values first = loadAhead(below + start);
  const Values last = forEach(
      {below + start, cached, perTrip},
      concat(concat(sweepShared(), zeros), first),
      [&](Value done, const Values &state) {
        auto [z, lost] = halve(ArrayRef(state).drop_back(loadedCount));
        const Values ahead = loadAhead(done + perTrip);
        const Values terms = reflectRows(step, getTrip(done),
                                         ArrayRef(state).take_back(loadedCount),
                                         isPlain ? z : lost);
        if (isPlain)
          return concat(concat(terms, zeros), ahead);
        for (const int slot : llvm::seq(tile.slots))
          std::tie(z[slot], lost[slot]) = addKeepingRest(z[slot], terms[slot]);
        return concat(concat(z, lost), ahead);
      });
  return Values(ArrayRef(last).take_front(tile.slots));
}

/// Part 3, for step k. The first group adds up the block's terms.
void Bidiagonalization::findSums(Values z, Value k, Value head,
                                 Value message) const {
  z = ifElse(
      groups.size < warpSize,
      [&] { return reduceLanes(Reduction::Sum, z, -groups.size & -tile.rows); },
      z);
  const Value mine =
      select(groups.spansWarps, groups.group, threadId() / warpSize);
  storeSlots(cells.split(z), getVector(int{Head} + mine),
             (mine > 0) & (groups.spansWarps | (laneId() < groups.size)));
  make<BarrierOp>(Scope::Block);

  auto keep = [&](Value cell, Value sum, Value row) {
    store(sum, cells.locate(getVector(int{Z}), cell));
    store(row, cells.locate(getVector(int{Head}), cell));
  };
  const Value owns = eq(rows.getRow(head), k);
  for (const int slot : llvm::seq(tile.slots)) {
    const Value cell = getCell(slot);
    ifThen(eq(groups.group, 0) & (cell < width), [&] {
      auto takeHead = [&] {
        return ifElse(
            rows.isCached(head), cells.type,
            [&] {
              const Value row = cells.load(rows.inShared(head), cell);
              store(cells.getZeros(), cells.locate(rows.inShared(head), cell));
              return Values{row};
            },
            [&] { return Values{cells.load(rows.inGlobal(head), cell)}; });
      };
      const Value row = ifElse(owns, takeHead, {cells.getZeros()})[0];
      const Value sum = forEach(
          {1, sums, termsAtOnce}, {z[slot]},
          [&](Value first, const Values &sofar) {
            const Values terms =
                llvm::map_to_vector(llvm::seq(termsAtOnce), [&](int i) {
                  // The cell after the head row is zeros.
                  const Value exists = i == 0 ? i1(true) : first + i < sums;
                  return cells.load(
                      getVector(int{Head}),
                      select(exists, (first + i) * pitch + cell, width));
                });
            return Values{
                addUp(unflatten(concat(sofar, terms), cells.real)).re};
          })[0];
      ifThen(
          eq(members, 1), [&] { keep(cell, sum, row); },
          [&] {
            team.sendTerm(message, cell, sum);
            ifThen(owns, [&] { team.sendHead(message, cell, row); });
          });
    });
  }
  ifThen(members > 1, [&] {
    team.receive(message, groups.group * groups.size + groups.member,
                 getVector(int{Z}), getVector(int{Head}));
  });
}

void Bidiagonalization::reduceMatrix(Value firstMessage) {
  forEach({threadId(), 2 * pitch, groups.threads}, [&](Value cell) {
    store(cells.getZeros(), cells.locate(getVector(int{Z}), cell));
  });
  rows.open(matrix, rank, getVector(int{Head} + sums));
  const Value rest =
      forEach({-1, steps}, {i32(0)}, [&](Value k, const Values &state) {
        // A shuffle keeps the addresses that follow from this out of the
        // registers between steps.
        const llvm::SaveAndRestore member(
            groups.member,
            tile.slots > 2 ? Value(make<ExchangeOp>(groups.member, laneId()))
                           : groups.member);
        const Value head = isAlone ? max(k, 0) : state[0];
        const Value below = head + toI32(eq(rows.getRow(head), k));
        const Step step = findStep(k, head);
        const Values z = sweep(step, below);
        ifThen(k + 1 < steps,
               [&] { findSums(z, k + 1, below, firstMessage + k + 1); });
        keepReflectors(step, k);
        make<BarrierOp>(Scope::Block);
        return Values{below};
      })[0];
  rows.close(rest);
}

void Bidiagonalization::emitLaunch() {
  const Value sharedBytes =
      scalarBytes +
      (int{Head} + plan.sums + plan.cachedRows) * plan.pitch * vectorBytes;
  const Divider byMembers(plan.members);
  const int mostThreads = TeamPlan::getMostThreads(strategy);
  const LaunchShape shape{plan.teams * plan.members,
                          toI64(groups.threads),
                          sharedBytes,
                          mostThreads,
                          isAlone ? TeamPlan::residentThreads / mostThreads : 1,
                          isAlone ? "bidiagonalize_alone" : "bidiagonalize",
                          /*cooperative=*/!isAlone};
  launch(shape, [&] {
    groups.start(getShared(i32(0)), scratchBytes);
    const auto [number, place] = byMembers(blockId());
    rank = isAlone ? i32(0) : place;
    team.open(toI64(number), rank, getShared(i32(scratchBytes)));
    forEach({toI64(number), matrices.sizes[0], plan.teams}, {i32(0)},
            [&](Value next, const Values &sent) {
              matrix = next;
              reduceMatrix(sent[0]);
              return Values{sent[0] + steps};
            });
  });
}

} // namespace

void gems::distributeStage(BidiagonalizeOp op) {
  const View matrices = View::of(op.getMatrices());
  // Counts of rows are i32.
  make<RequireOp>(matrices.sizes[1] <= 1 << 28);
  const SmallVector<Variant, 0> variants =
      listVariants(matrices, op.getStrategy(), op.getMostColumns());
  Value mostMembers = i64(1);
  for (const Variant &variant : variants)
    mostMembers =
        max(mostMembers, select(variant.holdsRow, variant.plan.mostMembers, 1));
  const Value mailboxes =
      TeamSum::reserve(matrices.sizes[0], mostMembers, variants[0].plan.cells);
  Value isTaken = i1(false);
  for (const Variant &variant : variants) {
    ifThen(variant.suits & ~isTaken, [&] {
      Bidiagonalization(op, variant.plan, variant.tile, variant.reach,
                        mailboxes)
          .emitLaunch();
    });
    isTaken = isTaken | variant.suits;
  }
  make<RequireOp>(isTaken);
}
