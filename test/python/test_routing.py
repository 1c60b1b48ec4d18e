"""PyTorch's own functions under gems.torch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import check_svd, forbidding_waits
from torch import linalg
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.testing._internal.logging_tensor import LoggingTensor, capture_logs

import gems.torch
from gems._torch import kernels, routes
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
    assert ran == ["cumprod", "gradient"] * 2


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
        assert gradcheck(both, a, check_batched_grad=True)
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
        with pytest.raises(NotImplementedError, match="Bool"):
            x.bool().cumprod_(0)
        with pytest.raises(IndexError, match="Dimension out of range"):
            x.cumprod(2)
        with pytest.raises(RuntimeError, match="at least 2 dimensions"):
            linalg.svd(x[0])


def test_under_compile(device, ran):
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "aot_eager"

    def both(a):
        return linalg.svdvals(a).sum() + a.cumprod(1).sum()

    a = torch.randn(5, 3, dtype=torch.float64, device=device, requires_grad=True)
    theirs = torch.autograd.grad(both(a), a)
    with use_gems():
        value = torch.compile(both, fullgraph=True, backend=backend)(a)
        assert set(ran) == {"svd", "cumprod"}
        assert_close(torch.autograd.grad(value, a), theirs)
    assert "gradient" in ran


def test_compiled_code_is_cached_apart():
    before = torch.compiler.config.cache_key_tag
    with use_gems(), use_gems():
        assert torch.compiler.config.cache_key_tag != before
    assert torch.compiler.config.cache_key_tag == before


def test_inference_mode(device, ran):
    with use_gems():
        with torch.inference_mode():
            x = torch.full((2, 2), 2.0, device=device)
            assert x.cumprod_(0).cumprod(1).tolist() == [[2, 4], [4, 16]]
        assert_close(linalg.svdvals(x), x.new_tensor([40**0.5, 0]))
    assert ran == ["cumprod", "cumprod", "svd"]


def with_gradient(function, x):
    x = x.clone().requires_grad_()
    y = function(x)
    return y, torch.autograd.grad(y.sum(), x)


PYTORCHS_ALONE = {
    "float8": lambda x: x.to(torch.float8_e4m3fn).cumprod(0, dtype=torch.float32),
    "float8 out": lambda x: torch.cumprod(x.to(torch.float8_e5m2), 0, out=x.clone()),
    "uint16": lambda x: x.to(torch.uint16).cumprod(0),
    "complex to real": lambda x: (x * (1 + 1j)).cumprod(0, dtype=x.dtype),
    "17 dimensions": lambda x: with_gradient(lambda x: x[(None,) * 15].cumprod(-1), x),
    "17 in place": lambda x: x.clone()[(None,) * 15].cumprod_(-1),
    "17 of an svd": lambda x: with_gradient(linalg.svdvals, x[(None,) * 15]),
    "17 out": lambda x: linalg.svd(x[(None,) * 15], out=empties(x)),
}


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("name", PYTORCHS_ALONE)
def test_what_gems_does_not_take_goes_on_to_pytorch(device, ran, name):
    x = torch.tensor([[2.0, 3], [4, 1]], device=device)
    theirs = PYTORCHS_ALONE[name](x)
    with use_gems():
        assert_close(PYTORCHS_ALONE[name](x), theirs)
    assert not ran


def test_a_size_past_a_limit_goes_on_to_pytorch(device, ran, monkeypatch):
    def refuse(*arguments):
        raise NotImplementedError("no entry")

    a = torch.randn(3, 3, device=device)
    theirs = linalg.svdvals(a), with_gradient(linalg.svdvals, a)
    monkeypatch.setattr(kernels, "svd", refuse)
    with use_gems():
        assert_close((linalg.svdvals(a), with_gradient(linalg.svdvals, a)), theirs)


def test_an_older_gpu_is_left_to_pytorch(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", [(7, 5), (8, 0)].__getitem__
    )
    takes = routes._takes.__wrapped__
    assert [takes(device, torch.float32, None) for device in (0, 1)] == [False, True]


def test_a_subclass_sees_only_pytorchs_operators(device):
    x = torch.tensor([2.0, 3], device=device)
    with use_gems(), capture_logs() as log:
        x = LoggingTensor(x).requires_grad_()
        x.cumprod(0).sum().backward()
    assert x.grad.elem.tolist() == [4, 2]
    assert "aten.cumprod" in log[0] and "gems" not in "".join(log)


def test_a_lazy_clone_is_copied_only_when_written(device, home):
    source = torch.arange(1.0, 13, device=device).view(4, 3)
    lazy = torch._lazy_clone(source)
    with home() as module:
        expected = module.linalg.svdvals(source[1:] + 0), source[1:].cumprod(0)
        assert_close(
            (module.linalg.svdvals(lazy[1:]), module.cumprod(lazy[1:], 0)), expected
        )
        leaf = lazy.detach().requires_grad_()
        (module.cumprod(leaf, 1).sum() + module.svd(leaf).S.sum()).backward()
        assert torch._C._is_cow_tensor(lazy) and torch._C._is_cow_tensor(source)
        module.cumprod(lazy, 0, out=lazy)
    assert source[-1].tolist() == [10, 11, 12] and lazy[-1, 0] == 280
