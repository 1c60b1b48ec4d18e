// The arithmetic of a backward pass for a run that plain f64 holds whole.
#include "passes/emit/Control.h"
#include "passes/scan/Gradient.h"

using namespace mlir;

namespace gems {

/// An f32's bits, as a distance from those of 1, count its logarithm. Without
/// the lower half they take so many steps for each doubling.
constexpr int stepsPerBit = 128, bitsOfOne = 0x3f800000;
/// That is at least 0.69 of the true logarithm, so all products of the factors
/// stay within 2^±500, subnormal ones among them, and with two terms 2^±820.
constexpr int mostSpan = 300 * stepsPerBit;

Values PlainRun::pack() const {
  return {slope,   ahead, behind, behindIfExclusive, span, terms,
          weights, cut,   reach,  reachingWeights};
}

PlainRun PlainRun::unpack(ArrayRef<Value> words) {
  return {words[0], words[1], words[2], words[3], words[4],
          words[5], words[6], words[7], words[8], words[9]};
}

PlainRun PlainRun::getEmpty() {
  const Value zero = constant(builder().getF64Type(), 0);
  const Value one = constant(zero.getType(), 1), none = i32(0);
  return {one, zero, zero, zero, none, none, none, none, one, none};
}

static Value getBits(Number x) { return bitcast(x.re, intType(32)); }

/// Whether such bits hold more than a sign.
static Value hasAny(Value bits) { return ne(bits << 1, 0); }

bool Gradient::hasPlainRuns() const {
  return !format.hasLow && isa<FloatType>(format.element);
}

PlainRun Gradient::extend(PlainRun run, const Group &group) const {
  auto widen = [&](Number x) { return convert(x.re, format.wide); };
  for (const Position &at : loadAll(group)) {
    const Value size = getBits(at.a) << 1;
    run.span =
        run.span + (abs(select(eq(size, 0), 0, size - 2 * bitsOfOne)) >> 17);
    run.weights = run.weights | getBits(at.g);
    const Value a = widen(at.a), g = widen(at.g);
    if (hasSegments) {
      run.cut = run.cut | toI32(at.isStart);
      run.reachingWeights =
          select(ne(run.cut, 0), run.reachingWeights, run.weights);
      run.slope = select(at.isStart, 1, run.slope) * a;
    }
    Value &reach = hasSegments ? run.reach : run.slope;
    reach = select(at.isStart, 0, reach);
    run.behindIfExclusive = fma(reach, g, run.behindIfExclusive);
    reach = reach * a;
    run.behind = fma(reach, g, run.behind);
    if (hasTerms) {
      run.terms = run.terms | getBits(at.b);
      run.ahead = fma(a, run.ahead, widen(at.b));
    }
  }
  return run;
}

std::pair<Summary, Value> Gradient::summarize(const PlainRun &run) const {
  auto lift = [&](Value x) { return format.lift({x, {}}); };
  const Value behind = select(exclusive, run.behindIfExclusive, run.behind);
  const Value weights = hasSegments ? run.reachingWeights : run.weights;
  const Summary summary{
      lift(run.slope),
      hasTerms ? toSum(lift(run.ahead), hasAny(run.terms)) : Scaled(),
      toSum(lift(behind), hasAny(weights)), hasSegments ? run.cut : Value()};
  // An Inf or a NaN among the elements stays in one of these.
  const Value size = abs(run.slope) + abs(run.ahead) + abs(run.behind);
  return {summary, (run.span <= mostSpan) &
                       (size <= std::numeric_limits<double>::max())};
}

Value Gradient::enter(Ends &ends, const PlainRun &run) const {
  return enter(ends, hasAny(run.terms), hasAny(run.weights));
}

Scaled Gradient::finishPlain(const Group &group, const Affine &map,
                             Ends ends) const {
  ends.h.high = hasTerms ? fma(map.slope.high, ends.h.high, map.offset.high)
                         : map.slope.high * ends.h.high;
  if (hasSegments)
    ends.h = select(ne(map.cut, 0), map.slope, ends.h);
  return finishTame(group, loadAll(group), ends);
}

} // namespace gems
