// Tensors in device memory, and calls that own all that they need.
#ifndef GEMS_TOOLS_SUPPORT_DEVICE_H
#define GEMS_TOOLS_SUPPORT_DEVICE_H

#include "gems/gems.hpp"
#include "support/CumprodCheck.h"
#include "support/SvdCheck.h"

namespace gems::support {

/// `name` is cuda, cpu or auto, which is the emulator only where there is no
/// usable GPU. Says on stderr which device it is.
Handle openDevice(const std::string &name,
                  const std::vector<std::string> &modules);

Layout layoutOf(const Placement &placement);

/// Copies share their memory. One made of no placement is absent: it has a null
/// address, and downloads as an absent Array.
class DeviceArray {
public:
  DeviceArray(const Handle &device, const std::optional<Placement> &placement);

  explicit operator bool() const { return bool(memory); }
  const Placement &placement() const { return where; }
  const Buffer &buffer() const { return *memory; }
  /// The first element.
  void *data() const;

  /// `host` has this placement, or a leading slice of it.
  void upload(const Array &host) const;
  /// With the gaps.
  Array download() const;
  /// A slice of dimension 0, which must be the slowest, with no stride
  /// negative.
  Array download(int64_t first, int64_t count) const;

private:
  Handle device;
  Placement where;
  std::shared_ptr<Buffer> memory;
};

/// A copy of `host` with the same placement; absent if that is.
DeviceArray upload(const Handle &device, const Array &host);

enum class Job { Thin, Full, Values };

/// The defaults, with this entry unless it is empty.
inline SvdOptions forcing(const std::string &entry) {
  return {GEMS_RIGHT_VH, false, 0, 0, entry};
}

/// Where the operands of an SVD lie. `v` is the right factor in either form.
struct SvdOperands {
  /// Row-major U, S, Vh and info.
  SvdOperands(const Placement &a, Job job);

  SvdPlan plan(const Handle &device, const SvdOptions &options = {}) const;

  Placement a, s;
  std::optional<Placement> u, v, info;
};

class SvdCall {
public:
  SvdCall(const Handle &device, const SvdOperands &operands,
          const SvdOptions &options = {});

  /// Keeps the tensors.
  void replan(const SvdOptions &options);
  void execute(void *stream = nullptr,
               int64_t batch = GEMS_PLANNED_BATCH) const;

  Handle device;
  SvdOperands operands;
  SvdPlan plan; // before the tensors, so that a refusal allocates nothing
  DeviceArray a, u, s, v, info;
  Buffer workspace;
};

/// Where the operands of a cumprod lie. With no `out` it runs in place.
struct CumprodOperands {
  Plan plan(const Handle &device, const std::string &entry = "") const;

  Placement in;
  std::optional<Placement> out;
  Scan scan;
};

class CumprodCall {
public:
  /// Uploads any offsets.
  CumprodCall(const Handle &device, const CumprodOperands &operands,
              const std::string &entry = "");

  /// Keeps the tensors.
  void replan(const std::string &entry);
  void execute(void *stream = nullptr,
               int64_t batch = GEMS_PLANNED_BATCH) const;

  Handle device;
  CumprodOperands operands;
  Plan plan;
  DeviceArray in, out, offsets;
  Buffer workspace;
};

/// A call of a module's function, with a dense array for each of its results.
class FunctionCall {
public:
  /// Uploads the `arguments`. An array of rank 0 may stand for a scalar.
  FunctionCall(const Handle &device, const std::string &function,
               const std::vector<Array> &arguments,
               const std::string &entry = "");

  void execute(void *stream = nullptr) const;

  std::optional<CallPlan> plan;
  /// Of the tensor parameters: all, and those that the function writes.
  std::vector<DeviceArray> tensors, outputs;

private:
  std::vector<Value> values;
  std::optional<Buffer> workspace;
};

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_DEVICE_H
