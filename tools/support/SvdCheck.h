// Holds a computed SVD against the accuracy contract.
#ifndef GEMS_TOOLS_SUPPORT_SVDCHECK_H
#define GEMS_TOOLS_SUPPORT_SVDCHECK_H

#include "support/ExactValues.h"

#include <optional>

namespace gems::support {

/// A of shape (..., m, n) and its factors. U and Vh may each be absent.
struct Factorization {
  Array a, u, s, vh;
};

/// eps (10 sqrt(width) + sqrt(longest)), and two eps more for a half type.
double svdBound(gems_dtype dtype, int64_t width, int64_t longest);

struct Measure {
  double error = 0, bound = 0;
  /// The error in units of the bound, with NaN as infinity.
  double ratio() const;
};

/// A measure is absent when the factors that it needs are.
struct SvdErrors {
  std::optional<Measure> residual; ///< |A - U S Vh|_F / |A|_F
  std::optional<Measure> left;     ///< max |U^H U - I|
  std::optional<Measure> right;    ///< max |V^H V - I|
  std::optional<Measure> values;   ///< max |S - exact| / S_1
  bool ordered = true;             ///< S is non-negative and descending.

  /// The worst ratio of the measures: at most 1 if the contract is met.
  double ratio() const;
  /// Keeps the worse of each measure.
  void merge(const SvdErrors &other);
  std::string str() const;
};

/// The exact values of a matrix of the batch, for a caller that has a quicker
/// way to them than `exactValues`.
using ValueSource = std::function<SingularValues(int64_t matrix)>;

/// Measures one matrix of the batch, in a precision wider than its own.
///
/// A measure that would take more than about `budget` multiplications is taken
/// on evenly spread columns. The exact values are then not computed either if
/// both factors are there, since the other three measures bound their error.
SvdErrors measureSvd(const Factorization &svd, int64_t matrix,
                     double budget = 1e18, const ValueSource &source = {});

/// The worst of each measure over the listed matrices.
SvdErrors measureSvd(const Factorization &svd,
                     const std::vector<int64_t> &matrices, double budget,
                     const ValueSource &source = {});

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_SVDCHECK_H
