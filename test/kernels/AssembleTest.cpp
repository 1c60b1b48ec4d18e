// Assembles the PTX of every built-in entry for the GPU that it is tuned on.

#include "gems/module.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <unistd.h>

extern "C" const gems_module *const gems_builtin_modules[];

namespace {

std::vector<const gems_entry *> builtInEntries() {
  std::vector<const gems_entry *> entries;
  for (const gems_module *const *at = gems_builtin_modules; *at; ++at)
    for (int64_t i = 0; i < (*at)->entry_count; ++i)
      entries.push_back(&(*at)->entries[i]);
  return entries;
}

std::string ptxOf(const gems_kernel &kernel) {
  std::string ptx(ZSTD_getFrameContentSize(kernel.image, kernel.image_bytes),
                  0);
  EXPECT_EQ(
      ZSTD_decompress(ptx.data(), ptx.size(), kernel.image, kernel.image_bytes),
      ptx.size());
  ptx.pop_back(); // the NUL
  return ptx;
}

/// Returns what ptxas says of the kernel's resources.
std::string assemble(const std::string &ptx) {
  std::string path = testing::TempDir() + "gems-kernel-XXXXXX";
  close(mkstemp(path.data()));
  std::ofstream(path) << ptx;
  std::string command =
      "'" PTXAS "' -v -arch=sm_90 -o '" + path + ".cubin' '" + path + "' 2>&1";
  std::string report;
  // NOLINTNEXTLINE(bugprone-command-processor): the build chose the command.
  FILE *pipe = popen(command.c_str(), "r");
  for (char line[256]; pipe && std::fgets(line, sizeof line, pipe);)
    report += line;
  EXPECT_TRUE(pipe && pclose(pipe) == 0) << report;
  std::remove(path.c_str());
  std::remove((path + ".cubin").c_str());
  return report;
}

class BuiltIn : public testing::TestWithParam<const gems_entry *> {};

TEST_P(BuiltIn, AssemblesAndKeepsItsMatrixInRegisters) {
  const gems_entry &entry = *GetParam();
  bool inRegisters = std::strstr(entry.description, "register_jacobi");
  ASSERT_GT(entry.kernel_count, 0);
  for (int64_t i = 0; i < entry.kernel_count; ++i) {
    std::string report = assemble(ptxOf(entry.kernels[i]));
    // A stack frame holds spills, or an array that never became registers.
    EXPECT_TRUE(!inRegisters ||
                report.find(" 0 bytes stack frame, 0 bytes spill stores") !=
                    std::string::npos)
        << entry.description << "\n"
        << report;
  }
}

INSTANTIATE_TEST_SUITE_P(, BuiltIn, testing::ValuesIn(builtInEntries()),
                         [](const auto &info) { return info.param->label; });

} // namespace
