#include "core/Planner.h"

#include "core/Launches.h"
#include "core/Layout.h"
#include "core/Mismatch.h"
#include "support/Environment.h"
#include "support/Failure.h"

#include <algorithm>
#include <cstdio>
#include <string_view>

namespace gems::runtime {

std::string describe(const Call &Wanted) {
  std::string List;
  for (const Argument &Next : Wanted.Arguments)
    List += (List.empty() ? "" : ", ") + describe(Next.Layout);
  return Wanted.Function + "(" + List + ")";
}

static std::vector<int64_t> wordsOf(const Call &Wanted) {
  std::vector<int64_t> Words;
  for (const Argument &Next : Wanted.Arguments) {
    const gems_layout &Layout = Next.Layout;
    int Rank = std::max(Layout.rank, 0);
    Words.push_back(Next.Offset);
    Words.insert(Words.end(), Layout.sizes, Layout.sizes + Rank);
    Words.insert(Words.end(), Layout.strides, Layout.strides + Rank);
  }
  return Words;
}

Planner::Planner(std::shared_ptr<Context> Owner, PlanKind Kind,
                 std::string Request, void *Stream)
    : Request(std::move(Request)) {
  Result.Owner = std::move(Owner);
  Result.Kind = Kind;
  Result.Limits = Result.Owner->device().limitsOn(Stream);
}

Argument Planner::addOperand(const std::string &Name, const gems_layout *Layout,
                             bool Written) {
  auto Index = static_cast<int>(Result.Operands.size());
  Operand &Added = Result.Operands.emplace_back();
  Added.Name = Name;
  if (!Layout)
    return {};
  Added.Layout = *Layout;
  Added.Present = true;
  Added.Written = Written;
  if (!isScalar(*Layout) && elementCount(*Layout) > 0) {
    Added.ElementBytes = gems_dtype_bytes(Layout->dtype);
    Added.Bytes = extentOf(*Layout);
    Overlap Found = Written ? overlapsItself(*Layout) : Overlap::No;
    if (Found == Overlap::Yes)
      refuse(Name,
             "overlaps itself: its strides give two elements one address");
    if (Found == Overlap::Undecided)
      refuse(Name, "may overlap itself: its strides are too intricate to tell");
  }
  bool HasBatch = Result.MaxBatch != GEMS_PLANNED_BATCH && !isScalar(*Layout);
  return {*Layout, Index, 0, HasBatch ? 0 : -1,
          Written ? Access::Write : Access::Read};
}

Argument Planner::addOffsets(const gems_layout *Layout) {
  const int32_t Type = checkLayout("offsets", Layout).dtype;
  if (Type != GEMS_I32 && Type != GEMS_I64)
    refuse("offsets", "has the type ", gems_dtype_name(Type),
           ", which is neither i32 nor i64");
  if (Layout->rank != 1 || Layout->sizes[0] == 0)
    refuse("offsets", "is ", describe(*Layout),
           ", but needs one dimension and at least one element");
  Argument Added = addOperand("offsets", Layout, /*Written=*/false);
  Result.Operands.back().IsWhole = true;
  Added.BatchDim = -1;
  Added.Use = Access::ReadWhole;
  return Added;
}

int64_t Planner::checkWorkspace(int64_t Bytes, int64_t Beside) const {
  if (Bytes < 0 || Bytes > MaxBytes - Beside)
    fail(GEMS_OUT_OF_MEMORY, Request,
         ": the workspace overflows the limit of 2^60 bytes");
  if (Bytes + Beside > properties().MemoryBytes)
    fail(GEMS_OUT_OF_MEMORY, Request, " needs ", Bytes + Beside,
         " bytes of workspace, but ", properties().Name, " has only ",
         properties().MemoryBytes);
  return Bytes;
}

Argument Planner::addDense(const Argument &Like, int Fastest) {
  Argument Dense{denseLike(Like.Layout, Fastest), FromWorkspace,
                 Result.DenseBytes, Like.BatchDim, Like.Use};
  constexpr int64_t Unit = GEMS_WORKSPACE_ALIGNMENT;
  int64_t Bytes =
      elementCount(Dense.Layout) * gems_dtype_bytes(Like.Layout.dtype);
  Result.DenseBytes +=
      checkWorkspace((Bytes + Unit - 1) / Unit * Unit, Result.workspaceBytes());
  return Dense;
}

std::vector<const gems_entry *> Planner::overloads(const Call &Wanted) const {
  std::vector<const gems_entry *> Found;
  for (const gems_entry *Entry : Result.Owner->entries(Wanted.Function))
    if (std::equal(Wanted.Arguments.begin(), Wanted.Arguments.end(),
                   Entry->parameters,
                   Entry->parameters + Entry->parameter_count,
                   [](const Argument &Given, const gems_parameter &Taken) {
                     return Given.Layout.dtype == Taken.dtype &&
                            Given.Layout.rank == Taken.rank;
                   }))
      Found.push_back(Entry);
  return Found;
}

std::vector<const gems_entry *> Planner::candidates(const Call &Wanted) const {
  std::vector<int64_t> Words = wordsOf(Wanted);
  std::vector<const gems_entry *> Found;
  for (const gems_entry *Entry : overloads(Wanted))
    if (Entry->accepts(Words.data(), &Result.Limits))
      Found.push_back(Entry);
  return Found;
}

std::vector<const gems_entry *>
Planner::requireCandidates(const Call &Wanted) const {
  std::vector<const gems_entry *> Found = candidates(Wanted);
  if (Found.empty())
    fail(GEMS_NOT_SUPPORTED, Request, " is not supported: no entry for ",
         properties().Name, " accepts ", describe(Wanted),
         explainMismatch(*Result.Owner, overloads(Wanted), wordsOf(Wanted),
                         Result.Limits));
  return Found;
}

void Planner::addMainCall(const Call &Wanted, const char *Forced) {
  if (Result.Chosen)
    return addHelperCall(Wanted);
  std::string_view Label = Forced ? Forced : "";
  std::vector<std::string> &Labels = Result.Candidates;
  std::string List;
  for (const gems_entry *Entry : requireCandidates(Wanted)) {
    // A label that a better entry has taken can't be forced.
    if (std::find(Labels.begin(), Labels.end(), Entry->label) != Labels.end())
      continue;
    List += (List.empty() ? "" : ", ") + Labels.emplace_back(Entry->label);
    if (!Result.Chosen && (Label.empty() || Label == Entry->label))
      Result.Chosen = Entry;
  }
  if (!Result.Chosen)
    fail(GEMS_NOT_SUPPORTED, "entry: ", Request, " is not supported by '",
         Label, "', only by ", List);
  // The svd and cumprod of a module are always compiled for any batch.
  Result.HasStaticBatch =
      Result.Kind == PlanKind::Call && hasStaticBatch(Wanted);
  append(Wanted, *Result.Chosen);
}

/// A shape class may bound the batch too, and its entry still runs a smaller
/// one. But then the function has another entry for the sizes outside.
bool Planner::hasStaticBatch(Call Wanted) const {
  bool IsSmaller = false;
  for (Argument &Next : Wanted.Arguments)
    if (Next.BatchDim >= 0 && Result.MaxBatch > 1) {
      int64_t &Size = Next.Layout.sizes[Next.BatchDim];
      Size -= Size / Result.MaxBatch;
      IsSmaller = true;
    }
  if (!IsSmaller)
    return false;
  std::vector<const gems_entry *> Others = candidates(Wanted);
  return std::none_of(Others.begin(), Others.end(),
                      [&](const gems_entry *Other) {
                        return Result.Owner->moduleOf(*Other) ==
                               Result.Owner->moduleOf(*Result.Chosen);
                      });
}

void Planner::addHelperCall(const Call &Wanted) {
  append(Wanted, *requireCandidates(Wanted).front());
}

void Planner::append(const Call &Wanted, const gems_entry &Entry) {
  Step Added;
  Added.Words = wordsOf(Wanted);
  for (const Step::Loop &Walked : Wanted.Loops)
    Added.Loops.push_back({Walked.Size, {}, Walked.HoldsBatch});
  int Word = 0;
  for (size_t I = 0; I < Wanted.Arguments.size(); ++I) {
    const Argument &Next = Wanted.Arguments[I];
    if (Next.Source != FromNowhere) {
      Added.Bindings.push_back({Word, Next.Source});
      for (size_t Depth = 0; Depth < Added.Loops.size(); ++Depth)
        Added.Loops[Depth].Strides.push_back(Wanted.Loops[Depth].Strides[I]);
    }
    if (Next.BatchDim >= 0)
      Added.BatchSizes.push_back(
          {Word + 1 + Next.BatchDim,
           Next.Layout.sizes[Next.BatchDim] / Result.MaxBatch});
    Word += 1 + 2 * std::max(Next.Layout.rank, 0);
  }

  int64_t Scratch = checkWorkspace(
      Entry.workspace(Added.Words.data(), &Result.Limits), Result.DenseBytes);
  Result.ScratchBytes = std::max(Result.ScratchBytes, Scratch);
  if (isSwitchedOn("GEMS_LOG"))
    std::fputs(concat("gems: ", describe(Wanted), " on ", properties().Name,
                      " -> ", Entry.label, " (", Entry.description, "), ",
                      Scratch, " bytes of workspace\n")
                   .c_str(),
               stderr);
  Added.Entry = &Entry;
  Added.Loaded = &Result.Owner->load(Entry, foreseeKernels(Result, Added));
  Result.Steps.push_back(std::move(Added));
}

} // namespace gems::runtime
