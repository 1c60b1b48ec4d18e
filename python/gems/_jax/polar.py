"""Polar factors and nearest rotations with their gradients, and U f(S) Vᴴ without."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from gems import _plans, _requests
from gems._jax.batches import over_matrices
from gems._jax.ffi import Work
from gems._requests import SvdJob

_times = functools.partial(jnp.matmul, precision="highest")


def _factorise(a: Any) -> list[Any]:
    """U, S, Vᴴ and info, in f32 for the half types."""
    return over_matrices(Work(_plans.svd, (SvdJob(info=True, widens=True),)), a)


def _formula(name: str, *arrays: Any, flags: tuple[int, ...] = ()) -> Any:
    present = tuple(one is not None for one in arrays)
    work = Work(_plans.formula, (name, present, *("bool" for _ in flags)), flags)
    return over_matrices(work, *(one for one in arrays if one is not None))[0]


def _pull_back(factors: Any, signs: Any, cotangent: Any) -> Any:
    """JAX's cotangents are the conjugates of the kernel's."""
    arrays = *factors, None, None, signs, cotangent.conj()
    return _formula("svd_compose_derivative", *arrays).conj()


def _run_polar(a: Any) -> Any:
    return tuple(over_matrices(Work(_plans.polar, (True,)), a))


def _polar_forward(a: Any) -> Any:
    u, s, vh, info = _factorise(a)
    q = _formula("svd_compose", u, None, vh, flags=(0,))
    h = _times(vh.mT.conj() * s[..., None, :], vh)
    h = h / 2 + h.mT.conj() / 2
    return (q.astype(a.dtype), h.astype(a.dtype), info), (a, q, (u, s, vh))


def _polar_backward(kept: Any, cotangents: Any) -> Any:
    a, q, factors = kept
    for_q, for_h = (one.astype(q.dtype) for one in cotangents[:2])
    # H is the Hermitian part of Qᴴ A.
    for_h = for_h / 2 + for_h.mT.conj() / 2
    for_q += _times(a.astype(q.dtype).conj(), for_h)
    return (
        (_pull_back(factors, None, for_q) + _times(q.conj(), for_h)).astype(a.dtype),
    )


def _run_rotation(a: Any) -> Any:
    return tuple(over_matrices(Work(_plans.nearest_rotation, (True,)), a))


def _rotation_forward(a: Any) -> Any:
    _requests.check_matrices(a.ndim, a.dtype, True)
    _requests.check_rotatable(a.shape, a.dtype, jnp.iscomplexobj(a))
    u, s, vh, info = _factorise(a)
    rotation, signs = over_matrices(Work(_plans.compose_rotation), u, vh)
    return (rotation.astype(a.dtype), info), ((u, s, vh), signs)


def _rotation_backward(kept: Any, cotangents: Any) -> Any:
    (factors, signs), given = kept, cotangents[0]
    found = _pull_back(factors, signs, given.astype(factors[0].dtype))
    return (found.astype(given.dtype),)


_polar, _rotation = jax.custom_vjp(_run_polar), jax.custom_vjp(_run_rotation)
_polar.defvjp(_polar_forward, _polar_backward)
_rotation.defvjp(_rotation_forward, _rotation_backward)
polar, nearest_rotation = jax.jit(_polar), jax.jit(_rotation)


def map_singular_values(a: Any, f: Any) -> Any:
    u, s, vh, info = _factorise(a)
    values = f(s)
    is_real = isinstance(values, jax.Array) and not jnp.iscomplexobj(values)
    _requests.check_mapped(values, s, is_real)
    made = _formula("svd_compose", u, values.astype(s.dtype), vh, flags=(0,))
    return made.astype(a.dtype), info
