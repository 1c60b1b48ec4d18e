"""The derivatives that have no kernel, in operations that PyTorch can transform."""

from collections.abc import Callable

import torch
from torch import Tensor

# The exclusive cumulative product along the last dimension.
Prefix = Callable[[Tensor], Tensor]


def _widen(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _thin(u: Tensor, s: Tensor, vh: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    k = s.shape[-1]
    return _widen(u.narrow(-1, 0, k)), _widen(s), _widen(vh.narrow(-2, 0, k)).mH


def _over_gaps(matrix: Tensor, s: Tensor) -> Tensor:
    """Divides element (i, j) by s[j]² − s[i]², and leaves the diagonal."""
    row, column = s.unsqueeze(-2), s.unsqueeze(-1)
    diagonal = torch.eye(s.shape[-1], dtype=torch.bool, device=s.device)
    # In two steps, so that no square overflows.
    matrix = matrix / torch.where(diagonal, 1, row + column)
    return matrix / torch.where(diagonal, 1, row - column)


def _diagonal(matrix: Tensor) -> Tensor:
    return matrix.diagonal(0, -2, -1)


def svd_backward(
    factors: tuple[Tensor, Tensor, Tensor],
    grad_u: Tensor | None,
    grad_s: Tensor | None,
    grad_vh: Tensor | None,
) -> Tensor:
    """The extra vectors of a full factor are not unique, and count for nothing."""
    u, s, v = _thin(*factors)
    k, row, column = s.shape[-1], s.unsqueeze(-2), s.unsqueeze(-1)
    terms = []
    if grad_s is not None:
        terms.append((u * _widen(grad_s).unsqueeze(-2)) @ v.mH)
    if grad_u is not None:
        grad_u = _widen(grad_u.narrow(-1, 0, k))
        inner = u.mH @ grad_u
        turn = inner - inner.mH
        core = _over_gaps(turn, s) * row
        if u.is_complex():
            # The phase that U and V share; a valid loss sees it through either.
            phase = _diagonal(turn) / (2 * s) - _diagonal(core)
            core = core + torch.diag_embed(phase)
        left = u @ core
        if u.shape[-2] > k:
            left = left + (grad_u - u @ inner) / row
        terms.append(left @ v.mH)
    if grad_vh is not None:
        grad_v = _widen(grad_vh.narrow(-2, 0, k)).mH
        inner = v.mH @ grad_v
        core = column * _over_gaps(inner - inner.mH, s)
        right = (core - torch.diag_embed(_diagonal(core))) @ v.mH
        if v.shape[-2] > k:
            right = right + ((grad_v - v @ inner) / row).mH
        terms.append(u @ right)
    return sum(terms[1:], terms[0]).to(factors[0].dtype)


def svd_tangents(
    factors: tuple[Tensor, Tensor, Tensor], tangent: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    u, s, v = _thin(*factors)
    k, row, column = s.shape[-1], s.unsqueeze(-2), s.unsqueeze(-1)
    tangent = _widen(tangent)
    core = u.mH @ tangent @ v
    off = core - torch.diag_embed(_diagonal(core))
    turn_u = _over_gaps(off * row + (off * row).mH, s)
    turn_v = _over_gaps(column * off + (column * off).mH, s)
    if u.is_complex():
        phase = torch.diag_embed(_diagonal(core - core.mH) / (4 * s))
        turn_u, turn_v = turn_u + phase, turn_v - phase
    du, dv = u @ turn_u, v @ turn_v
    if u.shape[-2] > k:
        du = du + (tangent @ v - u @ core) / row
    if v.shape[-2] > k:
        dv = dv + (tangent.mH @ u - v @ core.mH) / row
    du = torch.nn.functional.pad(du, (0, factors[0].shape[-1] - k))
    dv = torch.nn.functional.pad(dv, (0, factors[2].shape[-2] - k))
    ds = torch.real(_diagonal(core))
    dtype = factors[0].dtype
    return du.to(dtype), ds.to(factors[1].dtype), dv.mH.to(dtype)


# The rest is for a forward cumprod along the last dimension. Nothing divides, so
# zeros need no care.


def _shift(tensor: Tensor, steps: int) -> Tensor:
    """Moves the elements towards the end, and fills in with zeros."""
    length = tensor.shape[-1]
    padded = torch.nn.functional.pad(tensor, (max(steps, 0), max(-steps, 0)))
    return padded.narrow(-1, max(-steps, 0), length)


def _recurrence(a: Tensor, b: Tensor, direction: int) -> Tensor:
    """Solves r[i] = b[i] + a[i] · r[i − direction], by doubling."""
    steps = direction
    while abs(steps) < a.shape[-1]:
        a, b = a * _shift(a, steps), b + a * _shift(b, steps)
        steps *= 2
    return b


def cumprod_tangent(prefix: Prefix, exclusive: bool, x: Tensor, dx: Tensor) -> Tensor:
    inclusive = _recurrence(x, dx * prefix(x), 1)
    return _shift(inclusive, 1) if exclusive else inclusive


def cumprod_curvature(
    prefix: Prefix, exclusive: bool, x: Tensor, grad: Tensor, dx: Tensor
) -> Tensor:
    """The Hessian of sum(grad · cumprod(x)), times `dx`.

    The gradient is prefix · tail, where tail[i] = grad[i] + x[i + 1] · tail[i + 1].
    """
    following = _shift(x, -1)
    tail = _recurrence(following, _shift(grad, -1) if exclusive else grad, -1)
    tail_change = _recurrence(following, _shift(dx * tail, -1), -1)
    return cumprod_tangent(prefix, True, x, dx) * tail + prefix(x) * tail_change
