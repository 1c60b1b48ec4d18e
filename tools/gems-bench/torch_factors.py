#!/usr/bin/env python3
"""Times what is made of an SVD beside PyTorch, in microseconds of the GPU.

Each figure is the median of calls with the cache flushed before each. The host runs
ahead of the GPU, so its time doesn't count, except where PyTorch waits for the GPU.
"""

import argparse
import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import gems

MANY = 1 << 20
BACKWARD = [
    (MANY, 3, 3),
    (MANY // 4, 4, 4),
    (4096, 8, 8),
    (65536, 8, 8),
    (16384, 12, 12),
    (16384, 16, 16),
    (4096, 25, 25),
    (4096, 32, 32),
    (4096, 64, 8),
    (256, 64, 64),
    (32, 256, 256),
    (1, 100000, 16),
    (1, 1024, 1024),
    (1, 4096, 4096),
]


def measure(call: Callable[[], Any], repeats: int = 7) -> float:
    flush = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    call()
    times = []
    for _ in range(repeats):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(3_000_000)
        flush.zero_()
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end))
    return float(statistics.median(times))


def report(name: str, **calls: Callable[[], Any]) -> None:
    figures = (f"{who} {measure(call):.1f}" for who, call in calls.items())
    print(f"{name}: {', '.join(figures)}", flush=True)


def backward_pass(svd: Any, a: Tensor) -> Callable[[], Any]:
    factors = svd(a, full_matrices=False)
    cotangents = [torch.randn_like(one) for one in factors]
    return lambda: torch.autograd.grad(factors, a, cotangents, retain_graph=True)


def time_backward() -> None:
    for shape in BACKWARD:
        a = torch.randn(shape, device="cuda", requires_grad=True)
        ours = backward_pass(gems.linalg.svd, a)
        report(f"backward {shape}", gems=ours, torch=backward_pass(torch.linalg.svd, a))


def time_polar() -> None:
    a = torch.randn(MANY, 3, 3, device="cuda")
    tracked, cotangent = a.clone().requires_grad_(), torch.randn_like(a)
    rotate = gems.linalg.nearest_rotation
    report(
        f"rotation {tuple(a.shape)}",
        forward=lambda: rotate(a),
        recorded=lambda: rotate(tracked),
        both=lambda: torch.autograd.grad(rotate(tracked), tracked, cotangent),
    )
    for shape in [(MANY, 3, 3), (65536, 8, 8), (4096, 32, 32), (1, 1024, 1024)]:
        a = torch.randn(shape, device="cuda")
        report(
            f"polar {shape}",
            svd=functools.partial(gems.linalg.svd, a),
            polar=functools.partial(gems.linalg.polar, a),
            rotation=functools.partial(rotate, a),
        )


def time_leading() -> None:
    for rows, side in [(1024, 1024), (2048, 2048), (4096, 4096), (32768, 1024)]:
        a = torch.randn(rows, side, device="cuda")
        svd = functools.partial(gems.linalg.svd, a, full_matrices=False)
        report(
            f"leading {rows}x{side}",
            values=functools.partial(gems.linalg.svdvals, a),
            rank_16=functools.partial(svd, rank=16),
            an_eighth=functools.partial(svd, rank=side // 8),
            thin=svd,
        )


def draw_power_law(m: int, n: int, power: float = 1) -> Tensor:
    """Has the singular values 1 / i^power, with random vectors."""
    left, right = (
        torch.linalg.qr(torch.randn(rows, n, device="cuda")).Q for rows in (m, n)
    )
    return left / torch.arange(1, n + 1, device="cuda") ** power @ right


def time_lowrank() -> None:
    for shape in [(4096, 4096), (14336, 4096), (8192, 8192)]:
        a = draw_power_law(*shape)
        for rank in (1, 16, 64, 256):
            report(
                f"lowrank {shape} rank {rank}",
                gems=functools.partial(gems.linalg.svd_lowrank, a, rank),
                torch=functools.partial(torch.svd_lowrank, a, q=2 * rank, niter=2),
            )
    for power in (0.5, 0.25, 0):
        a = draw_power_law(4096, 4096, power)
        report(
            f"lowrank power {power}",
            gems=functools.partial(gems.linalg.svd_lowrank, a, 16),
            exact=functools.partial(gems.linalg.svd, a, rank=16),
        )


def main() -> None:
    groups = {
        "backward": time_backward,
        "polar": time_polar,
        "leading": time_leading,
        "lowrank": time_lowrank,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=groups, action="append")
    for name in parser.parse_args().only or groups:
        groups[name]()


if __name__ == "__main__":
    main()
