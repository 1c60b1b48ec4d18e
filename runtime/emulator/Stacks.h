// The stacks of one launch, borrowed from a pool that the process shares.
#ifndef GEMS_RUNTIME_EMULATOR_STACKS_H
#define GEMS_RUNTIME_EMULATOR_STACKS_H

#include "emulator/GuardedMemory.h"

#include <vector>

namespace gems::runtime {

class Stacks {
public:
  static constexpr size_t StackBytes = size_t(256) << 10;
  /// In the whole process. A guarded stack takes two of the 65530 mappings that
  /// Linux allows by default.
  static constexpr size_t MaxCount = 16384;

  /// Waits while other launches hold too many.
  explicit Stacks(size_t Count);
  Stacks(const Stacks &) = delete;
  Stacks &operator=(const Stacks &) = delete;
  ~Stacks();

  /// Readies a stack for a new fiber, and returns its top.
  void *reset(size_t Index) const;

private:
  std::vector<GuardedMemory> Borrowed;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_EMULATOR_STACKS_H
