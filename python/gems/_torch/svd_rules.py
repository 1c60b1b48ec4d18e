"""The derivatives of an SVD, and where they don't exist.

The rules read their own copy of the factors, whose derivatives are finite everywhere.
What the caller sees passes a fence. They work in double precision, which has the range
for every narrower type and is exact whatever PyTorch's matrix precision.

That copy has the narrow type. So its vectors carry the derivatives of s₁ U and s₁ Vᴴ,
for a fixed s₁, whose tangents and cotangents have the sizes of A's and stay in range.

A gradient that nothing will differentiate comes from the generated gems.svd_backward
instead, which makes the same tests of ties and phases.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gems._torch import kernels, ops, resolvent
from gems._torch.fence import fence, spoil
from gems._torch.resolvent import dots
from gems._torch.scaled import double

# Two values tie if they are within this many eps · s₁. Rounding alone splits a
# repeated value by a few.
TIE = 16
# A loss depends on a free choice of the vectors if this much of its cotangent does.
# The caller's own rounding must stay below it, also in TF32 or a narrower type.
FREE_PART = {torch.float32: 2.0**-7, torch.float64: 2.0**-16}


class _Vectors(NamedTuple):
    """Singular vectors or their cotangents, as of the tall one of A and Aᴴ."""

    u: Any
    v: Any
    # The further columns of a full U.
    extra: Any


class _Factors:
    """A = U S Vᴴ, turned tall. What is known of each triplet comes as a row."""

    def __init__(self, a: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> None:
        self.is_wide = a.shape[-2] < a.shape[-1]
        self.a, self.s, self.real_type = self.turn(a), double(s), s.dtype
        limits = torch.finfo(s.dtype)
        self.unit = self.s.detach()[..., :1, None].clamp(limits.tiny, limits.max)
        self.u, self.v, self.extra = self.orient(*map(self._out_of_unit, (u, vh)))

    def _out_of_unit(self, own: Tensor) -> Tensor:
        """The same values, with the derivatives of the vectors themselves."""
        own = double(own)
        fixed = own.detach()
        return fixed + (own - fixed) / self.unit

    def times_unit(self, vectors: _Vectors) -> _Vectors:
        return _Vectors(*(None if one is None else one * self.unit for one in vectors))

    def turn(self, matrix: Tensor) -> Tensor:
        return matrix.mH if self.is_wide else matrix

    def outer(self, left: Tensor, right: Tensor) -> Tensor:
        """left · rightᴴ, turned as A is. vmap can't take a lazy conjugate apart."""
        return right @ left.mH if self.is_wide else left @ right.mH

    def orient(self, u: Tensor | None, vh: Tensor | None) -> _Vectors:
        u, v = (None if one is None else double(one) for one in (u, vh))
        v = None if v is None else v.mH
        u, v = (v, u) if self.is_wide else (u, v)
        k = self.s.shape[-1]
        if u is None or u.shape[-1] == k:
            return _Vectors(u, v, None)
        return _Vectors(u.narrow(-1, 0, k), v, u.narrow(-1, k, u.shape[-1] - k))

    def unorient(self, vectors: _Vectors, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        u, v, extra = vectors
        u = u if extra is None else torch.cat((u, extra), -1)
        u, v = (v, u) if self.is_wide else (u, v)
        return u.to(dtype), v.mH.to(dtype)

    def solve(self, bu: Tensor, bv: Tensor) -> Any:
        return resolvent.solve(self.a, self.u, self.s, self.v, bu, bv)

    def over_values(self, matrix: Tensor) -> Tensor:
        """Divides each column by its value, or leaves it out if that is zero."""
        fixed = self.s.detach()
        least = resolvent.least_divisor(fixed)
        # Relative to s₁, so that the derivatives of the quotient stay in range.
        top, is_zero = fixed[..., :1].maximum(least), fixed <= least
        inverse = (top / torch.where(is_zero, top, self.s)).masked_fill(is_zero, 0)
        return matrix * inverse.unsqueeze(-2) * top.reciprocal().unsqueeze(-2)


class _Ties:
    """How far each vector's value is from another, in a row for U and one for V."""

    def __init__(self, factors: _Factors) -> None:
        s, limits = factors.s.detach().unsqueeze(-2), torch.finfo(factors.real_type)
        steps = torch.nn.functional.pad(-s.diff(), (1, 1), value=torch.inf)
        for_u = for_v = torch.minimum(steps[..., :-1], steps[..., 1:])
        # At a zero value, u can turn into the left null space, or change its phase.
        if factors.a.is_complex() or factors.a.shape[-2] > factors.a.shape[-1]:
            for_u = torch.minimum(for_v, s)
        self.s, self.gaps = s, torch.cat((for_u, for_v), -2)
        self.least = resolvent.least_divisor(s)
        self.width = s[..., :1].clamp_min(limits.tiny) * (TIE * limits.eps)
        self.vectors = self.within(self.width)
        # These have no second derivative. No gap of V is less than U's.
        self.triplets = self.vectors[..., :1, :]

    def within(self, width: Tensor) -> Tensor:
        return ~(self.gaps > width.maximum(self.least))

    def is_rank_deficient(self) -> Tensor:
        return ~(self.s[..., -1:] > self.width)


def _any(mask: Tensor) -> Tensor:
    return mask.any(-1, keepdim=True).any(-2, keepdim=True)


def _largest(matrix: Tensor) -> Tensor:
    return matrix.abs().amax((-2, -1), keepdim=True)


def _imaginary(z: Tensor) -> Tensor:
    return (z - z.conj()) * 0.5


def forward(kept: Any, tangents: Any, *options: bool) -> Any:
    """Each v keeps its phase, and the extra vectors don't turn among themselves."""
    (da,), is_nested, inner_type = tangents, options[-1], kept[0].dtype
    if da.numel() == 0:
        zeros = [torch.zeros_like(one) for one in kept]
        du, ds, dvh = (torch.zeros_like(one) for one in kept[1:])
        ds = ds.to(da.dtype.to_real())
        return du.to(da.dtype), ds, dvh.to(da.dtype), None, *zeros
    f = _Factors(*kept)
    ties, change = _Ties(f), f.turn(double(da))
    moved = change @ f.v
    diagonal = dots(f.u, moved)
    du, dv = f.solve(moved, change.mH @ f.u)
    if da.is_complex():
        du = du + f.u * f.over_values(_imaginary(diagonal))
    ds, tied = torch.real(diagonal), ties.triplets

    extra = own_extra = None
    if f.extra is not None:
        extra = -f.over_values(f.u) @ (moved.mH @ f.extra)
        own_extra = extra.masked_fill(_any(tied), 0)
        # Forward mode can't tell whether the loss depends on the choice of several.
        is_free = ties.is_rank_deficient() | (f.extra.shape[-1] > 1)
        extra = fence(spoil(extra, is_free), is_free | _any(tied), True)
    own = _Vectors(du.masked_fill(tied, 0), dv.masked_fill(tied, 0), own_extra)
    own_du, own_dvh = f.unorient(f.times_unit(own), inner_type)
    own_ds = ds.squeeze(-2).to(f.real_type, copy=True)

    du = fence(spoil(du, tied), tied, True)
    dv = fence(spoil(dv, ties.vectors[..., 1:, :]), tied, True)
    # The tangents of tied values are right in a sum, but not inside a derivative of
    # it, where they may all be zero and so pass for unused.
    ds = fence(spoil(ds, tied) if is_nested else ds, tied, True)
    du, dvh = f.unorient(_Vectors(du, dv, extra), da.dtype)
    ds = ds.squeeze(-2).to(da.dtype.to_real())
    return du, ds, dvh, None, da.to(inner_type, copy=True), own_du, own_ds, own_dvh


def _sizes(f: _Factors, given: _Vectors) -> Tensor:
    """Of each vector's cotangent, laid out as the gaps are."""
    rows = [
        torch.zeros_like(f.s) if one is None else one.abs().amax(-2)
        for one in given[:2]
    ]
    return torch.stack(rows, -2)


def _uses_a_tie(ties: _Ties, sizes: Tensor, for_s: Tensor | None) -> Tensor:
    """A vector's error is its cotangent over its gap, so a light use needs less gap."""
    shares = sizes / _largest(sizes)
    shares = shares / shares.square().sum((-2, -1), keepdim=True).sqrt()
    found = _any((sizes > 0) & ties.within(ties.width * shares))
    if for_s is None:
        return found
    # In U f(S) Vᴴ at a root of f, only the cotangent of S shows that U and V are used.
    at_zero = (ties.s == 0) & (ties.gaps == 0) & (for_s != 0)
    unequal = (ties.s.diff() == 0) & (for_s[..., 1:] != for_s[..., :-1])
    return found | _any(at_zero) | _any(unequal)


def _uses_a_phase(f: _Factors, given: _Vectors, own: _Vectors) -> Tensor:
    """Whether the loss changes when a u and its v take on one phase."""
    terms = [
        vectors.conj() * cotangent
        for parts in (given, own)
        for vectors, cotangent in zip((f.u, f.v), parts, strict=False)
        if cotangent is not None
    ]
    every = torch.cat(terms, -2)
    allowed = FREE_PART[f.real_type] * _largest(every.abs().sum(-2, keepdim=True))
    return _any(every.sum(-2, keepdim=True).imag.abs() > allowed)


def _uses_a_basis(f: _Factors, cotangent: Tensor) -> Tensor:
    """Whether the loss depends on more of the extra vectors than their span.

    Then extraᴴ · cotangent is not Hermitian. One irregular vector tests that, since
    the product itself would cost more than the SVD.
    """
    steps = torch.arange(f.extra.shape[-1], dtype=torch.float64, device=f.s.device)
    probe = (2 + steps.square().cos()).unsqueeze(-1).to(f.extra.dtype)
    image = cotangent @ probe
    skew = f.extra.mH @ image - cotangent.mH @ (f.extra @ probe)
    size = _largest(image).maximum(_largest(cotangent))
    return _largest(skew) > FREE_PART[f.real_type] * size


def _is_rounding_noise(
    ties: _Ties, sizes: Tensor, gradient: Tensor, dtype: torch.dtype
) -> Tensor:
    """Whether cotangents in a half type are too coarse for the gaps that they meet."""
    norm = gradient.abs().square().sum((-2, -1), keepdim=True).sqrt()
    norm = norm.maximum(_largest(sizes) / ties.s[..., :1])
    return _any(torch.finfo(dtype).eps * sizes > ties.gaps * norm)


def _fence_inputs(
    f: _Factors, ties: _Ties, given: _Vectors, for_s: Tensor | None
) -> tuple[_Vectors, Tensor | None]:
    """Also gives the rule's own V the derivative NaN, where it is tied and used."""
    tied, used = ties.triplets, torch.zeros_like(ties.triplets)
    for cotangent in (given.u, given.v, for_s):
        if cotangent is not None:
            used = used | (cotangent != 0).any(-2, keepdim=True)
    extra = given.extra
    if extra is not None:
        used = used | _any(extra != 0)
        extra = fence(extra, _any(tied), False)
    f.v = fence(f.v, tied & used, True)
    u, v, for_s = (
        None if one is None else fence(one, tied, False) for one in (*given[:2], for_s)
    )
    return _Vectors(u, v, extra), for_s


def _through_vectors(f: _Factors, cotangents: _Vectors) -> tuple[Tensor, Tensor]:
    """L and R of the gradient L Vᴴ + U Rᴴ."""
    for_u, for_v, for_extra = cotangents
    left, right = f.solve(
        torch.zeros_like(f.u) if for_u is None else for_u,
        torch.zeros_like(f.v) if for_v is None else for_v,
    )
    if for_u is not None and for_u.is_complex():
        left = left + f.u * f.over_values(_imaginary(dots(f.u, for_u)))
    if for_extra is not None:
        left = left - f.extra @ f.over_values(for_extra.mH @ f.u)
    return left, right


def _refuse_derivative(*arguments: Any) -> Any:
    raise RuntimeError("gems::svd_backward has no derivative")


_generated = ops.define(
    "svd_backward(Tensor u, Tensor s, Tensor vh, Tensor? for_u, Tensor? for_s, "
    "Tensor? for_vh) -> Tensor",
    kernels.svd_backward,
    lambda u, s, vh, *cotangents: u.new_empty((*u.shape[:-1], vh.shape[-1])),
    _refuse_derivative,
)


def _first_order(kept: Any, for_u: Any, for_s: Any, for_vh: Any) -> Tensor | None:
    """The gradient by one generated function, unless the cotangents reach extra
    vectors, or are vectors in a half type.
    """
    _, u, s, vh = kept
    k = s.shape[-1]
    if for_u is not None and (for_u.shape[-1] != k or for_u.dtype != u.dtype):
        return None
    if for_vh is not None and (for_vh.shape[-2] != k or for_vh.dtype != u.dtype):
        return None
    if u.shape[-1] != vh.shape[-2]:
        u, vh = u.narrow(-1, 0, k), vh.narrow(-2, 0, k)
    return _generated(
        u, s, vh, for_u, for_s if for_s is None else for_s.to(s.dtype), for_vh
    )


def repeat_backward(kept: Any, cotangents: Any, *options: bool) -> Any:
    """`_first_order` has made the shortcut, if there is one."""
    for_u, for_s, for_vh, _, own_a, own_u, own_s, own_vh = cotangents
    if own_a is None and own_u is None and own_s is None and own_vh is None:
        return kernels.repeat_svd_backward(*kept[1:], for_u, for_s, for_vh)
    return None


def backward(kept: Any, cotangents: Any, needed: Any, *options: bool) -> Any:
    for_u, for_s, for_vh, _, own_a, own_u, own_s, own_vh = cotangents
    if kept[0].numel() == 0:
        return (torch.zeros_like(kept[0]),)
    is_deep = ops.may_be_differentiated()
    if not is_deep and all(one is None for one in cotangents[4:]):
        found = _first_order(kept, for_u, for_s, for_vh)
        if found is not None:
            return (found,)
    f = _Factors(*kept)
    given, own = f.orient(for_u, for_vh), f.times_unit(f.orient(own_u, own_vh))
    for_s, own_s = (s if s is None else double(s).unsqueeze(-2) for s in (for_s, own_s))
    is_given = for_u is not None or for_vh is not None
    if is_given or is_deep:
        ties = _Ties(f)
    if is_deep:
        given, for_s = _fence_inputs(f, ties, given, for_s)

    both = _Vectors(*map(ops.total, zip(given, own, strict=True)))
    values = ops.total((for_s, own_s))
    left, rest, faults = None if values is None else f.u * values, None, []
    if both.u is not None or both.v is not None:
        turned, right = _through_vectors(f, both)
        left, rest = ops.total((left, turned)), f.outer(f.u, right)
        if f.u.is_complex():
            faults.append(_uses_a_phase(f, given, own))
    if both.extra is not None:
        faults.append(_uses_a_basis(f, both.extra))
    if left is None:
        return (own_a,)
    gradient: Tensor = ops.total((f.outer(left, f.v), rest))

    if is_given:
        sizes, dtype = _sizes(f, given), (for_vh if for_u is None else for_u).dtype
        faults.append(_uses_a_tie(ties, sizes, for_s))
        if dtype != kept[0].dtype:
            faults.append(_is_rounding_noise(ties, sizes, gradient, dtype))
    if given.extra is not None:
        faults.append(ties.is_rank_deficient() & _any(given.extra != 0))
    if faults:
        # A product, so that the gradient's own derivatives are NaN too.
        gradient = gradient * torch.where(ops.total(faults), torch.nan, 1.0)
    # Autograd rounds it to the type of the input.
    return (ops.total((gradient, own_a)),)
