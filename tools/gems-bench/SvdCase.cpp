#include "Case.h"

#include "support/Device.h"
#include "support/Inputs.h"
#include "support/Parallel.h"
#include "support/Text.h"

#include <cmath>
#include <cstdio>

using namespace gems::support;

namespace gems::bench {
namespace {

enum class Input { Random, HalfRank, Ones, Geometric };

/// The multiplications that one measure of one matrix may take.
constexpr double checkBudget = 1 << 26;

/// The first matrices of the batch, after which it repeats.
Array drawPeriod(const Placement &a, Input input) {
  int64_t m = a.size(1), n = a.size(2);
  int64_t count = std::clamp<int64_t>((1 << 21) / (m * n), 1, a.size(0));
  Array period(a.slice(0, count));
  parallelFor(count, 1 + 4096 / (m * n), [&](int64_t begin, int64_t end) {
    MatrixSampler sampler(a.dtype, m, n, Random(1, begin));
    for (int64_t i = begin; i < end; ++i)
      storeMatrix(period, i,
                  input == Input::Random     ? sampler.normal()
                  : input == Input::HalfRank ? sampler.halfRank()
                  : input == Input::Ones ? sampler.ones()
                                         : sampler.geometric(sampler.type.eps));
  });
  return period;
}

/// cuSOLVER's reduction, where the host's would take longer than the timing.
Reduction findQuickReduction(const Handle &device, const Placement &a) {
  double m = a.size(1), n = a.size(2);
  if (device.deviceInfo().target != GEMS_TARGET_CUDA ||
      m * n * std::min(m, n) <= 1 << 24)
    return {};
  return [](const Array &tall) -> std::vector<double> {
    try {
      if (const Peers *library = loadPeers())
        return library->bidiagonalize(tall.dtype(), tall.size(0), tall.size(1),
                                      tall.storage());
    } catch (const std::runtime_error &error) {
      std::fprintf(stderr, "note: the host finds the exact values: %s\n",
                   error.what());
    }
    return {};
  };
}

class SvdTrial : public Trial {
public:
  SvdTrial(const Handle &device, Meter &meter, const Placement &a, Job job,
           Input input, const std::string &entry)
      : meter(meter), job(job), call(device, {a, job}, forcing(entry)),
        period(drawPeriod(a, input)),
        exact(period, findQuickReduction(device, a)) {
    tile(call.a, period);
  }

  const Plan &plan() const override { return call.plan; }
  void force(const std::string &entry) override { call.replan(forcing(entry)); }

  int64_t bytes() const override {
    int64_t total = 0;
    for (const DeviceArray *array : {&call.a, &call.u, &call.s, &call.v})
      if (*array)
        total += array->placement().count() *
                 describe(array->placement().dtype).bytes;
    return total;
  }

  void prepare() override {
    for (const DeviceArray *array : {&call.u, &call.s, &call.v, &call.info})
      if (*array)
        meter.fill(array->buffer(), 0xff);
  }
  void execute() override { call.execute(meter.stream()); }

  std::optional<Verdict> error() override {
    Array info = call.info.download();
    for (int64_t i = 0, count = info.count(); i < count; ++i)
      if (int32_t flag = loadAs<int32_t>(info.address(i)))
        return Verdict(INFINITY, concat("matrix ", i, " has info ", flag));
    SvdErrors errors = measureWindows();
    if (errors.values && !exact.settles(errors.values->ratio())) {
      std::fputs("note: S is near or past its bound; the host finds the exact "
                 "values, which is slow\n",
                 stderr);
      errors = measureWindows();
    }
    return Verdict(errors.ratio(), errors.str());
  }

  std::vector<PeerTrial> peers(const Peers &library) override {
    // A wide matrix goes in transposed, which costs a real caller nothing.
    Array tall = period.size(1) < period.size(2) ? period.transposed() : period;
    tall = tall.copyTo(Placement::columnMajor(tall.dtype(), tall.sizes()));
    std::vector<PeerTrial> trials;
    for (const SvdPeer &peer : library.svd(
             {tall.dtype(), call.operands.a.size(0), tall.size(1), tall.size(2),
              job != Job::Values, job == Job::Full, meter.stream()}))
      trials.push_back({peer.name, [=] { return runPeer(peer, tall); }});
    return trials;
  }

private:
  /// How many matrices are quick to check.
  int64_t windowOf(int64_t batch) const {
    int64_t elements = period.size(1) * period.size(2);
    return std::min(batch, std::max<int64_t>((1 << 15) / elements, 4));
  }

  /// `svd` holds the matrices of the batch from number `first` on.
  SvdErrors measure(const Factorization &svd, int64_t first) {
    int64_t count = svd.a.size(0);
    return measureSvd(svd, spread(count, count), checkBudget,
                      [&](int64_t i) { return exact.of(first + i); });
  }

  /// Of windows at the start, the middle and the end of the batch.
  SvdErrors measureWindows() {
    int64_t batch = call.operands.a.size(0), width = windowOf(batch), end = 0;
    SvdErrors errors;
    for (int64_t start : spread(batch - width + 1, 3)) {
      int64_t first = std::max(start, end);
      end = start + width;
      auto part = [&](const DeviceArray &array) {
        return array.download(first, end - first);
      };
      errors.merge(measure(
          {part(call.a), part(call.u), part(call.s), part(call.v)}, first));
    }
    return errors;
  }

  /// Fills `batch` with copies of `part`, doubling on the device.
  void tile(const DeviceArray &batch, const Array &part) {
    const Placement &all = batch.placement();
    int64_t count = std::min(part.size(0), all.size(0));
    batch.upload(part.view(all.slice(0, count)));
    auto *data = batch.buffer().data<std::byte>();
    int64_t total = all.storageBytes();
    for (int64_t done = count * all.strides[0] * describe(all.dtype).bytes;
         done < total; done *= 2)
      meter.copy(data + done, data, std::min(done, total - done));
    call.device.synchronize(meter.stream());
  }

  Result runPeer(const SvdPeer &peer, const Array &tall) {
    gems_dtype dtype = tall.dtype();
    int64_t m = tall.size(1), n = tall.size(2);
    auto matrices = [&](int64_t rows, int64_t columns) {
      return DeviceArray(call.device, Placement::columnMajor(
                                          dtype, {peer.batch, rows, columns}));
    };
    DeviceArray original = matrices(m, n), a = matrices(m, n),
                u = matrices(m, peer.uColumns), v = matrices(n, n),
                s(call.device,
                  Placement::rowMajor(realType(dtype), {peer.batch, n}));
    tile(original, tall);
    meter.fill(s.buffer(), 0xff);
    double time =
        meter.time(peer.setUp({a.data(), u.data(), s.data(), v.data()}), [&] {
          meter.copy(a.data(), original.data(), a.buffer().bytes());
        });

    int64_t count = windowOf(peer.batch);
    Factorization svd{
        original.download(0, count), {}, s.download(0, count), {}};
    if (job != Job::Values) {
      svd.u = u.download(0, count);
      svd.vh = v.download(0, count);
      if (!peer.givesVh)
        svd.vh = svd.vh.transposed().conjugated();
    }
    int64_t batch = call.operands.a.size(0);
    return {time * batch / peer.batch, measure(svd, 0).ratio(),
            peer.batch < batch};
  }

  Meter &meter;
  Job job;
  SvdCall call;
  Array period;
  RepeatedValues exact;
};

} // namespace

Case parseSvdCase(const Row &row) {
  Shape sizes;
  for (const char *column : {"batch", "m", "n"})
    sizes.push_back(parseInteger(column, row.require(column), 1));
  gems_dtype dtype = parseType(row.require("dtype"));
  if (!isFloating(dtype))
    fail("dtype: svd needs a floating-point or complex type");
  auto job = Job(row.choice("job", {"thin", "full", "values"}));
  auto input =
      Input(row.choice("input", {"random", "half-rank", "ones", "geometric"}));
  Placement layouts[] = {Placement::rowMajor(dtype, sizes),
                         Placement::columnMajor(dtype, sizes),
                         Placement::columnMajor(dtype, sizes, 1)};
  Placement a =
      layouts[row.choice("layout", {"row-major", "column-major", "padded"})];

  Case found;
  found.describe(row, join(sizes, "x"), {"batch", "m", "n"},
                 {"dtype", "job", "input", "layout"});
  found.start = [=](const Handle &device, Meter &meter,
                    const std::string &entry) {
    return std::make_unique<SvdTrial>(device, meter, a, job, input, entry);
  };
  return found;
}

} // namespace gems::bench
