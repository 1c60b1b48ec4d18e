"""The scans with their backward passes. In all of them `dim` is negative.

JAX's cotangents are the conjugates of the gradients that the kernels take and give.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from gems import _plans
from gems._core import Handle
from gems._execution import New
from gems._jax.batches import along_axis
from gems._jax.ffi import Work
from gems._runtime import Layout, type_code

_FLAG = type_code("bool")


def run_cumprod(x: Any, offsets: Any, result: str, scan: tuple[Any, ...]) -> Any:
    """`scan` is the dimension, `exclusive` and `reverse`."""
    if offsets is None:
        return along_axis(Work(_plans.cumprod, (result, *scan)), scan[0], x)[0]
    work = Work(_plans.segmented_cumprod, (result, *scan))
    return along_axis(work, scan[0], x, offsets, whole=1)[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def cumprod(x: Any, offsets: Any, scan: tuple[Any, ...]) -> Any:
    return run_cumprod(x, offsets, x.dtype.name, scan)


def _plan_cumprod_backward(given: list[Layout], dim: int, *flags: bool) -> Any:
    x, grad, *offsets = given
    tensors = x, grad, New(*x[:2])
    if offsets:
        return Handle.plan_segments_backward, (*tensors, *offsets), (dim, *flags)
    return Handle.plan_along_axis, (*tensors, _FLAG, _FLAG), ("cumprod_backward", dim)


def _cumprod_backward(scan: tuple[Any, ...], kept: Any, cotangent: Any) -> Any:
    x, *offsets = (one for one in kept if one is not None)
    work = Work(_plan_cumprod_backward, scan, scan[1:])
    arrays = x, cotangent.conj(), *offsets
    return along_axis(work, scan[0], *arrays, whole=len(offsets))[0].conj(), None


cumprod.defvjp(
    lambda x, offsets, scan: (cumprod.fun(x, offsets, scan), (x, offsets)),
    _cumprod_backward,
)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def linear_recurrence(a: Any, b: Any, initial: Any, dim: int, reverse: bool) -> Any:
    """`a` has the shape of `b`, and `initial` that without `dim`, or is None."""
    arrays = (a, b) if initial is None else (a, b, initial)
    return along_axis(Work(_plans.linear_recurrence, (dim, reverse)), dim, *arrays)[0]


def _plan_recurrence_backward(given: list[Layout], dim: int) -> Any:
    results = (New(*given[index][:2]) for index in (0, 1, 3))
    function = "linear_recurrence_backward"
    return Handle.plan_along_axis, (*given, *results, _FLAG), (function, dim)


def _recurrence_backward(dim: int, reverse: bool, kept: Any, cotangent: Any) -> Any:
    a, b, initial = kept
    if b.size == 0:
        return jax.tree.map(jnp.zeros_like, kept)
    if initial is None:
        first = jnp.zeros_like(jax.lax.slice_in_dim(b, 0, 1, axis=dim))
    else:
        first = jnp.expand_dims(initial, dim)
    work = Work(_plan_recurrence_backward, (dim,), (reverse,))
    found = along_axis(work, dim, a, b, cotangent.conj(), first)
    for_a, for_b, for_first = (one.conj() for one in found)
    return for_a, for_b, None if initial is None else for_first.squeeze(dim)


linear_recurrence.defvjp(
    lambda *arguments: (linear_recurrence.fun(*arguments), arguments[:3]),
    _recurrence_backward,
)
