"""PyTorch's own samples for each operator give its results under use_gems()."""

import pytest
import torch
from support import FLOAT_TYPES, FULL_TYPES, check_cumprod, check_svd, wide
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db

from gems.torch import use_gems

OPS = {op.full_name: op for op in op_db}
FOLLOWERS = ["svdvals", "pinv", "matrix_rank", "cond", "matrix_norm"]
INTEGER_TYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32]


def run(name, device, dtype, ran, **options):
    """Yields each sample, with the result of gems and that of PyTorch."""
    op, count = OPS[name], 0
    for sample in op.sample_inputs(device, dtype, **options):
        theirs = op(sample.input, *sample.args, **sample.kwargs)
        with use_gems():
            ours = op(sample.input, *sample.args, **sample.kwargs)
        yield sample, ours, theirs
        count += 1
    assert ran
    print(f"{count} samples of {name}")


@pytest.mark.parametrize("dtype", FULL_TYPES, ids=str)
@pytest.mark.parametrize("name", ["svd", "linalg.svd"])
def test_svd(device, ran, name, dtype):
    for sample, ours, theirs in run(name, device, dtype, ran):
        u, s, v = ours
        check_svd(sample.input, u, s, v.mH if name == "svd" else v)
        assert_close(s, theirs.S)
        for mine, other in zip(ours, theirs, strict=True):
            assert mine.shape == other.shape
            assert mine.stride() == other.stride() or mine.numel() == 0
        # The samples' values are distinct, so only the phases are free.
        k = s.shape[-1]
        if dtype.to_real() == torch.float64:
            assert_close(u[..., :k].abs(), theirs.U[..., :k].abs())


@pytest.mark.parametrize("dtype", FULL_TYPES, ids=str)
@pytest.mark.parametrize("name", FOLLOWERS)
def test_what_follows_from_svd(device, ran, name, dtype):
    for sample, ours, theirs in run(f"linalg.{name}", device, dtype, ran):
        # A small singular value magnifies the rounding errors of both.
        if name in ("pinv", "cond") and ours.numel():
            condition = torch.linalg.cond(wide(sample.input)).max().item()
            allowed = (
                32 * torch.finfo(dtype).eps * condition * theirs.abs().max().item()
            )
            assert_close(ours, theirs, rtol=0, atol=allowed)
        else:
            assert_close(ours, theirs)


@pytest.mark.parametrize("dtype", [*FLOAT_TYPES, *INTEGER_TYPES, torch.int64], ids=str)
def test_cumprod(device, ran, dtype):
    if dtype not in OPS["cumprod"].supported_dtypes(device):
        pytest.skip("PyTorch has no samples of this type")
    for sample, ours, theirs in run("cumprod", device, dtype, ran):
        if ours.dtype in (torch.float16, torch.bfloat16):
            # PyTorch rounds each partial product to half precision.
            assert ours.dtype == theirs.dtype
            exact = torch.cumprod(wide(sample.input), *sample.args)
            check_cumprod(ours, exact, 0)
        else:
            assert_close(ours, theirs)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_cumprod_backward(device, ran, dtype):
    for sample, ours, theirs in run("cumprod", device, dtype, ran, requires_grad=True):
        weights = torch.randn_like(theirs)
        expected = torch.autograd.grad(theirs, sample.input, weights)
        with use_gems():
            assert_close(torch.autograd.grad(ours, sample.input, weights), expected)
    assert "gradient" in ran
