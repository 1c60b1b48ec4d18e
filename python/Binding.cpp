// gems._core: plans that take addresses as integers, and a DLPack reader.
#include "gems/gems.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace gems;

namespace {

/// The type, the sizes and the strides.
using Described =
    std::tuple<int32_t, std::vector<int64_t>, std::vector<int64_t>>;

Layout toLayout(const Described &From) {
  return std::make_from_tuple<Layout>(From);
}

std::optional<Layout> toLayout(const std::optional<Described> &From) {
  return From ? std::optional(toLayout(*From)) : std::nullopt;
}

/// A tensor, or the type of a scalar.
using Parameters = std::vector<std::variant<Described, int32_t>>;

std::vector<Layout> toLayouts(const Parameters &From) {
  std::vector<Layout> Layouts;
  for (const auto &Next : From)
    Layouts.push_back(std::holds_alternative<Described>(Next)
                          ? toLayout(std::get<Described>(Next))
                          : Layout::scalar(std::get<int32_t>(Next)));
  return Layouts;
}

nb::list listParameters(const Handle &Device, const std::string &Function) {
  nb::list All;
  for (const gems_parameter &Next : Device.parameters(Function))
    All.append(nb::make_tuple(Next.dtype, Next.rank, Next.written));
  return All;
}

nb::list sizeResults(const Handle &Device, const std::string &Function,
                     const Parameters &Arguments) {
  std::vector<Layout> All = Device.withResults(Function, toLayouts(Arguments));
  nb::list Shapes;
  for (size_t I = Arguments.size(); I < All.size(); ++I)
    Shapes.append(nb::tuple(nb::cast(All[I].shape())));
  return Shapes;
}

template <typename T = void>
T *pointer(uintptr_t Address) {
  return reinterpret_cast<T *>(Address); // NOLINT(performance-no-int-to-ptr)
}

/// Not every framework aligns its memory as a workspace must be, so each is
/// asked for a little more.
int64_t paddedBytes(const Plan &Made) {
  int64_t Bytes = Made.workspaceBytes();
  return Bytes == 0 ? 0 : Bytes + GEMS_WORKSPACE_ALIGNMENT;
}

Workspace workspaceIn(const Plan &Made, uintptr_t Padded) {
  return {pointer(Padded + -Padded % GEMS_WORKSPACE_ALIGNMENT),
          Made.workspaceBytes()};
}

/// CuPy divides a negative stride in bytes as if it were unsigned. Going back
/// to bytes undoes that, and leaves every other stride as it is.
int64_t signedStride(int64_t Stride, size_t ElementBytes) {
  return static_cast<int64_t>(Stride * ElementBytes) /
         static_cast<int64_t>(ElementBytes);
}

nb::tuple readDlpack(const nb::ndarray<nb::ro> &Array) {
  nb::list Sizes, Strides;
  for (size_t Dim = 0; Dim < Array.ndim(); ++Dim) {
    Sizes.append(Array.shape(Dim));
    Strides.append(signedStride(Array.stride(Dim), Array.itemsize()));
  }
  return nb::make_tuple(reinterpret_cast<uintptr_t>(Array.data()),
                        nb::tuple(Sizes), nb::tuple(Strides));
}

void translateError(const std::exception_ptr &Thrown, void * /*Payload*/) {
  try {
    std::rethrow_exception(Thrown);
  } catch (const Error &Cause) {
    PyErr_Format(Cause.status() == GEMS_NOT_SUPPORTED
                     ? PyExc_NotImplementedError
                     : PyExc_RuntimeError,
                 "gems: %s", Cause.what());
  }
}

} // namespace

NB_MODULE(_core, Module) {
  // Planning may compile, a launch may wait for room, and the emulator works.
  const nb::call_guard<nb::gil_scoped_release> Unlocked;
  // The caches of plans and handles last as long as the process.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translateError);

  Module.attr("version") = gems_version();
  Module.def("read_dlpack", readDlpack, nb::arg("array").noconvert());

  nb::class_<Handle>(Module, "Handle")
      .def(
          "__init__",
          [](Handle *Self, bool Emulate, int32_t Device) {
            new (Self)
                Handle(Emulate ? GEMS_TARGET_CPU : GEMS_TARGET_CUDA, Device);
          },
          Unlocked)
      .def("load_module",
           [](const Handle &Self, const nb::bytes &Path) {
             Self.loadModule({Path.c_str(), Path.size()});
           })
      .def("parameters", listParameters)
      .def("size_results", sizeResults)
      .def(
          "synchronize",
          [](const Handle &Self, uintptr_t Stream) {
            Self.synchronize(pointer(Stream));
          },
          Unlocked);

  nb::class_<Plan>(Module, "Plan").def_prop_ro("workspace_bytes", paddedBytes);

  nb::class_<SvdPlan, Plan>(Module, "SvdPlan")
      .def(
          "__init__",
          [](SvdPlan *Self, const Handle &Device, const Described &A,
             const std::optional<Described> &U, const Described &S,
             const std::optional<Described> &V,
             const std::optional<Described> &Info, bool WantsV,
             bool Conjugate) {
            SvdOptions Options;
            Options.RightFactor = WantsV ? GEMS_RIGHT_V : GEMS_RIGHT_VH;
            Options.ConjugateInput = Conjugate;
            new (Self) SvdPlan(Device, toLayout(A), toLayout(U), toLayout(S),
                               toLayout(V), toLayout(Info), Options);
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
          nb::arg().none(), nb::arg(), nb::arg(), Unlocked)
      .def(
          "execute",
          [](const SvdPlan &Self, uintptr_t A, uintptr_t U, uintptr_t S,
             uintptr_t V, uintptr_t Info, uintptr_t Scratch, uintptr_t Stream) {
            Self.execute(pointer(A), pointer(U), pointer(S), pointer(V),
                         pointer<int32_t>(Info), workspaceIn(Self, Scratch),
                         pointer(Stream));
          },
          Unlocked);

  nb::class_<CumprodPlan, Plan>(Module, "CumprodPlan")
      .def(
          "__init__",
          [](CumprodPlan *Self, const Handle &Device, const Described &Input,
             const Described &Output, int64_t Dim, bool Exclusive,
             bool Reverse) {
            new (Self) CumprodPlan(Device, toLayout(Input), toLayout(Output),
                                   Dim, {Exclusive, Reverse, ""});
          },
          Unlocked)
      .def(
          "execute",
          [](const CumprodPlan &Self, uintptr_t Input, uintptr_t Output,
             uintptr_t Scratch, uintptr_t Stream) {
            Self.execute(pointer(Input), pointer(Output),
                         workspaceIn(Self, Scratch), pointer(Stream));
          },
          Unlocked);

  nb::class_<CallPlan, Plan>(Module, "CallPlan")
      .def(
          "__init__",
          [](CallPlan *Self, const Handle &Device, const std::string &Function,
             const Parameters &Layouts) {
            new (Self) CallPlan(Device, Function, toLayouts(Layouts));
          },
          Unlocked)
      .def(
          "execute",
          // An address takes the same word as an integer.
          [](const CallPlan &Self,
             const std::vector<std::variant<int64_t, double>> &Numbers,
             uintptr_t Scratch, uintptr_t Stream) {
            std::vector<gems_value> Values;
            for (const auto &Next : Numbers)
              Values.push_back(std::holds_alternative<double>(Next)
                                   ? realValue(std::get<double>(Next))
                                   : integerValue(std::get<int64_t>(Next)));
            Self.execute(Values, workspaceIn(Self, Scratch), pointer(Stream));
          },
          Unlocked);
}
