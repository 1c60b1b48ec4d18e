// The matrix families through every SVD entry, at the edges of its shape class.

#include "Boundaries.h"
#include "SvdHarness.h"

namespace gems::test {
namespace {

using Size = std::pair<int64_t, int64_t>;

/// The entries of one type and job, and where their classes end.
class Survey {
public:
  Survey(const Handle &on, gems_dtype dtype, Job job)
      : on(on), dtype(dtype), job(job) {
    constexpr int64_t widest = 192;
    std::set<int64_t> widths = {1, 2};
    auto walkWidth = [&](int64_t high, const std::function<Size(int64_t)> &at) {
      for (int64_t k : walk(1, high, at))
        widths.insert(k);
    };
    walkWidth(widest, [](int64_t k) { return Size(k, k); });
    for (int64_t length : {longest(3) / 2, int64_t(64)})
      walkWidth(std::min(length, widest),
                [=](int64_t k) { return Size(length, k); });
    for (int64_t k : widths) {
      walk(k, longest(k), [=](int64_t m) { return Size(m, k); });
      walk(k, longest(k), [=](int64_t n) { return Size(k, n); });
    }
  }

  /// An entry may serve only few matrices or only many. Each plan also runs any
  /// smaller batch, so this is a batch to plan for, by the entry's label.
  std::map<std::string, int64_t> entriesAt(Size size) const {
    std::map<std::string, int64_t> entries;
    // Above every rule's bound, and few enough for a GPU to hold the workspace.
    constexpr int64_t many = 2048;
    for (int64_t batch : {familyCount(), many, int64_t(1)})
      for (const std::string &label :
           candidatesOf([&] { return operands(batch, size).plan(on); }))
        entries.emplace(label, batch);
    return entries;
  }

  SvdOperands operands(int64_t batch, Size size) const {
    return {Placement::rowMajor(dtype, {batch, size.first, size.second}), job};
  }

  /// For each entry, the shapes that it accepts beside one where the entries
  /// differ, or at the end of a line that was walked.
  std::map<std::string, std::set<Size>> edges;

private:
  int64_t longest(int64_t k) const {
    return job == Job::Full ? 260 : k <= 2 ? 20000 : 2100;
  }

  std::vector<int64_t> walk(int64_t low, int64_t high,
                            const std::function<Size(int64_t)> &at) {
    auto labelsAt = [&](int64_t x) {
      Labels labels;
      for (const auto &entry : entriesAt(at(x)))
        labels.push_back(entry.first);
      return labels;
    };
    // The entries that end here, and the one that takes over by default.
    auto mark = [&](int64_t inside, const Labels &outside) {
      Labels best = candidatesOf(
          [&] { return operands(familyCount(), at(inside)).plan(on); });
      for (const std::string &label : labelsAt(inside))
        if (!contains(outside, label) || (!best.empty() && label == best[0]))
          edges[label].insert(at(inside));
    };
    std::vector<int64_t> boundaries = findBoundaries(low, high, labelsAt);
    for (int64_t x : boundaries) {
      mark(x, labelsAt(x + 1));
      mark(x + 1, labelsAt(x));
    }
    mark(low, {});
    mark(high, {});
    return boundaries;
  }

  const Handle &on;
  gems_dtype dtype;
  Job job;
};

/// In proportion to the arithmetic of one matrix.
double costOf(Size size, Job job) {
  auto [k, length] = std::minmax(size.first, size.second);
  return double(length) * (k * k + (job == Job::Full ? length * k / 4 : 0)) +
         64;
}

/// The smallest, the squarest large one, the tallest and the widest.
std::set<Size> corners(const std::set<Size> &shapes) {
  auto best = [&](auto key) {
    return *std::max_element(shapes.begin(), shapes.end(),
                             [&](Size x, Size y) { return key(x) < key(y); });
  };
  auto k = [](Size x) { return std::min(x.first, x.second); };
  return {best([](Size x) { return -x.first * x.second; }),
          best([&](Size x) { return Size(k(x), x.first); }),
          best([](Size x) { return Size(x.first, -x.second); }),
          best([](Size x) { return Size(x.second, -x.first); })};
}

/// Each entry's work is about `budget`. A shape takes as many families as its
/// share pays for, and the next goes on from there, so that large shapes share
/// the families out between them. On the emulator, shapes are left out when
/// their share pays for none, but never a corner.
void testEveryEntry(const Handle &on, gems_dtype dtype, Job job,
                    double budget) {
  Survey survey(on, dtype, job);
  ASSERT_FALSE(survey.edges.empty());
  int64_t family = dtype + 7 * int(job);
  for (const auto &[label, shapes] : survey.edges) {
    std::set<Size> always = corners(shapes);
    for (Size size : shapes) {
      double share = budget / (always.count(size) ? 8 : 2 * shapes.size());
      int64_t count = share / costOf(size, job);
      if (count == 0 && !always.count(size) && !onGpu())
        continue;
      int64_t planned = survey.entriesAt(size).at(label);
      count = std::clamp<int64_t>(count, 1, std::min(familyCount(), planned));
      Batch batch = drawFamilies(dtype, size.first, size.second, count, family);
      family += count;

      SvdCall call(on, survey.operands(count, size));
      call.plan = survey.operands(planned, size).plan(on, forcing(label));
      call.workspace = Buffer(on, call.plan.workspaceBytes());
      expectAccurate(run(call, batch.a, {}, count), batch.names);
    }
  }
}

class SvdClasses : public testing::TestWithParam<std::tuple<gems_dtype, Job>> {
};

TEST_P(SvdClasses, FamiliesAtEveryBoundary) {
  auto [dtype, job] = GetParam();
  testEveryEntry(device(), dtype, job, onGpu() ? 3e7 : 1e6);
}

TEST_P(SvdClasses, EverySmallShapeHasAnEntry) {
  auto [dtype, job] = GetParam();
  for (int64_t m = 1; m <= 64; ++m)
    for (int64_t n = 1; n <= 64; ++n) {
      SvdOperands operands(Placement::rowMajor(dtype, {7, m, n}), job);
      ASSERT_NO_THROW(operands.plan(device())) << m << "x" << n;
    }
}

INSTANTIATE_TEST_SUITE_P(, SvdClasses,
                         testing::Combine(testing::ValuesIn(floatingTypes),
                                          testing::ValuesIn(jobs)),
                         [](const auto &info) {
                           return concat(describe(std::get<0>(info.param)).name,
                                         "_", nameOf(std::get<1>(info.param)));
                         });

TEST(SvdLargest, FloatMatricesOnChip) {
  if (device().deviceInfo().shared_bytes < 227 * 1024)
    GTEST_SKIP() << "needs the shared memory of an H100";
  for (auto [m, n] : {Size(128, 128), Size(1024, 32), Size(32, 1024)}) {
    Batch batch = drawFamilies(GEMS_F32, m, n, onGpu() ? familyCount() : 2);
    expectAccurate(runSvd(batch.a), batch.names);
  }
}

// The emulator refuses a launch that asks for more than it has.
TEST(SvdConsumerCard, PlansFit99KBOfSharedMemory) {
  if (onGpu())
    GTEST_SKIP() << "only the emulator can change its shared memory";
  Handle consumer(EmulatorOptions{2, 99 * 1024, 0, 86, true});
  for (gems_dtype dtype : {GEMS_F32, GEMS_C128})
    testEveryEntry(consumer, dtype, Job::Thin, 1e5);
  Batch batch = drawFamilies(GEMS_F32, 96, 96, 2);
  expectAccurate(runSvd(batch.a, Job::Thin, {}, consumer), batch.names);
}

} // namespace
} // namespace gems::test
