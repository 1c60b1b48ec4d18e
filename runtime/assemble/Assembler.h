// Runs ptxas on the built-in kernels, for the build and for its tests.
#ifndef GEMS_RUNTIME_ASSEMBLE_ASSEMBLER_H
#define GEMS_RUNTIME_ASSEMBLE_ASSEMBLER_H

#include "gems/module.h"

#include <string>
#include <vector>

namespace gems::runtime::cuda {

/// Built-in kernels that differ in nothing but their names.
struct SameKernels {
  /// The words that all their names have, for profilers to show.
  std::string name() const;
  /// Their PTX texts, under that name.
  std::string texts() const;

  std::vector<const gems_kernel *> Kernels;
  /// That of the first.
  const gems_entry *Entry;
  /// False if only entries for slow f64 have them.
  bool ServesFastF64 = false;
};

std::vector<SameKernels> listBuiltinKernels();

struct Assembled {
  std::string Cubin;
  /// What ptxas says of the kernel's resources.
  std::string Report;
};

/// Keeps its results in a folder, which processes and threads may share, so
/// that no text is assembled twice. Throws if ptxas fails.
class Assembler {
public:
  Assembler(std::string Ptxas, std::string Folder);

  Assembled assemble(const std::string &Text, int64_t Architecture) const;

  /// A driver runs the code of every toolkit of its own major version or older.
  int64_t oldestDriver() const;

private:
  std::string Ptxas, Folder, Version;
};

} // namespace gems::runtime::cuda

#endif // GEMS_RUNTIME_ASSEMBLE_ASSEMBLER_H
