#include "Mock.h"

#include <cstdlib>
#include <filesystem>

gems_module NextMockDescriptor;

static thread_local int64_t Allocations = 0;

void *operator new(size_t Bytes) {
  ++Allocations;
  if (void *Memory = std::malloc(Bytes ? Bytes : 1))
    return Memory;
  throw std::bad_alloc();
}
void operator delete(void *Memory) noexcept { std::free(Memory); }
void operator delete(void *Memory, size_t) noexcept { std::free(Memory); }

namespace gems::test {

int64_t allocationCount() { return Allocations; }

std::string MockModule::libraryPath(const char *Name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / Name;
}

testing::AssertionResult fails(gems_status Status, const std::string &Text,
                               const std::function<void()> &Action) {
  try {
    Action();
  } catch (const Error &Caught) {
    if (Caught.status() == Status && std::strstr(Caught.what(), Text.c_str()))
      return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "got status " << Caught.status() << ": " << Caught.what();
  }
  return testing::AssertionFailure() << "it succeeded";
}

} // namespace gems::test
