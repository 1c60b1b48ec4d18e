// What the functions of the C API share: null checks, sized structs, and
// exceptions turned into statuses.
#ifndef GEMS_RUNTIME_CORE_API_H
#define GEMS_RUNTIME_CORE_API_H

#include "core/PlanCache.h"
#include "support/Failure.h"

#include <algorithm>
#include <cstring>

struct gems_handle {
  std::shared_ptr<gems::runtime::Context> Shared;
  gems::runtime::PlanCache Plans = {};
};

namespace gems::runtime {

/// Keeps the message for gems_last_error, and returns `Status`.
gems_status report(gems_status Status, const char *Message) noexcept;

template <typename Body>
gems_status guarded(Body Run) noexcept {
  try {
    Run();
    return GEMS_SUCCESS;
  } catch (const Failure &Cause) {
    return report(Cause.status(), Cause.what());
  } catch (const std::bad_alloc &) {
    return report(GEMS_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception &Cause) {
    return report(GEMS_INTERNAL_ERROR, Cause.what());
  }
}

template <typename T>
T *require(const char *Name, T *Pointer) {
  if (!Pointer)
    refuse(Name, "is null");
  return Pointer;
}

/// Nulls a result first, so that it is safe to destroy after a failure.
template <typename T>
T *&result(const char *Name, T **Pointer) {
  return *require(Name, Pointer) = nullptr;
}

inline void checkStructSize(const char *Name, int64_t Size) {
  constexpr int64_t Least = sizeof(int64_t), Most = 4096;
  if (Size < Least || Size > Most || Size % Least != 0)
    refuse(Name, "struct_size is ", Size, "; set it to the struct's sizeof");
}

/// An older caller's struct lacks fields, which stay zero. A newer caller's has
/// more, which must be zero: a setting is never ignored.
template <typename Options>
Options readOptions(const Options *Given) {
  Options Known = {};
  if (!Given)
    return Known;
  checkStructSize("options", Given->struct_size);
  auto Size = static_cast<size_t>(Given->struct_size);
  size_t Shared = std::min(Size, sizeof Known);
  const auto *Bytes = reinterpret_cast<const char *>(Given);
  if (std::any_of(Bytes + Shared, Bytes + Size, [](char B) { return B != 0; }))
    fail(GEMS_NOT_SUPPORTED,
         "options: sets a field that gems " GEMS_VERSION " does not know");
  std::memcpy(&Known, Given, Shared);
  return Known;
}

inline const std::shared_ptr<Context> &contextOf(const gems_handle *Handle) {
  return require("handle", Handle)->Shared;
}

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_API_H
