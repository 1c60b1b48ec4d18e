// The arithmetic of a backward pass in pairs of f32, for GPUs whose f64 is
// slow. Mantissas start near 1, so a group's steps need no normalising between
// them.
#include "dialect/Elements.h"
#include "passes/scan/Gradient.h"

using namespace mlir;

namespace gems {

bool Gradient::isPaired() const { return getRealType(format.wide).isF32(); }

/// Gives `useTail` the tail of each position, and returns the first one's r.
/// The g of an exclusive scan waits to join the tail before it.
Scaled Gradient::walkBack(const Positions &positions, Scaled r,
                          function_ref<void(size_t, Scaled)> useTail) const {
  const Scaled none = getEmptySum(format);
  Scaled waiting = none;
  for (const size_t position : llvm::reverse(llvm::seq(positions.size()))) {
    const Position &at = positions[position];
    const Scaled g = readTerm(format, at.g);
    const Scaled tail = plus(select(exclusive, waiting, g), r);
    if (useTail)
      useTail(position, tail);
    r = select(at.isStart, none, timesSum(format.read(at.a), tail));
    waiting = select(at.isStart, none, g);
  }
  return select(exclusive, plus(waiting, r), r);
}

Summary Gradient::summarizePaired(const Positions &positions) const {
  Affine forward = readStep(format, positions.front());
  for (const Position &at : llvm::drop_begin(positions))
    forward = forward.then(readStep(format, at));
  return Summary{forward.slope, forward.offset,
                 walkBack(positions, getEmptySum(format), nullptr), forward.cut}
      .normalize();
}

Scaled Gradient::finishPaired(const Group &group, const Positions &positions,
                              Ends ends) const {
  const Scaled one = format.lift(Number::of(format.wide, 1));
  SmallVector<Scaled> before;
  for (const Position &at : positions) {
    before.push_back(round(select(at.isStart, one, ends.h)));
    ends.h = readStep(format, at)(ends.h);
  }
  SmallVector<Values> outputs(positions.size());
  const Scaled r =
      walkBack(positions, ends.r, [&](size_t position, Scaled tail) {
        outputs[position] =
            getOutputs(timesSum(before[position], round(tail)), tail);
      });
  storeAll(group, outputs);
  return normalizeSum(r);
}

} // namespace gems
