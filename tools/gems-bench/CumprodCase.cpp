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
                              describe(call.out.placement().dtype).bytes) +
           getOffsetBytes(call.operands.scan);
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
        scan.exclusive || scan.reverse || scan.offsets)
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

  const std::string segment = row.get("segment");
  const int64_t mean =
      segment.empty() ? 0 : parseInteger("segment", segment, 1);
  const gems_dtype offsetType =
      row.choice("offsets", {"i64", "i32"}) == 0 ? GEMS_I64 : GEMS_I32;

  Case found;
  found.describe(row, concat(join(sizes, "x"), " dim ", dim), {"shape", "dim"},
                 {"dtype", "layout", "form"});
  if (mean > 0)
    found.name += concat(" segment ", mean, " ", gems_dtype_name(offsetType));
  for (const char *column : {"segment", "offsets"})
    found.key.set(column, row.get(column));
  found.start = [=](const Handle &device, Meter &meter,
                    const std::string &entry) -> std::unique_ptr<Trial> {
    CumprodOperands all = operands;
    if (mean > 0)
      all.scan.offsets = sampleOffsets(offsetType, dense.size(dim), mean, 1);
    if (pass.hasTerms || pass.isBackward)
      return startRecurrence(device, meter, all, pass, entry);
    return std::make_unique<CumprodTrial>(device, meter, all, entry);
  };
  return found;
}

} // namespace gems::bench
