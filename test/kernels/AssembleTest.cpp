// Assembles the PTX of every built-in entry for the GPU that it is tuned on.

#include "assemble/Assembler.h"
#include "cuda/Images.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <regex>
#include <sstream>

namespace {

using namespace gems::runtime::cuda;

/// Returns what ptxas says of the kernel's resources. Where the build embeds
/// machine code, it has already said that.
std::string assemble(const std::string &ptx, int architecture) {
  static const Assembler assembler(PTXAS, PTXAS_CACHE);
  return assembler.assemble(ptx, architecture).Report;
}

class BuiltIn : public testing::TestWithParam<SameKernels> {};

TEST_P(BuiltIn, AssemblesAndKeepsItsMatrixInRegisters) {
  const gems_kernel *code = GetParam().Kernels.front();
  const gems_entry *entry = GetParam().Entry;
  const std::string all = GetParam().texts();
  std::vector<std::string> texts;
  std::istringstream stream(all);
  for (std::string text; std::getline(stream, text, '\0');)
    texts.push_back(text);
  ASSERT_FALSE(texts.empty());
  // Where f64 is slow, an SVD only converts a few numbers from and to it, and a
  // search for leading triplets takes it for its bounds.
  if (std::strstr(entry->description, "f64 = slow")) {
    const bool isSvd = std::strstr(entry->name, "svd");
    for (const char *text :
         {".rn.f64 ", "row.col.f64", isSvd ? "sqrt.approx.ftz.f64" : ".f64"})
      if (!std::strstr(entry->description, "subspace") || text[0] == 'r')
        EXPECT_EQ(all.find(text), std::string::npos) << entry->description;
  }
  // A plan launches clusters only on a GPU that has them.
  const bool needsClusters =
      texts.back().find("barrier.cluster") != std::string::npos;
  EXPECT_NE(
      texts.back().find(needsClusters ? ".target sm_90" : ".target sm_80"),
      std::string::npos);
  const std::string text = chooseText(all, 90);
  const std::string report = assemble(text, 90);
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
  // Cholesky QR's largest tile spills up to 296, and is still the fastest
  // on the largest matrices.
  const bool isKnown = std::any_of(
      GetParam().Kernels.begin(), GetParam().Kernels.end(), [](auto *one) {
        return std::strstr(one->name, "cholesky_qr_matmul128");
      });
  const int productLimit = isKnown ? 320 : 128;
  if (isProduct || std::strstr(entry->description, "column_scan"))
    EXPECT_LE(std::stoi(frame[1]), isProduct ? productLimit : 64)
        << entry->description << "\n"
        << report;
  // Other texts differ only in their wait for the kernel before.
  if (texts.size() > 1 && text.find("mma") != std::string::npos)
    assemble(texts.back(), 80);
}

INSTANTIATE_TEST_SUITE_P(, BuiltIn, testing::ValuesIn(listBuiltinKernels()),
                         [](const auto &info) {
                           return info.param.name() +
                                  ("_" + std::to_string(info.index));
                         });

} // namespace
