// Plans a function along an axis.
#include "core/Axes.h"
#include "core/Folding.h"
#include "core/Layout.h"
#include "core/NamedCall.h"
#include "core/Ops.h"
#include "support/Failure.h"

#include <algorithm>
#include <cstdlib>

namespace gems::runtime {

Lines Lines::along(const gems_layout &Tensor, int64_t Given, int EntryRank) {
  int Rank = std::max(Tensor.rank, 1);
  if (Given < -Rank || Given >= Rank)
    refuse("dim", Given, " is out of range for ", describe(Tensor),
           ", which takes ", -Rank, " to ", Rank - 1);
  return {Tensor.rank, static_cast<int>(Given < 0 ? Given + Rank : Given),
          EntryRank};
}

/// Gives each tensor the dimensions `Axes`, and then its own line.
static Call withAxes(Call Wanted, const Lines &Shape,
                     const std::vector<Axis> &Axes) {
  for (Argument &Tensor : Wanted.Arguments) {
    if (!Tensor.isTensor())
      continue;
    gems_layout &Line = Tensor.Layout;
    int64_t Length = Shape.Rank > 0 ? Line.sizes[Shape.Dim] : 1;
    int64_t Stride = Length > 1 ? Line.strides[Shape.Dim] : 1;
    Line.rank = 0;
    appendDimension(Line, Length, Stride);
  }
  reshape(Wanted, 0, Axes, Shape.EntryRank - 1);
  return Wanted;
}

bool Lines::folds(const Call &Wanted) const {
  return EntryRank == 1 ||
         static_cast<int>(mergeAxes(Wanted, Rank, Dim).size()) < EntryRank;
}

Call Lines::fold(Call Wanted) const {
  std::vector<Axis> Axes = mergeAxes(Wanted, Rank, Dim);
  if (EntryRank == 1) {
    walkAll(Wanted, Axes);
    Axes.clear();
  }
  // The last is the output's fastest axis, and the one before it the input's
  // fastest of the rest, so that an entry finds both of a transposition's unit
  // strides in fixed places.
  if (Axes.size() > 2) {
    size_t Input = findTensor(Wanted, /*Written=*/false);
    auto Rest = Axes.rbegin() + 1;
    auto Fastest =
        std::min_element(Rest, Axes.rend(), [&](const Axis &A, const Axis &B) {
          return std::abs(A.Strides[Input]) < std::abs(B.Strides[Input]);
        });
    std::iter_swap(Rest, Fastest);
  }
  return withAxes(std::move(Wanted), *this, Axes);
}

void Lines::add(Planner &Builder, Call Wanted, const char *Forced) const {
  DenseCopies Copies(Builder);
  if (!folds(Wanted)) {
    // Row-major tensors fold onto two dimensions beside the line, and onto one
    // if the line is their fastest. Start with all of them so, and spare each
    // its copy if it folds with the rest: the outputs, which come last, first.
    int Fastest = EntryRank > 2 ? -1 : Dim;
    Call Trial = Wanted;
    for (Argument &Tensor : Trial.Arguments)
      if (Tensor.isTensor())
        Tensor.Layout = denseLike(Tensor.Layout, Fastest);
    for (size_t I = Wanted.Arguments.size(); I-- > 0;) {
      Trial.Arguments[I] = Wanted.Arguments[I];
      if (folds(Trial))
        continue;
      Copies.replace(Wanted.Arguments[I], Fastest);
      Trial.Arguments[I] = Wanted.Arguments[I];
    }
  }
  Builder.addMainCall(fold(std::move(Wanted)), Forced);
  Copies.copyOut();
}

/// A function whose sizes are static takes its dimensions only as they are.
static std::optional<Call> keepAxes(const Planner &Builder, const Call &Wanted,
                                    const Lines &Shape) {
  if (Shape.Rank > Shape.EntryRank ||
      !Builder.candidates(Shape.fold(Wanted)).empty())
    return std::nullopt;
  return withAxes(Wanted, Shape, listAxes(Wanted, Shape.Rank, Shape.Dim));
}

Plan planAlongAxis(const std::shared_ptr<Context> &Owner,
                   const NamedCall &Request, int64_t Dim,
                   const gems_call_options &Options) {
  int64_t First = Request.firstTensor();
  const gems_layout &Model = Request.Layouts[First];
  Lines Shape = Lines::along(Model, Dim, 0);
  Request.forEachTensor([&](int64_t I, const gems_layout &Tensor) {
    bool Agrees = Tensor.rank == Model.rank;
    for (int Other = 0; Agrees && Other < Model.rank; ++Other)
      Agrees = Other == Shape.Dim || Tensor.sizes[Other] == Model.sizes[Other];
    if (!Agrees)
      refuse(argumentName(I), "is ", describe(Tensor), ", which differs from ",
             describe(Model), " outside dimension ", Shape.Dim);
  });
  std::vector<gems_parameter> Signature = Request.findSignature(
      *Owner, 1, "no entry takes these types, in tensors of one rank");
  Shape.EntryRank = Signature[First].rank;

  Planner Builder(Owner, PlanKind::Call,
                  concat(Request.describe(), " along dimension ", Shape.Dim),
                  Options.stream);
  if (Shape.Dim != 0)
    Builder.allowSmallerBatch(Model.sizes[0]);
  if (std::optional<Call> Wanted = Request.addOperands(Builder, Signature)) {
    if (std::optional<Call> Kept = keepAxes(Builder, *Wanted, Shape))
      Builder.addMainCall(*Kept, Options.entry);
    else
      Shape.add(Builder, *Wanted, Options.entry);
  }
  return Builder.finish();
}

} // namespace gems::runtime
