// The state of a stand-in for libcuda.so.1, which runs no kernels.
#ifndef GEMS_TEST_RUNTIME_FAKEDRIVER_H
#define GEMS_TEST_RUNTIME_FAKEDRIVER_H

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace gems::test {

/// A context is the address of one of these.
struct FakeContext {
  int Device;
  /// Non-zero for a green context, which shares the primary one's modules.
  unsigned Multiprocessors = 0;
  /// Changes when a reset destroys the context, and is 0 until it starts again.
  unsigned long long Id = 1;
};

struct FakeDriver {
  // What it reports.
  int Version = 13000, Major = 9, Minor = 0, DoubleRatio = 2;
  /// The function `Failing` returns `Code` once it has succeeded `Grace` times.
  std::string Failing;
  int Code = 0, Grace = 0;
  /// The one address that is not device memory.
  const void *HostAddress = nullptr;
  /// Whether this thread, or another, is capturing a graph in the global mode.
  bool Capturing = false, OtherThreadCaptures = false;
  /// The one stream that is a green context's; the others are device 0's.
  void *GreenStream = nullptr;
  FakeContext *GreenStreamOwner = nullptr;
  /// As under CUDA_FORCE_PTX_JIT.
  bool RefusesMachineCode = false;
  size_t MemoryBytes = size_t{80} << 30;

  // What it holds.
  std::array<FakeContext, 2> Primary = {{{0}, {1}}};
  FakeContext *Current = nullptr;
  std::array<FakeContext *, 4> Below = {};
  int Depth = 0, Retained = 0, LiveModules = 0;
  std::vector<std::string> Images, Functions;
  /// The id of the context of each function. A module or pool is such an id.
  std::vector<unsigned long long> Homes;
  unsigned long long LastId = 1;
  /// Calls that the real driver would not survive, or that would end a capture.
  int Misuses = 0;
  int SharedLimit = 0;
  int LivePools = 0, LiveWorkspaces = 0, CaptureMode = 0;
  /// The streams of the latest stream-ordered allocation and release.
  void *AllocatedOn = nullptr, *FreedOn = nullptr;

  // What it was last asked to do. Recording these doesn't allocate.
  struct {
    const std::string *Function;
    unsigned Grid, Block, SharedBytes;
    int32_t First;
    int64_t Second;
    void *Stream;
    FakeContext *Context;
  } Launch = {};
  struct {
    void *Data;
    int Value;
    size_t Bytes;
    void *Stream;
  } Fill = {};
  int Waits = 0, CooperativeLaunches = 0, EarlyLaunches = 0;
  unsigned Cluster = 0;
  /// The context whose stream got the latest launch or wait.
  FakeContext *QueuedIn = nullptr;

  /// As cudaDeviceReset on device 0. The context stays current, and retained.
  void reset() {
    Primary[0].Id = 0;
    LiveModules = LivePools = 0;
  }
  /// As the CUDA runtime's next call.
  void restart(int Device) {
    if (Primary.at(Device).Id == 0)
      Primary.at(Device).Id = ++LastId;
  }
};

} // namespace gems::test

extern "C" gems::test::FakeDriver *fakeDriver();

#endif // GEMS_TEST_RUNTIME_FAKEDRIVER_H
