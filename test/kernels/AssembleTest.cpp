// Assembles the PTX of every built-in entry for the GPU that it is tuned on.

#include "gems/module.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <regex>
#include <set>
#include <sstream>
#include <unistd.h>

extern "C" const gems_module *const gems_builtin_modules[];

namespace {

struct Kernel {
  const gems_kernel *code;
  const gems_entry *entry;
};

/// Each once, though entries share some.
std::vector<Kernel> builtInKernels() {
  std::vector<Kernel> kernels;
  std::set<const void *> seen;
  for (const gems_module *const *at = gems_builtin_modules; *at; ++at)
    for (int64_t i = 0; i < (*at)->entry_count; ++i) {
      const gems_entry &entry = (*at)->entries[i];
      for (int64_t j = 0; j < entry.kernel_count; ++j)
        if (seen.insert(entry.kernels[j].image).second)
          kernels.push_back({&entry.kernels[j], &entry});
    }
  return kernels;
}

std::vector<std::string> textsOf(const gems_kernel &kernel) {
  std::string all(ZSTD_getFrameContentSize(kernel.image, kernel.image_bytes),
                  0);
  EXPECT_EQ(
      ZSTD_decompress(all.data(), all.size(), kernel.image, kernel.image_bytes),
      all.size());
  std::vector<std::string> texts;
  std::istringstream stream(all);
  for (std::string text; std::getline(stream, text, '\0');)
    texts.push_back(text);
  return texts;
}

/// Returns what ptxas says of the kernel's resources.
std::string assemble(const std::string &ptx, const std::string &gpu) {
  std::string path = testing::TempDir() + "gems-kernel-XXXXXX";
  close(mkstemp(path.data()));
  std::ofstream(path) << ptx;
  std::string command = "'" PTXAS "' -v -arch=" + gpu + " -o '" + path +
                        ".cubin' '" + path + "' 2>&1";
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

class BuiltIn : public testing::TestWithParam<Kernel> {};

TEST_P(BuiltIn, AssemblesAndKeepsItsMatrixInRegisters) {
  auto [code, entry] = GetParam();
  std::vector<std::string> texts = textsOf(*code);
  ASSERT_FALSE(texts.empty());
  EXPECT_NE(texts.back().find(".target sm_80"), std::string::npos);
  // An H100 passes over a text for its successor.
  const std::string &text =
      texts[texts.front().find(".target sm_100") != std::string::npos];
  bool isExact = text.find(".target sm_90a") != std::string::npos;
  std::string report = assemble(text, isExact ? "sm_90a" : "sm_90");
  // As when it has to make each product of a group wait for the last.
  EXPECT_EQ(report.find("Performance Loss"), std::string::npos) << report;
  // A stack frame holds spills, or an array that never became registers.
  std::smatch frame;
  ASSERT_TRUE(std::regex_search(report, frame,
                                std::regex(R"((\d+) bytes stack frame)")))
      << report;
  // The fastest layouts may spill a few words. A product's tile of C would take
  // 256 bytes, and the columns of such a Jacobi kernel over 500.
  const bool isJacobi = std::strstr(entry->description, "register_jacobi");
  // A column scan that gives each access a pointer of its own spills over 200.
  const bool isLean = std::strstr(code->name, "matmul") ||
                      std::strstr(entry->description, "column_scan");
  int most = isLean                                              ? 64
             : std::strstr(entry->description, "scope = thread") ? 0
             : isJacobi                                          ? 128
                                                                 : INT_MAX;
  EXPECT_LE(std::stoi(frame[1]), most) << entry->description << "\n" << report;
  if (texts.size() > 1)
    assemble(texts.back(), "sm_80");
}

INSTANTIATE_TEST_SUITE_P(, BuiltIn, testing::ValuesIn(builtInKernels()),
                         [](const auto &info) {
                           return info.param.code->name +
                                  ("_" + std::to_string(info.index));
                         });

} // namespace
