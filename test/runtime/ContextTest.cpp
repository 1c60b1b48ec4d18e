// Green contexts, another thread's capture and a reset, against the fake
// driver.
#include "CudaFixture.h"

namespace gems::test {
namespace {

class Contexts : public Cuda {
protected:
  Contexts() {
    Driver.GreenStream = &GreenStream;
    Driver.GreenStreamOwner = &Green;
    // A fill, and then a cooperative block on each multiprocessor.
    addCumprod().run = [](const int64_t *Words,
                          const gems_device_limits *Limits, void *Scratch,
                          gems_launcher *Launcher) {
      if (int32_t Code = Launcher->fill(Launcher, Scratch, 8, 0))
        return Code;
      return Launcher->launch(Launcher, &Kernels[0], Limits->multiprocessors,
                              64, 0, GEMS_LAUNCH_COOPERATIVE, Words, 2);
    };
  }

  /// The context whose stream got a call without a plan, and the grid.
  using Launched = std::pair<FakeContext *, unsigned>;
  Launched scan(const Handle &Device, void *Stream = nullptr) {
    FakeContext *Before = Driver.Current;
    scanInPlace(Device, Stream);
    EXPECT_EQ(Driver.Current, Before);
    return {Driver.QueuedIn, Driver.Launch.Grid};
  }

  FakeContext *Primary = Driver.Primary.data();
  FakeContext Green{0, 16};
  int GreenStream = 0, PlainStream = 0;
  const Layout Line{GEMS_F32, {3}};
  alignas(256) char Scratch[512] = {};
};

TEST_F(Contexts, FollowsTheCurrentGreenContext) {
  for (FakeContext *MadeIn :
       {static_cast<FakeContext *>(nullptr), Primary, &Green}) {
    Driver.Current = MadeIn;
    Handle Device = open();
    for (int Round = 0; Round < 2; ++Round) {
      Driver.Current = Primary;
      EXPECT_EQ(scan(Device), Launched(Primary, 66));
      Driver.Current = &Green;
      EXPECT_EQ(scan(Device), Launched(&Green, 16));
      EXPECT_EQ(scan(Device, pointer<void>(1)), Launched(&Green, 16));
      EXPECT_EQ(scan(Device, &PlainStream), Launched(Primary, 66));
      EXPECT_EQ(Device.deviceInfo().multiprocessors, 16);
      Device.synchronize();
      EXPECT_EQ(Driver.QueuedIn, &Green);
      Driver.Current = nullptr;
      EXPECT_EQ(scan(Device), Launched(Primary, 66));
    }
    EXPECT_EQ(Driver.LiveModules, 2);
  }
}

TEST_F(Contexts, FollowsTheGreenContextOfAStream) {
  for (int Version : {12050, 13000})
    for (FakeContext *Current :
         {static_cast<FakeContext *>(nullptr), Primary, &Green}) {
      Driver.Version = Version;
      Handle Device = open();
      Driver.Current = Current;
      EXPECT_EQ(scan(Device, &GreenStream), Launched(&Green, 16));
      EXPECT_EQ(Device.multiprocessors(&GreenStream), 16);
      EXPECT_EQ(Device.multiprocessors(&PlainStream), 66);
    }
}

TEST_F(Contexts, IgnoresAGreenContextThatItDoesNotServe) {
  FakeContext Own{0};
  Driver.Current = &Own;
  Handle InOwn = open(), OnOther = open(1);
  Driver.Current = &Green;
  EXPECT_EQ(scan(InOwn), Launched(&Own, 66));
  EXPECT_EQ(scan(OnOther), Launched(&Driver.Primary[1], 66));
}

TEST_F(Contexts, DoesNotStartThePrimaryContextBesideTheCallersOwn) {
  Driver.reset();
  FakeContext Own{0};
  Driver.Current = &Own;
  EXPECT_EQ(scan(open()), Launched(&Own, 66));
  EXPECT_EQ(Primary->Id, 0U);
}

TEST_F(Contexts, RefusesAPlanThatDoesNotFitBeforeItWrites) {
  Handle Device = open();
  CumprodPlan Whole(Device, Line, Line, 0);
  EXPECT_REFUSED(
      "stream: its green context has 16 multiprocessors, but the plan needs 66",
      Whole.execute(Data, Data, {Scratch, 512}, &GreenStream));
  EXPECT_EQ(Driver.Fill.Data, nullptr);

  CumprodOptions Options;
  Options.Stream = &GreenStream;
  CumprodPlan Share(Device, Line, Line, 0, Options);
  for (void *Stream : {&GreenStream, &PlainStream}) {
    Share.execute(Data, Data, {Scratch, 512}, Stream);
    EXPECT_EQ(Driver.Launch.Grid, 16U);
  }
  EXPECT_REFUSED(
      "options: names another stream",
      cumprod(Device, {Data, {3}}, {Data, {3}}, 0, nullptr, Options));
}

TEST_F(Contexts, RunsAnyOtherPlanAsItWasMade) {
  CallPlan Plan = plan(open());
  std::vector<Value> Values = {tensorValue(Data)};
  Driver.Current = &Green;
  int64_t Allocations = allocationCount();
  Plan.execute(Values, {});
  EXPECT_EQ(allocationCount(), Allocations);
  EXPECT_EQ(Launched(Driver.QueuedIn, Driver.Launch.Grid),
            Launched(&Green, 66));
}

TEST_F(Contexts, AsksTheOldestDriverForNothingNewer) {
  Driver.Version = 11080;
  Handle Device = open();
  EXPECT_EQ(scan(Device), Launched(Primary, 66));
  EXPECT_EQ(scan(Device, &PlainStream), Launched(Primary, 66));
  Driver.reset();
}

TEST_F(Contexts, LeavesAnotherThreadsCaptureAlone) {
  Driver.OtherThreadCaptures = true;
  Handle Device = open();
  Buffer Memory(Device, 8);
  EXPECT_EQ(scan(Device, &PlainStream), Launched(Primary, 66));
  Device.synchronize(&PlainStream);
  EXPECT_EQ(Driver.FreedOn, &PlainStream);
  EXPECT_EQ(Driver.Misuses, 0);
}

TEST_F(Contexts, TouchesNothingAfterAReset) {
  for (bool Restarts : {false, true}) {
    Driver.Current = Primary;
    Handle Device = open();
    CumprodPlan Plan(Device, Line, Line, 0);
    scan(Device);
    Driver.reset();
    if (Restarts)
      Driver.restart(0);
    constexpr const char *Cause = "destroyed, as by cudaDeviceReset";
    EXPECT_FAILURE(GEMS_DEVICE_ERROR, Cause, scan(Device));
    EXPECT_FAILURE(GEMS_DEVICE_ERROR, Cause,
                   Plan.execute(Data, Data, {Scratch, 512}));
    EXPECT_FAILURE(GEMS_DEVICE_ERROR, Cause, plan(Device));
    // The address may be that of someone else's new allocation.
    EXPECT_FAILURE(GEMS_DEVICE_ERROR, Cause,
                   check(gems_free(Device.get(), Data)));
  }
}

TEST_F(Contexts, DoesNotTakeAFailedKernelForAReset) {
  Handle Device = open();
  failAt("cuCtxGetId", 700);
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "failed: CUDA_ERROR_X",
                 Device.synchronize());
}

TEST_F(Contexts, ANewHandleOutlivesOneFromBeforeAReset) {
  Driver.Current = Primary;
  std::optional<Handle> Old = open();
  scan(*Old);
  Driver.reset();
  Handle New = open();
  scan(New);
  Old.reset();
  EXPECT_EQ(Sizes({Driver.LiveModules, Driver.LivePools, Driver.Retained}),
            Sizes({2, 1, 1}));
  EXPECT_EQ(scan(New), Launched(Primary, 66));
}

} // namespace
} // namespace gems::test
