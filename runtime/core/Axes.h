// Fits tensors of any rank to entries of a fixed one.
#ifndef GEMS_RUNTIME_CORE_AXES_H
#define GEMS_RUNTIME_CORE_AXES_H

#include "core/Planner.h"

#include <utility>
#include <vector>

namespace gems::runtime {

/// A dimension that an input and an output of the same sizes share.
struct Axis {
  int64_t Size = 1;
  int64_t InStride = 0, OutStride = 0;
  bool HoldsBatch = false;
};

/// The dimensions other than `Skipped`, without those of size 1, merged where
/// both tensors allow, and ordered from the output's slowest to its fastest.
std::vector<Axis> mergeAxes(const Argument &In, const Argument &Out,
                            int Skipped = -1);

/// The same two tensors, with `Axes` as their dimensions.
std::pair<Argument, Argument> reshape(Argument In, Argument Out,
                                      const std::vector<Axis> &Axes);

/// Appends an elementwise copy, which casts if the types differ.
void addCopy(Planner &Builder, const Argument &From, const Argument &To);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_AXES_H
