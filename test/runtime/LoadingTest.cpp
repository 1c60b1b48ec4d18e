// Which kernels a plan loads, and in which form.
#include "CudaFixture.h"

namespace gems::test {
namespace {

using Names = std::vector<std::string>;

class Loading : public Cuda {
protected:
  /// `g` launches the first kernel for a batch of 2, and else the second.
  Handle openWithNotes(std::array<uint8_t, 2> Flags) {
    IsForeseeable = Flags;
    Batched = {};
    gems_entry &Entry = Batched.add("g", "g", {output(GEMS_F32, 3)});
    equip(Entry);
    Entry.run = [](const int64_t *Words, const gems_device_limits *, void *,
                   gems_launcher *Launcher) {
      return Launcher->launch(Launcher, &Kernels[Words[1] != 2], 1, 64, 0, 0,
                              Words, 2);
    };
    Descriptor = Batched.descriptor(GEMS_TARGET_CUDA);
    Descriptor.notes = &Notes;
    Handle Device;
    Device.addModule(Descriptor);
    Driver.Functions.clear();
    Driver.Homes.clear();
    return Device;
  }
  static MatricesPlan planBatch(const Handle &Device, int64_t Batch) {
    return {Device, "g", {{GEMS_F32, {Batch, 1, 1}}}};
  }

  MockModule Batched;
  gems_module Descriptor = {};
  std::array<uint8_t, 2> IsForeseeable = {};
  const int64_t Dynamic[3] = {-1, -1, -1};
  const gems_entry_notes Notes{Dynamic, IsForeseeable.data()};
};

TEST_F(Loading, APlanLoadsWhatItOrASmallerBatchCanLaunch) {
  Handle Device = openWithNotes({1, 1});
  planBatch(Device, 1);
  EXPECT_EQ(Driver.Functions, Names({"second"}));
  MatricesPlan Larger = planBatch(Device, 3);
  EXPECT_EQ(Driver.Functions, Names({"second", "first"}));
  Larger.execute({tensorValue(Data)}, {}, nullptr, /*Batch=*/2);
  EXPECT_EQ(*Driver.Launch.Function, "first");
}

TEST_F(Loading, APlanLoadsWhatItCannotRuleOut) {
  planBatch(openWithNotes({0, 1}), 1);
  EXPECT_EQ(Driver.Functions.size(), 2U);

  Handle Device = openWithNotes({1, 1});
  planBatch(Device, 1 << 20);
  EXPECT_EQ(Driver.Functions.size(), 2U);

  // An older descriptor ends before its notes.
  Device = openWithNotes({1, 1});
  Descriptor.format = 2;
  planBatch(Device, 1);
  EXPECT_EQ(Driver.Functions.size(), 2U);
}

TEST_F(Loading, MachineCodeServesOnlyItsGpuAndADriverThatTakesIt) {
  auto LoadsMachineCode = [&] {
    const Layout Line(GEMS_F32, {3});
    const CumprodPlan Made(Handle(), Line, Line, 0);
    return Driver.Images.back().substr(1, 3) == "ELF";
  };
  Driver.Version = 99000;
  ASSERT_EQ(LoadsMachineCode(), HAS_CODE_FOR_SM_90);
  if (!HAS_CODE_FOR_SM_90)
    GTEST_SKIP() << "this build has none";

  Driver.Major = 10;
  EXPECT_FALSE(LoadsMachineCode());
  Driver.Major = 9;
  Driver.RefusesMachineCode = true;
  EXPECT_FALSE(LoadsMachineCode());
}

} // namespace
} // namespace gems::test
