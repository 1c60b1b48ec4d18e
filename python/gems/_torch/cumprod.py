"""The operators of cumprod, whose derivatives of every order are again these.

A tangent or a gradient is linear in each of its directions, and its derivative in
`x` has one more. In all of them `x` has at least one dimension, and a `scan` is the
dimension, `exclusive` and `reverse`.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gems._torch import cumprod_series, kernels, ops


def _stack(directions: Sequence[Tensor]) -> Tensor | None:
    return torch.stack(list(directions), -1) if directions else None


def _unstack(directions: Tensor | None) -> list[Tensor]:
    return [] if directions is None else list(directions.unbind(-1))


def _varied(
    directions: Tensor | None, dx: Tensor | None, changes: Tensor | None
) -> list[Tensor | None]:
    """The directions of each term of the product rule."""
    each = _unstack(directions)
    terms = [] if dx is None else [[*each, dx]]
    for index, change in enumerate(_unstack(changes)):
        terms.append([*each[:index], change, *each[index + 1 :]])
    return list(map(_stack, terms))


def _gradients(
    x: Tensor,
    grad: Tensor,
    directions: Tensor | None,
    fixed: list[Tensor],
    needed: tuple[bool, bool],
    scan: Any,
) -> tuple[Tensor | None, Tensor | None]:
    """In `x` and `directions`, of `grad` times the tangent along those and `fixed`."""

    def along(some: list[Tensor]) -> Tensor:
        return _gradient(x, grad, _stack([*some, *fixed]), *scan)

    each = _unstack(directions)
    indices = range(len(each) if needed[1] else 0)
    for_each = [along(each[:index] + each[index + 1 :]) for index in indices]
    return along(each) if needed[0] else None, _stack(for_each)


def _cumprod_forward(kept: Any, tangents: Any, dim: int, _: Any, *flags: bool) -> Any:
    return _tangent(*kept, _stack(tangents), dim, *flags)


def _cumprod_backward(
    kept: Any, cotangents: Any, needed: Any, dim: int, _: Any, *flags: bool
) -> Any:
    return (_gradient(*kept, *cotangents, None, dim, *flags),)


def _tangent_forward(kept: Any, tangents: Any, *scan: Any) -> Any:
    x, directions = kept
    return ops.total([_tangent(x, t, *scan) for t in _varied(directions, *tangents)])


def _tangent_backward(kept: Any, cotangents: Any, needed: Any, *scan: Any) -> Any:
    x, directions = kept
    return _gradients(x, cotangents[0], directions, [], needed, scan)


def _gradient_forward(kept: Any, tangents: Any, *scan: Any) -> Any:
    (x, grad, directions), (dx, dgrad, changes) = kept, tangents
    terms = [_gradient(x, grad, t, *scan) for t in _varied(directions, dx, changes)]
    if dgrad is not None:
        terms.append(_gradient(x, dgrad, directions, *scan))
    return ops.total(terms)


def _gradient_backward(kept: Any, cotangents: Any, needed: Any, *scan: Any) -> Any:
    (x, grad, directions), (outer,) = kept, cotangents
    for_x, for_directions = _gradients(x, grad, directions, [outer], needed[::2], scan)
    for_grad = None
    if needed[1]:
        for_grad = _tangent(x, _stack([*_unstack(directions), outer]), *scan)
    return for_x, for_grad, for_directions


def _inputs(inputs: Any, output: Tensor) -> Any:
    return inputs


def _like_x(x: Tensor, *others: Any) -> Tensor:
    return x.new_empty(x.shape)


_cumprod = ops.define(
    "cumprod(Tensor x, int dim, ScalarType dtype, bool exclusive, bool reverse)"
    " -> Tensor",
    kernels.cumprod,
    lambda x, dim, dtype, *flags: x.new_empty(x.shape, dtype=dtype),
    ops.Rules(_inputs, _cumprod_forward, _cumprod_backward),
)
_tangent = ops.define(
    "cumprod_tangent(Tensor x, Tensor directions, int dim, bool exclusive,"
    " bool reverse) -> Tensor",
    cumprod_series.tangent,
    _like_x,
    ops.Rules(_inputs, _tangent_forward, _tangent_backward),
)
_gradient = ops.define(
    "cumprod_gradient(Tensor x, Tensor grad, Tensor? directions, int dim,"
    " bool exclusive, bool reverse) -> Tensor",
    cumprod_series.gradient,
    _like_x,
    ops.Rules(_inputs, _gradient_forward, _gradient_backward),
)


def cumprod(x: Tensor, dim: int, dtype: Any, exclusive: bool, reverse: bool) -> Tensor:
    if x.ndim == 0:
        return cumprod(x[None], 0, dtype, exclusive, reverse)[0]
    has_derivative = kernels.is_floating(x.dtype) and kernels.is_floating(dtype)
    x = x.to(dtype) if has_derivative else x.detach()
    return _cumprod(x, dim, dtype, exclusive, reverse)
