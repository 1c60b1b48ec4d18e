// What holds for executing any plan: repeatable bits, and smaller batches.

#include "CumprodHarness.h"
#include "SvdHarness.h"

namespace gems::test {
namespace {

/// The same device twice more; on the emulator, with other schedules.
std::vector<Handle> otherSchedules() {
  if (onGpu())
    return {device(), device()};
  return {Handle(EmulatorOptions{0, 0, seed()}),
          Handle(EmulatorOptions{0, 0, seed() + 1})};
}

class Execution : public testing::TestWithParam<gems_dtype> {};

TEST_P(Execution, SvdBitsRepeatUnderOtherSchedules) {
  for (const Shape &shape : typicalShapes) {
    Array a = drawFamilies(GetParam(), shape[0], shape[1], onGpu() ? 300 : 3).a;
    forEachEntry({a.placement(), Job::Thin}, [&](const SvdOptions &options) {
      SvdResult first = runSvd(a, Job::Thin, options);
      for (const Handle &other : otherSchedules())
        EXPECT_TRUE(sameBits(first, runSvd(a, Job::Thin, options, other)))
            << first.context;
    });
  }
}

TEST_P(Execution, CumprodBitsRepeatUnderOtherSchedules) {
  for (Shape sizes : typicalScans) {
    if (onGpu() && sizes[1] > 5000)
      sizes[1] *= 15;
    CumprodOperands operands = dense(GetParam(), sizes, {1});
    Array factors = factorsFor(operands);
    for (const std::string &label : operands.plan(device()).candidates()) {
      Array first =
          expectRight(CumprodCall(device(), operands, label), factors);
      for (const Handle &other : otherSchedules())
        EXPECT_TRUE(support::sameBits(
            first, expectRight(CumprodCall(other, operands, label), factors)))
            << label << " on " << str(operands.in);
    }
  }
}

// What one execution leaves behind looks just like finished work to the next.
TEST_P(Execution, CumprodIgnoresAnEarlierRunsWorkspace) {
  for (const Shape &sizes : typicalScans) {
    CumprodCall call(device(), dense(GetParam(), sizes, {1}));
    for (const std::string &label : call.plan.candidates()) {
      call.replan(label);
      if (call.plan.workspaceBytes() == 0)
        continue;
      expectRight(call, factorsFor(call.operands, 1));
      Array factors = factorsFor(call.operands, 2);
      call.in.upload(factors);
      call.execute();
      CumprodError error = measureCumprod(factors, call.out.download(), {1});
      EXPECT_LE(error.ratio, 1) << label << ": " << error.str();
    }
  }
}

TEST_P(Execution, SvdPlanRunsSmallerBatches) {
  for (const Shape &shape : typicalShapes) {
    int64_t planned = shape[0] * shape[1] < 100 ? 300 : 4;
    Array a = drawNormal(GetParam(), {planned, shape[0], shape[1]}).a;
    SvdOperands operands(a.placement(), Job::Thin);
    forEachEntry(operands, [&](const SvdOptions &options) {
      SvdCall call(device(), operands, options);
      for (int64_t batch : {planned / 8 + 2, int64_t(1), int64_t(0)})
        expectAccurate(run(call, a, options, batch));
    });
  }
}

TEST_P(Execution, CumprodPlanRunsSmallerBatches) {
  for (const Shape &sizes : typicalScans) {
    CumprodCall call(device(), dense(GetParam(), sizes, {1}));
    Array factors = factorsFor(call.operands);
    for (const std::string &label : call.plan.candidates()) {
      call.replan(label);
      for (int64_t batch : std::set<int64_t>{sizes[0] - 1, 1, 0})
        expectRight(call, factors, batch);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Execution,
                         testing::Values(GEMS_F32, GEMS_F64, GEMS_C64),
                         [](const auto &info) {
                           return describe(info.param).name;
                         });

TEST(EmulatedGpu, LookBackFinishesOnAnyNumberOfMultiprocessors) {
  if (onGpu())
    GTEST_SKIP() << "only the emulator can change its size";
  for (int64_t multiprocessors : {1, 3, 132}) {
    Handle other(EmulatorOptions{multiprocessors, 99 * 1024, seed()});
    for (const Shape &sizes : {Shape{1, 600001, 1}, {1, 40001, 16}}) {
      CumprodOperands operands = dense(GEMS_F32, sizes, {1});
      expectRight(CumprodCall(other, operands), factorsFor(operands));
    }
  }
}

} // namespace
} // namespace gems::test
