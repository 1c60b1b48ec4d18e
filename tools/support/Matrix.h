// The dense linear algebra of the references and the test inputs.
#ifndef GEMS_TOOLS_SUPPORT_MATRIX_H
#define GEMS_TOOLS_SUPPORT_MATRIX_H

#include "support/Array.h"
#include "support/Parallel.h"

#include <type_traits>

namespace gems::support {

template <typename T>
using RealOf = decltype(std::abs(T()));

template <typename T>
T conjugate(T value) {
  if constexpr (std::is_floating_point_v<T>)
    return value;
  else
    return std::conj(value);
}

/// Calls `body` with a zero of the type in which results of `dtype` are
/// checked. That type also has the range to square any element, so nothing
/// needs scaling.
template <typename Body>
auto withWiderType(gems_dtype dtype, Body body) {
  switch (dtype) {
  case GEMS_F64:
    return body(0.0L);
  case GEMS_C64:
    return body(std::complex<double>());
  case GEMS_C128:
    return body(std::complex<long double>());
  default:
    return body(0.0);
  }
}

/// x^H y
template <typename T>
T dot(const T *x, const T *y, int64_t length) {
  T sum = 0;
  for (int64_t i = 0; i < length; ++i)
    sum += conjugate(x[i]) * y[i];
  return sum;
}

/// y += factor x
template <typename T>
void addScaled(T *y, T factor, const T *x, int64_t length) {
  for (int64_t i = 0; i < length; ++i)
    y[i] += factor * x[i];
}

/// Column-major, of a real or complex floating type.
template <typename T>
struct Matrix {
  int64_t rows, columns;
  std::vector<T> elements;

  Matrix(int64_t rows, int64_t columns)
      : rows(rows), columns(columns), elements(rows * columns) {}

  /// One matrix of a tensor of shape (..., rows, columns).
  Matrix(const Array &batch, int64_t matrix)
      : Matrix(batch.size(-2), batch.size(-1)) {
    if (elements.empty())
      return;
    const Shape &strides = batch.placement().strides;
    int64_t first = batch.placement().position(matrix * rows * columns);
    parallelFor(rows, 1 + (1 << 16) / columns, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        for (int64_t j = 0; j < columns; ++j) {
          int64_t at = first + i * strides.end()[-2] + j * strides.end()[-1];
          Wide value = loadElement(batch.dtype(), batch.address(at));
          if constexpr (std::is_floating_point_v<T>)
            (*this)(i, j) = value.real();
          else
            (*this)(i, j) = T(value);
        }
    });
  }

  T *column(int64_t j) { return elements.data() + j * rows; }
  const T *column(int64_t j) const { return elements.data() + j * rows; }
  T &operator()(int64_t i, int64_t j) { return column(j)[i]; }
  T operator()(int64_t i, int64_t j) const { return column(j)[i]; }
};

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_MATRIX_H
