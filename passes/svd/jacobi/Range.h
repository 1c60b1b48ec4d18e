// How the one-kernel SVDs keep their squares in range.
#ifndef GEMS_PASSES_SVD_JACOBI_RANGE_H
#define GEMS_PASSES_SVD_JACOBI_RANGE_H

#include "passes/emit/Number.h"

#include <cmath>

namespace gems {

/// The scaling of a matrix whose largest part has this biased exponent.
struct Equilibrium {
  /// Scaling brings the largest element to 2^10. A product of two squared norms
  /// then stays normal in f32 from 12.5 decades below it up to 2^31 elements.
  static constexpr int topExponent = 10;

  Equilibrium(Value exponent, const FloatFormat &format) {
    const int most = 2 * format.bias;
    finite = exponent <= most;
    // Both the factor and its inverse must be normal numbers.
    const Value shift = min(most + topExponent - exponent, most - 1);
    // A matrix of nothing but NaN passes no test, so it stops after one sweep.
    factor = select(finite, format.makePower(shift), NAN);
    unit = format.makePower(most - shift);
  }

  Value factor, unit, finite;
};

/// Below this squared norm a column counts as zero.
inline double getNullThreshold(const FloatFormat &format) {
  return std::sqrt(format.smallest);
}

/// A column's norm and its inverse; both are 0 for a null column.
struct Norm {
  static Norm ofSquare(Value square) {
    const FloatFormat format(square.getType());
    const Value alive = square > getNullThreshold(format);
    const Value root = rsqrt(square, format.type.isF32() ? 1 : 2);
    const Value rough = square * root;
    return {
        select(alive, fma(fma(-rough, rough, square), 0.5 * root, rough), 0),
        select(alive, root, 0)};
  }

  Value value, inverse;
};

} // namespace gems

#endif
