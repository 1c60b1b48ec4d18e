#include "core/Mismatch.h"

#include "support/Failure.h"

#include <algorithm>
#include <set>

namespace gems::runtime {
namespace {

/// One dimension of one tensor.
struct Place {
  int Argument, Dim, Word;
  bool IsResult;
};

std::vector<Place> listPlaces(const gems_entry &Entry) {
  std::vector<Place> Places;
  for (int I = 0, Word = 0; I < Entry.parameter_count; ++I) {
    const gems_parameter &Taken = Entry.parameters[I];
    for (int Dim = 0; Dim < Taken.rank; ++Dim)
      Places.push_back({I, Dim, Word + 1 + Dim, Taken.written == GEMS_RESULT});
    Word += 1 + 2 * std::max(Taken.rank, 0);
  }
  return Places;
}

} // namespace

std::string explainMismatch(const Context &Owner,
                            const std::vector<const gems_entry *> &Entries,
                            const std::vector<int64_t> &Words,
                            const gems_device_limits &Limits) {
  if (Entries.empty())
    return "";
  const std::vector<Place> Places = listPlaces(*Entries.front());
  auto Blame = [&](const Place &At, const std::set<int64_t> &Sizes) {
    std::string List;
    for (int64_t Size : Sizes)
      List += concat(List.empty() ? "" : " or ", Size);
    return concat("; expected the size ", List, " in dimension ", At.Dim,
                  " of argument ", At.Argument, ", not ", Words[At.Word]);
  };

  // A size that is static in every entry, and is none of those.
  for (size_t I = 0; I < Places.size(); ++I) {
    std::set<int64_t> Static;
    for (const gems_entry *Entry : Entries) {
      const gems_entry_notes *Notes = Owner.notesOf(*Entry);
      Static.insert(Notes ? Notes->sizes[I] : -1);
    }
    if (!Static.count(-1) && !Static.count(Words[Places[I].Word]))
      return Blame(Places[I], Static);
  }

  // A size that should equal another. Later arguments give way to earlier ones.
  std::set<int64_t> Given;
  for (const Place &At : Places)
    Given.insert(Words[At.Word]);
  for (auto At = Places.rbegin(); At != Places.rend(); ++At)
    for (int64_t Size : Given)
      for (const gems_entry *Entry : Entries) {
        std::vector<int64_t> Other = Words;
        Other[At->Word] = Size;
        if (!At->IsResult && Entry->size_results)
          Entry->size_results(Other.data(), &Limits);
        if (Size > 0 && Entry->accepts(Other.data(), &Limits))
          return Blame(*At, {Size});
      }
  return "";
}

} // namespace gems::runtime
