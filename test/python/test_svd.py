"""gems.svd and gems.linalg on PyTorch tensors, beside PyTorch's own."""

import pytest
import torch
from support import FLOAT_TYPES, FULL_TYPES, check_svd, svd_bound

import gems

SHAPES = [(3, 3), (5, 3), (2, 3, 6), (2, 2, 9, 4), (1, 4), (0, 3), (3, 0), (0, 2, 2)]


def assert_alike(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
        assert mine.device == other.device
        if mine.numel():
            assert mine.stride() == other.stride()


@pytest.mark.parametrize("dtype", FULL_TYPES, ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("full", [False, True])
def test_results_are_shaped_and_strided_as_pytorchs(device, dtype, shape, full):
    a = torch.randn(shape, dtype=dtype, device=device)
    new = gems.linalg.svd(a, full)
    check_svd(a, new.U, new.S, new.Vh)
    assert_alike(new, torch.linalg.svd(a, full))
    old = gems.svd(a, some=not full)
    check_svd(a, old.U, old.S, old.V.mH)
    assert_alike(old, torch.svd(a, some=not full))


@pytest.mark.parametrize("dtype", FLOAT_TYPES, ids=str)
def test_every_type_and_values_alone(device, dtype):
    a = torch.randn(3, 7, 5, dtype=dtype, device=device)
    u, s, vh = gems.linalg.svd(a, full_matrices=False)
    assert (u.dtype, s.dtype, vh.dtype) == (dtype, dtype.to_real(), dtype)
    check_svd(a, u, s, vh)
    values = gems.linalg.svdvals(a)
    assert ((values - s).abs() <= 2 * svd_bound(dtype, 5, 7) * s[:, :1]).all()


@pytest.mark.parametrize(
    ("shape", "dtype", "full"),
    [
        ((2, 2100, 5), torch.float32, False),
        ((2, 9, 800), torch.bfloat16, False),
        ((2, 40, 70), torch.float64, False),
        ((2, 70, 66), torch.complex64, False),
        ((2, 140, 6), torch.complex128, True),
        ((2, 35, 70), torch.complex128, True),
    ],
    ids=str,
)
def test_matrices_that_take_several_kernels(device, shape, dtype, full):
    a = torch.randn(shape, dtype=dtype, device=device).conj()
    a[1, :, 1] = a[1, :, 0]
    a[1, 1] = a[1, 0]
    check_svd(a, *gems.linalg.svd(a, full, check=True))
    a[0, 3, 3] = torch.inf
    u, s, v = gems.svd(a, some=not full)
    assert s[0].isnan().all()
    check_svd(a[1], u[1], s[1], v[1].mH)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", FULL_TYPES, ids=str)
@pytest.mark.parametrize("shape", [(2, 300, 300), (20_000, 48), (150, 700)], ids=str)
def test_large_matrices_when_routed(ran, shape, dtype):
    a = torch.randn(shape, dtype=dtype, device="cuda")
    with gems.torch.use_gems():
        factors = torch.linalg.svd(a, full_matrices=False)
    assert ran == ["svd"]
    check_svd(a, *factors)


@pytest.mark.parametrize("some", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=str)
def test_without_vectors_the_factors_are_zero(device, some, dtype):
    a = torch.randn(2, 5, 3, dtype=dtype, device=device)
    ours, theirs = gems.svd(a, some, False), torch.svd(a, some, False)
    assert_alike(ours, theirs)
    torch.testing.assert_close(tuple(ours), tuple(theirs))


def test_views_are_honoured(device):
    z = torch.randn(4, 6, 5, dtype=torch.complex64, device=device)
    lazy = [z.conj(), z.mH, z.conj().imag, torch._neg_view(z).conj()]
    for a in [*lazy, z[::2, 1:, ::2], z[0].expand(3, 6, 5), z.permute(2, 0, 1)]:
        before = a.clone()
        check_svd(a, *gems.linalg.svd(a))
        u, s, v = gems.svd(a)
        check_svd(a, u, s, v.mH)
        assert torch.equal(a, before)


def test_out(device):
    a = torch.randn(2, 5, 3, device=device)
    out = tuple(a.new_empty(0) for _ in range(3))
    result = gems.linalg.svd(a, out=out)
    assert all(r is o for r, o in zip(result, out, strict=True))
    check_svd(a, *out)
    assert_alike(out, torch.linalg.svd(a, out=tuple(a.new_empty(0) for _ in out)))

    gaps = a.new_zeros(2, 6)
    assert gems.linalg.svdvals(a, out=gaps[:, ::2]).data_ptr() == gaps.data_ptr()
    torch.testing.assert_close(gaps[:, ::2], out[1])
    assert not gaps[:, 1::2].any()

    with pytest.warns(UserWarning, match="resized"):
        u, s, v = gems.svd(a, out=out)
    check_svd(a, u, s, v.mH)


def test_flagged_matrices_raise_only_on_request(device):
    a = torch.randn(3, 4, 4, device=device)
    a[1, 2, 2] = torch.nan
    u, s, vh, info = gems.linalg.svd_ex(a)
    assert info.dtype == torch.int32 and info.tolist() == [0, 2, 0]
    assert s[1].isnan().all() and gems.svd(a).S[1].isnan().all()
    check_svd(a[::2], u[::2], s[::2], vh[::2])
    for function in (gems.svd, gems.linalg.svd, gems.linalg.svdvals):
        function(a[::2], check=True)
        for flagged in (a, a.clone().requires_grad_()):
            with pytest.raises(torch.linalg.LinAlgError, match="element 1.*non-finite"):
                function(flagged, check=True)


@pytest.mark.parametrize("driver", ["gesvd", "gesvdj", "gesvda"])
def test_a_driver_changes_nothing(device, driver):
    a = torch.randn(5, 3, device=device)
    assert torch.equal(gems.linalg.svd(a, driver=driver).S, gems.linalg.svd(a).S)


REFUSALS = {
    "a vector": lambda m, a: m.linalg.svd(a[0]),
    "integers": lambda m, a: m.svd(a.long()),
    "bools": lambda m, a: m.linalg.svdvals(a > 0),
    "a list": lambda m, a: m.svd(a.tolist()),
    "a driver": lambda m, a: m.linalg.svd(a, driver="best"),
    "a short out": lambda m, a: m.linalg.svd(a, out=(a.new_empty(0),)),
    "an out of lists": lambda m, a: m.linalg.svdvals(a, out=[]),
    "an out of integers": lambda m, a: m.linalg.svdvals(a, out=a.new_empty(0).int()),
    "out with grad": lambda m, a: m.linalg.svdvals(a.requires_grad_(), out=a[0, :0]),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_have_pytorchs_types(device, case):
    with pytest.raises(Exception) as theirs:
        REFUSALS[case](torch, torch.randn(3, 3, device=device))
    with pytest.raises(theirs.type):
        REFUSALS[case](gems, torch.randn(3, 3, device=device))


def test_what_has_no_strided_memory_is_refused():
    for a in (torch.eye(3).to_sparse(), torch.eye(3).to_sparse_csr()):
        with pytest.raises(NotImplementedError, match="strided"):
            gems.svd(a)
        with pytest.raises(NotImplementedError, match="strided"):
            gems.cumprod(a, 0)


def test_meta_tensors_give_shapes():
    a = torch.empty(2, 5, 3, device="meta")
    assert [t.shape for t in gems.svd(a)] == [t.shape for t in torch.svd(a)]


def test_autocast(device):
    a = torch.randn(5, 3, device=device)
    with torch.autocast(device, torch.bfloat16):
        assert gems.svd(a).U.dtype == torch.svd(a).U.dtype == torch.float32
        # On a GPU PyTorch refuses the half types.
        expected = torch.float32 if device == "cpu" else torch.bfloat16
        assert gems.linalg.svdvals(a.bfloat16()).dtype == expected


def test_the_cpu_needs_asking_for(monkeypatch):
    gems.svd(torch.eye(2))
    monkeypatch.delenv("GEMS_EMULATE")
    with pytest.raises(RuntimeError, match="GEMS_EMULATE=1"):
        gems.svd(torch.eye(2))
    with pytest.raises(RuntimeError, match="GEMS_EMULATE=1"):
        gems.cumprod(torch.eye(2), 0)
