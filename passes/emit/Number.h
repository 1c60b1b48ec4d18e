// Real and complex arithmetic from one source, and facts about floats.
#ifndef GEMS_PASSES_EMIT_NUMBER_H
#define GEMS_PASSES_EMIT_NUMBER_H

#include "passes/emit/Expr.h"

namespace gems {

/// A real or complex scalar, or a column of them. A real one has no `im`, and
/// costs no operation on it.
struct Number {
  Value re, im;

  /// From a float or complex scalar, a vector, or a vector of two rows.
  static Number unpack(Value value);
  /// `real`, as a float or complex `type`.
  static Number of(Type type, Operand real);
  Value pack() const;

  static Number fromParts(mlir::ValueRange parts);
  Values getParts() const;
  Number map(llvm::function_ref<Value(Value)> function) const;
};

Number conj(Number a);
Number operator-(Number a);
Number operator+(Number a, Number b);
Number operator*(Value a, Number b);
Number operator*(Number a, Number b);
Number fma(Number a, Number b, Number c);
Number select(Value condition, Number a, Number b);
/// Each part, to the type of the parts of `type`.
Number convert(Number a, Type type);
Value squaredAbs(Number a);
/// The larger absolute value of the parts, or NaN.
Value largestPart(Number a);

/// The layout of f32 or f64.
struct FloatFormat {
  explicit FloatFormat(Type type);

  /// The biased exponent field, as an i32.
  Value getExponent(Value x) const;
  /// The power of two with this biased exponent field.
  Value makePower(Value exponent) const;

  Type type;
  int bias;
  int fractionBits;
  double epsilon;
  double smallest;
};

/// The i32 of an f32 or f64 that holds its sign and exponent.
Value getHighWord(Value x);

/// 1/√x for a normal x: the hardware's estimate, improved by Newton steps.
Value rsqrt(Value x, int steps);

/// 1/x and √x to a rounding error, for a normal x. The hardware's division and
/// root take several times as long, and have a branch that nothing overlaps.
Value invert(Value x);
Value findRoot(Value x);

/// The pseudo-random i64 of a number, as SplitMix64 gives it (Steele, Lea and
/// Flood, 2014). An i32 gives an i32, with the constants of Wellons (2018).
Value scramble(Value number);

/// The cast of gems.cumprod, from and to values of the storage types.
Value castElement(Value x, Type from, Type to);

} // namespace gems

#endif
