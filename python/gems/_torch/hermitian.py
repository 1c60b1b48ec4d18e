"""The Hermitian polar factor H = Qᴴ A, with derivatives of any order.

Its first derivative is the same at every multiple of A. The chain rule would multiply
by A and then divide by its values, and could leave the range between the two. So these
rules work at the A of norm 1. D is the derivative of Q.
"""

from typing import Any

import torch
from torch import Tensor

from gems._torch import kernels, ops, unitary
from gems._torch.scaled import double
from gems._torch.unitary import Point, hermitian_part


def _derivative_kernel(
    a: Tensor, u: Tensor, s: Tensor, vh: Tensor, change: Tensor, adjoint: bool
) -> Tensor:
    unit, _ = Point(a, u, s, vh).normalised()
    q = double(kernels.compose(u, None, vh))

    def turned_by(matrix: Tensor) -> Tensor:
        return double(unitary.derivative_kernel(*unit, matrix.to(a.dtype)))

    if adjoint:
        g = hermitian_part(double(change))
        found = q @ g + turned_by(unit.a @ g)
    else:
        found = hermitian_part(q.mH @ double(change) + turned_by(change).mH @ unit.a)
    return found.to(a.dtype).contiguous()


def _size(matrix: Tensor) -> Tensor:
    return matrix.detach().abs().sum((-2, -1), keepdim=True)


def _second_derivative(kept: Any, given: Tensor, da: Tensor, adjoint: bool) -> Tensor:
    """How the derivative along `given`, or its adjoint, changes with A along `da`."""
    unit, norm = Point(*kept).normalised()
    unit, change, moved = unit.widened(), double(given), double(da)
    # Either change may take the norm. This one stays in range if the result is.
    is_first = (_size(change) > _size(moved)) == (norm > 1)
    change, moved = change / norm.where(is_first, 1), moved / norm.where(~is_first, 1)
    dq = unitary.derivative(*unit, moved)
    if adjoint:
        g = hermitian_part(change)
        bent = unitary.second_at_unit(unit, unit.a @ g, moved)
        found = dq @ g + unitary.derivative(*unit, moved @ g) + bent
    else:
        bent = unitary.second_at_unit(unit, change, moved)
        turned = unitary.derivative(*unit, change)
        found = hermitian_part(dq.mH @ change + turned.mH @ moved + bent.mH @ unit.a)
    return found.to(given.dtype)


def empty_for(a: Tensor, adjoint: bool = False) -> Tensor:
    return a.new_empty(a.shape if adjoint else (*a.mT.shape[:-1], a.shape[-1]))


def _derivative_forward(kept: Any, tangents: Any, adjoint: bool) -> Any:
    *point, change = kept
    da, moved = tangents[0], tangents[-1]
    found = ops.total(
        (
            None if da is None else _second_derivative(point, change, da, adjoint),
            None if moved is None else _derivative(*point, moved, adjoint),
        )
    )
    return torch.zeros_like(empty_for(point[0], adjoint)) if found is None else found


def _derivative_backward(kept: Any, cotangents: Any, needed: Any, adjoint: bool) -> Any:
    """The second derivative is symmetric in its two changes of A."""
    (*point, change), (cotangent,) = kept, cotangents
    for_h, da = (change, cotangent) if adjoint else (cotangent, change)
    for_a = _second_derivative(point, for_h, da, True) if needed[0] else None
    for_change = _derivative(*point, cotangent, not adjoint) if needed[-1] else None
    return for_a, None, None, None, for_change


# From a change of A to that of H. The adjoint goes from a cotangent of H to that of A.
_derivative = ops.define(
    "hermitian_derivative(Tensor a, Tensor u, Tensor s, Tensor vh, Tensor change, "
    "bool adjoint) -> Tensor",
    _derivative_kernel,
    lambda a, u, s, vh, change, adjoint: empty_for(a, adjoint),
    ops.Rules(lambda inputs, output: inputs, _derivative_forward, _derivative_backward),
)


def _kernel(a: Tensor, u: Tensor, s: Tensor, vh: Tensor, q: Tensor) -> Tensor:
    return hermitian_part(double(q).mH @ double(a)).to(a.dtype).contiguous()


def _backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    return _derivative(*kept, cotangents[0], True), None, None, None, None


# All but `a` must be constants.
polar_factor = ops.define(
    "hermitian_of_factors(Tensor a, Tensor u, Tensor s, Tensor vh, Tensor q) -> Tensor",
    _kernel,
    lambda a, *others: empty_for(a),
    ops.Rules(
        lambda inputs, h: inputs[:4],
        lambda kept, tangents: _derivative(*kept, tangents[0], False),
        _backward,
    ),
)
