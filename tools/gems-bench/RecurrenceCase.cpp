// The cases of a linear recurrence, and of either scan's backward pass.
#include "Case.h"

#include "support/Inputs.h"
#include "support/Recurrence.h"

using namespace gems::support;

namespace gems::bench {
namespace {

/// The elements to check, in whole lines.
constexpr int64_t checkBudget = 1 << 20;

class RecurrenceTrial : public Trial {
public:
  RecurrenceTrial(const Handle &device, Meter &meter, const Recurrence &inputs,
                  const std::string &entry)
      : meter(meter), call(device, inputs, entry) {}

  const Plan &plan() const override { return call.plan; }
  void force(const std::string &entry) override { call.replan(entry); }

  int64_t bytes() const override {
    const Recurrence &in = call.inputs;
    int64_t arrays = 1 + bool(in.b) + bool(in.g) + call.outputs.size();
    return arrays * in.a.count() * describe(in.a.dtype()).bytes +
           getOffsetBytes(in.scan);
  }

  void prepare() override {
    for (const DeviceArray &output : call.outputs)
      meter.fill(output.buffer(), 0xff);
  }
  void execute() override { call.execute(meter.stream()); }

  std::optional<Verdict> error() override {
    CumprodError worst =
        measureRecurrence(call.inputs, call.download(), checkBudget);
    return Verdict(worst.ratio, worst.str());
  }

  std::vector<PeerTrial> peers(const Peers &) override { return {}; }

private:
  Meter &meter;
  RecurrenceCall call;
};

} // namespace

std::unique_ptr<Trial> startRecurrence(const Handle &device, Meter &meter,
                                       const CumprodOperands &operands,
                                       ScanPass pass,
                                       const std::string &entry) {
  Scan scan = operands.scan;
  if (!isFloating(operands.in.dtype))
    throw Error(GEMS_NOT_SUPPORTED, "needs a floating or complex type");
  if (!operands.out || (pass.hasTerms && (scan.exclusive || scan.offsets)))
    throw Error(GEMS_NOT_SUPPORTED, "has no such form");
  if (scan.dim < 0)
    scan.dim += operands.in.rank();
  auto sample = [&](bool isWanted, uint64_t seed) {
    return isWanted ? sampleFactors(operands.in, scan.dim, seed) : Array();
  };
  return std::make_unique<RecurrenceTrial>(
      device, meter,
      Recurrence{sample(true, 1), sample(pass.hasTerms, 2), Array(),
                 sample(pass.isBackward, 3), scan},
      entry);
}

} // namespace gems::bench
