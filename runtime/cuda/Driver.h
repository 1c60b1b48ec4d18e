// The part of the CUDA driver API that gems uses, declared here so that no
// toolkit is needed. The driver's ABI is stable: a changed function gets a new
// symbol, hence the _v2 suffixes.
#ifndef GEMS_RUNTIME_CUDA_DRIVER_H
#define GEMS_RUNTIME_CUDA_DRIVER_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace gems::runtime::cuda {

using Result = int;
using DeviceId = int;
using ContextRef = struct OpaqueContext *;
using GreenRef = struct OpaqueGreenContext *;
using ModuleRef = struct OpaqueModule *;
using FunctionRef = struct OpaqueFunction *;
using PoolRef = struct OpaquePool *;

// CUresult
constexpr Result Success = 0;
constexpr Result ErrorInvalidValue = 1;
constexpr Result ErrorOutOfMemory = 2;
constexpr Result ErrorStubLibrary = 34;
constexpr Result ErrorNoDevice = 100;
constexpr Result ErrorInvalidContext = 201;
constexpr Result ErrorContextIsDestroyed = 709;
// CUdevice_attribute
constexpr int MultiprocessorCount = 16;
constexpr int ComputeCapabilityMajor = 75;
constexpr int ComputeCapabilityMinor = 76;
constexpr int SingleToDoublePerfRatio = 87;
constexpr int MaxSharedMemoryPerBlockOptin = 97;
// CUfunction_attribute
constexpr int StaticSharedBytes = 1;
constexpr int MaxDynamicSharedBytes = 8;
// CUjit_option
constexpr int JitErrorLogBuffer = 5;
constexpr int JitErrorLogBufferBytes = 6;
// CUpointer_attribute
constexpr int DevicePointer = 3;
// CUmemPool_attribute
constexpr int ReleaseThreshold = 4;
// CUstreamCaptureMode
constexpr int CaptureModeRelaxed = 2;
// CUstream: the last of the three that name a stream of the current context.
constexpr uintptr_t StreamPerThread = 2;
// CUdevResourceType
constexpr int MultiprocessorResource = 1;
// CUlaunchAttributeID
constexpr int CooperativeLaunch = 2;
constexpr int ClusterDimension = 4;
constexpr int ProgrammaticSerialization = 6;

/// CUlaunchAttribute. Its value is a union of 64 bytes.
struct LaunchAttribute {
  int Id;
  alignas(8) unsigned Value[16];
};

/// CUlaunchConfig.
struct LaunchConfig {
  unsigned Grid[3], Block[3], SharedBytes;
  void *Stream;
  const LaunchAttribute *Attributes;
  unsigned AttributeCount;
};

/// CUdevResource, for multiprocessors.
struct Resource {
  alignas(8) unsigned Header[24] = {};
  unsigned Multiprocessors = 0;
  unsigned Unused[11] = {};
};

/// CUmemPoolProps, for a device's own memory.
struct PoolProperties {
  int AllocationType = 1, HandleTypes = 0, LocationType = 1;
  DeviceId Location = 0;
  uint64_t Unused[9] = {};
};

/// Name, symbol, parameters. A CUdeviceptr is passed just as a pointer is.
#define GEMS_DRIVER_FUNCTIONS(X)                                               \
  X(Init, cuInit, unsigned)                                                    \
  X(GetVersion, cuDriverGetVersion, int *)                                     \
  X(GetErrorName, cuGetErrorName, Result, const char **)                       \
  X(GetErrorString, cuGetErrorString, Result, const char **)                   \
  X(GetDeviceCount, cuDeviceGetCount, int *)                                   \
  X(GetDevice, cuDeviceGet, DeviceId *, int)                                   \
  X(GetDeviceName, cuDeviceGetName, char *, int, DeviceId)                     \
  X(GetDeviceAttribute, cuDeviceGetAttribute, int *, int, DeviceId)            \
  X(GetTotalMemory, cuDeviceTotalMem_v2, size_t *, DeviceId)                   \
  X(RetainPrimary, cuDevicePrimaryCtxRetain, ContextRef *, DeviceId)           \
  X(ReleasePrimary, cuDevicePrimaryCtxRelease_v2, DeviceId)                    \
  X(GetPrimaryState, cuDevicePrimaryCtxGetState, DeviceId, unsigned *, int *)  \
  X(GetStreamContext, cuStreamGetCtx, void *, ContextRef *)                    \
  X(GetContext, cuCtxGetCurrent, ContextRef *)                                 \
  X(GetContextDevice, cuCtxGetDevice, DeviceId *)                              \
  X(PushContext, cuCtxPushCurrent_v2, ContextRef)                              \
  X(PopContext, cuCtxPopCurrent_v2, ContextRef *)                              \
  X(LoadModule, cuModuleLoadDataEx, ModuleRef *, const void *, unsigned,       \
    int *, void **)                                                            \
  X(UnloadModule, cuModuleUnload, ModuleRef)                                   \
  X(GetFunction, cuModuleGetFunction, FunctionRef *, ModuleRef, const char *)  \
  X(GetFunctionAttribute, cuFuncGetAttribute, int *, int, FunctionRef)         \
  X(SetFunctionAttribute, cuFuncSetAttribute, FunctionRef, int, int)           \
  X(LaunchKernel, cuLaunchKernel, FunctionRef, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, unsigned, unsigned, void *, void **, void **)          \
  X(LaunchCooperative, cuLaunchCooperativeKernel, FunctionRef, unsigned,       \
    unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,        \
    void **)                                                                   \
  X(LaunchExtended, cuLaunchKernelEx, const LaunchConfig *, FunctionRef,       \
    void **, void **)                                                          \
  X(Fill, cuMemsetD8Async, void *, unsigned char, size_t, void *)              \
  X(Allocate, cuMemAlloc_v2, void **, size_t)                                  \
  X(Free, cuMemFree_v2, void *)                                                \
  X(CopyToDevice, cuMemcpyHtoD_v2, void *, const void *, size_t)               \
  X(CopyToHost, cuMemcpyDtoH_v2, void *, const void *, size_t)                 \
  X(Synchronize, cuStreamSynchronize, void *)                                  \
  X(GetPointerAttribute, cuPointerGetAttribute, void *, int, const void *)     \
  X(IsCapturing, cuStreamIsCapturing, void *, int *)                           \
  X(ExchangeCaptureMode, cuThreadExchangeStreamCaptureMode, int *)             \
  X(CreatePool, cuMemPoolCreate, PoolRef *, const PoolProperties *)            \
  X(DestroyPool, cuMemPoolDestroy, PoolRef)                                    \
  X(SetPoolAttribute, cuMemPoolSetAttribute, PoolRef, int, void *)             \
  X(AllocateAsync, cuMemAllocFromPoolAsync, void **, size_t, PoolRef, void *)  \
  X(FreeAsync, cuMemFreeAsync, void *, void *)

/// The first version that has it, and the rest as above. With an older driver
/// its Call is null.
#define GEMS_NEWER_DRIVER_FUNCTIONS(X)                                         \
  X(12000, GetContextId, cuCtxGetId, ContextRef, unsigned long long *)         \
  X(12040, GetGreenContext, cuStreamGetGreenCtx, void *, GreenRef *)           \
  X(12040, GetGreenResource, cuGreenCtxGetDevResource, GreenRef, Resource *,   \
    int)

template <typename... Parameters>
struct Symbol {
  const char *Name;
  Result (*Call)(Parameters...) = nullptr;
};

class Driver {
public:
  /// Opens and initialises the driver, or fails with GEMS_NO_DEVICE.
  Driver();

  /// Calls one of the functions below, and fails if it does.
  template <typename Function, typename... Arguments>
  void check(const Function &Callee, Arguments... Values) const {
    if (Result Code = Callee.Call(Values...); Code != Success)
      raise(Code, Callee.Name);
  }

  /// `What` says what failed; `Log` may follow the driver's explanation.
  [[noreturn]] void raise(Result Code, const std::string &What,
                          const std::string &Log = "") const;

  /// 12030 for CUDA 12.3.
  int Version = 0;

#define GEMS_DECLARE(Member, Name, ...) Symbol<__VA_ARGS__> Member{#Name};
  GEMS_DRIVER_FUNCTIONS(GEMS_DECLARE)
#define GEMS_DECLARE_NEWER(Since, ...) GEMS_DECLARE(__VA_ARGS__)
  GEMS_NEWER_DRIVER_FUNCTIONS(GEMS_DECLARE_NEWER)
#undef GEMS_DECLARE_NEWER
#undef GEMS_DECLARE

private:
  std::string explain(Result Code) const;
};

} // namespace gems::runtime::cuda

#endif // GEMS_RUNTIME_CUDA_DRIVER_H
