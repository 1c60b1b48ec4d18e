// The calls that need no plan, on the emulator.
#include "Mock.h"

#include <cmath>
#include <thread>

namespace gems::test {
namespace {

using Floats = std::vector<float>;

class NoPlan : public testing::Test {
protected:
  Floats scan(const Layout &Input, int64_t Dim,
              const CumprodOptions &Options = {}) {
    Floats Out(Input.elements());
    cumprod(Device, {Factors, Input}, {Out.data(), Input.shape()}, Dim, nullptr,
            Options);
    return Out;
  }

  const float Factors[4] = {2, 3, 5, 7};
  MockModule Module;
  Handle Device{GEMS_TARGET_CPU};
};

TEST_F(NoPlan, TellsEveryCumprodRequestApart) {
  Layout Square(GEMS_F32, {2, 2});
  for (int Round = 0; Round < 2; ++Round) {
    EXPECT_EQ(scan(Square, 1), Floats({2, 6, 5, 35}));
    EXPECT_EQ(scan(Square, 0), Floats({2, 3, 10, 21}));
    EXPECT_EQ(scan({GEMS_F32, {2, 2}, {1, 2}}, 1), Floats({2, 10, 3, 21}));
    EXPECT_EQ(scan({GEMS_F32, {1, 4}}, 1), Floats({2, 6, 30, 210}));
    EXPECT_EQ(scan(Square, 1, {true, false, ""}), Floats({1, 2, 1, 5}));
    EXPECT_EQ(scan(Square, 1, {false, true, ""}), Floats({6, 3, 35, 7}));
    EXPECT_FAILURE(GEMS_NOT_SUPPORTED,
                   "entry: ", scan(Square, 1, {false, false, "none"}));
    int64_t Integers[4];
    cumprod(Device, {Factors, Square}, {Integers, {2, 2}}, 1);
    EXPECT_EQ(Sizes(Integers, Integers + 4), Sizes({2, 6, 5, 35}));
  }
}

TEST_F(NoPlan, TellsEverySvdRequestApart) {
  using Complex = std::complex<double>;
  const Complex A[] = {{0, 3}, 4};
  Complex U[2], V;
  double S = 0;
  int32_t Info = -1;
  svd(Device, {A, {2, 1}}, {}, {&S, {1}}, {});
  EXPECT_DOUBLE_EQ(S, 5);
  for (bool Conjugate : {false, true}) {
    SvdOptions Options;
    Options.ConjugateInput = Conjugate;
    svd(Device, {A, {2, 1}}, {U, {2, 1}}, {&S, {1}}, {&V, {1, 1}},
        {&Info, Layout(GEMS_I32, {})}, nullptr, Options);
    EXPECT_NEAR((U[0] * S * V).imag(), Conjugate ? -3 : 3, 1e-14);
    EXPECT_EQ(Info, GEMS_SVD_CONVERGED);
  }
}

TEST_F(NoPlan, RefusesBadRequests) {
  float S[2];
  EXPECT_REFUSED("s: is f32[1], but a of f32[2, 2] needs f32[2]",
                 svd(Device, {Factors, {2, 2}}, {}, {S, {1}}, {}));
  EXPECT_REFUSED("a: the layout is null", svd(Device, {}, {}, {S, {2}}, {}));
  EXPECT_REFUSED("output: the layout is null",
                 cumprod(Device, {S, {2}}, {}, 0));
  gems_layout Deep{GEMS_F32, 1000, {}, {}};
  EXPECT_REFUSED("input: ", cumprod(Device, {S, Deep}, {S, Deep}, 0));
  EXPECT_REFUSED(
      "handle: is null",
      check(gems_cumprod(nullptr, nullptr, nullptr, 0, nullptr, nullptr)));
}

TEST_F(NoPlan, PlansOnceUntilAModuleIsLoaded) {
  static int Plans, Runs;
  Plans = Runs = 0;
  gems_entry &Entry = Module.add("cumprod", "mock",
                                 {input(GEMS_F32, 4), output(GEMS_F32, 4),
                                  scalar(GEMS_BOOL), scalar(GEMS_BOOL)});
  Entry.workspace = [](const int64_t *, const gems_device_limits *) {
    ++Plans;
    return int64_t(8);
  };
  Entry.run = [](const int64_t *, const gems_device_limits *, void *,
                 gems_launcher *) {
    ++Runs;
    return 0;
  };
  Layout Line(GEMS_F32, {4});
  scan(Line, 0);
  Module.loadInto(Device);
  scan(Line, 0);
  scan(Line, 0);
  EXPECT_EQ(Plans, 1);
  EXPECT_EQ(Runs, 2);

  // It doesn't grow without bound.
  for (int64_t Length = 5; Length < 1100; ++Length)
    scan({GEMS_F32, {Length}, {0}}, 0);
  Plans = 0;
  scan(Line, 0);
  EXPECT_EQ(Plans, 1);
}

TEST_F(NoPlan, ServesManyThreads) {
  std::vector<std::thread> Threads;
  for (int Thread = 0; Thread < 4; ++Thread)
    Threads.emplace_back([&] {
      for (int Length = 1; Length < 20; ++Length)
        EXPECT_EQ(scan({GEMS_F32, {Length}, {0}}, 0).back(),
                  std::ldexp(1.0F, Length));
    });
  for (std::thread &Thread : Threads)
    Thread.join();
}

} // namespace
} // namespace gems::test
