"""The leading triplets, results in f32 from half types, and the generated gradient."""

import numpy as np
import pytest
import torch
from calculus import backward, check_nesting, compiled, draw, grad, jvp, vmap, weigh
from support import FLOAT_TYPES, check_svd, svd_bound, wide

import gems
import gems.torch


def check_leading(a, u, s, vh, rank):
    m, n = a.shape[-2:]
    bound, batch = svd_bound(a.dtype, min(m, n), max(m, n)), a.shape[:-2]
    assert u.shape == (*batch, m, rank)
    assert vh.shape == (*batch, rank, n)
    a, u, s, vh = map(wide, (a, u, s, vh))
    exact = torch.linalg.svdvals(a)
    assert ((s - exact[..., :rank]).abs() <= bound * exact[..., :1]).all()
    for left, matrix, right in ((u, a, vh.mH), (vh.mH, a.mH, u)):
        assert (left.mH @ left - torch.eye(rank)).abs().max() <= bound
        residual = matrix @ right - left * s[..., None, :]
        assert (residual.norm(dim=(-2, -1)) <= bound * a.norm(dim=(-2, -1))).all()


@pytest.mark.parametrize("dtype", FLOAT_TYPES, ids=str)
@pytest.mark.parametrize(
    ("shape", "rank"), [((2, 3, 3, 3), 1), ((5, 9), 5), ((2, 36, 41), 7)], ids=str
)
def test_leading_triplets(device, dtype, shape, rank):
    a = torch.randn(shape, dtype=dtype, device=device)
    u, s, vh, info = gems.linalg.svd_ex(a, rank=rank)
    check_leading(a, u, s, vh, rank)
    check_leading(a, u, gems.linalg.svdvals(a, rank=rank), vh, rank)
    assert not info.any()


@pytest.mark.parametrize(
    "shape",
    [
        (400, 40),
        *(
            pytest.param(shape, marks=pytest.mark.gpu)
            for shape in [(3, 300, 300), (1500, 1400), (4500, 4400), (9000, 700)]
        ),
    ],
    ids=str,
)
def test_leading_triplets_of_large_matrices(shape):
    a = torch.randn(shape, device="cpu" if shape == (400, 40) else "cuda")
    check_leading(a, *gems.linalg.svd(a, rank=19), 19)


@pytest.mark.parametrize(
    ("rank", "error"),
    [(0, RuntimeError), (4, RuntimeError), (1.0, TypeError), (True, TypeError)],
)
def test_a_wrong_rank(device, rank, error):
    with pytest.raises(error):
        gems.linalg.svd(torch.ones(5, 3, device=device), rank=rank)


@pytest.mark.parametrize(
    "nesting",
    [(backward,), (jvp,), (vmap, grad), (grad, jvp), (backward, compiled)],
    ids=lambda nesting: "-".join(one.__name__ for one in nesting),
)
def test_derivatives_of_leading_triplets(device, nesting):
    def ours(a):
        u, s, vh = gems.linalg.svd(a, rank=2)
        return weigh(u * s @ vh, gems.linalg.svdvals(a, rank=1))

    def exact(a):
        u, s, vh = torch.linalg.svd(a)
        return weigh(u[:, :2] * s[:2] @ vh[:2], s[:1])

    check_nesting(nesting, ours, exact, draw(5, 4), device)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_half_input_gives_f32(device, dtype, requires_grad):
    a = torch.randn(3, 6, 4, device=device).to(dtype).requires_grad_(requires_grad)
    factors = gems.linalg.svd(a, widen=True)
    assert {one.dtype for one in factors} == {torch.float32}
    check_svd(a.float(), *factors)
    check_leading(a.float(), *gems.linalg.svd(a, rank=2, widen=True), 2)
    assert gems.linalg.svdvals(a.double(), widen=True).dtype == torch.float64


def test_numpy_arrays():
    a = draw(6, 4).half()
    found = gems.linalg.svd(a.numpy(), rank=2, widen=True)
    assert found.S.dtype == np.float32
    check_leading(a.float(), *map(torch.tensor, found), 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize("used", ["u", "vh", "s", "u s vh"])
@pytest.mark.parametrize(
    "shape",
    [(9, 2, 2), (9, 3, 3), (5, 4, 9), (2, 20, 18), (66, 70), (600, 24)],
    ids=str,
)
def test_the_generated_gradient(device, ran, dtype, used, shape):
    a = torch.randn(shape, dtype=dtype, device=device, requires_grad=True)
    u, s, vh = gems.linalg.svd(a, full_matrices=False)
    parts = {"u": u * u.conj(), "vh": vh * vh.conj(), "s": s}
    loss = weigh(*(parts[name] for name in used.split()))
    loss = loss + weigh(u @ vh) if " " in used else loss
    (found,) = torch.autograd.grad(loss, a, retain_graph=True)
    assert ran == ["svd", "formula"]
    # One that may be differentiated again comes from PyTorch's operators.
    (right,) = torch.autograd.grad(loss, a, create_graph=True)
    allowed = 4 * torch.finfo(dtype).eps if dtype == torch.float32 else 1e-11
    assert (found - right).abs().max() <= allowed * right.abs().max()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        torch.linalg.pinv,
        torch.pinverse,
        torch.linalg.matrix_rank,
        lambda a: torch.linalg.matrix_rank(a, 1.5),
        lambda a: torch.linalg.matrix_rank(a, rtol=torch.tensor(0.5, device=a.device)),
        lambda a: torch.linalg.matrix_norm(a, -2, keepdim=True),
        lambda a: torch.linalg.norm(a, 2),
        lambda a: torch.norm(a, "nuc"),
    ],
)
def test_routed_users_take_half_types(device, ran, dtype, function):
    a = torch.randn(5, 3).to(device, dtype).requires_grad_()
    exact = a.detach().double().requires_grad_()
    right = function(exact)
    with gems.torch.use_gems():
        found = function(a)
        with torch.inference_mode():
            assert torch.equal(function(a.detach()), found)
        assert torch.equal(torch.linalg.matrix_norm(a), a.float().norm().to(dtype))
    assert ran == ["svd", "svd"]
    torch.testing.assert_close(found, right.to(dtype) if right.grad_fn else right)
    if right.grad_fn:
        (found.sum() + right.sum()).backward()
        torch.testing.assert_close(a.grad, exact.grad.to(dtype))
