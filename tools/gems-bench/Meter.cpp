#include "Meter.h"

#include "support/Driver.h"

#include <array>
#include <chrono>
#include <cmath>
#include <cstring>

using namespace gems::support;

namespace gems::bench {
namespace {

/// The emulator's memory is the host's, and its calls finish before they
/// return.
class HostMeter : public Meter {
public:
  HostMeter(const Handle &device, double seconds) : Meter(device, seconds) {}

  void *stream() const override { return nullptr; }
  void fill(const Buffer &buffer, uint8_t value) override {
    std::fill_n(buffer.data<uint8_t>(), buffer.bytes(), value);
  }
  void copy(void *to, const void *from, int64_t bytes) override {
    std::memcpy(to, from, bytes);
  }

private:
  std::vector<double> sample(const Work &work, const Work &prepare,
                             int count) override {
    std::vector<double> times(count);
    for (double &time : times) {
      prepare();
      auto start = std::chrono::steady_clock::now();
      work();
      time = std::chrono::duration<double, std::micro>(
                 std::chrono::steady_clock::now() - start)
                 .count();
    }
    return times;
  }
};

/// Its events and module last as long as the process.
class CudaMeter : public Meter {
public:
  CudaMeter(const Handle &device, double seconds)
      : Meter(device, seconds), queue(cu::createStream()),
        zeros(device, 4 * cacheBytes()) {
    void *module = nullptr;
    cu::moduleLoadData(&module,
#include "Instruments.inc"
    );
    cu::moduleGetFunction(&copyKernel, module, "copy");
    cu::moduleGetFunction(&evictKernel, module, "evict");
    for (Interval &interval : intervals) {
      cu::eventCreate(&interval.start, 0);
      cu::eventCreate(&interval.stop, 0);
    }
    cu::memsetAsync(zeros.data(), 0, zeros.bytes(), queue.get());
  }

  void *stream() const override { return queue.get(); }
  void fill(const Buffer &buffer, uint8_t value) override {
    if (buffer.bytes())
      cu::memsetAsync(buffer.data(), value, buffer.bytes(), stream());
  }
  void copy(void *to, const void *from, int64_t bytes) override {
    cu::memcpyAsync(to, from, bytes, stream());
  }

private:
  static int64_t cacheBytes() {
    int bytes = 0;
    cu::deviceGetAttribute(&bytes, cu::attributeL2CacheSize, 0);
    return bytes;
  }

  void launch(void *kernel, void *to, const void *from, int64_t bytes) {
    constexpr int threads = 256; // as in Instruments.ptx
    int64_t words = bytes / 16;
    void *arguments[] = {&to, &from, &words};
    cu::launchKernel(kernel, (words + threads - 1) / threads, 1, 1, threads, 1,
                     1, 0, stream(), arguments, nullptr);
  }

  /// Reads, since a fill would leave dirty lines for the timed work to write
  /// back.
  void evict() {
    launch(evictKernel, zeros.data(), zeros.data(), zeros.bytes());
  }

  std::vector<double> sample(const Work &work, const Work &prepare,
                             int count) override {
    // A head start for the host. It keeps it, since enqueueing a run takes less
    // time than one eviction, so the GPU never waits inside an interval.
    for (int i = 0; i < 8; ++i)
      evict();
    for (int run = 0; run < count; ++run) {
      prepare();
      evict();
      cu::eventRecord(intervals[run].start, stream());
      work();
      cu::eventRecord(intervals[run].stop, stream());
    }
    cu::streamSynchronize(stream());
    std::vector<double> times(count);
    for (int run = 0; run < count; ++run) {
      float milliseconds = 0;
      cu::eventElapsedTime(&milliseconds, intervals[run].start,
                           intervals[run].stop);
      times[run] = milliseconds * 1e3;
    }
    return times;
  }

  std::vector<Work> copies(void *to, const void *from, int64_t bytes) override {
    return {[=] { copy(to, from, bytes); },
            [=] { launch(copyKernel, to, from, bytes); }};
  }

  struct Interval {
    void *start, *stop;
  };

  std::shared_ptr<void> queue;
  Buffer zeros;
  void *copyKernel = nullptr, *evictKernel = nullptr;
  std::array<Interval, mostRuns> intervals{};
};

} // namespace

std::unique_ptr<Meter> Meter::create(const Handle &device, double seconds) {
  if (device.deviceInfo().target == GEMS_TARGET_CPU)
    return std::make_unique<HostMeter>(device, seconds);
  return std::make_unique<CudaMeter>(device, seconds);
}

double Meter::time(const Work &work, const Work &prepare) {
  prepare();
  work();
  double first = sample(work, prepare, 1)[0], runs = seconds * 1e6 / first;
  // Far past the budget, one run has to do.
  if (runs < 0.2)
    return first;
  std::vector<double> times =
      sample(work, prepare, int(std::clamp<double>(runs, 3, mostRuns)) | 1);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

double Meter::timeCopy(int64_t bytes) {
  int64_t half = (bytes + 31) / 32 * 16;
  Buffer from(device, half), to(device, half);
  fill(from, 0x5a);
  double best = INFINITY;
  for (const Work &work : copies(to.data(), from.data(), half))
    best = std::min(best, time(work));
  return best;
}

} // namespace gems::bench
