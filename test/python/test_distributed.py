"""gems.distributed in three gloo processes, each of which runs this file."""

import itertools
import sys

import pytest
import torch
import torch.distributed as dist
from support import (
    FLOAT_TYPES,
    check_cumprod,
    check_svd,
    gloo_group,
    near_one,
    run_ranks,
    watching_gathers,
    wide,
)

import gems

RANKS = 3
SPLITS = [(7, 2, 11), (0, 20, 0), (9, 0, 1), (1, 1, 0), (0, 0, 0)]


def mine(whole, split, dim):
    return whole.split(split, dim)[dist.get_rank()]


def gather(shard):
    shards = [None] * RANKS
    dist.all_gather_object(shards, shard.cpu())
    return shards


def check_svds(device):
    for split, dtype in itertools.product(SPLITS, FLOAT_TYPES):
        a = torch.randn(2, sum(split), 4, dtype=dtype).to(device)
        a[1, :, 3] = a[1, :, 0]
        u, s, vh = gems.distributed.svd(mine(a, split, 1))
        assert u.shape[1] == split[dist.get_rank()] and u.dtype == vh.dtype == dtype
        assert all(torch.equal(other, vh.cpu()) for other in gather(vh))
        check_svd(a, torch.cat(gather(u), 1), s, vh)


def check_cumprods(device):
    for split, exclusive, reverse in itertools.product(SPLITS, *[[False, True]] * 2):
        form = {"exclusive": exclusive, "reverse": reverse}
        shape = 2, sum(split), 3
        for dtype in (torch.bfloat16, torch.float32, torch.complex128):
            x = near_one(*shape, dtype=dtype).to(device)
            y = gems.distributed.cumprod(mine(x, split, 1), -2, **form)
            exact = mine(gems.cumprod(wide(x).to(device), 1, **form).cpu(), split, 1)
            assert y.dtype == dtype
            check_cumprod(y, exact, sum(split))
        x = torch.randint(-1, 100, shape, dtype=torch.int16).to(device)
        for dtype in (None, torch.int8, torch.bool):
            y = gems.distributed.cumprod(mine(x, split, 1), 1, dtype=dtype, **form)
            exact = mine(gems.cumprod(x, 1, dtype=dtype, **form), split, 1)
            torch.testing.assert_close(y, exact)


def check_range(device):
    up, down, inf = 2.0**1000, 2.0**-1000, torch.inf
    for line, expected in (
        ([up, up, up, down, down, down], [up, inf, inf, inf, up, 1]),
        ([down, down, down, up, up, up], [down, 0, 0, 0, down, 1]),
        ([0, 1, up, up, up, up], [0] * 6),
        ([inf, 1, down, down, down, -down], [inf] * 5 + [-inf]),
    ):
        x = torch.tensor([line, expected], dtype=torch.float64, device=device)
        line, expected = mine(x, 2, 1)
        assert torch.equal(gems.distributed.cumprod(line, 0), expected)


def check_traffic(device):
    with watching_gathers() as sizes:
        gems.distributed.svd(torch.randn(100, 4).to(device))
        gems.distributed.cumprod(torch.randn(100, 4).to(device), 0)
    assert sizes == [16, 4, 4]


def check_refusals_and_groups(device):
    rank = dist.get_rank()
    x = torch.full((4, 2), 2.0, device=device)
    with pytest.raises(RuntimeError, match="disagree"):
        gems.distributed.svd(x[:, : 1 + rank % 2])
    with pytest.raises(RuntimeError, match="disagree"):
        gems.distributed.cumprod(x, 0, reverse=rank == 1)
    with pytest.raises(RuntimeError, match="not differentiable"):
        gems.distributed.svd(x.clone().requires_grad_(rank == 2))
    cumprod, svd = gems.distributed.cumprod, gems.distributed.svd
    for error, mistake in (
        (TypeError, lambda: cumprod([2.0], 0)),
        (TypeError, lambda: cumprod(x, lambda: 0)),
        (TypeError, lambda: cumprod(x, 0, dtype="float32")),
        (IndexError, lambda: cumprod(x, 2)),
        (RuntimeError, lambda: cumprod(x, 0, reverse=x)),
        (NotImplementedError, lambda: cumprod(x.to(torch.uint16), 0)),
        (NotImplementedError, lambda: svd(x.to_sparse())),
        (RuntimeError, lambda: svd(x[0])),
        (RuntimeError, lambda: cumprod(x.to("meta"), 0)),
        (RuntimeError, lambda: torch.func.jvp(lambda x: cumprod(x, 0), (x,), (x,))),
    ):
        with pytest.raises(error, match=None if rank == 1 else "on rank 1"):
            mistake() if rank == 1 else cumprod(x, 0)
    pair = dist.new_group([1, 2])
    if rank > 0:
        assert gems.distributed.cumprod(x, 0, group=pair)[-1, 0] == 16**rank
        u, s, vh = gems.distributed.svd(x, group=pair)
        shards = [None, None]
        dist.all_gather_object(shards, u.cpu(), pair)
        check_svd(torch.cat((x, x)), torch.cat(shards), s, vh)


def test_three_processes(device, tmp_path):
    run_ranks(RANKS, __file__, device, tmp_path / "store")


@pytest.mark.gpu
def test_nccl_takes_every_exchange(monkeypatch):
    """With one rank, since NCCL wants a GPU for each."""
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    dist.init_process_group("nccl", store=dist.HashStore(), world_size=1, rank=0)
    try:
        for dtype in (torch.bfloat16, torch.complex64):
            x = near_one(9, 4, dtype=dtype, device="cuda")
            check_svd(x, *gems.distributed.svd(x))
            check_cumprod(gems.distributed.cumprod(x, 0), wide(x).cumprod(0), 9)
    finally:
        dist.destroy_process_group()


def work(device, store, rank):
    with gloo_group(store, RANKS, rank):
        check_svds(device)
        check_cumprods(device)
        check_range(device)
        check_traffic(device)
        check_refusals_and_groups(device)


if __name__ == "__main__":
    work(*sys.argv[1:])
