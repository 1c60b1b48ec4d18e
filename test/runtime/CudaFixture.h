// The fixture of the tests that run the cuda target against the fake driver.
#ifndef GEMS_TEST_RUNTIME_CUDAFIXTURE_H
#define GEMS_TEST_RUNTIME_CUDAFIXTURE_H

#include "FakeDriver.h"
#include "Mock.h"

#include <dlfcn.h>
#include <zstd.h>

namespace gems::test {

inline std::string compress(const std::string &Ptx) {
  std::string Image(ZSTD_compressBound(Ptx.size() + 1), '\0');
  Image.resize(ZSTD_compress(Image.data(), Image.size(), Ptx.c_str(),
                             Ptx.size() + 1, 1));
  return Image;
}

inline gems_kernel Kernels[2];

class Cuda : public testing::Test {
protected:
  /// The loader gives libgems the library of that name that is already loaded.
  static FakeDriver &resetDriver() {
    void *Library =
        dlopen(MockModule::libraryPath(FAKE_DRIVER).c_str(), RTLD_NOW);
    auto Find =
        reinterpret_cast<decltype(&fakeDriver)>(dlsym(Library, "fakeDriver"));
    return *Find() = FakeDriver();
  }

  Cuda() {
    for (int I = 0; I < 2; ++I) {
      Images[I] = compress(Ptx[I]);
      Kernels[I] = {I == 0 ? "first" : "second", Images[I].data(),
                    static_cast<int64_t>(Images[I].size()), nullptr};
    }
    equip(Module.add("f", "f", {output(GEMS_F32, 1)}));
  }

  static void equip(gems_entry &Entry) {
    Entry.kernel_count = 2;
    Entry.kernels = Kernels;
    Entry.run = [](const int64_t *Words, const gems_device_limits *Limits,
                   void *, gems_launcher *Launcher) {
      if (int32_t Code = Launcher->fill(Launcher, pointer<void>(*Words), 8, 5))
        return Code;
      const int64_t Slots[] = {-Words[1], Words[0]};
      return Launcher->launch(Launcher, &Kernels[1], Limits->multiprocessors,
                              64, 60000, 0, Slots, 2);
    };
  }

  ~Cuda() override {
    EXPECT_EQ(Driver.Misuses, 0);
    EXPECT_EQ(Driver.Depth, 0);
    EXPECT_EQ(Driver.Retained, 0);
    EXPECT_EQ(Driver.LiveModules, 0);
    EXPECT_EQ(Driver.LivePools, 0);
    EXPECT_EQ(Driver.LiveWorkspaces, 0);
    EXPECT_EQ(Driver.CaptureMode, 0);
  }

  Handle open(int32_t Ordinal = GEMS_CURRENT_DEVICE) {
    Handle Device(GEMS_TARGET_CUDA, Ordinal);
    Module.loadInto(Device);
    return Device;
  }
  static CallPlan plan(const Handle &Device) {
    return {Device, "f", {{GEMS_F32, {3}}}};
  }
  FakeContext *contextOfLaunch(const Handle &Device) {
    plan(Device).execute({tensorValue(Data)}, {});
    return Driver.Launch.Context;
  }
  /// A cumprod whose entry is `f` but for its signature, with a workspace.
  gems_entry &addCumprod() {
    gems_entry &Entry = Module.add("cumprod", "mock",
                                   {input(GEMS_F32, 4), output(GEMS_F32, 4),
                                    scalar(GEMS_BOOL), scalar(GEMS_BOOL)});
    equip(Entry);
    Entry.workspace = [](const int64_t *, const gems_device_limits *) {
      return int64_t(512);
    };
    return Entry;
  }
  void scanInPlace(const Handle &Device, void *Stream = nullptr) {
    cumprod(Device, {Data, {3}}, {Data, {3}}, 0, Stream);
  }
  void failAt(const char *Function, int Code, int Grace = 0) {
    Driver.Failing = Function;
    Driver.Code = Code;
    Driver.Grace = Grace;
  }

  FakeDriver &Driver = resetDriver();
  std::vector<std::string> Ptx = {"// short", std::string(300000, '/')};
  std::string Images[2];
  MockModule Module;
  float Data[3] = {};
};

} // namespace gems::test

#endif // GEMS_TEST_RUNTIME_CUDAFIXTURE_H
