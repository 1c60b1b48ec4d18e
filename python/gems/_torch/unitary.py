"""The unitary polar factor and the nearest rotation, with derivatives of any order.

For a tall or square A = Q H, write D(E) for the change of Q with a change E of A. A
kernel applies D from the factors of an SVD, whose own derivatives nothing needs. Q is
the gradient of tr H, so D is its own adjoint and every higher derivative is symmetric.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gems._torch import kernels, ops
from gems._torch.scaled import double
from gems._torch.svd_rules import TIE


class Point(NamedTuple):
    """Where a derivative is taken. The whole dependence on A goes through `a`."""

    a: Tensor
    u: Tensor
    s: Tensor
    vh: Tensor
    # Each det(U Vᴴ), for a rotation.
    signs: Tensor | None = None

    def widened(self) -> "Point":
        """In double precision, where D stays NaN if it is in the factors' type."""
        zeros = torch.zeros_like(self.a, dtype=self.u.dtype)
        spoilt = derivative(zeros, *self[1:], zeros).sum((-2, -1), keepdim=True)
        a, u, s, vh = map(double, (self.a, self.u + spoilt, self.s, self.vh))
        return Point(a, u, s, vh, self.signs)

    def normalised(self) -> tuple["Point", Tensor]:
        """The point of A over its norm, which has the same Q, and that norm."""
        limits = torch.finfo(self.s.dtype)
        # An empty matrix has no first value.
        norm = self.s[..., :1].sum(-1, keepdim=True).clamp_min(limits.tiny)
        # Among subnormal numbers these are rounding noise.
        s = self.s.masked_fill(self.s <= TIE * limits.eps * limits.tiny, 0) / norm
        norm = double(norm).unsqueeze(-1)
        return self._replace(a=double(self.a) / norm, s=s), norm


def hermitian_part(x: Tensor) -> Tensor:
    return x * 0.5 + x.mH * 0.5


def second_at_unit(unit: Point, first: Tensor, second: Tensor) -> Tensor:
    """With X and Y the changes of Q, and M the Hermitian part of Xᴴ Y, this is
    D(Q M H − X dH − Y dH) − Q M, as differentiating A = Q H twice shows.

    All must be in double precision, and A of norm 1. Then each term has the size of
    the result, and so stays in range.
    """
    is_wide = first.shape[-2] < first.shape[-1]

    def turn(matrix: Tensor) -> Tensor:
        return matrix.mT if is_wide else matrix

    q = polar_factor(*unit[:4]) if unit.signs is None else rotation(*unit[:4])[0]
    x, y = (turn(derivative(*unit, one)) for one in (first, second))
    a, q, for_x, for_y = map(turn, (unit.a, q, first, second))
    inward = q @ hermitian_part(x.mH @ y)
    along = (
        inward @ (q.mH @ a)
        - x @ (y.mH @ a + q.mH @ for_y)
        - y @ (x.mH @ a + q.mH @ for_x)
    )
    found: Tensor = derivative(*unit, turn(along))
    return found - turn(inward)


def _second_derivative(point: Point, first: Tensor, second: Tensor) -> Tensor:
    unit, norm = point.widened().normalised()
    found = second_at_unit(unit, double(first) / norm, double(second) / norm)
    return found.to(first.dtype)


def _derivative_forward(kept: Any, tangents: Any) -> Any:
    point, change = Point(*kept[:-1]), kept[-1]
    da, moved = tangents[0], tangents[-1]
    found = ops.total(
        (
            None if da is None else _second_derivative(point, change, da),
            None if moved is None else derivative(*point, moved),
        )
    )
    return torch.zeros_like(change) if found is None else found


def _derivative_backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    point, change = Point(*kept[:-1]), kept[-1]
    for_a = _second_derivative(point, change, *cotangents) if needed[0] else None
    for_change = derivative(*point, *cotangents) if needed[-1] else None
    return for_a, *(None for _ in point[1:]), for_change


def derivative_kernel(a: Tensor, *others: Any) -> Tensor:
    u, s, vh, signs, change = others
    return kernels.compose_derivative(u, s, vh, None, None, signs, change)


derivative = ops.define(
    "polar_derivative(Tensor a, Tensor u, Tensor s, Tensor vh, Tensor? signs, "
    "Tensor change) -> Tensor",
    derivative_kernel,
    lambda a, *others: a.new_empty(a.shape),
    ops.Rules(lambda inputs, output: inputs, _derivative_forward, _derivative_backward),
)


def _backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    return derivative(*kept, cotangents[0]), None, None, None


def _info_like(a: Tensor) -> Tensor:
    return a.new_empty(a.shape[:-2], dtype=torch.int32)


polar_factor = ops.define(
    "polar_of_factors(Tensor a, Tensor u, Tensor s, Tensor vh) -> Tensor",
    lambda a, u, s, vh: kernels.compose(u, None, vh),
    lambda a, *factors: a.new_empty(a.shape),
    ops.Rules(
        lambda inputs, q: (*inputs, None),
        lambda kept, tangents: derivative(*kept, tangents[0]),
        _backward,
    ),
)

# Also gives each det(U Vᴴ).
rotation = ops.define(
    "rotation_of_factors(Tensor a, Tensor u, Tensor s, Tensor vh) -> (Tensor, Tensor)",
    lambda a, u, s, vh: kernels.compose_rotation(u, vh),
    lambda a, *factors: (a.new_empty(a.shape), _info_like(a)),
    ops.Rules(
        lambda inputs, outputs: (*inputs, outputs[1]),
        lambda kept, tangents: (derivative(*kept, tangents[0]), None),
        _backward,
    ),
)
