"""Polar factors, nearest rotations and functions of the singular values."""

import itertools

import numpy as np
import pytest
import torch
from calculus import (
    backward,
    check_nesting,
    compiled,
    draw,
    dual,
    exported,
    grad,
    jvp,
    pull,
    push,
    spell,
    vmap,
    weigh,
)
from support import FLOAT_TYPES, forbidding_waits, svd_bound, wide

import gems
from gems.linalg import map_singular_values, nearest_rotation, polar

# In a thread, in a block, in padded squares, and with a kernel for each step.
SHAPES = [(2, 2), (3, 3), (1, 1), (9, 4), (4, 9), (40, 18)]
SHAPES += [(7, 13), (16, 16), (21, 18), (9, 32), (70, 66), (600, 24)]


def with_values(rows, *values):
    u, _, vh = torch.linalg.svd(draw(rows, len(values)), full_matrices=False)
    return u * torch.tensor(values, dtype=torch.float64) @ vh


def check_polar(a, q, h):
    allowed = 2 * svd_bound(a.dtype, min(a.shape[-2:]), max(a.shape[-2:]))
    assert q.dtype == h.dtype == a.dtype
    assert torch.equal(h, h.mH)
    a, q, h = map(wide, (a, q, h))
    size = a.norm(dim=(-2, -1))
    assert ((q @ h - a).norm(dim=(-2, -1)) <= allowed * size).all()
    assert (torch.linalg.eigvalsh(h)[..., 0] >= -allowed * size).all()
    q = q.mH if q.shape[-2] < q.shape[-1] else q
    assert (q.mH @ q - torch.eye(q.shape[-1])).abs().max() <= allowed


def exact_rotation(a):
    u, _, vh = torch.linalg.svd(a)
    signs = torch.ones_like(a[..., 0])
    signs[..., -1] = torch.linalg.det(u @ vh).sign()
    return u * signs[..., None, :] @ vh


def exact_map(a, f):
    u, s, vh = torch.linalg.svd(a, full_matrices=False)
    return u * f(s)[..., None, :] @ vh


@pytest.mark.parametrize("dtype", FLOAT_TYPES, ids=str)
@pytest.mark.parametrize("shape", SHAPES[:-1], ids=str)
def test_polar(device, dtype, shape):
    a = torch.randn(1 if shape[0] > 64 else 3, *shape, dtype=dtype, device=device)
    check_polar(a, *polar(a))


@pytest.mark.parametrize("side", [1, 2, 3, 4, 7, 17, 66])
def test_nearest_rotation(device, side):
    a = draw(1 if side > 64 else 6, side, side)
    a = torch.cat((a, a * torch.tensor([-1] + [1] * (side - 1))))
    found = nearest_rotation(a.to(device))
    torch.testing.assert_close(found.cpu(), exact_rotation(a), rtol=0, atol=1e-10)


@pytest.mark.parametrize("side", [3, 5])
def test_any_strides_and_batches(device, side):
    a = torch.randn(2, 4, side, 2 * side, device=device)[:, 1:, :, ::2].mT
    check_polar(a, *polar(a))
    assert torch.equal(nearest_rotation(a), nearest_rotation(a.contiguous()))
    z = torch.randn(side, side, dtype=torch.complex64, device=device).conj()
    check_polar(z, *polar(z))


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 3), (2, 3, 0), (0, 600)], ids=str)
def test_empty(device, shape):
    a = torch.ones(shape, device=device, requires_grad=True)
    for q, h in (polar(a.detach()), polar(a)):
        assert q.shape == shape
        assert h.shape == (*shape[:-2], shape[-1], shape[-1])
        assert not h.any()
    (q.sum() + h.sum() + map_singular_values(a, torch.exp).sum()).backward()
    assert a.grad.shape == shape
    assert nearest_rotation(torch.ones(2, 0, 0, device=device)).shape == (2, 0, 0)


@pytest.mark.parametrize("side", [3, 6])
def test_a_matrix_that_is_not_finite(device, side):
    a = torch.randn(3, side, side, device=device)
    a[1, 0, 1] = torch.inf
    for result in (*polar(a), nearest_rotation(a), map_singular_values(a, torch.sign)):
        assert result[1].isnan().all()
        assert result[::2].isfinite().all()
    for function in (polar, nearest_rotation):
        with pytest.raises(torch.linalg.LinAlgError, match="Batch element 1"):
            function(a, check=True)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_refusals(device, requires_grad):
    def ones(*shape, dtype=None):
        return torch.ones(
            shape, dtype=dtype, device=device, requires_grad=requires_grad
        )

    for a in (ones(3, 2), ones(2, 2, dtype=torch.complex64)):
        with pytest.raises(RuntimeError, match="expected real square"):
            nearest_rotation(a)
    with pytest.raises(RuntimeError, match="at least 2 dimensions"):
        polar(ones(3))
    for f in (torch.sum, lambda s: s * 1j, lambda s: 1.0):
        with pytest.raises(RuntimeError, match="f must return a real array"):
            map_singular_values(ones(2, 2), f)


def test_numpy_arrays():
    a = draw(2, 4, 4)
    q, h = polar(a.numpy())
    check_polar(a, torch.tensor(q), torch.tensor(h))
    np.testing.assert_allclose(nearest_rotation(a.numpy()), exact_rotation(a), 0, 1e-12)
    found = map_singular_values(a.numpy(), np.log1p)
    np.testing.assert_allclose(found, exact_map(a, torch.log1p), 0, 1e-12)


def exact_polar(a):
    q = exact_map(a, torch.ones_like)
    return q, q.mH @ a


def as_complex(x):
    return torch.complex(x[0], x[1])


SMOOTH = {
    "tied": (polar, exact_polar, with_values(3, 2, 1, 1)),
    "tall": (polar, exact_polar, with_values(5, 1, 1)),
    "wide complex": (
        lambda x: polar(as_complex(x)),
        lambda x: exact_polar(as_complex(x)),
        draw(2, 2, 3),
    ),
    "identity": (nearest_rotation, exact_rotation, torch.eye(3).double()),
    "mirrored": (nearest_rotation, exact_rotation, -with_values(4, 3, 3, 3, 1)[:, :4]),
    "flat": (nearest_rotation, exact_rotation, with_values(3, 2, 2, 0)),
}
FIRST = [(grad,), (jvp,), (backward,), (dual,), (vmap, grad), (grad, vmap), (jvp, vmap)]
HIGHER = [(grad, grad), (grad, jvp), (jvp, grad), (jvp, jvp), (backward, backward)]
TRACED = [(compiled, grad), (backward, compiled), (compiled, jvp), (backward, exported)]


def check_smooth(name, nesting, device):
    ours, exact, x = SMOOTH[name]
    check_nesting(
        nesting, lambda x: weigh(*ours(x)), lambda x: weigh(*exact(x)), x, device
    )


@pytest.mark.parametrize("nesting", FIRST + HIGHER, ids=spell)
@pytest.mark.parametrize("name", SMOOTH)
def test_derivatives(device, name, nesting):
    check_smooth(name, nesting, device)


@pytest.mark.parametrize("nesting", [*TRACED, (grad, jvp, grad), (jvp,) * 3], ids=spell)
@pytest.mark.parametrize("name", ["tall", "identity"])
def test_traced_and_third_derivatives(device, name, nesting):
    check_smooth(name, nesting, device)


def clip(s):
    return s.clamp(0.5, 1.5)


@pytest.mark.parametrize("nesting", FIRST, ids=spell)
@pytest.mark.parametrize(
    ("f", "x"),
    [
        (torch.log1p, with_values(3, 1, 1, 1)),
        (clip, with_values(5, 2, 2, 1, 1).T),
        (torch.sin, with_values(4, 1, 0, 0)),
        (torch.square, with_values(2, 1 + 1e-12, 1)),
    ],
)
def test_derivatives_of_a_map(device, f, x, nesting):
    def ours(a):
        return weigh(map_singular_values(a, f))

    check_nesting(nesting, ours, lambda a: weigh(exact_map(a, f)), x, device)


@pytest.mark.parametrize("nesting", FIRST[:4] + TRACED[:2], ids=spell)
def test_derivatives_in_a_parameter_of_the_map(device, nesting):
    a = with_values(4, 2, 2, 1, 0.1)

    def loss(x, mapping):
        moved = a.to(x.device) * x[1]
        return weigh(mapping(moved, lambda s: (s - x[0]).relu()))

    check_nesting(
        nesting,
        lambda x: loss(x, map_singular_values),
        lambda x: loss(x, exact_map),
        torch.tensor([0.5, 1.0], dtype=torch.float64),
        device,
    )


@pytest.mark.parametrize("nesting", HIGHER, ids=spell)
@pytest.mark.parametrize("moves", ["matrix", "parameter", "both"])
def test_second_derivatives_of_a_map_are_nan(device, moves, nesting):
    a = with_values(3, 3, 2, 1).to(device)

    def loss(x):
        matrix = a if moves == "parameter" else a + x[0]
        power = 2 if moves == "matrix" else x[1]
        return map_singular_values(matrix, lambda s: s**power).sum()

    x = torch.tensor([0.1, 2.0], dtype=torch.float64, device=device)
    for transform, v in zip(nesting, torch.eye(2).to(x) + 0.5, strict=True):
        loss = transform(loss, v)
    assert loss(x).isnan()


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_gradients_of_every_size(device, dtype, shape):
    a, weights = torch.randn(2, *shape, dtype=dtype)

    def gradient(mapping, a):
        a = a.clone().requires_grad_()
        return torch.autograd.grad(mapping(a, torch.log1p), a, weights.to(a))[0]

    found = gradient(map_singular_values, a.to(device))
    allowed = 100 * svd_bound(dtype, min(shape), max(shape))
    right = gradient(exact_map, wide(a))
    torch.testing.assert_close(wide(found), right, rtol=0, atol=allowed)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(torch.float64, 1e-300), (torch.float64, 1e300)]
    + [(torch.float32, 2.0**-124), (torch.float32, 2.0**120)],
)
def test_gradients_at_any_scale(device, dtype, scale):
    def gradient(factor):
        a = (with_values(3, 3, 1, 1) * factor).to(device, dtype).requires_grad_()
        return torch.autograd.grad(weigh(nearest_rotation(a)), a)[0] * factor

    torch.testing.assert_close(gradient(scale), gradient(1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize(
    "nesting",
    [(push,), (pull,), *itertools.product((push, pull), repeat=2)],
    ids=spell,
)
@pytest.mark.parametrize(
    ("degree", "of_a", "of_changes"),
    [(1, 1, (1, 1)), (1, -1, (-1, -1)), (1, 1, (-1, 1)), (1, -1, (1, -1))]
    + [(0, -1, (-1, -2)), (0, 1, (1, 2))],
)
def test_no_step_of_a_derivative_leaves_the_range(
    device, dtype, nesting, degree, of_a, of_changes
):
    """Q has the degree 0 in A, and H has 1. Sizes are given as powers of `large`."""
    large = 2.0 ** ((50, 90) if dtype == torch.float32 else (400, 900))[degree]
    a, *changes = torch.randn(3, 3, 3, dtype=dtype)

    def derive(function, a, changes):
        def factor(a):
            return function(a)[degree]

        for transform, change in zip(nesting, changes, strict=False):
            factor = transform(factor, change)
        return factor(a)

    scaled = [x.to(device) * large**n for x, n in zip(changes, of_changes, strict=True)]
    found = derive(polar, a.to(device) * large**of_a, scaled)
    power = (degree - len(nesting)) * of_a + sum(of_changes[: len(nesting)])
    right = derive(exact_polar, wide(a), map(wide, changes))
    allowed = 1000 * torch.finfo(dtype).eps * right.abs().max()
    assert (wide(found) / large**power - right).abs().max() <= allowed


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("nesting", [(pull, pull), (push, push)], ids=spell)
def test_second_derivatives_are_nan_at_a_value_near_zero(device, degree, nesting):
    a = torch.tensor([[2, 1e-6], [2, 1]], device=device).diag_embed()
    inner, outer = nesting
    change = draw(2, 2, 2).to(a)
    found = outer(inner(lambda a: polar(a)[degree], change), change)(a)
    assert found[0].isnan().all()
    assert found[1].isfinite().all()


@pytest.mark.parametrize(
    ("scale", "weight"), [(2.0**-100, 2.0**100), (2.0**-55, 1), (1, 1), (2.0**55, 1)]
)
@pytest.mark.parametrize("side", [3, 9])
def test_close_differences_in_f32_at_any_scale(device, side, scale, weight):
    # Their cubes lie beyond f32 at both ends, and the least slopes do too.
    values = (1 + 3.0 ** -torch.arange(side)).float()
    a = torch.diag(values * scale).to(device).requires_grad_()
    cubed = map_singular_values(a, lambda s: s**3)
    (found,) = torch.autograd.grad(cubed, a, torch.full_like(a, weight))
    x, y = wide(values), wide(values)[:, None]
    right = (x * x + x * y + y * y) * scale**2 * weight
    torch.testing.assert_close(wide(found), right, rtol=2e-6, atol=0)


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda a: polar(a).U, [2, 1, 0]),
        (nearest_rotation, [2, 1, -1]),
        (nearest_rotation, [1, 0, 0]),
        (lambda a: map_singular_values(a, torch.cos), [2, 1, 0]),
    ],
)
def test_nan_where_the_function_jumps(device, function, values):
    both = torch.tensor([values, [3, 2, 1]], device=device).float()
    a = both.diag_embed().requires_grad_()
    (found,) = torch.autograd.grad(weigh(function(a)), a)
    assert found[0].isnan().any()
    assert found[1].isfinite().all()


def test_half_types_have_gradients(device):
    a = with_values(3, 2, 1, 1).to(device, torch.bfloat16).requires_grad_()
    exact = wide(a).to(device).requires_grad_()
    for one in (a, exact):
        (nearest_rotation(one)[0, 1] + polar(one).H[0, 2]).backward()
    torch.testing.assert_close(wide(a.grad), wide(exact.grad), rtol=0, atol=1e-2)


@pytest.mark.gpu
def test_nothing_waits():
    a = torch.randn(8, 5, 5, device="cuda", requires_grad=True)
    with forbidding_waits():
        mapped = gems.linalg.map_singular_values(a, torch.log1p)
        weigh(*polar(a), nearest_rotation(a), mapped).backward()
    assert a.grad.isfinite().all()
