// The steps of a linear recurrence, which compose.
//
// A sum is a Scaled whose exponent tells two kinds of zero from other numbers.
// Both lie below all others, so that neither scales a term away. An empty sum
// has no terms: unlike a zero, it stays what it is beside a factor of Inf or
// NaN. So a run's total, which starts from an empty sum, invents no NaN.
#ifndef GEMS_PASSES_SCAN_AFFINE_H
#define GEMS_PASSES_SCAN_AFFINE_H

#include "passes/scan/Scaled.h"
#include "passes/scan/Scan.h"

namespace gems {

/// The format for the sums over a line of at most so many elements.
ScaledFormat getSumFormat(Type element, int64_t length);

Value isZero(Number a);

Scaled getEmptySum(const ScaledFormat &format);
/// `value` as a sum, which is empty unless it `hasTerms`.
Scaled toSum(Scaled value, Value hasTerms);
/// The sum of the one term `x`, or of none if that is zero.
Scaled readTerm(const ScaledFormat &format, Number x);
Scaled timesSum(Scaled factor, Scaled sum);
Scaled normalizeSum(Scaled sum);

/// The map from h to slope · h + offset, where the offset is a sum. Without an
/// offset, h is a product.
struct Affine {
  Scaled slope, offset;
  /// With segments, an i32. Unless it is 0, a segment starts within the map,
  /// which then gives the offset, or else the slope, whatever h is.
  Value cut = {};

  /// The step of a recurrence with this factor and term, of any one width.
  static Affine read(const ScaledFormat &format, Number a, Number b);
  static Affine unpack(const ScaledFormat &format, llvm::ArrayRef<Value> words);
  Values pack() const;

  Scaled operator()(Scaled h) const;
  Affine then(const Affine &later) const;
  Affine normalize() const;
};

Combiner getAffineCombiner(const ScaledFormat &format, bool hasOffset,
                           bool hasCut = false);

/// Whether each is zero or within 2^±`bits`.
Value areWithin(llvm::ArrayRef<Number> numbers, int bits);

// Up to 9 steps are tame if plain f64 holds all their products: each factor is
// zero or within 2^±56, and each term, and the sum that enters, within 2^±160.

Value areTameFactors(llvm::ArrayRef<Number> factors);
Value areTameTerms(llvm::ArrayRef<Number> terms);
/// Whether any is other than zero.
Value hasAny(llvm::ArrayRef<Number> terms);
/// Gives `sum` the exponent 0 if it `getsTerms`, and returns whether it is then
/// tame. If it gets none, any exponent will do.
Value enterSteps(Scaled &sum, Value getsTerms);

} // namespace gems

#endif
