// Timing on a device.
#ifndef GEMS_TOOLS_GEMS_BENCH_METER_H
#define GEMS_TOOLS_GEMS_BENCH_METER_H

#include "gems/gems.hpp"

#include <functional>

namespace gems::bench {

/// Enqueues work on the meter's stream.
using Work = std::function<void()>;

class Meter {
public:
  /// Each measurement repeats for about `seconds`.
  static std::unique_ptr<Meter> create(const Handle &device, double seconds);
  virtual ~Meter() = default;

  /// The median time of `work` in microseconds, after one run to warm up.
  /// `prepare` runs untimed before every run. All has finished on return.
  double time(const Work &work, const Work &prepare = [] {});
  /// The time of a copy that reads and writes `bytes` in all.
  double timeCopy(int64_t bytes);

  virtual void *stream() const = 0;
  virtual void fill(const Buffer &buffer, uint8_t value) = 0;
  virtual void copy(void *to, const void *from, int64_t bytes) = 0;

protected:
  Meter(Handle device, double seconds)
      : device(std::move(device)), seconds(seconds) {}

  /// The microseconds of each of `count` runs, which all start with cold
  /// caches.
  virtual std::vector<double> sample(const Work &work, const Work &prepare,
                                     int count) = 0;
  /// The ways to copy, of which the fastest is the baseline.
  virtual std::vector<Work> copies(void *to, const void *from, int64_t bytes) {
    return {[=] { copy(to, from, bytes); }};
  }

  static constexpr int mostRuns = 51;
  Handle device;

private:
  double seconds;
};

} // namespace gems::bench

#endif // GEMS_TOOLS_GEMS_BENCH_METER_H
