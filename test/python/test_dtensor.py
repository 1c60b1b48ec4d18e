"""DTensors on a 2×2 mesh of gloo processes, each of which runs this file."""

import itertools
import sys

import pytest
import torch
import torch.distributed as dist
from support import check_svd, gloo_group, near_one, run_ranks, watching_gathers
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
)
from torch.distributed.tensor.debug import CommDebugMode

import gems

RANKS = 4
WHOLE = Replicate()


def spread(tensor, mesh, *places):
    return distribute_tensor(tensor.detach(), mesh, places, src_data_rank=None)


def check_like_whole(function, *tensors):
    """Values and gradients are those of the whole tensors, and no result is sent."""
    wholes = [one.full_tensor().requires_grad_() for one in tensors]
    tensors = [one.requires_grad_() for one in tensors]
    with CommDebugMode() as traffic:
        found = function(*tensors)
    assert traffic.get_total_counts() == 0
    assert found.placements == tensors[0].placements
    found, exact = found.full_tensor(), function(*wholes)
    torch.testing.assert_close(found, exact)
    weights = torch.randn_like(exact.contiguous())
    gradients = torch.autograd.grad(found, tensors, weights)
    for one, whole in zip(
        gradients, torch.autograd.grad(exact, wholes, weights), strict=True
    ):
        torch.testing.assert_close(one.full_tensor(), whole)


def check_batches(mesh):
    # The shards are uneven, and with both on dimension 0 one is empty.
    a = torch.randn(3, 5, 4, 3, dtype=torch.float64)
    offsets = torch.tensor([0, 1, 4])
    for places in (
        (WHOLE, WHOLE),
        (Shard(1), WHOLE),
        (Shard(0), Shard(1)),
        (Shard(0),) * 2,
    ):
        for function in (
            gems.linalg.svdvals,
            lambda a: gems.linalg.svdvals(a, rank=2),
            lambda a: gems.linalg.polar(a).H,
            lambda a: gems.linalg.nearest_rotation(a[:, :, :3]),
            lambda a: gems.svd(a).V.abs(),
            lambda a: gems.linalg.svd(a, False, check=False).U.abs(),
            lambda a: gems.cumprod(a, -1, exclusive=True),
            lambda a: gems.cumprod(a, 2, offsets=offsets),
            lambda a: gems.cumprod_(a.clone(), 2),
        ):
            check_like_whole(function, spread(a, mesh, *places))
        check_like_whole(
            lambda b, a, h: gems.linear_recurrence(a, b, 2, initial=h),
            spread(a, mesh, *places),
            spread(a[0, :, :, :1] / 2, mesh, WHOLE, WHOLE),
            spread(a[0, 0, 0], mesh, WHOLE, WHOLE),
        )
        factors = gems.linalg.svd_ex(spread(a, mesh, *places))
        check_svd(a, *(one.full_tensor() for one in factors[:3]))
        assert factors.info.shape == (3, 5)
    later = spread(a, mesh, Shard(3), Shard(1))
    check_like_whole(lambda x: gems.cumprod(x, 0), later)

    pending = DTensor.from_local(a, mesh, (Partial(), WHOLE))
    found = gems.linalg.svdvals(pending).full_tensor()
    torch.testing.assert_close(found, torch.linalg.svdvals(2 * a))


def check_divided(mesh):
    with watching_gathers() as sizes:
        tall = torch.randn(2, 101, 3, dtype=torch.complex64)
        for a, dim in (tall, 1), (tall.mT, 2):
            given = spread(a, mesh, Shard(0), Shard(dim))
            u, s, vh, info = gems.linalg.svd_ex(given, False)
            assert (u, vh)[dim - 1].placements == given.placements
            assert s.placements == (Shard(0), WHOLE) and not info.full_tensor().any()
            check_svd(a, u.full_tensor(), s.full_tensor(), vh.full_tensor())
            torch.testing.assert_close(
                gems.svd(given).V.full_tensor(), vh.full_tensor().mH
            )
        x = near_one(101, 4)
        for exclusive, reverse in itertools.product([False, True], repeat=2):
            form = {"exclusive": exclusive, "reverse": reverse}
            y = gems.cumprod(spread(x, mesh, Shard(0), Shard(1)), 0, **form)
            torch.testing.assert_close(y.full_tensor(), gems.cumprod(x, 0, **form))
    assert max(sizes) == 3 * 3


def check_refusals(mesh):
    a = torch.randn(2, 6, 4)
    rows, both = spread(a, mesh, Shard(1), WHOLE), spread(a, mesh, Shard(1), Shard(2))
    offsets = torch.tensor([0, 6])
    for error, cause, mistake in (
        (NotImplementedError, "only a thin", lambda: gems.linalg.svd(rows)),
        (NotImplementedError, "only one", lambda: gems.linalg.svdvals(both)),
        (
            NotImplementedError,
            "segments",
            lambda: gems.cumprod(rows, 1, offsets=offsets),
        ),
        (
            NotImplementedError,
            "recurrence",
            lambda: gems.linear_recurrence(rows, rows, 1),
        ),
        (TypeError, "must be a DTensor", lambda: gems.linear_recurrence(a, rows, 0)),
        (TypeError, "must be a DTensor", lambda: gems.cumprod(rows, 0, out=a)),
        (RuntimeError, "not differentiable", lambda: gems.svd(rows.requires_grad_())),
    ):
        with pytest.raises(error, match=cause):
            mistake()
    a[1, 5, 0] = torch.inf
    for dim in 0, 1:
        with pytest.raises(torch.linalg.LinAlgError, match="element 1.*non-finite"):
            gems.linalg.svdvals(spread(a, mesh, Shard(dim), WHOLE), check=True)


def test_four_processes(tmp_path):
    run_ranks(RANKS, __file__, tmp_path / "store")


@pytest.mark.gpu
def test_one_gpu(monkeypatch):
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    dist.init_process_group("nccl", store=dist.HashStore(), world_size=1, rank=0)
    try:
        mesh, a = init_device_mesh("cuda", (1,)), torch.randn(3, 9, 4, device="cuda")
        check_like_whole(gems.linalg.svdvals, spread(a, mesh, Shard(0)))
        factors = gems.linalg.svd(spread(a, mesh, Shard(1)), False, check=True)
        check_svd(a, *(one.full_tensor() for one in factors))
    finally:
        dist.destroy_process_group()


def work(store, rank):
    with gloo_group(store, RANKS, rank):
        mesh = init_device_mesh("cpu", (2, 2))
        check_batches(mesh)
        check_divided(mesh)
        check_refusals(mesh)


if __name__ == "__main__":
    work(*sys.argv[1:])
