// Volume rendering: the light that reaches each sample of a ray is the product
// of what the samples before it let through, an exclusive cumprod.
#include <gems/gems.hpp>

#include <cmath>
#include <cstdio>

constexpr int64_t Rays = 256, Samples = 192;

/// How much light a sample absorbs, as an optical depth, in a ball of fog.
static double depth(int64_t Ray, int64_t Sample) {
  double X = 2.0 * Ray / Rays - 1, Z = 2.0 * Sample / Samples - 1;
  return X * X + Z * Z < 0.64 ? 4.0 / Samples : 0;
}

int main(int Count, char **Arguments) try {
  bool Emulate = Count == 2 && Arguments[1] == std::string("--emulate");
  if (Count > 1 && !Emulate)
    throw std::invalid_argument("the only option is --emulate");

  std::vector<float> Light;
  for (int64_t Ray = 0; Ray < Rays; ++Ray)
    for (int64_t Sample = 0; Sample < Samples; ++Sample)
      Light.push_back(static_cast<float>(std::exp(-depth(Ray, Sample))));

  gems::Handle Device(Emulate ? GEMS_TARGET_CPU : GEMS_TARGET_CUDA);
  gems::Buffer Memory(Device, Rays * Samples * sizeof(float));
  Memory.upload(Light.data());
  gems::Tensor InPlace(Memory.data<float>(), {Rays, Samples});
  gems::CumprodOptions Options;
  Options.Exclusive = true;
  gems::cumprod(Device, InPlace, InPlace, /*Dim=*/1, /*Stream=*/nullptr,
                Options);
  Memory.download(Light.data());

  // The Beer-Lambert law gives the same by a sum.
  int64_t Agree = 0;
  for (int64_t Ray = 0; Ray < Rays; ++Ray) {
    double Sum = 0;
    for (int64_t Sample = 0; Sample < Samples; ++Sample) {
      Agree += std::abs(Light[Ray * Samples + Sample] - std::exp(-Sum)) < 1e-5;
      Sum += depth(Ray, Sample);
    }
  }
  std::printf("the central ray keeps %.1f%% of its light\n",
              100 * Light[Rays / 2 * Samples + Samples - 1]);
  std::printf("%ld of %ld samples agree with the Beer-Lambert law to 1e-5\n",
              Agree, Rays * Samples);
  return Agree != Rays * Samples;
} catch (const std::exception &Cause) {
  std::fprintf(stderr, "transmittance: %s\n", Cause.what());
  return 2;
}
