// Output files that appear whole or not at all.
#ifndef GEMS_TOOLS_SUPPORT_OUTPUTFILE_H
#define GEMS_TOOLS_SUPPORT_OUTPUTFILE_H

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace gems::support {

/// Until `commit`, whatever is at the path stays as it is.
class OutputFile {
public:
  /// Fails now, before any long work, if the path cannot be written.
  explicit OutputFile(const std::string &path);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Writes the whole contents beside the path.
  void stage(std::initializer_list<std::string_view> parts);
  void commit();

private:
  [[noreturn]] void failWithErrno() const;

  std::string name;
  std::filesystem::path target;
  std::string staged;
};

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_OUTPUTFILE_H
