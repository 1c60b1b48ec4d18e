"""The SVD with its gradient, which is right or NaN."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from gems import _plans
from gems._jax.batches import over_matrices
from gems._jax.ffi import Work
from gems._requests import SvdJob

# As in gems._torch.svd_rules.
_TIE = 16
_FREE_PART = {"float32": 2.0**-7, "float64": 2.0**-16}

_times = functools.partial(jnp.matmul, precision="highest")


def _adjoint(matrix: Any) -> Any:
    return matrix.mT.conj()


def over_largest(s: Any) -> tuple[Any, Any]:
    """The values in a unit near the largest, and that unit. XLA divides by way of a
    reciprocal, which it may flush to zero if that is subnormal."""
    limits = jnp.finfo(s.dtype)
    unit = s.max(-1, keepdims=True, initial=limits.tiny).clip(max=1 / limits.tiny)
    # Among subnormal numbers these are rounding noise.
    is_noise = s <= _TIE * limits.eps * limits.tiny
    return jnp.where(is_noise, 0, s) / unit, unit


def _run(a: Any, job: SvdJob) -> tuple[Any, Any, Any, Any]:
    """The job gives Vᴴ and an info."""
    made = over_matrices(Work(_plans.svd, (job,)), a)
    u, s, vh = made[:3] if job.vectors else (None, made[0], None)
    return u, s, vh, made[-1]


svd = jax.custom_vjp(_run, nondiff_argnums=(1,))


def _forward(primal: Any, job: SvdJob) -> Any:
    """The derivatives of some triplets take all the others."""
    a = primal.value
    wide = a.astype(jnp.promote_types(a.dtype, jnp.float32))
    u, s, vh, info = _run(wide, SvdJob(job.full and job.vectors, info=True))
    wanted = slice(job.rank or None)
    factors = u[..., wanted], vh[..., wanted, :]
    left, right = (one.astype(a.dtype) if job.vectors else None for one in factors)
    return (left, s[..., wanted].astype(a.real.dtype), right, info), (u, s, vh)


def _through_vectors(
    u: Any, s: Any, v: Any, for_u: Any, for_s: Any, for_v: Any
) -> tuple[Any, Any]:
    """The gradient of a tall matrix, and for each pair of its triplets whether that
    leaves the gradient undetermined. `s` and `for_s` are rows."""
    is_complex, is_tall = jnp.iscomplexobj(u), u.shape[-2] > u.shape[-1]
    s, unit = over_largest(s)
    width = _TIE * jnp.finfo(s.dtype).eps * s[..., :1].clip(min=1)
    gaps, sums, is_own = s - s.mT, s + s.mT, jnp.eye(s.shape[-1], dtype=bool)

    def over(matrix: Any, divisor: Any) -> Any:
        return jnp.where(abs(divisor) > width, matrix / divisor, 0)

    p, q = _times(_adjoint(u), for_u), _times(_adjoint(v), for_v)
    p_skew, q_skew = p - _adjoint(p), q - _adjoint(q)
    left = _times(u, (over(p_skew + q_skew, gaps) + over(p_skew - q_skew, sums)) / 2)
    if is_tall:
        left += over(for_u - _times(u, p), s)
    gradient = _times(left, _adjoint(v)) / unit

    uses_u, uses_v = ((one != 0).any(-2, keepdims=True) for one in (for_u, for_v))
    is_tied = (abs(gaps) <= width) & ~is_own
    # In U f(S) Vᴴ at a root of f, only the cotangent of S shows that U and V are used.
    at_root = (s == 0) & (for_s != 0)
    faults = is_tied & (uses_u | uses_v | at_root) | (gaps == 0) & (for_s != for_s.mT)
    # At a zero value, u can turn into the left null space, or change its phase.
    if is_tall or is_complex:
        faults |= (s <= width) & (uses_u | at_root | uses_v & is_complex)
    if is_complex:
        terms = jnp.concatenate((u.conj() * for_u, v.conj() * for_v), -2)
        size = abs(terms).sum(-2, keepdims=True).max(-1, keepdims=True)
        turn = abs(terms.sum(-2, keepdims=True).imag)
        faults |= turn > _FREE_PART[s.dtype.name] * size
    return gradient, faults


def _to_gradient(cotangent: Any, like: Any) -> Any:
    """JAX's cotangents are the conjugates of gradients. Those of a rank are short."""
    sizes = zip(cotangent.shape, like.shape, strict=True)
    padding = [(0, whole - part) for part, whole in sizes]
    return jnp.pad(cotangent.conj().astype(like.dtype), padding)


def _backward(_: SvdJob, kept: Any, cotangents: Any) -> tuple[Any]:
    u, s, vh = kept
    given = [one is not None and type(one) is not SymbolicZero for one in cotangents]
    dtype = u.dtype if jnp.iscomplexobj(u) else cotangents[1].dtype
    uses_vectors = (given[0] or given[2]) and s.size > 0
    if uses_vectors and dtype != u.dtype:
        raise NotImplementedError(
            f"gems: the cotangents of singular vectors are too coarse in {dtype}: cast "
            "the matrix to float32 first"
        )
    for_u, for_s, for_vh = (
        _to_gradient(cotangent, like) if is_given else jnp.zeros_like(like)
        for cotangent, is_given, like in zip(cotangents, given, kept, strict=False)
    )
    sides = [(u, for_u), (_adjoint(vh), _adjoint(for_vh))]
    is_wide, k = u.shape[-2] < vh.shape[-1], s.shape[-1]
    (u, for_u), (v, for_v) = sides[::-1] if is_wide else sides
    u, s, for_s = u[..., :k], s[..., None, :], for_s[..., None, :]

    gradient = _times(u * for_s, _adjoint(v))
    if uses_vectors:
        rest, faults = _through_vectors(u, s, v, for_u[..., :k], for_s, for_v)
        # The further vectors of a full factor are one choice among many.
        fails = faults.any((-2, -1)) | (for_u[..., k:] != 0).any((-2, -1))
        gradient = jnp.where(fails[..., None, None], jnp.nan, gradient + rest)
    return ((gradient.mT if is_wide else gradient.conj()).astype(dtype),)


svd.defvjp(_forward, _backward, symbolic_zeros=True)
