// Plans a function over a batch of matrices.
#include "core/Axes.h"
#include "core/Folding.h"
#include "core/Layout.h"
#include "core/NamedCall.h"
#include "core/Ops.h"
#include "support/Failure.h"

#include <algorithm>
#include <optional>
#include <string_view>

namespace gems::runtime {

/// Views the first `Count` dimensions as one, in row-major order so that all
/// tensors number their matrices alike, after `Padding` dimensions of size 1.
static std::optional<Argument> flattenBatch(const Argument &Tensor, int Count,
                                            int Padding) {
  const gems_layout &From = Tensor.Layout;
  // A lone or empty matrix gets a dense batch stride, whatever it came with.
  int64_t Size = 1, Stride = 1;
  for (int Dim = Count; Dim < From.rank; ++Dim)
    Stride *= From.sizes[Dim];
  bool IsEmpty = Stride == 0;
  for (int Dim = Count - 1; Dim >= 0; --Dim) {
    if (From.sizes[Dim] > 1 && !IsEmpty) {
      if (Size == 1)
        Stride = From.strides[Dim];
      else if (From.strides[Dim] != Stride * Size)
        return std::nullopt;
    }
    Size *= From.sizes[Dim];
  }

  Argument Flat = Tensor;
  Flat.Layout.rank = 0;
  if (Flat.BatchDim >= 0)
    Flat.BatchDim = Padding;
  for (int Dim = 0; Dim < Padding; ++Dim)
    appendDimension(Flat.Layout, 1, 0);
  appendDimension(Flat.Layout, Size, Stride);
  for (int Dim = Count; Dim < From.rank; ++Dim)
    appendDimension(Flat.Layout, From.sizes[Dim], From.strides[Dim]);
  return Flat;
}

void addOverMatrices(Planner &Builder, Call Wanted, int BatchRank,
                     int EntryBatchRank, const char *Forced) {
  if (EntryBatchRank == 0) {
    walkAll(Wanted, mergeAxes(Wanted, BatchRank));
    reshape(Wanted, BatchRank, {}, 0);
    return Builder.addMainCall(Wanted, Forced);
  }

  // The last batch dimensions keep their places, and the rest become one.
  int Kept = std::clamp(BatchRank - 1, 0, EntryBatchRank - 1);
  DenseCopies Copies(Builder);
  for (Argument &Tensor : Wanted.Arguments) {
    if (!Tensor.isTensor())
      continue;
    std::optional<Argument> Flat;
    while (!(Flat = flattenBatch(Tensor, BatchRank - Kept,
                                 EntryBatchRank - 1 - Kept)))
      Copies.replace(Tensor);
    Tensor = *Flat;
  }
  Builder.addMainCall(Wanted, Forced);
  Copies.copyOut();
}

const gems_entry *findOverMatrices(const Planner &Builder, Call Wanted,
                                   int BatchRank, const char *Forced) {
  for (Argument &Tensor : Wanted.Arguments) {
    if (!Tensor.isTensor())
      continue;
    std::optional<Argument> Flat;
    while (!(Flat = flattenBatch(Tensor, BatchRank, 0)))
      Tensor.Layout = denseLike(Tensor.Layout, -1);
    Tensor = *Flat;
  }
  const std::string_view Label = Forced ? Forced : "";
  for (const gems_entry *Entry : Builder.candidates(Wanted))
    if (Label.empty() || Label == Entry->label)
      return Entry;
  return nullptr;
}

Plan planOverMatrices(const std::shared_ptr<Context> &Owner,
                      const NamedCall &Request,
                      const gems_call_options &Options) {
  int64_t First = Request.firstTensor();
  const gems_layout &Matrices = Request.Layouts[First];
  int BatchRank = Matrices.rank - 2;
  if (BatchRank < 0)
    refuse(argumentName(First), "matrices need at least 2 dimensions, not ",
           Matrices.rank);
  Request.forEachTensor([&](int64_t I, const gems_layout &Tensor) {
    if (Tensor.rank < BatchRank ||
        !std::equal(Tensor.sizes, Tensor.sizes + BatchRank, Matrices.sizes))
      refuse(argumentName(I), "is ", describe(Tensor),
             ", which does not start with the batch of ", describe(Matrices));
  });
  std::vector<gems_parameter> Signature = Request.findSignature(
      *Owner, 2, "no entry takes these types, and these ranks after a batch");

  Planner Builder(Owner, PlanKind::Call, Request.describe(), Options.stream);
  if (BatchRank > 0)
    Builder.allowSmallerBatch(Matrices.sizes[0]);
  if (std::optional<Call> Wanted = Request.addOperands(Builder, Signature))
    addOverMatrices(Builder, *Wanted, BatchRank, Signature[First].rank - 2,
                    Options.entry);
  return Builder.finish();
}

} // namespace gems::runtime
