// Products and norms in the widest arithmetic.
#ifndef GEMS_TEST_NUMERICS_DENSE_H
#define GEMS_TEST_NUMERICS_DENSE_H

#include "Harness.h"
#include "support/Matrix.h"

namespace gems::test {

using Dense = Matrix<Wide>;

inline Dense multiply(const Dense &a, const Dense &b) {
  Dense c(a.rows, b.columns);
  for (int64_t j = 0; j < b.columns; ++j)
    for (int64_t level = 0; level < a.columns; ++level)
      addScaled(c.column(j), b(level, j), a.column(level), a.rows);
  return c;
}

inline Dense adjoint(const Dense &a) {
  Dense b(a.columns, a.rows);
  for (int64_t j = 0; j < a.columns; ++j)
    for (int64_t i = 0; i < a.rows; ++i)
      b(j, i) = conjugate(a(i, j));
  return b;
}

inline long double norm(const Dense &a) {
  const Wide *all = a.elements.data();
  return std::sqrt(dot(all, all, a.elements.size()).real());
}

inline long double distance(Dense a, const Dense &b) {
  addScaled(a.elements.data(), Wide(-1), b.elements.data(), a.elements.size());
  return norm(a);
}

/// Of the columns, or the rows if it is wide. NaN gives infinity.
inline long double getSkew(const Dense &q) {
  const Dense gram =
      q.rows < q.columns ? multiply(q, adjoint(q)) : multiply(adjoint(q), q);
  long double most = 0;
  for (int64_t j = 0; j < gram.rows; ++j)
    for (int64_t i = 0; i < gram.rows; ++i) {
      const long double error = std::abs(gram(i, j) - Wide(i == j));
      most = error <= most ? most : std::isnan(error) ? INFINITY : error;
    }
  return most;
}

} // namespace gems::test

#endif // GEMS_TEST_NUMERICS_DENSE_H
