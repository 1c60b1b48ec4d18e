#include "Case.h"

#include "support/Device.h"
#include "support/Inputs.h"
#include "support/Text.h"

using namespace gems::support;

namespace gems::bench {
namespace {

enum class Form { Inclusive, Exclusive, Reverse, InPlace };

/// The elements to check, in whole lines.
constexpr int64_t checkBudget = 1 << 22;

class CumprodTrial : public Trial {
public:
  CumprodTrial(const Handle &device, Meter &meter,
               const CumprodOperands &operands, const std::string &entry)
      : meter(meter), call(device, operands, entry),
        factors(sampleFactors(operands.in, operands.scan.dim, 1)),
        original(operands.out ? call.in : DeviceArray(device, operands.in)) {
    original.upload(factors);
  }

  const Plan &plan() const override { return call.plan; }
  void force(const std::string &entry) override { call.replan(entry); }

  int64_t bytes() const override {
    return factors.count() * (describe(factors.dtype()).bytes +
                              describe(call.out.placement().dtype).bytes);
  }

  void prepare() override {
    const Buffer &out = call.out.buffer();
    if (call.operands.out)
      meter.fill(out, 0xff);
    else
      meter.copy(out.data(), original.buffer().data(), out.bytes());
  }
  void execute() override { call.execute(meter.stream()); }

  std::optional<Verdict> error() override {
    CumprodError worst = measureCumprod(factors, call.out.download(),
                                        call.operands.scan, checkBudget);
    return Verdict(worst.ratio, worst.str());
  }

  std::vector<PeerTrial> peers(const Peers &library) override {
    const auto &[in, out, scan] = call.operands;
    int dim = scan.dim < 0 ? scan.dim + in.rank() : scan.dim;
    if (!out || in.strides != out->strides || in.strides[dim] != 1 ||
        scan.exclusive || scan.reverse)
      return {};
    std::vector<PeerTrial> trials;
    for (const ScanPeer &peer :
         library.scan({in.dtype, in.count() / in.size(dim), in.size(dim),
                       call.in.data(), call.out.data(), meter.stream()}))
      trials.push_back({peer.name, [=] {
                          double time =
                              meter.time(peer.setUp(), [&] { prepare(); });
                          return Result{time, error()->first};
                        }});
    return trials;
  }

private:
  Meter &meter;
  CumprodCall call;
  Array factors;
  DeviceArray original;
};

} // namespace

Case parseCumprodCase(const Row &row, ScanPass pass) {
  Shape sizes = parseShape("shape", row.require("shape"));
  int64_t rank = sizes.size();
  int64_t dim = parseInteger("dim", row.require("dim"), -rank);
  if (dim >= rank)
    fail("dim: ", dim, " is out of range for ", rank, " dimensions");
  gems_dtype dtype = parseType(row.require("dtype"));
  auto form = Form(
      row.choice("form", {"inclusive", "exclusive", "reverse", "in-place"}));
  Placement dense = Placement::rowMajor(dtype, sizes);
  Placement layouts[] = {dense,
                         Placement::columnMajor(dtype, sizes),
                         Placement::rowMajor(dtype, sizes, 3),
                         {dtype, sizes, dense.strides, 1}};
  CumprodOperands operands{
      layouts[row.choice("layout",
                         {"contiguous", "transposed", "sliced", "misaligned"})],
      Placement::rowMajor(promotedType(dtype), sizes),
      {int(dim), form == Form::Exclusive, form == Form::Reverse}};
  if (form == Form::InPlace)
    operands.out.reset();

  Case found;
  found.describe(row, concat(join(sizes, "x"), " dim ", dim), {"shape", "dim"},
                 {"dtype", "layout", "form"});
  found.start = [=](const Handle &device, Meter &meter,
                    const std::string &entry) -> std::unique_ptr<Trial> {
    if (pass.hasTerms || pass.isBackward)
      return startRecurrence(device, meter, operands, pass, entry);
    return std::make_unique<CumprodTrial>(device, meter, operands, entry);
  };
  return found;
}

} // namespace gems::bench
