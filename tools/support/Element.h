// The twelve element types as the host sees them.
#ifndef GEMS_TOOLS_SUPPORT_ELEMENT_H
#define GEMS_TOOLS_SUPPORT_ELEMENT_H

#include "gems/gems.h"

#include <array>
#include <complex>
#include <cstddef>
#include <cstring>
#include <string>

namespace gems::support {

/// Holds any element exactly, and any product of a few of them.
using Wide = std::complex<long double>;

struct ElementType {
  gems_dtype dtype;
  const char *name;      ///< "f32"
  const char *numpyName; ///< "float32"
  char kind;             ///< As in NumPy: b, u, i, f or c.
  int bytes;
  /// Of a floating type or its parts: the spacing above 1, the smallest normal
  /// number and the largest number.
  double eps, tiny, huge;
};

extern const std::array<ElementType, 12> elementTypes;

inline const ElementType &describe(gems_dtype dtype) {
  return elementTypes[dtype];
}
inline bool isComplex(gems_dtype dtype) { return describe(dtype).kind == 'c'; }
inline bool isFloating(gems_dtype dtype) {
  return describe(dtype).kind == 'f' || isComplex(dtype);
}
inline bool isHalf(gems_dtype dtype) {
  return dtype == GEMS_F16 || dtype == GEMS_BF16;
}
inline gems_dtype realType(gems_dtype dtype) {
  return gems_dtype(gems_real_dtype(dtype));
}
/// The type of cumprod's result when none is named.
inline gems_dtype promotedType(gems_dtype dtype) {
  return gems_dtype(gems_cumprod_dtype(dtype));
}

/// Takes either name of a type, and fails on any other text.
gems_dtype parseType(const std::string &name);

template <typename T>
T loadAs(const std::byte *from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

float halfToFloat(uint16_t bits);

/// Inline, since the checks call it for every element of a large tensor.
inline Wide loadElement(gems_dtype dtype, const std::byte *from) {
  switch (dtype) {
  case GEMS_F16:
    return halfToFloat(loadAs<uint16_t>(from));
  case GEMS_BF16: {
    uint32_t bits = uint32_t(loadAs<uint16_t>(from)) << 16;
    return loadAs<float>(reinterpret_cast<const std::byte *>(&bits));
  }
  case GEMS_F32:
    return loadAs<float>(from);
  case GEMS_F64:
    return loadAs<double>(from);
  case GEMS_C64:
    return {loadAs<float>(from), loadAs<float>(from + 4)};
  case GEMS_C128:
    return {loadAs<double>(from), loadAs<double>(from + 8)};
  case GEMS_BOOL:
    return loadAs<uint8_t>(from) != 0;
  case GEMS_U8:
    return loadAs<uint8_t>(from);
  case GEMS_I8:
    return loadAs<int8_t>(from);
  case GEMS_I16:
    return loadAs<int16_t>(from);
  case GEMS_I32:
    return loadAs<int32_t>(from);
  case GEMS_I64:
    return loadAs<int64_t>(from);
  }
  return 0;
}

/// Rounds to nearest for a floating type. An integer type truncates and
/// saturates, and takes NaN as 0. A real type drops the imaginary part.
void storeElement(gems_dtype dtype, std::byte *to, Wide value);

/// What `storeElement` would store.
Wide roundTo(gems_dtype dtype, Wide value);

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_ELEMENT_H
