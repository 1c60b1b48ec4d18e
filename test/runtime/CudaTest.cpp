// The cuda target, against a fake driver.
#include "CudaFixture.h"

namespace gems::test {
namespace {

constexpr const char *DriverName = "libcuda.so.1";

TEST(CudaDeathTest, SaysThatThereIsNoDriver) {
  // In a new process, since the fake driver stays loaded once a test used it.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  constexpr int HasDriver = 77;
  int Code = 0;
  EXPECT_EXIT(
      std::exit(dlopen(DriverName, RTLD_LAZY)
                    ? HasDriver
                    : !fails(GEMS_NO_DEVICE, "no NVIDIA driver was found",
                             [] { Handle(); })),
      [&](int Status) {
        Code = Status;
        return WIFEXITED(Status);
      },
      "");
  if (WEXITSTATUS(Code) == HasDriver)
    GTEST_SKIP() << "this machine has a driver";
  EXPECT_EQ(Code, 0);
}

TEST_F(Cuda, SaysWhyThereIsNoDevice) {
  EXPECT_FAILURE(GEMS_NO_DEVICE, "no GPU 2", open(2));
  Driver.Major = 7;
  Driver.Minor = 5;
  EXPECT_FAILURE(GEMS_NO_DEVICE, "(Fake 0 is sm_75); gems needs sm_80", open());
  Driver.Version = 11070;
  EXPECT_FAILURE(GEMS_NO_DEVICE, "driver is too old (CUDA 11.7)", open());
  failAt("cuInit", 100);
  EXPECT_FAILURE(GEMS_NO_DEVICE, "no NVIDIA GPU was found", open());
  failAt("cuInit", 34);
  EXPECT_FAILURE(GEMS_NO_DEVICE, "no NVIDIA driver was found", open());
  failAt("cuInit", 803);
  EXPECT_FAILURE(GEMS_NO_DEVICE, "did not start: CUDA_ERROR_X", open());
}

TEST_F(Cuda, DescribesTheDevice) {
  Handle Device = open(1);
  gems_device_info Info = Device.deviceInfo();
  EXPECT_STREQ(Info.name, "Fake 1");
  EXPECT_EQ(Sizes({Info.architecture, Info.multiprocessors, Info.shared_bytes}),
            Sizes({90, 66, 101376}));
  for (int Ratio : {2, 4, 32, 64}) {
    Driver.DoubleRatio = Ratio;
    EXPECT_EQ(open().deviceInfo().fast_f64, Ratio < 32);
    EXPECT_FALSE(
        Handle(GEMS_TARGET_CUDA, 0, /*SlowF64=*/true).deviceInfo().fast_f64);
  }
}

TEST_F(Cuda, UsesTheCallersContextOrElseThePrimaryOne) {
  EXPECT_EQ(contextOfLaunch(open()), Driver.Primary.data());
  EXPECT_EQ(Driver.Current, nullptr);
  FakeContext Own{1};
  Driver.Current = &Own;
  EXPECT_EQ(contextOfLaunch(open()), &Own);
  EXPECT_EQ(contextOfLaunch(open(1)), &Own);
  EXPECT_EQ(contextOfLaunch(open(0)), Driver.Primary.data());
  EXPECT_EQ(Driver.Current, &Own);
}

TEST_F(Cuda, LoadsKernelsOnceWhenAPlanIsMade) {
  Handle Device = open();
  EXPECT_TRUE(Driver.Images.empty());
  plan(Device);
  plan(Device);
  EXPECT_TRUE(Driver.Images == Ptx);
  EXPECT_EQ(Driver.SharedLimit, 101376 - 16);
}

TEST_F(Cuda, LoadsTheNewestTextThatTheGpuSupports) {
  const std::string New = ".target sm_90", Old = ".target sm_80";
  Images[1] = compress(New + '\0' + Old);
  Kernels[1].image = Images[1].data();
  Kernels[1].image_bytes = static_cast<int64_t>(Images[1].size());
  for (int Major : {8, 9, 12}) {
    Driver.Major = Major;
    plan(open());
    EXPECT_EQ(Driver.Images.back(), Major < 9 ? Old : New);
  }
}

TEST_F(Cuda, LaunchesCooperativelyABlockForEachMultiprocessorAtMost) {
  gems_entry &Entry = Module.add("g", "g", {output(GEMS_F32, 1)});
  equip(Entry);
  Entry.run = [](const int64_t *Words, const gems_device_limits *, void *,
                 gems_launcher *Launcher) {
    return Launcher->launch(Launcher, &Kernels[0], Words[1], 64, 0,
                            GEMS_LAUNCH_COOPERATIVE, Words, 2);
  };
  Handle Device = open();
  auto Run = [&](int64_t Blocks) {
    CallPlan(Device, "g", {{GEMS_F32, {Blocks}}})
        .execute({tensorValue(Data)}, {});
  };
  Run(66);
  EXPECT_EQ(Driver.CooperativeLaunches, 1);
  EXPECT_EQ(Driver.Launch.Grid, 66U);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "grid size 67 is outside 0 to 66", Run(67));
}

TEST_F(Cuda, LaunchesEarlyWhereTheKernelWaitsAndAGraphCanHoldThat) {
  gems_entry &Entry = Module.add("g", "g", {output(GEMS_F32, 1)});
  equip(Entry);
  Entry.run = [](const int64_t *Words, const gems_device_limits *, void *,
                 gems_launcher *Launcher) {
    return Launcher->launch(Launcher, &Kernels[0], 5, 64, 0, GEMS_LAUNCH_EARLY,
                            Words, 2);
  };
  for (auto [Version, Major, Early] :
       {std::tuple{12030, 9, 1}, {12020, 9, 0}, {13000, 8, 0}}) {
    Driver.Version = Version;
    Driver.Major = Major;
    Driver.EarlyLaunches = 0;
    Driver.Launch = {};
    CallPlan(open(), "g", {{GEMS_F32, {3}}}).execute({tensorValue(Data)}, {});
    EXPECT_EQ(Driver.EarlyLaunches, Early) << Version << " " << Major;
    EXPECT_EQ(Driver.Launch.Grid, 5U);
  }
}

TEST_F(Cuda, LaunchesClusters) {
  gems_entry &Entry =
      Module.add("g", "g", {output(GEMS_F32, 1), scalar(GEMS_I64)});
  equip(Entry);
  Entry.run = [](const int64_t *Words, const gems_device_limits *, void *,
                 gems_launcher *Launcher) {
    return Launcher->launch(Launcher, &Kernels[0], 24, 64, 512, Words[3], Words,
                            2);
  };
  int Stream = 0;
  auto Run = [&](int64_t Cluster, int64_t Flags = 0) {
    CallPlan(open(), "g", {{GEMS_F32, {3}}, Layout::scalar(GEMS_I64)})
        .execute({tensorValue(Data),
                  integerValue(Cluster << GEMS_LAUNCH_CLUSTER_SHIFT | Flags)},
                 {}, &Stream);
  };
  Run(8);
  const auto &Launch = Driver.Launch;
  EXPECT_EQ(
      Sizes({Driver.Cluster, Launch.Grid, Launch.Block, Launch.SharedBytes,
             Launch.Second, Driver.CooperativeLaunches}),
      Sizes({8, 24, 64, 512, 3, 0}));
  EXPECT_EQ(Launch.Stream, &Stream);
  Run(2, GEMS_LAUNCH_COOPERATIVE);
  EXPECT_EQ(Sizes({Driver.Cluster, Driver.CooperativeLaunches}), Sizes({2, 1}));
  failAt("cuLaunchKernel", 912);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "bytes in clusters of 4 failed", Run(4));
  Driver.Major = 8;
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "clusters need sm_90", Run(4));
}

TEST_F(Cuda, RefusesToPlanAWorkspaceLargerThanTheGpu) {
  Driver.MemoryBytes = 500;
  addCumprod();
  EXPECT_FAILURE(GEMS_OUT_OF_MEMORY, "needs 512 bytes of workspace",
                 scanInPlace(open()));
}

TEST_F(Cuda, EnqueuesWithoutAllocatingOrWaiting) {
  CallPlan Plan = plan(open());
  std::vector<gems_value> Values = {tensorValue(Data)};
  int Stream = 0;
  int64_t Allocations = allocationCount();
  Plan.execute(Values, {}, &Stream);
  EXPECT_EQ(allocationCount(), Allocations);
  EXPECT_EQ(Driver.Waits, 0);

  const auto &Launch = Driver.Launch;
  EXPECT_EQ(*Launch.Function, "second");
  EXPECT_EQ(Sizes({Launch.Grid, Launch.Block, Launch.SharedBytes, Launch.First,
                   Launch.Second}),
            Sizes({66, 64, 60000, -3, reinterpret_cast<int64_t>(Data)}));
  EXPECT_EQ(Launch.Stream, &Stream);
  EXPECT_EQ(Driver.Fill.Data, Data);
  EXPECT_EQ(Driver.Fill.Value, 5);
  EXPECT_EQ(Driver.Fill.Bytes, 8U);
  EXPECT_EQ(Driver.Fill.Stream, &Stream);
}

TEST_F(Cuda, ReportsAFailedLoadAndRecovers) {
  Handle Device = open();
  failAt("cuModuleLoadDataEx", 218, /*Grace=*/1);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR,
                 "cuModuleLoadDataEx of second failed: CUDA_ERROR_X (faked)\n"
                 "ptxas: line 1: error",
                 plan(Device));
  EXPECT_EQ(Driver.LiveModules, 0);
  failAt("cuModuleLoadDataEx", 2);
  EXPECT_FAILURE(GEMS_OUT_OF_MEMORY, "OUT_OF_MEMORY", plan(Device));
  failAt("", 0);
  EXPECT_EQ(contextOfLaunch(Device), Driver.Primary.data());
}

TEST_F(Cuda, RefusesADamagedImage) {
  Handle Device = open();
  --Kernels[0].image_bytes;
  EXPECT_FAILURE(GEMS_BAD_MODULE, "first is damaged: it is cut", plan(Device));
  Images[0][0] = 'x';
  EXPECT_FAILURE(GEMS_BAD_MODULE, "first is damaged", plan(Device));
}

TEST_F(Cuda, ReportsFailedWork) {
  Handle Device = open();
  failAt("cuLaunchKernel", 701);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "of second with 66 blocks of 64 threads",
                 contextOfLaunch(Device));
  failAt("cuStreamSynchronize", 700);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "cuStreamSynchronize failed",
                 Device.synchronize());
}

TEST_F(Cuda, RefusesAHostPointerBeforeItLaunches) {
  addCumprod();
  Layout Line(GEMS_F32, {3});
  CumprodPlan Plan(open(), Line, Line, 0);
  float Out[3];
  alignas(256) char Scratch[512];
  for (const auto &[Name, Address] :
       {std::pair<std::string, void *>{"input", Data},
        {"output", Out},
        {"workspace", Scratch}}) {
    Driver.HostAddress = Address;
    EXPECT_REFUSED(Name + ": the address is not memory that Fake 0 can reach",
                   Plan.execute(Data, Out, {Scratch, 512}));
  }
  Driver.HostAddress = nullptr;
  EXPECT_REFUSED("workspace: has 511 bytes, but the plan needs 512",
                 Plan.execute(Data, Out, {Scratch, 511}));
  failAt("cuPointerGetAttribute", 700);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "cuPointerGetAttribute failed",
                 Plan.execute(Data, Out, {Scratch, 512}));
  EXPECT_EQ(Driver.Fill.Data, nullptr);
  EXPECT_EQ(Driver.Launch.Function, nullptr);
}

TEST_F(Cuda, ACallWithoutAPlanAllocatesOnItsStream) {
  addCumprod();
  Handle Device = open(1);
  int Stream = 0;
  scanInPlace(Device, &Stream);
  scanInPlace(Device, &Stream);
  EXPECT_EQ(Driver.AllocatedOn, &Stream);
  EXPECT_EQ(Driver.Launch.Stream, &Stream);
  EXPECT_EQ(Driver.FreedOn, &Stream);
  EXPECT_EQ(Driver.LivePools, 1);
  EXPECT_EQ(Driver.Waits, 0);
}

TEST_F(Cuda, AFirstCallCanBeCaptured) {
  addCumprod();
  Handle Device = open();
  Driver.Capturing = true;
  scanInPlace(Device);
  EXPECT_EQ(Driver.Launch.Context, Driver.Primary.data());
}

TEST_F(Cuda, ACallWithoutAPlanReportsFailuresAndLeaksNothing) {
  addCumprod();
  Handle Device = open();
  failAt("cuMemPoolCreate", 801);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "cuMemPoolCreate", scanInPlace(Device));
  failAt("cuMemAllocFromPoolAsync", 2);
  EXPECT_FAILURE(GEMS_OUT_OF_MEMORY, "of 512 bytes", scanInPlace(Device));
  failAt("cuLaunchKernel", 701);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "cuLaunchKernel", scanInPlace(Device));
  EXPECT_EQ(Driver.LiveWorkspaces, 0);
}

TEST_F(Cuda, MovesMemory) {
  Handle Device = open();
  Buffer Memory(Device, 8);
  int64_t Sent = 1234, Received = 0;
  Memory.upload(&Sent);
  EXPECT_EQ(Driver.Waits, 1);
  Memory.download(&Received);
  EXPECT_EQ(Received, Sent);
  failAt("cuMemAlloc_v2", 2);
  EXPECT_FAILURE(GEMS_OUT_OF_MEMORY, "of 99 bytes", Buffer(Device, 99));
  EXPECT_EQ(Buffer(Device, 0).data(), nullptr);
}

} // namespace
} // namespace gems::test
