// The leading triplets of the matrix families: exact, and within a tolerance.

#include "Dense.h"
#include "SvdHarness.h"
#include "support/Parallel.h"

namespace gems::test {
namespace {

class Leading : public testing::TestWithParam<gems_dtype> {
protected:
  SvdOperands place(const Array &a, int64_t rank, gems_dtype result) {
    const int64_t count = a.size(0);
    SvdOperands operands(randomPlacement(a.dtype(), a.sizes(), random),
                         Job::Thin);
    operands.u = randomPlacement(result, {count, a.size(1), rank}, random);
    operands.s = randomPlacement(realType(result), {count, rank}, random);
    operands.v = randomPlacement(result, {count, rank, a.size(2)}, random);
    return operands;
  }

  /// One matrix whose values fall as 1 / i, so that iteration finds them.
  Array drawEasy(int64_t m, int64_t n) const {
    MatrixSampler sampler(GetParam(), m, n, Random(seed()));
    ComplexMatrix matrix = sampler.normal();
    for (int64_t j = 0; j < n; ++j)
      for (int64_t i = 0; i < m; ++i)
        matrix(i, j) /= 1.0 + double(j);
    const Array a(GetParam(), {1, m, n});
    storeMatrix(a, 0, matrix);
    return a;
  }

  Random random{seed(), static_cast<uint64_t>(GetParam())};
};

/// U · diag(S).
Dense getScaledU(const SvdResult &result, int64_t b) {
  Dense scaled(result.u, b);
  for (int64_t j = 0; j < scaled.columns; ++j)
    for (int64_t i = 0; i < scaled.rows; ++i)
      scaled(i, j) *= result.s.get(b * scaled.columns + j).real();
  return scaled;
}

/// Of A − U · diag(S) · Vᴴ, in this unit.
double getSpectralError(const SvdResult &result, int64_t b, long double unit) {
  const Dense rest(result.a, b);
  const Dense product = multiply(getScaledU(result, b), Dense(result.vh, b));
  ComplexMatrix error(rest.rows, rest.columns);
  for (size_t i = 0; i < error.elements.size(); ++i)
    error.elements[i] = (rest.elements[i] - product.elements[i]) / unit;
  const Array stored(GEMS_C128, {rest.rows, rest.columns});
  storeMatrix(stored, 0, error);
  return lapackValues(stored, 0)[0];
}

void expectWithin(double tolerance, const SvdResult &result,
                  const std::vector<std::string> &names = {""}) {
  const int64_t m = result.a.size(1), n = result.a.size(2);
  const int64_t rank = result.s.size(1);
  const double bound =
      svdBound(result.s.dtype(), std::min(m, n), std::max(m, n));
  auto check = [&](int64_t b) {
    SCOPED_TRACE(concat(result.context, ", ", names[b], ", rank ", rank));
    EXPECT_EQ(result.info.get(b).real(), GEMS_SVD_CONVERGED);
    const SingularValues exact = exactValues(result.a, b);
    const long double unit = exact[0] > 0 ? exact[0] : 1;
    const long double next = exact[rank] / unit;
    for (int64_t j = 0; j < rank; ++j)
      EXPECT_LE(std::abs(result.s.get(b * rank + j).real() - exact[j]) / unit,
                tolerance * next + bound);
    for (const Array &factor : {result.u, result.vh})
      EXPECT_LE(factor ? getSkew(Dense(factor, b)) : 0, bound);
    if (result.u && result.vh)
      EXPECT_LE(getSpectralError(result, b, unit),
                (1 + tolerance) * next + bound);
  };
  parallelFor(result.a.size(0), 1, [&](int64_t begin, int64_t end) {
    for (int64_t b = begin; b < end; ++b)
      check(b);
  });
}

TEST_P(Leading, ExactOnTheFamilies) {
  // The half types give f32 here.
  const gems_dtype dtype = isHalf(GetParam()) ? GEMS_F32 : GetParam();
  const Shape square = onGpu() ? Shape{300, 270} : Shape{35, 33};
  for (const Shape &shape : {Shape{6, 9}, square, Shape{900, 66}}) {
    const int64_t m = shape[0], n = shape[1], k = std::min(m, n);
    const Batch batch =
        drawFamilies(GetParam(), m, n, onGpu() || k < 32 ? familyCount() : 4,
                     random.between(0, familyCount() - 1));
    SvdOptions options;
    options.Rank = random.between(1, k / 2);
    const SvdCall call(device(), place(batch.a, options.Rank, dtype), options);
    const SvdResult result = run(call, batch.a);
    expectWithin(0, result, batch.names);
    for (int64_t b = 0; b < batch.a.size(0); ++b) {
      const Dense a(batch.a, b), v = adjoint(Dense(result.vh, b));
      EXPECT_LE(distance(multiply(a, v), getScaledU(result, b)),
                svdBound(dtype, k, std::max(m, n)) * norm(a))
          << result.context << ", " << batch.names[b];
    }
  }
}

TEST_P(Leading, WithinTheToleranceOnTheFamilies) {
  // The emulator takes seconds for each, so it gets the geometric spectrum.
  const Batch batch =
      drawFamilies(GetParam(), 512, 515, onGpu() ? familyCount() : 1, 2);
  SvdOptions options;
  options.Rank = random.between(1, 32);
  options.LowRankTolerance = 1e-2;
  const SvdCall call(device(), place(batch.a, options.Rank, GetParam()),
                     options);
  EXPECT_NE(call.plan.label().find("lowrank"), std::string::npos);
  expectWithin(options.LowRankTolerance, run(call, batch.a), batch.names);
}

class LeadingForms : public Leading {};

TEST_P(LeadingForms, HaveTheSameTriplets) {
  const Array a = drawEasy(523, 512);
  SvdOptions options;
  options.Rank = 3;
  options.LowRankTolerance = 1e-3;
  SvdOperands operands = place(a, options.Rank, GetParam());
  options.ConjugateInput = true;
  const SvdResult usual = run(SvdCall(device(), operands, options), a, options);
  expectWithin(options.LowRankTolerance, usual);

  operands.u.reset();
  operands.v = Placement::rowMajor(GetParam(), {1, 512, options.Rank});
  options.RightFactor = GEMS_RIGHT_V;
  const SvdResult right = run(SvdCall(device(), operands, options), a, options);
  for (int64_t i = 0; i < usual.vh.count(); ++i)
    ASSERT_EQ(right.vh.get(i), usual.vh.get(i));
}

const auto nameType = [](const auto &info) {
  return gems_dtype_name(info.param);
};
INSTANTIATE_TEST_SUITE_P(, Leading, testing::ValuesIn(floatingTypes), nameType);
INSTANTIATE_TEST_SUITE_P(, LeadingForms, testing::Values(GEMS_BF16, GEMS_C64),
                         nameType);

TEST(LeadingRequests, NameWhatIsWrong) {
  auto refuses = [](int64_t rank, double tolerance) {
    SvdOptions options;
    options.Rank = rank;
    options.LowRankTolerance = tolerance;
    return refusal([&] {
      SvdPlan(device(), Layout(GEMS_F16, {4, 3}), std::nullopt,
              Layout(GEMS_F16, {3}), std::nullopt, std::nullopt, options);
    });
  };
  EXPECT_EQ(refuses(3, 1), "");
  EXPECT_EQ(refuses(2, 0), "s");
  EXPECT_EQ(refuses(-1, 0), "rank");
  EXPECT_EQ(refuses(4, 0), "rank");
  EXPECT_EQ(refuses(0, 0.1), "lowrank_tolerance");
  for (const double tolerance : {-0.1, 1.5, double{NAN}})
    EXPECT_EQ(refuses(3, tolerance), "lowrank_tolerance");
}

} // namespace
} // namespace gems::test
