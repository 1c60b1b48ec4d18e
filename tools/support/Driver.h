// What the benchmark and the GPU tests need of the CUDA driver beyond libgems.
// The driver is opened on first use, so that nothing here needs a toolkit.
#ifndef GEMS_TOOLS_SUPPORT_DRIVER_H
#define GEMS_TOOLS_SUPPORT_DRIVER_H

#include <cstddef>
#include <cstdint>
#include <memory>

namespace gems::support::cu {

void *findSymbol(const char *name);
void checkResult(const char *name, int result);

/// A driver function that throws when it fails. Handles and device addresses
/// are all `void *`.
template <typename... Parameters>
struct Function {
  const char *name;
  void operator()(Parameters... arguments) const {
    auto *function = reinterpret_cast<int (*)(Parameters...)>(findSymbol(name));
    checkResult(name, function(arguments...));
  }
};

inline constexpr Function<int *, int, int> deviceGetAttribute{
    "cuDeviceGetAttribute"};
inline constexpr Function<size_t *, size_t *> memGetInfo{"cuMemGetInfo_v2"};
inline constexpr Function<void *> streamSynchronize{"cuStreamSynchronize"};
inline constexpr Function<void *, int> streamBeginCapture{
    "cuStreamBeginCapture_v2"};
inline constexpr Function<void *, void **> streamEndCapture{
    "cuStreamEndCapture"};
inline constexpr Function<void **, void *, uint64_t> graphInstantiate{
    "cuGraphInstantiateWithFlags"};
inline constexpr Function<void *, void *> graphLaunch{"cuGraphLaunch"};
inline constexpr Function<void *> graphExecDestroy{"cuGraphExecDestroy"};
inline constexpr Function<void *> graphDestroy{"cuGraphDestroy"};
inline constexpr Function<void **, unsigned> eventCreate{"cuEventCreate"};
inline constexpr Function<void *, void *> eventRecord{"cuEventRecord"};
inline constexpr Function<float *, void *, void *> eventElapsedTime{
    "cuEventElapsedTime"};
inline constexpr Function<void *, uint8_t, size_t, void *> memsetAsync{
    "cuMemsetD8Async"};
inline constexpr Function<void *, const void *, size_t, void *> memcpyAsync{
    "cuMemcpyDtoDAsync_v2"};
inline constexpr Function<void **, const void *> moduleLoadData{
    "cuModuleLoadData"};
inline constexpr Function<void **, void *, const char *> moduleGetFunction{
    "cuModuleGetFunction"};
inline constexpr Function<void *, unsigned, unsigned, unsigned, unsigned,
                          unsigned, unsigned, unsigned, void *, void **,
                          void **>
    launchKernel{"cuLaunchKernel"};

inline constexpr int attributeL2CacheSize = 38;
inline constexpr int captureModeGlobal = 0;

/// A stream of device 0's primary context, which becomes the thread's current
/// one. It waits for the null stream, and so for the copies of libgems.
std::shared_ptr<void> createStream();

} // namespace gems::support::cu

#endif // GEMS_TOOLS_SUPPORT_DRIVER_H
