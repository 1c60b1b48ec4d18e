// The planners that take a function's name, with mock and built-in functions.
#include "Strided.h"

#include <cmath>

namespace gems::test {
namespace {

using Ints = View<int32_t>;

Layout i32(const Sizes &Shape) { return {GEMS_I32, Shape}; }

/// Y is the running maximum of X plus Shift. Sum, which is one element long and
/// may be absent, is increased by the sum of the line.
void cummax(const Ints &X, const Ints &Y, const Ints &Sum, int64_t Shift,
            size_t Dim) {
  forEachIndex(Y.Shape, [&](Sizes Index) {
    if (Index[Dim] != 0)
      return;
    int32_t *Total = Sum.Data ? &Sum[Index] : nullptr;
    for (int32_t Most = INT32_MIN; Index[Dim] < Y.Shape[Dim]; ++Index[Dim]) {
      Most = std::max(Most, X[Index]);
      Y[Index] = static_cast<int32_t>(Most + Shift);
      if (Total)
        *Total += X[Index];
    }
  });
}

/// Transposes each matrix, and increases Corner, unless it is absent, by the
/// matrix's first element.
void transpose(const Ints &A, const Ints &T, const Ints &Corner) {
  forEachIndex(T.Shape, [&](Sizes Index) {
    int32_t &Target = T[Index];
    std::iter_swap(Index.end() - 1, Index.end() - 2);
    Target = A[Index];
    if (Corner.Data && Index.back() + Index[Index.size() - 2] == 0)
      Corner[{Index.begin(), Index.end() - 2}] += Target;
  });
}

/// The rank of the mock functions, and what the latest call gave them.
int Rank;
Sizes Seen;

class Folding : public testing::Test {
protected:
  void define(int EntryRank) {
    Rank = EntryRank;
    Device = Handle(GEMS_TARGET_CPU);
    Module = {};
    gems_parameter In = input(GEMS_I32, Rank), Out{GEMS_I32, Rank, GEMS_RESULT};
    gems_entry &Scan = Module.add(
        "cummax", "scan", {scalar(GEMS_I32), In, output(GEMS_I32, Rank), Out});
    Scan.accepts = Accepts;
    Scan.run = [](const int64_t *Words, const gems_device_limits *, void *,
                  gems_launcher *) {
      int64_t Shift = *Words++;
      Ints X = Ints::take(Words, Rank), Sum = Ints::take(Words, Rank);
      cummax(X, Ints::take(Words, Rank), Sum, Shift, Rank - 1);
      Seen = X.Shape;
      return 0;
    };
    if (Rank >= 2)
      Module.add("transpose", "t", {In, output(GEMS_I32, Rank - 2), Out}).run =
          [](const int64_t *Words, const gems_device_limits *, void *,
             gems_launcher *) {
            Ints A = Ints::take(Words, Rank);
            Ints Corner = Ints::take(Words, Rank - 2);
            transpose(A, Ints::take(Words, Rank), Corner);
            return 0;
          };
    Module.add("cast", "copy", {input(GEMS_I32, 6), output(GEMS_I32, 6)}).run =
        [](const int64_t *Words, const gems_device_limits *, void *,
           gems_launcher *) {
          Ints From = Ints::take(Words, 6), To = Ints::take(Words, 6);
          forEachIndex(To.Shape, [&](const Sizes &I) { To[I] = From[I]; });
          return 0;
        };
    Module.loadInto(Device);
  }

  AxisPlan planScan(const Layout &X, const Layout &Y, int64_t Dim,
                    const Layout &Sum = Layout::absent()) {
    return {Device, "cummax", {Layout::scalar(GEMS_I32), X, Sum, Y}, Dim};
  }

  int64_t draw(int64_t Count) { return static_cast<int64_t>(Random() % Count); }
  Sizes drawShape(int64_t Length) {
    Sizes Shape(Length);
    for (int64_t &Size : Shape)
      Size = 1 + draw(3);
    return Shape;
  }

  decltype(gems_entry::accepts) Accepts =
      [](const int64_t *, const gems_device_limits *) { return 1; };
  MockModule Module;
  Handle Device{GEMS_TARGET_CPU};
  std::mt19937 Random{1};
};

TEST_F(Folding, RunsAlongAnyAxisOfRandomLayouts) {
  for (int EntryRank = 1; EntryRank <= 5; ++EntryRank) {
    define(EntryRank);
    for (int Trial = 0; Trial < 100 && !HasFailure(); ++Trial) {
      SCOPED_TRACE(100 * EntryRank + Trial);
      Sizes Shape = drawShape(1 + draw(7)), Short = Shape;
      auto Length = static_cast<int64_t>(Shape.size());
      int64_t Dim = draw(Length);
      int64_t Batch = Dim > 0 ? draw(Shape[0] + 2) - 1 : GEMS_PLANNED_BATCH;
      Short[Dim] = 1;
      Tensor<int32_t> X(GEMS_I32, Shape, Random), Y(GEMS_I32, Shape, Random),
          Sum(GEMS_I32, Short, Random), RightY = Y, RightSum = Sum;
      if (draw(4) == 0)
        X.Form.strides[draw(Length)] = 0;
      bool HasSum = draw(3) != 0;
      cummax(X.view(), RightY.view().firstOf(Batch),
             HasSum ? RightSum.view() : Ints{}, -7, Dim);

      AxisPlan Plan = planScan(X.Form, Y.Form, Dim - Length * draw(2),
                               HasSum ? Sum.Form : Layout::absent());
      Plan.execute({integerValue(-7), tensorValue(X.data()),
                    tensorValue(HasSum ? Sum.data() : nullptr),
                    tensorValue(Y.data())},
                   Buffer(Device, Plan.workspaceBytes()), nullptr, Batch);
      EXPECT_EQ(Y.Storage, RightY.Storage);
      EXPECT_EQ(Sum.Storage, RightSum.Storage);
    }
  }
}

TEST_F(Folding, RunsOverAnyBatchOfRandomLayouts) {
  for (int EntryRank = 2; EntryRank <= 5; ++EntryRank) {
    define(EntryRank);
    for (int Trial = 0; Trial < 100 && !HasFailure(); ++Trial) {
      SCOPED_TRACE(100 * EntryRank + Trial);
      Sizes Shape = drawShape(2 + draw(6)), Turned = Shape;
      Sizes Outer(Shape.begin(), Shape.end() - 2);
      std::iter_swap(Turned.end() - 1, Turned.end() - 2);
      int64_t Batch =
          Outer.empty() ? GEMS_PLANNED_BATCH : draw(Outer[0] + 2) - 1;
      Tensor<int32_t> A(GEMS_I32, Shape, Random), T(GEMS_I32, Turned, Random),
          Corner(GEMS_I32, Outer, Random), RightT = T, RightCorner = Corner;
      bool HasCorner = draw(3) != 0;
      transpose(A.view(), RightT.view().firstOf(Batch),
                HasCorner ? RightCorner.view() : Ints{});
      // A tensor of rank 0 has no size to be zero.
      if (!HasCorner && EntryRank == 2) {
        EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "absent",
                       MatricesPlan(Device, "transpose",
                                    {A.Form, Layout::absent(), T.Form}));
        continue;
      }

      MatricesPlan Plan(
          Device, "transpose",
          {A.Form, HasCorner ? Corner.Form : Layout::absent(), T.Form});
      Plan.execute({tensorValue(A.data()),
                    tensorValue(HasCorner ? Corner.data() : nullptr),
                    tensorValue(T.data())},
                   Buffer(Device, Plan.workspaceBytes()), nullptr, Batch);
      EXPECT_EQ(T.Storage, RightT.Storage);
      EXPECT_EQ(Corner.Storage, RightCorner.Storage);
    }
  }
}

TEST_F(Folding, CopiesOnlyWhatDoesNotFold) {
  Layout Dense = i32({4, 4, 4, 4});
  Layout Reversed(GEMS_I32, {4, 4, 4, 4}, {1, 4, 16, 64});
  define(3);
  for (int64_t Dim = 0; Dim < 4; ++Dim) {
    EXPECT_EQ(planScan(Dense, Dense, Dim).workspaceBytes(), 0);
    EXPECT_EQ(planScan(Reversed, Dense, Dim).workspaceBytes(), Dense.bytes());
    EXPECT_EQ(planScan(Dense, Reversed, Dim).workspaceBytes(), Dense.bytes());
  }
  define(2);
  EXPECT_EQ(planScan(Dense, Dense, 0).workspaceBytes(), 0);
  EXPECT_EQ(planScan(Dense, Dense, 1).workspaceBytes(), 2 * Dense.bytes());
  EXPECT_EQ(planScan(Dense, Dense, 3).workspaceBytes(), 0);
}

TEST_F(Folding, KeepsTheStaticSizesOfAFunction) {
  Accepts = [](const int64_t *Words, const gems_device_limits *) -> int32_t {
    return Words[2] == 2 && Words[3] == 3;
  };
  define(3);
  int32_t X[24] = {}, Y[24];
  std::vector<Value> Values = {integerValue(0), tensorValue(X),
                               tensorValue(nullptr), tensorValue(Y)};
  AxisPlan Plan = planScan(i32({2, 3, 4}), i32({2, 3, 4}), 2);
  Plan.execute(Values, {}, nullptr, 2);
  EXPECT_EQ(Seen, Sizes({2, 3, 4}));
  EXPECT_REFUSED("batch: the function was compiled for a static batch of 2",
                 Plan.execute(Values, {}, nullptr, 1));
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "accepts cummax(i32, i32[3, 3, 4]",
                 planScan(i32({3, 3, 4}), i32({3, 3, 4}), 2));
}

TEST_F(Folding, TakesEmptyTensorsAndThoseOfRankZero) {
  define(2);
  planScan(i32({3, 0}), i32({3, 0}), 0)
      .execute({integerValue(0), tensorValue(nullptr), tensorValue(nullptr),
                tensorValue(nullptr)},
               {});
  int32_t X = 5, Y = 0;
  planScan(i32({}), i32({}), -1)
      .execute({integerValue(1), tensorValue(&X), tensorValue(nullptr),
                tensorValue(&Y)},
               {});
  EXPECT_EQ(Y, 6);
}

TEST_F(Folding, RefusesBadRequests) {
  define(1);
  Layout X = i32({4, 3}), None = Layout::absent();
  constexpr gems_status Unserved = GEMS_NOT_SUPPORTED;
  EXPECT_REFUSED("dim: 2 is out of range", planScan(X, X, 2));
  EXPECT_REFUSED("argument 3: is i32[5, 3], which differs from i32[4, 3] "
                 "outside dimension 1",
                 planScan(X, i32({5, 3}), 1));
  EXPECT_REFUSED("argument 3: is i32[4]", planScan(X, i32({4}), 1));
  EXPECT_REFUSED("layouts: has no tensor", planScan(None, None, 0));
  EXPECT_FAILURE(Unserved, "cummax(i32, i32[4, 3], absent, f32[4, 3])",
                 planScan(X, {GEMS_F32, {4, 3}}, 1));
  EXPECT_FAILURE(Unserved, "named 'cummin'",
                 AxisPlan(Device, "cummin", {X}, 0));
  EXPECT_FAILURE(Unserved, "called 65537 times",
                 planScan(i32({65537, 2}), i32({65537, 2}), 1));

  define(3);
  auto Plan = [&](const std::vector<Layout> &Layouts) {
    MatricesPlan(Device, "transpose", Layouts);
  };
  EXPECT_REFUSED("argument 0: matrices need at least 2",
                 Plan({i32({4}), None, X}));
  EXPECT_REFUSED("argument 1: is i32[6], which does not start with the batch",
                 Plan({i32({5, 4, 3}), i32({6}), i32({5, 3, 4})}));
  EXPECT_FAILURE(Unserved, "after a batch", Plan({X, i32({4}), X}));
  EXPECT_FAILURE(Unserved, "after a batch", Plan({X, X}));
}

TEST_F(Folding, ServesTheBuiltInScans) {
  // Two lines along the middle dimension, for each of two indices of the first.
  const float X[] = {2, 1, 3, 0, 5, 4, 1, 2, 1, 2, 1, 2}, One = 1;
  float Mantissa[12];
  int64_t Exponent[12];
  std::vector<float> Gradient(12);
  Layout Reals(GEMS_F32, {2, 3, 2}), Exponents(GEMS_I64, {2, 3, 2});
  Layout Ones(GEMS_F32, {2, 3, 2}, {0, 0, 0}), Flag = Layout::scalar(GEMS_BOOL);
  AxisPlan Split(Device, "cumprod_split", {Reals, Reals, Exponents, Flag, Flag},
                 1);
  Split.execute({tensorValue(X), tensorValue(Mantissa), tensorValue(Exponent),
                 integerValue(1), integerValue(0)},
                Buffer(Device, Split.workspaceBytes()));
  EXPECT_EQ(std::ldexp(Mantissa[4], static_cast<int>(Exponent[4])), 6);
  AxisPlan Backward(Device, "cumprod_backward",
                    {Reals, Ones, Reals, Flag, Flag}, -2);
  Backward.execute({tensorValue(X), tensorValue(&One),
                    tensorValue(Gradient.data()), integerValue(0),
                    integerValue(0)},
                   Buffer(Device, Backward.workspaceBytes()));
  EXPECT_EQ(Gradient,
            (std::vector<float>{19, 1, 12, 5, 6, 0, 3, 7, 2, 6, 1, 4}));
}

TEST_F(Folding, ServesTheBuiltInSvdAsItsOwnPlanDoes) {
  const double A[] = {3, 4, 5, 12, 8, 15, 7, 24};
  std::vector<double> ByName(4), Own(4);
  Layout Columns(GEMS_F64, {2, 2, 2, 1}, {2, 4, 1, 1}), S(GEMS_F64, {2, 2, 1});
  MatricesPlan Named(Device, "svdvals",
                     {Columns, S, Layout::absent(), Layout::scalar(GEMS_F64),
                      Layout::scalar(GEMS_I32)});
  Named.execute({tensorValue(A), tensorValue(ByName.data()),
                 tensorValue(nullptr), realValue(0), integerValue(0)},
                Buffer(Device, Named.workspaceBytes()));
  const Plan Svd = SvdPlan(Device, Columns, std::nullopt, S, std::nullopt);
  Svd.execute({tensorValue(A), tensorValue(nullptr), tensorValue(Own.data()),
               tensorValue(nullptr), tensorValue(nullptr)},
              Buffer(Device, Svd.workspaceBytes()));
  EXPECT_EQ(Named.label(), Svd.label());
  EXPECT_EQ(ByName, Own);
  EXPECT_DOUBLE_EQ(Own[1], 17);
}

} // namespace
} // namespace gems::test
