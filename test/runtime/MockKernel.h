// Runs a C++ function as a kernel on the emulator.
#ifndef GEMS_TEST_RUNTIME_MOCKKERNEL_H
#define GEMS_TEST_RUNTIME_MOCKKERNEL_H

#include "Mock.h"

#include <mutex>
#include <set>

namespace gems::test {

using Result = std::vector<int32_t>;
using Body = void (*)(gems_thread *T, int32_t *Out);

struct Shape {
  int64_t Grid = 1, Block = 32, SharedBytes = 0, Attributes = 0;
};

/// Runs `Kernel` with a zeroed word of output for each thread, up to a limit.
inline Result launch(Shape Size, Body Kernel,
                     const EmulatorOptions &Options = {}) {
  static const gems_kernel Trampoline{
      "mock", nullptr, 0, [](const int64_t *Slots, gems_thread *T) {
        (*pointer<Body>(Slots[0]))(T, pointer<int32_t>(Slots[1]));
      }};
  gems_parameter Word = scalar(GEMS_I64);
  MockModule Module;
  gems_entry &Entry =
      Module.add("f", "f", {Word, output(GEMS_I32, 0), Word, Word, Word, Word});
  Entry.kernel_count = 1;
  Entry.kernels = &Trampoline;
  Entry.run = [](const int64_t *Words, const gems_device_limits *, void *,
                 gems_launcher *Launcher) {
    return Launcher->launch(Launcher, &Trampoline, Words[2], Words[3], Words[4],
                            Words[5], Words, 2);
  };
  Handle Device(Options);
  static std::mutex DescriptorLock;
  {
    std::lock_guard Guard(DescriptorLock);
    Module.loadInto(Device);
  }
  Layout Scalar = Layout::scalar(GEMS_I64);
  Result Out(std::clamp<int64_t>(Size.Grid * Size.Block, 32, 1 << 16));
  CallPlan(Device, "f",
           {Scalar, {GEMS_I32, {}}, Scalar, Scalar, Scalar, Scalar})
      .execute({integerValue(reinterpret_cast<int64_t>(&Kernel)),
                tensorValue(Out.data()), integerValue(Size.Grid),
                integerValue(Size.Block), integerValue(Size.SharedBytes),
                integerValue(Size.Attributes)},
               {});
  return Out;
}

/// The different results of a few schedules.
inline std::set<Result> outcomes(Shape Size, Body Kernel) {
  std::set<Result> Seen;
  for (uint64_t Seed = 0; Seed < 8; ++Seed)
    Seen.insert(launch(Size, Kernel, {0, 0, Seed}));
  return Seen;
}

inline std::set<Result> always(int Count,
                               const std::function<int32_t(int)> &Value) {
  Result Expected(Count);
  for (int I = 0; I < Count; ++I)
    Expected[I] = Value(I);
  return {Expected};
}

inline int32_t globalId(gems_thread *T) {
  return T->block_id * T->block_size + T->thread_id;
}
inline int32_t *shared(gems_thread *T) {
  return static_cast<int32_t *>(T->shared);
}

} // namespace gems::test

#endif // GEMS_TEST_RUNTIME_MOCKKERNEL_H
