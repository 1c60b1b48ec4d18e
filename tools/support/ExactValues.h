// The singular values that a computed SVD is held against.
#ifndef GEMS_TOOLS_SUPPORT_EXACTVALUES_H
#define GEMS_TOOLS_SUPPORT_EXACTVALUES_H

#include "support/Array.h"

#include <functional>
#include <map>
#include <mutex>

namespace gems::support {

/// In descending order.
using SingularValues = std::vector<long double>;

/// Of one matrix of a tensor (..., m, n), in a precision wider than its own.
SingularValues exactValues(const Array &batch, int64_t matrix);

/// Reduces a dense column-major matrix of f64 or c128, with no more columns
/// than rows, to bidiagonal form in that precision. Returns the diagonal and
/// the superdiagonal, interleaved, or nothing if it cannot.
using Reduction = std::function<std::vector<double>(const Array &)>;

/// The values of a batch that repeats `period`, each found once. Any thread may
/// ask.
class RepeatedValues {
public:
  /// `quick`, if given, takes the place of the wider reduction on the host.
  explicit RepeatedValues(Array period, Reduction quick = {})
      : period(std::move(period)), quick(std::move(quick)) {}

  const SingularValues &of(int64_t matrix);

  /// Whether an error of this many bounds against `of` decides the verdict. If
  /// not, `of` gives the wider reduction's values from now on.
  bool settles(double ratio);

private:
  SingularValues find(int64_t matrix);

  struct Slot {
    std::once_flag once;
    SingularValues values;
  };

  Array period;
  Reduction quick;
  std::mutex slotsMutex, quickMutex;
  std::map<int64_t, Slot> slots;
};

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_EXACTVALUES_H
