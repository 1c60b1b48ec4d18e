// The C++17 API of the gems runtime: ownership and exceptions over gems.h,
// whose comments give the contracts.
#ifndef GEMS_GEMS_HPP
#define GEMS_GEMS_HPP

#include "gems/gems.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace gems {

/// What every failed call throws.
class Error : public std::runtime_error {
public:
  Error(gems_status Status, const std::string &Message)
      : std::runtime_error(Message), Status(Status) {}
  gems_status status() const noexcept { return Status; }

private:
  gems_status Status;
};

inline void check(gems_status Status) {
  if (Status != GEMS_SUCCESS)
    throw Error(Status, gems_last_error());
}

struct Layout : gems_layout {
  Layout(const gems_layout &Raw) : gems_layout(Raw) {}

  /// Dense and row-major.
  Layout(int32_t Type, const std::vector<int64_t> &Sizes) : gems_layout() {
    check(gems_dense_layout(Type, static_cast<int32_t>(Sizes.size()),
                            Sizes.data(), this));
  }

  Layout(int32_t Type, const std::vector<int64_t> &Sizes,
         const std::vector<int64_t> &Strides)
      : Layout(Type, Sizes) {
    if (Strides.size() != Sizes.size())
      throw Error(GEMS_INVALID_ARGUMENT, "strides: need one for each size");
    std::copy(Strides.begin(), Strides.end(), strides);
  }

  /// A tensor parameter of a function that is left out.
  static Layout absent() { return gems_layout{0, GEMS_ABSENT_RANK, {}, {}}; }

  /// A scalar parameter of a function.
  static Layout scalar(int32_t Type) {
    return gems_layout{Type, GEMS_SCALAR_RANK, {}, {}};
  }

  std::vector<int64_t> shape() const {
    return {sizes, sizes + std::max(rank, 0)};
  }

  int64_t elements() const {
    uint64_t Count = 1; // Unsigned: huge sizes may come before a zero.
    for (int32_t Dim = 0; Dim < rank; ++Dim)
      Count *= static_cast<uint64_t>(sizes[Dim]);
    return static_cast<int64_t>(Count);
  }

  /// The bytes of the elements, without any gaps between them.
  int64_t bytes() const { return elements() * gems_dtype_bytes(dtype); }
};

struct EmulatorOptions {
  int64_t Multiprocessors = 0;
  int64_t SharedBytes = 0;
  uint64_t ScheduleSeed = 0;
  int64_t Architecture = 0;
  bool SlowF64 = false;
};

/// Copies of a handle share one device and one set of modules.
class Handle {
public:
  /// With `SlowF64`, its plans are those for a consumer card.
  explicit Handle(gems_target Target = GEMS_TARGET_CUDA,
                  int32_t Device = GEMS_CURRENT_DEVICE, bool SlowF64 = false) {
    gems_handle_options Raw{sizeof Raw, 0, 0, 0, 0, SlowF64};
    create(Target, Device, &Raw);
  }

  explicit Handle(const EmulatorOptions &Options) {
    gems_handle_options Raw{sizeof Raw,           Options.Multiprocessors,
                            Options.SharedBytes,  Options.ScheduleSeed,
                            Options.Architecture, Options.SlowF64};
    create(GEMS_TARGET_CPU, 0, &Raw);
  }

  gems_handle *get() const { return Owner.get(); }

  gems_device_info deviceInfo() const {
    gems_device_info Info{};
    Info.struct_size = sizeof Info;
    check(gems_get_device_info(get(), &Info));
    return Info;
  }

  int64_t multiprocessors(void *Stream = nullptr) const {
    int64_t Count = 0;
    check(gems_get_multiprocessors(get(), Stream, &Count));
    return Count;
  }

  void loadModule(const std::string &Path) const {
    check(gems_load_module(get(), Path.c_str()));
  }

  void addModule(const gems_module &Linked) const {
    check(gems_add_module(get(), &Linked));
  }

  std::vector<gems_parameter> parameters(const std::string &Function) const {
    std::vector<gems_parameter> All(GEMS_MAX_ARGUMENTS);
    int64_t Count = 0;
    check(gems_get_parameters(get(), Function.c_str(), All.data(), &Count));
    All.resize(Count);
    return All;
  }

  /// `Arguments`, then a dense layout for each GEMS_RESULT of the function.
  std::vector<Layout> withResults(const std::string &Function,
                                  const std::vector<Layout> &Arguments) const {
    std::vector<gems_layout> Raw(Arguments.begin(), Arguments.end());
    for (const gems_parameter &Parameter : parameters(Function))
      if (Parameter.written == GEMS_RESULT)
        Raw.emplace_back();
    check(gems_lay_out_results(get(), Function.c_str(), Raw.data(),
                               static_cast<int64_t>(Raw.size())));
    return {Raw.begin(), Raw.end()};
  }

  void synchronize(void *Stream = nullptr) const {
    check(gems_synchronize(get(), Stream));
  }

private:
  void create(gems_target Target, int32_t Device,
              const gems_handle_options *Options) {
    gems_handle *Raw = nullptr;
    check(gems_create(Target, Device, Options, &Raw));
    Owner.reset(Raw, gems_destroy);
  }

  std::shared_ptr<gems_handle> Owner;
};

/// Device memory.
class Buffer {
public:
  Buffer(const Handle &Device, int64_t Bytes,
         int64_t Alignment = GEMS_WORKSPACE_ALIGNMENT)
      : Memory(nullptr, Free{Device}), Size(Bytes) {
    void *Address = nullptr;
    check(gems_allocate(Device.get(), Bytes, Alignment, &Address));
    Memory.reset(Address);
  }

  template <typename T = void>
  T *data() const {
    return static_cast<T *>(Memory.get());
  }
  int64_t bytes() const { return Memory ? Size : 0; }

  /// Each copies all of bytes().
  void upload(const void *From) const {
    check(gems_copy_to_device(handle(), data(), From, bytes()));
  }
  void download(void *To) const {
    check(gems_copy_to_host(handle(), To, data(), bytes()));
  }

  /// Frees the memory now, and reports what the destructor can't.
  void free() { check(gems_free(handle(), Memory.release())); }

private:
  struct Free {
    Handle Device;
    void operator()(void *Address) const { gems_free(Device.get(), Address); }
  };
  gems_handle *handle() const { return Memory.get_deleter().Device.get(); }

  std::unique_ptr<void, Free> Memory;
  int64_t Size;
};

/// A view of the device memory that an execution may use.
struct Workspace {
  Workspace() = default;
  Workspace(void *Address, int64_t Bytes) : Address(Address), Bytes(Bytes) {}
  Workspace(const Buffer &Memory) : Workspace(Memory.data(), Memory.bytes()) {}

  void *Address = nullptr;
  int64_t Bytes = 0;
};

/// An argument of an execution, from tensorValue, integerValue or realValue.
class Value {
public:
  enum class Kind : uint8_t { Unknown, Tensor, Integer, Real };

  /// A gems_value doesn't say which member is set. As a scalar it is refused if
  /// its bits look like the other kind of number.
  Value(gems_value Raw, Kind Holds = Kind::Unknown) : Raw(Raw), Holds(Holds) {}
  operator gems_value() const { return Raw; }

  /// As argument `Index`, a scalar of type `Scalar` or else a tensor.
  gems_value convert(size_t Index, std::optional<int32_t> Scalar) const {
    auto Refuse = [&](const std::string &Reason) {
      throw Error(GEMS_INVALID_ARGUMENT,
                  "argument " + std::to_string(Index) + ": " + Reason);
    };
    if (!Scalar) {
      if (Holds == Kind::Integer || Holds == Kind::Real)
        Refuse("is a number, but the plan takes a tensor");
      return Raw;
    }
    bool TakesReal = *Scalar <= GEMS_C128;
    gems_value Converted = Raw;
    if (Holds == Kind::Tensor) {
      Refuse("is a tensor, but the plan takes a scalar");
    } else if (Holds == Kind::Integer && TakesReal) {
      // Through a double, an f32 could be rounded twice.
      Converted.real = *Scalar == GEMS_F32 ? static_cast<float>(Raw.integer)
                                           : static_cast<double>(Raw.integer);
    } else if (Holds == Kind::Real && !TakesReal) {
      if (Raw.real != std::trunc(Raw.real) || Raw.real < -0x1p63 ||
          Raw.real >= 0x1p63)
        Refuse(std::string("is a real number that is no ") +
               gems_dtype_name(*Scalar));
      Converted.integer = static_cast<int64_t>(Raw.real);
    } else if (Holds == Kind::Unknown &&
               looksLike(TakesReal ? Kind::Integer : Kind::Real)) {
      Refuse(std::string("is a gems_value that seems to hold no ") +
             gems_dtype_name(*Scalar) + "; keep it as a gems::Value");
    }
    return Converted;
  }

private:
  /// As doubles, the small integers are subnormal numbers and unusual NaNs.
  bool looksLike(Kind Guess) const {
    constexpr int64_t Small = int64_t(1) << 51;
    int64_t Bits = 0;
    std::memcpy(&Bits, &Raw, sizeof Bits);
    return Bits != 0 &&
           (Bits > -Small && Bits < Small) == (Guess == Kind::Integer);
  }

  gems_value Raw;
  Kind Holds;
};

inline Value tensorValue(const void *Address) {
  return {gems_value{const_cast<void *>(Address)}, Value::Kind::Tensor};
}
inline Value integerValue(int64_t Integer) {
  gems_value Raw;
  Raw.integer = Integer;
  return {Raw, Value::Kind::Integer};
}
inline Value realValue(double Real) {
  gems_value Raw;
  Raw.real = Real;
  return {Raw, Value::Kind::Real};
}

class Plan {
public:
  const gems_plan *get() const { return Owner.get(); }
  int64_t workspaceBytes() const { return gems_plan_workspace_bytes(get()); }
  std::string label() const { return gems_plan_label(get()); }
  std::string description() const { return gems_plan_description(get()); }

  std::vector<std::string> candidates() const {
    std::vector<std::string> Labels;
    for (int64_t I = 0; const char *Label = gems_plan_candidate(get(), I); ++I)
      Labels.emplace_back(Label);
    return Labels;
  }

  /// Takes a Value, or a gems_value, for each layout that the plan was made
  /// from. An integer serves for a real parameter, and a whole real number for
  /// an integer one; any other mismatch is refused.
  template <typename Element = Value>
  void execute(const std::vector<Element> &Values, Workspace Scratch,
               void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    gems_value Raw[GEMS_MAX_ARGUMENTS];
    for (size_t I = 0; I < std::min(Values.size(), std::size(Raw)); ++I)
      Raw[I] = Value(Values[I]).convert(I, I < Scalars.size() ? Scalars[I]
                                                              : std::nullopt);
    check(gems_execute(get(), Batch, Raw, static_cast<int64_t>(Values.size()),
                       Scratch.Address, Scratch.Bytes, Stream));
  }

protected:
  template <typename Function, typename... Arguments>
  void make(Function *Make, Arguments... Values) {
    gems_plan *Raw = nullptr;
    check(Make(Values..., &Raw));
    Owner.reset(Raw, gems_plan_destroy);
  }

  /// For the C functions that plan by name. `Extra` comes before the options.
  template <typename Function, typename... Arguments>
  void makeNamed(Function *Make, const Handle &Device, const std::string &Name,
                 const std::vector<Layout> &Layouts, const std::string &Entry,
                 void *Stream, Arguments... Extra) {
    std::vector<gems_layout> Raw(Layouts.begin(), Layouts.end());
    gems_call_options Options{sizeof Options, Entry.c_str(), Stream};
    make(Make, Device.get(), Name.c_str(), Raw.data(),
         static_cast<int64_t>(Raw.size()), Extra..., &Options);
    for (const Layout &Next : Layouts)
      Scalars.push_back(Next.rank == GEMS_SCALAR_RANK
                            ? std::optional(Next.dtype)
                            : std::nullopt);
  }

private:
  std::shared_ptr<gems_plan> Owner;
  /// The type of each argument that is a scalar.
  std::vector<std::optional<int32_t>> Scalars;
};

struct SvdOptions {
  gems_right_factor RightFactor = GEMS_RIGHT_VH;
  bool ConjugateInput = false;
  double Tolerance = 0;
  int64_t MaxSweeps = 0;
  std::string Entry;
  void *Stream = nullptr; ///< To plan for.
  int64_t Rank = 0;
  double LowRankTolerance = 0;
};

struct PolarOptions {
  std::string Entry;
  void *Stream = nullptr; ///< To plan for.
};

struct CumprodOptions {
  bool Exclusive = false;
  bool Reverse = false;
  std::string Entry;
  void *Stream = nullptr; ///< To plan for.
};

struct RecurrenceOptions {
  bool Reverse = false;
  std::string Entry;
  void *Stream = nullptr; ///< To plan for.
};

/// Not part of the API.
namespace detail {

inline gems_svd_options raw(const SvdOptions &Options) {
  return {sizeof(gems_svd_options), Options.Entry.c_str(),
          Options.RightFactor,      Options.ConjugateInput,
          Options.Tolerance,        Options.MaxSweeps,
          Options.Stream,           Options.Rank,
          Options.LowRankTolerance};
}

inline gems_polar_options raw(const PolarOptions &Options) {
  return {sizeof(gems_polar_options), Options.Entry.c_str(), Options.Stream};
}

inline gems_cumprod_options raw(const CumprodOptions &Options) {
  return {sizeof(gems_cumprod_options), Options.Entry.c_str(),
          Options.Exclusive, Options.Reverse, Options.Stream};
}

inline gems_recurrence_options raw(const RecurrenceOptions &Options) {
  return {sizeof(gems_recurrence_options), Options.Entry.c_str(),
          Options.Reverse, Options.Stream};
}

template <typename T>
constexpr int32_t dtypeOf() {
  constexpr bool IsSigned = std::is_integral_v<T> && std::is_signed_v<T>;
  return std::is_same_v<T, float>                  ? GEMS_F32
         : std::is_same_v<T, double>               ? GEMS_F64
         : std::is_same_v<T, std::complex<float>>  ? GEMS_C64
         : std::is_same_v<T, std::complex<double>> ? GEMS_C128
         : std::is_same_v<T, bool>                 ? GEMS_BOOL
         : std::is_same_v<T, uint8_t>              ? GEMS_U8
         : IsSigned && sizeof(T) == 1              ? GEMS_I8
         : IsSigned && sizeof(T) == 2              ? GEMS_I16
         : IsSigned && sizeof(T) == 4              ? GEMS_I32
         : IsSigned && sizeof(T) == 8              ? GEMS_I64
                                                   : -1;
}

} // namespace detail

class SvdPlan : public Plan {
public:
  SvdPlan(const Handle &Device, const Layout &A, const std::optional<Layout> &U,
          const Layout &S, const std::optional<Layout> &V,
          const std::optional<Layout> &Info = std::nullopt,
          const SvdOptions &Options = {}) {
    gems_svd_options Raw = detail::raw(Options);
    make(gems_plan_svd, Device.get(), &A, U ? &*U : nullptr, &S,
         V ? &*V : nullptr, Info ? &*Info : nullptr, &Raw);
  }

  void execute(const void *A, void *U, void *S, void *V, int32_t *Info,
               Workspace Scratch, void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_svd(get(), Batch, A, U, S, V, Info, Scratch.Address,
                           Scratch.Bytes, Stream));
  }
};

class PolarPlan : public Plan {
public:
  PolarPlan(const Handle &Device, const Layout &A, const Layout &U,
            const std::optional<Layout> &H,
            const std::optional<Layout> &Info = std::nullopt,
            const PolarOptions &Options = {}) {
    gems_polar_options Raw = detail::raw(Options);
    make(gems_plan_polar, Device.get(), &A, &U, H ? &*H : nullptr,
         Info ? &*Info : nullptr, &Raw);
  }

  void execute(const void *A, void *U, void *H, int32_t *Info,
               Workspace Scratch, void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_polar(get(), Batch, A, U, H, Info, Scratch.Address,
                             Scratch.Bytes, Stream));
  }
};

class NearestRotationPlan : public Plan {
public:
  NearestRotationPlan(const Handle &Device, const Layout &A,
                      const Layout &Rotation,
                      const std::optional<Layout> &Info = std::nullopt,
                      const PolarOptions &Options = {}) {
    gems_polar_options Raw = detail::raw(Options);
    make(gems_plan_nearest_rotation, Device.get(), &A, &Rotation,
         Info ? &*Info : nullptr, &Raw);
  }

  void execute(const void *A, void *Rotation, int32_t *Info, Workspace Scratch,
               void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_nearest_rotation(get(), Batch, A, Rotation, Info,
                                        Scratch.Address, Scratch.Bytes,
                                        Stream));
  }
};

class CumprodPlan : public Plan {
public:
  CumprodPlan(const Handle &Device, const Layout &Input, const Layout &Output,
              int64_t Dim, const CumprodOptions &Options = {}) {
    gems_cumprod_options Raw = detail::raw(Options);
    make(gems_plan_cumprod, Device.get(), &Input, &Output, Dim, &Raw);
  }

  void execute(const void *Input, void *Output, Workspace Scratch,
               void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_cumprod(get(), Batch, Input, Output, Scratch.Address,
                               Scratch.Bytes, Stream));
  }
};

class CumprodBackwardPlan : public Plan {
public:
  CumprodBackwardPlan(const Handle &Device, const Layout &Input,
                      const Layout &OutputGradient, const Layout &InputGradient,
                      int64_t Dim, const CumprodOptions &Options = {}) {
    gems_cumprod_options Raw = detail::raw(Options);
    make(gems_plan_cumprod_backward, Device.get(), &Input, &OutputGradient,
         &InputGradient, Dim, &Raw);
  }

  void execute(const void *Input, const void *OutputGradient,
               void *InputGradient, Workspace Scratch, void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_cumprod_backward(get(), Batch, Input, OutputGradient,
                                        InputGradient, Scratch.Address,
                                        Scratch.Bytes, Stream));
  }
};

class SegmentedCumprodPlan : public Plan {
public:
  SegmentedCumprodPlan(const Handle &Device, const Layout &Input,
                       const Layout &Output, const Layout &Offsets, int64_t Dim,
                       const CumprodOptions &Options = {}) {
    gems_cumprod_options Raw = detail::raw(Options);
    make(gems_plan_segmented_cumprod, Device.get(), &Input, &Output, &Offsets,
         Dim, &Raw);
  }

  void execute(const void *Input, void *Output, const void *Offsets,
               Workspace Scratch, void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_segmented_cumprod(get(), Batch, Input, Output, Offsets,
                                         Scratch.Address, Scratch.Bytes,
                                         Stream));
  }
};

class SegmentedCumprodBackwardPlan : public Plan {
public:
  SegmentedCumprodBackwardPlan(const Handle &Device, const Layout &Input,
                               const Layout &OutputGradient,
                               const Layout &InputGradient,
                               const Layout &Offsets, int64_t Dim,
                               const CumprodOptions &Options = {}) {
    gems_cumprod_options Raw = detail::raw(Options);
    make(gems_plan_segmented_cumprod_backward, Device.get(), &Input,
         &OutputGradient, &InputGradient, &Offsets, Dim, &Raw);
  }

  void execute(const void *Input, const void *OutputGradient,
               void *InputGradient, const void *Offsets, Workspace Scratch,
               void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_segmented_cumprod_backward(
        get(), Batch, Input, OutputGradient, InputGradient, Offsets,
        Scratch.Address, Scratch.Bytes, Stream));
  }
};

class RecurrencePlan : public Plan {
public:
  RecurrencePlan(const Handle &Device, const Layout &A, const Layout &B,
                 const std::optional<Layout> &Initial, const Layout &H,
                 int64_t Dim, const RecurrenceOptions &Options = {}) {
    gems_recurrence_options Raw = detail::raw(Options);
    make(gems_plan_linear_recurrence, Device.get(), &A, &B,
         Initial ? &*Initial : nullptr, &H, Dim, &Raw);
  }

  void execute(const void *A, const void *B, const void *Initial, void *H,
               Workspace Scratch, void *Stream = nullptr,
               int64_t Batch = GEMS_PLANNED_BATCH) const {
    check(gems_execute_linear_recurrence(get(), Batch, A, B, Initial, H,
                                         Scratch.Address, Scratch.Bytes,
                                         Stream));
  }
};

/// A view of device memory, for the calls that need no plan.
class Tensor {
public:
  /// A tensor that is left out.
  Tensor() = default;

  /// Dense and row-major.
  template <typename T>
  Tensor(const T *Address, const std::vector<int64_t> &Sizes)
      : Tensor(static_cast<const void *>(Address),
               Layout(detail::dtypeOf<T>(), Sizes)) {
    static_assert(detail::dtypeOf<T>() >= 0,
                  "gems can't tell this element type: give a gems::Layout");
  }

  /// Of any type and strides.
  Tensor(const void *Address, const gems_layout &Shape)
      : Raw{const_cast<void *>(Address), Shape}, Present(true) {}

  const gems_tensor *get() const { return Present ? &Raw : nullptr; }

private:
  gems_tensor Raw{};
  bool Present = false;
};

inline void svd(const Handle &Device, const Tensor &A, const Tensor &U,
                const Tensor &S, const Tensor &V, const Tensor &Info = {},
                void *Stream = nullptr, const SvdOptions &Options = {}) {
  gems_svd_options Raw = detail::raw(Options);
  check(gems_svd(Device.get(), A.get(), U.get(), S.get(), V.get(), Info.get(),
                 &Raw, Stream));
}

inline void polar(const Handle &Device, const Tensor &A, const Tensor &U,
                  const Tensor &H, const Tensor &Info = {},
                  void *Stream = nullptr, const PolarOptions &Options = {}) {
  gems_polar_options Raw = detail::raw(Options);
  check(gems_polar(Device.get(), A.get(), U.get(), H.get(), Info.get(), &Raw,
                   Stream));
}

inline void nearestRotation(const Handle &Device, const Tensor &A,
                            const Tensor &Rotation, const Tensor &Info = {},
                            void *Stream = nullptr,
                            const PolarOptions &Options = {}) {
  gems_polar_options Raw = detail::raw(Options);
  check(gems_nearest_rotation(Device.get(), A.get(), Rotation.get(), Info.get(),
                              &Raw, Stream));
}

inline void cumprod(const Handle &Device, const Tensor &Input,
                    const Tensor &Output, int64_t Dim, void *Stream = nullptr,
                    const CumprodOptions &Options = {}) {
  gems_cumprod_options Raw = detail::raw(Options);
  check(
      gems_cumprod(Device.get(), Input.get(), Output.get(), Dim, &Raw, Stream));
}

inline void cumprodBackward(const Handle &Device, const Tensor &Input,
                            const Tensor &OutputGradient,
                            const Tensor &InputGradient, int64_t Dim,
                            void *Stream = nullptr,
                            const CumprodOptions &Options = {}) {
  gems_cumprod_options Raw = detail::raw(Options);
  check(gems_cumprod_backward(Device.get(), Input.get(), OutputGradient.get(),
                              InputGradient.get(), Dim, &Raw, Stream));
}

inline void segmentedCumprod(const Handle &Device, const Tensor &Input,
                             const Tensor &Output, const Tensor &Offsets,
                             int64_t Dim, void *Stream = nullptr,
                             const CumprodOptions &Options = {}) {
  gems_cumprod_options Raw = detail::raw(Options);
  check(gems_segmented_cumprod(Device.get(), Input.get(), Output.get(),
                               Offsets.get(), Dim, &Raw, Stream));
}

inline void segmentedCumprodBackward(const Handle &Device, const Tensor &Input,
                                     const Tensor &OutputGradient,
                                     const Tensor &InputGradient,
                                     const Tensor &Offsets, int64_t Dim,
                                     void *Stream = nullptr,
                                     const CumprodOptions &Options = {}) {
  gems_cumprod_options Raw = detail::raw(Options);
  check(gems_segmented_cumprod_backward(
      Device.get(), Input.get(), OutputGradient.get(), InputGradient.get(),
      Offsets.get(), Dim, &Raw, Stream));
}

inline void linearRecurrence(const Handle &Device, const Tensor &A,
                             const Tensor &B, const Tensor &Initial,
                             const Tensor &H, int64_t Dim,
                             void *Stream = nullptr,
                             const RecurrenceOptions &Options = {}) {
  gems_recurrence_options Raw = detail::raw(Options);
  check(gems_linear_recurrence(Device.get(), A.get(), B.get(), Initial.get(),
                               H.get(), Dim, &Raw, Stream));
}

/// A function of a module, with tensors just as it takes them.
class CallPlan : public Plan {
public:
  CallPlan(const Handle &Device, const std::string &Function,
           const std::vector<Layout> &Layouts, const std::string &Entry = "",
           void *Stream = nullptr) {
    makeNamed(gems_plan_call, Device, Function, Layouts, Entry, Stream);
  }
};

/// A function over a batch of matrices of any rank.
class MatricesPlan : public Plan {
public:
  MatricesPlan(const Handle &Device, const std::string &Function,
               const std::vector<Layout> &Layouts,
               const std::string &Entry = "", void *Stream = nullptr) {
    makeNamed(gems_plan_over_matrices, Device, Function, Layouts, Entry,
              Stream);
  }
};

/// A function along any dimension of tensors of any rank.
class AxisPlan : public Plan {
public:
  AxisPlan(const Handle &Device, const std::string &Function,
           const std::vector<Layout> &Layouts, int64_t Dim,
           const std::string &Entry = "", void *Stream = nullptr) {
    makeNamed(gems_plan_along_axis, Device, Function, Layouts, Entry, Stream,
              Dim);
  }
};

} // namespace gems

#endif // GEMS_GEMS_HPP
