// Numbers whose exponent range is as good as unlimited.
#ifndef GEMS_PASSES_SCAN_SCALED_H
#define GEMS_PASSES_SCAN_SCALED_H

#include "passes/emit/Number.h"

namespace gems {

/// mantissa · 2^exponent, with parts of f64 and an integer of any width.
struct Scaled {
  Number mantissa;
  Value exponent;
};

/// 2^exponent as an f64, for an i32 in the range of normal numbers.
Value getPower(Value exponent);

/// The i32 exponent whose power brings `a` near 1. Zero, Inf and NaN stay what
/// they are under any finite scale, so they need no case of their own.
Value getShift(Number a);

/// The same number with a mantissa near 1.
Scaled rescale(Scaled a);

/// The nearest f64, for a mantissa that is within 2^±400.
Number evaluate(Scaled a);

} // namespace gems

#endif
