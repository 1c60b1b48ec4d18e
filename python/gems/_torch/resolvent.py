"""The linear map in every derivative of a singular vector, and its own derivatives.

For a tall or square A, each (u; v) is an eigenvector of H = [0 A; Aᴴ 0] with the value
s, and changes by (s − H)⁻¹ dH (u; v), apart from its phase. That inverse is taken on
the vectors that are orthogonal to (u; 0) and (0; v).

Its derivative for one triplet needs only dA and that triplet's own derivative.
Differentiating the closed form would bring in those of all the others, which are
infinite wherever two of them tie. Everything here is in double precision.
"""

from typing import Any

import torch
from torch import Tensor

from gems._torch import ops
from gems._torch.scaled import double


def least_divisor(s: Tensor) -> Tensor:
    """Keeps the powers of s₁ / divisor in range."""
    return (s[..., :1] * 1e-60).clamp_min(torch.finfo(s.dtype).tiny)


def dots(left: Tensor, right: Tensor) -> Tensor:
    """Of each column with the same of the other, as a row."""
    return (left.conj() * right).sum(-2, keepdim=True)


def _kernel(a: Tensor, u: Tensor, s: Tensor, v: Tensor, bu: Tensor, bv: Tensor) -> Any:
    """A division by zero is left out: the caller knows which columns that spoils."""
    own, other, least = s.unsqueeze(-2), s.unsqueeze(-1), least_divisor(s).unsqueeze(-1)

    def invert(divisor: Tensor) -> Tensor:
        return divisor.reciprocal().masked_fill_(divisor.abs() <= least, 0)

    # own / (own² − other²) and other / (own² − other²), with no square or sum to
    # overflow.
    share = (other / own).add_(1).reciprocal_().nan_to_num_()
    over_gap = invert(own - other)
    same, crossed = over_gap * share, over_gap * share.mT
    in_u, in_v = u.mH @ bu, v.mH @ bv
    xu = u @ (in_u * same + in_v * crossed)
    xv = v @ (in_u * crossed + in_v * same)
    if u.shape[-2] > u.shape[-1]:
        xu += (bu - u @ in_u) * invert(own)
    return xu.contiguous(), xv.contiguous()


def _zero_for_none(found: Any, like: Any) -> list[Tensor]:
    pairs = zip(found, like, strict=True)
    return [torch.zeros_like(model) if one is None else one for one, model in pairs]


def _forward(kept: Any, tangents: Any) -> Any:
    """With R the inverse and P = uuᴴ ⊕ vvᴴ: dx = R(db + (dH − ds)x − dP b) − dP x."""
    a, u, s, v, bu, bv, xu, xv = kept
    da, du, ds, dv, dbu, dbv = _zero_for_none(tangents, kept[:6])
    da, ds = double(da), ds.unsqueeze(-2)
    for_u = dbu + da @ xv - ds * xu - du * dots(u, bu)
    for_v = dbv + da.mH @ xu - ds * xv - dv * dots(v, bv)
    yu, yv = solve(a, u, s, v, for_u, for_v)
    return yu - u * dots(du, xu), yv - v * dots(dv, xv)


def _backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    a, u, s, v, bu, bv, xu, xv = kept
    gu, gv = _zero_for_none(cotangents, (xu, xv))
    yu, yv = solve(a, u, s, v, gu, gv)
    for_a = (yu @ xv.mH + xu @ yv.mH).to(a.dtype)
    for_s = -torch.real(dots(yu, xu) + dots(yv, xv)).squeeze(-2)
    for_u = -(yu * dots(bu, u) + xu * dots(gu, u))
    for_v = -(yv * dots(bv, v) + xv * dots(gv, v))
    return for_a, for_u, for_s, for_v, yu, yv


# Applies the inverse of each triplet to its column of (bu; bv). Of `a` only the
# derivative counts, and not the values.
solve = ops.define(
    "svd_resolvent(Tensor a, Tensor u, Tensor s, Tensor v, Tensor bu, Tensor bv)"
    " -> (Tensor, Tensor)",
    _kernel,
    lambda a, u, s, v, bu, bv: (u.new_empty(u.shape), v.new_empty(v.shape)),
    ops.Rules(lambda inputs, outputs: (*inputs, *outputs), _forward, _backward),
)
