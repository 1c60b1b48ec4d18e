"""The SVD's derivatives at ties, zeros, free choices and the ends of the range."""

import itertools

import pytest
import torch
from calculus import (
    backward,
    differences,
    draw,
    dual,
    grad,
    jvp,
    pull,
    push,
    spell,
    weigh,
)
from support import FLOAT_TYPES, wide

import gems

SEPARATED = torch.tensor([[4.0, 1, 0], [1, 3, 1], [0, 1, 2]], dtype=torch.float64)
MODES = pytest.mark.parametrize("mode", [backward, dual])
SECOND = [*itertools.product((grad, jvp), repeat=2), (backward, backward)]


def derivative(modes, loss, a, size=1.0):
    """Along directions of this size, which are the same for every type."""
    for seed, mode in enumerate(modes[::-1]):
        loss = mode(loss, (direction(a, seed) * size).to(a))
    return loss(a).item()


def direction(a, seed):
    return draw(*a.shape, seed=100 + seed).bfloat16().double()


def exact(order, loss, a):
    directions = [direction(a, seed) for seed in range(order)]
    return differences(lambda a: loss(torch, a), wide(a), directions)


def check(home, modes, loss, a, allowed):
    right = exact(len(modes), loss, a)
    with home() as module:
        found = derivative(modes, lambda a: loss(module, a), a)
    assert found == pytest.approx(right, rel=allowed, abs=allowed)


def is_nan(home, modes, loss, a):
    with home() as module:
        found = derivative(modes, lambda a: loss(module, a), a)
    return found != found


def spectral(function):
    """A loss on U f(S) Vᴴ."""

    def loss(module, a):
        u, s, vh = module.linalg.svd(a, full_matrices=False)
        return weigh(u * function(s) @ vh)

    return loss


polar = spectral(torch.ones_like)


def orthogonal(size, seed):
    return torch.linalg.qr(draw(size, size, seed=seed)).Q


@MODES
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_unused_vectors_add_nothing(device, home, mode, dtype):
    def loss(module, a):
        u, s, vh = module.linalg.svd(a)
        return weigh(u[:, :2] * s[:2] @ vh[:2])

    for seed in range(5):
        centred = draw(5, 8, seed=seed) - draw(5, 8, seed=seed).mean(0)
        product = draw(9, 3, seed=seed) @ draw(3, 6, seed=seed + 9)
        padded = torch.nn.functional.pad(draw(2, 2, seed=seed), (0, 3, 0, 3))
        for a in (centred, product, padded):
            check(home, [mode], loss, a.to(device, dtype), 1e-4)


@pytest.mark.parametrize("modes", SECOND, ids=spell)
def test_second_derivatives_beside_values_that_nearly_tie(device, home, modes):
    def loss(module, a):
        u, s, vh = module.linalg.svd(a)
        return weigh(u[:, :1] @ vh[:1], s[:1])

    for gap in (0, 1e-7, 1e-5):
        values = torch.tensor([3, 1 + gap, 1, gap], dtype=torch.float64)
        a = orthogonal(4, 1) * values @ orthogonal(4, 2)
        check(home, modes, loss, a.to(device, torch.float32), 1e-4)


@MODES
def test_the_null_vector_of_a_tall_matrix(device, home, mode):
    def loss(module, a):
        v = module.linalg.svd(a).Vh[-1]
        return weigh(v[:, None] * v)

    for rows in (4, 9):
        for a in (
            draw(rows, 2) @ draw(2, 3, seed=1),
            draw(rows, 2) @ torch.eye(2, 3).double(),
        ):
            check(home, [mode], loss, a.to(device, torch.float32), 1e-4)


def test_a_light_use_of_tiny_values(device, home):
    a = orthogonal(12, 1) * 0.25 ** torch.arange(12) @ orthogonal(12, 2)
    check(home, [backward], spectral(lambda s: s), a.to(device, torch.float32), 1e-4)


@MODES
def test_a_used_tie_gives_nan(device, home, mode):
    for seed, dtype in itertools.product(range(5), (torch.float32, torch.float64)):
        tied = torch.tensor([3.0, 1, 1, 0.5], dtype=torch.float64)
        for a in (orthogonal(3, seed), orthogonal(4, seed) * tied @ orthogonal(4, 9)):
            assert is_nan(home, [mode], polar, a.to(device, dtype))
    # Here the cotangents of the tied vectors are exactly zero.
    eye = torch.eye(3, device=device)
    assert is_nan(home, [mode], spectral(torch.log), eye)
    assert is_nan(home, [mode], spectral(lambda s: s), eye * eye[0])


@pytest.mark.parametrize("modes", SECOND, ids=spell)
def test_tied_values_have_only_a_first_derivative(device, home, modes):
    eye = torch.eye(3, device=device)
    for function in (lambda s: s, lambda s: (s - 1) ** 2):

        def loss(module, a, function=function):
            return function(module.linalg.svdvals(a)).sum()

        check(home, modes[:1], loss, eye, 1e-5)
        assert is_nan(home, modes, loss, eye)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=str)
def test_the_extra_vectors_of_a_full_factor(device, home, dtype):
    def null_space(module, a):
        a = a * (1 + 1j * a.flip(0)) if dtype.is_complex else a
        return module.linalg.svd(a).Vh[a.shape[0] :]

    def span(module, a):
        basis = null_space(module, a)
        return weigh(basis.mH @ basis)

    def one_of_several(module, a):
        return weigh(null_space(module, a)[0].abs())

    one, several = (
        draw(*shape).to(device, torch.float32) for shape in ((8, 9), (3, 6))
    )
    for modes, a in (([backward], one), ([dual], one), ([backward], several)):
        check(home, modes, span, a, 1e-4)
    check(home, [backward, backward], span, several, 1e-4)
    assert is_nan(home, [dual], span, several)
    for mode in (backward, dual):
        assert is_nan(home, [mode], one_of_several, several)
        assert is_nan(home, [mode], span, one * torch.arange(8, device=device)[:, None])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_loss_on_a_phase_gives_nan(device, home, dtype):
    parts = draw(2, 3, 4).to(device, dtype)
    for pick in (lambda f: f.U[0, 0], lambda f: f.Vh[1], lambda f: f.Vh[3]):

        def loss(module, x, pick=pick):
            return pick(module.linalg.svd(torch.complex(*x))).imag.sum()

        assert is_nan(home, [backward], loss, parts)
        assert is_nan(home, [jvp, grad], loss, parts)


@pytest.mark.parametrize("modes", [[backward], [dual], *SECOND[:4]], ids=spell)
@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [(torch.float32, e) for e in (-110, -70, 70, 110)]
    + [(torch.float64, e) for e in (-900, 900)],
)
def test_every_scale(device, home, modes, dtype, exponent):
    def loss(module, x):
        a = torch.complex(x, x.roll(1, 0) / 2)
        extra = module.linalg.svd(x).U[:, -1]
        return polar(module, x) + polar(module, a) + weigh(extra.square())

    a, scale = torch.cat((SEPARATED, torch.ones(1, 3))), 2.0**exponent
    right = exact(len(modes), loss, a)
    with home() as module:
        scaled = (a * scale).to(device, dtype)
        found = derivative(modes, lambda x: loss(module, x), scaled, scale)
    assert found == pytest.approx(right, rel=1e-4)


@pytest.mark.parametrize("outer", [push, pull])
@pytest.mark.parametrize(
    "exponents", [(-90, -90, -90), (90, 90, 90), (90, 90, -90), (-90, -90, 90)], ids=str
)
def test_a_hessian_whose_steps_leave_f32(device, outer, exponents):
    given = draw(4, 3), draw(3, seed=1), draw(4, 3, seed=2)
    a, weights, v = (x * 2.0**e for x, e in zip(given, exponents, strict=True))
    right = outer(pull(torch.linalg.svdvals, weights), v)(a)
    a, weights, v = (x.to(device, torch.float32) for x in (a, weights, v))
    found = outer(pull(gems.linalg.svdvals, weights), v)(a)
    assert (wide(found) - right).abs().max() <= 1e-5 * right.abs().max()


@MODES
def test_values_that_tie_only_when_rounded(device, home, mode):
    a = torch.tensor([[1, 2.0**-10], [0, 1]], dtype=torch.float64)
    v = direction(a, 0)

    def loss(module, a):
        return module.linalg.svd(a).U[0, 0] ** 2

    right = (loss(torch, a + 1e-8 * v) - loss(torch, a - 1e-8 * v)) / 2e-8
    with home() as module:
        found = derivative([mode], lambda a: loss(module, a), a.to(device).bfloat16())
    assert found == pytest.approx(right.item(), rel=0.03)


def test_half_cotangents_that_are_too_coarse_give_nan(device, home):
    for seed in range(5):
        a = orthogonal(3, seed).to(device, torch.bfloat16)
        assert is_nan(home, [backward], polar, a)
    assert not is_nan(home, [backward], polar, draw(24, 24).to(device, torch.bfloat16))


@pytest.fixture(params=["autocast", "coarse products"])
def low_precision(request, device):
    if request.param == "autocast":
        with torch.autocast(device, torch.bfloat16):
            yield
    else:
        # TF32 on a GPU, and bf16 on a CPU that has it.
        torch.set_float32_matmul_precision("medium")
        yield
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("modes", [[backward], [dual], [jvp, grad]], ids=spell)
def test_the_frameworks_precision_changes_nothing(device, home, low_precision, modes):
    def loss(module, a):
        return weigh(module.linalg.svd(a).U.square())

    a = orthogonal(32, 0) * torch.linspace(1, 4, 32) @ orthogonal(32, 1)
    a = a.to(device, torch.float32)
    with home() as module:
        right = derivative(modes, lambda a: loss(module, a), a.double())
        found = derivative(modes, lambda a: loss(module, a), a)
    assert found == pytest.approx(right, rel=1e-4)


@pytest.mark.parametrize("side", [3, 9])
def test_gaps_that_are_subnormal(device, side):
    def gradient(scale, weight):
        values = 8 + torch.arange(side) / 16
        a = (torch.eye(side + 1, side) * values * scale).to(device).requires_grad_()
        u = gems.linalg.svd(a, full_matrices=False).U
        cotangent = weight * draw(side + 1, side).to(u) * u.detach().sum(0)
        return torch.autograd.grad(u, a, cotangent)[0] * (scale / weight)

    torch.testing.assert_close(gradient(2.0**-126, 2.0**-30), gradient(1, 1))


def test_a_matrix_with_nan_spoils_only_its_own(device):
    a = torch.stack((SEPARATED, SEPARATED * torch.nan)).to(device).requires_grad_()
    (both,) = torch.autograd.grad(gems.svd(a).U[:, 0, 0].square().sum(), a)
    (alone,) = torch.autograd.grad(gems.svd(a[0]).U[0, 0].square(), a)
    torch.testing.assert_close(both[0], alone[0])
    assert both[1].isnan().all()


def test_the_input_may_be_overwritten(device, home):
    a = SEPARATED.to(device).clone().requires_grad_()
    with home() as module:
        source = a.clone()
        s = module.linalg.svdvals(source)
        source.zero_()
        (found,) = torch.autograd.grad(2 * s.sum(), a)
    torch.testing.assert_close(found, 2 * torch.eye(3).to(found))


@MODES
@pytest.mark.parametrize("dtype", FLOAT_TYPES[1::2], ids=str)
def test_empty_matrices(device, home, mode, dtype):
    for shape in ((0, 3), (3, 0), (0, 2, 3)):
        with home() as module:

            def loss(a, module=module):
                return weigh(*module.linalg.svd(a))

            assert derivative([mode], loss, torch.ones(shape).to(device, dtype)) == 0
