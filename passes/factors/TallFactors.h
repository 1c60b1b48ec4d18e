// Derivatives through the thin SVD of a tall or square A = U · S · Vᴴ. Each is
//
//   (U · C + (I − U · Uᴴ) · X) · Vᴴ
//
// for a k×k core C, and an X that counts only if A is tall.
#ifndef GEMS_PASSES_FACTORS_TALLFACTORS_H
#define GEMS_PASSES_FACTORS_TALLFACTORS_H

#include "dialect/Elements.h"
#include "passes/factors/Algebra.h"

#include <cmath>

namespace gems {

/// Two values tie if they are within this many eps · s₁. Rounding alone splits
/// a repeated value by a few.
constexpr int tieWidth = 16;

/// The factors, as of the tall one of A and Aᵀ = (Vᴴ)ᵀ · S · Uᵀ.
struct TallFactors {
  TallFactors(mlir::ValueRange arrays, Value result)
      : isWide(getSize(arrays[0], 1) < getSize(arrays[2], 2)),
        u(turn(Array::of(arrays[0]), Array::of(arrays[2]))),
        vh(turn(Array::of(arrays[2]), Array::of(arrays[0]))),
        s(Array::of(arrays[1])), output(turn(Array::of(result))), m(u.sizes[1]),
        k(u.sizes[2]), isTall(m > k),
        format(getComputeType(getRealType(u.element))) {}

  Array turn(const Array &own, const Array &other) const {
    return select(isWide, other.transpose(), own);
  }
  Array turn(const Array &own) const { return turn(own, own); }

  void evaluate(llvm::StringRef name, Formula formula) const {
    ifThen(k > 0,
           [&] { gems::evaluate(name, u.sizes[0], {m, k}, m * k, formula); });
  }

  /// From the first value, in a unit of which `perUnit` is the reciprocal.
  Value getTieWidth(Value first, Operand perUnit = 1) const {
    return max(first, format.smallest * perUnit.as(format.type)) *
           (tieWidth * format.epsilon);
  }
  Value real(double x) const { return constant(format.type, x); }
  Matrix makeRow(Value length, std::function<Value(Value)> element) const {
    return {format.type, 1, length,
            [element = std::move(element)](Value, Value j) {
              return Number::unpack(element(j));
            }};
  }

  /// A power of two that makes every divisor a normal number where all values
  /// are tiny, and else 1.
  Value getGain(const Matrix &s) const {
    return select(s[0] < std::sqrt(format.smallest),
                  real(std::pow(format.epsilon, -3)), 1);
  }
  /// Before that gain. Keeps the powers of s₁ / divisor in range.
  Value getLeastDivisor(const Matrix &s) const {
    return max(s[0] * 1e-60,
               select(getGain(s) > 1, 0, real(2 * format.smallest)));
  }

  Value isWide;
  Array u, vh, s, output;
  Value m, k, isTall;
  FloatFormat format;
};

/// Writes the derivative, where X is `outside` with its columns scaled,
/// and `inside` is Uᴴ times `outside`.
void assemble(Algebra &algebra, const TallFactors &f, const Matrix &u,
              const Matrix &vh, const Matrix::Elements &core,
              const Matrix &outside, const Matrix &inside,
              llvm::function_ref<Number(Value, Number)> scaleColumn);

} // namespace gems

#endif
