// Hand-written modules, and the assertions that the runtime's tests share.
#ifndef GEMS_TEST_RUNTIME_MOCK_H
#define GEMS_TEST_RUNTIME_MOCK_H

#include "gems/gems.hpp"

#include <cstring>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

/// What the next load of MockModule.c will describe.
extern "C" gems_module NextMockDescriptor;

namespace gems::test {

using Sizes = std::vector<int64_t>;

constexpr gems_parameter input(int32_t Type, int32_t Rank) {
  return {Type, Rank, 0};
}
constexpr gems_parameter output(int32_t Type, int32_t Rank) {
  return {Type, Rank, 1};
}
constexpr gems_parameter scalar(int32_t Type) {
  return {Type, GEMS_SCALAR_RANK, 0};
}

template <typename T>
T *pointer(int64_t Word) {
  return reinterpret_cast<T *>(Word); // NOLINT(performance-no-int-to-ptr)
}

/// Must outlive the handles that it is loaded into.
class MockModule {
public:
  /// The entry accepts everything, needs no workspace and does nothing. The
  /// reference is valid until the next call.
  gems_entry &add(const char *Name, const char *Label,
                  std::vector<gems_parameter> Parameters) {
    const auto &Kept = Signatures.emplace_back(std::move(Parameters));
    return Entries.emplace_back(gems_entry{
        Name, Label, "a mock", 0, static_cast<int32_t>(Kept.size()),
        Kept.data(), 0, nullptr,
        [](const int64_t *, const gems_device_limits *) { return 1; },
        [](const int64_t *, const gems_device_limits *) { return int64_t(0); },
        [](const int64_t *, const gems_device_limits *, void *,
           gems_launcher *) { return 0; }});
  }

  gems_module descriptor(int32_t Target) const {
    return {GEMS_MODULE_MAGIC,
            GEMS_MODULE_FORMAT,
            Target,
            80,
            HOST_TRIPLE,
            static_cast<int64_t>(Entries.size()),
            Entries.data()};
  }

  void loadInto(const Handle &Device) const {
    NextMockDescriptor = descriptor(Device.deviceInfo().target);
    Device.loadModule(libraryPath(MOCK_MODULE));
  }

  /// `Name` is relative to the folder of the test program.
  static std::string libraryPath(const char *Name);

private:
  std::deque<std::vector<gems_parameter>> Signatures;
  std::vector<gems_entry> Entries;
};

/// Whether `Action` throws `Status` with `Text` in the message.
testing::AssertionResult fails(gems_status Status, const std::string &Text,
                               const std::function<void()> &Action);

/// How many times this thread has called operator new.
int64_t allocationCount();

#define EXPECT_FAILURE(Status, Text, ...)                                      \
  EXPECT_TRUE(::gems::test::fails(Status, Text, [&] { __VA_ARGS__; }))
#define EXPECT_REFUSED(Text, ...)                                              \
  EXPECT_FAILURE(GEMS_INVALID_ARGUMENT, Text, __VA_ARGS__)

} // namespace gems::test

#endif // GEMS_TEST_RUNTIME_MOCK_H
