// Every strategy, forced by an attribute on the op; Forced.cmake lists them.

#include "CumprodHarness.h"
#include "SvdHarness.h"

#include <filesystem>

namespace gems::test {
namespace {

struct Forced {
  const char *name, *type;
  /// The bounds of an SVD's class.
  int64_t rows = 0, columns = 0;
};

constexpr Forced forcedSvds[] = {
#include "ForcedSvds.inc"
};
constexpr Forced forcedScans[] = {
#include "ForcedScans.inc"
};

void PrintTo(const Forced &forced, std::ostream *stream) {
  *stream << forced.name << "_" << forced.type;
}

class ForcedStrategy : public testing::TestWithParam<Forced> {
protected:
  ForcedStrategy() {
    on.loadModule(std::filesystem::canonical("/proc/self/exe").parent_path() /
                  concat("../lib/libgems-forced-", GetParam().type,
                         onGpu() ? "-cuda.so" : "-cpu.so"));
  }

  static std::string labelOf(const char *function) {
    return concat(function, "_", GetParam().name, "_forced");
  }

  Handle on{onGpu() ? GEMS_TARGET_CUDA : GEMS_TARGET_CPU};
  gems_dtype dtype = parseType(GetParam().type);
};

class ForcedSvd : public ForcedStrategy {
protected:
  static std::string label(Job job) {
    return labelOf(job == Job::Values ? "svdvals" : "svd");
  }

  int64_t rows = GetParam().rows, columns = GetParam().columns;
};

TEST_P(ForcedSvd, FamiliesAtTheEdgesOfTheClass) {
  const std::string name = GetParam().name;
  const bool reduces = name == "gram" || name == "cholesky_qr";
  for (auto [m, n] : {std::pair{rows, columns},
                      {columns, rows},
                      {rows - 1, columns - 1},
                      {columns, columns},
                      {rows, 1},
                      {2, rows},
                      {1, 1}}) {
    Batch batch = drawFamilies(dtype, m, n);
    bool isTall = std::max(m, n) >= 4 * std::min(m, n);
    for (Job job : jobs)
      if (!reduces || (isTall && job != Job::Full))
        expectAccurate(runSvd(batch.a, job, forcing(label(job)), on),
                       batch.names);
  }
}

TEST_P(ForcedSvd, LeadingTripletsAreThoseOfTheThinJob) {
  const Array a = drawNormal(dtype, {2, rows, columns}).a;
  SvdOptions options = forcing(label(Job::Thin));
  const SvdResult thin = runSvd(a, Job::Thin, options, on);
  for (const int64_t rank : {int64_t{1}, std::max<int64_t>(columns - 1, 1)}) {
    SvdOperands operands(a.placement(), Job::Thin);
    operands.u = Placement::rowMajor(dtype, {2, rows, rank});
    operands.s = Placement::rowMajor(realType(dtype), {2, rank});
    operands.v = Placement::rowMajor(dtype, {2, rank, columns});
    options.Rank = rank;
    const SvdResult few = run(SvdCall(on, operands, options), a, options);
    for (const auto part : {&SvdResult::u, &SvdResult::s, &SvdResult::vh}) {
      Placement leading = (thin.*part).placement();
      leading.sizes = (few.*part).sizes();
      const Array expected = (thin.*part).view(leading);
      for (int64_t i = 0; i < expected.count(); ++i)
        ASSERT_LE(std::abs((few.*part).get(i) - expected.get(i)),
                  svdBound(dtype, columns, rows));
    }
  }
}

TEST_P(ForcedSvd, FamiliesJustOutsideGoToAnotherEntry) {
  for (auto [m, n] : {std::pair{rows + 1, columns}, {columns + 1, rows}}) {
    Batch batch = drawFamilies(dtype, m, n);
    for (Job job : jobs) {
      SvdOperands operands(batch.a.placement(), job);
      EXPECT_FALSE(contains(operands.plan(on).candidates(), label(job)))
          << str(operands.a);
    }
    expectAccurate(runSvd(batch.a, Job::Thin, {}, on), batch.names);
  }
}

INSTANTIATE_TEST_SUITE_P(, ForcedSvd, testing::ValuesIn(forcedSvds),
                         testing::PrintToStringParamName());

class ForcedScan : public ForcedStrategy {};

TEST_P(ForcedScan, EveryFormOfEveryShapeThatItAccepts) {
  std::vector<Shape> shapes(std::begin(typicalScans), std::end(typicalScans));
  for (int64_t length : {1, 47, 48, 49, 639, 640, 641})
    shapes.push_back({67, length, 1});
  int accepted = 0;
  for (const Shape &sizes : shapes)
    for (int form = 0; form < 4; ++form) {
      CumprodOperands operands =
          dense(dtype, sizes, {1, bool(form & 1), bool(form & 2)});
      if (!contains(operands.plan(on).candidates(), labelOf("cumprod")))
        continue;
      expectRight(CumprodCall(on, operands, labelOf("cumprod")),
                  factorsFor(operands));
      ++accepted;
    }
  EXPECT_GT(accepted, 0);
}

INSTANTIATE_TEST_SUITE_P(, ForcedScan, testing::ValuesIn(forcedScans),
                         testing::PrintToStringParamName());

} // namespace
} // namespace gems::test
