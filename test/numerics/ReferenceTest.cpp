// The judges themselves: they must pass what is right and fail what is not.

#include "Boundaries.h"
#include "CumprodHarness.h"
#include "SvdHarness.h"

namespace gems::test {
namespace {

TEST(Reference, HalfTypesRoundToNearestEven) {
  for (gems_dtype dtype : {GEMS_F16, GEMS_BF16}) {
    auto valueOf = [&](uint16_t bits) {
      return loadElement(dtype, reinterpret_cast<std::byte *>(&bits)).real();
    };
    uint16_t bits = 0;
    for (; std::isfinite(valueOf(bits + 1)); ++bits) {
      long double low = valueOf(bits), high = valueOf(bits + 1);
      ASSERT_EQ(roundTo(dtype, -low).real(), -low);
      ASSERT_EQ(roundTo(dtype, (low + high) / 2).real(), bits % 2 ? high : low);
    }
    EXPECT_EQ(valueOf(bits), describe(dtype).huge);
    EXPECT_EQ(roundTo(dtype, 2 * describe(dtype).huge).real(), INFINITY);
  }
}

TEST(Reference, ExactSingularValuesAgreeWithLapack) {
  for (gems_dtype dtype : floatingTypes)
    for (const Shape &shape : {Shape{1, 1}, {2, 2}, {5, 9}, {40, 31}}) {
      Batch batch = drawFamilies(dtype, shape[0], shape[1]);
      int64_t k = std::min(shape[0], shape[1]);
      Array s(GEMS_F64, {familyCount(), k});
      for (int64_t matrix = 0; matrix < familyCount(); ++matrix) {
        std::vector<double> values = lapackValues(batch.a, matrix);
        for (int64_t i = 0; i < k; ++i)
          s.set(matrix * k + i, values[i]);
        // The tolerance is for LAPACK's error, as the next test shows.
        EXPECT_LE(measureSvd({batch.a, {}, s, {}}, matrix).values->error, 2e-14)
            << str(batch.a.placement()) << " " << batch.names[matrix];
      }
    }
}

/// A = U diag(k, ..., 1) Vh with no rounding. U is a part of a Hadamard matrix,
/// and so is Vh, times i if complex. Both sides are powers of four.
Factorization makeExactSvd(gems_dtype dtype, int64_t m, int64_t k) {
  auto hadamard = [](int64_t i, int64_t j, int64_t size) {
    return (__builtin_parityll(i & j) ? -1 : 1) / std::sqrt(size);
  };
  Wide phase = isComplex(dtype) ? Wide(0, 1) : 1;
  Factorization svd{Array(dtype, {1, m, k}), Array(dtype, {1, m, k}),
                    Array(realType(dtype), {1, k}), Array(dtype, {1, k, k})};
  std::vector<double> byPattern(k);
  for (int64_t l = 0; l < k; ++l) {
    svd.s.set(l, k - l);
    for (int64_t j = 0; j < k; ++j) {
      svd.vh.set(l * k + j, phase * Wide(hadamard(l, j, k)));
      byPattern[j] += (k - l) * hadamard(l, j, k * m);
    }
  }
  for (int64_t i = 0; i < m; ++i)
    for (int64_t j = 0; j < k; ++j) {
      svd.u.set(i * k + j, hadamard(i, j, m));
      svd.a.set(i * k + j, phase * Wide(byPattern[i % k ^ j]));
    }
  return svd;
}

TEST(Reference, SvdCheckIsFarMoreExactThanTheType) {
  for (gems_dtype dtype : {GEMS_F32, GEMS_F64, GEMS_C64, GEMS_C128})
    for (int64_t m : {64, 1024}) {
      SvdErrors errors = measureSvd(makeExactSvd(dtype, m, 64), 0);
      EXPECT_LE(errors.ratio(), 0.01)
          << describe(dtype).name << " " << errors.str();
    }
}

TEST(Reference, SvdCheckSeesEveryPartOfALargeMatrixWithinItsBudget) {
  int64_t m = 16384, k = 64;
  Factorization svd = makeExactSvd(GEMS_F64, m, k);
  EXPECT_EQ(measureSvd(svd, 0, 1).ratio(), 0);
  for (int64_t index : spread(m * k, 6)) {
    Wide kept = svd.u.get(index);
    svd.u.set(index, kept + Wide(1e-9));
    SvdErrors errors = measureSvd(svd, 0, 1);
    EXPECT_GT(errors.left->ratio(), 1) << index;
    EXPECT_GT(errors.residual->ratio(), 1) << index;
    svd.u.set(index, kept);
  }
}

TEST(Reference, QuickValuesNeverDecideACloseVerdict) {
  Array period(GEMS_F64, {2, 2, 3});
  for (int64_t i = 0; i < period.count(); ++i)
    period.set(i, i == 0 ? 3 : i == 4 ? 2 : i == 6 ? 7 : 0);
  int calls = 0;
  RepeatedValues values(period, [&](const Array &tall) {
    ++calls;
    EXPECT_EQ(tall.sizes(), (Shape{3, 2}));
    return tall.get(0) == Wide(3) ? std::vector<double>{-5, 0, 1}
                                  : std::vector<double>();
  });
  EXPECT_NEAR(values.of(0)[0], 5, 1e-15);
  EXPECT_NEAR(values.of(4)[1], 1, 1e-15);
  EXPECT_EQ(calls, 1);
  EXPECT_NEAR(values.of(1)[0], 7, 1e-15);
  EXPECT_TRUE(values.settles(0.4));
  EXPECT_FALSE(values.settles(0.6));
  EXPECT_NEAR(values.of(0)[0], 3, 1e-15);
  EXPECT_TRUE(values.settles(2));
}

TEST(Reference, SvdCheckSeesEachKindOfError) {
  // A = U S Vh, with a quarter turn times i as U and a swap as Vh.
  auto make = [](const Shape &sizes, std::vector<Wide> elements) {
    Array array(sizes.size() == 1 ? GEMS_F32 : GEMS_C64, sizes);
    for (size_t i = 0; i < elements.size(); ++i)
      array.set(i, elements[i]);
    return array;
  };
  Wide i(0, 1);
  Factorization svd{make({2, 2}, {-2.0L * i, 0, 0, 3.0L * i}),
                    make({2, 2}, {0, -i, i, 0}), make({2}, {3, 2}),
                    make({2, 2}, {0, 1, 1, 0})};
  EXPECT_LE(measureSvd(svd, 0).ratio(), 1e-6);
  auto spoiled = [&](const Array &part, int64_t index, Wide value) {
    Wide kept = part.get(index);
    part.set(index, value);
    SvdErrors errors = measureSvd(svd, 0);
    part.set(index, kept);
    return errors;
  };
  EXPECT_GT(spoiled(svd.u, 0, 1e-5).left->ratio(), 1);
  EXPECT_GT(spoiled(svd.vh, 3, 1e-5).right->ratio(), 1);
  EXPECT_GT(spoiled(svd.s, 1, 2.0001).values->ratio(), 1);
  EXPECT_GT(spoiled(svd.u, 1, i).residual->ratio(), 1);
  EXPECT_GT(spoiled(svd.u, 0, NAN).left->ratio(), 1);
  EXPECT_FALSE(spoiled(svd.s, 1, 4).ordered);
}

TEST(Reference, CumprodCheckSeesOneWrongElementOfALongLine) {
  // Powers of two that leave even long double's range, and return.
  int64_t length = 600000;
  Array in(GEMS_F32, {length}), out(GEMS_F32, {length});
  for (int64_t i = 0; i < length; ++i) {
    in.set(i, i < length / 2 ? 2 : 0.5);
    out.set(i, std::ldexp(1.0, std::min(i + 1, length - i - 1)));
  }
  EXPECT_EQ(measureCumprod(in, out, {0}).ratio, 0);
  EXPECT_GT(measureCumprod(in, out, {0, true}).ratio, 1);
  EXPECT_GT(measureCumprod(in, out, {0, false, true}).ratio, 1);
  for (long double wrong :
       {2 + 40 * 0x1p-23L, 0.0L, -2.0L, 1 / 0.0L, 0 / 0.0L}) {
    out.set(length - 2, wrong);
    CumprodError error = measureCumprod(in, out, {0});
    EXPECT_GT(error.ratio, 1) << wrong;
    EXPECT_EQ(error.step, length - 2);
  }
}

TEST(Reference, SampledFactorsStayInformative) {
  int64_t length = 1 << 22;
  for (gems_dtype dtype : floatingTypes) {
    Array factors = factorsFor(dense(dtype, {length}, {0}));
    Wide product = 1;
    for (int64_t i = 0; i < length; ++i)
      product *= factors.get(i);
    EXPECT_LT(std::abs(std::log(std::abs(product))), 8) << describe(dtype).name;
    EXPECT_NE(std::abs(product), 1) << describe(dtype).name;
  }
}

TEST(Reference, BoundariesAreFound) {
  auto labelsAt = [](int64_t x) {
    return Labels{x <= 4 ? "a" : x <= 1000 ? "b" : x <= 1024 ? "c" : "d"};
  };
  EXPECT_EQ(findBoundaries(1, 5000, labelsAt),
            (std::vector<int64_t>{4, 1000, 1024}));
}

} // namespace
} // namespace gems::test
