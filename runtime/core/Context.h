// What a handle and its plans share: a device, its modules, and dispatch.
#ifndef GEMS_RUNTIME_CORE_CONTEXT_H
#define GEMS_RUNTIME_CORE_CONTEXT_H

#include "core/ModuleFile.h"
#include "support/Device.h"

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace gems::runtime {

class Context {
public:
  explicit Context(std::unique_ptr<Device> Target)
      : Target(std::move(Target)) {}

  Device &device() const { return *Target; }

  void loadModule(const std::string &Path);
  void addModule(const gems_module &Linked);

  /// The entries of `Function` that the device can run, best first.
  std::vector<const gems_entry *> entries(const std::string &Function) const;

  /// The loaded module that holds `Entry`, or null if it is built in.
  const gems_module *moduleOf(const gems_entry &Entry) const;

  /// Null if the entry's module has none.
  const gems_entry_notes *notesOf(const gems_entry &Entry) const;

  /// Loads the kernels that are `Wanted`, once. They stay as long as the
  /// context.
  const LoadedEntry &load(const gems_entry &Entry,
                          const std::vector<bool> &Wanted);

private:
  // Each member outlives those below it, which refer to it.
  std::unique_ptr<Device> Target;
  std::vector<std::unique_ptr<ModuleFile>> Files;
  std::map<const gems_entry *, std::unique_ptr<LoadedEntry>> Loaded;
  mutable std::mutex Lock;
};

/// Opens the emulator's library, which lies beside this one.
std::unique_ptr<Device> createEmulator(const gems_handle_options &Options);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_CONTEXT_H
