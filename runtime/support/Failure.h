// Inside the runtime a failure is an exception; the C API turns it into a
// status. None may pass through a module's code, which has no unwind tables.
#ifndef GEMS_RUNTIME_SUPPORT_FAILURE_H
#define GEMS_RUNTIME_SUPPORT_FAILURE_H

#include "gems/gems.h"

#include <sstream>
#include <stdexcept>
#include <string>

namespace gems::runtime {

class Failure : public std::runtime_error {
public:
  Failure(gems_status Status, const std::string &Message)
      : std::runtime_error(Message), Status(Status) {}
  gems_status status() const { return Status; }

private:
  gems_status Status;
};

template <typename... Parts>
std::string concat(const Parts &...Values) {
  std::ostringstream Text;
  Text.imbue(std::locale::classic());
  (Text << ... << Values);
  return Text.str();
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(gems_status Status,
                                                 const Parts &...Values) {
  throw Failure(Status, concat(Values...));
}

/// Refuses the argument called `Name`.
template <typename Text, typename... Parts>
[[noreturn]] void refuse(const Text &Name, const Parts &...Values) {
  fail(GEMS_INVALID_ARGUMENT, Name, ": ", Values...);
}

} // namespace gems::runtime

#endif // GEMS_RUNTIME_SUPPORT_FAILURE_H
