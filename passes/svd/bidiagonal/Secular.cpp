// Each step matches the equation, to its second derivative, by a constant and
// the two poles round the root (Borges and Gragg, 1993). That converges
// cubically from anywhere between them. Bisection of the offset's bits stands
// by for what rounding may do.
#include "passes/svd/bidiagonal/Secular.h"

using namespace mlir;
using namespace gems;

constexpr int mostFittedSteps = 24;

namespace {

/// The equation at the distance t · (1 + η) from the origin is about
/// value + slope · η + bend · η², with signs that make it rise.
struct Expansion {
  Value value, slope, bend;
};

/// Where a search stands. The root's distance lies between `low` and `high`.
struct Search {
  static Search fromValues(const Values &all) {
    return {all[0], all[1], all[2], all[3], all[4], all[5]};
  }
  Values getValues() const { return {distance, low, high, rises, steps, done}; }

  Value distance, low, high;
  /// Whether the origin is the pole below the root.
  Value rises;
  Value steps, done;
};

} // namespace

/// 1/x for a positive x, to about six digits. That is enough for a model.
static Value invertRoughly(Value x) {
  const Value root = rsqrt(x, 0);
  return root * root;
}

/// The next distance. `near` is the origin's own share of the slope, and
/// `ratio` is t over the distance that is left to the other pole.
static Value fit(Value t, Expansion at, Value near, Value ratio,
                 Value isClose) {
  const Value unit = invertRoughly(abs(at.value) + at.slope);
  const Value g = unit * at.value, slope = unit * at.slope,
              bend = unit * at.bend;
  // The model is g + a · (1 − 1/τ) + b · (τ − 1) / (1 − ratio · (τ − 1)).
  const Value a =
      max(fma(slope, ratio, -bend) * invertRoughly(1 + ratio), unit * near);
  const Value b = max(slope - a, 0);
  const Value alpha = b - ratio * (g + a), gamma = fma(a, ratio, a);
  const Value beta = fma(g + a, 1 + ratio, fma(a, ratio, -b));
  const Value root = findRoot(max(fma(beta, beta, 4 * alpha * gamma),
                                  FloatFormat(t.getType()).smallest));
  // Close to the root, Halley's step for τ − 1 loses no digits.
  const Value above =
      select(isClose, -g * slope, select(beta > 0, 2 * gamma, root - beta));
  const Value below = select(isClose, fma(slope, slope, -g * bend),
                             select(beta > 0, beta + root, 2 * alpha));
  return fma(t, above * invert(below), select(isClose, t, 0));
}

SecularRoot gems::solve(const SecularEquation &equation, Value below,
                        Value above, Type precision) {
  // The cube root of an error that is well below the precision's.
  const double lastStep = precision.isF32() ? 0x1p-10 : 0x1p-19;
  const Value width = equation.getGap(above, below);
  const FloatFormat format(width.getType());
  // These bound an offset, given the floors of the poles and weights.
  const double leastOffset = format.type.isF32() ? 0x1p-110 : 0x1p-600;
  const double mostOffset = format.type.isF32() ? 0x1p108 : 0x1p200;
  const Value reach = select(above > below, 0.5 * width, mostOffset);
  auto getBits = [&](Value x) {
    return bitcast(x, intType(format.type.getIntOrFloatBitWidth()));
  };

  auto advance = [&](const Search &old) {
    const Value t = old.distance, origin = select(old.rises, below, above);
    const Value offset = select(old.rises, t, -t);
    const Values sums = reduceAll(Reduction::Sum, equation.count, [&](Value i) {
      const Value weight = equation.getWeight(i);
      const Value inverse = invert(equation.getGap(i, origin) - offset);
      const Value term = weight * weight * inverse, share = t * inverse;
      return Values{term, term * share, term * share * share, abs(term)};
    });
    // The first step lies midway, and shows which pole is nearer.
    const Value value = 1 + sums[0];
    Search next = old;
    next.rises = select(eq(old.steps, 0), value > 0, old.rises);
    const Expansion at{select(next.rises, value, -value), sums[1],
                       select(next.rises, sums[2], -sums[2])};
    const Value isPast = at.value >= 0;
    next.low = select(isPast, old.low, t);
    next.high = select(isPast, t, old.high);

    const Value weight = equation.getWeight(select(next.rises, below, above));
    const Value isClose = abs(at.value) < at.slope / 16;
    const Value fitted = fit(t, at, weight * weight * invert(t),
                             t * invert(2 * reach - t), isClose);
    const Value isLast = abs(at.value) < at.slope * lastStep;
    // A bisection may come so near the origin that both sides overflow.
    const Value isNoise = abs(at.value) < 2 * format.epsilon * (1 + sums[3]);
    const Value serves = (fitted > next.low) & (fitted < next.high) &
                         (old.steps < mostFittedSteps);
    const Value middle =
        bitcast((getBits(next.low) + getBits(next.high)) >> 1, format.type);
    next.distance = select(isLast, min(fitted, reach),
                           select(isNoise, t, select(serves, fitted, middle)));
    next.steps = old.steps + 1;
    next.done =
        isLast | isNoise | (getBits(next.high) - getBits(next.low) <= 1);
    return next;
  };
  const Search start{reach,  constant(format.type, leastOffset),
                     reach,  i1(true),
                     i32(0), eq(equation.count, 0)};
  const Search found =
      Search::fromValues(doWhile(start.getValues(), [&](const Values &state) {
        const Search old = Search::fromValues(state);
        // A search that has ended keeps its bits while the warp's others go on.
        const Values next = select(old.done, state, advance(old).getValues());
        return std::pair<Value, Values>(
            make<AnyOp>(~Search::fromValues(next).done), next);
      }));
  return {select(found.rises, below, above),
          select(found.rises, found.distance, -found.distance)};
}
