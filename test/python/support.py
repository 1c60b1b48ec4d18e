"""References, and the accuracy contract of docs/svd.md."""

import contextlib
import datetime
import math
import os
import subprocess
import sys
from unittest import mock

import torch
import torch.distributed as dist

FULL_TYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]
FLOAT_TYPES = [torch.float16, torch.bfloat16, *FULL_TYPES]


def wide(tensor):
    dtype = torch.promote_types(tensor.dtype, torch.float64)
    return tensor.detach().to("cpu", dtype).resolve_conj().resolve_neg()


def svd_bound(dtype, width, longer):
    eps = torch.finfo(dtype).eps
    computed = min(eps, torch.finfo(torch.float32).eps)
    bound = computed * (10 * math.sqrt(width) + math.sqrt(longer))
    return bound if eps == computed else bound + 2 * eps


def check_svd(a, u, s, vh):
    """Signs and phases are free, so the factors are held to what defines them."""
    dtype, k, longer = a.dtype, min(a.shape[-2:]), max(a.shape[-2:])
    a, u, s, vh = map(wide, (a, u, s, vh))
    bound = svd_bound(dtype, k, longer)
    residual = (u[..., :k] * s[..., None, :]) @ vh[..., :k, :] - a
    assert (residual.norm(dim=(-2, -1)) <= bound * a.norm(dim=(-2, -1))).all()
    exact = torch.linalg.svdvals(a)
    assert ((s - exact).abs() <= bound * exact[..., :1]).all()
    for factor in (u, vh.mH):
        width = factor.shape[-1]
        skew = (factor.mH @ factor - torch.eye(width)).abs()
        assert (skew <= svd_bound(dtype, width, longer)).all()


def reference_cumprod(x, dim, exclusive=False, reverse=False):
    x = x.flip(dim) if reverse else x
    if exclusive:
        x = torch.cat((torch.ones_like(x.narrow(dim, 0, 1)), x), dim)
    y = x.cumprod(dim)
    y = y.narrow(dim, 0, y.shape[dim] - exclusive)
    return y.flip(dim) if reverse else y


def check_cumprod(y, exact, length):
    """`exact` is computed in f64, with an error of its own."""
    if y.dtype in (torch.float16, torch.bfloat16):
        allowed = 1
    else:
        allowed = 16 if y.dtype == torch.float32 else 16 + 4 * math.sqrt(length)
    info = torch.finfo(y.dtype)
    rtol = allowed * info.eps
    torch.testing.assert_close(wide(y), exact, rtol=rtol, atol=rtol * info.tiny)


def near_one(*shape, dtype=torch.float32, device="cpu", spread=0.1):
    return 1 + spread * torch.randn(shape, dtype=dtype, device=device)


def run_ranks(count, *program):
    """Runs a Python program once for each rank, which is its last argument."""
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    workers = [
        subprocess.Popen([sys.executable, *program, str(rank)], env=environment)
        for rank in range(count)
    ]
    try:
        assert [worker.wait(600) for worker in workers] == [0] * count
    finally:
        for worker in workers:
            worker.kill()


@contextlib.contextmanager
def gloo_group(store, count, rank):
    """For a program of run_ranks. All the ranks draw the same numbers."""
    limit = datetime.timedelta(minutes=2)
    dist.init_process_group("gloo", f"file://{store}", limit, count, int(rank))
    torch.manual_seed(0)
    yield
    dist.barrier()
    dist.destroy_process_group()


@contextlib.contextmanager
def watching_gathers():
    """Gives a list, which gets the number of elements sent to each all_gather."""
    sizes, all_gather = [], dist.all_gather

    def counting(parts, tensor, group):
        sizes.append(tensor.numel())
        all_gather(parts, tensor, group)

    with mock.patch.object(dist, "all_gather", counting):
        yield sizes


@contextlib.contextmanager
def forbidding_waits():
    """PyTorch raises on any of its own calls that waits for the GPU."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
