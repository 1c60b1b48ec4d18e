// The plans that a handle keeps for the calls that need none.
#ifndef GEMS_RUNTIME_CORE_PLANCACHE_H
#define GEMS_RUNTIME_CORE_PLANCACHE_H

#include "core/Ops.h"

#include <map>
#include <mutex>

namespace gems::runtime {

/// Thread-safe. Dropping a plan is harmless to the work that it enqueued, since
/// its kernels stay loaded as long as the context.
class PlanCache {
public:
  using Shared = std::shared_ptr<const Plan>;

  /// Each finds or makes the plan that its namesake in Ops.h would.
  /// `Multiprocessors` are those of the stream in the options.
  Shared svd(const std::shared_ptr<Context> &Owner, const SvdLayouts &Layouts,
             const gems_svd_options &Options, int64_t Multiprocessors);
  /// `Kind` says which of the two.
  Shared polar(const std::shared_ptr<Context> &Owner, PlanKind Kind,
               const PolarLayouts &Layouts, const gems_polar_options &Options,
               int64_t Multiprocessors);
  Shared cumprod(const std::shared_ptr<Context> &Owner,
                 const CumprodLayouts &Layouts, int64_t Dim,
                 const gems_cumprod_options &Options, int64_t Multiprocessors);
  Shared cumprodBackward(const std::shared_ptr<Context> &Owner,
                         const CumprodBackwardLayouts &Layouts, int64_t Dim,
                         const gems_cumprod_options &Options,
                         int64_t Multiprocessors);
  Shared recurrence(const std::shared_ptr<Context> &Owner,
                    const RecurrenceLayouts &Layouts, int64_t Dim,
                    const gems_recurrence_options &Options,
                    int64_t Multiprocessors);

  void clear();

private:
  template <typename Maker>
  Shared find(const std::string &Key, Maker Make);

  std::mutex Lock;
  std::map<std::string, Shared> Plans;
  /// Counts the calls of clear().
  uint64_t Generation = 0;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_PLANCACHE_H
