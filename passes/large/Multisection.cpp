// The singular values of a bidiagonal matrix are the positive eigenvalues of
// the tridiagonal one with a zero diagonal and the same entries beside it
// (Golub and Kahan, 1965). The signs of its pivots count those below any point.
#include "passes/large/Large.h"

using namespace mlir;
using namespace gems;

/// Keeps a zero entry over a zero pivot from making NaN.
constexpr double leastSquare = 0x1p-200;

void gems::expandByMultisection(BidiagonalSvdOp op) {
  const Array entries = Array::of(op.getEntries());
  const Array values = Array::of(op.getValues());
  const Type f64 = values.element;
  const Value batch = values.sizes[0], n = values.sizes[1];

  // A value is an integer multiple of one step, found a digit at a time. All
  // values try points of the same grid, so they come out in order.
  const Value radix = max(chooseLanes(batch * n, warpSize), 2);
  const Value digitBits = floorLog2(radix);
  const Value digits =
      ceilDiv(FloatFormat(op.getPrecision()).fractionBits + 3, digitBits);
  const Value points = 1 << (digits * digitBits);

  parallel("multisection", {batch, n}, warpSize, [&](const Values &at) {
    const Value b = at[0], smaller = toI32(n - 1 - at[1]);
    const Value bound = 2 * reduce(Reduction::Max, 2 * n, [&](Value i) {
                          return abs(entries({b, i}));
                        });
    const Value step = bound / convert(points, f64);
    auto countBelow = [&](Value x) {
      const Values last =
          forEach({0, 2 * n - 1, 1, 4}, {-x, i32(1)},
                  [&](Value i, const Values &state) {
                    const Value entry = entries({b, i});
                    const Value pivot =
                        -x - fma(entry, entry, leastSquare) / state[0];
                    return Values{pivot, state[1] + toI32(pivot < 0)};
                  });
      return last[1] - toI32(n);
    };
    const Value low =
        forEach({0, digits}, {i64(0)}, [&](Value digit, const Values &known) {
          const Value stride = points >> ((digit + 1) * digitBits);
          const Value passed = reduce(Reduction::Sum, radix - 1, [&](Value i) {
            const Value x = convert(known[0] + (i + 1) * stride, f64) * step;
            return toI32(countBelow(x) <= smaller);
          });
          return Values{known[0] + toI64(passed) * stride};
        })[0];
    values.set({b, at[1]}, convert(low, f64) * step);
  });
}
