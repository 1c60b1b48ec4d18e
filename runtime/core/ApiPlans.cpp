// The C API of plans, and of the calls that need none.
#include "core/Api.h"
#include "core/Layout.h"
#include "core/NamedCall.h"
#include "core/Ops.h"

using namespace gems::runtime;

struct gems_plan : Plan {};

static const Plan &planOf(const gems_plan *Given, PlanKind Kind) {
  if (require("plan", Given)->Kind != Kind)
    refuse("plan", "was made for another execute function");
  return *Given;
}

static int64_t word(const void *Address) {
  return reinterpret_cast<int64_t>(Address);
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

gems_status gems_plan_polar(gems_handle *Handle, const gems_layout *A,
                            const gems_layout *U, const gems_layout *H,
                            const gems_layout *Info,
                            const gems_polar_options *Options,
                            gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{
        planPolar(contextOf(Handle), {A, U, H, Info}, readOptions(Options))};
  });
}

gems_status gems_execute_polar(const gems_plan *Given, int64_t Batch,
                               const void *A, void *U, void *H, int32_t *Info,
                               void *Workspace, int64_t WorkspaceBytes,
                               void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(A), word(U), word(H), word(Info)};
    planOf(Given, PlanKind::Polar)
        .execute(Values, Batch, Workspace, WorkspaceBytes, Stream);
  });
}

gems_status gems_plan_nearest_rotation(gems_handle *Handle,
                                       const gems_layout *A,
                                       const gems_layout *Rotation,
                                       const gems_layout *Info,
                                       const gems_polar_options *Options,
                                       gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planNearestRotation(
        contextOf(Handle), {A, Rotation, nullptr, Info}, readOptions(Options))};
  });
}

gems_status gems_execute_nearest_rotation(const gems_plan *Given, int64_t Batch,
                                          const void *A, void *Rotation,
                                          int32_t *Info, void *Workspace,
                                          int64_t WorkspaceBytes,
                                          void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(A), word(Rotation), word(Info)};
    planOf(Given, PlanKind::NearestRotation)
        .execute(Values, Batch, Workspace, WorkspaceBytes, Stream);
  });
}

gems_status gems_plan_cumprod(gems_handle *Handle, const gems_layout *Input,
                              const gems_layout *Output, int64_t Dim,
                              const gems_cumprod_options *Options,
                              gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planCumprod(contextOf(Handle), {Input, Output}, Dim,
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

gems_status gems_plan_cumprod_backward(
    gems_handle *Handle, const gems_layout *Input,
    const gems_layout *OutputGradient, const gems_layout *InputGradient,
    int64_t Dim, const gems_cumprod_options *Options, gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planCumprodBackward(
        contextOf(Handle), {Input, OutputGradient, InputGradient}, Dim,
        readOptions(Options))};
  });
}

gems_status gems_execute_cumprod_backward(const gems_plan *Given, int64_t Batch,
                                          const void *Input,
                                          const void *OutputGradient,
                                          void *InputGradient, void *Workspace,
                                          int64_t WorkspaceBytes,
                                          void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(Input), word(OutputGradient),
                              word(InputGradient)};
    planOf(Given, PlanKind::CumprodBackward)
        .execute(Values, Batch, Workspace, WorkspaceBytes, Stream);
  });
}

gems_status gems_plan_segmented_cumprod(gems_handle *Handle,
                                        const gems_layout *Input,
                                        const gems_layout *Output,
                                        const gems_layout *Offsets, int64_t Dim,
                                        const gems_cumprod_options *Options,
                                        gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planCumprod(
        contextOf(Handle), {Input, Output, require("offsets", Offsets)}, Dim,
        readOptions(Options))};
  });
}

gems_status gems_execute_segmented_cumprod(const gems_plan *Given,
                                           int64_t Batch, const void *Input,
                                           void *Output, const void *Offsets,
                                           void *Workspace,
                                           int64_t WorkspaceBytes,
                                           void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(Input), word(Output), word(Offsets)};
    planOf(Given, PlanKind::SegmentedCumprod)
        .execute(Values, Batch, Workspace, WorkspaceBytes, Stream);
  });
}

gems_status gems_plan_segmented_cumprod_backward(
    gems_handle *Handle, const gems_layout *Input,
    const gems_layout *OutputGradient, const gems_layout *InputGradient,
    const gems_layout *Offsets, int64_t Dim,
    const gems_cumprod_options *Options, gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planCumprodBackward(
        contextOf(Handle),
        {Input, OutputGradient, InputGradient, require("offsets", Offsets)},
        Dim, readOptions(Options))};
  });
}

gems_status gems_execute_segmented_cumprod_backward(
    const gems_plan *Given, int64_t Batch, const void *Input,
    const void *OutputGradient, void *InputGradient, const void *Offsets,
    void *Workspace, int64_t WorkspaceBytes, void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(Input), word(OutputGradient),
                              word(InputGradient), word(Offsets)};
    planOf(Given, PlanKind::SegmentedCumprodBackward)
        .execute(Values, Batch, Workspace, WorkspaceBytes, Stream);
  });
}

gems_status gems_plan_linear_recurrence(
    gems_handle *Handle, const gems_layout *A, const gems_layout *B,
    const gems_layout *Initial, const gems_layout *H, int64_t Dim,
    const gems_recurrence_options *Options, gems_plan **Result) {
  return guarded([&] {
    gems_plan *&Made = result("plan", Result);
    Made = new gems_plan{planRecurrence(contextOf(Handle), {A, B, Initial, H},
                                        Dim, readOptions(Options))};
  });
}

gems_status gems_execute_linear_recurrence(const gems_plan *Given,
                                           int64_t Batch, const void *A,
                                           const void *B, const void *Initial,
                                           void *H, void *Workspace,
                                           int64_t WorkspaceBytes,
                                           void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {word(A), word(B), word(Initial), word(H)};
    planOf(Given, PlanKind::Recurrence)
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

static void runPolar(gems_handle *Handle, PlanKind Kind,
                     const PolarLayouts &Layouts, const int64_t *Values,
                     const gems_polar_options *Options, void *Stream) {
  const std::shared_ptr<Context> &Owner = contextOf(Handle);
  const gems_polar_options Known = readOptions(Options, Stream);
  Owner->device().onStream(Stream, [&](int64_t Multiprocessors) {
    Handle->Plans.polar(Owner, Kind, Layouts, Known, Multiprocessors)
        ->executeWithOwnWorkspace(Values, Stream);
  });
}

gems_status gems_polar(gems_handle *Handle, const gems_tensor *A,
                       const gems_tensor *U, const gems_tensor *H,
                       const gems_tensor *Info,
                       const gems_polar_options *Options, void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {addressOf(A), addressOf(U), addressOf(H),
                              addressOf(Info)};
    runPolar(Handle, PlanKind::Polar,
             {layoutOf(A), layoutOf(U), layoutOf(H), layoutOf(Info)}, Values,
             Options, Stream);
  });
}

gems_status gems_nearest_rotation(gems_handle *Handle, const gems_tensor *A,
                                  const gems_tensor *Rotation,
                                  const gems_tensor *Info,
                                  const gems_polar_options *Options,
                                  void *Stream) {
  return guarded([&] {
    const int64_t Values[] = {addressOf(A), addressOf(Rotation),
                              addressOf(Info)};
    runPolar(Handle, PlanKind::NearestRotation,
             {layoutOf(A), layoutOf(Rotation), nullptr, layoutOf(Info)}, Values,
             Options, Stream);
  });
}

/// `Offsets` may be null.
static void runCumprod(gems_handle *Handle, const gems_tensor *Input,
                       const gems_tensor *Output, const gems_tensor *Offsets,
                       int64_t Dim, const gems_cumprod_options *Options,
                       void *Stream) {
  const std::shared_ptr<Context> &Owner = contextOf(Handle);
  const CumprodLayouts Layouts{layoutOf(Input), layoutOf(Output),
                               layoutOf(Offsets)};
  const int64_t Values[] = {addressOf(Input), addressOf(Output),
                            addressOf(Offsets)};
  const gems_cumprod_options Known = readOptions(Options, Stream);
  Owner->device().onStream(Stream, [&](int64_t Multiprocessors) {
    Handle->Plans.cumprod(Owner, Layouts, Dim, Known, Multiprocessors)
        ->executeWithOwnWorkspace(Values, Stream);
  });
}

static void runCumprodBackward(gems_handle *Handle, const gems_tensor *Input,
                               const gems_tensor *OutputGradient,
                               const gems_tensor *InputGradient,
                               const gems_tensor *Offsets, int64_t Dim,
                               const gems_cumprod_options *Options,
                               void *Stream) {
  const std::shared_ptr<Context> &Owner = contextOf(Handle);
  const CumprodBackwardLayouts Layouts{
      layoutOf(Input), layoutOf(OutputGradient), layoutOf(InputGradient),
      layoutOf(Offsets)};
  const int64_t Values[] = {addressOf(Input), addressOf(OutputGradient),
                            addressOf(InputGradient), addressOf(Offsets)};
  const gems_cumprod_options Known = readOptions(Options, Stream);
  Owner->device().onStream(Stream, [&](int64_t Multiprocessors) {
    Handle->Plans.cumprodBackward(Owner, Layouts, Dim, Known, Multiprocessors)
        ->executeWithOwnWorkspace(Values, Stream);
  });
}

gems_status gems_cumprod(gems_handle *Handle, const gems_tensor *Input,
                         const gems_tensor *Output, int64_t Dim,
                         const gems_cumprod_options *Options, void *Stream) {
  return guarded([&] {
    runCumprod(Handle, Input, Output, nullptr, Dim, Options, Stream);
  });
}

gems_status gems_cumprod_backward(gems_handle *Handle, const gems_tensor *Input,
                                  const gems_tensor *OutputGradient,
                                  const gems_tensor *InputGradient, int64_t Dim,
                                  const gems_cumprod_options *Options,
                                  void *Stream) {
  return guarded([&] {
    runCumprodBackward(Handle, Input, OutputGradient, InputGradient, nullptr,
                       Dim, Options, Stream);
  });
}

gems_status gems_segmented_cumprod(gems_handle *Handle,
                                   const gems_tensor *Input,
                                   const gems_tensor *Output,
                                   const gems_tensor *Offsets, int64_t Dim,
                                   const gems_cumprod_options *Options,
                                   void *Stream) {
  return guarded([&] {
    runCumprod(Handle, Input, Output, require("offsets", Offsets), Dim, Options,
               Stream);
  });
}

gems_status gems_segmented_cumprod_backward(
    gems_handle *Handle, const gems_tensor *Input,
    const gems_tensor *OutputGradient, const gems_tensor *InputGradient,
    const gems_tensor *Offsets, int64_t Dim,
    const gems_cumprod_options *Options, void *Stream) {
  return guarded([&] {
    runCumprodBackward(Handle, Input, OutputGradient, InputGradient,
                       require("offsets", Offsets), Dim, Options, Stream);
  });
}

gems_status gems_linear_recurrence(gems_handle *Handle, const gems_tensor *A,
                                   const gems_tensor *B,
                                   const gems_tensor *Initial,
                                   const gems_tensor *H, int64_t Dim,
                                   const gems_recurrence_options *Options,
                                   void *Stream) {
  return guarded([&] {
    const std::shared_ptr<Context> &Owner = contextOf(Handle);
    const RecurrenceLayouts Layouts{layoutOf(A), layoutOf(B), layoutOf(Initial),
                                    layoutOf(H)};
    const int64_t Values[] = {addressOf(A), addressOf(B), addressOf(Initial),
                              addressOf(H)};
    const gems_recurrence_options Known = readOptions(Options, Stream);
    Owner->device().onStream(Stream, [&](int64_t Multiprocessors) {
      Handle->Plans.recurrence(Owner, Layouts, Dim, Known, Multiprocessors)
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
