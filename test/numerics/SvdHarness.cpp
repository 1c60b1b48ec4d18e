#include "SvdHarness.h"

#include "support/Parallel.h"

#include <cfloat>

extern "C" void zgesvd_(const char *jobu, const char *jobvt, const int *m,
                        const int *n, std::complex<double> *a, const int *lda,
                        double *s, void *u, const int *ldu, void *vt,
                        const int *ldvt, std::complex<double> *work,
                        const int *lwork, double *rwork, int *info,
                        size_t jobuLength, size_t jobvtLength);

namespace gems::test {

const char *nameOf(Job job) {
  return job == Job::Thin ? "thin" : job == Job::Full ? "full" : "values";
}

Array load(const SvdCall &call, const Array &a) {
  Array placed = a.copyTo(call.operands.a);
  call.a.upload(placed);
  for (const DeviceArray *output : {&call.u, &call.s, &call.v, &call.info})
    poison(*output);
  soil(call.workspace);
  return placed;
}

SvdResult run(const SvdCall &call, const Array &a, const SvdOptions &options,
              int64_t batch) {
  std::string context = concat(call.plan.label(), " on ", str(call.operands.a));
  for (auto [name, array] : {std::pair{"U", &call.u}, {"V", &call.v}})
    if (*array)
      context += concat(", ", name, " ", str(array->placement()));
  SCOPED_TRACE(context);
  Array placed = load(call, a);
  try {
    call.execute(nullptr, batch);
    call.device.synchronize();
  } catch (const Error &error) {
    fail(context, ": ", error.what());
  }
  expectUnchanged(call.a, placed);

  SvdResult result{{placed, collect(call.u, batch), collect(call.s, batch),
                    collect(call.v, batch)},
                   collect(call.info, batch),
                   context};
  if (batch != GEMS_PLANNED_BATCH)
    result.a = placed.view(placed.placement().slice(0, batch));
  if (options.ConjugateInput)
    result.a = result.a.conjugated();
  if (result.vh && options.RightFactor == GEMS_RIGHT_V)
    result.vh = result.vh.transposed().conjugated();
  return result;
}

SvdResult runSvd(const Array &a, Job job, const SvdOptions &options,
                 const Handle &on) {
  return run(SvdCall(on, {a.placement(), job}, options), a, options);
}

std::vector<double> lapackValues(const Array &a, int64_t matrix) {
  ComplexMatrix copy(a, matrix);
  int m = copy.rows, n = copy.columns, k = std::min(m, n);
  int one = 1, size = 2 * k + std::max(m, n), info = 0;
  std::vector<double> values(k), realWork(5 * k);
  std::vector<std::complex<double>> work(size);
  if (k > 0)
    zgesvd_("N", "N", &m, &n, copy.column(0), &m, values.data(), nullptr, &one,
            nullptr, &one, work.data(), &size, realWork.data(), &info, 1, 1);
  EXPECT_EQ(info, 0) << "LAPACK failed";
  return values;
}

std::string refusal(const std::function<void()> &request) {
  try {
    request();
  } catch (const Error &error) {
    const std::string message = error.what();
    return message.substr(0, message.find(':'));
  }
  return "";
}

/// Empty if the matrix is right.
static std::string findFault(const SvdResult &result, int64_t matrix) {
  if (result.info && result.info.get(matrix).real() != GEMS_SVD_CONVERGED)
    return concat("info is ", result.info.get(matrix).real());
  if (SvdErrors errors = measureSvd(result, matrix); errors.ratio() > 1)
    return errors.str();

  // The contract's bound was held above, against a wider reference. LAPACK is
  // the independent witness, and in double precision its own error counts.
  std::vector<double> values = lapackValues(result.a, matrix);
  int64_t k = values.size();
  int64_t longest = std::max(result.a.size(-2), result.a.size(-1));
  double bound = svdBound(result.a.dtype(), k, longest) +
                 DBL_EPSILON * (40 * std::sqrt(k) + longest);
  for (int64_t i = 0; i < k; ++i)
    if (long double found = result.s.get(matrix * k + i).real();
        std::abs(found - values[i]) >
        static_cast<long double>(bound) * values[0])
      return concat("S[", i, "] is ", found, ", and LAPACK has ", values[i]);
  return "";
}

void expectAccurate(const SvdResult &result, int64_t matrix,
                    const std::string &name) {
  if (std::string fault = findFault(result, matrix); !fault.empty())
    ADD_FAILURE() << result.context << "\n  matrix " << matrix << " " << name
                  << ": " << fault;
}

void expectAccurate(const SvdResult &result,
                    const std::vector<std::string> &names) {
  const Shape &sizes = result.a.sizes();
  std::vector<char> wrong(elementCount({sizes.begin(), sizes.end() - 2}));
  int64_t grain = 1 + 4096 / (sizes.end()[-2] * sizes.back() + 1);
  parallelFor(wrong.size(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      wrong[i] = !findFault(result, i).empty();
  });
  for (size_t i = 0, shown = 0; i < wrong.size() && shown < 3; ++i)
    if (wrong[i]) {
      expectAccurate(result, i, names.empty() ? "" : names[i]);
      ++shown;
    }
}

bool sameBits(const Factorization &first, const Factorization &second) {
  return support::sameBits(first.s, second.s) &&
         (!first.u || support::sameBits(first.u, second.u)) &&
         (!first.vh || support::sameBits(first.vh, second.vh));
}

void expectIndependent(const Array &a, Job job, const SvdOptions &options,
                       const Handle &on) {
  const SvdResult before = runSvd(a, job, options, on);
  Array changed(a.dtype(), {2, a.size(1), a.size(2)});
  for (int64_t i = 0; i < a.count() / 2; ++i)
    changed.set(i, a.get(i));
  storeMatrix(changed, 1,
              MatrixSampler(a.dtype(), a.size(1), a.size(2), Random(seed()))
                  .halfRank());
  const SvdResult after = runSvd(changed, job, options, on);
  expectAccurate(after);
  auto first = [](const Array &all) {
    return all.view(all.placement().slice(0, 1));
  };
  EXPECT_TRUE(sameBits(first(before.s), first(after.s))) << after.context;
  if (job != Job::Values)
    for (auto part : {&Factorization::u, &Factorization::vh})
      EXPECT_TRUE(sameBits(first(before.*part), first(after.*part)))
          << after.context;
}

void forEachEntry(const SvdOperands &operands,
                  const std::function<void(SvdOptions)> &body,
                  const Handle &on) {
  Labels labels = candidatesOf([&] { return operands.plan(on); });
  EXPECT_FALSE(labels.empty()) << "no entry accepts " << str(operands.a);
  for (const std::string &label : labels)
    body(forcing(label));
}

} // namespace gems::test
