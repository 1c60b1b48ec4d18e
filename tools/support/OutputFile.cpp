#include "support/OutputFile.h"

#include "support/Text.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <sys/stat.h>
#include <unistd.h>

namespace gems::support {

OutputFile::OutputFile(const std::string &path) : name(path) {
  if (path.empty())
    fail("the output's name is empty");
  // Through a symbolic link, as a plain write would go.
  target = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  struct stat status;
  if (stat(target.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode))
      fail("cannot write ", name, ": not a regular file");
    if (access(target.c_str(), W_OK))
      failWithErrno();
  } else if (errno != ENOENT) {
    failWithErrno();
  }
  if (access(target.parent_path().c_str(), W_OK | X_OK))
    failWithErrno();
}

OutputFile::~OutputFile() {
  if (!staged.empty())
    unlink(staged.c_str());
}

void OutputFile::failWithErrno() const {
  fail("cannot write ", name, ": ", std::strerror(errno));
}

/// Those of the file that is replaced, or else of any new file.
static mode_t permissionsFor(const std::filesystem::path &path) {
  struct stat status;
  if (stat(path.c_str(), &status) == 0)
    return status.st_mode & 0777;
  mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

void OutputFile::stage(std::initializer_list<std::string_view> parts) {
  std::string temporary = target.parent_path() / ".gems-XXXXXX";
  int descriptor = mkstemp(temporary.data());
  if (descriptor < 0)
    failWithErrno();
  staged = temporary;
  std::unique_ptr<FILE, int (*)(FILE *)> file(fdopen(descriptor, "wb"),
                                              std::fclose);
  if (!file || fchmod(descriptor, permissionsFor(target)))
    failWithErrno();
  for (std::string_view part : parts)
    if (std::fwrite(part.data(), 1, part.size(), file.get()) != part.size())
      failWithErrno();
  if (std::fflush(file.get()) || fsync(descriptor))
    failWithErrno();
}

void OutputFile::commit() {
  if (std::rename(staged.c_str(), target.c_str()))
    failWithErrno();
  staged.clear();
}

} // namespace gems::support
