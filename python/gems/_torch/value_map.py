"""U f(S) Vᴴ, with first derivatives in A and in whatever else f depends on."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gems import _requests
from gems._torch import kernels, ops
from gems._torch.resolvent import dots
from gems._torch.scaled import double
from gems._torch.svd import constant_factors


def _without_derivative(result: Tensor, kept: Any) -> Tensor:
    """`result`, with the derivative NaN in A and in f, since that would take f″."""
    a, _, _, _, values, slopes = kept
    changes = [
        torch.real(one - one.detach()).nan_to_num(0) for one in (a, values, slopes)
    ]
    zero = changes[0].sum((-2, -1)) + (changes[1] + changes[2]).sum(-1)
    # The root of |x| has the derivative 0 / 0 at 0.
    one = (1 + zero.abs().sqrt()).to(result.dtype)
    return result * one.view(*one.shape, *[1] * (result.ndim - one.ndim))


def _linear_backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    return *(None for _ in kept), _derivative(*kept, *cotangents)


# It is linear in `change`, and its own adjoint. The others must be constants.
_derivative: Callable[..., Any] = ops.define(
    "value_map_derivative(Tensor u, Tensor s, Tensor vh, Tensor values, "
    "Tensor slopes, Tensor change) -> Tensor",
    lambda *tensors: kernels.compose_derivative(*tensors[:5], None, tensors[5]),
    lambda *tensors: tensors[5].new_empty(tensors[5].shape),
    ops.Rules(
        lambda inputs, output: inputs[:5],
        lambda kept, tangents: _derivative(*kept, tangents[5]),
        _linear_backward,
    ),
)


def _through_matrix(kept: Any, change: Tensor) -> Tensor:
    return _derivative(*(one.detach() for one in kept[1:]), change)


def _forward(kept: Any, tangents: Any) -> Tensor:
    (a, u, _, vh, *_), da, moved = kept, tangents[0], tangents[4]
    terms = [torch.zeros_like(a) if da is None else _through_matrix(kept, da)]
    if moved is not None:
        terms.append(((double(u) * moved.unsqueeze(-2)) @ double(vh)).to(a.dtype))
    return _without_derivative(sum(terms[1:], terms[0]), kept)


def _backward(kept: Any, cotangents: Any, needed: Any) -> Any:
    (_, u, _, vh, *_), (cotangent,) = kept, cotangents
    for_a = _through_matrix(kept, cotangent) if needed[0] else None
    for_values = None
    if needed[4]:
        moved = double(cotangent) @ double(vh).mH
        for_values = torch.real(dots(double(u), moved)).squeeze(-2)
    if ops.may_be_differentiated():
        for_a, for_values = (
            None if one is None else _without_derivative(one, kept)
            for one in (for_a, for_values)
        )
    return for_a, None, None, None, for_values, None


# `values` and `slopes` are f and f′ at a constant S.
_compose = ops.define(
    "value_map(Tensor a, Tensor u, Tensor s, Tensor vh, Tensor values, Tensor slopes)"
    " -> Tensor",
    lambda a, u, s, vh, values, slopes: kernels.compose(u, values.to(s.dtype), vh),
    lambda a, *others: a.new_empty(a.shape),
    ops.Rules(lambda inputs, output: inputs, _forward, _backward),
)


def map_singular_values(
    a: Tensor, f: Callable[[Tensor], Tensor], check: bool
) -> Tensor:
    wide, u, s, vh = constant_factors(a, check)

    def apply(points: Tensor) -> tuple[Tensor, Tensor]:
        # A copy, since f may work in place.
        values = f(points.clone())
        is_real = isinstance(values, Tensor) and not values.is_complex()
        _requests.check_mapped(values, points, is_real)
        return double(values).sum(), double(values)

    # A quotient of differences needs f to be far more accurate than S is.
    points = double(s)
    if ops.is_plain(a):
        values = apply(points)[1]
        slopes = values.detach()
    else:
        slopes, values = torch.func.grad(apply, has_aux=True)(points)
    return _compose(wide, u, s, vh, values, slopes).to(a.dtype)
