// Runs an SVD and holds it against the contract and against LAPACK.
#ifndef GEMS_TEST_NUMERICS_SVDHARNESS_H
#define GEMS_TEST_NUMERICS_SVDHARNESS_H

#include "Families.h"

namespace gems::test {

inline constexpr Job jobs[] = {Job::Thin, Job::Full, Job::Values};
const char *nameOf(Job job);

/// With Vh, and with A conjugated if the call asked for that.
struct SvdResult : Factorization {
  Array info;
  /// The request and the entry that served it.
  std::string context;
};

/// Puts `a` on the device, with poisoned outputs and a soiled workspace.
/// Returns it as it lies there.
Array load(const SvdCall &call, const Array &a);

/// Loads and executes, and fails the test on any write outside the outputs.
SvdResult run(const SvdCall &call, const Array &a,
              const SvdOptions &options = {},
              int64_t batch = GEMS_PLANNED_BATCH);
SvdResult runSvd(const Array &a, Job job = Job::Thin,
                 const SvdOptions &options = {}, const Handle &on = device());

/// LAPACK's singular values of one matrix, computed in double precision.
std::vector<double> lapackValues(const Array &a, int64_t matrix);

void expectAccurate(const SvdResult &result, int64_t matrix,
                    const std::string &name = "");
void expectAccurate(const SvdResult &result,
                    const std::vector<std::string> &names = {});

bool sameBits(const Factorization &first, const Factorization &second);

/// The first of a batch of two must keep its bits when the second loses rank.
void expectIndependent(const Array &a, Job job, const SvdOptions &options,
                       const Handle &on = device());

/// Calls `body` with the options that force each entry that accepts the
/// request, of which there must be one.
void forEachEntry(const SvdOperands &operands,
                  const std::function<void(SvdOptions)> &body,
                  const Handle &on = device());

/// What the message of a refused request names first; empty if it is accepted.
std::string refusal(const std::function<void()> &request);

/// One shape for each way of spreading a matrix over threads.
inline const Shape typicalShapes[] = {{3, 3}, {16, 2},  {1, 300}, {700, 2},
                                      {8, 9}, {20, 17}, {35, 33}, {6, 150}};

} // namespace gems::test

#endif // GEMS_TEST_NUMERICS_SVDHARNESS_H
