// What the numerical tests of both ops share. They run on the device that
// --device names, with larger sizes on a GPU than on the emulator.
#ifndef GEMS_TEST_NUMERICS_HARNESS_H
#define GEMS_TEST_NUMERICS_HARNESS_H

#include "support/Device.h"
#include "support/Inputs.h"
#include "support/Text.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>
#include <set>

namespace gems::test {
using namespace support;

/// Of entries.
using Labels = std::vector<std::string>;

inline bool contains(const Labels &labels, const std::string &label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

const Handle &device();
bool onGpu();
/// For the property tests; --seed changes it.
uint64_t seed();

inline constexpr gems_dtype floatingTypes[] = {GEMS_F16, GEMS_BF16, GEMS_F32,
                                               GEMS_F64, GEMS_C64,  GEMS_C128};

/// "f32 3x4 (strides 4,1, offset 0)"
std::string str(const Placement &placement);

/// Any order of the dimensions, and perhaps gaps, reversals and an offset.
Placement randomPlacement(gems_dtype dtype, const Shape &sizes, Random &random);

/// Sets every byte, the gaps too, to 0xff: NaN in a floating type.
void poison(const DeviceArray &array);
/// Fills a workspace with random bytes.
void soil(const Buffer &workspace, uint64_t seed = 0);

/// Downloads a poisoned output, and fails the test if anything but the first
/// `batch` indices of dimension 0 was written.
Array collect(const DeviceArray &output, int64_t batch = GEMS_PLANNED_BATCH);
/// Fails the test unless the device still holds just what `input` does.
void expectUnchanged(const DeviceArray &array, const Array &input);

/// The labels of the entries that accept a request; none if it is unsupported.
Labels candidatesOf(const std::function<Plan()> &plan);

} // namespace gems::test

#endif // GEMS_TEST_NUMERICS_HARNESS_H
