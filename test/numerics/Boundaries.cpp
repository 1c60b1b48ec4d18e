#include "Boundaries.h"

namespace gems::test {

std::vector<int64_t>
findBoundaries(int64_t low, int64_t high,
               const std::function<Labels(int64_t)> &labelsAt) {
  std::vector<int64_t> found;
  Labels current = labelsAt(low);
  while (low < high) {
    int64_t next = std::min(high, low + 1 + low / 4);
    Labels other = labelsAt(next);
    while (other != current && next > low + 1) {
      int64_t middle = (low + next) / 2;
      if (Labels labels = labelsAt(middle); labels == current) {
        low = middle;
      } else {
        next = middle;
        other = std::move(labels);
      }
    }
    if (other != current)
      found.push_back(low);
    low = next;
    current = std::move(other);
  }
  return found;
}

} // namespace gems::test
