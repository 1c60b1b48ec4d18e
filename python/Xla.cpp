// gems._xla: the one handler that XLA calls, for any request of gems._jax.ffi.
//
// XLA knows a shard's sizes only when it runs the call. So the handler plans
// then, through Python, and keeps the plan: later calls don't take the GIL.
#include "gems/gems.hpp"

#include <array>
#include <map>
#include <mutex>
#include <shared_mutex>

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <xla/ffi/api/ffi.h>

namespace nb = nanobind;
namespace ffi = xla::ffi;
using namespace gems;

namespace {

/// As gems._runtime has them.
constexpr int32_t Emulator = -1;
constexpr size_t CachedPlans = 1024;

using Shapes = std::vector<std::vector<int64_t>>;

struct Prepared {
  Plan Made;
  /// A word for each parameter, in which the scalars are set.
  std::vector<int64_t> Words;
  /// The parameter of each of XLA's arguments, and then of each result.
  std::vector<size_t> Places;
};

class PlanCache {
public:
  /// The request's name, the device, the stream, and the arguments' sizes.
  using Key = std::tuple<std::string, int32_t, uintptr_t, Shapes>;

  std::shared_ptr<const Prepared> find(const Key &Wanted) {
    {
      const std::lock_guard Guard(Lock);
      if (auto Found = Plans.find(Wanted); Found != Plans.end())
        return Found->second;
    }
    auto Made = std::make_shared<const Prepared>(prepare(Wanted));
    const std::lock_guard Guard(Lock);
    if (Plans.size() >= CachedPlans)
      Plans.clear();
    return Plans[Wanted] = Made;
  }

  void clear() {
    const std::lock_guard Guard(Lock);
    Plans.clear();
  }

  /// Waits for those that are planning. Once Python is ending, it would end any
  /// thread that asked for the GIL, and so abort the process.
  void stopPlanning() {
    const std::unique_lock Alone(Planning);
    IsEnding = true;
  }

private:
  Prepared prepare(const Key &Wanted) {
    const std::shared_lock Shared(Planning);
    if (IsEnding)
      throw std::runtime_error("gems: Python is ending");
    const nb::gil_scoped_acquire Locked;
    try {
      const nb::object Parts = nb::module_::import_("gems._jax.ffi")
                                   .attr("prepare")(*nb::cast(Wanted));
      return {nb::cast<Plan>(Parts[0]),
              nb::cast<std::vector<int64_t>>(Parts[1]),
              nb::cast<std::vector<size_t>>(Parts[2])};
    } catch (const nb::python_error &Cause) {
      throw std::runtime_error(nb::str(Cause.value()).c_str());
    }
  }

  std::shared_mutex Planning;
  bool IsEnding = false;
  std::mutex Lock;
  std::map<Key, std::shared_ptr<const Prepared>> Plans;
};

/// Never destroyed, since XLA's threads and the driver may end in any order.
PlanCache &Cache = *new PlanCache;

/// `Allocate` gives the address of so many bytes, which last for this call.
template <typename Allocator>
ffi::Error run(std::string_view Request, int32_t Device, void *Stream,
               ffi::RemainingArgs Arguments, ffi::RemainingRets Results,
               Allocator Allocate) try {
  PlanCache::Key Wanted(Request, Device, reinterpret_cast<uintptr_t>(Stream),
                        Shapes());
  std::vector<void *> Addresses;
  for (size_t I = 0; I < Arguments.size(); ++I) {
    const ffi::AnyBuffer Array = *Arguments.get<ffi::AnyBuffer>(I);
    std::get<Shapes>(Wanted).emplace_back(Array.dimensions().begin(),
                                          Array.dimensions().end());
    Addresses.push_back(Array.untyped_data());
  }
  for (size_t I = 0; I < Results.size(); ++I)
    Addresses.push_back((*Results.get<ffi::AnyBuffer>(I))->untyped_data());

  const std::shared_ptr<const Prepared> Ready = Cache.find(Wanted);
  std::array<gems_value, GEMS_MAX_ARGUMENTS> Values{};
  for (size_t I = 0; I < Ready->Words.size(); ++I)
    Values.at(I).integer = Ready->Words[I];
  for (size_t I = 0; I < Addresses.size(); ++I)
    Values.at(Ready->Places.at(I)) = tensorValue(Addresses[I]);

  const int64_t Bytes = Ready->Made.workspaceBytes();
  char *Workspace = nullptr;
  if (Bytes > 0) {
    Workspace = static_cast<char *>(Allocate(Bytes + GEMS_WORKSPACE_ALIGNMENT));
    if (!Workspace)
      return {ffi::ErrorCode::kResourceExhausted,
              "gems: XLA has no room for a workspace of " +
                  std::to_string(Bytes) + " bytes"};
    Workspace +=
        -reinterpret_cast<uintptr_t>(Workspace) % GEMS_WORKSPACE_ALIGNMENT;
  }
  check(gems_execute(Ready->Made.get(), GEMS_PLANNED_BATCH, Values.data(),
                     static_cast<int64_t>(Ready->Words.size()), Workspace,
                     Bytes, Stream));
  return ffi::Error::Success();
} catch (const std::exception &Cause) {
  return ffi::Error::InvalidArgument(Cause.what());
}

/// XLA reuses the workspace only for later work on the same stream.
ffi::Error runOnGpu(std::string_view Request, int32_t Device, void *Stream,
                    ffi::ScratchAllocator Scratch, ffi::RemainingArgs Arguments,
                    ffi::RemainingRets Results) {
  return run(Request, Device, Stream, Arguments, Results, [&](size_t Bytes) {
    return Scratch.Allocate(Bytes).value_or(nullptr);
  });
}

ffi::Error runOnEmulator(std::string_view Request, ffi::RemainingArgs Arguments,
                         ffi::RemainingRets Results) {
  std::vector<char> Memory;
  return run(Request, Emulator, nullptr, Arguments, Results, [&](size_t Bytes) {
    Memory.resize(Bytes);
    return Memory.data();
  });
}

XLA_FFI_DEFINE_HANDLER(OnGpu, runOnGpu,
                       ffi::Ffi::Bind()
                           .Attr<std::string_view>("request")
                           .Ctx<ffi::DeviceOrdinal>()
                           .Ctx<ffi::PlatformStream<void *>>()
                           .Ctx<ffi::ScratchAllocator>()
                           .RemainingArgs()
                           .RemainingRets());
XLA_FFI_DEFINE_HANDLER(OnEmulator, runOnEmulator,
                       ffi::Ffi::Bind()
                           .Attr<std::string_view>("request")
                           .RemainingArgs()
                           .RemainingRets());

} // namespace

NB_MODULE(_xla, Module) {
  nb::set_leak_warnings(false);
  Module.attr("on_gpu") = nb::capsule(reinterpret_cast<void *>(OnGpu));
  Module.attr("on_emulator") =
      nb::capsule(reinterpret_cast<void *>(OnEmulator));
  Module.def("clear_plans", [] { Cache.clear(); });
  Module.def(
      "stop_planning", [] { Cache.stopPlanning(); },
      nb::call_guard<nb::gil_scoped_release>());
}
