// Modules that an earlier gems compiled, from frozen/format-1.mlir.
#include "CudaFixture.h"

#include <cmath>
#include <string_view>

namespace gems::test {
namespace {

template <typename Base>
class Frozen : public Base {
protected:
  void SetUp() override {
    if (std::string_view(HOST_TRIPLE).substr(0, 6) != "x86_64")
      GTEST_SKIP() << "the frozen modules are x86-64 code";
  }

  CallPlan planFactor(const Handle &Device) const {
    return {
        Device,
        "factor",
        {Matrices, Matrices, {GEMS_F32, {2, 2}}, Matrices, {GEMS_I32, {2}}}};
  }
  void factor(const CallPlan &Plan, void *Stream = nullptr) {
    Plan.execute({tensorValue(A), tensorValue(U), tensorValue(S),
                  tensorValue(Vh), tensorValue(Info)},
                 {}, Stream);
  }

  const Layout Matrices{GEMS_F32, {2, 2, 2}}, Rows{GEMS_F32, {3, 200}};
  const float A[2][2][2] = {{{3, 0}, {4, 5}}, {{0, -2}, {7, 0}}};
  float U[2][2][2] = {}, S[2][2] = {}, Vh[2][2][2] = {};
  int32_t Info[2] = {-1, -1};
  std::vector<float> X = std::vector<float>(600), Y = X;
};

class FrozenCpu : public Frozen<testing::Test> {
protected:
  void SetUp() override {
    Frozen::SetUp();
    if (!IsSkipped())
      Device.loadModule(FROZEN_FOLDER "/format-1-cpu.gems");
  }

  void expectFactors() const {
    const double Exact[2][2] = {{std::sqrt(45), std::sqrt(5)}, {7, 2}};
    for (int B = 0; B < 2; ++B) {
      EXPECT_EQ(Info[B], GEMS_SVD_CONVERGED);
      for (int I = 0; I < 2; ++I) {
        EXPECT_NEAR(S[B][I], Exact[B][I], 1e-5);
        for (int J = 0; J < 2; ++J)
          EXPECT_NEAR(U[B][I][0] * S[B][0] * Vh[B][0][J] +
                          U[B][I][1] * S[B][1] * Vh[B][1][J],
                      A[B][I][J], 1e-5);
      }
    }
  }

  /// Fills X with powers of two, and returns their products, which are exact.
  std::vector<float> drawFactors() {
    std::vector<float> Products(X.size());
    for (size_t I = 0; I < X.size(); ++I) {
      X[I] = std::ldexp(I % 7 == 0 ? -1.0F : 1.0F, static_cast<int>(I % 5) - 2);
      Products[I] = X[I] * (I % 200 == 0 ? 1 : Products[I - 1]);
    }
    return Products;
  }

  Handle Device{GEMS_TARGET_CPU};
};

TEST_F(FrozenCpu, FactorsMatrices) {
  factor(planFactor(Device));
  expectFactors();
}

TEST_F(FrozenCpu, ServesTheOrdinarySvd) {
  SvdPlan Plan(Device, Matrices, Matrices, {GEMS_F32, {2, 2}}, Matrices,
               Layout(GEMS_I32, {2}));
  EXPECT_EQ(Plan.label(), "factor_as_svd_thread2");
  Plan.execute(A, U, S, Vh, Info, {});
  expectFactors();
}

TEST_F(FrozenCpu, MultipliesWithEveryEntry) {
  std::vector<float> Products = drawFactors();
  std::vector<Layout> Layouts = Device.withResults("products", {Rows});
  std::vector<std::string> Labels =
      CallPlan(Device, "products", Layouts).candidates();
  EXPECT_EQ(Labels.size(), 4U);
  for (const std::string &Label : Labels) {
    Y.assign(Y.size(), 0);
    CallPlan(Device, "products", Layouts, Label)
        .execute({tensorValue(X.data()), tensorValue(Y.data())}, {});
    EXPECT_EQ(Y, Products) << Label;
  }
}

TEST_F(FrozenCpu, RunsUnderTheFoldingPlanners) {
  Layout Deep(GEMS_F32, {2, 1, 2, 2});
  MatricesPlan Batched(
      Device, "factor",
      {Deep, Deep, {GEMS_F32, {2, 1, 2}}, Deep, {GEMS_I32, {2, 1}}});
  std::vector<Value> Values = {tensorValue(A), tensorValue(U), tensorValue(S),
                               tensorValue(Vh), tensorValue(Info)};
  Batched.execute(Values, {}, nullptr, 1);
  EXPECT_EQ(Sizes(Info, Info + 2), Sizes({0, -1}));
  Batched.execute(Values, {});
  expectFactors();

  std::vector<float> Products = drawFactors();
  Layout Lines(GEMS_F32, {3, 200, 1});
  AxisPlan Along(Device, "products", {Lines, Lines}, 1);
  Values = {tensorValue(X.data()), tensorValue(Y.data())};
  EXPECT_REFUSED("static batch of 3", Along.execute(Values, {}, nullptr, 2));
  Along.execute(Values, {});
  EXPECT_EQ(Y, Products);
}

using FrozenCuda = Frozen<Cuda>;

TEST_F(FrozenCuda, LoadsAndLaunches) {
  Handle Device = open();
  Device.loadModule(FROZEN_FOLDER "/format-1-cuda.gems");
  int Stream = 0;
  const auto &Launch = Driver.Launch;
  factor(planFactor(Device), &Stream);
  EXPECT_NE(Driver.Images.back().find(".entry gems_factor_thread2"),
            std::string::npos);
  EXPECT_EQ(*Launch.Function, "gems_factor_thread2");
  EXPECT_EQ(Sizes({Launch.Grid, Launch.Block, Launch.SharedBytes}),
            Sizes({1, 128, 4608}));
  EXPECT_EQ(Launch.Stream, &Stream);

  cumprod(Device, {X.data(), Rows}, {Y.data(), Rows}, 1);
  EXPECT_EQ(*Launch.Function, "gems_products_as_cumprod_small256");
  EXPECT_EQ(Sizes({Launch.Grid, Launch.Block, Driver.Cluster}),
            Sizes({2, 64, 0}));
}

} // namespace
} // namespace gems::test
