// A user's module, checked and mapped into the process.
#ifndef GEMS_RUNTIME_CORE_MODULEFILE_H
#define GEMS_RUNTIME_CORE_MODULEFILE_H

#include "support/Device.h"

#include <string>

namespace gems::runtime {

class ModuleFile {
public:
  /// Fails with GEMS_BAD_MODULE unless the module can run on `Target`.
  ModuleFile(const std::string &Path, const DeviceProperties &Target);
  /// For one that the program was linked with.
  ModuleFile(const gems_module &Linked, const DeviceProperties &Target);
  ModuleFile(const ModuleFile &) = delete;
  ModuleFile &operator=(const ModuleFile &) = delete;
  ~ModuleFile() { unload(); }

  const gems_module &descriptor() const { return *Descriptor; }

private:
  void load(const std::string &Image);
  void unload();

  int Copy = -1; ///< A file in memory.
  std::string CopyPath;
  void *Library = nullptr;
  const gems_module *Descriptor = nullptr;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_MODULEFILE_H
