"""The backend for JAX arrays. Each call is compiled, so that an eager one is quick."""

import functools
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from gems import _requests, _runtime
from gems._execution import Request
from gems._jax import ffi, scans
from gems._jax import polar as factors
from gems._jax.svd import svd as differentiable_svd
from gems._requests import SvdJob


def _refuse_to_write() -> NoReturn:
    raise TypeError("JAX arrays are immutable, so gems can't write to one")


def _check_kind(name: str, array: object) -> None:
    if not isinstance(array, jax.Array):
        raise TypeError(f"gems: {name} must be the same kind of array as the input")


@functools.partial(jax.jit, static_argnums=1)
def _svd(a: Any, job: SvdJob) -> Any:
    if job.widens and a.dtype in (jnp.float16, jnp.bfloat16):
        a = a.astype(jnp.float32)
    u, s, vh, info = differentiable_svd(a, job._replace(wants_v=False, info=True))
    v = vh.mT.conj() if job.wants_v else vh
    return u, s, v, info if job.info else None


def _checked(results: Any, check: bool) -> Any:
    """The last result is an info."""
    if not check:
        return results
    if isinstance(results[-1], jax.core.Tracer):
        raise TypeError("gems.svd: check=True waits, so JAX can't trace it: use svd_ex")
    _requests.check_info(results[-1], np.linalg.LinAlgError)
    return results


def svd(a: Any, job: SvdJob, check: bool) -> Any:
    return _checked(_svd(a, job._replace(info=True) if check else job), check)


def polar(a: Any, check: bool) -> Any:
    return _checked(factors.polar(a), check)[:2]


def nearest_rotation(a: Any, check: bool) -> Any:
    return _checked(factors.nearest_rotation(a), check)[0]


def map_singular_values(a: Any, f: Any, check: bool) -> Any:
    return _checked(factors.map_singular_values(a, f), check)[0]


def zero_factors(a: Any, s: Any) -> tuple[Any, Any]:
    u_shape, _, v_shape = SvdJob(full=True).shapes(a.shape, s.shape[-1])
    # From `s`, so that they are on its devices.
    zero = jnp.zeros_like(s, a.dtype).sum(-1)[..., None, None]
    return jnp.broadcast_to(zero, u_shape), jnp.broadcast_to(zero, v_shape)


def store(results: tuple[Any, ...], outs: tuple[Any, ...]) -> None:
    _refuse_to_write()


@functools.partial(jax.jit, static_argnums=(2, 3))
def _cumprod(x: Any, offsets: Any, dtype: Any, scan: tuple[Any, ...]) -> Any:
    if x.ndim == 0:
        return _cumprod(x[None], offsets, dtype, scan)[0]
    is_floating = jnp.issubdtype(x.dtype, jnp.inexact)
    if dtype is None:
        dtype = x.dtype if is_floating else "int64"
    dtype = jax.dtypes.canonicalize_dtype(dtype)
    if jnp.iscomplexobj(x) and not jnp.issubdtype(dtype, jnp.complexfloating):
        raise RuntimeError(f"gems.cumprod: {x.dtype} can't be cast to {dtype}")
    if is_floating and jnp.issubdtype(dtype, jnp.inexact):
        return scans.cumprod(x.astype(dtype), offsets, scan)
    return scans.run_cumprod(jax.lax.stop_gradient(x), offsets, dtype.name, scan)


def _from_the_end(dim: int, rank: int) -> int:
    return _requests.wrap_dim(dim, rank) - max(rank, 1)


def cumprod(
    x: Any, dim: int, dtype: Any, out: Any, exclusive: bool, reverse: bool, offsets: Any
) -> Any:
    if out is not None:
        _refuse_to_write()
    if offsets is not None:
        _check_kind("offsets", offsets)
    scan = _from_the_end(dim, x.ndim), bool(exclusive), bool(reverse)
    return _cumprod(x, offsets, dtype, scan)


@functools.partial(jax.jit, static_argnums=(3, 4))
def _recurrence(a: Any, b: Any, initial: Any, dim: int, reverse: bool) -> Any:
    if b.ndim == 0:
        return _recurrence(a, b[None], initial, dim, reverse)[0]

    def widen(name: str, array: Any, shape: tuple[int, ...]) -> Any:
        start = f"gems.linear_recurrence: {name}"
        if array.dtype != b.dtype:
            raise RuntimeError(f"{start} has the type {array.dtype}, but b {b.dtype}")
        try:
            return ffi.vary_alike(jnp.broadcast_to(array, shape), b)[0]
        except ValueError:
            message = f"{start} has sizes {array.shape} that don't broadcast to {shape}"
            raise RuntimeError(message) from None

    b = ffi.vary_alike(b, a, *jax.tree.leaves(initial))[0]
    if initial is not None:
        initial = widen("initial", initial, b.shape[:dim] + b.shape[dim:][1:])
    return scans.linear_recurrence(widen("a", a, b.shape), b, initial, dim, reverse)


def linear_recurrence(a: Any, b: Any, initial: Any, dim: int, reverse: bool) -> Any:
    _check_kind("a", a)
    if initial is not None:
        _check_kind("initial", initial)
    return _recurrence(a, b, initial, _from_the_end(dim, b.ndim), reverse)


_call_by_name = jax.jit(ffi.call, static_argnums=0)


class _Arguments:
    """JAX arrays as gems._modules takes a function's arguments."""

    def locate(self, array: Any) -> tuple[int]:
        """A traced array is taken to be on the default device."""
        if isinstance(array, jax.core.Tracer):
            device = jax.config.jax_default_device or jax.local_devices()[0]
        else:
            device = min(array.devices(), key=lambda one: one.id)
        if device.platform == "cpu":
            return (_runtime.emulator_for("a JAX array on the CPU"),)
        return (device.local_hardware_id,)

    def type_name(self, dtype: Any) -> str:
        return str(np.dtype(dtype).name)

    def admit(self, array: Any, written: bool) -> Any:
        return _refuse_to_write() if written else array

    def note_written(self, arrays: list[Any]) -> None:
        pass

    def run(self, request: Request, options: Any, arrays: Any, scalars: Any) -> Any:
        work = ffi.Work(request, options, tuple(map(ffi.to_word, scalars)))
        return _call_by_name(work, *arrays)


ARGUMENTS = _Arguments()
