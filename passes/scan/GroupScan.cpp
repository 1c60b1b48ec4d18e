// Scans across lanes, and across the warps of a block.
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/scan/Scan.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace gems;

namespace {

/// Lanes and warps go by their number in the scan's direction.
class GroupScan {
public:
  explicit GroupScan(GroupScanOp op)
      : combiner(op), mostWarps(getMostWarps(op)),
        mirror(op.getReverse() ? op.getWidth() - 1 : i32(0)),
        lane((threadId() ^ mirror) % warpSize),
        warp((threadId() ^ mirror) / warpSize) {}

  Values run(GroupScanOp op) const;

private:
  Values fetch(const Values &state, Value from) const {
    return exchange(state, from ^ mirror);
  }
  static int64_t getMostWarps(GroupScanOp op);
  Values scanLanes(Values state, Value lanes, int64_t mostLanes) const;
  std::pair<Values, Values> getBounds(const Values &inclusive, Value lanes,
                                      Value place) const;
  std::pair<Values, Values> scanWarps(Value slots, Value warps) const;

  const Combiner combiner;
  const int64_t mostWarps;
  const Value mirror, lane, warp;
};

} // namespace

/// In a group.
int64_t GroupScan::getMostWarps(GroupScanOp op) {
  if (const std::optional<int64_t> width = getConstant(op.getWidth()))
    return *width / warpSize;
  auto launch = op->getParentOfType<gpu::LaunchOp>();
  auto threads =
      launch ? launch->getAttrOfType<IntegerAttr>(maxThreadsName) : nullptr;
  return threads ? threads.getInt() / warpSize : warpSize;
}

/// The inclusive scan of each aligned group of `lanes`, a power of two; not
/// normalised.
Values GroupScan::scanLanes(Values state, Value lanes,
                            int64_t mostLanes) const {
  const Value place = lane & (lanes - 1);
  auto join = [&](Value distance, const Values &sofar) {
    return select(place >= distance,
                  combiner.combine(fetch(sofar, lane - distance), sofar),
                  sofar);
  };
  // Skipping the steps that a narrow group lacks is worth a loop, unless a step
  // is only a few instructions.
  constexpr size_t fewWords = 2;
  if (!getConstant(lanes) && state.size() > fewWords)
    return forEach({0, floorLog2(lanes)}, state,
                   [&](Value step, const Values &sofar) {
                     return join(1 << step, sofar);
                   });
  for (int distance = 1; distance < getConstant(lanes).value_or(mostLanes);
       distance *= 2)
    state = join(i32(distance), state);
  return state;
}

/// From such a scan: the state before `place` in this lane's group, and the
/// group's total.
std::pair<Values, Values> GroupScan::getBounds(const Values &inclusive,
                                               Value lanes, Value place) const {
  const Value first = lane & -lanes;
  return {select(place > 0, fetch(inclusive, first + place - 1),
                 combiner.identity()),
          fetch(inclusive, first + lanes - 1)};
}

/// The same for the totals in `slots` of each aligned group of `warps`. Every
/// warp does it for itself.
std::pair<Values, Values> GroupScan::scanWarps(Value slots, Value warps) const {
  constexpr int few = 4;
  const Value place = warp & (warps - 1), first = warp - place;
  const std::optional<int64_t> known = getConstant(warps);
  if (mostWarps > few) {
    const Values totals = combiner.read(slots, first + (lane & (warps - 1)));
    return getBounds(scanLanes(totals, warps, mostWarps), warps, place);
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

Values GroupScan::run(GroupScanOp op) const {
  const Value width = op.getWidth(), lanes = min(width, warpSize);
  const Values inclusive = scanLanes(op.getState(), lanes, warpSize);
  const auto inWarp = getBounds(inclusive, lanes, lane & (lanes - 1));
  return ifElse(
      width > warpSize,
      [&] {
        const Values warpTotal = combiner.normalize(inclusive);
        ifThen(eq(lane, warpSize - 1),
               [&] { combiner.write(warpTotal, op.getScratch(), warp); });
        make<BarrierOp>(Scope::Block);
        auto [before, total] = scanWarps(op.getScratch(), width / warpSize);
        return concat(combiner.combine(before, inWarp.first), total);
      },
      concat(inWarp.first, inWarp.second));
}

Values gems::lowerCooperative(GroupScanOp op) { return GroupScan(op).run(op); }
