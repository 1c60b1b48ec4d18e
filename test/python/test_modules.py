"""The modules are those of test/modules, which the build compiles."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from support import check_cumprod, near_one, reference_cumprod, wide

import gems


@pytest.fixture
def path(device):
    if "GEMS_MODULES" not in os.environ:
        pytest.skip("GEMS_MODULES names no folder of modules")
    return lambda name: Path(os.environ["GEMS_MODULES"], f"{name}-{device}.gems")


def test_a_fused_function(device, path):
    gems.load_module(path("transmittance"), device)
    alpha = torch.rand(192, 50, device=device).T / 8
    light = reference_cumprod(wide(1 - alpha), 1, exclusive=True)
    weights = gems.call("transmittance", alpha)
    assert weights.device == alpha.device
    eps = torch.finfo(torch.float32).eps
    exact = wide(alpha) * light
    torch.testing.assert_close(wide(weights), exact, rtol=17 * eps, atol=0)
    assert gems.call("transmittance", alpha[:0]).shape == (0, 192)
    if device == "cpu":
        assert np.array_equal(gems.call("transmittance", alpha.numpy()), weights)


def test_scalars_and_several_results(device, path):
    gems.load_module(path("scans"), torch.device(device))
    decay, scale = torch.randn(5, 3, device=device), torch.randn(5, device=device)
    for reverse in (False, True, np.True_):
        products, weighted = gems.call("discounted", decay, scale, 2, reverse)
        exact = reference_cumprod(decay.T.exp(), 0, reverse=bool(reverse))
        torch.testing.assert_close(products, exact)
        torch.testing.assert_close(weighted, (products + decay.T.exp()) * scale)
    for error, scalars in [
        (TypeError, (2j, True)),
        (TypeError, (2.0, 0.5)),
        (TypeError, (scale, True)),
        (OverflowError, (2.0, 2)),
    ]:
        with pytest.raises(error, match="argument [23] of discounted"):
            gems.call("discounted", decay, scale, *scalars)


def test_an_argument_that_is_written(device, path):
    gems.load_module(path("tensors"), device)
    x = torch.arange(15, dtype=torch.uint8, device=device).view(3, 5)
    out = x.new_zeros(5, 3)
    assert gems.call("turn", x, out) is out
    assert torch.equal(out, x.T) and out._version == 1


def test_a_conjugated_view_is_read_as_its_values(device, path):
    gems.load_module(path("svds"), device)
    a = torch.randn(20, 6, dtype=torch.complex128, device=device)
    q = gems.call("polar", a)[0]
    torch.testing.assert_close(gems.call("polar", a.conj())[0], q.conj())


def test_a_function_along_any_axis(device, path):
    gems.load_module(path("transmittance"), device)
    alpha = torch.rand(3, 192, 2, 2, device=device) / 8
    for x, dim in ((alpha, 1), (alpha.movedim(1, -1), -1), (alpha[0, :, 0, 0], 0)):
        exact = x * reference_cumprod(1 - x, dim, exclusive=True)
        found = gems.along_axis("transmittance", dim, x, gems.Result())
        torch.testing.assert_close(found, exact)
        out = torch.zeros_like(x)
        assert gems.along_axis("transmittance", dim, x, out) is out
        assert torch.equal(out, found) and out._version == 1


@pytest.mark.parametrize("library", ["torch", "numpy", "jax"])
def test_a_built_in_function_by_name(library):
    xp = pytest.importorskip("jax.numpy" if library == "jax" else library)
    x = xp.asarray([[2, 3], [4, 5], [6, 7]], dtype=xp.int32)
    y = gems.along_axis("cumprod", 0, x, gems.Result(), True, False)
    assert type(y) is type(x) and y.tolist() == [[1, 1], [2, 3], [8, 15]]

    def widen():
        return gems.along_axis("cumprod", 1, x, gems.Result(dtype=xp.int64), 0, 1)

    if library == "jax":
        with pytest.raises(RuntimeError, match="jax_enable_x64"):
            widen()
    else:
        assert widen().tolist() == [[6, 3], [20, 5], [42, 7]]


def test_a_function_over_any_batch(device, path):
    gems.load_module(path("svds"), device)
    a = torch.randn(2, 3, 4, 3, device=device).half().transpose(0, 1)
    found = gems.over_matrices("condition", a, gems.Result(a.shape[:-2]))
    each = gems.call("condition", a.reshape(6, 4, 3))
    assert torch.equal(found, each.view(3, 2))

    # This one takes a single matrix.
    a = torch.randn(2, 2, 20, 6, dtype=torch.complex128, device=device)
    results = gems.Result(), gems.Result((2, 2, 6, 6)), gems.Result((2, 2), torch.int32)
    found = gems.over_matrices("polar", a, *results)
    for whole, one in zip(found, gems.call("polar", a[1, 0]), strict=True):
        assert torch.equal(whole[1, 0], one)


def test_refusals_of_the_folding_calls(device, path):
    gems.load_module(path("transmittance"), device)
    x, new = torch.rand(2, 192, device=device), gems.Result()
    for error, cause, arguments in [
        (TypeError, "takes 2 argument", (1, x)),
        (TypeError, "needs an array", (1, new, new)),
        (TypeError, "is an input", (1, new, x)),
        (IndexError, "out of range", (2, x, new)),
        (ValueError, "negative size", (1, x, gems.Result((2, -1)))),
        (RuntimeError, "argument 1", (1, x, gems.Result((3, 192)))),
        (RuntimeError, "overlaps", (1, x, x)),
        (RuntimeError, "no derivatives", (1, x.clone().requires_grad_(), new)),
        (NotImplementedError, "no entry", (1, x, gems.Result((2, 191)))),
        (NotImplementedError, "no entry", (0, x, new)),
        (NotImplementedError, "not supported", (1, x.double(), new)),
    ]:
        with pytest.raises(error, match=cause):
            gems.along_axis("transmittance", *arguments)


def test_a_lazy_clone_gets_memory_of_its_own_to_write(device, path):
    gems.load_module(path("tensors"), device)
    x = torch.arange(4, dtype=torch.uint8, device=device).view(2, 2)
    out = gems.call("turn", x, torch._lazy_clone(x))
    assert x.tolist() == [[0, 1], [2, 3]] and torch.equal(out, x.T)


def test_loading_drops_the_plans_that_it_improves(device, path, capfd, monkeypatch):
    monkeypatch.setenv("GEMS_LOG", "1")
    x = near_one(37, 11, device=device)
    gems.cumprod(x, 0)
    capfd.readouterr()
    gems.load_module(path("scans"), device)
    check_cumprod(gems.cumprod(x, 0), wide(x).cumprod(0), 37)
    assert "-> exact_as_cumprod_" in capfd.readouterr().err


def test_refusals(device, path, tmp_path):
    damaged = tmp_path / "damaged.gems"
    damaged.write_bytes(path("transmittance").read_bytes()[:1000])
    with pytest.raises(RuntimeError, match="damaged.gems: damaged"):
        gems.load_module(damaged, device)
    with pytest.raises(ValueError, match="the device must be"):
        gems.load_module(path("transmittance"), "tpu")

    gems.load_module(path("transmittance"), device)
    alpha = torch.rand(2, 192, device=device)
    for error, cause, arguments in [
        (TypeError, "takes 1 argument", (alpha, alpha)),
        (TypeError, "needs an array", (1.0,)),
        (TypeError, "not list", ([1.0],)),
        (RuntimeError, "takes f32 of rank 2", (alpha.double(),)),
        (NotImplementedError, "no entry.*expected the size 192", (alpha[:, :5],)),
    ]:
        with pytest.raises(error, match=cause):
            gems.call("transmittance", *arguments)
    with pytest.raises(NotImplementedError, match="named 'other'"):
        gems.call("other", alpha)
