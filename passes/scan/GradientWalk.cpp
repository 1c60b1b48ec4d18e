#include "passes/scan/GradientWalk.h"

#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {

/// The map from a run's start to a group, and whether that group is tame. A
/// plain run doesn't know that.
static Values packMark(const Gradient &gradient, const Summary &sofar,
                       Value isTame) {
  const Values map = Affine{gradient.shorten(sofar.slope),
                            gradient.shorten(sofar.ahead), sofar.cut}
                         .pack();
  return gradient.hasPlainRuns() ? map : concat(map, toI32(isTame));
}

static Slots getMarkSlots(const Gradient &gradient) {
  return Slots(getTypes(packMark(gradient, gradient.getIdentity(), i1(true))));
}

GradientWalk::GradientWalk(const Gradient &gradient, Locate locate, Value count,
                           Starts starts, Value marks, int threads)
    : gradient(gradient), locate(std::move(locate)), count(count),
      groups(ceilDiv(count, gradient.getGroupSize())), starts(starts),
      marks(marks), threads(threads) {}

Value GradientWalk::getMarkBytes(const Gradient &gradient, Value items,
                                 int threads) {
  return toI64(ceilDiv(items, gradient.getGroupSize())) *
         (threads * getMarkSlots(gradient).getBytes());
}

Values GradientWalk::visit(Value index,
                           function_ref<Values(const Group &)> body) const {
  auto inGroup = [&](size_t array, Value position) {
    return locate(array, index, position);
  };
  const int size = gradient.getGroupSize();
  Group group{inGroup, min(count - index * size, size), {}};
  if (gradient.hasSegments)
    group.starts = starts.getBits(index * size) & ((1 << group.count) - 1);
  return body(group);
}

void GradientWalk::leaveMark(Value index, const Summary &sofar,
                             Value isTame) const {
  if (marks)
    getMarkSlots(gradient).write(packMark(gradient, sofar, isTame), marks,
                                 index * threads + threadId());
}

Values GradientWalk::readMark(Value index) const {
  return getMarkSlots(gradient).read(marks, index * threads + threadId());
}

Summary GradientWalk::goAheadByGroups() const {
  auto take = [&](Value index, const Values &words) {
    return visit(index, [&](const Group &group) {
      const Summary sofar = gradient.unpack(words);
      auto [summary, isTame] = gradient.summarize(group);
      leaveMark(index, sofar, isTame);
      return sofar.then(summary).pack();
    });
  };
  return gradient.unpack(
      forEach({0, groups}, gradient.getIdentity().pack(), take));
}

Summary GradientWalk::goAhead() {
  if (!gradient.hasPlainRuns())
    return goAheadByGroups();
  auto take = [&](Value index, const Values &words) {
    const PlainRun sofar = PlainRun::unpack(words);
    leaveMark(index, gradient.summarize(sofar).first, /*isTame=*/{});
    return visit(index, [&](const Group &group) {
      return gradient.extend(sofar, group).pack();
    });
  };
  run =
      PlainRun::unpack(forEach({0, groups}, PlainRun::getEmpty().pack(), take));
  Summary summary;
  std::tie(summary, isPlain) = gradient.summarize(run);
  return gradient.unpack(ifElse(
      ~isPlain, [&] { return goAheadByGroups().pack(); },
      summary.normalize().pack()));
}

Scaled GradientWalk::goBackByGroups(Ends ends) const {
  const ScaledFormat &plain = gradient.plain;
  auto take = [&](Value done, const Values &r) {
    const Value index = groups - 1 - done;
    Values mark = readMark(index);
    const Value isTame =
        gradient.hasPlainRuns() ? Value() : ne(mark.pop_back_val(), 0);
    Affine map = Affine::unpack(plain, mark);
    if (gradient.hasPlainRuns())
      map = map.normalize();
    // A product of two normalised numbers is near enough to 1.
    const Scaled h =
        gradient.hasTerms ? gradient.advance(map, ends.h) : map(ends.h);
    return visit(index, [&](const Group &group) {
      return gradient.finish(group, isTame, {h, plain.unpack(r)}).pack();
    });
  };
  return plain.unpack(forEach({0, groups}, ends.r.pack(), take));
}

Scaled GradientWalk::goBack(Ends ends) const {
  ends = {gradient.shorten(ends.h), gradient.shorten(ends.r)};
  if (!gradient.hasPlainRuns())
    return goBackByGroups(ends);
  Ends entered = ends;
  const Value enters = isPlain & gradient.enter(entered, run);
  auto take = [&](Value done, const Values &r) {
    const Value index = groups - 1 - done;
    const Affine map = Affine::unpack(gradient.plain, readMark(index));
    Ends here = entered;
    here.r.high.re = r[0];
    return visit(index, [&](const Group &group) {
      return gradient.finishPlain(group, map, here).high.getParts();
    });
  };
  return gradient.plain.unpack(ifElse(
      enters, getTypes(ends.r.pack()),
      [&] {
        Scaled r = entered.r;
        r.high.re = forEach({0, groups}, r.high.getParts(), take)[0];
        return normalizeSum(r).pack();
      },
      [&] { return goBackByGroups(ends).pack(); }));
}

} // namespace gems
