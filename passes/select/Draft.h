// How strategies name the candidates of gems-tune.
#ifndef GEMS_PASSES_SELECT_DRAFT_H
#define GEMS_PASSES_SELECT_DRAFT_H

#include "mlir/IR/Attributes.h"

#include <map>

namespace gems {

/// A strategy, by the parameters that a table would spell out. The dialect's
/// parser supplies the defaults and judges the values.
class Draft {
public:
  explicit Draft(mlir::Attribute strategy);

  /// With no parameter set.
  template <typename Attr>
  static Draft of() {
    return Draft(Attr::name);
  }

  Draft with(llvm::StringRef parameter, llvm::StringRef value) const;
  Draft with(llvm::StringRef parameter, int64_t value) const;
  Draft with(llvm::StringRef parameter, const Draft &value) const;

  /// As the dialect prints it, so that equal strategies have equal text. One
  /// that the dialect refuses is left as it is, and compiling it says why.
  std::string print(mlir::MLIRContext *context) const;

private:
  explicit Draft(llvm::StringRef name) : name(name) {}
  std::string spell() const;

  llvm::StringRef name;
  std::map<std::string, std::string> parameters;
};
using Drafts = std::vector<Draft>;

/// Twice and half `value`, rounded up, as far as they differ from it and are at
/// most `most`.
llvm::SmallVector<int64_t> getDoubleAndHalf(int64_t value, int64_t most);

/// A block has at most 1024 threads.
constexpr int64_t mostWarpsInBlock = 32;

/// `present` with other warps, and as many registers for a thread as its
/// `resident` left it.
template <typename Attr>
Draft withWarps(Attr present, int64_t warps) {
  constexpr int64_t mostResident = 32;
  const Draft draft = Draft(present).with("warps", warps);
  if (present.getResident() == 1)
    return draft;
  const int64_t blocks = present.getResident() * present.getWarps() / warps;
  return draft.with("resident", std::clamp<int64_t>(blocks, 1, mostResident));
}

} // namespace gems

#endif
