// Which CUDA context a handle's work goes to.
//
// A handle has one home, which holds its kernels. A green context is a share of
// the multiprocessors of the primary context, with the same kernels and memory
// but a null stream of its own. So a handle whose home is the primary context
// serves every green context too, and never keeps a reference to one.
#ifndef GEMS_RUNTIME_CUDA_CONTEXTS_H
#define GEMS_RUNTIME_CUDA_CONTEXTS_H

#include "cuda/Driver.h"

#include <exception>
#include <optional>

namespace gems::runtime::cuda {

/// The device of the calling thread's context, if it has a usable one.
std::optional<DeviceId> currentDevice(const Driver &Api);

class HomeContext {
public:
  /// The calling thread's context if the caller created that one on `Device`,
  /// and else the primary context.
  HomeContext(const Driver &Api, DeviceId Device);
  HomeContext(const HomeContext &) = delete;
  HomeContext &operator=(const HomeContext &) = delete;
  ~HomeContext();

  /// Calls `Release` in this context, unless a reset has destroyed it. What it
  /// held has then gone, and the same handles may name someone else's objects.
  template <typename Action>
  void cleanUp(Action Release) const noexcept;

private:
  friend class ContextScope;

  bool isPrimaryActive() const;
  bool wasReset() const;

  const Driver &Api;
  DeviceId Device;
  ContextRef Context = nullptr;
  bool IsPrimary = false;
  /// A reset keeps the address of the primary context, and changes this.
  unsigned long long Id = 0;
};

/// Makes a context current, and leaves the thread as it found it. Fails if the
/// home was reset.
class ContextScope {
public:
  /// The home itself.
  explicit ContextScope(const HomeContext &Home);
  /// One in which `Stream` means what the caller meant by it.
  ContextScope(const HomeContext &Home, void *Stream);
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope();

  /// Those of the stream's green context, or 0 if it has none.
  int64_t greenMultiprocessors() const { return Multiprocessors; }

private:
  static ContextRef current(const HomeContext &Home);
  void push(const HomeContext &Home, ContextRef Current);

  const Driver &Api;
  bool Pushed = false;
  int64_t Multiprocessors = 0;
};

/// Lets this thread make the calls that a graph capture in progress, on any
/// thread, forbids, and that would break it. Work on a stream that is being
/// captured is captured all the same.
class RelaxedCapture {
public:
  explicit RelaxedCapture(const Driver &Api) : Api(Api) {
    Api.check(Api.ExchangeCaptureMode, &Mode);
  }
  RelaxedCapture(const RelaxedCapture &) = delete;
  RelaxedCapture &operator=(const RelaxedCapture &) = delete;
  ~RelaxedCapture() { Api.ExchangeCaptureMode.Call(&Mode); }

private:
  const Driver &Api;
  int Mode = CaptureModeRelaxed;
};

template <typename Action>
void HomeContext::cleanUp(Action Release) const noexcept {
  try {
    if (IsPrimary && !isPrimaryActive())
      return;
    ContextScope Scope(*this);
    RelaxedCapture Relaxed(Api);
    Release();
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
    // The context, or at the process's exit the whole driver, has gone.
  }
}

} // namespace gems::runtime::cuda

#endif // GEMS_RUNTIME_CUDA_CONTEXTS_H
