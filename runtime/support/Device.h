// What the core of the runtime needs from a target.
#ifndef GEMS_RUNTIME_SUPPORT_DEVICE_H
#define GEMS_RUNTIME_SUPPORT_DEVICE_H

#include "gems/gems.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

/// The null-terminated list of the modules linked into this library.
extern "C" [[gnu::visibility("hidden")]] const gems_module *const
    gems_builtin_modules[]; // NOLINT(readability-identifier-naming)

namespace gems::runtime {

/// The kernels are compiled for sm_80.
constexpr int OldestArchitecture = 80;

/// An entry, and those of its kernels that are ready. It must not outlive its
/// device.
class LoadedEntry {
public:
  virtual ~LoadedEntry() = default;
  /// `Wanted` has a flag for each kernel. Only one thread at a time may call
  /// this, though others may be running kernels that are loaded.
  virtual void loadKernels(const std::vector<bool> &Wanted,
                           const gems_device_limits &Limits) = 0;
  /// Only inside Device::onStream.
  virtual void run(const int64_t *Words, const gems_device_limits &Limits,
                   void *Workspace, void *Stream) const = 0;
};

struct DeviceProperties {
  gems_target Target = GEMS_TARGET_CUDA;
  gems_device_limits Limits = {}; ///< Of the whole device.
  std::string Name;
  const gems_module *const *BuiltinModules = nullptr;
  /// No plan with a larger workspace could ever run.
  int64_t MemoryBytes = INT64_MAX;
};

/// Every method is thread-safe, and is given arguments that are checked.
class Device {
public:
  virtual ~Device() = default;

  virtual const DeviceProperties &properties() const = 0;
  virtual std::unique_ptr<LoadedEntry> load(const gems_entry &Entry) = 0;

  virtual void *allocate(int64_t Bytes, int64_t Alignment) = 0;
  virtual void free(void *Address) = 0;
  virtual void copyToDevice(void *To, const void *From, int64_t Bytes) = 0;
  virtual void copyToHost(void *To, const void *From, int64_t Bytes) = 0;
  virtual void synchronize(void *Stream) = 0;

  /// Readies this thread to enqueue on `Stream`, and calls `Work` with the
  /// number of multiprocessors that run it. The methods below need that. `Work`
  /// is passed by reference, which std::function does without allocating.
  template <typename Callable>
  void onStream(void *Stream, const Callable &Work) {
    enter(Stream, std::cref(Work));
  }

  /// Whether kernels on `Stream` can use this address.
  virtual bool reaches(const void *Address, void *Stream) = 0;

  /// Memory for the work that `Stream` is given between the two calls.
  virtual void *allocateWorkspace(int64_t Bytes, void *Stream) = 0;
  virtual void freeWorkspace(void *Address, void *Stream) = 0;

  /// The limits of the share of the device that runs `Stream`.
  gems_device_limits limitsOn(void *Stream) {
    gems_device_limits Limits = properties().Limits;
    onStream(Stream, [&](int64_t Count) { Limits.multiprocessors = Count; });
    return Limits;
  }

protected:
  using StreamWork = std::function<void(int64_t)>;
  virtual void enter(void *Stream, const StreamWork &Work) = 0;
};

} // namespace gems::runtime

/// The one export of the emulator's library. The caller owns the result.
extern "C" GEMS_API gems::runtime::Device *
gemsCreateEmulator(const gems_handle_options &Options);

#endif // GEMS_RUNTIME_SUPPORT_DEVICE_H
