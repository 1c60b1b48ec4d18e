// Scans across lanes, and across the warps of a block.
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Scan.h"

using namespace mlir;
using namespace gems;

/// The inclusive scan of each aligned group of `lanes`, a power of two; not
/// normalised.
static Values scanLanes(const Combiner &combiner, Values state, Value lanes) {
  const Value lane = laneId(), place = lane & (lanes - 1);
  for (int distance = 1; distance < getConstant(lanes).value_or(warpSize);
       distance *= 2)
    state = select(place >= distance,
                   combiner.combine(exchange(state, lane - distance), state),
                   state);
  return state;
}

/// From such a scan: the state before `place` in this lane's group, and the
/// group's total.
static std::pair<Values, Values> getBounds(const Combiner &combiner,
                                           const Values &inclusive, Value lanes,
                                           Value place) {
  const Value first = laneId() & -lanes;
  return {select(place > 0, exchange(inclusive, first + place - 1),
                 combiner.identity()),
          exchange(inclusive, first + lanes - 1)};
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
    const Values totals =
        combiner.read(slots, first + (laneId() & (warps - 1)));
    return getBounds(combiner, scanLanes(combiner, totals, warps), warps,
                     place);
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
  const Value width = op.getWidth(), lanes = min(width, warpSize);
  const Values inclusive = scanLanes(combiner, op.getState(), lanes);
  const auto inWarp =
      getBounds(combiner, inclusive, lanes, laneId() & (lanes - 1));
  return ifElse(
      width > warpSize,
      [&] {
        const Values warpTotal = combiner.normalize(inclusive);
        ifThen(eq(laneId(), warpSize - 1), [&] {
          combiner.write(warpTotal, op.getScratch(), threadId() / warpSize);
        });
        make<BarrierOp>(Scope::Block);
        auto [before, total] =
            scanWarps(combiner, op.getScratch(), width / warpSize);
        return concat(combiner.combine(before, inWarp.first), total);
      },
      concat(inWarp.first, inWarp.second));
}
