"""The operators of a cumprod of segments, and of its backward pass.

In all of them `x` has at least one dimension, and a `scan` is the dimension,
`exclusive` and `reverse`. Under vmap, `offsets` has the first dimensions of `x` before
its own, each perhaps of size 1. Tangents and higher derivatives are those of the linear
recurrence that has the factor 0 where a segment starts.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gems._torch import cumprod, kernels, ops
from gems._torch.fence import spoil


def _each_batch(
    kernel: Callable[..., Tensor], tensors: list[Tensor], offsets: Tensor, dim: int
) -> Tensor:
    """Calls `kernel(*tensors, offsets, dim)` once for each row of `offsets`."""
    if offsets.shape[:-1].numel() == 1:
        return kernel(*tensors, offsets.flatten(), dim)
    rows = offsets.expand(len(tensors[0]), *offsets.shape[1:])
    return torch.stack(
        [
            _each_batch(kernel, parts, row, dim - 1)
            for *parts, row in zip(*tensors, rows, strict=True)
        ]
    )


def _run(
    x: Tensor, offsets: Tensor, dim: int, dtype: Any, exclusive: bool, reverse: bool
) -> Tensor:
    def kernel(x: Tensor, offsets: Tensor, dim: int) -> Tensor:
        return kernels.cumprod(x, dim, dtype, exclusive, reverse, None, offsets)

    if x.numel() == 0:
        return x.new_empty(x.shape, dtype=dtype)
    return _each_batch(kernel, [x], offsets, dim)


def _run_backward(
    x: Tensor, grad: Tensor, offsets: Tensor, dim: int, exclusive: bool, reverse: bool
) -> Tensor:
    def kernel(x: Tensor, grad: Tensor, offsets: Tensor, dim: int) -> Tensor:
        return kernels.segments_backward(x, grad, offsets, dim, exclusive, reverse)

    if x.numel() == 0:
        return x.new_empty(x.shape)
    return _each_batch(kernel, [x, grad], offsets, dim)


class _Recurrence:
    """The factors `a` and terms `b` whose linear recurrence is the cumprod of segments.

    A factor of 0 doesn't stop NaN or Inf, so a 1 stands in for those.
    """

    def __init__(
        self, x: Tensor, offsets: Tensor, dim: int, exclusive: bool, reverse: bool
    ) -> None:
        self.offsets, self.dim, self.exclusive = offsets, dim, exclusive
        self.reverse, self.scan = reverse, (dim, False, reverse)
        length, batch = x.shape[dim], offsets.shape[:-1]
        bounds = offsets.new_zeros((*batch, length + 1), dtype=torch.bool)
        bounds = bounds.scatter(-1, offsets.long().clamp(0, length), True)
        before, after = (1,) * (dim - len(batch)), (1,) * (x.ndim - dim - 1)
        starts = bounds.narrow(-1, int(reverse), length)
        self.starts = starts.reshape(*batch, *before, length, *after)
        self.is_finite = x.isfinite()
        x = x.masked_fill(~self.is_finite, 1)
        self.a = self.factors(x)
        self.b = self.terms(torch.ones_like(x) if exclusive else x)

    def shift(self, x: Tensor, by: int) -> Tensor:
        """An exclusive product takes each factor one step later."""
        return x.roll(-by if self.reverse else by, self.dim) if self.exclusive else x

    def factors(self, x: Tensor) -> Tensor:
        return self.shift(x, 1).masked_fill(self.starts, 0)

    def terms(self, x: Tensor) -> Tensor:
        return x.masked_fill(~self.starts, 0)

    def spoil(self, derivative: Tensor, exclusive: bool, reverse: bool) -> Tensor:
        """NaN where this scan meets a stand-in, and everywhere for wrong offsets.

        It multiplies, so that further derivatives are NaN too.
        """
        is_sound = _segmented(
            self.is_finite, self.offsets, self.dim, torch.bool, exclusive, reverse
        )
        return derivative * spoil(derivative.new_ones(()), ~is_sound)

    def tangent(self, dx: Tensor) -> Tensor:
        steps = self.factors(dx)[..., None]
        change = cumprod.tangent(self.a, self.b, steps, *self.scan)
        if not self.exclusive:
            change = change + cumprod.tangent(self.a, self.terms(dx), None, *self.scan)
        return self.spoil(change, self.exclusive, self.reverse)

    def curvature(self, grad: Tensor, dx: Tensor) -> Tensor:
        """The gradient in `x` of the tangent's inner product with `grad`."""
        a, steps = self.a, self.factors(dx)[..., None]
        found = cumprod.gradient(a, self.b, grad, steps, *self.scan)
        if self.exclusive:
            found = self.shift(found.masked_fill(self.starts, 0), -1)
        else:
            found = found + cumprod.gradient(a, self.terms(dx), grad, None, *self.scan)
            for_terms = cumprod.adjoint(a, grad, steps, *self.scan)
            found = torch.where(self.starts, for_terms, found)
        return self.spoil(self.spoil(found, False, False), False, True)


def _forward(kept: Any, tangents: Any, dim: int, _: Any, *flags: bool) -> Tensor:
    x, offsets = kept
    return _Recurrence(x, offsets, dim, *flags).tangent(tangents[0])


def _backward(
    kept: Any, cotangents: Any, needed: Any, dim: int, _: Any, *flags: bool
) -> Any:
    x, offsets = kept
    return _gradient(x, cotangents[0], offsets, dim, *flags), None


def _gradient_forward(kept: Any, tangents: Any, *scan: Any) -> Any:
    (x, grad, offsets), (dx, dgrad, _) = kept, tangents
    parts = [] if dgrad is None else [_gradient(x, dgrad, offsets, *scan)]
    if dx is not None:
        parts.append(_Recurrence(x, offsets, *scan).curvature(grad, dx))
    return ops.total(parts)


def _gradient_backward(kept: Any, cotangents: Any, needed: Any, *scan: Any) -> Any:
    (x, grad, offsets), (outer,) = kept, cotangents
    form = _Recurrence(x, offsets, *scan)
    return (
        form.curvature(grad, outer) if needed[0] else None,
        form.tangent(outer) if needed[1] else None,
        None,
    )


_segmented = ops.define(
    "segmented_cumprod(Tensor x, Tensor offsets, int dim, ScalarType dtype,"
    " bool exclusive, bool reverse) -> Tensor",
    _run,
    lambda x, offsets, dim, dtype, *flags: x.new_empty(x.shape, dtype=dtype),
    ops.Rules(lambda inputs, output: inputs, _forward, _backward),
)
_gradient = ops.define(
    "segmented_cumprod_backward(Tensor x, Tensor grad, Tensor offsets, int dim,"
    " bool exclusive, bool reverse) -> Tensor",
    _run_backward,
    lambda x, *others: x.new_empty(x.shape),
    ops.Rules(lambda inputs, output: inputs, _gradient_forward, _gradient_backward),
)


def segmented_cumprod(
    x: Tensor, offsets: Tensor, dim: int, dtype: Any, exclusive: bool, reverse: bool
) -> Tensor:
    if x.ndim == 0:
        return segmented_cumprod(x[None], offsets, 0, dtype, exclusive, reverse)[0]
    return _segmented(cumprod.cast(x, dtype), offsets, dim, dtype, exclusive, reverse)
