#include "cuda/Contexts.h"

#include "support/Failure.h"

namespace gems::runtime::cuda {

/// A context stays current after a reset has destroyed it.
static bool saysNoContext(Result Code) {
  return Code == ErrorInvalidContext || Code == ErrorContextIsDestroyed;
}

std::optional<DeviceId> currentDevice(const Driver &Api) {
  // A call that is bound to fail would show in the program's sanitizer reports.
  ContextRef Current = nullptr;
  Api.check(Api.GetContext, &Current);
  if (!Current)
    return std::nullopt;
  DeviceId Device = 0;
  Result Code = Api.GetContextDevice.Call(&Device);
  if (saysNoContext(Code))
    return std::nullopt;
  if (Code != Success)
    Api.raise(Code, Api.GetContextDevice.Name);
  return Device;
}

/// For the null stream it is the current one. The launch reports a bad stream.
static GreenRef greenContextOf(const Driver &Api, void *Stream) {
  GreenRef Green = nullptr;
  return Api.GetGreenContext.Call &&
                 Api.GetGreenContext.Call(Stream, &Green) == Success
             ? Green
             : nullptr;
}

/// Nothing for a context that is destroyed; 0 from a driver that has no ids.
static std::optional<unsigned long long> idOf(const Driver &Api,
                                              ContextRef Context) {
  unsigned long long Id = 0;
  Result Code =
      Api.GetContextId.Call ? Api.GetContextId.Call(Context, &Id) : Success;
  if (saysNoContext(Code))
    return std::nullopt;
  if (Code != Success)
    Api.raise(Code, Api.GetContextId.Name);
  return Id;
}

HomeContext::HomeContext(const Driver &Api, DeviceId Device)
    : Api(Api), Device(Device) {
  if (currentDevice(Api) == Device && !greenContextOf(Api, nullptr))
    Api.check(Api.GetContext, &Context);
  if (Context && !idOf(Api, Context))
    Context = nullptr;
  // Only retaining the primary context gives its address, but that also starts
  // it, which a program with a context of its own should not pay for.
  if (!Context || isPrimaryActive()) {
    ContextRef Primary = nullptr;
    Api.check(Api.RetainPrimary, &Primary, Device);
    IsPrimary = !Context || Context == Primary;
    if (IsPrimary)
      Context = Primary;
    else
      Api.ReleasePrimary.Call(Device);
  }
  // Nothing may throw once the context is retained. Its first use reports this.
  if (Api.GetContextId.Call)
    Api.GetContextId.Call(Context, &Id);
}

HomeContext::~HomeContext() {
  // A reset leaves the count of those who retain it.
  if (IsPrimary)
    Api.ReleasePrimary.Call(Device);
}

bool HomeContext::isPrimaryActive() const {
  unsigned Flags = 0;
  int Active = 0;
  Api.check(Api.GetPrimaryState, Device, &Flags, &Active);
  return Active != 0;
}

bool HomeContext::wasReset() const { return idOf(Api, Context) != Id; }

ContextRef ContextScope::current(const HomeContext &Home) {
  if (Home.wasReset())
    fail(GEMS_DEVICE_ERROR,
         "handle: its CUDA context was destroyed, as by cudaDeviceReset; make "
         "a new handle and new plans");
  ContextRef Current = nullptr;
  Home.Api.check(Home.Api.GetContext, &Current);
  return Current;
}

void ContextScope::push(const HomeContext &Home, ContextRef Current) {
  if (Current == Home.Context)
    return;
  Api.check(Api.PushContext, Home.Context);
  Pushed = true;
}

ContextScope::ContextScope(const HomeContext &Home) : Api(Home.Api) {
  push(Home, current(Home));
}

ContextScope::ContextScope(const HomeContext &Home, void *Stream)
    : Api(Home.Api) {
  ContextRef Current = current(Home), Owner = Current;
  bool IsImplicit = reinterpret_cast<uintptr_t>(Stream) <= StreamPerThread;
  // Drivers before CUDA 13 may refuse this for a stream of a green context.
  if (!IsImplicit && Api.GetStreamContext.Call(Stream, &Owner) != Success)
    Owner = nullptr;
  GreenRef Green =
      Home.IsPrimary && Owner != Home.Context && (Current || !IsImplicit)
          ? greenContextOf(Api, IsImplicit ? nullptr : Stream)
          : nullptr;
  if (Green && (!IsImplicit || currentDevice(Api) == Home.Device)) {
    Resource Share;
    Api.check(Api.GetGreenResource, Green, &Share, MultiprocessorResource);
    Multiprocessors = Share.Multiprocessors;
    // With the home current, the null stream would be another one. And a green
    // context is never pushed: it may be current to only one thread.
    if (Current && Owner == Current)
      return;
  }
  push(Home, Current);
}

ContextScope::~ContextScope() {
  ContextRef Popped = nullptr;
  if (Pushed)
    Api.PopContext.Call(&Popped);
}

} // namespace gems::runtime::cuda
