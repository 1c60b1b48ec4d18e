"""PyTorch's own functions under gems.torch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import check_svd, forbidding_waits
from torch import linalg
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import gems.torch
from gems.torch import use_gems


def polar(u, s, vh):
    return u[..., : s.shape[-1]] @ vh, s


def empties(a):
    return a.new_empty(0), a.real.new_empty(0), a.new_empty(0)


CALLS = {
    "svd": {
        "svd": lambda a: (lambda u, s, v: polar(u, s, v.mH))(*torch.svd(a)),
        "svd without vectors": lambda a: a.svd(compute_uv=False),
        "linalg.svd": lambda a: polar(*linalg.svd(a)),
        "linalg.svd out": lambda a: polar(*linalg.svd(a, out=empties(a))),
        "svdvals": linalg.svdvals,
        "svdvals out": lambda a: linalg.svdvals(a, out=a.real.new_empty(0)),
        "conjugated": lambda a: polar(*linalg.svd(a.conj())),
        "pinv": linalg.pinv,
        "matrix_rank": lambda a: linalg.matrix_rank(a[..., [0, 1, 1]]),
        "cond": linalg.cond,
        "spectral norm": lambda a: linalg.matrix_norm(a, 2),
        "nuclear norm": lambda a: linalg.norm(a[0], "nuc"),
        "vmap": torch.vmap(linalg.svdvals),
    },
    "cumprod": {
        "cumprod": lambda a: torch.cumprod(a, 1),
        "method": lambda a: a.real.int().cumprod(-1),
        "dtype": lambda a: a.real.cumprod(0, dtype=torch.complex128),
        "out": lambda a: torch.cumprod(a, 1, out=a.new_empty(0)),
        "in place": lambda a: a.clone().mT.cumprod_(1),
        "negated": lambda a: a.conj().imag.cumprod(1),
        "vmap": torch.vmap(lambda a: a.cumprod(0)),
    },
}


@pytest.mark.parametrize(("op", "name"), [(op, n) for op in CALLS for n in CALLS[op]])
def test_unchanged_calls_run_on_gems(device, ran, op, name):
    a = torch.randn(2, 5, 3, dtype=torch.complex128, device=device)
    theirs = CALLS[op][name](a)
    assert not ran
    with use_gems():
        ours = CALLS[op][name](a)
    assert set(ran) == {op}
    assert_close(ours, theirs, check_stride=True)


def test_the_backward_pass_runs_on_gems(device, ran):
    for scan in (lambda x: x.cumprod(0), lambda x: (x * 1).cumprod_(0)):
        x = torch.tensor([3.0, 0, 5, 2], device=device, requires_grad=True)
        with use_gems():
            scan(x).sum().backward()
        assert x.grad.tolist() == [1, 48, 0, 0]
    assert ran == ["cumprod", "gradient", "gradient"] * 2


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_derivatives(device, dtype):
    def both(a):
        return a.cumprod(0), *polar(*linalg.svd(a))

    a = torch.randn(3, 2, dtype=dtype, device=device)
    a[1, 0] = 0
    a.requires_grad_()
    jacobian = torch.func.jacrev(lambda x: x.cumprod(0))
    theirs = jacobian(a.real)
    with use_gems():
        assert gradcheck(both, a, check_forward_ad=True)
        # PyTorch can't batch its own derivative of a complex SVD.
        batched = (lambda a: a.cumprod(0)) if dtype.is_complex else both
        assert gradcheck(batched, a, check_batched_grad=True)
        assert gradgradcheck(both, a, fast_mode=True)
        assert_close(jacobian(a.real), theirs)


def test_routing_nests_and_holds_for_all_threads(device, ran):
    def is_routed():
        ran.clear()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(torch.cumprod, torch.ones(2, device=device), 0).result()
        return bool(ran)

    gems.torch.disable()
    gems.torch.enable()
    gems.torch.enable()
    gems.torch.disable()
    with use_gems():
        assert is_routed()
    assert is_routed()
    with use_gems():
        gems.torch.disable()
        gems.torch.disable()
        assert is_routed()
    assert not is_routed()
    with pytest.raises(KeyError), use_gems():
        raise KeyError
    assert not is_routed()


def test_the_cpu_is_left_alone_unless_emulating(monkeypatch, ran):
    monkeypatch.delenv("GEMS_EMULATE")
    with use_gems():
        assert torch.tensor([2, 3]).cumprod(0).tolist() == [2, 6]
    assert not ran


def test_a_flagged_matrix_raises_unless_unchecked(device):
    a = torch.randn(2, 3, 3, device=device)
    a[1, 0, 0] = torch.nan
    with use_gems():
        with use_gems(check=False):
            u, s, vh = linalg.svd(a)
        with pytest.raises(linalg.LinAlgError, match="Batch element 1"):
            linalg.svd(a)
    assert s[1].isnan().all()
    check_svd(a[0], u[0], s[0], vh[0])


@pytest.mark.gpu
def test_unchecked_routing_never_waits():
    a = torch.tensor([[3.0, 0], [5, 2]], device="cuda", requires_grad=True)
    (theirs,) = torch.autograd.grad((a.cumprod(1) + linalg.svdvals(a)).sum(), a)
    with use_gems(check=False), forbidding_waits():
        (a.cumprod(1) + linalg.svdvals(a)).sum().backward()
    assert_close(a.grad, theirs)


def test_refusals_stay_pytorchs(device):
    x = torch.ones(3, 3, device=device)
    with use_gems():
        with pytest.raises(RuntimeError, match="Bad in-place call"):
            x.cumprod_(0, dtype=torch.float64)
        with pytest.raises(NotImplementedError, match="bool"):
            x.bool().cumprod_(0)
        with pytest.raises(IndexError, match="Dimension out of range"):
            x.cumprod(2)
        with pytest.raises(RuntimeError, match="at least 2 dimensions"):
            linalg.svd(x[0])


def test_under_compile(device, ran):
    """Inductor makes its own cumprod for a GPU; other backends call the routed one."""
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "aot_eager"

    def both(a):
        return linalg.svdvals(a).sum() + a.cumprod(1).sum()

    a = torch.randn(5, 3, dtype=torch.float64, device=device, requires_grad=True)
    theirs = torch.autograd.grad(both(a), a)
    with use_gems():
        value = torch.compile(both, fullgraph=True, backend=backend)(a)
        assert set(ran) == ({"svd"} if backend == "inductor" else {"svd", "cumprod"})
        assert_close(torch.autograd.grad(value, a), theirs)
    assert "gradient" not in ran
