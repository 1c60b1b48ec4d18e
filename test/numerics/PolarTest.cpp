// Polar factors, nearest rotations, leading triplets and widened results, on
// the matrix families and through the C++ API.

#include "SvdHarness.h"
#include "support/Matrix.h"

#include <numeric>

namespace gems::test {
namespace {

using Dense = Matrix<Wide>;

Dense multiply(const Dense &a, const Dense &b) {
  Dense c(a.rows, b.columns);
  for (int64_t j = 0; j < b.columns; ++j)
    for (int64_t level = 0; level < a.columns; ++level)
      addScaled(c.column(j), b(level, j), a.column(level), a.rows);
  return c;
}

Dense adjoint(const Dense &a) {
  Dense b(a.columns, a.rows);
  for (int64_t j = 0; j < a.columns; ++j)
    for (int64_t i = 0; i < a.rows; ++i)
      b(j, i) = conjugate(a(i, j));
  return b;
}

long double norm(const Dense &a) {
  const Wide *all = a.elements.data();
  return std::sqrt(dot(all, all, a.elements.size()).real());
}

long double distance(Dense a, const Dense &b) {
  addScaled(a.elements.data(), Wide(-1), b.elements.data(), a.elements.size());
  return norm(a);
}

/// Of the columns, or the rows if it is wide. NaN gives infinity.
long double getSkew(const Dense &q) {
  const Dense gram =
      q.rows < q.columns ? multiply(q, adjoint(q)) : multiply(adjoint(q), q);
  long double most = 0;
  for (int64_t j = 0; j < gram.rows; ++j)
    for (int64_t i = 0; i < gram.rows; ++i) {
      const long double error = std::abs(gram(i, j) - Wide(i == j));
      most = error <= most ? most : std::isnan(error) ? INFINITY : error;
    }
  return most;
}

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

TEST_P(Polar, FindsLeadingTripletsOfTheFamilies) {
  // The half types give f32 here.
  const gems_dtype dtype =
      describe(GetParam()).bytes == 2 ? GEMS_F32 : GetParam();
  for (const Shape &shape :
       {Shape{6, 9}, onGpu() ? Shape{300, 270} : Shape{35, 33}}) {
    const int64_t m = shape[0], n = shape[1], k = std::min(m, n);
    const Batch batch =
        drawFamilies(GetParam(), m, n, onGpu() || k < 32 ? familyCount() : 4,
                     random.between(0, familyCount() - 1));
    const int64_t count = batch.a.size(0);
    SvdOptions options;
    const int64_t r = options.Rank = random.between(1, k / 2);
    const DeviceArray a = upload(device(), batch.a);
    const DeviceArray u = makeOutput(dtype, {count, m, r}, random);
    const DeviceArray s = makeOutput(realType(dtype), {count, r}, random);
    const DeviceArray vh = makeOutput(dtype, {count, r, n}, random);
    svd(device(), view(a), view(u), view(s), view(vh), {}, nullptr, options);
    const Array us = collect(u), values = collect(s), vhs = collect(vh);
    bound = svdBound(dtype, k, std::max(m, n));
    for (int64_t b = 0; b < count; ++b) {
      SCOPED_TRACE(concat(batch.names[b], ", ", m, "x", n, ", rank ", r));
      const Dense matrix(batch.a, b), v = adjoint(Dense(vhs, b));
      Dense scaled(us, b);
      EXPECT_LE(std::max(getSkew(scaled), getSkew(v)), bound);
      const std::vector<double> exact = lapackValues(batch.a, b);
      for (int64_t j = 0; j < r; ++j) {
        const long double value = values.get(b * r + j).real();
        EXPECT_LE(std::abs(value - exact[j]), bound * exact[0]);
        for (int64_t i = 0; i < m; ++i)
          scaled(i, j) *= value;
      }
      EXPECT_LE(distance(multiply(matrix, v), scaled), bound * norm(matrix));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Polar, testing::ValuesIn(floatingTypes),
                         [](const auto &info) {
                           return gems_dtype_name(info.param);
                         });

TEST(PolarRequests, NameWhatIsWrong) {
  auto refusal = [](const std::function<void()> &request) -> std::string {
    try {
      request();
    } catch (const Error &error) {
      const std::string message = error.what();
      return message.substr(0, message.find(':'));
    }
    return "";
  };
  const Layout a(GEMS_F16, {4, 3}), h(GEMS_F16, {3, 3}), wide(GEMS_F32, {4, 3});
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, a, h); }), "");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, wide, std::nullopt); }), "");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, wide, h); }), "h");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), wide, a, h); }), "u");
  EXPECT_EQ(refusal([&] { PolarPlan(device(), a, a, a); }), "h");
  EXPECT_EQ(refusal([&] { NearestRotationPlan(device(), h, a); }), "rotation");
  for (const int64_t rank : {-1, 2, 4}) {
    SvdOptions options;
    options.Rank = rank;
    EXPECT_EQ(refusal([&] {
                SvdPlan(device(), a, std::nullopt, Layout(GEMS_F16, {3}),
                        std::nullopt, std::nullopt, options);
              }),
              rank == 2 ? "s" : "rank");
  }
}

} // namespace
} // namespace gems::test
