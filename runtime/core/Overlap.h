// Whether strided tensors share memory. The answers are exact, so interleaved
// slices of one array count as apart. Nothing here allocates.
#ifndef GEMS_RUNTIME_CORE_OVERLAP_H
#define GEMS_RUNTIME_CORE_OVERLAP_H

#include "gems/gems.h"

namespace gems::runtime {

/// The question is NP-hard in general, so the search for an answer is bounded.
enum class Overlap : uint8_t { No, Yes, Undecided };

/// The bytes from `Begin` up to `End` hold a tensor, relative to its address.
struct Extent {
  int64_t Begin = 0, End = 0;
};

/// All of these take checked layouts that are not empty.
Extent extentOf(const gems_layout &Layout);
Overlap overlapsItself(const gems_layout &Layout);
/// `Distance` is the address of `Second` less that of `First`.
Overlap overlaps(const gems_layout &First, const gems_layout &Second,
                 int64_t Distance);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_OVERLAP_H
