"""Derivatives of every order and mode."""

import functools
import itertools
import math
from fractions import Fraction
from random import Random

import pytest
import torch
from support import FLOAT_TYPES, near_one, reference_cumprod, wide
from torch.autograd import gradcheck, gradgradcheck

import gems

DOUBLES = [torch.float64, torch.complex128]
FORMS = [
    {"exclusive": exclusive, "reverse": reverse}
    for exclusive, reverse in itertools.product([False, True], repeat=2)
]


def gradient(function, x, weights):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, weights)[0]


def check_derivatives(function, x):
    x = x.requires_grad_()
    assert gradcheck(function, x, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, x, check_fwd_over_rev=True, fast_mode=True)


def test_cumprod_at_a_zero(device, ran):
    x = torch.tensor([3.0, 0, 5, 2], device=device, requires_grad=True)
    gems.cumprod(x, 0).sum().backward()
    assert x.grad.tolist() == [1, 48, 0, 0]
    assert ran == ["cumprod", "gradient"]


@pytest.mark.parametrize("dtype", DOUBLES, ids=str)
@pytest.mark.parametrize("form", FORMS, ids=str)
def test_cumprod_against_differences(device, dtype, form):
    x = torch.randn(4, 3, dtype=dtype, device=device)
    x[1, 1] = x[0, 2] = x[2, 2] = 0
    check_derivatives(lambda x: gems.cumprod(x, 0, **form), x)


@pytest.mark.parametrize("dtype", FLOAT_TYPES, ids=str)
@pytest.mark.parametrize(
    ("shape", "dim"), [((5, 192), 1), ((3, 700, 9), 1), ((40_000,), 0)], ids=str
)
def test_cumprod_through_every_strategy(device, dtype, shape, dim):
    """Errors are measured against the sum of the terms' magnitudes."""
    length = shape[dim]
    x = near_one(*shape, dtype=dtype, device=device, spread=length**-0.5)
    weights = torch.randn_like(x) / length
    info = torch.finfo(dtype)
    allowed = info.eps * (length if dtype in DOUBLES else 2)
    for form in FORMS:

        def reference(x, form=form):
            return reference_cumprod(x, dim, **form)

        ours = gradient(lambda x, form=form: gems.cumprod(x, dim, **form), x, weights)
        exact = gradient(reference, wide(x), wide(weights))
        size = gradient(reference, wide(x).abs(), wide(weights).abs())
        assert ours.dtype == dtype
        assert ((wide(ours) - exact).abs() <= allowed * (size + info.tiny)).all()


@pytest.mark.parametrize(
    ("dtype", "most"), [(torch.float32, 120), (torch.float64, 1000)]
)
@pytest.mark.parametrize("reverse", [False, True])
def test_cumprod_out_of_range_and_back(device, dtype, most, reverse):
    """Against exact rationals. No term is negative, so none cancels."""
    info = torch.finfo(dtype)
    up, down, count = 1.5 * 2.0**most, 2.0**-most, 20
    lines = [
        [down] * count + [up] * count,
        [up] * count + [down] * count,
        [0.0] + [up] * (2 * count - 1),
        [up] * count + [0.0] + [up] * (count - 1),
        [info.tiny * info.eps, up] * count,
    ]
    for line, weights in itertools.product(lines, ([0] * 39 + [1], [down] * 40)):
        x, g = list(map(Fraction, line)), list(map(Fraction, weights))
        tails = [g[-1]]
        for i in reversed(range(len(x) - 1)):
            tails.insert(0, g[i] + x[i + 1] * tails[0])
        exact = [math.prod(x[:i]) * tail for i, tail in enumerate(tails)]
        exact = [float(e) if e <= info.max else math.inf for e in exact]
        step = -1 if reverse else 1
        x, g, exact = (
            torch.tensor(values[::step], dtype=dtype, device=device)
            for values in (line, weights, exact)
        )
        ours = gradient(lambda x: gems.cumprod(x, 0, reverse=reverse), x, g)
        allowed = 16 * info.eps
        torch.testing.assert_close(ours, exact, rtol=allowed, atol=allowed * info.tiny)


def exact_series(line, directions, exclusive):
    """The derivative of each product along all the directions, in rationals."""
    series, found = {(): Fraction(1)}, []
    for x, *steps in zip(line, *directions, strict=True):
        found.append(series.get(tuple(range(len(directions))), 0))
        before, series = series, {key: c * Fraction(x) for key, c in series.items()}
        for (key, c), (index, step) in itertools.product(
            before.items(), enumerate(steps)
        ):
            if index not in key:
                longer = tuple(sorted((*key, index)))
                series[longer] = series.get(longer, 0) + c * Fraction(step)
    found.append(series.get(tuple(range(len(directions))), 0))
    return found[:-1] if exclusive else found[1:]


@pytest.mark.parametrize(
    ("dtype", "most"), [(torch.float32, 120), (torch.float64, 1000)]
)
@pytest.mark.parametrize("form", FORMS, ids=str)
def test_higher_derivatives_out_of_range_and_back(device, dtype, most, form):
    """Against exact rationals. No term is negative, so none cancels."""
    info, step, chance = torch.finfo(dtype), -1 if form["reverse"] else 1, Random(0)

    def line():
        sizes = [0, 1, 1, *[2.0**most, 2.0**-most] * 3, info.tiny / 64]
        return [chance.choice(sizes) * chance.choice([1, 1.25, 1.5]) for _ in range(9)]

    def tensor(values):
        rounded = [float(v) if v <= info.max else math.inf for v in values[::step]]
        return torch.tensor(rounded, dtype=dtype, device=device)

    def check(found, exact):
        allowed = 16 * info.eps
        close = {"rtol": allowed, "atol": allowed * info.tiny}
        torch.testing.assert_close(found, tensor(exact), **close)

    def along(function, direction):
        return lambda x: torch.func.jvp(function, (x,), (tensor(direction),))[1]

    def scan(x):
        return gems.cumprod(x, 0, **form)

    for _ in range(12):
        x, s, t, g = line(), line(), line(), line()
        series = functools.partial(exact_series, x, exclusive=form["exclusive"])
        check(along(scan, t)(tensor(x)), series([t]))
        check(along(along(scan, t), s)(tensor(x)), series([s, t]))
        units = [[int(i == j) for j in range(9)] for i in range(9)]
        hessian = [
            sum(Fraction(w) * y for w, y in zip(g, series([t, unit]), strict=True))
            for unit in units
        ]
        check(gradient(along(scan, t), tensor(x), tensor(g)), hessian)

        def pull(x, g=g):
            return torch.func.vjp(scan, x)[1](tensor(g))[0]

        check(along(pull, t)(tensor(x)), hessian)
        check(gradient(pull, tensor(x), tensor(t)), hessian)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.complex64], ids=str)
def test_the_tangent_of_a_long_line(device, dtype):
    x = near_one(3000, 2, dtype=dtype, device=device, spread=0.02)
    x[2000, 0] = 0
    found = torch.func.jvp(lambda x: gems.cumprod(x, 0), (x,), (x.abs().to(dtype),))[1]
    exact = torch.func.jvp(
        lambda x: x.cumprod(0), (wide(x),), (wide(x.abs().to(dtype)),)
    )[1]
    torch.testing.assert_close(wide(found), exact, rtol=torch.finfo(dtype).eps, atol=0)


def test_tangents_at_values_that_are_not_finite(device):
    def of(x, direction):
        x, direction = (torch.tensor(t, device=device).float() for t in (x, direction))
        return torch.func.jvp(lambda x: gems.cumprod(x, 0), (x,), (direction,))[1]

    assert of([2, math.inf, 3], [0, 1, 0]).tolist() == [0, 2, 6]
    assert of([2, math.inf, 3], [1, 0, 0]).tolist() == [1, math.inf, math.inf]
    assert of([2, math.nan, 3], [1, 1, 1]).isnan().tolist() == [False, True, True]
    assert of([2, 3, 4], [1, math.nan, 1]).isnan().tolist() == [False, True, True]


def test_cumprod_of_values_that_are_not_finite(device):
    def of(x, weights):
        x, weights = (torch.tensor(t, device=device).float() for t in (x, weights))
        return gradient(lambda x: gems.cumprod(x, 0), x, weights)

    assert of([2, math.inf], [1, 1]).tolist() == [math.inf, 2]
    assert of([2, math.nan, 3], [1, 1, 1]).isnan().tolist() == [True, False, True]
    # The loss doesn't depend on an output whose weight is zero.
    assert of([2, 3, math.nan, math.inf], [1, 1, 0, 0]).tolist() == [4, 2, 0, 0]


def test_cumprod_in_place_cast_scalar_empty_and_views(device):
    z = near_one(2, 3, 4, dtype=torch.complex128, device=device)
    cases = [(z.real, torch.float32), (z.real, z.dtype), (z[0, 0, 0], None)]
    cases += [(x, None) for x in (z.conj(), z.conj().imag, z.mT, z.transpose(0, 1))]
    cases += [(x, None) for x in (z[:0], z[..., :0])]
    for x, dtype in cases:

        def theirs(x, dtype=dtype):
            return torch.cumprod(x.to(dtype), -1)

        weights = torch.randn_like(theirs(x)).conj()
        ours = gradient(lambda x, d=dtype: gems.cumprod(x, -1, dtype=d), x, weights)
        tolerance = {"rtol": 1e-5, "atol": 1e-5} if dtype == torch.float32 else {}
        torch.testing.assert_close(ours, gradient(theirs, x, weights), **tolerance)
    check_derivatives(lambda x: gems.cumprod_(x * 2, 1), z[0].clone())
    assert not gems.cumprod(z.real.requires_grad_(), 0, dtype=torch.int32).requires_grad


@pytest.mark.parametrize("dtype", DOUBLES, ids=str)
@pytest.mark.parametrize("shape", [(3, 3), (2, 4, 2), (2, 4)], ids=str)
def test_svd_against_differences(device, dtype, shape):
    def invariants(a):
        u, s, vh = gems.linalg.svd(a, full_matrices=False)
        return u.abs(), s, vh.abs(), u @ vh

    check_derivatives(invariants, torch.randn(shape, dtype=dtype, device=device))


@pytest.mark.parametrize("dtype", DOUBLES, ids=str)
def test_the_other_forms_of_svd(device, dtype):
    def invariants(a):
        u, _, v = gems.svd(a, some=False)
        values = gems.linalg.svdvals(a) + gems.svd(a, compute_uv=False).S
        return u[:, :2] @ v.mH, values, gems.linalg.svd_ex(a).S

    check_derivatives(invariants, torch.randn(3, 2, dtype=dtype, device=device))


def test_equal_singular_values_have_a_gradient(device):
    eye = torch.eye(3, device=device)
    ours = gradient(lambda a: gems.svd(a).S, eye, eye.diagonal())
    torch.testing.assert_close(ours, eye)


def test_svd_of_half_precision(device):
    a = torch.randn(5, 3, device=device).bfloat16()
    ours = gradient(gems.linalg.svdvals, a, a.new_ones(3))
    exact = gradient(torch.linalg.svdvals, a.float(), a.new_ones(3).float())
    torch.testing.assert_close(ours, exact.bfloat16(), rtol=0, atol=2**-6)
