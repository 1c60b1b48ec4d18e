// The ways to ask for a plan. Each checks its request and turns it into
// calls of entries; gems.h gives the contracts. The operands of a plan are in
// the order of the layouts here.
#ifndef GEMS_RUNTIME_CORE_OPS_H
#define GEMS_RUNTIME_CORE_OPS_H

#include "core/Plan.h"

namespace gems::runtime {

struct NamedCall;

struct SvdLayouts {
  const gems_layout *A, *U, *S, *V, *Info;
};

/// A nearest rotation is `U`, and has no `H`.
struct PolarLayouts {
  const gems_layout *A, *U, *H, *Info;
};

/// Without `Offsets` a line is one segment.
struct CumprodLayouts {
  const gems_layout *Input, *Output, *Offsets = nullptr;
};

struct CumprodBackwardLayouts {
  const gems_layout *Input, *OutputGradient, *InputGradient, *Offsets = nullptr;
};

struct RecurrenceLayouts {
  const gems_layout *A, *B, *Initial, *H;
};

Plan planSvd(const std::shared_ptr<Context> &Owner, const SvdLayouts &Layouts,
             const gems_svd_options &Options);

Plan planPolar(const std::shared_ptr<Context> &Owner,
               const PolarLayouts &Layouts, const gems_polar_options &Options);

Plan planNearestRotation(const std::shared_ptr<Context> &Owner,
                         const PolarLayouts &Layouts,
                         const gems_polar_options &Options);

Plan planCumprod(const std::shared_ptr<Context> &Owner,
                 const CumprodLayouts &Layouts, int64_t Dim,
                 const gems_cumprod_options &Options);

Plan planCumprodBackward(const std::shared_ptr<Context> &Owner,
                         const CumprodBackwardLayouts &Layouts, int64_t Dim,
                         const gems_cumprod_options &Options);

Plan planRecurrence(const std::shared_ptr<Context> &Owner,
                    const RecurrenceLayouts &Layouts, int64_t Dim,
                    const gems_recurrence_options &Options);

Plan planCall(const std::shared_ptr<Context> &Owner, const NamedCall &Request,
              const gems_call_options &Options);

Plan planOverMatrices(const std::shared_ptr<Context> &Owner,
                      const NamedCall &Request,
                      const gems_call_options &Options);

Plan planAlongAxis(const std::shared_ptr<Context> &Owner,
                   const NamedCall &Request, int64_t Dim,
                   const gems_call_options &Options);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_OPS_H
