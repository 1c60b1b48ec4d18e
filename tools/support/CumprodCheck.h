// Holds a computed cumprod against the true prefix products.
#ifndef GEMS_TOOLS_SUPPORT_CUMPRODCHECK_H
#define GEMS_TOOLS_SUPPORT_CUMPRODCHECK_H

#include "support/Array.h"

#include <functional>

namespace gems::support {

struct Scan {
  int dim = -1;
  bool exclusive = false, reverse = false;
  /// Of segments, or absent.
  Array offsets = {};
};

/// The worst element that was checked.
struct CumprodError {
  /// Its error in units of the bound: at most 1 if the contract is met.
  double ratio = 0;
  /// `step` counts from where the scan starts.
  int64_t line = 0, step = 0;
  Wide found, expected;

  std::string str() const;
};

/// Gives the part of an array that lies in one segment.
using Cut = std::function<Array(const Array &)>;

/// The worst of what `measure` finds in each segment, whose offsets must be
/// valid. Past about `budget` elements of `like`, checks evenly spread ones.
CumprodError
measureSegments(const Array &like, const Scan &scan, int64_t budget,
                const std::function<CumprodError(const Cut &)> &measure);

/// The relative error allowed for a floating result.
double cumprodBound(gems_dtype dtype, int64_t length);

/// Checks `out` against `in` cast to its type. Past about `budget` elements,
/// checks evenly spread whole lines, the first and the last among them.
CumprodError measureCumprod(const Array &in, const Array &out, const Scan &scan,
                            int64_t budget = INT64_MAX);

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_CUMPRODCHECK_H
