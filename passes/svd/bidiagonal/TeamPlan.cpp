#include "passes/svd/bidiagonal/TeamPlan.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {

/// An exchange takes as long as a block takes for so many shares.
constexpr int exchangeShares = 4;

int TeamPlan::getMostThreads(BidiagonalAttr strategy) {
  return std::min(strategy.getWarps() * warpSize, residentThreads);
}

int TeamPlan::getMostSlots(BidiagonalAttr strategy) {
  return getMostThreads(strategy) > residentThreads / 2 ? 4 : 8;
}

int TeamPlan::getScalarBytes(Type element, BidiagonalAttr strategy,
                             RowTile tile) {
  return Groups::getScratchBytes(element, tile.rows) +
         getMostThreads(strategy) *
             std::max<int>(2 * getByteSize(element), vectorBytes);
}

TeamPlan::TeamPlan(const View &matrices, BidiagonalAttr strategy,
                   RowTile tile) {
  batch = matrices.sizes[0];
  const Value m = matrices.sizes[1];
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  cells =
      ceilDiv(matrices.sizes[2] * getByteSize(matrices.element), vectorBytes);
  // An odd pitch puts a column on different banks.
  pitch = (cells + 1) | 1;
  const Value size = Groups::getSize(cells, tile.slots, tile.rows);
  const Value rowBytes = pitch * vectorBytes;
  const int scalarBytes = getScalarBytes(matrices.element, strategy, tile);
  const Value room = max(available - scalarBytes, 0) / rowBytes;
  auto countSums = [&](Value count) {
    return ceilDiv(count, ceilDiv(warpSize, size));
  };
  // Groups that span warps wait for each other, so all need rows.
  auto countUnitRows = [&](Value count) {
    return tile.rows * select(size > warpSize, count, warpSize / size);
  };
  auto countFitting = [&](Value count) {
    Value fitting = max(room - 1 - countSums(count), 0);
    if (strategy.getSharedBytes() > 0)
      fitting = min(fitting, strategy.getSharedBytes() / rowBytes);
    return fitting - fitting % countUnitRows(count);
  };

  // Matrices rather wait their turn than overflow shared memory.
  const int mostThreads = getMostThreads(strategy);
  const Value mostGroups = max(mostThreads / size, 1);
  const Value largest = clamp(min(processors, m), 1, termsInFlight * warpSize);
  const Value needed =
      clamp(ceilDiv(m, max(countFitting(mostGroups), 1)), 1, largest);
  const Value shares = m * cells * vectorBytes / strategy.getBlockBytes();
  const Value together =
      max(ceilDiv(batch, ceilDiv(batch, processors / needed)), 1);
  mostMembers = clamp(shares, needed, largest);
  const Value useful = min(processors / together, mostMembers);
  // A trip takes as long however few of its rows exist.
  members = select((shares - shares / useful < exchangeShares) & eq(needed, 1),
                   1, ceilDiv(m, roundUp(ceilDiv(m, useful), tile.rows)));
  teams = min(together, batch);

  // Blocks that share a multiprocessor hide each other's waiting.
  const Value rows = ceilDiv(m, members);
  const Value resident =
      clamp(min(ceilDiv(batch, processors),
                available / ((rows + 4) * rowBytes + scalarBytes)),
            1, 8);
  const Value wanted =
      min(ceilDiv(rows, tile.rows), ceilDiv(residentThreads / resident, size));
  groups.emplace(size, tile.rows, min(wanted, max(room - 1, 1)),
                 i64(mostThreads));
  const Value count = toI64(groups->count);
  sums = countSums(count);
  unitRows = countUnitRows(count);
  cachedRows = min(roundUp(rows, unitRows), countFitting(count));
  overflows = cachedRows < rows;
  isDirect = (members * cells * vectorBytes <= strategy.getDirectBytes()) &
             (members <= (termsInFlight - 1) * warpSize);
}

Value TeamPlan::isWithin(Reach reach) const {
  if (reach == Reach::Alone)
    return ~overflows & eq(members, 1) & ~groups->spansWarps;
  return reach == Reach::OnChip ? ~overflows : i1(true);
}

TeamPlan TeamPlan::assume(Reach reach) const {
  TeamPlan plan = *this;
  if (reach != Reach::Global)
    plan.overflows = i1(false);
  if (reach == Reach::Alone) {
    plan.members = i64(1);
    plan.teams = limitBlocks(batch);
    plan.groups->keepInWarps();
  }
  return plan;
}

SmallVector<Variant, 0> listVariants(const View &matrices,
                                     BidiagonalAttr strategy,
                                     int64_t mostColumns) {
  const int threads = TeamPlan::getMostThreads(strategy),
            perCell = Cells(matrices.element).size;
  const int64_t mostCells = llvm::divideCeilSigned(mostColumns, perCell);
  SmallVector<Variant, 0> variants;
  auto add = [&](int slots, Reach reach) -> Variant & {
    const unsigned loads = reach == Reach::Alone ? 8 : strategy.getLoads();
    const RowTile tile{
        slots, std::max(static_cast<int>(llvm::bit_ceil(loads)) / slots, 1)};
    const TeamPlan plan(matrices, strategy, tile);
    const Value holdsRow = plan.cells <= slots * threads;
    variants.push_back(
        {tile, reach, plan, holdsRow, holdsRow & plan.isWithin(reach)});
    return variants.back();
  };
  add(1, Reach::Alone);
  if (mostCells > warpSize)
    add(2, Reach::Alone);
  // Few slots spread a few rows over most threads. With many rows of the widest
  // type, it counts for more that many slots take few shuffles.
  if (mostCells > 2 * warpSize) {
    Variant &four = add(4, Reach::OnChip);
    const Value size = toI64(four.plan.groups->size);
    const Value hasManyRows =
        (size >= warpSize) & (four.plan.cachedRows * size > 4 * threads);
    four.suits = four.suits & ((i1(perCell == 1) & hasManyRows) |
                               (four.plan.cells > 2 * threads));
  }
  add(1, Reach::OnChip);
  if (mostCells > threads)
    add(2, Reach::OnChip);
  add(2, Reach::Global);
  for (int slots = 4; slots <= TeamPlan::getMostSlots(strategy); slots *= 2)
    if (mostCells > int64_t{slots} / 2 * threads)
      add(slots, Reach::Global);
  return variants;
}

} // namespace gems
