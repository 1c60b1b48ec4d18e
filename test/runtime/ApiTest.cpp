// Handles, dispatch, the checks of any call, and module files.
#include "Mock.h"

#include <fstream>
#include <random>
#include <set>
#include <thread>

#include <elf.h>
#include <unistd.h>

namespace gems::test {
namespace {

class Api : public testing::Test {
protected:
  gems_entry &addMap(const char *Label, int32_t Priority = 0) {
    gems_entry &Entry =
        Module.add("map", Label, {input(GEMS_F32, 1), output(GEMS_F32, 1)});
    Entry.priority = Priority;
    return Entry;
  }

  CallPlan planMap(int64_t Size, const std::string &Entry = "") {
    Layout Vector(GEMS_F32, {Size});
    return {Device, "map", {Vector, Vector}, Entry};
  }

  MockModule Module, Second;
  Handle Device{GEMS_TARGET_CPU};
};

int32_t acceptsUpToEight(const int64_t *Words, const gems_device_limits *) {
  return Words[1] <= 8;
}

TEST_F(Api, DescribesTypesAndDenseLayouts) {
  EXPECT_EQ(gems_dtype_bytes(GEMS_C128), 16);
  EXPECT_STREQ(gems_dtype_name(GEMS_BF16), "bf16");
  EXPECT_EQ(gems_dtype_name(12), nullptr);
  EXPECT_EQ(gems_real_dtype(GEMS_C64), GEMS_F32);
  EXPECT_EQ(gems_cumprod_dtype(GEMS_BOOL), GEMS_I64);
  EXPECT_EQ(gems_cumprod_dtype(GEMS_F16), GEMS_F16);
  Layout Dense(GEMS_I16, {2, 3, 4});
  EXPECT_EQ(Sizes(Dense.strides, Dense.strides + 3), Sizes({12, 4, 1}));
  EXPECT_EQ(Dense.bytes(), 48);
  EXPECT_REFUSED("rank: 17", Layout(GEMS_F32, Sizes(17, 1)));
  EXPECT_REFUSED("negative", Layout(GEMS_F32, {2, -1}));
  EXPECT_REFUSED("overflow", Layout(GEMS_F32, {1LL << 32, 0, 1LL << 32}));
}

TEST_F(Api, ChecksHandleArguments) {
  gems_handle *Raw = Device.get();
  EXPECT_REFUSED("target: 7", check(gems_create(7, 0, nullptr, &Raw)));
  EXPECT_EQ(Raw, nullptr);
  EXPECT_REFUSED("device", Handle(GEMS_TARGET_CPU, 1));
  EXPECT_REFUSED("multiprocessors", Handle(EmulatorOptions{-1}));
  EXPECT_REFUSED("handle: is null", check(gems_synchronize(nullptr, nullptr)));
  gems_handle_options Options{sizeof Options, 2, 0, 0};
  EXPECT_REFUSED("only the emulator",
                 check(gems_create(GEMS_TARGET_CUDA, 0, &Options, &Raw)));
}

TEST_F(Api, ReadsOlderAndNewerOptionStructs) {
  struct {
    gems_handle_options Known;
    int64_t Future;
  } Options{{0, 7, 1024, 0}, 0};
  auto Create = [&](int64_t Size) {
    Options.Known.struct_size = Size;
    gems_handle *Raw = nullptr;
    check(gems_create(GEMS_TARGET_CPU, 0, &Options.Known, &Raw));
    gems_device_info Info{};
    Info.struct_size = sizeof Info;
    check(gems_get_device_info(Raw, &Info));
    gems_destroy(Raw);
    return Sizes{Info.multiprocessors, Info.shared_bytes};
  };
  EXPECT_EQ(Create(16), Sizes({7, 232448}));
  EXPECT_EQ(Create(sizeof Options), Sizes({7, 1024}));
  EXPECT_REFUSED("struct_size", Create(0));
  Options.Future = 1;
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "does not know", Create(sizeof Options));
}

TEST_F(Api, KeepsAMessageForEachThread) {
  gems_synchronize(nullptr, nullptr);
  std::thread([&] {
    EXPECT_STREQ(gems_last_error(), "");
    gems_load_module(Device.get(), nullptr);
    EXPECT_STREQ(gems_last_error(), "path: is null");
  }).join();
  EXPECT_STREQ(gems_last_error(), "handle: is null");
}

TEST_F(Api, DispatchesByTypeAcceptanceAndPriority) {
  addMap("any", 1);
  addMap("short", 5).accepts = acceptsUpToEight;
  Module.add("map", "doubles", {input(GEMS_F64, 1), output(GEMS_F64, 1)})
      .priority = 9;
  Module.loadInto(Device);
  EXPECT_EQ(planMap(8).label(), "short");
  EXPECT_EQ(planMap(8).description(), "a mock");
  EXPECT_EQ(planMap(8).candidates(),
            (std::vector<std::string>{"short", "any"}));
  EXPECT_EQ(planMap(9).candidates(), std::vector<std::string>{"any"});
  EXPECT_EQ(planMap(8, "any").label(), "any");
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "by 'short', only by any",
                 planMap(9, "short"));
  EXPECT_EQ(planMap(0).label(), "");
}

TEST_F(Api, MatchesAnEntrysTarget) {
  addMap("any");
  addMap("fast", 1).accepts = [](const int64_t *,
                                 const gems_device_limits *Limits) -> int32_t {
    return Limits->fast_f64 != 0;
  };
  addMap("hopper", 2).accepts =
      [](const int64_t *, const gems_device_limits *Limits) -> int32_t {
    return Limits->architecture >= 90;
  };
  using Labels = std::vector<std::string>;
  auto Candidates = [&](int64_t Architecture, bool SlowF64) {
    Device = Handle(EmulatorOptions{0, 0, 0, Architecture, SlowF64});
    EXPECT_EQ(Device.deviceInfo().fast_f64, !SlowF64);
    Module.loadInto(Device);
    return planMap(1).candidates();
  };
  EXPECT_EQ(Candidates(0, false), (Labels{"hopper", "fast", "any"}));
  EXPECT_EQ(Candidates(80, false), (Labels{"fast", "any"}));
  EXPECT_EQ(Candidates(120, true), (Labels{"hopper", "any"}));
  EXPECT_REFUSED("architecture: 75 is outside 80", Candidates(75, false));
}

TEST_F(Api, SaysWhatIsNotSupported) {
  addMap("short").accepts = acceptsUpToEight;
  Module.loadInto(Device);
  Layout Matrix(GEMS_F32, {2, 2});
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "map(f32[9], f32[9])", planMap(9));
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "types and ranks",
                 CallPlan(Device, "map", {Matrix, Matrix}));
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "named 'fold'",
                 CallPlan(Device, "fold", {Matrix}));
}

TEST_F(Api, PrefersTheNewerModuleAndKeepsOldPlans) {
  addMap("old");
  Module.loadInto(Device);
  CallPlan Old = planMap(1);
  Second.add("map", "new", {input(GEMS_F32, 1), output(GEMS_F32, 1)});
  Second.loadInto(Device); // From the same path.
  EXPECT_EQ(planMap(1).label(), "new");
  Device = Handle(GEMS_TARGET_CPU);
  float In = 0, Out = 0;
  Old.execute({tensorValue(&In), tensorValue(&Out)}, {});
  EXPECT_EQ(Old.label(), "old");
}

TEST_F(Api, LogsEachDispatchOnRequest) {
  addMap("any");
  Module.loadInto(Device);
  auto Log = [&](const char *Setting) {
    setenv("GEMS_LOG", Setting, 1);
    testing::internal::CaptureStderr();
    planMap(3);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(Log("1"), "gems: map(f32[3], f32[3]) on CPU emulator -> any (a "
                      "mock), 0 bytes of workspace\n");
  EXPECT_EQ(Log("0"), "");
}

TEST_F(Api, PassesTensorsScalarsAndWorkspace) {
  static Sizes Seen;
  gems_entry &Entry = Module.add(
      "f", "f", {scalar(GEMS_I32), output(GEMS_I16, 2), scalar(GEMS_F32)});
  Entry.workspace = [](const int64_t *Words, const gems_device_limits *Limits) {
    return Words[2] * Limits->multiprocessors;
  };
  Entry.run = [](const int64_t *Words, const gems_device_limits *,
                 void *Scratch, gems_launcher *Launcher) {
    Seen.assign(Words, Words + 7);
    return Launcher->fill(Launcher, Scratch, 8, 3);
  };
  Module.loadInto(Device);
  CallPlan Plan(Device, "f",
                {Layout::scalar(GEMS_I32), Layout(GEMS_I16, {2, 3}, {-3, 1}),
                 Layout::scalar(GEMS_F32)});
  ASSERT_EQ(Plan.workspaceBytes(), 8);
  Buffer Scratch(Device, 8);
  int16_t Data[6];
  Plan.execute({integerValue(-5), tensorValue(Data + 3), realValue(2.0)},
               Scratch);
  EXPECT_EQ(Seen, Sizes({-5, reinterpret_cast<int64_t>(Data + 3), 2, 3, -3, 1,
                         0x4000000000000000}));
  EXPECT_EQ(*Scratch.data<int64_t>(), 0x0303030303030303);
}

TEST_F(Api, ChecksLayouts) {
  addMap("any");
  Module.loadInto(Device);
  Layout Good(GEMS_F32, {4});
  auto Plan = [&](gems_layout Out) { CallPlan(Device, "map", {Good, Out}); };
  EXPECT_REFUSED("argument 1: 99 is no element type", Plan({99, 1, {4}, {1}}));
  EXPECT_REFUSED("argument 1: rank 17", Plan({GEMS_F32, 17, {}, {}}));
  EXPECT_REFUSED("argument 1: the sizes", Plan({GEMS_F32, 1, {INT64_MAX}, {}}));
  EXPECT_REFUSED("argument 1: the stride",
                 Plan({GEMS_F32, 1, {4}, {INT64_MIN}}));
  EXPECT_REFUSED("argument 1: overlaps itself", Plan({GEMS_F32, 1, {4}, {0}}));
  EXPECT_REFUSED("count", CallPlan(Device, "map", {33, Good}));
}

TEST_F(Api, ChecksAnExecutionBeforeRunningIt) {
  gems_entry &Entry = addMap("any");
  Entry.workspace = [](const int64_t *, const gems_device_limits *) {
    return int64_t(64);
  };
  Entry.run = [](const int64_t *, const gems_device_limits *, void *,
                 gems_launcher *) { return 42; };
  Module.loadInto(Device);
  CallPlan Plan = planMap(4);
  alignas(256) char Memory[512];
  auto Run = [&](void *In, void *Out, Workspace Scratch) {
    Plan.execute({tensorValue(In), tensorValue(Out)}, Scratch);
  };
  char *In = Memory + 64, *Out = Memory + 80;
  Workspace Good(Memory, 64);
  EXPECT_REFUSED("argument 0: the address is null", Run(nullptr, Out, Good));
  EXPECT_REFUSED("argument 1: the address is not aligned",
                 Run(In, Out + 2, Good));
  EXPECT_REFUSED("argument 1: overlaps argument 0", Run(In, Out - 4, Good));
  EXPECT_REFUSED("workspace: has 63 bytes, but the plan needs 64",
                 Run(In, Out, {Memory, 63}));
  EXPECT_REFUSED("workspace: the address is null", Run(In, Out, {nullptr, 64}));
  EXPECT_REFUSED("workspace: the address is not aligned",
                 Run(In, Out, {Memory + 128, 64}));
  EXPECT_REFUSED("workspace: overlaps argument 0", Run(In - 4, Out, Good));
  EXPECT_REFUSED("count", Plan.execute({tensorValue(In)}, Good));
  EXPECT_REFUSED("plan: was made for another",
                 check(gems_execute_cumprod(Plan.get(), GEMS_PLANNED_BATCH, In,
                                            Out, Memory, 64, nullptr)));
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "any failed with code 42",
                 Run(In, Out, Good));
}

std::multiset<int64_t> bytesOf(const Layout &Cube, int64_t Address) {
  std::multiset<int64_t> Bytes;
  int64_t Width = gems_dtype_bytes(Cube.dtype);
  for (int64_t I = 0; I < Cube.bytes(); ++I) {
    int64_t Byte = Address + I % Width;
    for (int64_t Dim = 0, Rest = I / Width; Dim < 3; Rest /= Cube.sizes[Dim++])
      Byte += Rest % Cube.sizes[Dim] * Cube.strides[Dim] * Width;
    Bytes.insert(Byte);
  }
  return Bytes;
}

TEST_F(Api, FindsOverlapExactly) {
  Module.add("f", "f", {input(GEMS_I16, 3), output(GEMS_I32, 3)});
  Module.loadInto(Device);
  std::mt19937 Random(1);
  auto Draw = [&](int Low, int High) -> int64_t {
    return std::uniform_int_distribution(Low, High)(Random);
  };
  auto DrawLayout = [&](int32_t Type) {
    return Layout(Type, {Draw(1, 3), Draw(1, 4), Draw(1, 3)},
                  {Draw(-20, 20), Draw(-9, 9), Draw(-9, 9)});
  };
  int32_t Memory[512];
  char *Middle = reinterpret_cast<char *>(Memory + 256);
  int Outcomes[3] = {};
  for (int Trial = 0; Trial < 4000 && !HasFailure(); ++Trial) {
    SCOPED_TRACE(Trial);
    Layout In = DrawLayout(GEMS_I16), Out = DrawLayout(GEMS_I32);
    int64_t Shift = 2 * Draw(-20, 20);
    auto Run = [&] {
      CallPlan(Device, "f", {In, Out})
          .execute({tensorValue(Middle + Shift), tensorValue(Middle)}, {});
    };
    std::multiset<int64_t> Read = bytesOf(In, Shift), Written = bytesOf(Out, 0);
    if (std::adjacent_find(Written.begin(), Written.end()) != Written.end()) {
      EXPECT_REFUSED("overlaps itself", Run());
      ++Outcomes[0];
    } else if (std::any_of(Read.begin(), Read.end(),
                           [&](int64_t B) { return Written.count(B); })) {
      EXPECT_REFUSED("overlaps argument 0", Run());
      ++Outcomes[1];
    } else {
      EXPECT_NO_THROW(Run());
      ++Outcomes[2];
    }
  }
  for (int Count : Outcomes)
    EXPECT_GT(Count, 400);
}

TEST_F(Api, RefusesAForeignOrNewerModule) {
  addMap("any");
  auto Load = [&](auto gems_module::*Field, auto Value) {
    NextMockDescriptor = Module.descriptor(GEMS_TARGET_CPU);
    NextMockDescriptor.*Field = Value;
    Device.loadModule(MockModule::libraryPath(MOCK_MODULE));
  };
  constexpr gems_status Bad = GEMS_BAD_MODULE;
  EXPECT_FAILURE(Bad, "damaged", Load(&gems_module::magic, 0));
  EXPECT_FAILURE(Bad, "newer gems: it has format 4",
                 Load(&gems_module::format, 4));
  EXPECT_FAILURE(Bad, "for the cuda target",
                 Load(&gems_module::target, GEMS_TARGET_CUDA));
  EXPECT_FAILURE(Bad, "needs sm_200", Load(&gems_module::architecture, 200));
  EXPECT_FAILURE(Bad, "for the host sparc-sun-solaris",
                 Load(&gems_module::host_triple, "sparc-sun-solaris"));
  gems_entry Blank{};
  EXPECT_FAILURE(Bad, "entry 0 is incomplete",
                 Load(&gems_module::entries, &Blank));
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "named 'map'", planMap(1));
}

TEST_F(Api, RefusesADamagedFile) {
  auto Read = [](const char *Name) {
    std::ifstream File(MockModule::libraryPath(Name), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(File), {});
  };
  std::string Path = testing::TempDir() + "gems-" + std::to_string(getpid());
  auto Load = [&](const std::string &Contents) {
    std::ofstream(Path, std::ios::binary) << Contents;
    Device.loadModule(Path);
  };
  constexpr gems_status Bad = GEMS_BAD_MODULE;
  std::string Image = Read(MOCK_MODULE);
  EXPECT_FAILURE(Bad, Path + ": No such file", Device.loadModule(Path));
  EXPECT_FAILURE(Bad, "not a regular file",
                 Device.loadModule(testing::TempDir()));
  EXPECT_FAILURE(Bad, "not a gems module", Load(""));
  EXPECT_FAILURE(Bad, "not a gems module", Load("func.func @f()"));
  EXPECT_FAILURE(Bad, "has no gems_module_descriptor", Load(Read(MOCK_OTHER)));
  for (size_t Kept : {size_t(20), Image.size() / 2, Image.size() - 1})
    EXPECT_FAILURE(Bad, "cut short", Load(Image.substr(0, Kept)));
  Image[offsetof(Elf64_Ehdr, e_machine)] = EM_SPARCV9;
  EXPECT_FAILURE(Bad, "another processor", Load(Image));
  unlink(Path.c_str());
}

} // namespace
} // namespace gems::test
