#include "core/Axes.h"

#include <algorithm>
#include <cstdlib>

namespace gems::runtime {

/// The rank of the "cast" entries.
constexpr size_t CastRank = 6;

std::vector<Axis> mergeAxes(const Argument &In, const Argument &Out,
                            int Skipped) {
  std::vector<Axis> Axes;
  for (int Dim = 0; Dim < Out.Layout.rank; ++Dim)
    if (Dim != Skipped && Out.Layout.sizes[Dim] != 1)
      Axes.push_back({Out.Layout.sizes[Dim], In.Layout.strides[Dim],
                      Out.Layout.strides[Dim], Dim == Out.BatchDim});
  // An output doesn't overlap itself, so no two of these strides are equal.
  std::sort(Axes.begin(), Axes.end(), [](const Axis &A, const Axis &B) {
    return std::abs(A.OutStride) > std::abs(B.OutStride);
  });

  std::vector<Axis> Merged;
  for (const Axis &Inner : Axes) {
    Axis *Outer = Merged.empty() ? nullptr : &Merged.back();
    // A smaller batch is a prefix of an axis only if it is the outermost part.
    if (Outer && !Inner.HoldsBatch &&
        Outer->InStride == Inner.InStride * Inner.Size &&
        Outer->OutStride == Inner.OutStride * Inner.Size)
      *Outer = {Outer->Size * Inner.Size, Inner.InStride, Inner.OutStride,
                Outer->HoldsBatch};
    else
      Merged.push_back(Inner);
  }
  return Merged;
}

std::pair<Argument, Argument> reshape(Argument In, Argument Out,
                                      const std::vector<Axis> &Axes) {
  In.Layout.rank = Out.Layout.rank = static_cast<int32_t>(Axes.size());
  In.BatchDim = Out.BatchDim = -1;
  for (int Dim = 0; Dim < Out.Layout.rank; ++Dim) {
    In.Layout.sizes[Dim] = Out.Layout.sizes[Dim] = Axes[Dim].Size;
    In.Layout.strides[Dim] = Axes[Dim].InStride;
    Out.Layout.strides[Dim] = Axes[Dim].OutStride;
    if (Axes[Dim].HoldsBatch)
      In.BatchDim = Out.BatchDim = Dim;
  }
  return {In, Out};
}

void addCopy(Planner &Builder, const Argument &From, const Argument &To) {
  std::vector<Axis> Axes = mergeAxes(From, To);
  std::vector<Step::Loop> Loops;
  while (Axes.size() > CastRank) {
    // Walking the shortest axes takes the fewest launches. The fastest stays
    // with the kernel for coalescing, and the batch because its size varies.
    auto Walked = std::min_element(Axes.begin(), Axes.end() - 1,
                                   [](const Axis &A, const Axis &B) {
                                     return std::pair(A.HoldsBatch, A.Size) <
                                            std::pair(B.HoldsBatch, B.Size);
                                   });
    Loops.push_back({Walked->Size,
                     {Walked->InStride * gems_dtype_bytes(From.Layout.dtype),
                      Walked->OutStride * gems_dtype_bytes(To.Layout.dtype)}});
    Axes.erase(Walked);
  }
  Axes.insert(Axes.begin(), CastRank - Axes.size(), Axis());
  auto [In, Out] = reshape(From, To, Axes);
  Builder.addHelperCall({"cast", {In, Out}, Loops});
}

} // namespace gems::runtime
