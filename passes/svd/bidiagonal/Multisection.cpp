// The singular values of a bidiagonal B that lie below x are as many as the
// negative pivots of BᵀB − x²·I. The stationary qd transform gives those from
// the squares of B's entries (Dhillon and Parlett, 2004). Its running quotient
// is kept as a fraction here, so that no step waits for a division.
#include "passes/svd/Stages.h"

#include <cmath>

using namespace mlir;
using namespace gems;

namespace {
struct Rescaling {
  explicit Rescaling(Type work)
      : leastSquare(work.isF32() ? 0x1p-52 : 0x1p-120),
        stepsPerScaling(work.isF32() ? 1 : 4),
        scaledExponent(work.isF32() ? 100 : 500) {}

  /// Below the square of a rounding error. A step shrinks the fraction's terms
  /// by at most the square of this, so they stay normal for `stepsPerScaling`
  /// steps.
  double leastSquare;
  int stepsPerScaling, scaledExponent;
};
} // namespace

constexpr int groupSteps = 4;

/// The squares of the entries, in units of `bounds`. Whole groups of steps are
/// filled up with values above 1.
static Array findSquares(const Array &entries, const Array &bounds,
                         function_ref<Array(const Values &)> reserve) {
  const Value count = entries.sizes[1];
  const Array squares =
      reserve({entries.sizes[0], roundUp(count, 2 * groupSteps)});
  parallel("squares", squares.sizes, 1, [&](const Values &at) {
    const Value b = at[0], i = at[1], bound = bounds({b});
    const Value entry =
        select(i < count,
               convert(entries({b, min(i, count - 1)}), bounds.element) /
                   select(bound > 0, bound, 1),
               convert(2 - 2 * (i & 1), bounds.element));
    squares.set({b, i},
                fma(entry, entry, Rescaling(bounds.element).leastSquare));
  });
  return squares;
}

/// For x in (0, 1].
static Value countBelow(const Array &squares, Value matrix, Value x) {
  const FloatFormat format(x.getType());
  const Rescaling range(format.type);
  const Value shift = -(x * x);
  const Value start =
      constant(format.type, std::ldexp(1, range.scaledExponent));
  auto takeSteps = [&](Value first, const Values &state) {
    Value above = state[0], below = state[1], count = state[2];
    for (const int step : llvm::seq(groupSteps)) {
      // The pivot is next / below. If it is 0, either it or the one after it
      // counts as negative.
      const Value i = first + 2 * step;
      const Value next = fma(squares({matrix, i}), below, above);
      above = fma(shift, next, squares({matrix, i + 1}) * above);
      count = count + ((getHighWord(next) ^ getHighWord(below)) >> 31);
      below = next;
      if ((step + 1) % range.stepsPerScaling != 0)
        continue;
      const Value factor = format.makePower(
          2 * format.bias + range.scaledExponent -
          max(format.getExponent(above), format.getExponent(below)));
      above = above * factor;
      below = below * factor;
    }
    return Values{above, below, count};
  };
  return forEach({0, squares.sizes[1], 2 * groupSteps, 2},
                 {shift * start, start, i32(0)}, takeSteps)[2];
}

void gems::multisect(const Array &entries, const Array &values, Type precision,
                     Value lanes, function_ref<Array(const Values &)> reserve) {
  const Type work = values.element;
  const Value batch = values.sizes[0], n = entries.sizes[1] / 2;

  const Array bounds = reserve({batch});
  parallelWithLanes("bound", {batch}, i64(warpSize), [&](const Values &at) {
    bounds.set({at[0]}, 2 * reduce(Reduction::Max, 2 * n, [&](Value i) {
                          return abs(convert(entries({at[0], i}), work));
                        }));
  });
  const Array squares = findSquares(entries, bounds, reserve);

  // A value is an integer multiple of one step, found a digit at a time. All
  // values try points of the same grid, so they come out in order.
  const Value radix = max(lanes, 2);
  const Value digitBits = floorLog2(radix);
  const Value digits =
      ceilDiv(FloatFormat(precision).fractionBits + 3, digitBits);
  const Value points = 1 << (digits * digitBits);

  parallelWithLanes("multisection", values.sizes, lanes, [&](const Values &at) {
    const Value b = at[0], smaller = toI32(n - 1 - at[1]);
    const Value step = 1 / convert(points, work);
    const Value low =
        forEach({0, digits}, {i64(0)}, [&](Value digit, const Values &known) {
          const Value stride = points >> ((digit + 1) * digitBits);
          const Value passed = reduce(Reduction::Sum, radix - 1, [&](Value i) {
            const Value x = convert(known[0] + (i + 1) * stride, work) * step;
            return toI32(countBelow(squares, b, x) <= smaller);
          });
          return Values{known[0] + toI64(passed) * stride};
        })[0];
    values.set({b, at[1]}, convert(low, work) * step * bounds({b}));
  });
}

void gems::multisect(BidiagonalSvdOp op) {
  const Array values = Array::of(op.getValues());
  // More points in a digit are more work, so they only fill an eighth of the
  // GPU.
  multisect(Array::of(op.getEntries()), values, op.getPrecision(),
            chooseLanes(8 * getProduct(values.sizes), warpSize),
            [&](const Values &sizes) {
              return Array::reserve(values.element, sizes);
            });
}
