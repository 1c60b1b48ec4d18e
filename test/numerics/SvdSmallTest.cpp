// Small matrices in batches so large that warps and blocks share them.

#include "SvdHarness.h"

namespace gems::test {
namespace {

/// With one multiprocessor, a few dozen matrices fill the blocks. It has 99 KB
/// of shared memory and no clusters.
Handle openConsumerCard() {
  return onGpu() ? device()
                 : Handle(EmulatorOptions{1, 99 * 1024, seed(), 86, true});
}

/// Enough for the rules that serve many matrices.
constexpr int64_t plannedBatch = 4096;

SvdResult runAsMany(const Handle &on, const Array &a, Job job) {
  const auto operands = [&](int64_t batch) {
    return SvdOperands(
        Placement::rowMajor(a.dtype(), {batch, a.size(1), a.size(2)}), job);
  };
  SvdCall call(on, operands(a.size(0)));
  call.plan = operands(plannedBatch).plan(on);
  call.workspace = Buffer(on, call.plan.workspaceBytes());
  return run(call, a, {}, a.size(0));
}

Factorization takeOne(const Factorization &all, int64_t matrix) {
  Factorization one = all;
  for (Array *part : {&one.u, &one.s, &one.vh})
    if (*part)
      *part = part->view(part->placement().slice(matrix, 1));
  return one;
}

class SvdSmall : public testing::TestWithParam<gems_dtype> {};

TEST_P(SvdSmall, EachMatrixIsRightAndHasTheBitsThatItHasAlone) {
  const Handle on = openConsumerCard();
  Random random(seed(), GetParam());
  for (const int64_t k : {2, 3, 5, 7, 10, 14, 19, 27}) {
    const int64_t m = k * std::pow(onGpu() ? 32 : 64 / k, random.uniform());
    const Job job = m > k + 15 ? Job::Thin : jobs[random.between(0, 2)];
    const int64_t count = onGpu() ? plannedBatch - 3 : 9 + 300 / k;
    const Batch batch = random.coin() ? drawFamilies(GetParam(), m, k, count)
                                      : drawFamilies(GetParam(), k, m, count);
    const SvdResult all = runAsMany(on, batch.a, job);
    expectAccurate(all, batch.names);

    const int64_t chosen = random.between(0, count - 1);
    // A matrix that is too long for a block is cut into pieces by the size of
    // its batch, so it only gets other neighbours.
    const bool isCut = all.context.find("_narrow") != std::string::npos;
    const Batch others =
        drawFamilies(GetParam(), batch.a.size(1), batch.a.size(2),
                     isCut ? count : 1, chosen);
    const SvdResult alone = runAsMany(on, others.a, job);
    EXPECT_TRUE(sameBits(takeOne(all, chosen), takeOne(alone, 0)))
        << all.context << ", " << batch.names[chosen];
  }
}

// Equal rows leave rounding errors that are equal too, so that no further pass
// of Gram-Schmidt finds a new direction in them.
TEST_P(SvdSmall, RepeatedRowsGetAFullBasis) {
  const Handle on = openConsumerCard();
  for (const auto [m, k] : {std::pair(6, 6), {40, 7}, {16, 16}, {90, 21}}) {
    const Array a = drawNormal(GetParam(), {3, m, k}).a;
    for (int64_t i = 0; i < a.count(); ++i) {
      const int64_t matrix = i / (m * k), row = i / k % m;
      a.set(i, a.get(i - (row - row % (matrix + 1)) * k));
    }
    expectAccurate(runAsMany(on, a, Job::Thin));
  }
}

INSTANTIATE_TEST_SUITE_P(, SvdSmall, testing::ValuesIn(floatingTypes),
                         [](const auto &info) {
                           return describe(info.param).name;
                         });

} // namespace
} // namespace gems::test
