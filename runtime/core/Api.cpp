// The C API of handles, modules and memory.
#include "core/Api.h"

#include "core/Layout.h"
#include "core/Signature.h"
#include "cuda/CudaDevice.h"
#include "support/Environment.h"

using namespace gems::runtime;

static thread_local std::string LastMessage;
static thread_local const char *LastError = "";

gems_status gems::runtime::report(gems_status Status,
                                  const char *Message) noexcept {
  try {
    LastMessage = Message;
    LastError = LastMessage.c_str();
  } catch (const std::bad_alloc &) {
    LastError = "out of host memory";
  }
  return Status;
}

const char *gems_last_error() { return LastError; }

const char *gems_version() { return GEMS_VERSION; }

gems_status gems_dense_layout(int32_t Type, int32_t Rank, const int64_t *Sizes,
                              gems_layout *Layout) {
  return guarded([&] {
    if (Rank < 0 || Rank > GEMS_MAX_RANK)
      refuse("rank", Rank, " is outside 0 to ", GEMS_MAX_RANK);
    if (Rank > 0)
      require("sizes", Sizes);
    *require("layout", Layout) = denseLayout(Type, {Sizes, Sizes + Rank});
  });
}

static std::unique_ptr<Device> createDevice(int32_t Target, int32_t Ordinal,
                                            gems_handle_options Options) {
  if (Ordinal < GEMS_CURRENT_DEVICE)
    refuse("device", Ordinal, " is negative");
  if (isSwitchedOn("GEMS_SLOW_F64"))
    Options.slow_f64 = 1;
  if (Target == GEMS_TARGET_CUDA) {
    if (Options.multiprocessors || Options.shared_bytes ||
        Options.schedule_seed || Options.architecture)
      refuse("options", "only the emulator takes these");
    return createCudaDevice(Ordinal, Options.slow_f64 != 0);
  }
  if (Target != GEMS_TARGET_CPU)
    refuse("target", Target, " is no gems_target");
  if (Ordinal > 0)
    refuse("device", "the emulator has only device 0, not ", Ordinal);
  return createEmulator(Options);
}

gems_status gems_create(int32_t Target, int32_t Ordinal,
                        const gems_handle_options *Options,
                        gems_handle **Handle) {
  return guarded([&] {
    gems_handle *&Made = result("handle", Handle);
    Made = new gems_handle{std::make_shared<Context>(
        createDevice(Target, Ordinal, readOptions(Options)))};
  });
}

void gems_destroy(gems_handle *Handle) { delete Handle; }

gems_status gems_get_device_info(const gems_handle *Handle,
                                 gems_device_info *Info) {
  return guarded([&] {
    Device &Target = contextOf(Handle)->device();
    const DeviceProperties &From = Target.properties();
    int64_t Size = require("info", Info)->struct_size;
    checkStructSize("info", Size);
    gems_device_info Known{Size,
                           From.Target,
                           static_cast<int32_t>(From.Limits.architecture),
                           Target.limitsOn(nullptr).multiprocessors,
                           From.Limits.shared_bytes,
                           From.Name.c_str(),
                           From.Limits.fast_f64};
    std::memset(Info, 0, Size);
    std::memcpy(Info, &Known, std::min<size_t>(Size, sizeof Known));
  });
}

gems_status gems_get_multiprocessors(const gems_handle *Handle, void *Stream,
                                     int64_t *Count) {
  return guarded([&] {
    *require("count", Count) =
        contextOf(Handle)->device().limitsOn(Stream).multiprocessors;
  });
}

gems_status gems_load_module(gems_handle *Handle, const char *Path) {
  return guarded([&] {
    contextOf(Handle)->loadModule(require("path", Path));
    Handle->Plans.clear();
  });
}

gems_status gems_add_module(gems_handle *Handle, const gems_module *Module) {
  return guarded([&] {
    contextOf(Handle)->addModule(*require("module", Module));
    Handle->Plans.clear();
  });
}

gems_status gems_get_parameters(gems_handle *Handle, const char *Function,
                                gems_parameter *Parameters, int64_t *Count) {
  return guarded([&] {
    const gems_entry &Entry =
        findFunction(*contextOf(Handle), require("function", Function));
    require("count", Count);
    std::copy_n(Entry.parameters, Entry.parameter_count,
                require("parameters", Parameters));
    *Count = Entry.parameter_count;
  });
}

gems_status gems_lay_out_results(gems_handle *Handle, const char *Function,
                                 gems_layout *Layouts, int64_t Count) {
  return guarded([&] {
    layOutResults(*contextOf(Handle), require("function", Function),
                  require("layouts", Layouts), Count);
  });
}

/// Returns whether there are any.
static bool checkBytes(int64_t Bytes) {
  if (Bytes < 0)
    refuse("bytes", Bytes, " is negative");
  return Bytes > 0;
}

gems_status gems_allocate(gems_handle *Handle, int64_t Bytes, int64_t Alignment,
                          void **Address) {
  return guarded([&] {
    void *&Made = result("address", Address);
    Device &Target = contextOf(Handle)->device();
    if (Alignment < 1 || GEMS_WORKSPACE_ALIGNMENT % Alignment != 0)
      refuse("alignment", Alignment, " is no power of two up to ",
             GEMS_WORKSPACE_ALIGNMENT);
    if (checkBytes(Bytes))
      Made = Target.allocate(Bytes, Alignment);
  });
}

gems_status gems_free(gems_handle *Handle, void *Address) {
  return guarded([&] {
    if (Address)
      contextOf(Handle)->device().free(Address);
  });
}

gems_status gems_copy_to_device(gems_handle *Handle, void *To, const void *From,
                                int64_t Bytes) {
  return guarded([&] {
    if (checkBytes(Bytes))
      contextOf(Handle)->device().copyToDevice(require("to", To),
                                               require("from", From), Bytes);
  });
}

gems_status gems_copy_to_host(gems_handle *Handle, void *To, const void *From,
                              int64_t Bytes) {
  return guarded([&] {
    if (checkBytes(Bytes))
      contextOf(Handle)->device().copyToHost(require("to", To),
                                             require("from", From), Bytes);
  });
}

gems_status gems_synchronize(gems_handle *Handle, void *Stream) {
  return guarded([&] { contextOf(Handle)->device().synchronize(Stream); });
}
