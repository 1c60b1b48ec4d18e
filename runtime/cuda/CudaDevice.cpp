#include "cuda/CudaDevice.h"

#include "cuda/Contexts.h"
#include "cuda/Images.h"
#include "support/Launcher.h"

#include <mutex>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): of EmbeddedCode.c.
extern "C" const char gems_machine_code[], gems_machine_code_end[];

namespace gems::runtime {
namespace {

using namespace cuda;

/// How many times slower than f32 a fast f64 may be. Data-centre GPUs report 2,
/// and the others 32 or more.
constexpr int MaxFastF64Ratio = 4;
/// What the pool of workspaces keeps when a stream is synchronised. The default
/// pool keeps nothing, so each call after a wait would map memory anew.
constexpr uint64_t KeptPoolBytes = 64 << 20;
/// An older driver cannot capture an early launch in a graph.
constexpr int OldestWithEarlyLaunch = 12030;
constexpr int64_t OldestThatWaits = 90;

class StreamLauncher final : public Launcher {
public:
  StreamLauncher(const Driver &Api, const gems_entry &Entry,
                 const gems_device_limits &Limits, const FunctionRef *Functions,
                 void *Stream)
      : Launcher(Entry, Limits), Api(Api), Kernels(Entry.kernels),
        Functions(Functions), Stream(Stream),
        StartsEarly(Api.Version >= OldestWithEarlyLaunch &&
                    Limits.architecture >= OldestThatWaits) {}

private:
  void launchKernel(const Launch &Request) override {
    // The driver copies as many bytes of each slot as the parameter has.
    void *Parameters[MaxSlots];
    for (int I = 0; I < Request.SlotCount; ++I)
      Parameters[I] = const_cast<int64_t *>(&Request.Slots[I]);
    FunctionRef Function = Functions[&Request.Kernel - Kernels];
    if (!Function)
      Request.failUnforeseen();
    unsigned Grid = Request.Grid, Block = Request.Block;
    unsigned SharedBytes = Request.SharedBytes, Cluster = Request.Cluster;
    auto Enqueue = [&](const auto &Callee, auto... Arguments) {
      if (Result Code = Callee.Call(Arguments...); Code != Success)
        Api.raise(Code,
                  concat(Callee.Name, " of ", Request.Kernel.name, " with ",
                         Grid, " blocks of ", Block, " threads and ",
                         SharedBytes, " shared bytes",
                         Cluster ? concat(" in clusters of ", Cluster) : ""));
    };
    const bool Early = Request.Early && StartsEarly;
    if (Cluster != 0 || Early) {
      LaunchAttribute Attributes[3];
      unsigned Count = 0;
      if (Cluster != 0)
        Attributes[Count++] = {ClusterDimension, {Cluster, 1, 1}};
      if (Request.Cooperative)
        Attributes[Count++] = {CooperativeLaunch, {1}};
      if (Early)
        Attributes[Count++] = {ProgrammaticSerialization, {1}};
      const LaunchConfig Config{{Grid, 1, 1}, {Block, 1, 1}, SharedBytes,
                                Stream,       Attributes,    Count};
      Enqueue(Api.LaunchExtended, &Config, Function, Parameters, nullptr);
    } else if (Request.Cooperative) {
      Enqueue(Api.LaunchCooperative, Function, Grid, 1, 1, Block, 1, 1,
              SharedBytes, Stream, Parameters);
    } else {
      Enqueue(Api.LaunchKernel, Function, Grid, 1, 1, Block, 1, 1, SharedBytes,
              Stream, Parameters, nullptr);
    }
  }

  void fillMemory(void *Data, int64_t Bytes, uint8_t Value) override {
    Api.check(Api.Fill, Data, Value, Bytes, Stream);
  }

  const Driver &Api;
  const gems_kernel *Kernels;
  const FunctionRef *Functions;
  void *Stream;
  bool StartsEarly;
};

class CudaEntry final : public LoadedEntry {
public:
  CudaEntry(const Driver &Api, const HomeContext &Home, const gems_entry &Entry)
      : Api(Api), Home(Home), Entry(Entry), Functions(Entry.kernel_count) {}

  ~CudaEntry() override {
    Home.cleanUp([&] {
      for (ModuleRef Module : Modules)
        Api.UnloadModule.Call(Module);
    });
  }

  void loadKernels(const std::vector<bool> &Wanted,
                   const gems_device_limits &Limits) override {
    ContextScope Scope(Home);
    RelaxedCapture Relaxed(Api);
    const size_t Earlier = Modules.size();
    std::vector<std::pair<size_t, FunctionRef>> Added;
    try {
      for (size_t I = 0; I < Functions.size(); ++I)
        if (Wanted[I] && !Functions[I])
          Added.emplace_back(I, loadKernel(Entry.kernels[I], Limits));
    } catch (...) {
      for (; Modules.size() > Earlier; Modules.pop_back())
        Api.UnloadModule.Call(Modules.back());
      throw;
    }
    for (auto [I, Function] : Added)
      Functions[I] = Function;
  }

  void run(const int64_t *Words, const gems_device_limits &Limits,
           void *Workspace, void *Stream) const override {
    StreamLauncher(Api, Entry, Limits, Functions.data(), Stream)
        .run(Words, Workspace);
  }

private:
  /// Adds a module, and returns the kernel's name in it.
  const char *loadModule(const gems_kernel &Kernel, int64_t Architecture) {
    char Log[8192] = "";
    int Options[] = {JitErrorLogBuffer, JitErrorLogBufferBytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): how the driver takes a size.
    void *Values[] = {Log, reinterpret_cast<void *>(sizeof Log - 1)};
    auto Load = [&](const char *Image) {
      ModuleRef Module = nullptr;
      Result Code = Api.LoadModule.Call(&Module, Image, 2, Options, Values);
      if (Code == Success)
        Modules.push_back(Module);
      return Code;
    };
    // The driver may refuse machine code, as under CUDA_FORCE_PTX_JIT.
    const std::string_view Embedded(gems_machine_code,
                                    gems_machine_code_end - gems_machine_code);
    if (auto Ready =
            findMachineCode(Embedded, Kernel, Architecture, Api.Version);
        Ready && Load(Ready->Cubin.data()) == Success)
      return Ready->Name;
    if (Result Code = Load(chooseText(readTexts(Kernel), Architecture));
        Code != Success)
      Api.raise(Code, concat(Api.LoadModule.Name, " of ", Kernel.name), Log);
    return Kernel.name;
  }

  FunctionRef loadKernel(const gems_kernel &Kernel,
                         const gems_device_limits &Limits) {
    const char *Name = loadModule(Kernel, Limits.architecture);
    // This also finishes a lazy load, which would else fall to the first
    // launch.
    FunctionRef Function = nullptr;
    Result Code = Api.GetFunction.Call(&Function, Modules.back(), Name);
    if (Code != Success)
      Api.raise(Code, concat(Api.GetFunction.Name, " of ", Kernel.name));

    // A launch gets more than 48 KB only if its function has opted in.
    int Static = 0;
    Api.check(Api.GetFunctionAttribute, &Static, StaticSharedBytes, Function);
    Api.check(Api.SetFunctionAttribute, Function, MaxDynamicSharedBytes,
              static_cast<int>(Limits.shared_bytes) - Static);
    return Function;
  }

  const Driver &Api;
  const HomeContext &Home;
  const gems_entry &Entry;
  std::vector<ModuleRef> Modules;
  /// Null until a plan needs it. An execution reads only those of its plan.
  std::vector<FunctionRef> Functions;
};

class CudaDevice final : public Device {
public:
  CudaDevice(int Ordinal, bool SlowF64)
      : Id(findDevice(Ordinal)), Properties(readProperties()), Home(Api, Id) {
    if (SlowF64)
      Properties.Limits.fast_f64 = 0;
  }

  ~CudaDevice() override {
    if (Pool)
      Home.cleanUp([&] { Api.DestroyPool.Call(Pool); });
  }

  const DeviceProperties &properties() const override { return Properties; }

  std::unique_ptr<LoadedEntry> load(const gems_entry &Entry) override {
    return std::make_unique<CudaEntry>(Api, Home, Entry);
  }

  /// The driver aligns every allocation to at least 256 bytes.
  void *allocate(int64_t Bytes, int64_t /*Alignment*/) override {
    ContextScope Scope(Home);
    RelaxedCapture Relaxed(Api);
    void *Address = nullptr;
    if (Result Code = Api.Allocate.Call(&Address, Bytes); Code != Success)
      Api.raise(Code, concat(Api.Allocate.Name, " of ", Bytes, " bytes"));
    return Address;
  }

  void free(void *Address) override { call(nullptr, Api.Free, Address); }

  void copyToDevice(void *To, const void *From, int64_t Bytes) override {
    call(nullptr, Api.CopyToDevice, To, From, Bytes);
    // A copy from pageable memory returns once it is staged, not delivered.
    synchronize(nullptr);
  }

  void copyToHost(void *To, const void *From, int64_t Bytes) override {
    call(nullptr, Api.CopyToHost, To, From, Bytes);
  }

  void synchronize(void *Stream) override {
    call(Stream, Api.Synchronize, Stream);
  }

  void enter(void *Stream, const StreamWork &Work) override {
    ContextScope Scope(Home, Stream);
    int64_t Green = Scope.greenMultiprocessors();
    Work(Green != 0 ? Green : Properties.Limits.multiprocessors);
  }

  bool reaches(const void *Address, void *Stream) override {
    void *Seen = nullptr;
    Result Code = Api.GetPointerAttribute.Call(&Seen, DevicePointer, Address);
    if (Code == Success)
      return Seen == Address;
    if (Code != ErrorInvalidValue)
      Api.raise(Code, Api.GetPointerAttribute.Name);
    // Memory that a graph will allocate doesn't exist while it is captured.
    int Capturing = 0;
    Api.check(Api.IsCapturing, Stream, &Capturing);
    return Capturing != 0;
  }

  void *allocateWorkspace(int64_t Bytes, void *Stream) override {
    RelaxedCapture Relaxed(Api);
    void *Address = nullptr;
    if (Result Code = Api.AllocateAsync.Call(&Address, Bytes, pool(), Stream);
        Code != Success)
      Api.raise(Code, concat("workspace: ", Api.AllocateAsync.Name, " of ",
                             Bytes, " bytes"));
    return Address;
  }

  void freeWorkspace(void *Address, void *Stream) override {
    RelaxedCapture Relaxed(Api);
    Api.check(Api.FreeAsync, Address, Stream);
  }

private:
  PoolRef pool() {
    std::lock_guard Guard(PoolLock);
    if (!Pool) {
      PoolProperties Wanted;
      Wanted.Location = Id;
      Api.check(Api.CreatePool, &Pool, &Wanted);
      uint64_t Kept = KeptPoolBytes;
      Api.check(Api.SetPoolAttribute, Pool, ReleaseThreshold, &Kept);
    }
    return Pool;
  }

  template <typename Function, typename... Arguments>
  void call(void *Stream, const Function &Callee, Arguments... Values) const {
    ContextScope Scope(Home, Stream);
    RelaxedCapture Relaxed(Api);
    Api.check(Callee, Values...);
  }

  DeviceId findDevice(int Ordinal) const {
    if (Ordinal == GEMS_CURRENT_DEVICE) {
      if (std::optional<DeviceId> Current = currentDevice(Api))
        return *Current;
      Ordinal = 0;
    }
    int Count = 0;
    Api.check(Api.GetDeviceCount, &Count);
    if (Ordinal >= Count)
      fail(GEMS_NO_DEVICE, "device: there is no GPU ", Ordinal,
           "; the driver reports ", Count);
    DeviceId Found = 0;
    Api.check(Api.GetDevice, &Found, Ordinal);
    return Found;
  }

  DeviceProperties readProperties() const {
    auto Attribute = [&](int Which) {
      int Value = 0;
      Api.check(Api.GetDeviceAttribute, &Value, Which, Id);
      return Value;
    };
    char Name[256] = "";
    Api.check(Api.GetDeviceName, Name, static_cast<int>(sizeof Name) - 1, Id);
    int Architecture = 10 * Attribute(ComputeCapabilityMajor) +
                       Attribute(ComputeCapabilityMinor);
    if (Architecture < OldestArchitecture)
      fail(GEMS_NO_DEVICE, "the GPU is too old (", Name, " is sm_",
           Architecture, "); gems needs sm_", OldestArchitecture, " or later");
    size_t Memory = 0;
    Api.check(Api.GetTotalMemory, &Memory, Id);
    return {GEMS_TARGET_CUDA,
            {Attribute(MultiprocessorCount),
             Attribute(MaxSharedMemoryPerBlockOptin), Architecture,
             Attribute(SingleToDoublePerfRatio) <= MaxFastF64Ratio},
            Name,
            gems_builtin_modules,
            static_cast<int64_t>(Memory)};
  }

  Driver Api;
  DeviceId Id;
  DeviceProperties Properties;
  HomeContext Home;
  std::mutex PoolLock;
  PoolRef Pool = nullptr;
};

} // namespace

std::unique_ptr<Device> createCudaDevice(int Ordinal, bool SlowF64) {
  return std::make_unique<CudaDevice>(Ordinal, SlowF64);
}

} // namespace gems::runtime
