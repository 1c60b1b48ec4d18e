// Numbers whose exponent range is as good as unlimited.
#ifndef GEMS_PASSES_SCAN_SCALED_H
#define GEMS_PASSES_SCAN_SCALED_H

#include "passes/emit/Number.h"

namespace gems {

/// (high + low) · 2^exponent, with parts of f64 or f32 and an integer of any
/// width.
/// If there is a `low`, it collects the rounding errors.
struct Scaled {
  Number high, low;
  Value exponent;

  /// No words if there is no `high`.
  Values pack() const;
};

/// How the running values of a floating type are held.
///
/// For results up to f32, `high` alone has 29 bits to spare, and its range
/// holds several raw factors. For f64 results each factor is split on arrival,
/// and there is a `low`: on constant input all rounding errors have one sign.
///
/// Where `wide` is f32, the narrower types are held like that too.
struct ScaledFormat {
  ScaledFormat(Type element, unsigned exponentBits, Type wide);
  ScaledFormat withoutLow() const;

  /// The words of a real constant.
  llvm::SmallVector<mlir::Attribute> spell(double high, int64_t exponent) const;
  /// Takes a number's words off the front.
  Scaled take(llvm::ArrayRef<Value> &words) const;
  Scaled unpack(llvm::ArrayRef<Value> words) const { return take(words); }

  Number widen(Value x) const;
  /// With the exponent 0.
  Scaled lift(Number high) const;
  /// The same, but split if the type needs it.
  Scaled read(Number x) const;
  /// The nearest element, for a mantissa that is within 2^±800, or in f32
  /// within 2^±100.
  Value write(Scaled a) const;

  Type element, wide, exponentType;
  bool hasLow, isSplit;
  /// Whether even a subnormal element gets a mantissa near 1.
  bool splitsFully = false;
};

/// 2^exponent in the type of `like`, for an i32 in the range of normal numbers.
Value getPower(Value exponent, Number like);

/// The same number with a mantissa near 1. Zero, Inf and NaN stay what they are
/// under any finite scale, so they need no case of their own.
Scaled rescale(Scaled a);

/// The nearest number without a `low`.
Scaled round(Scaled a);

/// The same number, with as much of it in `high` as that holds.
Scaled rebalance(Scaled a);

Scaled select(Value condition, Scaled a, Scaled b);

// The operands of these both have a `low`, or neither has.
Scaled times(Scaled a, Scaled b);
/// The term of the larger exponent must not have a mantissa that is 2^950 times
/// smaller than the other's, or in f32 2^70 times.
Scaled plus(Scaled a, Scaled b);

} // namespace gems

#endif
