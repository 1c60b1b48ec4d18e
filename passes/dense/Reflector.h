// Householder reflectors.
#ifndef GEMS_PASSES_DENSE_REFLECTOR_H
#define GEMS_PASSES_DENSE_REFLECTOR_H

#include "dialect/Elements.h"
#include "passes/emit/Number.h"

namespace gems {

/// I − γ·w·wᴴ with w = (lead, tail), whose adjoint takes (head, tail) to
/// (beta, 0) with beta real. Where beta is 0, it is the identity.
struct Reflector {
  /// A column this far below the rounding errors counts as zero, which keeps
  /// all squares and cubes normal.
  static double getLeastSquare(Type element) {
    return getRealType(element).isF32() ? 0x1p-80 : 0x1p-400;
  }

  /// `square` is the squared norm of (head, tail).
  static Reflector of(Number head, Value square) {
    const Value acts = square > getLeastSquare(square.getType());
    const Value beta = select(acts, -copysign(findRoot(square), head.re), 0);
    return {beta, {head.re - beta, head.im}};
  }

  Number getGamma() const {
    if (!lead.im)
      return unlessIdentity({invert(-beta * lead.re), {}});
    return unlessIdentity(invert(-beta * squaredAbs(lead)) * lead);
  }
  Number unlessIdentity(Number x) const {
    return x.map([&](Value part) { return select(eq(beta, 0), 0, part); });
  }

  Value beta;
  Number lead;
};

/// To a rounding error, and with no branch.
inline Number divideQuickly(Number x, Value divisor) {
  const Value inverse = invert(divisor);
  return x.map([&](Value part) {
    const Value rough = part * inverse;
    return fma(fma(-rough, divisor, part), inverse, rough);
  });
}

/// The same as I − τ·v·vᴴ, with v = (1, scale · tail).
struct UnitReflector {
  explicit UnitReflector(const Reflector &reflector) : beta(reflector.beta) {
    const Number lead = reflector.lead;
    tau = reflector.unlessIdentity(divideQuickly(-lead, beta));
    scale = reflector.unlessIdentity(
        lead.im ? divideQuickly(conj(lead), squaredAbs(lead))
                : Number{invert(lead.re), {}});
  }
  UnitReflector(Number head, Value tailSquare)
      : UnitReflector(Reflector::of(head, squaredAbs(head) + tailSquare)) {}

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
