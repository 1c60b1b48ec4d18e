// Both questions reduce to a bounded linear Diophantine one: can a sum of
// Weight * x, with each x from 0 to its Bound, land in a given interval?
#include "core/Overlap.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

namespace gems::runtime {
namespace {

class BoundedSum {
public:
  void add(int64_t Weight, int64_t Bound) {
    if (Weight > 0 && Bound > 0)
      Terms[Count++] = {Weight, Bound, 0, 0};
  }

  Overlap reaches(int64_t Low, int64_t High) {
    simplify();
    return search(Count - 1, Low, High);
  }

private:
  struct Term {
    int64_t Weight, Bound;
    /// The largest sum and the common divisor of this and all lighter terms.
    int64_t Reach, Divisor;
  };

  /// Sorts by weight, and folds a term into a lighter one that fills all the
  /// gaps between its values. That leaves little to search for ordinary slices.
  void simplify() {
    std::sort(Terms.begin(), Terms.begin() + Count,
              [](const Term &A, const Term &B) { return A.Weight < B.Weight; });
    int Kept = 0;
    for (int I = 0; I < Count; ++I) {
      Term Heavy = Terms[I];
      Term *Light = Kept ? &Terms[Kept - 1] : nullptr;
      if (Light && Heavy.Weight % Light->Weight == 0 &&
          Heavy.Weight / Light->Weight <= Light->Bound + 1)
        Light->Bound += Heavy.Weight / Light->Weight * Heavy.Bound;
      else
        Terms[Kept++] = Heavy;
    }
    Count = Kept;
    int64_t Reach = 0, Divisor = 0;
    for (int I = 0; I < Count; ++I) {
      Terms[I].Reach = Reach += Terms[I].Weight * Terms[I].Bound;
      Terms[I].Divisor = Divisor = std::gcd(Divisor, Terms[I].Weight);
    }
  }

  /// Tries each useful value of term `Last`, and the lighter ones under it.
  Overlap search(int Last, int64_t Low, int64_t High) {
    if (High < 0)
      return Overlap::No;
    if (Low <= 0)
      return Overlap::Yes;
    if (Last < 0)
      return Overlap::No;
    const Term &Heavy = Terms[Last];
    if (High - High % Heavy.Divisor < Low)
      return Overlap::No;
    int64_t Rest = Last ? Terms[Last - 1].Reach : 0;
    for (int64_t X = std::min(Heavy.Bound, High / Heavy.Weight);
         X >= 0 && X * Heavy.Weight + Rest >= Low; --X) {
      if (--Budget < 0)
        return Overlap::Undecided;
      Overlap Found =
          search(Last - 1, Low - X * Heavy.Weight, High - X * Heavy.Weight);
      if (Found != Overlap::No)
        return Found;
    }
    return Overlap::No;
  }

  std::array<Term, size_t(2) * GEMS_MAX_RANK> Terms{};
  int Count = 0;
  int Budget = 1 << 20;
};

} // namespace

Extent extentOf(const gems_layout &Layout) {
  int64_t Bytes = gems_dtype_bytes(Layout.dtype);
  Extent Result{0, Bytes};
  for (int Dim = 0; Dim < Layout.rank; ++Dim) {
    int64_t Span = (Layout.sizes[Dim] - 1) * Layout.strides[Dim] * Bytes;
    (Span < 0 ? Result.Begin : Result.End) += Span;
  }
  return Result;
}

Overlap overlapsItself(const gems_layout &Layout) {
  struct Dimension {
    int64_t Stride, Steps;
  };
  std::array<Dimension, GEMS_MAX_RANK> Dims{};
  int Count = 0;
  for (int Dim = 0; Dim < Layout.rank; ++Dim)
    if (Layout.sizes[Dim] > 1)
      Dims[Count++] = {std::abs(Layout.strides[Dim]), Layout.sizes[Dim] - 1};
  std::sort(Dims.begin(), Dims.begin() + Count,
            [](Dimension A, Dimension B) { return A.Stride < B.Stride; });

  // Two indices meet if they differ by 1 to Steps in their outermost differing
  // dimension, and differences of -Steps to Steps in the inner ones undo that.
  for (int Outer = 0; Outer < Count; ++Outer) {
    BoundedSum Sum;
    Sum.add(Dims[Outer].Stride, Dims[Outer].Steps - 1);
    int64_t Target = -Dims[Outer].Stride;
    for (int Inner = 0; Inner < Outer; ++Inner) {
      Sum.add(Dims[Inner].Stride, 2 * Dims[Inner].Steps);
      Target += Dims[Inner].Stride * Dims[Inner].Steps;
    }
    if (Overlap Found = Sum.reaches(Target, Target); Found != Overlap::No)
      return Found;
  }
  return Overlap::No;
}

Overlap overlaps(const gems_layout &First, const gems_layout &Second,
                 int64_t Distance) {
  // Walk up from the lowest element of First and down from the highest of
  // Second: they meet if the two walks add up to the gap between those.
  BoundedSum Sum;
  int64_t Slack = 0;
  for (const gems_layout *Layout : {&First, &Second}) {
    int64_t Bytes = gems_dtype_bytes(Layout->dtype);
    Slack += Bytes - 1;
    for (int Dim = 0; Dim < Layout->rank; ++Dim)
      if (Layout->sizes[Dim] > 1)
        Sum.add(std::abs(Layout->strides[Dim]) * Bytes, Layout->sizes[Dim] - 1);
  }
  int64_t Gap = Distance + extentOf(Second).End - 1 - extentOf(First).Begin;
  return Sum.reaches(Gap - Slack, Gap);
}

} // namespace gems::runtime
