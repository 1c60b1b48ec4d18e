// A cumprod is the function "cumprod" or "segmented_cumprod" along an axis,
// after a cast for the rarer pairs of types.
#include "core/Axes.h"
#include "core/Folding.h"
#include "core/Layout.h"
#include "core/Ops.h"
#include "support/Failure.h"

namespace gems::runtime {

static void checkRequest(const gems_layout &Input, const gems_layout &Output) {
  if (sizesOf(Input) != sizesOf(Output))
    refuse("output", "has the sizes ", describe(sizesOf(Output)),
           ", but input has ", describe(sizesOf(Input)));
  if (isComplex(Input.dtype) && !isComplex(Output.dtype))
    refuse("output", "the complex type ", gems_dtype_name(Input.dtype),
           " of input can't be cast to the real type ",
           gems_dtype_name(Output.dtype));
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

void finishCumprodCall(Planner &Builder, Call &Wanted,
                       const gems_layout *Offsets,
                       const gems_cumprod_options &Options) {
  if (Offsets) {
    Wanted.Function.insert(0, "segmented_");
    Wanted.Arguments.push_back(Builder.addOffsets(Offsets));
  }
  for (const int32_t Flag : {Options.exclusive, Options.reverse})
    Wanted.Arguments.push_back(Argument::constant(GEMS_BOOL, Flag != 0));
}

Plan planCumprod(const std::shared_ptr<Context> &Owner,
                 const CumprodLayouts &Layouts, int64_t Dim,
                 const gems_cumprod_options &Options) {
  const auto [Input, Output, Offsets] = Layouts;
  checkLayout("input", Input);
  checkLayout("output", Output);
  checkRequest(*Input, *Output);
  const Lines Shape = Lines::along(*Input, Dim, ScanRank);

  Planner Builder(
      Owner, Offsets ? PlanKind::SegmentedCumprod : PlanKind::Cumprod,
      concat("cumprod of ", describe(*Input), " to ",
             gems_dtype_name(Output->dtype), " along dimension ", Shape.Dim),
      Options.stream);
  if (Shape.Dim != 0)
    Builder.allowSmallerBatch(Input->sizes[0]);
  if (std::string Reason = inPlaceRefusal(*Input, *Output); Reason.empty())
    Builder.allowInPlace();
  else
    Builder.refuseInPlace(Reason);
  Argument In = Builder.addOperand("input", Input, /*Written=*/false);
  Argument Out = Builder.addOperand("output", Output, /*Written=*/true);
  Call Scan{"cumprod", {In, Out}};
  finishCumprodCall(Builder, Scan, Offsets, Options);
  if (elementCount(*Input) == 0)
    return Builder.finish();

  DenseCopies Copies(Builder);
  if (!Shape.folds(Scan) || (Input->dtype != Output->dtype &&
                             Builder.candidates(Shape.fold(Scan)).empty())) {
    // Cast first and scan in place: in the output if its dimensions allow.
    Scan.Arguments[0] = Out;
    if (!Shape.folds(Scan))
      Copies.replace(Out);
    addCopy(Builder, In, Out);
    Scan.Arguments[0] = Scan.Arguments[1] = Out;
  }
  Shape.add(Builder, std::move(Scan), Options.entry);
  Copies.copyOut();
  return Builder.finish();
}

} // namespace gems::runtime
