// Polar factors and nearest rotations, on the matrix families and through the
// C++ API.

#include "Dense.h"
#include "SvdHarness.h"

#include <numeric>

namespace gems::test {
namespace {

Wide getTrace(const Dense &a) {
  Wide trace = 0;
  for (int64_t i = 0; i < a.rows; ++i)
    trace += a(i, i);
  return trace;
}

long double getDeterminant(Dense a) {
  Wide product = 1;
  for (int64_t j = 0; j < a.rows; ++j) {
    int64_t pivot = j;
    for (int64_t next = j; next < a.rows; ++next)
      pivot = std::abs(a(j, next)) > std::abs(a(j, pivot)) ? next : pivot;
    if (pivot != j)
      std::swap_ranges(a.column(j), a.column(j + 1), a.column(pivot));
    product *= pivot == j ? a(j, j) : -a(j, j);
    for (int64_t next = j + 1; next < a.rows && a(j, j) != Wide(0); ++next)
      addScaled(a.column(next), -a(j, next) / a(j, j), a.column(j), a.rows);
  }
  return product.real();
}

std::vector<Shape> getShapes() {
  std::vector<Shape> shapes{{2, 2}, {3, 3}, {7, 7}, {11, 4}, {5, 18}};
  if (onGpu())
    shapes.insert(shapes.end(), {{32, 32}, {70, 70}, {400, 50}, {40, 90}});
  return shapes;
}

DeviceArray makeOutput(gems_dtype dtype, const Shape &sizes, Random &random) {
  const DeviceArray output(device(), randomPlacement(dtype, sizes, random));
  poison(output);
  return output;
}

Tensor view(const DeviceArray &array) {
  return {array.data(), layoutOf(array.placement())};
}

class Polar : public testing::TestWithParam<gems_dtype> {
protected:
  /// Calls `body` with the families of each shape, placed at random.
  template <typename Body>
  void forEachBatch(Body body) {
    for (const Shape &shape : getShapes()) {
      Batch batch = drawFamilies(GetParam(), shape[0], shape[1]);
      batch.a =
          batch.a.copyTo(randomPlacement(GetParam(), batch.a.sizes(), random));
      SCOPED_TRACE(str(batch.a.placement()));
      bound = svdBound(GetParam(), std::min(shape[0], shape[1]),
                       std::max(shape[0], shape[1]));
      body(batch, upload(device(), batch.a), shape[0], shape[1]);
    }
  }

  Random random{seed(), static_cast<uint64_t>(GetParam())};
  double bound = 0;
};

TEST_P(Polar, FactorsTheFamilies) {
  forEachBatch(
      [&](const Batch &batch, const DeviceArray &a, int64_t m, int64_t n) {
        const int64_t count = batch.a.size(0);
        const DeviceArray u = makeOutput(GetParam(), {count, m, n}, random);
        const DeviceArray h = makeOutput(GetParam(), {count, n, n}, random);
        polar(device(), view(a), view(u), view(h));
        const Array us = collect(u), hs = collect(h);
        expectUnchanged(a, batch.a);
        for (int64_t b = 0; b < count; ++b) {
          SCOPED_TRACE(batch.names[b]);
          const Dense matrix(batch.a, b), unitary(us, b), hermitian(hs, b);
          EXPECT_LE(getSkew(unitary), 2 * bound);
          EXPECT_EQ(distance(hermitian, adjoint(hermitian)), 0);
          EXPECT_LE(distance(multiply(unitary, hermitian), matrix),
                    2 * bound * norm(matrix));
          // Only a semidefinite H has this trace.
          const std::vector<double> s = lapackValues(batch.a, b);
          EXPECT_LE(std::abs(getTrace(hermitian) -
                             std::accumulate(s.begin(), s.end(), 0.0L)),
                    2.0L * bound * s.size() * s[0]);
        }
      });
}

TEST_P(Polar, RotatesTheFamiliesOfASmallerBatch) {
  forEachBatch(
      [&](const Batch &batch, const DeviceArray &a, int64_t m, int64_t n) {
        const DeviceArray r = makeOutput(GetParam(), batch.a.sizes(), random);
        auto makePlan = [&] {
          return NearestRotationPlan(device(), layoutOf(a.placement()),
                                     layoutOf(r.placement()));
        };
        if (m != n || realType(GetParam()) != GetParam()) {
          EXPECT_THROW(makePlan(), Error);
          return;
        }
        const NearestRotationPlan plan = makePlan();
        const Buffer workspace(device(), plan.workspaceBytes());
        soil(workspace);
        const int64_t count = batch.a.size(0) - 1;
        plan.execute(a.data(), r.data(), nullptr, workspace, nullptr, count);
        const Array all = collect(r, count);
        for (int64_t b = 0; b < count; ++b) {
          SCOPED_TRACE(batch.names[b]);
          const Dense matrix(batch.a, b), rotation(all, b);
          EXPECT_LE(getSkew(rotation), 2 * bound);
          EXPECT_GT(getDeterminant(rotation), 0);
          // No other rotation has so large a trace with A.
          std::vector<double> s = lapackValues(batch.a, b);
          s.back() *= std::signbit(getDeterminant(matrix)) ? -1 : 1;
          EXPECT_LE(std::abs(getTrace(multiply(adjoint(rotation), matrix)) -
                             std::accumulate(s.begin(), s.end(), 0.0L)),
                    2.0L * bound * n * std::abs(s[0]));
        }
      });
}

INSTANTIATE_TEST_SUITE_P(, Polar, testing::ValuesIn(floatingTypes),
                         [](const auto &info) {
                           return gems_dtype_name(info.param);
                         });

TEST(PolarRequests, NameWhatIsWrong) {
  const Layout a(GEMS_F16, {4, 3}), h(GEMS_F16, {3, 3}), wide(GEMS_F32, {4, 3});
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, a, h); }), "");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, wide, std::nullopt); }), "");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, wide, h); }), "h");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), wide, a, h); }), "u");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, a, a); }), "h");
  EXPECT_EQ(refusal([&] { NearestRotationPlan(device(), h, a); }), "rotation");
}

} // namespace
} // namespace gems::test
