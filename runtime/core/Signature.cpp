#include "core/Signature.h"

#include "core/Layout.h"
#include "core/NamedCall.h"
#include "support/Failure.h"

#include <algorithm>

namespace gems::runtime {

std::vector<const gems_entry *> findEntries(const Context &Owner,
                                            const char *Function) {
  std::vector<const gems_entry *> Entries = Owner.entries(Function);
  if (Entries.empty())
    fail(GEMS_NOT_SUPPORTED, "function: no module has one named '", Function,
         "'");
  return Entries;
}

const gems_entry &findFunction(const Context &Owner, const char *Function) {
  const gems_entry &Best = *findEntries(Owner, Function).front();
  if (Best.parameter_count > GEMS_MAX_ARGUMENTS)
    fail(GEMS_NOT_SUPPORTED, "function: ", Function, " has more than ",
         GEMS_MAX_ARGUMENTS, " parameters");
  return Best;
}

static void checkArgument(int64_t Index, const gems_layout &Given,
                          const gems_parameter &Taken) {
  std::string Name = argumentName(Index);
  if (isScalar(Given))
    checkType(Name, Given.dtype);
  else
    checkLayout(Name, &Given);
  if (Given.dtype != Taken.dtype || Given.rank != Taken.rank)
    refuse(Name, "is ", describe(Given), ", but the function takes ",
           gems_dtype_name(Taken.dtype),
           Taken.rank == GEMS_SCALAR_RANK ? " as a scalar"
                                          : concat(" of rank ", Taken.rank));
}

void layOutResults(const Context &Owner, const char *Function,
                   gems_layout *Layouts, int64_t Count) {
  const gems_entry &Entry = findFunction(Owner, Function);
  if (Count != Entry.parameter_count)
    refuse("count", Function, " has ", Entry.parameter_count,
           " parameters, its results included, not ", Count);
  std::vector<int64_t> Words;
  std::vector<std::pair<int64_t, size_t>> Results; // and where their sizes are
  for (int64_t I = 0; I < Count; ++I) {
    const gems_parameter &Taken = Entry.parameters[I];
    size_t Sizes = Words.size() + 1, Rank = std::max(Taken.rank, 0);
    Words.resize(Sizes + 2 * Rank);
    if (Taken.written == GEMS_RESULT) {
      Results.emplace_back(I, Sizes);
      continue;
    }
    checkArgument(I, Layouts[I], Taken);
    std::copy_n(Layouts[I].sizes, Rank, Words.data() + Sizes);
    std::copy_n(Layouts[I].strides, Rank, Words.data() + Sizes + Rank);
  }
  if (Results.empty())
    return;
  if (!Entry.size_results)
    fail(GEMS_BAD_MODULE, "function: ", Function, " can't size its results");
  Entry.size_results(Words.data(), &Owner.device().properties().Limits);

  std::vector<gems_layout> All(Layouts, Layouts + Count);
  for (auto [Index, Sizes] : Results) {
    const gems_parameter &Taken = Entry.parameters[Index];
    const int64_t *First = Words.data() + Sizes;
    std::vector<int64_t> Shape(First, First + Taken.rank);
    if (std::any_of(Shape.begin(), Shape.end(),
                    [](int64_t Size) { return Size < 0; }))
      refuse("layouts", "give a result of ", Function, " the sizes ",
             describe(Shape));
    All[Index] = denseLayout(Taken.dtype, Shape);
  }
  std::copy(All.begin(), All.end(), Layouts);
}

} // namespace gems::runtime
