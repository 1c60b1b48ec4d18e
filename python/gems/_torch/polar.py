"""Polar factors and nearest rotations, with derivatives of any order.

For a tall or square A = Q H, write D(E) for the change of Q with a change E of A. A
kernel applies D from the factors of an SVD, whose own derivatives nothing needs. Q is
the gradient of tr H, so D is its own adjoint and every higher derivative is symmetric.
"""

from typing import Any

import torch
from torch import Tensor

from gems._torch import kernels, ops
from gems._torch.scaled import double
from gems._torch.svd import constant_factors


def _hermitian_part(x: Tensor) -> Tensor:
    return x * 0.5 + x.mH * 0.5


def _second_derivative(kept: Any, first: Tensor, second: Tensor) -> Tensor:
    """With X and Y the changes of Q, and M the Hermitian part of Xᴴ Y, this is
    D(Q M H − X dH − Y dH) − Q M, as differentiating A = Q H twice shows.
    """
    wide = *map(double, kept[:5]), kept[5]
    is_wide = first.shape[-2] < first.shape[-1]

    def turn(matrix: Tensor) -> Tensor:
        return matrix.mT if is_wide else matrix

    x, y = (turn(double(_derivative(*kept, one))) for one in (first, second))
    a, q, for_x, for_y = (turn(double(one)) for one in (*wide[:2], first, second))
    inward = q @ _hermitian_part(x.mH @ y)
    along = (
        inward @ (q.mH @ a)
        - x @ (y.mH @ a + q.mH @ for_y)
        - y @ (x.mH @ a + q.mH @ for_x)
    )
    return (_derivative(*wide, turn(along)) - turn(inward)).to(first.dtype)


def _derivative_forward(kept: Any, tangents: Any) -> Any:
    *point, change = kept
    da, moved = tangents[0], tangents[-1]
    found = ops.total(
        (
            None if da is None else _second_derivative(point, change, da),
            None if moved is None else _derivative(*point, moved),
        )
    )
    return torch.zeros_like(change) if found is None else found


def _derivative_backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    *point, change = kept
    for_a = _second_derivative(point, change, *cotangents) if needed[0] else None
    for_change = _derivative(*point, *cotangents) if needed[-1] else None
    return for_a, *(None for _ in point[1:]), for_change


def _derivative_kernel(a: Tensor, q: Tensor, *others: Any) -> Tensor:
    u, s, vh, signs, change = others
    return kernels.compose_derivative(u, s, vh, None, None, signs, change)


# The whole dependence on A goes through `a`. The rules read `q`, as its function.
_derivative = ops.define(
    "polar_derivative(Tensor a, Tensor q, Tensor u, Tensor s, Tensor vh, "
    "Tensor? signs, Tensor change) -> Tensor",
    _derivative_kernel,
    lambda a, *others: a.new_empty(a.shape),
    ops.Rules(lambda inputs, output: inputs, _derivative_forward, _derivative_backward),
)


def _backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    return _derivative(*kept, cotangents[0]), None, None, None


def _info_like(a: Tensor) -> Tensor:
    return a.new_empty(a.shape[:-2], dtype=torch.int32)


_unitary = ops.define(
    "polar_of_factors(Tensor a, Tensor u, Tensor s, Tensor vh) -> Tensor",
    lambda a, u, s, vh: kernels.compose(u, None, vh),
    lambda a, *factors: a.new_empty(a.shape),
    ops.Rules(
        lambda inputs, q: (inputs[0], q, *inputs[1:], None),
        lambda kept, tangents: _derivative(*kept, tangents[0]),
        _backward,
    ),
)

# Also gives each det(U Vᴴ).
_rotation = ops.define(
    "rotation_of_factors(Tensor a, Tensor u, Tensor s, Tensor vh) -> (Tensor, Tensor)",
    lambda a, u, s, vh: kernels.compose_rotation(u, vh),
    lambda a, *factors: (a.new_empty(a.shape), _info_like(a)),
    ops.Rules(
        lambda inputs, outputs: (inputs[0], outputs[0], *inputs[1:], outputs[1]),
        lambda kept, tangents: (_derivative(*kept, tangents[0]), None),
        _backward,
    ),
)


def _record_polar(a: Tensor, check: bool) -> tuple[Tensor, Tensor]:
    wide, *factors = constant_factors(a, check)
    q = _unitary(wide, *factors)
    h = _hermitian_part(double(q).mH @ double(wide))
    return q.to(a.dtype), h.to(a.dtype).contiguous()


def _record_rotation(a: Tensor, check: bool) -> Tensor:
    return _rotation(*constant_factors(a, check))[0].to(a.dtype)


polar = ops.define(
    "polar(Tensor a, bool check) -> (Tensor, Tensor)",
    kernels.polar,
    lambda a, check: (
        a.new_empty(a.shape),
        a.new_empty((*a.mT.shape[:-1], a.shape[-1])),
    ),
    _record_polar,
)

nearest_rotation = ops.define(
    "nearest_rotation(Tensor a, bool check) -> Tensor",
    kernels.nearest_rotation,
    lambda a, check: a.new_empty(a.shape),
    _record_rotation,
)
