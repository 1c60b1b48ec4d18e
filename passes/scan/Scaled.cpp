#include "passes/scan/Scaled.h"

namespace gems {

static FloatFormat getFormat() { return FloatFormat(builder().getF64Type()); }

Value getPower(Value exponent) {
  return getFormat().makePower(exponent + getFormat().bias);
}

Value getShift(Number a) {
  const FloatFormat format = getFormat();
  Value field = format.getExponent(a.re);
  if (a.im)
    field = max(field, format.getExponent(a.im));
  return min(field, 2 * format.bias - 1) - format.bias;
}

Scaled rescale(Scaled a) {
  const Value shift = getShift(a.mantissa);
  return {getPower(-shift) * a.mantissa,
          a.exponent + convert(shift, a.exponent.getType())};
}

Number evaluate(Scaled a) {
  const Value exponent = toI32(clamp(a.exponent, -2040, 2040));
  const Value half = (exponent + 2040) / 2 - 1020;
  return getPower(exponent - half) * (getPower(half) * a.mantissa);
}

} // namespace gems
