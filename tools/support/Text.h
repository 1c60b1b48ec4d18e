// Messages for people.
#ifndef GEMS_TOOLS_SUPPORT_TEXT_H
#define GEMS_TOOLS_SUPPORT_TEXT_H

#include <sstream>
#include <stdexcept>
#include <string>

namespace gems::support {

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

/// Refuses a request. The tools print the message and exit with status 2.
template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  throw std::runtime_error(concat(parts...));
}

template <typename Range>
std::string join(const Range &range, const char *separator) {
  std::ostringstream stream;
  const char *before = "";
  for (const auto &item : range) {
    stream << before << item;
    before = separator;
  }
  return stream.str();
}

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_TEXT_H
