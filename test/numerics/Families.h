// Matrix families in the manner of LAPACK's tests, and some that are known to
// trouble Jacobi methods.
#ifndef GEMS_TEST_NUMERICS_FAMILIES_H
#define GEMS_TEST_NUMERICS_FAMILIES_H

#include "Harness.h"

namespace gems::test {

/// A row-major batch, with a name for each matrix if it is one of the families.
struct Batch {
  Array a;
  std::vector<std::string> names;
};

int64_t familyCount();

/// One matrix of each of `count` families, from the family `first` on and round
/// again. Family 0 is random and family 1 has half the rank.
Batch drawFamilies(gems_dtype dtype, int64_t m, int64_t n,
                   int64_t count = familyCount(), int64_t first = 0);

/// Standard normal, of shape (..., m, n).
Batch drawNormal(gems_dtype dtype, const Shape &sizes, uint64_t seed = 1);

} // namespace gems::test

#endif // GEMS_TEST_NUMERICS_FAMILIES_H
