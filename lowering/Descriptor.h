// Writes the constants of the module interface.
#ifndef GEMS_LOWERING_DESCRIPTOR_H
#define GEMS_LOWERING_DESCRIPTOR_H

#include "gems/module.h"

#include "llvm/IR/Module.h"

#include <vector>

namespace gems {

/// Has an image for the cuda target, and a function for cpu.
struct KernelCode {
  std::string name;
  std::string image;
  llvm::Function *function = nullptr;
};

struct EntryCode {
  llvm::StringRef name, label, description;
  int32_t priority;
  /// The fields of each gems_parameter in turn.
  llvm::ArrayRef<int32_t> parameters;
  /// As in gems_entry_notes.
  llvm::ArrayRef<int64_t> sizes;
  llvm::ArrayRef<int8_t> isForeseeable;
  std::vector<KernelCode> kernels;
};

/// Defines the gems_module `symbol` in `host`, which holds the entries'
/// functions, and leaves nothing else visible. `architecture` is the oldest
/// that runs any entry.
void defineDescriptor(llvm::Module &host, llvm::StringRef symbol,
                      gems_target target, int architecture,
                      llvm::ArrayRef<EntryCode> entries);

} // namespace gems

#endif
