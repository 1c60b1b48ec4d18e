#include "passes/svd/bidiagonal/Team.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {

/// The cells that a lane waits for at once, when it adds for all the team.
constexpr int termsInFlight = 5;
/// Shared memory that is left for a kernel's few scalars.
constexpr int spareBytes = 1024;

TeamPlan::TeamPlan(const View &transposed, BidiagonalAttr strategy) {
  const Value batch = max(transposed.sizes[0], 1), m = transposed.sizes[2];
  const int64_t size = getByteSize(transposed.element);
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  cells = ceilDiv(transposed.sizes[1] * size, vectorBytes);
  budget = max(available - spareBytes, 0) & -vectorBytes;
  if (strategy.getSharedBytes() > 0)
    budget = min(budget, strategy.getSharedBytes() & -vectorBytes);

  // Matrices rather wait their turn than overflow shared memory.
  const Value vectorsBytes = 2 * cells * vectorBytes;
  const Value rowBytes = (cells | 1) * vectorBytes + rowScalars * size;
  const Value largest = clamp(min(processors, m), 1, termsInFlight * warpSize);
  const Value fitting = max(max(budget - vectorsBytes, 0) / rowBytes, 1);
  const Value needed = clamp(ceilDiv(m, fitting), 1, largest);
  const Value useful = clamp(m * cells * vectorBytes / strategy.getBlockBytes(),
                             needed, largest);
  const Value rounds = ceilDiv(batch, processors / needed);
  teams = ceilDiv(transposed.sizes[0], rounds);
  members = min(processors / max(teams, 1), useful);
  rows = ceilDiv(m, members);

  mostBlocks = min(processors, batch * useful);
  mostMembers = min(rounds * processors, batch * useful);
  scratchBytes = vectorsBytes + ceilDiv(m, needed) * (rowScalars * size);
  isDirect = (members * cells * vectorBytes <= strategy.getDirectBytes()) &
             (members <= (termsInFlight - 1) * warpSize);
}

OwnRows::OwnRows(Value first, Value pitch, Value height, Value cells,
                 Value members, const Divider &byMembers, Value rank)
    : global(advanceBytes(first, toI64(rank) * pitch)),
      globalPitch(toI64(members) * pitch), cells(cells), members(members),
      rank(rank), byMembers(byMembers) {
  count = findFrom(height);
}

Value OwnRows::findFrom(Value row) const {
  return byMembers(row + (members - 1 - rank)).first;
}

Value OwnRows::inGlobal(Value own) const {
  return advanceBytes(global, toI64(own) * globalPitch);
}

Value OwnRows::inShared(Value own) const {
  return advanceBytes(shared, (own - cached) * sharedPitch);
}

Values OwnRows::withRow(Value own, TypeRange types,
                        function_ref<Values(Value)> use) const {
  return ifElse(
      own >= cached, types, [&] { return use(inShared(own)); },
      [&] { return use(inGlobal(own)); });
}

void OwnRows::forEachCached(Value from,
                            function_ref<void(Value, Value)> move) const {
  const Value threads = toI32(make<gpu::BlockDimOp>(gpu::Dimension::x));
  forEach({from + threadId() / warpSize, count, threads / warpSize},
          [&](Value own) {
            forEach({firstCell + laneId(), cells, warpSize, 4},
                    [&](Value cell) {
                      move(advance(inGlobal(own), getCopyType(), cell),
                           advance(inShared(own), getCopyType(), cell));
                    });
          });
}

void OwnRows::cache(Value to, Value bytes, Value row, Value cell) {
  firstCell = cell;
  // An odd pitch puts a column on different banks.
  sharedPitch = ((cells - cell) | 1) * vectorBytes;
  cached = max(findFrom(row), count - bytes / sharedPitch);
  shared = advanceBytes(to, -cell * vectorBytes);
  forEachCached(cached, [](Value global, Value shared) {
    fetch(getCopyType(), shared, global);
  });
  make<CopyCommitOp>();
  make<CopyWaitOp>(0);
  make<BarrierOp>(Scope::Block);
}

void OwnRows::flush(Value row) const {
  forEachCached(max(cached, findFrom(row)), [](Value global, Value shared) {
    store(load(getCopyType(), shared), global);
  });
  make<BarrierOp>(Scope::Block);
}

// A mailbox has a row for the head, one for the sum, and one for each member.
enum MailboxRow : uint8_t { HeadRow, SumRow, FirstTermRow };

TeamSum::TeamSum(const TeamPlan &plan, Value batch, Type real, int warps)
    : real(real), warps(warps), cells(toI32(plan.cells)),
      members(toI32(plan.members)), isDirect(plan.isDirect),
      matrixBytes(
          Mailbox::getBytes(int{FirstTermRow} + plan.members, plan.cells)) {
  all = make<WorkspaceOp>(Mailbox::getBytes(
      int{FirstTermRow} * batch + plan.mostMembers, plan.cells));
  ifThen(plan.members > 1, [&] { make<ClearOp>(all, batch * matrixBytes); });
}

void TeamSum::open(Value matrix, Value rank) {
  buffers = advanceBytes(all, matrix * matrixBytes);
  this->rank = rank;
}

Mailbox TeamSum::getMailbox(Value step) const {
  return {buffers, real, int{FirstTermRow} + members, cells, step};
}

void TeamSum::sendTerm(Value step, Value cell, Value parts) const {
  getMailbox(step).send(parts, int{FirstTermRow} + rank, cell);
}

void TeamSum::sendHead(Value step, Value cell, Value parts) const {
  getMailbox(step).send(parts, i32(HeadRow), cell);
}

/// Rows to add. Each lane takes up to `terms` of them.
struct TeamSum::Source {
  MailboxRow first;
  Value count;
  int terms;
  /// Whether the team shares the cells out, and has no need of the head.
  bool isShared;
};

void TeamSum::add(Value step, Value first, const Source &source,
                  function_ref<void(Value, Value, Value)> use) const {
  const Mailbox mailbox = getMailbox(step);
  const Value termLanes = ceilPowerOfTwo(ceilDiv(source.count, source.terms));
  const Value width = warpSize / termLanes, widthBits = floorLog2(width);
  const Value term = laneId() >> widthBits, warp = threadId() / warpSize;
  // A shared cell stays with one block, which so never sees an older message.
  const Value from =
      source.isShared ? (warp * members + rank) * width : first + warp * width;
  const Value by = warps * width * (source.isShared ? members : i32(1));
  forEach({from, cells, by}, [&](Value start) {
    ifThen(start + width > first, [&] {
      const Value cell = start + (laneId() & (width - 1));
      const Value inside = (cell >= first) & (cell < cells);
      const Value leads = inside & eq(term, 0);
      SmallVector<Mailbox::Request> requests;
      for (const int next : llvm::seq(source.terms)) {
        const Value row = term + next * termLanes;
        requests.push_back(
            {int{source.first} + row, cell, inside & (row < source.count)});
      }
      if (!source.isShared)
        requests.push_back({i32(HeadRow), cell, leads});
      const Values received = mailbox.receive(requests);
      Value sum = received[0];
      for (const int next : llvm::seq(1, source.terms))
        sum = sum + received[next];
      sum = reduceLanes(Reduction::Sum, {sum}, -width)[0];
      ifThen(leads, [&] { use(cell, sum, received.back()); });
    });
  });
}

void TeamSum::receive(Value step, Value first,
                      function_ref<void(Value, Value, Value)> keep) const {
  ifThen(
      isDirect,
      [&] {
        make<BarrierOp>(Scope::Block);
        add(step, first, {FirstTermRow, members, termsInFlight - 1, false},
            keep);
      },
      [&] {
        add(step, first, {FirstTermRow, members, termsInFlight, true},
            [&](Value cell, Value sum, Value) {
              getMailbox(step).send(sum, i32(SumRow), cell);
            });
        make<BarrierOp>(Scope::Block);
        add(step, first, {SumRow, i32(1), 1, false}, keep);
      });
}

} // namespace gems
