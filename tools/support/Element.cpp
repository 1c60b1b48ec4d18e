#include "support/Element.h"

#include "support/Text.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>
#include <vector>

namespace gems::support {

const std::array<ElementType, 12> elementTypes = {{
    {GEMS_F16, "f16", "float16", 'f', 2, 0x1p-10, 0x1p-14, 65504},
    {GEMS_BF16, "bf16", "bfloat16", 'f', 2, 0x1p-7, FLT_MIN, 0x1.fep127},
    {GEMS_F32, "f32", "float32", 'f', 4, FLT_EPSILON, FLT_MIN, FLT_MAX},
    {GEMS_F64, "f64", "float64", 'f', 8, DBL_EPSILON, DBL_MIN, DBL_MAX},
    {GEMS_C64, "c64", "complex64", 'c', 8, FLT_EPSILON, FLT_MIN, FLT_MAX},
    {GEMS_C128, "c128", "complex128", 'c', 16, DBL_EPSILON, DBL_MIN, DBL_MAX},
    {GEMS_BOOL, "bool", "bool", 'b', 1, 0, 0, 0},
    {GEMS_U8, "u8", "uint8", 'u', 1, 0, 0, 0},
    {GEMS_I8, "i8", "int8", 'i', 1, 0, 0, 0},
    {GEMS_I16, "i16", "int16", 'i', 2, 0, 0, 0},
    {GEMS_I32, "i32", "int32", 'i', 4, 0, 0, 0},
    {GEMS_I64, "i64", "int64", 'i', 8, 0, 0, 0},
}};

gems_dtype parseType(const std::string &name) {
  std::vector<const char *> known;
  for (const ElementType &type : elementTypes) {
    if (name == type.name || name == type.numpyName)
      return type.dtype;
    known.push_back(type.numpyName);
  }
  fail("unknown type '", name, "'; the types are ", join(known, ", "));
}

float halfToFloat(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent == 31  ? (fraction ? NAN : INFINITY)
               : exponent == 0 ? fraction * 0x1p-24f
                               : (fraction + 1024) * 0x1p-25f * (1 << exponent);
  return bits >> 15 ? -size : size;
}

/// The bits of the nearest 16-bit float, by one rounding.
static uint16_t encodeHalf(long double value, int fractionBits) {
  int lowest = 2 - (1 << (14 - fractionBits)); // the exponent of `tiny`
  int infinity = 0x7fff >> fractionBits << fractionBits;
  if (std::isnan(value))
    return 0x7fff;
  long double size = std::min(std::abs(value), 0x1p200L);
  int exponent = size == 0 ? lowest : std::max(std::ilogb(size), lowest);
  // A significand that rounds up to 2 carries into the exponent's field.
  int bits = ((exponent - lowest) << fractionBits) +
             int(std::lrint(std::ldexp(size, fractionBits - exponent)));
  return std::min(bits, infinity) | (std::signbit(value) ? 0x8000 : 0);
}

template <typename T>
static T saturate(long double value) {
  using Limits = std::numeric_limits<T>;
  return std::isnan(value)
             ? 0
             : T(std::clamp<long double>(value, Limits::min(), Limits::max()));
}

void storeElement(gems_dtype dtype, std::byte *to, Wide value) {
  auto store = [&](auto element) { std::memcpy(to, &element, sizeof element); };
  long double real = value.real();
  switch (dtype) {
  case GEMS_F16:
    return store(encodeHalf(real, 10));
  case GEMS_BF16:
    return store(encodeHalf(real, 7));
  case GEMS_F32:
    return store(float(real));
  case GEMS_F64:
    return store(double(real));
  case GEMS_C64:
    return store(std::complex<float>(value));
  case GEMS_C128:
    return store(std::complex<double>(value));
  case GEMS_BOOL:
    return store(uint8_t(real != 0));
  case GEMS_U8:
    return store(saturate<uint8_t>(real));
  case GEMS_I8:
    return store(saturate<int8_t>(real));
  case GEMS_I16:
    return store(saturate<int16_t>(real));
  case GEMS_I32:
    return store(saturate<int32_t>(real));
  case GEMS_I64:
    return store(saturate<int64_t>(real));
  }
}

Wide roundTo(gems_dtype dtype, Wide value) {
  std::byte element[16];
  storeElement(dtype, element, value);
  return loadElement(dtype, element);
}

} // namespace gems::support
