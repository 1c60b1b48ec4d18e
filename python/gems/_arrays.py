"""The backend for CuPy, JAX and NumPy arrays, which are read through DLPack."""

import contextlib
import sys
from typing import Any

from gems import _core, _requests, _runtime
from gems._requests import SvdJob
from gems._runtime import Layout, Shape


class _Place:
    """A framework on one device. This base is NumPy on the emulator."""

    # The module with the framework's NumPy-like functions.
    xp: Any
    device: int
    stream = 0

    def __init__(self, array: Any) -> None:
        self.xp = sys.modules["numpy"]
        self.device = _runtime.emulator_for("a NumPy array")

    def allocate(self, shape: Shape, dtype: Any, zero: bool = False) -> Any:
        return (self.xp.zeros if zero else self.xp.empty)(shape, dtype)

    def export(self, array: Any) -> object:
        if not (array.dtype.isnative and array.flags.aligned):
            raise RuntimeError("gems needs aligned arrays in the native byte order")
        return array

    def result_type(self, dtype: Any) -> Any:
        return self.xp.dtype(dtype)

    def check_writable(self, out: Any) -> None:
        if not out.flags.writeable:
            raise RuntimeError("gems: the output is read-only")

    def selected(self) -> Any:
        """A context in which the framework works on this device."""
        return contextlib.nullcontext()

    def finish(self) -> None:
        """Makes the enqueued work safe for the framework to use."""

    def read(self, array: Any) -> tuple[int, Any]:
        """The address and the layout; null and None for an absent array."""
        if array is None:
            return 0, None
        code = _runtime.type_code(array.dtype.name)
        address, shape, strides = _core.read_dlpack(self.export(array))
        layout: Layout = (code, shape, strides)
        return address, layout

    def execute(self, plan: Any, addresses: tuple[object, ...]) -> None:
        size = plan.workspace_bytes
        workspace = self.allocate((size,), "uint8") if size else None
        plan.execute(*addresses, self.read(workspace)[0], self.stream)
        self.finish()


class _CuPy(_Place):
    def __init__(self, array: Any) -> None:
        self.xp = sys.modules["cupy"]
        self.device = array.device.id
        self.stream = self.xp.cuda.get_current_stream(self.device).ptr

    def export(self, array: Any) -> object:
        # The work goes on CuPy's own stream, so there is nothing to order.
        return array.__dlpack__(stream=-1)

    def check_writable(self, out: Any) -> None:
        pass

    def selected(self) -> Any:
        return self.xp.cuda.Device(self.device)


class _Jax(_Place):
    """JAX doesn't share its streams, so each call waits before and after."""

    def __init__(self, array: Any) -> None:
        self.jax = sys.modules["jax"]
        self.xp = self.jax.numpy
        if isinstance(array, self.jax.core.Tracer):
            raise TypeError("gems takes JAX arrays eagerly, not in jit, grad or vmap")
        if len(array.devices()) != 1:
            raise RuntimeError("gems needs a JAX array that is on one device")
        (self.jax_device,) = array.devices()
        kind, ordinal = array.__dlpack_device__()
        if kind.name == "kDLCUDA":
            self.device = ordinal
        elif kind.name == "kDLCPU":
            self.device = _runtime.emulator_for("a JAX array on the CPU")
        else:
            raise RuntimeError(f"gems does not run on {self.jax_device}")

    def allocate(self, shape: Shape, dtype: Any, zero: bool = False) -> Any:
        # Nothing else has seen this array, so it can still be written.
        return self.xp.zeros(shape, dtype, device=self.jax_device)

    def export(self, array: Any) -> object:
        return array.block_until_ready().__dlpack__()

    def result_type(self, dtype: Any) -> Any:
        return self.jax.dtypes.canonicalize_dtype(self.xp.dtype(dtype))

    def check_writable(self, out: Any) -> None:
        raise TypeError("JAX arrays are immutable, so gems can't write to one")

    def finish(self) -> None:
        _runtime.handle(self.device).synchronize(self.stream)


_KINDS = (
    ("cupy", "ndarray", _CuPy),
    ("jax", "Array", _Jax),
    ("numpy", "ndarray", _Place),
)


def _kind_of(array: object) -> type[_Place] | None:
    for module, name, kind in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), name, ())):
            return kind
    return None


def place_of(array: object) -> _Place:
    if kind := _kind_of(array):
        return kind(array)
    raise TypeError(
        f"gems takes a PyTorch, CuPy or JAX array, not {type(array).__name__}"
    )


def _check_out(place: _Place, out: Any, shape: Shape) -> None:
    if _kind_of(out) is not type(place):
        raise TypeError("gems: out must be the same kind of array as the input")
    if place_of(out).device != place.device:
        raise RuntimeError("gems: out must be on the input's device")
    place.check_writable(out)
    if out.shape != shape:
        raise RuntimeError(f"gems: out has the shape {out.shape}, not {shape}")


def _is_floating(dtype: Any) -> bool:
    return "float" in dtype.name or "complex" in dtype.name


def svd(a: Any, job: SvdJob, check: bool) -> tuple[Any, Any, Any, Any]:
    place = place_of(a)
    _requests.check_matrices(a.ndim, a.dtype, _is_floating(a.dtype))
    u_shape, s_shape, v_shape = job.shapes(a.shape, min(a.shape[-2:]))
    real = {"complex64": "float32", "complex128": "float64"}.get(a.dtype.name, a.dtype)
    with place.selected():
        u = place.allocate(u_shape, a.dtype) if job.vectors else None
        s = place.allocate(s_shape, real)
        v = place.allocate(v_shape, a.dtype) if job.vectors else None
        info = place.allocate(a.shape[:-2], "int32") if job.info or check else None
        addresses, layouts = zip(*map(place.read, (a, u, s, v, info)), strict=True)
        place.execute(_runtime.svd_plan(place.device, *layouts, job.wants_v), addresses)
        if check:
            _requests.check_info(info, sys.modules["numpy"].linalg.LinAlgError)
    return u, s, v, info


def zero_factors(a: Any, s: Any) -> tuple[Any, Any]:
    place = place_of(a)
    u_shape, _, v_shape = SvdJob(full=True).shapes(a.shape, s.shape[-1])
    with place.selected():
        u = place.allocate(u_shape, a.dtype, zero=True)
        return u, place.allocate(v_shape, a.dtype, zero=True)


def store(results: tuple[Any, ...], outs: tuple[Any, ...]) -> None:
    place = place_of(results[0])
    for result, out in zip(results, outs, strict=True):
        _check_out(place, out, result.shape)
        _requests.check_out_dtype(result.dtype, out.dtype)
    with place.selected():
        for result, out in zip(results, outs, strict=True):
            out[...] = result


def cumprod(
    x: Any, dim: int, dtype: Any, out: Any, exclusive: bool, reverse: bool
) -> Any:
    place = place_of(x)
    dim = _requests.wrap_dim(dim, x.ndim)
    with place.selected():
        if out is None:
            if dtype is None:
                dtype = x.dtype if _is_floating(x.dtype) else "int64"
            out = place.allocate(x.shape, place.result_type(dtype))
        else:
            _check_out(place, out, x.shape)
            if dtype is not None:
                _requests.check_out_dtype(place.result_type(dtype), out.dtype, out is x)
        addresses, layouts = zip(place.read(x), place.read(out), strict=True)
        plan = _runtime.cumprod_plan(
            place.device, *layouts, dim, bool(exclusive), bool(reverse)
        )
        place.execute(plan, addresses)
    return out
