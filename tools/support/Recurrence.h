// Runs a linear recurrence or a scan's backward pass, and holds it against the
// true values.
#ifndef GEMS_TOOLS_SUPPORT_RECURRENCE_H
#define GEMS_TOOLS_SUPPORT_RECURRENCE_H

#include "support/Device.h"

namespace gems::support {

/// The inputs, all of one rank. An absent `b` makes it a cumprod, and a `g`
/// asks for the backward pass. Only a cumprod may have segments.
struct Recurrence {
  Array a, b;
  /// Absent, or of size 1 along the dimension, which counts from the front.
  Array initial;
  Array g;
  Scan scan;
};

/// `outputs` are h, or the gradients of those of a, b and `initial` that are
/// there. The bound is cumprod's, times the same sum over absolute values. Past
/// about `budget` elements, checks evenly spread whole lines.
CumprodError measureRecurrence(const Recurrence &inputs,
                               const std::vector<Array> &outputs,
                               int64_t budget = INT64_MAX);

class RecurrenceCall {
public:
  /// Uploads the inputs. The outputs are row-major.
  RecurrenceCall(const Handle &device, const Recurrence &inputs,
                 const std::string &entry = "");

  /// Keeps the tensors.
  void replan(const std::string &entry);
  void execute(void *stream = nullptr,
               int64_t batch = GEMS_PLANNED_BATCH) const;
  std::vector<Array> download() const;

  Handle device;
  Recurrence inputs;
  Plan plan;
  std::vector<DeviceArray> outputs;

private:
  /// In the order of the plan's layouts.
  std::vector<DeviceArray> tensors;
  std::optional<Buffer> workspace;
};

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_RECURRENCE_H
