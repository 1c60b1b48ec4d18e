// The device of the cpu target. Its memory is the host's, and its work is done
// by the time a call returns.
#include "emulator/Grid.h"
#include "support/Device.h"

#include <cfenv>
#include <cstring>
#include <map>
#include <mutex>

namespace gems::runtime {
namespace {

constexpr int64_t DefaultArchitecture = 90, MaxArchitecture = 1000;
constexpr int64_t DefaultMultiprocessors = 4, MaxMultiprocessors = 1024;
constexpr int64_t DefaultSharedBytes = 232448, MaxSharedBytes = 1 << 24;

/// Kernels round to nearest, keep subnormals and never trap, whatever the
/// calling thread has set.
class DefaultFloatingPoint {
public:
  DefaultFloatingPoint() {
    std::fegetenv(&Saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint &) = delete;
  DefaultFloatingPoint &operator=(const DefaultFloatingPoint &) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&Saved); }

private:
  std::fenv_t Saved = {};
};

class FiberLauncher final : public Launcher {
public:
  FiberLauncher(const gems_entry &Entry, const gems_device_limits &Limits,
                const char *IsLoaded, uint64_t Seed)
      : Launcher(Entry, Limits), Kernels(Entry.kernels), IsLoaded(IsLoaded),
        Limits(Limits), Seed(Seed) {}

private:
  void launchKernel(const Launch &Request) override {
    if (!IsLoaded[&Request.Kernel - Kernels])
      Request.failUnforeseen();
    DefaultFloatingPoint Environment;
    Grid(Request, Limits, Seed).run();
    // The next kernel of this entry gets a schedule of its own.
    Seed += 0x9e3779b97f4a7c15;
  }

  void fillMemory(void *Data, int64_t Bytes, uint8_t Value) override {
    std::memset(Data, Value, Bytes);
  }

  const gems_kernel *Kernels;
  const char *IsLoaded;
  const gems_device_limits &Limits;
  uint64_t Seed;
};

class EmulatedEntry final : public LoadedEntry {
public:
  EmulatedEntry(const gems_entry &Entry, uint64_t Seed)
      : Entry(Entry), IsLoaded(Entry.kernel_count), Seed(Seed) {}

  /// There is nothing to load, but a launch fails here if it would on a GPU.
  void loadKernels(const std::vector<bool> &Wanted,
                   const gems_device_limits & /*Limits*/) override {
    for (size_t I = 0; I < IsLoaded.size(); ++I)
      if (Wanted[I] && !IsLoaded[I])
        IsLoaded[I] = true;
  }

  void run(const int64_t *Words, const gems_device_limits &Limits,
           void *Workspace, void * /*Stream*/) const override {
    FiberLauncher(Entry, Limits, IsLoaded.data(), Seed).run(Words, Workspace);
  }

private:
  const gems_entry &Entry;
  std::vector<char> IsLoaded;
  uint64_t Seed;
};

int64_t readLimit(const char *Name, int64_t Given, int64_t Default,
                  int64_t Most, int64_t Least = 0) {
  if (Given != 0 && (Given < Least || Given > Most))
    refuse(Name, Given, " is outside ", Least, " to ", Most);
  return Given == 0 ? Default : Given;
}

class Emulator final : public Device {
public:
  explicit Emulator(const gems_handle_options &Options)
      : Properties{GEMS_TARGET_CPU,
                   {readLimit("multiprocessors", Options.multiprocessors,
                              DefaultMultiprocessors, MaxMultiprocessors),
                    readLimit("shared_bytes", Options.shared_bytes,
                              DefaultSharedBytes, MaxSharedBytes),
                    readLimit("architecture", Options.architecture,
                              DefaultArchitecture, MaxArchitecture,
                              OldestArchitecture),
                    Options.slow_f64 == 0},
                   "CPU emulator",
                   gems_builtin_modules},
        Seed(Options.schedule_seed) {}

  const DeviceProperties &properties() const override { return Properties; }

  std::unique_ptr<LoadedEntry> load(const gems_entry &Entry) override {
    return std::make_unique<EmulatedEntry>(Entry, Seed);
  }

  void *allocate(int64_t Bytes, int64_t Alignment) override {
    GuardedMemory Memory(Bytes, Alignment);
    Memory.poison();
    Memory.poisonMargins();
    void *Address = Memory.data();
    std::lock_guard Guard(Lock);
    Allocations.emplace(Address, std::move(Memory));
    return Address;
  }

  void free(void *Address) override {
    std::lock_guard Guard(Lock);
    auto Freed = Allocations.extract(Address);
    if (!Freed)
      refuse("address", "is no allocation of this handle");
    if (!Freed.mapped().areMarginsIntact())
      fail(GEMS_DEVICE_ERROR, "something wrote outside an allocation of ",
           Freed.mapped().size(), " bytes");
  }

  void copyToDevice(void *To, const void *From, int64_t Bytes) override {
    std::memmove(To, From, Bytes);
  }

  void copyToHost(void *To, const void *From, int64_t Bytes) override {
    std::memmove(To, From, Bytes);
  }

  void synchronize(void * /*Stream*/) override {}

  void enter(void * /*Stream*/, const StreamWork &Work) override {
    Work(Properties.Limits.multiprocessors);
  }

  bool reaches(const void * /*Address*/, void * /*Stream*/) override {
    return true;
  }

  void *allocateWorkspace(int64_t Bytes, void * /*Stream*/) override {
    return allocate(Bytes, GEMS_WORKSPACE_ALIGNMENT);
  }

  void freeWorkspace(void *Address, void * /*Stream*/) override {
    free(Address);
  }

private:
  DeviceProperties Properties;
  uint64_t Seed;
  std::mutex Lock;
  std::map<void *, GuardedMemory> Allocations;
};

} // namespace
} // namespace gems::runtime

gems::runtime::Device *gemsCreateEmulator(const gems_handle_options &Options) {
  return new gems::runtime::Emulator(Options);
}
