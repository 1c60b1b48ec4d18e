// Maps a cumprod of any rank and pair of types onto the "cumprod" entries,
// which take (d0, d1, d2, length) and only the common pairs.
#include "core/Axes.h"
#include "core/Layout.h"
#include "core/Ops.h"
#include "support/Failure.h"

#include <algorithm>
#include <cstdlib>

namespace gems::runtime {

constexpr size_t IndependentRank = 3;

/// Returns `Dim` counted from the front.
static int checkRequest(const gems_layout &Input, const gems_layout &Output,
                        int64_t Dim) {
  if (sizesOf(Input) != sizesOf(Output))
    refuse("output", "has the sizes ", describe(sizesOf(Output)),
           ", but input has ", describe(sizesOf(Input)));
  if (isComplex(Input.dtype) && !isComplex(Output.dtype))
    refuse("output", "the complex type ", gems_dtype_name(Input.dtype),
           " of input can't be cast to the real type ",
           gems_dtype_name(Output.dtype));
  int Rank = std::max(Input.rank, 1);
  if (Dim < -Rank || Dim >= Rank)
    refuse("dim", Dim, " is out of range for ", describe(Input),
           ", which takes ", -Rank, " to ", Rank - 1);
  return static_cast<int>(Dim < 0 ? Dim + Rank : Dim);
}

/// Why the two can't start at one address; empty if they can.
static std::string inPlaceRefusal(const gems_layout &Input,
                                  const gems_layout &Output) {
  if (Input.dtype != Output.dtype)
    return concat("in place needs equal types, but input is ",
                  gems_dtype_name(Input.dtype), " and the result ",
                  gems_dtype_name(Output.dtype));
  if (Input.dtype == GEMS_BOOL)
    return "in place is not allowed on bool";
  for (int Dim = 0; Dim < Input.rank; ++Dim)
    if (Input.sizes[Dim] > 1 && Input.strides[Dim] != Output.strides[Dim])
      return "partly overlaps input: in place needs equal strides";
  return "";
}

static bool fitsEntry(const Argument &In, const Argument &Out, int Dim) {
  return mergeAxes(In, Out, Dim).size() <= IndependentRank;
}

static Call scanCall(const Argument &In, const Argument &Out, int Dim,
                     const gems_cumprod_options &Options) {
  // d2 is the output's fastest axis and d1 the input's fastest of the rest, so
  // that an entry finds both of a transposition's unit strides in fixed places.
  std::vector<Axis> Axes = mergeAxes(In, Out, Dim);
  if (Axes.size() == IndependentRank &&
      std::abs(Axes[0].InStride) < std::abs(Axes[1].InStride))
    std::swap(Axes[0], Axes[1]);
  Axes.insert(Axes.begin(), IndependentRank - Axes.size(), Axis());

  bool IsLong = Out.Layout.rank > 0 && Out.Layout.sizes[Dim] > 1;
  Axes.push_back(IsLong ? Axis{Out.Layout.sizes[Dim], In.Layout.strides[Dim],
                               Out.Layout.strides[Dim]}
                        : Axis{1, 1, 1});
  auto [From, To] = reshape(In, Out, Axes);
  return {"cumprod",
          {From, To, Argument::constant(GEMS_BOOL, Options.exclusive != 0),
           Argument::constant(GEMS_BOOL, Options.reverse != 0)}};
}

Plan planCumprod(const std::shared_ptr<Context> &Owner,
                 const gems_layout *Input, const gems_layout *Output,
                 int64_t Dim, const gems_cumprod_options &Options) {
  checkLayout("input", Input);
  checkLayout("output", Output);
  int Scanned = checkRequest(*Input, *Output, Dim);

  Planner Builder(Owner, PlanKind::Cumprod,
                  concat("cumprod of ", describe(*Input), " to ",
                         gems_dtype_name(Output->dtype), " along dimension ",
                         Scanned));
  if (Scanned != 0)
    Builder.allowSmallerBatch(Input->sizes[0]);
  if (std::string Reason = inPlaceRefusal(*Input, *Output); Reason.empty())
    Builder.allowInPlace();
  else
    Builder.refuseInPlace(Reason);
  Argument In = Builder.addOperand("input", Input, /*Written=*/false);
  Argument Out = Builder.addOperand("output", Output, /*Written=*/true);
  if (elementCount(*Input) == 0)
    return Builder.finish();

  if (fitsEntry(In, Out, Scanned)) {
    Call Direct = scanCall(In, Out, Scanned, Options);
    if (Input->dtype == Output->dtype || !Builder.candidates(Direct).empty()) {
      Builder.addMainCall(Direct, Options.entry);
      return Builder.finish();
    }
  }

  // Cast first and scan in place: in the output if its dimensions allow.
  bool IsStaged = !fitsEntry(Out, Out, Scanned);
  Argument Middle = IsStaged ? Builder.addStaging(Out, Output->dtype) : Out;
  addCopy(Builder, In, Middle);
  Builder.addMainCall(scanCall(Middle, Middle, Scanned, Options),
                      Options.entry);
  if (IsStaged)
    addCopy(Builder, Middle, Out);
  return Builder.finish();
}

} // namespace gems::runtime
