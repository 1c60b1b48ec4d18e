// How svd and cumprod map onto entries. The entries here are plain host loops
// that record their arguments; the generated kernels have tests of their own.
#include "Strided.h"

#include <cmath>

namespace gems::test {
namespace {

template <typename In, typename Out>
void cumprod(View<In> From, View<Out> To, int64_t Dim, bool Exclusive,
             bool Reverse) {
  forEachIndex(To.Shape, [&](Sizes Index) {
    if (Index[Dim] != 0)
      return;
    uint64_t Product = 1;
    for (int64_t I = 0, Length = To.Shape[Dim]; I < Length; ++I) {
      Index[Dim] = Reverse ? Length - 1 - I : I;
      uint64_t Next = Product * From[Index];
      To[Index] = static_cast<Out>(Exclusive ? Product : Next);
      Product = Next;
    }
  });
}

/// No SVD, but each result tells which matrix it is from and where it belongs.
void tag(View<float> A, View<float> Result) {
  size_t BatchRank = A.Shape.size() - 2;
  forEachIndex(Result.Shape, [&](Sizes Index) {
    int64_t Place = Index[BatchRank] * 8 + Index.back();
    float &Target = Result[Index];
    Index.resize(BatchRank);
    Index.insert(Index.end(), {A.Shape[BatchRank] - 1, A.Shape.back() - 1});
    Target = A[Index] + static_cast<float>(Place) / 128;
  });
}

std::vector<std::string> Calls;
Sizes LastWords;

template <typename In, typename Out>
int32_t runCumprod(const int64_t *Words, const gems_device_limits *, void *,
                   gems_launcher *) {
  Calls.emplace_back("cumprod");
  LastWords.assign(Words, Words + 20);
  auto From = View<In>::take(Words, 4);
  auto To = View<Out>::take(Words, 4);
  cumprod(From, To, 3, Words[0] != 0, Words[1] != 0);
  return 0;
}

template <typename In, typename Out>
int32_t runCast(const int64_t *Words, const gems_device_limits *, void *,
                gems_launcher *) {
  Calls.emplace_back("cast");
  auto From = View<In>::take(Words, 6);
  auto To = View<Out>::take(Words, 6);
  forEachIndex(To.Shape, [&](const Sizes &Index) { To[Index] = From[Index]; });
  return 0;
}

int64_t needScratch(const int64_t *, const gems_device_limits *) { return 100; }

template <bool HasVectors>
int32_t runSvd(const int64_t *Words, const gems_device_limits *, void *Scratch,
               gems_launcher *) {
  Calls.emplace_back(HasVectors ? "svd" : "svdvals");
  LastWords.assign(Words, Words + (HasVectors ? 33 : 17));
  std::memset(Scratch, 0, 100); // It must not be a copy of an operand.
  auto A = View<float>::take(Words, 3);
  if (HasVectors)
    tag(A, View<float>::take(Words, 3));
  tag(A, View<float>::take(Words, 2));
  if (HasVectors)
    tag(A, View<float>::take(Words, 3));
  auto Info = View<int32_t>::take(Words, 1);
  for (int64_t I = 0; I < Info.Shape[0]; ++I)
    Info[{I}] = static_cast<int32_t>(I);
  return 0;
}

class Wrapper : public testing::Test {
protected:
  Wrapper() {
    addCumprod<int32_t, int32_t>(GEMS_I32, GEMS_I32);
    addCumprod<int32_t, int64_t>(GEMS_I32, GEMS_I64);
    addCumprod<int64_t, int64_t>(GEMS_I64, GEMS_I64);
    addCumprod<bool, bool>(GEMS_BOOL, GEMS_BOOL);
    addCast<int16_t, int32_t>(GEMS_I16, GEMS_I32);
    addCast<int32_t, int32_t>(GEMS_I32, GEMS_I32);
    addCast<int32_t, int64_t>(GEMS_I32, GEMS_I64);
    addCast<int64_t, int64_t>(GEMS_I64, GEMS_I64);
    addCast<float, float>(GEMS_F32, GEMS_F32);
    gems_parameter A = input(GEMS_F32, 3), Factor = output(GEMS_F32, 3),
                   S = output(GEMS_F32, 2), Info = output(GEMS_I32, 1),
                   Flag = scalar(GEMS_BOOL), Tolerance = scalar(GEMS_F64),
                   Sweeps = scalar(GEMS_I32);
    addSvd<true>("svd",
                 {A, Factor, S, Factor, Info, Flag, Flag, Tolerance, Sweeps});
    addSvd<false>("svdvals", {A, S, Info, Tolerance, Sweeps});
    Module.loadInto(Device);
    Calls.clear();
  }

  /// The lowest priority shows that a loaded entry beats the built-in ones.
  gems_entry &add(const char *Name, std::vector<gems_parameter> Parameters) {
    gems_entry &Entry = Module.add(Name, "mock", std::move(Parameters));
    Entry.priority = INT32_MIN;
    return Entry;
  }
  template <typename In, typename Out>
  void addCumprod(int32_t From, int32_t To) {
    add("cumprod",
        {input(From, 4), output(To, 4), scalar(GEMS_BOOL), scalar(GEMS_BOOL)})
        .run = runCumprod<In, Out>;
  }
  template <typename In, typename Out>
  void addCast(int32_t From, int32_t To) {
    add("cast", {input(From, 6), output(To, 6)}).run = runCast<In, Out>;
  }
  template <bool HasVectors>
  void addSvd(const char *Name, std::vector<gems_parameter> Parameters) {
    gems_entry &Entry = add(Name, std::move(Parameters));
    Entry.run = runSvd<HasVectors>;
    Entry.workspace = needScratch;
  }

  int64_t draw(int64_t Low, int64_t High) {
    return std::uniform_int_distribution(Low, High)(Random);
  }
  Sizes drawShape(int64_t Rank) {
    Sizes Shape(Rank);
    for (int64_t &Size : Shape)
      Size = Rank > 6 ? 2 + (draw(0, 4) == 0) : draw(1, 3);
    return Shape;
  }

  /// The sizes, input strides and output strides that the entry gets.
  std::vector<Sizes> scanned(const Layout &In, const Layout &Out, int64_t Dim) {
    std::vector<int32_t> From(4096), To(4096);
    Calls.clear();
    CumprodPlan(Device, In, Out, Dim).execute(From.data(), To.data(), {});
    EXPECT_EQ(Calls, std::vector<std::string>{"cumprod"});
    return {words(1, 4), words(5, 4), words(14, 4)};
  }
  static Sizes words(int First, int Count) {
    return {LastWords.begin() + First, LastWords.begin() + First + Count};
  }

  template <typename In, typename Out>
  void checkRandomCumprod(int32_t FromType, int32_t ToType) {
    Sizes Shape = drawShape(draw(1, 9));
    auto Rank = static_cast<int64_t>(Shape.size());
    int64_t Dim = draw(0, Rank - 1);
    int64_t Batch = Dim > 0 ? draw(-1, Shape[0]) : GEMS_PLANNED_BATCH;
    CumprodOptions Options{draw(0, 1) != 0, draw(0, 1) != 0, ""};
    Tensor<In> From(FromType, Shape, Random);
    Tensor<Out> To(ToType, Shape, Random), Expected = To;
    bool InPlace = FromType == ToType && draw(0, 1);
    if (!InPlace && draw(0, 3) == 0)
      From.Form.strides[draw(0, Rank - 1)] = 0;
    View<Out> Target = Expected.view().firstOf(Batch);
    if (InPlace)
      cumprod(Target, Target, Dim, Options.Exclusive, Options.Reverse);
    else
      cumprod(From.view(), Target, Dim, Options.Exclusive, Options.Reverse);

    CumprodPlan Plan(Device, InPlace ? To.Form : From.Form, To.Form,
                     Dim - Rank * draw(0, 1), Options);
    Plan.execute(InPlace ? static_cast<void *>(To.data()) : From.data(),
                 To.data(), Buffer(Device, Plan.workspaceBytes()), nullptr,
                 Batch);
    EXPECT_EQ(To.Storage, Expected.Storage);
  }

  MockModule Module;
  Handle Device{GEMS_TARGET_CPU};
  std::mt19937 Random{1};
};

Layout i32(const Sizes &Shape) { return {GEMS_I32, Shape}; }
Layout f32(const Sizes &Shape) { return {GEMS_F32, Shape}; }

TEST_F(Wrapper, CumprodMergesAndPlacesDimensions) {
  using Words = std::vector<Sizes>;
  Layout Dense = i32({2, 3, 1, 4, 5});
  EXPECT_EQ(scanned(Dense, Dense, -1),
            (Words{{1, 1, 24, 5}, {0, 0, 5, 1}, {0, 0, 5, 1}}));
  EXPECT_EQ(scanned(Dense, Dense, 1),
            (Words{{1, 2, 20, 3}, {0, 60, 1, 20}, {0, 60, 1, 20}}));
  EXPECT_EQ(
      scanned({GEMS_I32, {2, 3, 4, 5}, {1, 2, 6, 24}}, i32({2, 3, 4, 5}), 2),
      (Words{{3, 2, 5, 4}, {2, 1, 24, 6}, {20, 60, 1, 5}}));
  EXPECT_EQ(scanned(i32({}), i32({}), -1),
            (Words{{1, 1, 1, 1}, {0, 0, 0, 1}, {0, 0, 0, 1}}));
}

TEST_F(Wrapper, CumprodCastsARarePairInTheOutput) {
  int16_t In[] = {2, 300, 400};
  std::vector<int32_t> Out(3);
  CumprodPlan Plan(Device, {GEMS_I16, {3}}, i32({3}), 0);
  EXPECT_EQ(Plan.workspaceBytes(), 0);
  Plan.execute(In, Out.data(), {});
  EXPECT_EQ(Calls, (std::vector<std::string>{"cast", "cumprod"}));
  EXPECT_EQ(Out, (std::vector<int32_t>{2, 600, 240000}));
}

TEST_F(Wrapper, CumprodMatchesAReferenceOnRandomLayouts) {
  for (int Trial = 0; Trial < 200 && !HasFailure(); ++Trial) {
    SCOPED_TRACE(Trial);
    checkRandomCumprod<int32_t, int32_t>(GEMS_I32, GEMS_I32);
    checkRandomCumprod<int32_t, int64_t>(GEMS_I32, GEMS_I64);
    checkRandomCumprod<int16_t, int32_t>(GEMS_I16, GEMS_I32);
  }
}

TEST_F(Wrapper, CumprodRefusals) {
  Layout Square = i32({4, 4});
  auto Plan = [&](const Layout &In, const Layout &Out, int64_t Dim = 1) {
    return CumprodPlan(Device, In, Out, Dim);
  };
  EXPECT_REFUSED("dim: 2 is out of range", Plan(Square, Square, 2));
  EXPECT_REFUSED("dim: -3", Plan(Square, Square, -3));
  EXPECT_REFUSED("dim: 1", Plan(i32({}), i32({})));
  EXPECT_REFUSED("output: has the sizes [4, 3]", Plan(Square, i32({4, 3})));
  EXPECT_REFUSED("complex type c64", Plan({GEMS_C64, {4, 4}}, f32({4, 4})));
  EXPECT_REFUSED("output: overlaps itself",
                 Plan(Square, {GEMS_I32, {4, 4}, {3, 1}}));

  alignas(8) int32_t Data[64] = {};
  Layout Flags(GEMS_BOOL, {4, 4});
  EXPECT_REFUSED("in place needs equal types",
                 Plan(Square, {GEMS_I64, {4, 4}}).execute(Data, Data, {}));
  EXPECT_REFUSED("not allowed on bool",
                 Plan(Flags, Flags).execute(Data, Data, {}));
  EXPECT_REFUSED(
      "output: partly overlaps input",
      Plan(Square, {GEMS_I32, {4, 4}, {1, 4}}).execute(Data, Data, {}));
  EXPECT_REFUSED("output: overlaps input",
                 Plan(Square, Square).execute(Data, Data + 15, {}));
  EXPECT_REFUSED("batch: 5",
                 Plan(Square, Square).execute(Data, Data, {}, nullptr, 5));
  EXPECT_REFUSED("no batch dimension",
                 Plan(Square, Square, 0).execute(Data, Data, {}, nullptr, 2));
  EXPECT_TRUE(Calls.empty());
}

TEST_F(Wrapper, CumprodAcceptsTensorsThatOnlyInterleave) {
  std::vector<int32_t> Data = {2, 0, 3, 0, 4, 0, 5, 0};
  Layout Alternate(GEMS_I32, {2, 2}, {4, 2});
  CumprodPlan Plan(Device, Alternate, Alternate, 1);
  Plan.execute(Data.data(), &Data[1], {});
  EXPECT_EQ(Data, (std::vector<int32_t>{2, 2, 3, 6, 4, 4, 5, 20}));
  // Only the planned batch would overlap.
  Plan.execute(Data.data(), &Data[4], {}, nullptr, 1);
  EXPECT_EQ(Data, (std::vector<int32_t>{2, 2, 3, 6, 2, 4, 6, 20}));
}

TEST_F(Wrapper, SkipsEmptyWork) {
  CumprodPlan(Device, i32({3, 0}), i32({3, 0}), 0)
      .execute(nullptr, nullptr, {});
  SvdPlan(Device, f32({0, 2, 2}), f32({0, 2, 2}), f32({0, 2}), std::nullopt)
      .execute(nullptr, nullptr, nullptr, nullptr, nullptr, {});
  EXPECT_TRUE(Calls.empty());
}

TEST_F(Wrapper, SvdPassesJobsAndOptions) {
  float A[36] = {}, U[54], S[12], V[24];
  Buffer Scratch(Device, 100);
  Layout In = f32({2, 3, 3, 2}), Values = f32({2, 3, 2});
  SvdOptions Options{GEMS_RIGHT_V, false, 0.5, 7, ""};
  SvdPlan(Device, In, std::nullopt, Values, f32({2, 3, 2, 2}), std::nullopt,
          Options)
      .execute(A, nullptr, S, V, nullptr, Scratch);
  EXPECT_EQ(words(1, 6), Sizes({6, 3, 2, 6, 2, 1}));
  EXPECT_EQ(words(7, 4), Sizes({0, 6, 3, 0}));
  EXPECT_EQ(words(20, 8), Sizes({6, 2, 2, 4, 1, 2, 0, 0}));
  EXPECT_EQ(words(29, 4), Sizes({0, 1, 0x3fe0000000000000, 7}));

  Options = {GEMS_RIGHT_VH, true, 0, 0, ""};
  SvdPlan(Device, In, f32({2, 3, 3, 3}), Values, std::nullopt, std::nullopt,
          Options)
      .execute(A, U, S, nullptr, nullptr, Scratch, nullptr, 1);
  EXPECT_EQ(words(8, 3), Sizes({3, 3, 3}));
  EXPECT_EQ(words(19, 4), Sizes({0, 3, 0, 2}));
  EXPECT_EQ(words(29, 4), Sizes({1, 1, 0, 0}));

  SvdPlan(Device, In, std::nullopt, Values, std::nullopt)
      .execute(A, nullptr, S, nullptr, nullptr, Scratch);
  EXPECT_EQ(Calls, (std::vector<std::string>{"svd", "svd", "svdvals"}));
}

TEST_F(Wrapper, SvdRunsEmptyMatricesThatHaveResults) {
  std::vector<int32_t> Info(6, -1);
  SvdPlan(Device, {GEMS_F32, {2, 3, 0, 4}, {7, 9, 1, 1}}, std::nullopt,
          f32({2, 3, 0}), std::nullopt, i32({2, 3}))
      .execute(nullptr, nullptr, nullptr, nullptr, Info.data(),
               Buffer(Device, 100));
  EXPECT_EQ(Info, (std::vector<int32_t>{0, 1, 2, 3, 4, 5}));
}

TEST_F(Wrapper, SvdKeepsMatricesTogetherOnRandomLayouts) {
  for (int Trial = 0; Trial < 200 && !HasFailure(); ++Trial) {
    SCOPED_TRACE(Trial);
    Sizes Outer = drawShape(draw(0, 7));
    auto With = [&](Sizes Inner) {
      Inner.insert(Inner.begin(), Outer.begin(), Outer.end());
      return Inner;
    };
    int64_t M = draw(1, 3), N = draw(1, 3), K = std::min(M, N);
    int64_t Batch = Outer.empty() ? GEMS_PLANNED_BATCH : draw(-1, Outer[0]);
    using Reals = Tensor<float>;
    Reals A(GEMS_F32, With({M, N}), Random);
    std::vector<Reals> Got = {Reals(GEMS_F32, With({M, K}), Random),
                              Reals(GEMS_F32, With({K}), Random),
                              Reals(GEMS_F32, With({N, N}), Random)};
    std::vector<Reals> Expected = Got;
    for (Reals &Result : Expected)
      tag(A.view(), Result.view().firstOf(Batch));
    Tensor<int32_t> Info(GEMS_I32, Outer, Random), ExpectedInfo = Info;
    View<int32_t> Numbers = ExpectedInfo.view().firstOf(Batch);
    int32_t Count = 0;
    forEachIndex(Numbers.Shape, [&](const Sizes &I) { Numbers[I] = Count++; });

    SvdPlan Plan(Device, A.Form, Got[0].Form, Got[1].Form, Got[2].Form,
                 Info.Form);
    Plan.execute(A.data(), Got[0].data(), Got[1].data(), Got[2].data(),
                 Info.data(), Buffer(Device, Plan.workspaceBytes()), nullptr,
                 Batch);
    for (size_t I = 0; I < Got.size(); ++I)
      EXPECT_EQ(Got[I].Storage, Expected[I].Storage);
    EXPECT_EQ(Info.Storage, ExpectedInfo.Storage);
  }
}

TEST_F(Wrapper, SvdRefusals) {
  Layout A = f32({5, 3, 2}), U = A, S = f32({5, 2}), V = f32({5, 2, 2});
  auto With = [&](const SvdOptions &Options) {
    SvdPlan(Device, A, U, S, V, std::nullopt, Options);
  };
  EXPECT_REFUSED("a: an SVD needs a floating",
                 SvdPlan(Device, i32({5, 3, 2}), U, S, V));
  EXPECT_REFUSED("a: an SVD needs at least 2",
                 SvdPlan(Device, f32({5}), U, S, V));
  EXPECT_REFUSED("u: is f32[5, 2, 2], but a of f32[5, 3, 2] needs f32[5, 3, 2] "
                 "or [5, 3, 3]",
                 SvdPlan(Device, A, V, S, V));
  EXPECT_REFUSED("s: is f64", SvdPlan(Device, A, U, {GEMS_F64, {5, 2}}, V));
  EXPECT_REFUSED("v: is", SvdPlan(Device, A, U, S, U));
  EXPECT_REFUSED("info: is", SvdPlan(Device, A, U, S, V, i32({4})));
  EXPECT_REFUSED("s: overlaps itself",
                 SvdPlan(Device, A, U, {GEMS_F32, {5, 2}, {0, 1}}, V));
  EXPECT_REFUSED("tolerance", With({GEMS_RIGHT_V, false, NAN, 0, ""}));
  EXPECT_REFUSED("max_sweeps", With({GEMS_RIGHT_V, false, 0, -1, ""}));

  float In[30], Left[30], Values[10], Right[20];
  int32_t Info[5];
  Buffer Scratch(Device, 100);
  SvdPlan Plan(Device, A, U, S, V);
  EXPECT_REFUSED("u: overlaps a",
                 Plan.execute(In, In, Values, Right, nullptr, Scratch));
  EXPECT_REFUSED("v: the address is null",
                 Plan.execute(In, Left, Values, nullptr, nullptr, Scratch));
  EXPECT_REFUSED("info: has an address",
                 Plan.execute(In, Left, Values, Right, Info, Scratch));
  EXPECT_TRUE(Calls.empty());
}

} // namespace
} // namespace gems::test
