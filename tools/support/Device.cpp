#include "support/Device.h"

#include "support/Text.h"

#include <cstdio>
#include <utility>

namespace gems::support {

static Handle createHandle(const std::string &name) {
  try {
    return Handle(name == "cpu" ? GEMS_TARGET_CPU : GEMS_TARGET_CUDA);
  } catch (const Error &error) {
    if (name != "auto" || error.status() != GEMS_NO_DEVICE)
      throw;
    std::fprintf(stderr, "note: %s; using the emulator\n", error.what());
    return Handle(GEMS_TARGET_CPU);
  }
}

Handle openDevice(const std::string &name,
                  const std::vector<std::string> &modules) {
  Handle device = createHandle(name);
  gems_device_info info = device.deviceInfo();
  std::fprintf(stderr, "device: %s (%s)\n",
               info.target == GEMS_TARGET_CPU ? "cpu" : "cuda", info.name);
  for (const std::string &path : modules)
    device.loadModule(path);
  return device;
}

Layout layoutOf(const Placement &placement) {
  return {placement.dtype, placement.sizes, placement.strides};
}

static std::optional<Layout>
layoutOf(const std::optional<Placement> &placement) {
  return placement ? std::optional(layoutOf(*placement)) : std::nullopt;
}

DeviceArray::DeviceArray(const Handle &device,
                         const std::optional<Placement> &placement)
    : device(device) {
  if (!placement)
    return;
  where = *placement;
  // The least that vector accesses need, which keeps the end of the tensor
  // beside the emulator's guard page. A GPU aligns further anyway.
  memory = std::make_shared<Buffer>(device, where.storageBytes(), 16);
}

void *DeviceArray::data() const {
  if (!memory || !memory->data())
    return nullptr;
  return memory->data<std::byte>() + where.offset * describe(where.dtype).bytes;
}

void DeviceArray::upload(const Array &host) const {
  check(gems_copy_to_device(device.get(), memory->data(), host.storage(),
                            host.placement().storageBytes()));
}

Array DeviceArray::download() const {
  if (!memory)
    return {};
  Array host(where);
  memory->download(host.storage());
  return host;
}

Array DeviceArray::download(int64_t first, int64_t count) const {
  if (!memory)
    return {};
  Placement part = where.slice(first, count);
  int64_t skipped = std::exchange(part.offset, 0) * describe(part.dtype).bytes;
  Array host(part);
  check(gems_copy_to_host(device.get(), host.storage(),
                          memory->data<std::byte>() + skipped,
                          part.storageBytes()));
  return host;
}

SvdOperands::SvdOperands(const Placement &a, Job job) : a(a) {
  if (a.rank() < 2)
    fail("svd needs at least 2 dimensions, but the input has ", a.rank());
  auto batchOf = [&](gems_dtype dtype, std::initializer_list<int64_t> last) {
    Shape sizes(a.sizes.begin(), a.sizes.end() - 2);
    sizes.insert(sizes.end(), last);
    return Placement::rowMajor(dtype, sizes);
  };
  int64_t m = a.size(-2), n = a.size(-1), k = std::min(m, n);
  s = batchOf(realType(a.dtype), {k});
  info = batchOf(GEMS_I32, {});
  if (job == Job::Values)
    return;
  u = batchOf(a.dtype, {m, job == Job::Full ? m : k});
  v = batchOf(a.dtype, {job == Job::Full ? n : k, n});
}

SvdPlan SvdOperands::plan(const Handle &device,
                          const SvdOptions &options) const {
  return {device,      layoutOf(a),    layoutOf(u), layoutOf(s),
          layoutOf(v), layoutOf(info), options};
}

SvdCall::SvdCall(const Handle &device, const SvdOperands &operands,
                 const SvdOptions &options)
    : device(device), operands(operands), plan(operands.plan(device, options)),
      a(device, operands.a), u(device, operands.u), s(device, operands.s),
      v(device, operands.v), info(device, operands.info),
      workspace(device, plan.workspaceBytes()) {}

void SvdCall::replan(const SvdOptions &options) {
  plan = operands.plan(device, options);
  workspace = Buffer(device, plan.workspaceBytes());
}

void SvdCall::execute(void *stream, int64_t batch) const {
  plan.execute(a.data(), u.data(), s.data(), v.data(),
               static_cast<int32_t *>(info.data()), workspace, stream, batch);
}

DeviceArray upload(const Handle &device, const Array &host) {
  DeviceArray array(device,
                    host ? std::optional(host.placement()) : std::nullopt);
  if (host)
    array.upload(host);
  return array;
}

Plan CumprodOperands::plan(const Handle &device,
                           const std::string &entry) const {
  const Layout from = layoutOf(in), to = layoutOf(out.value_or(in));
  const CumprodOptions options{scan.exclusive, scan.reverse, entry};
  if (!scan.offsets)
    return CumprodPlan(device, from, to, scan.dim, options);
  return SegmentedCumprodPlan(
      device, from, to, layoutOf(scan.offsets.placement()), scan.dim, options);
}

CumprodCall::CumprodCall(const Handle &device, const CumprodOperands &operands,
                         const std::string &entry)
    : device(device), operands(operands), plan(operands.plan(device, entry)),
      in(device, operands.in),
      out(operands.out ? DeviceArray(device, operands.out) : in),
      offsets(upload(device, operands.scan.offsets)),
      workspace(device, plan.workspaceBytes()) {}

void CumprodCall::replan(const std::string &entry) {
  plan = operands.plan(device, entry);
  workspace = Buffer(device, plan.workspaceBytes());
}

void CumprodCall::execute(void *stream, int64_t batch) const {
  std::vector<Value> values{tensorValue(in.data()), tensorValue(out.data())};
  if (offsets)
    values.push_back(tensorValue(offsets.data()));
  plan.execute(values, workspace, stream, batch);
}

static Value scalarValue(const Array &scalar) {
  long double number = scalar.get(0).real();
  return isFloating(scalar.dtype()) ? realValue(number) : integerValue(number);
}

FunctionCall::FunctionCall(const Handle &device, const std::string &function,
                           const std::vector<Array> &arguments,
                           const std::string &entry) {
  std::vector<gems_parameter> parameters = device.parameters(function);
  size_t taken = std::count_if(
      parameters.begin(), parameters.end(),
      [](const gems_parameter &next) { return next.written != GEMS_RESULT; });
  if (arguments.size() != taken)
    fail(function, " takes ", taken, taken == 1 ? " argument" : " arguments",
         ", not ", arguments.size());
  std::vector<Layout> layouts;
  for (size_t i = 0; i < taken; ++i)
    layouts.push_back(parameters[i].rank == GEMS_SCALAR_RANK &&
                              arguments[i].sizes().empty()
                          ? Layout::scalar(arguments[i].dtype())
                          : layoutOf(arguments[i].placement()));
  layouts = device.withResults(function, layouts);
  plan.emplace(device, function, layouts, entry);
  workspace.emplace(device, plan->workspaceBytes());

  for (size_t i = 0; i < layouts.size(); ++i) {
    if (layouts[i].rank == GEMS_SCALAR_RANK) {
      values.push_back(scalarValue(arguments[i]));
      continue;
    }
    const DeviceArray &tensor = tensors.emplace_back(
        device, i < taken ? arguments[i].placement()
                          : Placement::rowMajor(gems_dtype(layouts[i].dtype),
                                                layouts[i].shape()));
    if (i < taken)
      tensor.upload(arguments[i]);
    if (parameters[i].written)
      outputs.push_back(tensor);
    values.push_back(tensorValue(tensor.data()));
  }
}

void FunctionCall::execute(void *stream) const {
  plan->execute(values, *workspace, stream);
}

} // namespace gems::support
