// Written from cuda.h, and on purpose not from the runtime's declarations.
#include "FakeDriver.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

using gems::test::FakeContext;

static gems::test::FakeDriver State;

constexpr int InvalidValue = 1, InvalidContext = 201, InvalidHandle = 400,
              ContextIsDestroyed = 709, CooperativeLaunchTooLarge = 720,
              NotSupported = 801, CaptureUnsupported = 900;

static int status(const char *Function) {
  return State.Failing == Function && State.Grace-- <= 0 ? State.Code : 0;
}

static int misuse(int Code) {
  ++State.Misuses;
  return Code;
}

/// The context that holds the modules of `Context`.
static FakeContext &homeOf(FakeContext *Context) {
  return Context->Multiprocessors ? State.Primary.at(Context->Device)
                                  : *Context;
}

static bool isImplicit(void *Stream) {
  return reinterpret_cast<uintptr_t>(Stream) <= 2;
}

static FakeContext *contextOf(void *Stream) {
  if (isImplicit(Stream))
    return State.Current;
  return Stream == State.GreenStream ? State.GreenStreamOwner
                                     : State.Primary.data();
}

/// Runs `Action` if there is a context and the function is not set to fail.
template <typename Body>
static int inContext(const char *Function, Body Action) {
  if (!State.Current)
    return InvalidContext;
  int Code = homeOf(State.Current).Id ? status(Function) : ContextIsDestroyed;
  if (Code == 0)
    Action();
  return Code;
}

/// The same for a call that a capture forbids, unless the mode is relaxed. One
/// that `IsCapturable` becomes a part of this thread's own graph.
template <typename Body>
static int unsafely(const char *Function, Body Action,
                    bool IsCapturable = false) {
  if (State.CaptureMode != 2 &&
      (State.OtherThreadCaptures || (State.Capturing && !IsCapturable)))
    return misuse(CaptureUnsupported);
  return inContext(Function, Action);
}

static bool isStale(unsigned long long Home) {
  return State.Current && homeOf(State.Current).Id != Home;
}

template <typename T, typename U>
static int answer(T *Result, U Value) {
  *Result = Value;
  return 0;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

gems::test::FakeDriver *fakeDriver() { return &State; }

int cuInit(unsigned) { return status(__func__); }
int cuDriverGetVersion(int *Version) { return answer(Version, State.Version); }
int cuGetErrorName(int Code, const char **Name) {
  return answer(Name, Code == 2 ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_X");
}
int cuGetErrorString(int, const char **Text) { return answer(Text, "faked"); }

int cuDeviceGetCount(int *Count) { return answer(Count, 2); }
int cuDeviceGet(int *Device, int Ordinal) { return answer(Device, Ordinal); }
int cuDeviceGetName(char *Name, int Size, int Device) {
  std::snprintf(Name, Size, "Fake %d", Device);
  return 0;
}
int cuDeviceGetAttribute(int *Value, int Attribute, int) {
  switch (Attribute) {
  case 16:
    return answer(Value, 66);
  case 75:
    return answer(Value, State.Major);
  case 76:
    return answer(Value, State.Minor);
  case 87:
    return answer(Value, State.DoubleRatio);
  case 97:
    return answer(Value, 101376);
  default:
    return InvalidValue;
  }
}

int cuDevicePrimaryCtxRetain(FakeContext **Context, int Device) {
  ++State.Retained;
  State.restart(Device);
  return answer(Context, &State.Primary.at(Device));
}
int cuDevicePrimaryCtxRelease_v2(int) {
  --State.Retained;
  return 0;
}
int cuDevicePrimaryCtxGetState(int Device, unsigned *, int *Active) {
  return answer(Active, State.Primary.at(Device).Id != 0);
}
int cuCtxGetId(FakeContext *Context, unsigned long long *Id) {
  if (State.Version < 12000)
    return misuse(NotSupported);
  if (int Code = status(__func__))
    return Code;
  return Context->Id ? answer(Id, Context->Id) : ContextIsDestroyed;
}
int cuStreamGetCtx(void *Stream, FakeContext **Context) {
  if (Stream == State.GreenStream && State.Version < 13000)
    return NotSupported;
  return contextOf(Stream) ? answer(Context, contextOf(Stream))
                           : InvalidContext;
}
int cuStreamGetGreenCtx(void *Stream, FakeContext **Green) {
  if (State.Version < 12040)
    return misuse(NotSupported);
  FakeContext *Context = contextOf(Stream);
  if (!Context)
    return InvalidContext;
  return answer(Green, Context->Multiprocessors ? Context : nullptr);
}
struct CUdevResource {
  int Type;
  unsigned char Padding[92];
  union {
    unsigned SmCount;
    unsigned char Oversize[48];
  };
};
int cuGreenCtxGetDevResource(FakeContext *Green, CUdevResource *Resource,
                             int Type) {
  return Type == 1
             ? answer(Resource, CUdevResource{1, {}, {Green->Multiprocessors}})
             : InvalidValue;
}
int cuCtxGetCurrent(FakeContext **Context) {
  return answer(Context, State.Current);
}
int cuCtxGetDevice(int *Device) {
  return inContext(__func__, [&] { *Device = State.Current->Device; });
}
int cuCtxPushCurrent_v2(FakeContext *Context) {
  // It may be current to another thread.
  if (Context->Multiprocessors)
    return misuse(InvalidContext);
  State.Below.at(State.Depth++) = State.Current;
  return answer(&State.Current, Context);
}
int cuCtxPopCurrent_v2(FakeContext **Context) {
  *Context = State.Current;
  return answer(&State.Current, State.Below.at(--State.Depth));
}

int cuModuleLoadDataEx(unsigned long long *Module, const char *Image,
                       unsigned Count, const int *Options, void **Values) {
  if (State.RefusesMachineCode && Image[0] == '\x7f')
    return InvalidValue;
  int Code = unsafely(__func__, [&] {
    State.Images.emplace_back(Image);
    ++State.LiveModules;
    *Module = homeOf(State.Current).Id;
  });
  if (Code != 0 && Count == 2 && Options[0] == 5 && Options[1] == 6)
    std::snprintf(static_cast<char *>(Values[0]),
                  reinterpret_cast<size_t>(Values[1]), "ptxas: line 1: error");
  return Code;
}
int cuModuleUnload(unsigned long long Module) {
  if (isStale(Module))
    return misuse(InvalidHandle);
  return unsafely(__func__, [] { --State.LiveModules; });
}
int cuModuleGetFunction(size_t *Function, unsigned long long Module,
                        const char *Name) {
  return inContext(__func__, [&] {
    State.Functions.emplace_back(Name);
    State.Homes.push_back(Module);
    *Function = State.Functions.size();
  });
}
int cuFuncGetAttribute(int *Value, int Attribute, size_t) {
  return Attribute == 1 ? answer(Value, 16) : InvalidValue;
}
int cuFuncSetAttribute(size_t, int Attribute, int Value) {
  return Attribute == 8 ? answer(&State.SharedLimit, Value) : InvalidValue;
}

/// Reads a 32-bit and a 64-bit parameter, which every kernel here has.
int cuLaunchKernel(size_t Function, unsigned GridX, unsigned GridY,
                   unsigned GridZ, unsigned BlockX, unsigned BlockY,
                   unsigned BlockZ, unsigned SharedBytes, void *Stream,
                   void **Parameters, void **Extra) {
  if (GridY * GridZ * BlockY * BlockZ != 1 || Extra)
    return InvalidValue;
  if (isStale(State.Homes.at(Function - 1)))
    return misuse(InvalidHandle);
  return inContext(__func__, [&] {
    State.QueuedIn = contextOf(Stream);
    State.Launch = {&State.Functions.at(Function - 1),
                    GridX,
                    BlockX,
                    SharedBytes,
                    0,
                    0,
                    Stream,
                    State.Current};
    std::memcpy(&State.Launch.First, Parameters[0], sizeof(int32_t));
    std::memcpy(&State.Launch.Second, Parameters[1], sizeof(int64_t));
  });
}
int cuLaunchCooperativeKernel(size_t Function, unsigned GridX, unsigned GridY,
                              unsigned GridZ, unsigned BlockX, unsigned BlockY,
                              unsigned BlockZ, unsigned SharedBytes,
                              void *Stream, void **Parameters) {
  unsigned Share = contextOf(Stream)->Multiprocessors;
  if (Share != 0 && GridX > Share)
    return CooperativeLaunchTooLarge;
  ++State.CooperativeLaunches;
  return cuLaunchKernel(Function, GridX, GridY, GridZ, BlockX, BlockY, BlockZ,
                        SharedBytes, Stream, Parameters, nullptr);
}
struct CUlaunchAttribute {
  int Id;
  char Pad[4];
  union {
    char Pad[64];
    int Cooperative, ProgrammaticSerialization;
    unsigned ClusterDim[3];
  } Value;
};
struct CUlaunchConfig {
  unsigned GridX, GridY, GridZ, BlockX, BlockY, BlockZ, SharedBytes;
  void *Stream;
  CUlaunchAttribute *Attributes;
  unsigned Count;
};
int cuLaunchKernelEx(const CUlaunchConfig *Config, size_t Function,
                     void **Parameters, void **Extra) {
  for (unsigned I = 0; I < Config->Count; ++I) {
    const auto &[Id, Pad, Value] = Config->Attributes[I];
    if (Id == 2)
      State.CooperativeLaunches += Value.Cooperative;
    else if (Id == 6)
      State.EarlyLaunches += Value.ProgrammaticSerialization;
    else if (Id == 4 && Value.ClusterDim[1] * Value.ClusterDim[2] == 1)
      State.Cluster = Value.ClusterDim[0];
    else
      return InvalidValue;
  }
  return cuLaunchKernel(Function, Config->GridX, Config->GridY, Config->GridZ,
                        Config->BlockX, Config->BlockY, Config->BlockZ,
                        Config->SharedBytes, Config->Stream, Parameters, Extra);
}
int cuDeviceTotalMem_v2(size_t *Bytes, int) {
  return answer(Bytes, State.MemoryBytes);
}
int cuMemsetD8Async(void *Data, unsigned char Value, size_t Bytes,
                    void *Stream) {
  return inContext(__func__,
                   [&] { State.Fill = {Data, Value, Bytes, Stream}; });
}

int cuMemAlloc_v2(void **Address, size_t Bytes) {
  return unsafely(__func__, [&] { *Address = std::malloc(Bytes); });
}
int cuMemFree_v2(void *Address) {
  return unsafely(__func__, [&] { std::free(Address); });
}
int cuMemcpyHtoD_v2(void *To, const void *From, size_t Bytes) {
  return inContext(__func__, [&] { std::memcpy(To, From, Bytes); });
}
int cuMemcpyDtoH_v2(void *To, const void *From, size_t Bytes) {
  return inContext(__func__, [&] { std::memcpy(To, From, Bytes); });
}
int cuStreamSynchronize(void *Stream) {
  return unsafely(__func__, [&] {
    ++State.Waits;
    State.QueuedIn = contextOf(Stream);
  });
}

int cuPointerGetAttribute(const void **Value, int Attribute,
                          const void *Address) {
  if (Attribute != 3 || Address == State.HostAddress)
    return InvalidValue;
  return inContext(__func__, [&] { *Value = Address; });
}
int cuStreamIsCapturing(void *, int *Status) {
  return answer(Status, State.Capturing);
}
int cuThreadExchangeStreamCaptureMode(int *Mode) {
  std::swap(*Mode, State.CaptureMode);
  return 0;
}

int cuMemPoolCreate(unsigned long long *Pool, const int *Properties) {
  if (Properties[0] != 1 || Properties[2] != 1 ||
      Properties[3] != State.Current->Device)
    return InvalidValue;
  return unsafely(__func__, [&] {
    ++State.LivePools;
    *Pool = homeOf(State.Current).Id;
  });
}
int cuMemPoolDestroy(unsigned long long Pool) {
  if (isStale(Pool))
    return misuse(InvalidHandle);
  return unsafely(__func__, [] { --State.LivePools; });
}
int cuMemPoolSetAttribute(void *, int Attribute, void *) {
  return Attribute == 4 ? 0 : InvalidValue;
}
int cuMemAllocFromPoolAsync(void **Address, size_t Bytes, void *,
                            void *Stream) {
  return unsafely(
      __func__,
      [&] {
        ++State.LiveWorkspaces;
        State.AllocatedOn = Stream;
        *Address = std::aligned_alloc(256, (Bytes + 255) / 256 * 256);
      },
      /*IsCapturable=*/true);
}
int cuMemFreeAsync(void *Address, void *Stream) {
  return unsafely(
      __func__,
      [&] {
        --State.LiveWorkspaces;
        State.FreedOn = Stream;
        std::free(Address);
      },
      /*IsCapturable=*/true);
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
