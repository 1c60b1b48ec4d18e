// Assembles the PTX of every built-in entry for the GPU that it is tuned on.

#include "gems/module.h"

#include <gtest/gtest.h>
#include <zstd.h>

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

std::vector<std::string> textsOf(const gems_kernel &kernel) {
  std::string all(ZSTD_getFrameContentSize(kernel.image, kernel.image_bytes),
                  0);
  if (ZSTD_decompress(all.data(), all.size(), kernel.image,
                      kernel.image_bytes) != all.size())
    return {};
  std::vector<std::string> texts;
  std::istringstream stream(all);
  for (std::string text; std::getline(stream, text, '\0');)
    texts.push_back(text);
  return texts;
}

/// The oldest text, less the kernel's name.
std::string withoutName(const gems_kernel &kernel) {
  const std::vector<std::string> texts = textsOf(kernel);
  std::string rest;
  std::istringstream stream(texts.empty() ? kernel.name : texts.back());
  for (std::string line; std::getline(stream, line);)
    if (const size_t at = line.find(kernel.name); at == std::string::npos)
      rest += line;
    else
      rest += line.erase(at, std::strlen(kernel.name));
  return rest;
}

/// Each once, though entries share some, and modules repeat some.
std::vector<Kernel> builtInKernels() {
  std::vector<Kernel> kernels;
  std::set<const void *> images;
  std::set<size_t> texts;
  for (const gems_module *const *at = gems_builtin_modules; *at; ++at)
    for (int64_t i = 0; i < (*at)->entry_count; ++i) {
      const gems_entry &entry = (*at)->entries[i];
      for (int64_t j = 0; j < entry.kernel_count; ++j)
        if (const gems_kernel &kernel = entry.kernels[j];
            images.insert(kernel.image).second &&
            texts.insert(std::hash<std::string>()(withoutName(kernel))).second)
          kernels.push_back({&kernel, &entry});
    }
  return kernels;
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
  // A plan launches clusters only on a GPU that has them.
  const bool needsClusters =
      texts.back().find("barrier.cluster") != std::string::npos;
  EXPECT_NE(
      texts.back().find(needsClusters ? ".target sm_90" : ".target sm_80"),
      std::string::npos);
  // An H100 passes over a text for its successor.
  const std::string &text =
      texts[texts.front().find(".target sm_100") != std::string::npos];
  bool isExact = text.find(".target sm_90a") != std::string::npos;
  std::string report = assemble(text, isExact ? "sm_90a" : "sm_90");
  // As when it has to make each product of a group wait for the last.
  EXPECT_EQ(report.find("Performance Loss"), std::string::npos) << report;
  // An array that never became registers. A Jacobi kernel may well spill: its
  // layout is chosen by its time, which a spill can shorten.
  const bool isProduct = std::strstr(code->name, "matmul");
  if (isProduct || std::strstr(entry->description, "register_jacobi") ||
      std::strstr(entry->description, "qr_jacobi"))
    EXPECT_EQ(text.find("__local_depot"), std::string::npos)
        << entry->description;
  std::smatch frame;
  ASSERT_TRUE(std::regex_search(report, frame,
                                std::regex(R"((\d+) bytes stack frame)")))
      << report;
  // The fastest products keep a few addresses there between tiles. A column
  // scan that gives each access a pointer of its own spills over 200 bytes.
  // Cholesky QR's largest tile is known to spill up to 296.
  const bool isKnown = std::strstr(code->name, "cholesky_qr_matmul128");
  const int productLimit = isKnown ? 320 : 128;
  if (isProduct || std::strstr(entry->description, "column_scan"))
    EXPECT_LE(std::stoi(frame[1]), isProduct ? productLimit : 64)
        << entry->description << "\n"
        << report;
  // Other texts differ only in their wait for the kernel before.
  if (texts.size() > 1 && text.find("mma") != std::string::npos)
    assemble(texts.back(), "sm_80");
}

INSTANTIATE_TEST_SUITE_P(, BuiltIn, testing::ValuesIn(builtInKernels()),
                         [](const auto &info) {
                           return info.param.code->name +
                                  ("_" + std::to_string(info.index));
                         });

} // namespace
