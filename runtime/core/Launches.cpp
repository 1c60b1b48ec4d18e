#include "core/Launches.h"

#include "support/Launcher.h"

#include <algorithm>

namespace gems::runtime {
namespace {

/// Each smaller batch may take other kernels, so each is rehearsed. With more
/// than this many, that would take longer than loading machine code.
constexpr int64_t MaxRehearsedBatch = 256;

class Recorder final : public Launcher {
public:
  Recorder(const gems_entry &Entry, const gems_device_limits &Limits)
      : Launcher(Entry, Limits), IsLaunched(Entry.kernel_count),
        Kernels(Entry.kernels) {}

  std::vector<bool> IsLaunched;

private:
  void launchKernel(const Launch &Request) override {
    IsLaunched[&Request.Kernel - Kernels] = true;
  }
  void fillMemory(void *, int64_t, uint8_t) override {}

  const gems_kernel *Kernels;
};

} // namespace

std::vector<bool> foreseeKernels(const Plan &Plan, const Step &Step) {
  const gems_entry &Entry = *Step.Entry;
  const gems_entry_notes *Notes = Plan.Owner->notesOf(Entry);
  std::vector<bool> All(Entry.kernel_count, true);
  if (!Notes || Entry.kernel_count < 2 || Plan.MaxBatch > MaxRehearsedBatch)
    return All;

  Recorder Trial(Entry, Plan.Limits);
  std::vector<int64_t> Words = Step.Words;
  try {
    Trial.run(Words.data(), nullptr);
    for (int64_t Batch = 1; !Plan.HasStaticBatch && Batch < Plan.MaxBatch;
         ++Batch) {
      for (auto [Word, Factor] : Step.BatchSizes)
        Words[Word] = Batch * Factor;
      Trial.run(Words.data(), nullptr);
    }
  } catch (const Failure &) {
    // That is for the execution to report, if it is ever asked for.
    return All;
  }
  for (int64_t I = 0; I < Entry.kernel_count; ++I)
    All[I] = Trial.IsLaunched[I] || !Notes->is_foreseeable[I];
  return All;
}

} // namespace gems::runtime
