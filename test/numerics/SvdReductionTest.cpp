// The reductions of large matrices, which Forced.cmake brings to small ones.

#include "SvdHarness.h"

#include <filesystem>

namespace gems::test {
namespace {

Handle open(gems_dtype dtype, EmulatorOptions options) {
  Handle on =
      onGpu() ? Handle(GEMS_TARGET_CUDA, GEMS_CURRENT_DEVICE, options.SlowF64)
              : Handle(options);
  on.loadModule(std::filesystem::canonical("/proc/self/exe").parent_path() /
                concat("../lib/libgems-forced-", describe(dtype).name,
                       onGpu() ? "-cuda.so" : "-cpu.so"));
  return on;
}

// With few multiprocessors the rows overflow, and with many the sums are
// relayed.
TEST(SvdOneStage, EveryCountOfSlotsInAnyOrder) {
  const Array a = drawNormal(GEMS_C128, {1, 152, 150}).a;
  const SvdOptions options = forcing("svd_one_warp_forced");
  auto runWith = [&](int multiprocessors, uint64_t order) {
    return runSvd(a, Job::Thin, options,
                  open(GEMS_C128, {multiprocessors, 99 * 1024, order}));
  };
  expectAccurate(runWith(2, seed()));
  const SvdResult result = runWith(19, seed());
  expectAccurate(result);
  EXPECT_TRUE(sameBits(result, runWith(19, seed() + 1)));
}

// With few multiprocessors, a panel overflows the registers, a block serves
// several stations of the chase, and matrices wait their turn.
TEST(SvdBand, AnyCountOfMultiprocessorsInAnyOrder) {
  const SvdOptions options = forcing("svd_band_forced");
  for (gems_dtype dtype : {GEMS_F32, GEMS_C128})
    for (int multiprocessors : {1, 2, 7}) {
      const Batch batch = drawFamilies(dtype, 29, 18, 3);
      auto runWith = [&](uint64_t order) {
        return runSvd(batch.a, Job::Full, options,
                      open(dtype, {multiprocessors, 99 * 1024, order}));
      };
      const SvdResult result = runWith(seed());
      expectAccurate(result, batch.names);
      EXPECT_TRUE(sameBits(result, runWith(seed() + 1)));
    }
}

// A panel comes from its Gram matrix up to some condition number, which these
// pass on their way. Columns of one size make the sums drift.
TEST(SvdBand, PanelsOnEitherSideOfTheGuard) {
  const int64_t m = 29, n = 19, count = 16;
  for (gems_dtype dtype : {GEMS_F32, GEMS_C128}) {
    Array a = drawNormal(dtype, {count, m, n}).a;
    for (int64_t i = 0; i < a.count(); ++i) {
      const int64_t matrix = i / n / m, row = i / n % m, column = i % n;
      const Wide own = row == column ? 3 : a.get(i).real() < 0 ? -0.26 : 0.26;
      a.set(i, Wide(std::exp2(3.0 - matrix)) * own + Wide(0.78));
    }
    expectAccurate(runSvd(a, Job::Thin, forcing("svd_band_forced"),
                          open(dtype, {2, 99 * 1024, seed()})));
  }
}

// Its Gram matrices, solver and second stage's reflectors are all in f32.
TEST(SvdBand, FamiliesWhereF64IsSlow) {
  for (gems_dtype dtype : {GEMS_F32, GEMS_C64}) {
    const Batch batch = drawFamilies(dtype, 61, 43);
    expectAccurate(runSvd(batch.a, Job::Thin, forcing("svd_single_band_forced"),
                          open(dtype, {2, 99 * 1024, seed(), 86, true})),
                   batch.names);
  }
}

// The emulator's sizes take two panels a side, and two chains of stations in
// c64. Its shared memory holds one window of f64.
TEST(SvdBand, FullWidthOnRandomConstantAndBandedMatrices) {
  const int64_t n = onGpu() ? 533 : 131, m = n + 9;
  for (gems_dtype dtype : {GEMS_F64, GEMS_C64}) {
    const Wide entry =
        describe(dtype).kind == 'c' ? Wide(0.468, 0.624) : Wide(0.78);
    Array a = drawNormal(dtype, {4, m, n}).a;
    for (int64_t i = 0; i < m * n; ++i) {
      const int64_t row = i / n, column = i % n;
      a.set(m * n + i, entry);
      a.set(2 * m * n + i, row == (column + 1) % n ? entry : 0);
      a.set(3 * m * n + i, row == column       ? 0.78
                           : row == column + 1 ? -entry
                                               : 0);
    }
    expectAccurate(runSvd(a, Job::Thin, forcing("svd_wide_band_forced"),
                          open(dtype, {2, 99 * 1024, seed()})),
                   {"random", "constant", "circulant", "Toeplitz"});
  }
}

} // namespace
} // namespace gems::test
