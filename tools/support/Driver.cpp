#include "support/Driver.h"

#include "support/Text.h"

#include <dlfcn.h>

namespace gems::support::cu {

void *findSymbol(const char *name) {
  static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  void *symbol = driver ? dlsym(driver, name) : nullptr;
  if (!symbol)
    fail("no CUDA driver with ", name);
  return symbol;
}

void checkResult(const char *name, int result) {
  if (result == 0)
    return;
  const char *text = nullptr;
  reinterpret_cast<int (*)(int, const char **)>(findSymbol("cuGetErrorString"))(
      result, &text);
  fail(name, ": ", text ? text : "unknown error", " (", result, ")");
}

std::shared_ptr<void> createStream() {
  static void *context = [] {
    void *primary = nullptr;
    Function<unsigned>{"cuInit"}(0);
    Function<void **, int>{"cuDevicePrimaryCtxRetain"}(&primary, 0);
    return primary;
  }();
  Function<void *>{"cuCtxSetCurrent"}(context);
  void *stream = nullptr;
  Function<void **, unsigned>{"cuStreamCreate"}(&stream, 0);
  return {stream,
          reinterpret_cast<int (*)(void *)>(findSymbol("cuStreamDestroy_v2"))};
}

} // namespace gems::support::cu
