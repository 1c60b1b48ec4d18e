"""The derivatives of cumprod of any order, without division or loss of range.

The derivative along the directions t₁ … tᵣ is the coefficient of ε₁ ⋯ εᵣ in the
products of x + Σ εₗtₗ. By the product rule the coefficient cₛ of each subset S of the
directions obeys

    cₛ[i + 1] = x[i] · cₛ[i] + Σ tₗ[i] · c of (S without l)[i],    summed over l in S,

which is a linear recurrence. With `terms`, the derivatives are those of a linear
recurrence in its factors, and only the coefficient of the empty set differs. Everything
here works on tensors that have memory. The directions are stacked in a last dimension.
"""

import functools

import torch
from torch import Tensor

from gems._torch import kernels
from gems._torch.scaled import Scaled, double, scale


def _lines(tensor: Tensor, dim: int, reverse: bool) -> Tensor:
    """Makes the scan a forward one along the last dimension."""
    return double(tensor.flip(dim) if reverse else tensor).movedim(dim, -1)


def _unlines(lines: Scaled, like: Tensor, dim: int, reverse: bool) -> Tensor:
    values = lines.over().movedim(-1, dim)
    return like.new_empty(like.shape).copy_(values.flip(dim) if reverse else values)


def _delay(tensor: Tensor) -> Tensor:
    return torch.nn.functional.pad(tensor, (1, -1))


def _term(left: Scaled, right: Scaled) -> Scaled:
    """A product in which a zero beats NaN and Inf, as in the gradient's kernel."""
    mantissa, exponent = left.times(right)
    is_absent = (left.mantissa == 0) | (right.mantissa == 0)
    return Scaled(mantissa.masked_fill(is_absent, 0), exponent)


def _prefix(x: Tensor) -> Scaled:
    return Scaled.of(*kernels.cumprod_split(x, x.ndim - 1, True, False))


def _solve(x: Tensor, b: Scaled) -> Scaled:
    """r[i] = b[i] + x[i − 1] · r[i − 1].

    The kernel takes b and gives r as plain numbers, so each r[i] is scaled by the
    exponent of its largest term. That is a running maximum, which a zero restarts.
    """
    is_zero = x == 0
    growth = _prefix(torch.where(is_zero | ~x.isfinite(), 1, x)).exponent
    terms = b.exponent - growth
    low, high = terms.aminmax(dim=-1, keepdim=True)
    restarts, span = _delay(is_zero.cumsum(-1)), high - low + 1
    lift = restarts * span
    largest = (torch.where(b.mantissa == 0, low, terms) + lift).cummax(-1).values
    exponent = growth + largest - lift

    factors = scale(x, exponent - exponent.roll(-1, -1))
    # A NaN that no term has met must not show.
    factors = factors.masked_fill((b.mantissa != 0).cumsum(-1) == 0, 0)
    r = kernels.linear_recurrence(
        _delay(factors), b.over(exponent), None, x.ndim - 1, False
    )
    # `lift` can overflow only on a line of some 10⁸ zeros and extreme values.
    is_lost = restarts[..., -1:] * span.double() >= 2.0**62
    return Scaled.of(r.masked_fill(is_lost, torch.nan), exponent)


def _before(x: Tensor, terms: Tensor | None) -> Scaled:
    """The product, or the recurrence's value, before each element."""
    return _prefix(x) if terms is None else _solve(x, Scaled.of(_delay(terms)))


def _coefficients(x: Tensor, directions: list[Tensor], first: Scaled) -> list[Scaled]:
    """Every cₛ from that of the empty set. The bits of an index are its set."""
    steps, found = list(map(Scaled.of, directions)), [first]
    for subset in range(1, 1 << len(steps)):
        terms = (
            _term(step, found[subset ^ (1 << bit)])
            for bit, step in enumerate(steps)
            if subset >> bit & 1
        )
        b = functools.reduce(Scaled.plus, terms)
        found.append(_solve(x, Scaled(*map(_delay, b))))
    return found


def tangent(
    x: Tensor,
    terms: Tensor | None,
    directions: Tensor | None,
    dim: int,
    exclusive: bool,
    reverse: bool,
) -> Tensor:
    if x.numel() == 0:
        return x.new_empty(x.shape)
    if directions is None:
        assert terms is not None
        return kernels.linear_recurrence(x, terms, None, dim, reverse)

    def extend(tensor: Tensor) -> Tensor:
        """An inclusive product is the exclusive one of the next element."""
        return torch.nn.functional.pad(_lines(tensor, dim, reverse), (0, 1))

    line, *steps = map(extend, (x, *directions.unbind(-1)))
    first = _before(line, None if terms is None else extend(terms))
    last = _coefficients(line, steps, first)[-1]
    last = Scaled(*(part.narrow(-1, int(not exclusive), x.shape[dim]) for part in last))
    return _unlines(last, x, dim, reverse)


def gradient(
    x: Tensor,
    terms: Tensor | None,
    grad: Tensor,
    directions: Tensor | None,
    dim: int,
    exclusive: bool,
    reverse: bool,
) -> Tensor:
    """The gradient in `x` of the tangent's inner product with `grad`.

    Element i is the product before it times the tail, grad[i] + x[i + 1] · tail[i + 1].
    """
    if directions is None or x.numel() == 0:
        if terms is None:
            return kernels.cumprod_backward(x, grad, dim, exclusive, reverse)
        none = x.narrow(dim, 0, 0)
        return kernels.linear_recurrence_backward(x, terms, none, grad, dim, reverse)[0]
    line, *steps = (
        _lines(one, dim, reverse).conj() for one in (x, *directions.unbind(-1))
    )
    if terms is not None:
        terms = _lines(terms, dim, reverse).conj()
    before = _coefficients(line, steps, _before(line, terms))

    weights = _lines(grad, dim, not reverse)
    line, steps = line.flip(-1), [step.flip(-1) for step in steps]
    first = _solve(line, Scaled.of(_delay(weights) if exclusive else weights))
    tails = _coefficients(line, steps, first)
    parts = (
        _term(head, Scaled(*(part.flip(-1) for part in tail)))
        for head, tail in zip(before, reversed(tails), strict=True)
    )
    return _unlines(functools.reduce(Scaled.plus, parts), x, dim, reverse)
