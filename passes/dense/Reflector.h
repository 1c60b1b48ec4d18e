// Householder reflectors.
#ifndef GEMS_PASSES_DENSE_REFLECTOR_H
#define GEMS_PASSES_DENSE_REFLECTOR_H

#include "passes/emit/Number.h"

namespace gems {

/// I − τ·v·vᴴ with v = (1, scale · tail), whose adjoint takes (head, tail) to
/// (beta, 0) with beta real.
struct Reflector {
  Reflector(Number head, Value tailSquare) {
    const Value square = squaredAbs(head) + tailSquare;
    // A column this far below the rounding errors counts as zero, which keeps
    // all squares normal.
    const Value acts = square > (square.getType().isF32() ? 0x1p-80 : 0x1p-400);
    beta = select(acts, -copysign(sqrt(square), head.re), 0);
    const Number lead{head.re - beta, head.im};
    tau = lead.map([&](Value x) { return select(acts, -x / beta, 0); });
    if (!head.im) {
      scale = {select(acts, 1 / lead.re, 0), {}};
      return;
    }
    const Value size = squaredAbs(lead);
    scale = conj(lead).map([&](Value x) { return select(acts, x / size, 0); });
  }

  /// The multiple of v that the adjoint takes from a vector with this head and
  /// this product with the tail.
  Number getWeight(Number head, Number dot) const {
    return conj(tau) * fma(conj(scale), dot, head);
  }

  Value beta;
  Number tau, scale;
};

} // namespace gems

#endif
