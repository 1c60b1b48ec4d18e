// The gems_launcher table, and the launch limits that both targets enforce.
#ifndef GEMS_RUNTIME_SUPPORT_LAUNCHER_H
#define GEMS_RUNTIME_SUPPORT_LAUNCHER_H

#include "support/Failure.h"

#include <exception>
#include <functional>

namespace gems::runtime {

constexpr int WarpSize = 32;
constexpr int64_t MaxBlockSize = 1024;
constexpr int64_t MaxGridSize = INT32_MAX;
/// A kernel has 4 KB of parameters.
constexpr int64_t MaxSlots = 512;
/// The size that every GPU with clusters supports.
constexpr int64_t MaxClusterSize = 8;
constexpr int64_t OldestWithClusters = 90;
constexpr int64_t ClusterBits = 0xff << GEMS_LAUNCH_CLUSTER_SHIFT;

/// A launch that is within the limits, and whose grid is not empty.
struct Launch {
  [[noreturn]] void failUnforeseen() const {
    fail(GEMS_INTERNAL_ERROR, "kernel ", Kernel.name,
         " is launched, but no plan has loaded it");
  }

  const gems_kernel &Kernel;
  int32_t Grid, Block, SharedBytes;
  const int64_t *Slots;
  int32_t SlotCount;
  bool Cooperative, Early;
  int32_t Cluster; ///< In blocks, or 0 for a launch without clusters.
};

/// Serves one run of an entry.
class Launcher : gems_launcher {
public:
  Launcher(const gems_entry &Entry, const gems_device_limits &Limits)
      : gems_launcher{onLaunch, onFill}, Entry(Entry), Limits(Limits) {}
  virtual ~Launcher() = default;

  void run(const int64_t *Words, void *Workspace) {
    int32_t Code = Entry.run(Words, &Limits, Workspace, this);
    if (Pending)
      std::rethrow_exception(Pending);
    if (Code != 0)
      fail(GEMS_DEVICE_ERROR, "entry ", Entry.label, " failed with code ",
           Code);
  }

private:
  virtual void launchKernel(const Launch &Request) = 0;
  virtual void fillMemory(void *Data, int64_t Bytes, uint8_t Value) = 0;

  /// Holds a failure back until the entry's code has returned.
  template <typename Service>
  static int32_t serve(gems_launcher *Table, Service Serve) noexcept {
    auto &Self = *static_cast<Launcher *>(Table);
    try {
      Serve(Self);
      return 0;
    } catch (...) {
      Self.Pending = std::current_exception();
      return 1;
    }
  }

  static int32_t onLaunch(gems_launcher *Table, const gems_kernel *Kernel,
                          int64_t Grid, int64_t Block, int64_t SharedBytes,
                          int64_t Attributes, const int64_t *Slots,
                          int64_t SlotCount) {
    return serve(Table, [&](Launcher &Self) {
      const gems_entry &Entry = Self.Entry;
      if (std::less<>()(Kernel, Entry.kernels) ||
          !std::less<>()(Kernel, Entry.kernels + Entry.kernel_count))
        fail(GEMS_DEVICE_ERROR, "entry ", Entry.label,
             " launched a kernel that is not its own");
      auto Limit = [&](const char *What, int64_t Value, int64_t Least,
                       int64_t Most) {
        if (Value < Least || Value > Most)
          fail(GEMS_DEVICE_ERROR, "kernel ", Kernel->name, ": ", What, " ",
               Value, " is outside ", Least, " to ", Most);
      };
      if (Grid == 0)
        return;
      bool Cooperative = (Attributes & GEMS_LAUNCH_COOPERATIVE) != 0;
      Limit("grid size", Grid, 0,
            Cooperative ? Self.Limits.multiprocessors : MaxGridSize);
      Limit("block size", Block, WarpSize, MaxBlockSize);
      Limit("shared-memory size", SharedBytes, 0, Self.Limits.shared_bytes);
      Limit("parameter count", SlotCount, 0, MaxSlots);
      if (Block % WarpSize != 0)
        fail(GEMS_DEVICE_ERROR, "kernel ", Kernel->name, ": block size ", Block,
             " is not whole warps");
      if ((Attributes &
           ~(GEMS_LAUNCH_COOPERATIVE | GEMS_LAUNCH_EARLY | ClusterBits)) != 0)
        fail(GEMS_NOT_SUPPORTED, "kernel ", Kernel->name,
             ": unknown launch attributes ", Attributes);
      int64_t Cluster = (Attributes & ClusterBits) >> GEMS_LAUNCH_CLUSTER_SHIFT;
      Limit("cluster size", Cluster, 0, MaxClusterSize);
      if (Cluster != 0 && Self.Limits.architecture < OldestWithClusters)
        fail(GEMS_NOT_SUPPORTED, "kernel ", Kernel->name, ": clusters need sm_",
             OldestWithClusters, ", but the device is sm_",
             Self.Limits.architecture);
      if (Cluster != 0 && Grid % Cluster != 0)
        fail(GEMS_DEVICE_ERROR, "kernel ", Kernel->name, ": grid size ", Grid,
             " is not whole clusters of ", Cluster, " blocks");
      Self.launchKernel({*Kernel, static_cast<int32_t>(Grid),
                         static_cast<int32_t>(Block),
                         static_cast<int32_t>(SharedBytes), Slots,
                         static_cast<int32_t>(SlotCount), Cooperative,
                         (Attributes & GEMS_LAUNCH_EARLY) != 0,
                         static_cast<int32_t>(Cluster)});
    });
  }

  static int32_t onFill(gems_launcher *Table, void *Data, int64_t Bytes,
                        int32_t Value) {
    return serve(Table, [&](Launcher &Self) {
      if (Bytes < 0)
        fail(GEMS_DEVICE_ERROR, "entry ", Self.Entry.label, " filled ", Bytes,
             " bytes");
      if (Bytes > 0)
        Self.fillMemory(Data, Bytes, static_cast<uint8_t>(Value));
    });
  }

  const gems_entry &Entry;
  const gems_device_limits &Limits;
  std::exception_ptr Pending;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_SUPPORT_LAUNCHER_H
