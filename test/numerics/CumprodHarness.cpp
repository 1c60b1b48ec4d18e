#include "CumprodHarness.h"

namespace gems::test {

CumprodOperands dense(gems_dtype dtype, const Shape &sizes, Scan scan,
                      std::optional<gems_dtype> result) {
  return {Placement::rowMajor(dtype, sizes),
          Placement::rowMajor(result.value_or(promotedType(dtype)), sizes),
          scan};
}

Array factorsFor(const CumprodOperands &operands, uint64_t seed) {
  return sampleFactors(
      Placement::rowMajor(operands.in.dtype, operands.in.sizes),
      operands.scan.dim, seed);
}

Array load(const CumprodCall &call, const Array &factors) {
  Array placed = factors.copyTo(call.operands.in);
  poison(call.out);
  call.in.upload(placed);
  soil(call.workspace);
  return placed;
}

Array expectRight(const CumprodCall &call, const Array &factors,
                  int64_t batch) {
  const auto &[in, out, scan] = call.operands;
  std::string context = concat(
      call.plan.label(), " on ", str(in),
      out ? " into " + str(*out) : " in place", ", dim ", scan.dim,
      scan.exclusive ? ", exclusive" : "", scan.reverse ? ", reverse" : "");
  SCOPED_TRACE(context);
  Array placed = load(call, factors);
  try {
    call.execute(nullptr, batch);
    call.device.synchronize();
  } catch (const Error &error) {
    fail(context, ": ", error.what());
  }
  if (out)
    expectUnchanged(call.in, placed);
  if (batch != GEMS_PLANNED_BATCH)
    placed = placed.view(in.slice(0, batch));
  Array result = collect(call.out, batch);
  if (CumprodError error = measureCumprod(placed, result, scan);
      error.ratio > 1)
    ADD_FAILURE() << error.str();
  return result;
}

void expectRightByEveryEntry(const CumprodOperands &operands,
                             const Array &factors) {
  CumprodCall call(device(), operands);
  for (const std::string &label : call.plan.candidates()) {
    call.replan(label);
    expectRight(call, factors);
  }
}

} // namespace gems::test
