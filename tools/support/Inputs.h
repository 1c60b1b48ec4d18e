// Seeded inputs for the benchmark and the tests.
#ifndef GEMS_TOOLS_SUPPORT_INPUTS_H
#define GEMS_TOOLS_SUPPORT_INPUTS_H

#include "support/Matrix.h"

namespace gems::support {

/// SplitMix64: the same draws with every standard library, and cheap to seed.
class Random {
public:
  explicit Random(uint64_t seed, uint64_t stream = 0) : state(seed) {
    state = bits() + stream;
    state = bits();
  }
  uint64_t bits() {
    uint64_t x = state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }
  /// In (0, 1].
  double uniform() { return ((bits() >> 11) + 1) * 0x1p-53; }
  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) {
    return low + bits() % (high - low + 1);
  }
  bool coin() { return bits() & 1; }
  /// Each part is standard normal.
  std::complex<double> normalPair();

private:
  uint64_t state;
};

/// Factors whose product along `dim` stays informative to the end: logarithms
/// that wander by about one in all, odd integers, or bools with about one
/// false. Gaps in the placement are filled too.
Array sampleFactors(const Placement &placement, int dim, uint64_t seed);

/// Offsets that cut a line into segments of about `mean` elements. The lengths
/// are exponentially distributed, so some are empty and some far longer.
Array sampleOffsets(gems_dtype dtype, int64_t length, double mean,
                    uint64_t seed);

using ComplexMatrix = Matrix<std::complex<double>>;

/// Draws m by n matrices, real or complex as `dtype` is.
class MatrixSampler {
public:
  MatrixSampler(gems_dtype dtype, int64_t m, int64_t n, Random random)
      : m(m), n(n), k(std::min(m, n)), type(describe(dtype)), random(random) {}

  ComplexMatrix normal() { return normal(m, n); }
  ComplexMatrix ofRank(int64_t rank);
  ComplexMatrix halfRank() { return ofRank(std::max<int64_t>(k / 2, 1)); }
  ComplexMatrix ones() const;
  /// Random singular vectors with these k singular values.
  ComplexMatrix withValues(const std::vector<double> &values);
  /// Singular values that fall from 1 to `smallest` by a constant ratio.
  ComplexMatrix geometric(double smallest);
  /// m by k, with orthonormal columns.
  ComplexMatrix orthonormal() { return orthonormal(m); }

  const int64_t m, n, k;
  const ElementType &type;

private:
  ComplexMatrix normal(int64_t rows, int64_t columns);
  ComplexMatrix orthonormal(int64_t rows);

  Random random;
};

/// left right^H
ComplexMatrix timesAdjoint(const ComplexMatrix &left,
                           const ComplexMatrix &right);

/// Rounds `matrix` into one place of a tensor of shape (..., m, n).
void storeMatrix(const Array &batch, int64_t index,
                 const ComplexMatrix &matrix);

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_INPUTS_H
