"""The backend for CuPy and NumPy arrays, which are read through DLPack."""

import contextlib
import functools
import sys
from typing import Any

from gems import _core, _execution, _plans, _requests, _runtime
from gems._execution import Allocate, Blueprint
from gems._requests import SvdJob
from gems._runtime import Shape


class _NumPy:
    """A framework of gems._execution. This base is NumPy on the emulator."""

    @property
    def xp(self) -> Any:
        """The module with the framework's NumPy-like functions."""
        return sys.modules["numpy"]

    def locate(self, array: Any) -> tuple[int, int, Allocate]:
        return _runtime.emulator_for("a NumPy array"), 0, self._empty

    def _empty(self, shape: Shape, strides: Shape, dtype: Any) -> Any:
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: Shape, like: Any) -> Any:
        return self.xp.zeros(shape, like.dtype)

    def _export(self, array: Any) -> object:
        if not (array.dtype.isnative and array.flags.aligned):
            raise RuntimeError("gems needs aligned arrays in the native byte order")
        return array

    def read(self, array: Any) -> tuple[int, Blueprint]:
        # First, since DLPack's refusal of a type doesn't name it.
        _runtime.type_code(self.type_name(array.dtype))
        address, shape, strides = _core.read_dlpack(self._export(array))
        return address, (shape, strides, array.dtype)

    def address(self, array: Any) -> int:
        return _core.read_dlpack(self._export(array))[0]

    @staticmethod
    @functools.lru_cache
    def type_name(dtype: Any) -> str:
        return str(sys.modules["numpy"].dtype(dtype).name)

    def type_named(self, name: str) -> Any:
        return self.xp.dtype(name)

    def selected(self, array: Any) -> Any:
        """A context in which the framework works on the array's device."""
        return contextlib.nullcontext()

    def admit(self, array: Any, written: bool) -> Any:
        """The array to pass to a kernel for this one."""
        if written and not array.flags.writeable:
            raise RuntimeError("gems: the output is read-only")
        return array

    def note_written(self, arrays: list[Any]) -> None:
        pass


class _CuPy(_NumPy):
    @property
    def xp(self) -> Any:
        return sys.modules["cupy"]

    def locate(self, array: Any) -> tuple[int, int, Allocate]:
        device = array.device.id
        return device, self.xp.cuda.get_current_stream(device).ptr, self._empty

    def _export(self, array: Any) -> object:
        # The work goes on CuPy's own stream, so there is nothing to order.
        return array.__dlpack__(stream=-1)

    def selected(self, array: Any) -> Any:
        return self.xp.cuda.Device(array.device.id)

    def admit(self, array: Any, written: bool) -> Any:
        return array


_KINDS = (
    ("cupy", "ndarray", _CuPy()),
    ("numpy", "ndarray", _NumPy()),
)


def _kind_of(array: object) -> _NumPy | None:
    for module, name, kind in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), name, ())):
            return kind
    return None


def framework_of(array: object) -> _NumPy:
    if kind := _kind_of(array):
        return kind
    raise TypeError(
        f"gems takes a PyTorch, CuPy or JAX array, not {type(array).__name__}"
    )


def _check_beside(kind: _NumPy, name: str, array: Any, like: Any) -> None:
    if _kind_of(array) is not kind:
        raise TypeError(f"gems: {name} must be the same kind of array as the input")
    if kind.locate(array)[0] != kind.locate(like)[0]:
        raise RuntimeError(f"gems: {name} must be on the input's device")


def _check_out(kind: _NumPy, out: Any, like: Any) -> None:
    _check_beside(kind, "out", out, like)
    kind.admit(out, True)
    if out.shape != like.shape:
        raise RuntimeError(f"gems: out has the shape {out.shape}, not {like.shape}")


def svd(a: Any, job: SvdJob, check: bool) -> tuple[Any, Any, Any, Any]:
    kind = framework_of(a)
    job = job._replace(info=True) if check else job
    with kind.selected(a):
        u, s, v, info = _execution.run(kind, _plans.svd, (job,), (a,))
        if check:
            _requests.check_info(info, sys.modules["numpy"].linalg.LinAlgError)
    return u, s, v, info


def _run_checked(request: Any, a: Any, check: bool) -> list[Any]:
    """For a request whose last result is an info."""
    kind = framework_of(a)
    with kind.selected(a):
        *results, info = _execution.run(kind, request, (check,), (a,))
        if check:
            _requests.check_info(info, sys.modules["numpy"].linalg.LinAlgError)
    return results


def polar(a: Any, check: bool) -> Any:
    return _run_checked(_plans.polar, a, check)


def nearest_rotation(a: Any, check: bool) -> Any:
    return _run_checked(_plans.nearest_rotation, a, check)[0]


def map_singular_values(a: Any, f: Any, check: bool) -> Any:
    kind = framework_of(a)
    u, s, vh, _ = svd(a, SvdJob(widens=True), check)
    with kind.selected(a):
        values = f(s)
        is_real = _kind_of(values) is kind and values.dtype.kind != "c"
        _requests.check_mapped(values, s, is_real)
        options = "svd_compose", (True, True, True), "bool"
        given = u, values.astype(s.dtype), vh
        (made,) = _execution.run(kind, _plans.formula, options, given, (False,))
        return made if made.dtype == a.dtype else made.astype(a.dtype)


def zero_factors(a: Any, s: Any) -> tuple[Any, Any]:
    kind = framework_of(a)
    u_shape, _, v_shape = SvdJob(full=True).shapes(a.shape, s.shape[-1])
    with kind.selected(a):
        return kind.zeros(u_shape, a), kind.zeros(v_shape, a)


def store(results: tuple[Any, ...], outs: tuple[Any, ...]) -> None:
    kind = framework_of(results[0])
    for result, out in zip(results, outs, strict=True):
        _check_out(kind, out, result)
        _requests.check_out_dtype(result.dtype, out.dtype)
    with kind.selected(results[0]):
        for result, out in zip(results, outs, strict=True):
            out[...] = result


def cumprod(
    x: Any, dim: int, dtype: Any, out: Any, exclusive: bool, reverse: bool, offsets: Any
) -> Any:
    kind = framework_of(x)
    scan = _requests.wrap_dim(dim, x.ndim), bool(exclusive), bool(reverse)
    if out is not None:
        _check_out(kind, out, x)
        if dtype is not None:
            _requests.check_out_dtype(kind.type_named(dtype), out.dtype, out is x)
    elif dtype is None:
        dtype = x.dtype if _runtime.is_floating(kind.type_name(x.dtype)) else "int64"
    result = kind.type_name(kind.type_named(dtype) if out is None else out.dtype)
    arrays = [one for one in (x, out, offsets) if one is not None]
    request = _plans.cumprod
    if offsets is not None:
        _check_beside(kind, "offsets", offsets, x)
        request = _plans.segmented_cumprod
    with kind.selected(x):
        made = _execution.run(kind, request, (result, *scan), arrays)
    return made[0] if out is None else out


def linear_recurrence(a: Any, b: Any, initial: Any, dim: int, reverse: bool) -> Any:
    kind = framework_of(b)
    _check_beside(kind, "a", a, b)
    if initial is not None:
        _check_beside(kind, "initial", initial, b)
    arrays = (a, b) if initial is None else (a, b, initial)
    scan = _requests.wrap_dim(dim, b.ndim), reverse
    with kind.selected(b):
        return _execution.run(kind, _plans.linear_recurrence, scan, arrays)[-1]
