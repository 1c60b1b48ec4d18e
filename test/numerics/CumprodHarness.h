// Runs a cumprod and holds it against the true products.
#ifndef GEMS_TEST_NUMERICS_CUMPRODHARNESS_H
#define GEMS_TEST_NUMERICS_CUMPRODHARNESS_H

#include "Harness.h"

#include <list>

namespace gems::test {

/// Row-major, into the promoted type unless another is given.
CumprodOperands dense(gems_dtype dtype, const Shape &sizes, Scan scan,
                      std::optional<gems_dtype> result = std::nullopt);

/// Row-major factors for the call.
Array factorsFor(const CumprodOperands &operands, uint64_t seed = 1);

/// Puts `factors` on the device, with a poisoned output and a soiled workspace.
/// Returns them as they lie there.
Array load(const CumprodCall &call, const Array &factors);

/// Loads and executes, and returns the result. Fails the test unless that is
/// right and nothing else was written.
Array expectRight(const CumprodCall &call, const Array &factors,
                  int64_t batch = GEMS_PLANNED_BATCH);

/// As `expectRight`, for each entry that accepts the request, of which there
/// must be one.
void expectRightByEveryEntry(const CumprodOperands &operands,
                             const Array &factors);

/// (outer, length, inner), one for each way of spreading a scan over threads.
inline const Shape typicalScans[] = {{700, 5, 1},   {37, 192, 1}, {5, 1025, 1},
                                     {2, 70001, 1}, {3, 900, 3},  {2, 37, 130},
                                     {2, 9001, 8}};

/// Arrays of f32 on the device, for the calls that need no plan.
class WithoutPlans : public testing::Test {
protected:
  Tensor put(std::vector<float> values, const Shape &sizes) {
    Buffer &buffer =
        buffers.emplace_back(device(), values.size() * sizeof(float));
    buffer.upload(values.data());
    return {buffer.data<float>(), sizes};
  }
  std::vector<float> getLast() {
    device().synchronize();
    std::vector<float> values(buffers.back().bytes() / sizeof(float));
    buffers.back().download(values.data());
    return values;
  }
  static void expectRefused(const std::string &start,
                            const std::function<void()> &call) {
    try {
      call();
      ADD_FAILURE() << "accepted " << start;
    } catch (const Error &error) {
      EXPECT_EQ(std::string(error.what()).substr(0, start.size()), start);
    }
  }

  std::list<Buffer> buffers;
};

} // namespace gems::test

#endif // GEMS_TEST_NUMERICS_CUMPRODHARNESS_H
