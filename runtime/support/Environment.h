// The settings that come from the environment.
#ifndef GEMS_RUNTIME_SUPPORT_ENVIRONMENT_H
#define GEMS_RUNTIME_SUPPORT_ENVIRONMENT_H

#include <cstdlib>
#include <string_view>

namespace gems::runtime {

inline bool isSwitchedOn(const char *Variable) {
  const char *Setting = std::getenv(Variable);
  return Setting && std::string_view(Setting) == "1";
}

} // namespace gems::runtime

#endif // GEMS_RUNTIME_SUPPORT_ENVIRONMENT_H
