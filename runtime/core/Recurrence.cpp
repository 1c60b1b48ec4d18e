// A linear recurrence and cumprod's backward pass are functions along an axis,
// whose tensors all have one floating type.
#include "core/Folding.h"
#include "core/Layout.h"
#include "core/Ops.h"
#include "support/Failure.h"

namespace gems::runtime {

static void checkFloating(const char *Name, const gems_layout *Layout) {
  if (!isFloating(checkLayout(Name, Layout).dtype))
    refuse(Name, "has the type ", gems_dtype_name(Layout->dtype),
           ", which is neither floating nor complex");
}

static void checkSameType(const char *Name, const gems_layout *Layout,
                          const char *ModelName, const gems_layout &Model) {
  if (checkLayout(Name, Layout).dtype != Model.dtype)
    refuse(Name, "has the type ", gems_dtype_name(Layout->dtype), ", but ",
           ModelName, " has ", gems_dtype_name(Model.dtype));
}

static void checkAlike(const char *Name, const gems_layout *Layout,
                       const char *ModelName, const gems_layout &Model) {
  checkSameType(Name, Layout, ModelName, Model);
  if (sizesOf(*Layout) != sizesOf(Model))
    refuse(Name, "has the sizes ", describe(sizesOf(*Layout)), ", but ",
           ModelName, " has ", describe(sizesOf(Model)));
}

/// `Layout` with these `Sizes`, by NumPy's rule. If given, `Unit` is the place
/// of one more dimension, of size 1.
static gems_layout broadcast(const char *Name, const gems_layout &Layout,
                             const std::vector<int64_t> &Sizes, int Unit = -1) {
  const int Rank = static_cast<int>(Sizes.size());
  gems_layout Result = {Layout.dtype, 0, {}, {}};
  for (int Dim = 0; Dim <= Rank; ++Dim) {
    if (Dim == Unit)
      appendDimension(Result, 1, 0);
    const int Own = Dim - (Rank - Layout.rank);
    const bool Repeats = Own < 0 || Dim == Rank || Layout.sizes[Own] == 1;
    if (Layout.rank > Rank || !(Repeats || Layout.sizes[Own] == Sizes[Dim]))
      refuse(Name, "has the sizes ", describe(sizesOf(Layout)),
             ", which don't broadcast to ", describe(Sizes));
    if (Dim < Rank)
      appendDimension(Result, Sizes[Dim], Repeats ? 0 : Layout.strides[Own]);
  }
  return Result;
}

static Planner startPlan(const std::shared_ptr<Context> &Owner, PlanKind Kind,
                         const char *What, const gems_layout &Model,
                         const Lines &Shape, void *Stream) {
  Planner Builder(
      Owner, Kind,
      concat(What, " of ", describe(Model), " along dimension ", Shape.Dim),
      Stream);
  if (Shape.Dim != 0)
    Builder.allowSmallerBatch(Model.sizes[0]);
  return Builder;
}

Plan planCumprodBackward(const std::shared_ptr<Context> &Owner,
                         const CumprodBackwardLayouts &Layouts, int64_t Dim,
                         const gems_cumprod_options &Options) {
  const auto [Input, OutputGradient, InputGradient, Offsets] = Layouts;
  checkFloating("input", Input);
  checkAlike("output_gradient", OutputGradient, "input", *Input);
  checkAlike("input_gradient", InputGradient, "input", *Input);
  const Lines Shape = Lines::along(*Input, Dim, ScanRank);
  Planner Builder = startPlan(
      Owner,
      Offsets ? PlanKind::SegmentedCumprodBackward : PlanKind::CumprodBackward,
      "cumprod's backward pass", *Input, Shape, Options.stream);
  Call Wanted{
      "cumprod_backward",
      {Builder.addOperand("input", Input, /*Written=*/false),
       Builder.addOperand("output_gradient", OutputGradient, /*Written=*/false),
       Builder.addOperand("input_gradient", InputGradient, /*Written=*/true)}};
  finishCumprodCall(Builder, Wanted, Offsets, Options);
  if (elementCount(*Input) > 0)
    Shape.add(Builder, std::move(Wanted), Options.entry);
  return Builder.finish();
}

Plan planRecurrence(const std::shared_ptr<Context> &Owner,
                    const RecurrenceLayouts &Layouts, int64_t Dim,
                    const gems_recurrence_options &Options) {
  const auto [A, B, Initial, H] = Layouts;
  checkFloating("b", B);
  checkSameType("a", A, "b", *B);
  checkAlike("h", H, "b", *B);
  const Lines Shape = Lines::along(*B, Dim, ScanRank);
  std::vector<int64_t> Sizes = sizesOf(*B);
  const gems_layout Factors = broadcast("a", *A, Sizes);
  gems_layout First = {};
  if (Initial) {
    checkSameType("initial", Initial, "b", *B);
    if (B->rank > 0)
      Sizes.erase(Sizes.begin() + Shape.Dim);
    First = broadcast("initial", *Initial, Sizes, B->rank > 0 ? Shape.Dim : -1);
  }

  Planner Builder =
      startPlan(Owner, PlanKind::Recurrence, "the linear recurrence", *B, Shape,
                Options.stream);
  Call Wanted{"linear_recurrence",
              {Builder.addOperand("a", &Factors, /*Written=*/false),
               Builder.addOperand("b", B, /*Written=*/false),
               Builder.addOperand("initial", Initial ? &First : nullptr,
                                  /*Written=*/false),
               Builder.addOperand("h", H, /*Written=*/true),
               Argument::constant(GEMS_BOOL, Options.reverse != 0)}};
  if (!Initial)
    Wanted.Arguments[2] = Argument::absent(B->dtype, ScanRank);
  if (elementCount(*B) > 0)
    Shape.add(Builder, std::move(Wanted), Options.entry);
  return Builder.finish();
}

} // namespace gems::runtime
