"""The operators of a linear recurrence and of its backward pass.

In all of them `a` and `b` have one shape of at least one dimension. `initial` has
that shape too, but one element along `dim`, or none. Higher derivatives, and tangents
in `a`, are those of gems._torch.cumprod.
"""

from typing import Any

import torch
from torch import Tensor

from gems._torch import cumprod, kernels, ops


def _join(first: Tensor, rest: Tensor, dim: int, reverse: bool) -> Tensor:
    """An initial value is the term of one more step."""
    return torch.cat((rest, first) if reverse else (first, rest), dim)


def _part(
    joined: Tensor, first: Tensor, dim: int, reverse: bool
) -> tuple[Tensor, Tensor]:
    """Undoes `_join`."""
    count = first.shape[dim]
    length = joined.shape[dim] - count
    return (
        joined.narrow(dim, length if reverse else 0, count),
        joined.narrow(dim, 0 if reverse else count, length),
    )


def _forward(kept: Any, tangents: Any, *scan: Any) -> Any:
    (a, b, initial), (da, db, dinitial), (dim, reverse) = kept, tangents, scan
    zeros, terms = torch.zeros_like(initial), []
    if da is not None:
        x, steps = _join(zeros, a, *scan), _join(zeros, da, *scan)[..., None]
        joined = cumprod.tangent(
            x, _join(initial, b, *scan), steps, dim, False, reverse
        )
        terms.append(_part(joined, initial, *scan)[1])
    if db is not None or dinitial is not None:
        db = torch.zeros_like(b) if db is None else db
        terms.append(_recurrence(a, db, zeros if dinitial is None else dinitial, *scan))
    return ops.total(terms)


def _backward(kept: Any, cotangents: Any, needed: Any, *scan: Any) -> Any:
    found = _gradients(*kept, *cotangents, *scan)
    return [one if wanted else None for one, wanted in zip(found, needed, strict=True)]


def _differentiable_gradients(
    a: Tensor, b: Tensor, initial: Tensor, grad: Tensor, *scan: Any
) -> tuple[Tensor, Tensor, Tensor]:
    (dim, reverse), zeros = scan, torch.zeros_like(initial)
    x, grad = _join(zeros, a, *scan), _join(zeros, grad, *scan)
    for_x = cumprod.gradient(
        x, _join(initial, b, *scan), grad, None, dim, False, reverse
    )
    for_terms = cumprod.adjoint(x, grad, None, dim, False, reverse)
    for_initial, for_b = _part(for_terms, initial, *scan)
    return _part(for_x, initial, *scan)[1], for_b, for_initial


def _run(a: Tensor, b: Tensor, initial: Tensor, dim: int, reverse: bool) -> Tensor:
    first = initial.squeeze(dim) if initial.shape[dim] else None
    return kernels.linear_recurrence(a, b, first, dim, reverse)


_recurrence = ops.define(
    "linear_recurrence(Tensor a, Tensor b, Tensor initial, int dim, bool reverse)"
    " -> Tensor",
    _run,
    lambda a, b, *others: b.new_empty(b.shape),
    ops.Rules(lambda inputs, output: inputs, _forward, _backward),
)
_gradients = ops.define(
    "linear_recurrence_backward(Tensor a, Tensor b, Tensor initial, Tensor grad,"
    " int dim, bool reverse) -> (Tensor, Tensor, Tensor)",
    kernels.linear_recurrence_backward,
    lambda *arguments: tuple(one.new_empty(one.shape) for one in arguments[:3]),
    _differentiable_gradients,
)


def linear_recurrence(
    a: Tensor, b: Tensor, initial: Tensor | None, dim: int, reverse: bool
) -> Tensor:
    """`a` and `initial` are as the public function takes them."""
    if b.ndim == 0:
        return linear_recurrence(a, b[None], initial, 0, reverse)[0]
    before, after = b.shape[:dim], b.shape[dim + 1 :]
    if initial is None:
        initial = b.new_empty((*before, 0, *after))
    else:
        initial = initial.expand((*before, *after)).unsqueeze(dim)
    return _recurrence(a.expand(b.shape), b, initial, dim, reverse)
