// The lines of a tensor in host memory, for the references of the scans.
#ifndef GEMS_TOOLS_SUPPORT_LINES_H
#define GEMS_TOOLS_SUPPORT_LINES_H

#include "support/CumprodCheck.h"

#include <cmath>

namespace gems::support {

/// One line of a tensor, in the order of the scan.
struct Line {
  const std::byte *first;
  int64_t stride; ///< In bytes.
  gems_dtype dtype;

  Wide operator[](int64_t step) const {
    return loadElement(dtype, first + step * stride);
  }
};

/// The lines of a tensor along one dimension.
class Lines {
public:
  Lines(const Array &array, const Scan &scan)
      : array(array), starts(array.placement()) {
    if (starts.rank() == 0)
      return;
    int dim = scan.dim < 0 ? scan.dim + starts.rank() : scan.dim;
    if (scan.reverse)
      starts.flip(dim);
    length = starts.sizes[dim];
    stride = starts.strides[dim] * describe(array.dtype()).bytes;
    starts.sizes[dim] = 1;
  }
  int64_t count() const { return starts.count(); }
  Line operator[](int64_t line) const {
    return {array.address(starts.position(line)), stride, array.dtype()};
  }

  int64_t length = 1;

private:
  const Array &array;
  Placement starts;
  int64_t stride = 0;
};

inline long double magnitude(long double x) { return std::abs(x); }
inline long double magnitude(Wide x) {
  // Squares cannot overflow where a result has not.
  return std::sqrt(x.real() * x.real() + x.imag() * x.imag());
}
inline long double scaled(long double x, int by) { return std::ldexp(x, by); }
inline Wide scaled(Wide x, int by) {
  return {std::ldexp(x.real(), by), std::ldexp(x.imag(), by)};
}

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_LINES_H
