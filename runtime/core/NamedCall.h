// A request for any function: its name, and a layout for each parameter.
#ifndef GEMS_RUNTIME_CORE_NAMEDCALL_H
#define GEMS_RUNTIME_CORE_NAMEDCALL_H

#include "core/Planner.h"

#include <optional>

namespace gems::runtime {

std::string argumentName(int64_t Index);

struct NamedCall {
  /// Checks each layout by itself.
  NamedCall(const char *Function, const gems_layout *Layouts, int64_t Count);

  /// These two pass over scalars and absent tensors.
  int64_t firstTensor() const;
  template <typename Visitor>
  void forEachTensor(Visitor Visit) const {
    for (int64_t I = 0; I < Count; ++I)
      if (Layouts[I].rank >= 0)
        Visit(I, Layouts[I]);
  }

  /// The parameters of the best entry that takes these types and ranks. With
  /// `LeastRank`, the entry's first tensor may have any rank from that, and the
  /// others differ from the request's by as much. Fails with `Reason`.
  std::vector<gems_parameter> findSignature(const Context &Owner,
                                            std::optional<int> LeastRank,
                                            const char *Reason) const;

  /// Returns the call, unless it has no element to write.
  std::optional<Call>
  addOperands(Planner &Builder,
              const std::vector<gems_parameter> &Signature) const;

  std::string describe() const;

  const char *Function;
  const gems_layout *Layouts;
  int64_t Count;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_NAMEDCALL_H
