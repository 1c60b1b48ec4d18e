// The C API: null checks, sized structs, and exceptions turned into statuses.
#include "core/Layout.h"
#include "core/NamedCall.h"
#include "core/Ops.h"
#include "core/PlanCache.h"
#include "core/Signature.h"
#include "cuda/CudaDevice.h"
#include "support/Failure.h"

#include <algorithm>
#include <cstring>

using namespace gems::runtime;

struct gems_handle {
  std::shared_ptr<Context> Shared;
  PlanCache Plans = {};
};

struct gems_plan : Plan {};

static thread_local std::string LastMessage;
static thread_local const char *LastError = "";

static gems_status report(gems_status Status, const char *Message) noexcept {
  try {
    LastMessage = Message;
    LastError = LastMessage.c_str();
  } catch (const std::bad_alloc &) {
    LastError = "out of host memory";
  }
  return Status;
}

template <typename Body>
static gems_status guarded(Body Run) noexcept {
  try {
    Run();
    return GEMS_SUCCESS;
  } catch (const Failure &Cause) {
    return report(Cause.status(), Cause.what());
  } catch (const std::bad_alloc &) {
    return report(GEMS_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception &Cause) {
    return report(GEMS_INTERNAL_ERROR, Cause.what());
  }
}

template <typename T>
static T *require(const char *Name, T *Pointer) {
  if (!Pointer)
    refuse(Name, "is null");
  return Pointer;
}

/// Nulls a result first, so that it is safe to destroy after a failure.
template <typename T>
static T *&result(const char *Name, T **Pointer) {
  return *require(Name, Pointer) = nullptr;
}

static void checkStructSize(const char *Name, int64_t Size) {
  constexpr int64_t Least = sizeof(int64_t), Most = 4096;
  if (Size < Least || Size > Most || Size % Least != 0)
    refuse(Name, "struct_size is ", Size, "; set it to the struct's sizeof");
}

/// An older caller's struct lacks fields, which stay zero. A newer caller's has
/// more, which must be zero: a setting is never ignored.
template <typename Options>
static Options readOptions(const Options *Given) {
  Options Known = {};
  if (!Given)
    return Known;
  checkStructSize("options", Given->struct_size);
  auto Size = static_cast<size_t>(Given->struct_size);
  size_t Shared = std::min(Size, sizeof Known);
  const auto *Bytes = reinterpret_cast<const char *>(Given);
  if (std::any_of(Bytes + Shared, Bytes + Size, [](char B) { return B != 0; }))
    fail(GEMS_NOT_SUPPORTED,
         "options: sets a field that gems " GEMS_VERSION " does not know");
  std::memcpy(&Known, Given, Shared);
  return Known;
}

static const std::shared_ptr<Context> &contextOf(const gems_handle *Handle) {
  return require("handle", Handle)->Shared;
}

static const Plan &planOf(const gems_plan *Given, PlanKind Kind) {
  if (require("plan", Given)->Kind != Kind)
    refuse("plan", "was made for another execute function");
  return *Given;
}

static int64_t word(const void *Address) {
  return reinterpret_cast<int64_t>(Address);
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
  if (Target == GEMS_TARGET_CUDA) {
    if (Options.multiprocessors || Options.shared_bytes ||
        Options.schedule_seed || Options.architecture || Options.slow_f64)
      refuse("options", "only the emulator takes these");
    return createCudaDevice(Ordinal);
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

void gems_plan_destroy(gems_plan *Given) { delete Given; }

int64_t gems_plan_workspace_bytes(const gems_plan *Given) {
  return Given ? Given->workspaceBytes() : 0;
}

const char *gems_plan_label(const gems_plan *Given) {
  return Given && Given->Chosen ? Given->Chosen->label : "";
}

const char *gems_plan_description(const gems_plan *Given) {
  return Given && Given->Chosen ? Given->Chosen->description : "";
}

const char *gems_plan_candidate(const gems_plan *Given, int64_t Index) {
  if (!Given || static_cast<size_t>(Index) >= Given->Candidates.size())
    return nullptr;
  return Given->Candidates[Index].c_str();
}

gems_status gems_plan_svd(gems_handle *Handle, const gems_layout *A,
                          const gems_layout *U, const gems_layout *S,
                          const gems_layout *V, const gems_layout *Info,
                          const gems_svd_options *Options, gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{
        planSvd(contextOf(Handle), {A, U, S, V, Info}, readOptions(Options))};
  });
}

gems_status gems_execute_svd(const gems_plan *Given, int64_t Batch,
                             const void *A, void *U, void *S, void *V,
                             int32_t *Info, void *Workspace,
                             int64_t WorkspaceBytes, void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(A), word(U), word(S), word(V), word(Info)};
    planOf(Given, PlanKind::Svd)
        .execute(Values, Batch, Workspace, WorkspaceBytes, Stream);
  });
}

gems_status gems_plan_cumprod(gems_handle *Handle, const gems_layout *Input,
                              const gems_layout *Output, int64_t Dim,
                              const gems_cumprod_options *Options,
                              gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planCumprod(contextOf(Handle), Input, Output, Dim,
                                     readOptions(Options))};
  });
}

gems_status gems_execute_cumprod(const gems_plan *Given, int64_t Batch,
                                 const void *Input, void *Output,
                                 void *Workspace, int64_t WorkspaceBytes,
                                 void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(Input), word(Output)};
    planOf(Given, PlanKind::Cumprod)
        .execute(Values, Batch, Workspace, WorkspaceBytes, Stream);
  });
}

static const gems_layout *layoutOf(const gems_tensor *Tensor) {
  return Tensor ? &Tensor->layout : nullptr;
}

static int64_t addressOf(const gems_tensor *Tensor) {
  return Tensor ? word(Tensor->address) : 0;
}

/// A call that needs no plan makes one for its own stream.
template <typename Options>
static Options readOptions(const Options *Given, void *Stream) {
  Options Known = readOptions(Given);
  if (Known.stream && Known.stream != Stream)
    refuse("options", "names another stream than the call does");
  Known.stream = Stream;
  return Known;
}

gems_status gems_svd(gems_handle *Handle, const gems_tensor *A,
                     const gems_tensor *U, const gems_tensor *S,
                     const gems_tensor *V, const gems_tensor *Info,
                     const gems_svd_options *Options, void *Stream) {
  return guarded([&] {
    const std::shared_ptr<Context> &Owner = contextOf(Handle);
    const SvdLayouts Layouts{layoutOf(A), layoutOf(U), layoutOf(S), layoutOf(V),
                             layoutOf(Info)};
    const gems_svd_options Known = readOptions(Options, Stream);
    const int64_t Values[] = {addressOf(A), addressOf(U), addressOf(S),
                              addressOf(V), addressOf(Info)};
    Owner->device().onStream(Stream, [&](int64_t Multiprocessors) {
      Handle->Plans.svd(Owner, Layouts, Known, Multiprocessors)
          ->executeWithOwnWorkspace(Values, Stream);
    });
  });
}

gems_status gems_cumprod(gems_handle *Handle, const gems_tensor *Input,
                         const gems_tensor *Output, int64_t Dim,
                         const gems_cumprod_options *Options, void *Stream) {
  return guarded([&] {
    const std::shared_ptr<Context> &Owner = contextOf(Handle);
    const int64_t Values[] = {addressOf(Input), addressOf(Output)};
    const gems_cumprod_options Known = readOptions(Options, Stream);
    Owner->device().onStream(Stream, [&](int64_t Multiprocessors) {
      Handle->Plans
          .cumprod(Owner, layoutOf(Input), layoutOf(Output), Dim, Known,
                   Multiprocessors)
          ->executeWithOwnWorkspace(Values, Stream);
    });
  });
}

gems_status gems_plan_call(gems_handle *Handle, const char *Function,
                           const gems_layout *Layouts, int64_t Count,
                           const gems_call_options *Options,
                           gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planCall(contextOf(Handle), {Function, Layouts, Count},
                                  readOptions(Options))};
  });
}

gems_status gems_plan_over_matrices(gems_handle *Handle, const char *Function,
                                    const gems_layout *Layouts, int64_t Count,
                                    const gems_call_options *Options,
                                    gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planOverMatrices(
        contextOf(Handle), {Function, Layouts, Count}, readOptions(Options))};
  });
}

gems_status gems_plan_along_axis(gems_handle *Handle, const char *Function,
                                 const gems_layout *Layouts, int64_t Count,
                                 int64_t Dim, const gems_call_options *Options,
                                 gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planAlongAxis(contextOf(Handle),
                                       {Function, Layouts, Count}, Dim,
                                       readOptions(Options))};
  });
}

static void executeValues(const Plan &Made, int64_t Batch,
                          const gems_value *Values, int64_t Count,
                          void *Workspace, int64_t WorkspaceBytes,
                          void *Stream) {
  if (static_cast<size_t>(Count) != Made.Operands.size())
    refuse("count", "is ", Count, ", but the plan has ", Made.Operands.size(),
           " arguments");
  static_assert(sizeof(gems_value) == sizeof(int64_t));
  int64_t Words[GEMS_MAX_ARGUMENTS];
  std::memcpy(Words, require("values", Values), Count * sizeof(gems_value));
  for (int64_t I = 0; I < Count; ++I)
    if (const Operand &Next = Made.Operands[I]; isScalar(Next.Layout))
      Words[I] = scalarWord(Next.Name, Next.Layout.dtype, Words[I]);
  Made.execute(Words, Batch, Workspace, WorkspaceBytes, Stream);
}

gems_status gems_execute_call(const gems_plan *Given, const gems_value *Values,
                              int64_t Count, void *Workspace,
                              int64_t WorkspaceBytes, void *Stream) {
  return guarded([&] {
    executeValues(planOf(Given, PlanKind::Call), GEMS_PLANNED_BATCH, Values,
                  Count, Workspace, WorkspaceBytes, Stream);
  });
}

gems_status gems_execute(const gems_plan *Given, int64_t Batch,
                         const gems_value *Values, int64_t Count,
                         void *Workspace, int64_t WorkspaceBytes,
                         void *Stream) {
  return guarded([&] {
    executeValues(*require("plan", Given), Batch, Values, Count, Workspace,
                  WorkspaceBytes, Stream);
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
