"""gems.cumprod on PyTorch tensors, beside PyTorch's own."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import FLOAT_TYPES, check_cumprod, near_one, reference_cumprod, wide

import gems

INTEGER_TYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32]


@pytest.mark.parametrize("dtype", FLOAT_TYPES, ids=str)
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_every_form(device, dtype, exclusive, reverse):
    x = near_one(3, 40, 5, dtype=dtype, device=device)
    for dim in (0, 1, -1):
        y = gems.cumprod(x, dim, exclusive=exclusive, reverse=reverse)
        assert y.dtype == dtype and y.device == x.device
        check_cumprod(y, reference_cumprod(wide(x), dim, exclusive, reverse), 40)
        z = x.clone()
        assert gems.cumprod_(z, dim, exclusive=exclusive, reverse=reverse) is z
        assert torch.equal(z, y)


def test_a_long_line_gets_its_workspace(device):
    x = near_one(50_000, device=device, spread=1e-3)
    check_cumprod(gems.cumprod(x, 0), wide(x).cumprod(0), len(x))


@pytest.mark.parametrize("source", [*INTEGER_TYPES, torch.int64], ids=str)
@pytest.mark.parametrize("dtype", [None, torch.int8, torch.float64, float], ids=str)
def test_integers_promote_and_wrap(device, source, dtype):
    x = torch.randint(1, 9, (4, 15), device=device).to(source)
    ours, theirs = gems.cumprod(x, 1, dtype=dtype), torch.cumprod(x, 1, dtype=dtype)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_any_non_zero_byte_is_true(device, home):
    x = torch.tensor([2, 255, 1, 0, 4], dtype=torch.uint8, device=device).view(
        torch.bool
    )
    with home() as module:
        for dtype in (None, torch.float32, torch.int8, torch.bool):
            y = module.cumprod(x, 0, dtype=dtype)
            assert (y.view(torch.uint8) if dtype == torch.bool else y).tolist() == [
                1,
                1,
                1,
                0,
                0,
            ]


def test_views_scalars_and_empty_tensors(device):
    z = near_one(4, 6, 5, dtype=torch.complex64, device=device)
    views = [z.conj(), z.conj().imag, z[::2, 1:], z[0].expand(3, 6, 5), z.mT]
    for x in [*views, z[0, 0, 0], z[:0], z[..., :0]]:
        ours, theirs = gems.cumprod(x, -1), torch.cumprod(x, -1)
        torch.testing.assert_close(ours, theirs, check_stride=x.numel() > 0)


def test_lazy_views_as_outputs(device):
    x = near_one(9, dtype=torch.complex64, device=device)
    for view in (torch.conj, torch._neg_view):
        out = view(x.clone())
        expected = out.cumprod(0)
        torch.testing.assert_close(gems.cumprod_(out, 0), expected)
        torch.testing.assert_close(gems.cumprod(x, 0, out=out), x.cumprod(0))


def test_out_gives_the_type(device):
    x = torch.tensor([1.5, 2.5, 3.5], device=device)
    out = torch.empty(0, dtype=torch.int32, device=device)
    assert gems.cumprod(x, 0, out=out) is out
    assert out.tolist() == torch.cumprod(x, 0, out=out.clone()).tolist() == [1, 2, 6]
    with pytest.warns(UserWarning, match="resized"):
        assert gems.cumprod(x[:2], 0, out=out).tolist() == [1, 2]


def test_in_place_keeps_the_type(device):
    x = torch.tensor([2, 3, 4], dtype=torch.int16, device=device)
    assert gems.cumprod_(x, 0, dtype=torch.int16).tolist() == [2, 6, 24]
    for cumprod_ in (torch.Tensor.cumprod_, gems.cumprod_):
        with pytest.raises(RuntimeError) as raised:
            cumprod_(x.float(), 0, dtype=torch.float64)
        assert str(raised.value) == (
            "Bad in-place call: input tensor dtype float and output tensor dtype "
            "double should match"
        )


def test_autograd_sees_a_write(device):
    weight = torch.ones(3, device=device, requires_grad=True)
    x = near_one(3, device=device)
    loss = (weight * x).sum()
    gems.cumprod_(x, 0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


REFUSALS = {
    "a high dim": lambda m, x: m.cumprod(x, 2),
    "a low dim": lambda m, x: m.cumprod(x[0, 0], -2),
    "a float dim": lambda m, x: m.cumprod(x, 1.0),
    "a bool dim": lambda m, x: m.cumprod(x, True),
    "a dtype by name": lambda m, x: m.cumprod(x, 0, dtype="float32"),
    "two types": lambda m, x: m.cumprod(x, 0, dtype=torch.float64, out=x.clone()),
    "a broadcast out": lambda m, x: m.cumprod(x, 0, out=x.new_ones(3).expand(3, 3)),
    "out with grad": lambda m, x: m.cumprod(x.requires_grad_(), 0, out=x.detach() + 1),
    "out elsewhere": lambda m, x: m.cumprod(x, 0, out=x.to("meta")),
    "a leaf in place": lambda m, x: in_place(m)(x.requires_grad_(), 0),
    "bool in place": lambda m, x: in_place(m)(x > 0, 0),
}


def in_place(module):
    return gems.cumprod_ if module is gems else torch.Tensor.cumprod_


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_have_pytorchs_types(device, case):
    with pytest.raises(Exception) as theirs:
        REFUSALS[case](torch, torch.ones(3, 3, device=device))
    with pytest.raises(theirs.type):
        REFUSALS[case](gems, torch.ones(3, 3, device=device))


def test_refusals_of_gems_alone(device):
    x = near_one(8, dtype=torch.complex64, device=device)
    before = x.clone()
    with pytest.raises(RuntimeError, match="overlaps"):
        gems.cumprod(x[:-1], 0, out=x[1:])
    assert torch.equal(x, before)
    with pytest.raises(RuntimeError, match="complex"):
        gems.cumprod(x, 0, dtype=torch.float32)
    with pytest.raises(NotImplementedError, match="uint16"):
        gems.cumprod(x.real.to(torch.uint16), 0)
    with pytest.raises(RuntimeError, match="rank"):
        gems.cumprod(x.new_ones([1] * 17), 0)


def test_autocast(device):
    x = near_one(5, dtype=torch.bfloat16, device=device)
    with torch.autocast(device, torch.bfloat16):
        assert gems.cumprod(x, 0).dtype == torch.cumprod(x, 0).dtype
        assert gems.cumprod(x, 0, dtype=x.dtype).dtype == x.dtype


def test_threads(device):
    inputs = [near_one(3, 20 + index, device=device) for index in range(16)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: gems.cumprod(x, 1), inputs))
    torch.testing.assert_close(results, [x.cumprod(1) for x in inputs])
