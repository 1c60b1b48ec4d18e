"""Keeps derivatives that don't exist from passing for numbers.

Inside the rules of the SVD, a triplet that has no derivative gets a finite stand-in,
so that it adds an exact zero wherever it is unused. A fence is the identity, and
stands where such elements enter or leave the rules. Any derivative that leaves
through it is NaN, and so is one that enters and is not zero.
"""

from typing import Any

import torch
from torch import Tensor

from gems._torch import ops


def spoil(tensor: Tensor, mask: Tensor) -> Tensor:
    """NaN under the mask. It adds, so that the derivatives pass unchanged."""
    return tensor + torch.where(mask, torch.nan, 0.0).to(tensor.dtype)


def _cross(change: Tensor, mask: Tensor, leaves: bool) -> Tensor:
    return fence(spoil(change, mask if leaves else mask & (change != 0)), mask, leaves)


def _forward(kept: Any, tangents: Any, leaves: bool) -> Tensor:
    return _cross(tangents[0], kept[0], leaves)


def _backward(kept: Any, cotangents: Any, needed: Any, leaves: bool) -> Any:
    return _cross(cotangents[0], kept[0], not leaves), None


def _copy(x: Tensor, *others: Any) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


_fence = ops.define(
    "fence(Tensor x, Tensor mask, bool leaves) -> Tensor",
    _copy,
    _copy,
    ops.Rules(lambda inputs, output: inputs[1:], _forward, _backward),
)


def fence(x: Tensor, mask: Tensor, leaves: bool) -> Tensor:
    """`mask` has the rank of `x`, and `leaves` says which way `x` itself goes."""
    return _fence(x, mask, leaves)
