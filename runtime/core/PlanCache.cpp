#include "core/PlanCache.h"

#include <algorithm>
#include <cstddef>

namespace gems::runtime {

/// A plan is cheap to make again, so a full cache just starts afresh.
constexpr size_t MaxPlans = 1024;

template <typename T>
static void append(std::string &Key, const T *Values, size_t Count) {
  Key.append(reinterpret_cast<const char *>(Values), Count * sizeof(T));
}

/// Every byte that planning reads. The layouts are not yet checked. The result
/// lasts until this thread's next key, so that a hit allocates nothing.
template <typename... Scalars>
static const std::string &
keyOf(std::initializer_list<const gems_layout *> Layouts, const char *Entry,
      Scalars... Options) {
  static thread_local std::string Storage;
  std::string &Key = Storage;
  Key.clear();
  (append(Key, &Options, 1), ...);
  for (const gems_layout *Layout : Layouts) {
    Key.push_back(Layout != nullptr);
    if (!Layout)
      continue;
    int Rank = std::clamp(Layout->rank, 0, GEMS_MAX_RANK);
    // The type, the rank and the sizes are adjacent.
    append(Key, reinterpret_cast<const char *>(Layout),
           offsetof(gems_layout, sizes) + Rank * sizeof(int64_t));
    append(Key, Layout->strides, Rank);
  }
  Key += Entry ? Entry : "";
  return Key;
}

template <typename Maker>
PlanCache::Shared PlanCache::find(const std::string &Key, Maker Make) {
  std::unique_lock Guard(Lock);
  if (auto Found = Plans.find(Key); Found != Plans.end())
    return Found->second;
  uint64_t Before = Generation;
  // Planning may compile kernels, which must not hold up other threads' calls.
  Guard.unlock();
  Shared Made = std::make_shared<const Plan>(Make());
  Guard.lock();
  if (Plans.size() == MaxPlans)
    Plans.clear();
  if (Generation == Before)
    Plans.emplace(Key, Made);
  return Made;
}

PlanCache::Shared PlanCache::svd(const std::shared_ptr<Context> &Owner,
                                 const SvdLayouts &Layouts,
                                 const gems_svd_options &Options,
                                 int64_t Multiprocessors) {
  return find(keyOf({Layouts.A, Layouts.U, Layouts.S, Layouts.V, Layouts.Info},
                    Options.entry, PlanKind::Svd, Multiprocessors,
                    Options.right_factor, Options.conjugate_input,
                    Options.tolerance, Options.max_sweeps, Options.rank,
                    Options.lowrank_tolerance),
              [&] { return planSvd(Owner, Layouts, Options); });
}

PlanCache::Shared PlanCache::polar(const std::shared_ptr<Context> &Owner,
                                   PlanKind Kind, const PolarLayouts &Layouts,
                                   const gems_polar_options &Options,
                                   int64_t Multiprocessors) {
  const auto Make = Kind == PlanKind::Polar ? planPolar : planNearestRotation;
  return find(keyOf({Layouts.A, Layouts.U, Layouts.H, Layouts.Info},
                    Options.entry, Kind, Multiprocessors),
              [&] { return Make(Owner, Layouts, Options); });
}

PlanCache::Shared PlanCache::cumprod(const std::shared_ptr<Context> &Owner,
                                     const CumprodLayouts &Layouts, int64_t Dim,
                                     const gems_cumprod_options &Options,
                                     int64_t Multiprocessors) {
  return find(keyOf({Layouts.Input, Layouts.Output, Layouts.Offsets},
                    Options.entry, PlanKind::Cumprod, Multiprocessors, Dim,
                    Options.exclusive, Options.reverse),
              [&] { return planCumprod(Owner, Layouts, Dim, Options); });
}

PlanCache::Shared
PlanCache::cumprodBackward(const std::shared_ptr<Context> &Owner,
                           const CumprodBackwardLayouts &Layouts, int64_t Dim,
                           const gems_cumprod_options &Options,
                           int64_t Multiprocessors) {
  return find(
      keyOf({Layouts.Input, Layouts.OutputGradient, Layouts.InputGradient,
             Layouts.Offsets},
            Options.entry, PlanKind::CumprodBackward, Multiprocessors, Dim,
            Options.exclusive, Options.reverse),
      [&] { return planCumprodBackward(Owner, Layouts, Dim, Options); });
}

PlanCache::Shared PlanCache::recurrence(const std::shared_ptr<Context> &Owner,
                                        const RecurrenceLayouts &Layouts,
                                        int64_t Dim,
                                        const gems_recurrence_options &Options,
                                        int64_t Multiprocessors) {
  return find(keyOf({Layouts.A, Layouts.B, Layouts.Initial, Layouts.H},
                    Options.entry, PlanKind::Recurrence, Multiprocessors, Dim,
                    Options.reverse),
              [&] { return planRecurrence(Owner, Layouts, Dim, Options); });
}

void PlanCache::clear() {
  std::lock_guard Guard(Lock);
  Plans.clear();
  ++Generation;
}

} // namespace gems::runtime
