#include "cuda/Driver.h"

#include "support/Failure.h"

#include <dlfcn.h>

namespace gems::runtime::cuda {

/// CUDA 11.8 is the first to read the kernels' PTX ISA 7.8.
constexpr int OldestVersion = 11080;
constexpr const char *VersionNeeded = "gems needs 520 (CUDA 11.8) or later";

template <typename Function>
static void resolve(void *Library, Function &Callee) {
  Callee.Call =
      reinterpret_cast<decltype(Callee.Call)>(dlsym(Library, Callee.Name));
  if (!Callee.Call)
    fail(GEMS_NO_DEVICE, "the NVIDIA driver is too old (it lacks ", Callee.Name,
         "); ", VersionNeeded);
}

Driver::Driver() {
  // Never closed: the driver has threads of its own.
  void *Library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!Library)
    fail(GEMS_NO_DEVICE, "no NVIDIA driver was found (", dlerror(), ")");
#define GEMS_RESOLVE(Member, ...) resolve(Library, Member);
  GEMS_DRIVER_FUNCTIONS(GEMS_RESOLVE)
#undef GEMS_RESOLVE

  Result Code = Init.Call(0);
  if (Code == ErrorStubLibrary)
    fail(GEMS_NO_DEVICE,
         "no NVIDIA driver was found (libcuda.so.1 is the toolkit's stub)");
  if (Code == ErrorNoDevice)
    fail(GEMS_NO_DEVICE, "no NVIDIA GPU was found");
  if (Code != Success)
    fail(GEMS_NO_DEVICE, "the NVIDIA driver did not start: ", explain(Code));

  check(GetVersion, &Version);
  if (Version < OldestVersion)
    fail(GEMS_NO_DEVICE, "the NVIDIA driver is too old (CUDA ", Version / 1000,
         ".", Version % 1000 / 10, "); ", VersionNeeded);
#define GEMS_RESOLVE(Since, Member, ...)                                       \
  if (Version >= (Since))                                                      \
    resolve(Library, Member);
  GEMS_NEWER_DRIVER_FUNCTIONS(GEMS_RESOLVE)
#undef GEMS_RESOLVE
}

std::string Driver::explain(Result Code) const {
  const char *Name = nullptr, *Meaning = nullptr;
  if (GetErrorName.Call(Code, &Name) != Success ||
      GetErrorString.Call(Code, &Meaning) != Success)
    return concat("CUDA error ", Code);
  return concat(Name, " (", Meaning, ")");
}

void Driver::raise(Result Code, const std::string &What,
                   const std::string &Log) const {
  fail(Code == ErrorOutOfMemory ? GEMS_OUT_OF_MEMORY : GEMS_DEVICE_ERROR, What,
       " failed: ", explain(Code), Log.empty() ? "" : "\n", Log);
}

} // namespace gems::runtime::cuda
