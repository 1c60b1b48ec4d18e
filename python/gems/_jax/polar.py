"""Polar factors and nearest rotations with their gradients, and U f(S) Vᴴ without."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from gems import _plans, _requests
from gems._jax.batches import over_matrices
from gems._jax.ffi import Work
from gems._jax.svd import over_largest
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


def _polar_forward(primal: Any) -> Any:
    a = primal.value
    u, s, vh, info = _factorise(a)
    q = _formula("svd_compose", u, None, vh, flags=(0,))
    h = _times(vh.mT.conj() * s[..., None, :], vh)
    h = h / 2 + h.mT.conj() / 2
    return (q.astype(a.dtype), h.astype(a.dtype), info), (a, q, (u, s, vh))


def _through_h(a: Any, q: Any, factors: Any, cotangent: Any) -> Any:
    """H is the Hermitian part of Qᴴ A. Its derivative is the same for A over its norm,
    whose product with a cotangent stays in range."""
    u, s, vh = factors
    relative, unit = over_largest(s)
    cotangent = cotangent / 2 + cotangent.mT.conj() / 2
    turned = _times(a.conj() / unit[..., None], cotangent)
    return _times(q.conj(), cotangent) + _pull_back((u, relative, vh), None, turned)


def _polar_backward(kept: Any, cotangents: Any) -> Any:
    (a, q, factors), (for_q, for_h, _) = kept, cotangents
    found = jnp.zeros_like(q)
    if type(for_q) is not SymbolicZero:
        found += _pull_back(factors, None, for_q.astype(q.dtype))
    if type(for_h) is not SymbolicZero:
        found += _through_h(a.astype(q.dtype), q, factors, for_h.astype(q.dtype))
    return (found.astype(a.dtype),)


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
_polar.defvjp(_polar_forward, _polar_backward, symbolic_zeros=True)
_rotation.defvjp(_rotation_forward, _rotation_backward)
polar, nearest_rotation = jax.jit(_polar), jax.jit(_rotation)


def map_singular_values(a: Any, f: Any) -> Any:
    u, s, vh, info = _factorise(a)
    values = f(s)
    is_real = isinstance(values, jax.Array) and not jnp.iscomplexobj(values)
    _requests.check_mapped(values, s, is_real)
    made = _formula("svd_compose", u, values.astype(s.dtype), vh, flags=(0,))
    return made.astype(a.dtype), info
