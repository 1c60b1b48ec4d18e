// MLIR parses, walks and prints by recursion, with no limit but the stack. This
// finds the text that would overflow it, before the parser does.
#ifndef GEMS_PASSES_FRONTEND_NESTING_H
#define GEMS_PASSES_FRONTEND_NESTING_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace gems {

struct Excess {
  /// A token of the text.
  llvm::StringRef place;
  std::string message;
};

/// The first place where `text` passes a limit of docs/modules.md.
std::optional<Excess> findExcessNesting(llvm::StringRef text);

} // namespace gems

#endif
