#include "passes/svd/bidiagonal/Team.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {

constexpr int termsInFlight = TeamPlan::termsInFlight;

OwnRows::OwnRows(const View &matrices, const TeamPlan &plan)
    : matrices(matrices), groups(*plan.groups),
      height(toI32(matrices.sizes[1])), cells(toI32(plan.cells)),
      members(toI32(plan.members)), mostCached(toI32(plan.cachedRows)),
      overflows(plan.overflows),
      globalPitch(plan.members * matrices.strides[1] *
                  getByteSize(matrices.element)),
      sharedPitch(toI32(plan.pitch * vectorBytes)), byMembers(plan.members) {}

Value OwnRows::inGlobal(Value own) const {
  return advanceBytes(global, toI64(own) * globalPitch);
}

Value OwnRows::inShared(Value own) const {
  return advanceBytes(shared, own * sharedPitch);
}

void OwnRows::forEachCell(Value from, Value width,
                          function_ref<void(Value, Value)> visit) const {
  forEach({from + groups.group, count, groups.count}, [&](Value own) {
    forEach({groups.member, width, groups.size},
            [&](Value cell) { visit(own, cell); });
  });
}

void OwnRows::open(Value matrix, Value rank, Value cache) {
  this->rank = rank;
  global = matrices.getElement({matrix, rank});
  count = byMembers(height + (members - 1 - rank)).first;
  const Value top = count - mostCached;
  cached = select(overflows, max(top, 0), 0);
  shared = advanceBytes(cache, -toI64(top) * toI64(sharedPitch));
  const Type type = getCopyType();
  forEachCell(top, cells + 1, [&](Value own, Value cell) {
    const Value to = advance(inShared(own), type, cell);
    ifThen((own >= 0) & (cell < cells),
           [&] { fetch(type, to, advance(inGlobal(own), type, cell)); },
           [&] { store(constant(type, 0), to); });
  });
  make<CopyCommitOp>();
  make<CopyWaitOp>(0);
  make<BarrierOp>(Scope::Block);
}

void OwnRows::close(Value from) const {
  const Type type = getCopyType();
  forEachCell(max(from, cached), cells, [&](Value own, Value cell) {
    store(load(type, advance(inShared(own), type, cell)),
          advance(inGlobal(own), type, cell));
  });
  make<BarrierOp>(Scope::Block);
}

// A mailbox has a row for the head, one for the sum, and one for each member.
enum MailboxRow : uint8_t { HeadRow, SumRow, FirstTermRow };

Value TeamSum::reserve(Value batch, Value mostMembers, Value cells) {
  // Teams of two have the most rows for their blocks.
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value rows =
      min(batch * (int{FirstTermRow} + mostMembers), 2 * processors);
  return make<WorkspaceOp>(
      Mailbox::getBytes(select(mostMembers > 1, rows, 0), cells));
}

TeamSum::TeamSum(const TeamPlan &plan, Value mailboxes, Type real, int slots)
    : real(real), slots(slots), cells(toI32(plan.cells)),
      members(toI32(plan.members)), threads(plan.groups->threads),
      isDirect(plan.isDirect),
      teamBytes(
          Mailbox::getBytes(int{FirstTermRow} + plan.members, plan.cells)),
      all(mailboxes) {
  ifThen(plan.members > 1, [&] { make<ClearOp>(all, plan.teams * teamBytes); });
  const Value termLanes = ceilPowerOfTwo(ceilDiv(members, termsInFlight - 1));
  // A share fills a sector, and leaves no thread too many terms.
  const Value share =
      min(ceilPowerOfTwo(max(ceilDiv(cells, members), 2)),
          floorPowerOfTwo(max(termsInFlight * threads / members, 1)));
  widthBits =
      floorLog2(select(isDirect, warpSize / termLanes, min(share, warpSize)));
}

void TeamSum::open(Value team, Value rank, Value scratch) {
  buffers = advanceBytes(all, team * teamBytes);
  this->rank = rank;
  this->scratch = scratch;
}

Mailbox TeamSum::getMailbox(Value message) const {
  return {buffers, real, int{FirstTermRow} + members, cells, message};
}

void TeamSum::sendTerm(Value message, Value cell, Value parts) const {
  getMailbox(message).send(parts, int{FirstTermRow} + rank, cell);
}

void TeamSum::sendHead(Value message, Value cell, Value parts) const {
  getMailbox(message).send(parts, i32(HeadRow), cell);
}

/// Adds this lane's `count` terms of a cell to those of the warp's other lanes.
/// Also returns the cell of the head row, if `wantsHead` is given.
Values TeamSum::addTerms(Value message, Value cell, Value first, Value by,
                         int count, Value wantsHead) const {
  SmallVector<Mailbox::Request> requests;
  for (const int next : llvm::seq(count)) {
    const Value member = first + next * by;
    requests.push_back({int{FirstTermRow} + member, cell,
                        (cell < cells) & (member < members)});
  }
  if (wantsHead)
    requests.push_back({i32(HeadRow), cell, wantsHead});
  const Values received = getMailbox(message).receive(requests);
  Value sum = received[0];
  for (const int next : llvm::seq(1, count))
    sum = sum + received[next];
  return {reduceLanes(Reduction::Sum, {sum}, -1 << widthBits)[0],
          received.back()};
}

void TeamSum::addAll(Value message, Value sums, Value head) const {
  const Value width = 1 << widthBits, term = laneId() >> widthBits;
  forEach({threadId() / warpSize * width, cells, threads / warpSize * width},
          [&](Value start) {
            const Value cell = start + (laneId() & (width - 1));
            const Value leads = (cell < cells) & eq(term, 0);
            const Values both =
                addTerms(message, cell, term, warpSize >> widthBits,
                         termsInFlight - 1, leads);
            ifThen(leads, [&] {
              store(both[0], advance(sums, getCopyType(), cell));
              store(both[1], advance(head, getCopyType(), cell));
            });
          });
}

/// Adds up this member's share of the cells, and sends that on. Adjacent lanes
/// take adjacent cells, as scattered loads would take several times as long.
void TeamSum::addShare(Value message) const {
  const Value width = 1 << widthBits, warps = threads / warpSize;
  forEach({rank * width, cells, members * width}, [&](Value start) {
    const Value cell = start + (laneId() & (width - 1));
    const Value mine =
        addTerms(message, cell, threadId() >> widthBits, threads >> widthBits,
                 termsInFlight, Value())[0];
    ifThen(laneId() < width,
           [&] { store(mine, advance(scratch, getCopyType(), threadId())); });
    make<BarrierOp>(Scope::Block);
    ifThen((threadId() < width) & (cell < cells), [&] {
      const Value zeros = constant(mine.getType(), 0);
      const Value sum =
          forEach({1, warps, 7}, {mine}, [&](Value first, const Values &sofar) {
            Values terms = sofar;
            for (const int next : llvm::seq(7))
              terms.push_back(ifElse(
                  first + next < warps,
                  [&] {
                    return Values{
                        load(mine.getType(),
                             advance(scratch, getCopyType(),
                                     (first + next) * warpSize + threadId()))};
                  },
                  {zeros})[0]);
            return Values{addUp(unflatten(terms, real)).re};
          })[0];
      getMailbox(message).send(sum, i32(SumRow), cell);
    });
    make<BarrierOp>(Scope::Block);
  });
}

/// Copies a row of the mailbox to shared memory.
void TeamSum::gather(Value message, Value thread, Value row, Value to) const {
  SmallVector<Mailbox::Request> requests;
  for (const int slot : llvm::seq(slots)) {
    const Value cell = thread + slot * threads;
    requests.push_back({row, cell, cell < cells});
  }
  const Values received = getMailbox(message).receive(requests);
  for (const int slot : llvm::seq(slots))
    ifThen(requests[slot].wanted, [&] {
      store(received[slot], advance(to, getCopyType(), requests[slot].cell));
    });
}

void TeamSum::receive(Value message, Value thread, Value sums,
                      Value head) const {
  ifThen(
      isDirect, [&] { addAll(message, sums, head); },
      [&] {
        addShare(message);
        // The head row has long arrived, and passes while the sums are on their
        // way.
        gather(message, thread, i32(HeadRow), head);
        gather(message, thread, i32(SumRow), sums);
      });
}

} // namespace gems
