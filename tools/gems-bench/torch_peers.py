#!/usr/bin/env python3
"""Adds PyTorch's times and errors to a gems-bench result file, in place.

cumprod gets the columns of `torch` (eager) and `inductor` (torch.compile). svd gets
those of `torch`, which torch.compile would only call. `peer` and `peer_us` are updated.
Rows with another input, layout or form than the default are left as they are.
"""

from __future__ import annotations

import argparse
import csv
import math
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch

Row = dict[str, str]
Result = tuple[float, float]  # microseconds, and the error in units of the bound

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
}
DEFAULT_VARIANTS = {"", "random", "row-major", "contiguous", "inclusive"}
SECONDS_A_MEASUREMENT = 0.02


def sample_times(work: Callable[[], object], count: int) -> list[float]:
    """As gems-bench does: by events, each run after a read that empties L2."""
    # Large enough that reading it outlasts the Python between two runs.
    zeros = torch.zeros(2**27, device="cuda")
    intervals = [
        [torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)
    ]
    for _ in range(16):
        zeros.sum()
    for start, stop in intervals:
        zeros.sum()
        start.record()
        work()
        stop.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(stop) * 1e3 for start, stop in intervals]


def median_time(work: Callable[[], object]) -> float:
    """`work` has already run once."""
    first = sample_times(work, 1)[0]
    runs = SECONDS_A_MEASUREMENT * 1e6 / first
    if runs < 0.2:
        return first
    return statistics.median(sample_times(work, min(max(int(runs), 3), 51)))


def sample_factors(row: Row) -> torch.Tensor:
    """Values whose product stays informative to the end of the axis."""
    shape = [int(size) for size in row["shape"].split("x")]
    dtype, length = DTYPES[row["dtype"]], shape[int(row["dim"])]
    torch.manual_seed(1)
    uniform = torch.rand(shape, device="cuda")
    if dtype == torch.bool:
        return uniform > 1 / (length + 1)
    if not (dtype.is_floating_point or dtype.is_complex):
        return ((uniform * 7).long() * 2 - 5).to(dtype)
    size = torch.randn(shape, device="cuda", dtype=torch.float64)
    size.div_(math.sqrt(length)).exp_()
    turn = (
        (2j * math.pi * uniform).exp() if dtype.is_complex else 1 - 2 * uniform.round()
    )
    return (size * turn).to(dtype)


def cumprod_error(factors: torch.Tensor, products: torch.Tensor, dim: int) -> float:
    """On the first line, or its first four million elements."""
    length = factors.shape[dim]
    first = (0,) * (factors.ndim - 1) + (slice(2**22),)
    x, found = (t.movedim(dim, -1)[first].cpu() for t in (factors, products))
    if found.dtype == torch.int64:
        return 0 if torch.equal(found, x.cumprod(0)) else math.inf
    wide = torch.promote_types(x.dtype, torch.float64)
    exact = np.cumprod(x.to(wide).numpy() * np.ones(1, np.longdouble))
    limits = torch.finfo(x.dtype)
    units = {torch.float16: 1, torch.bfloat16: 1, torch.float32: 16}
    bound = units.get(x.dtype, 16 + 4 * math.sqrt(length)) * limits.eps
    errors = np.abs(found.to(wide).numpy() - exact) / (np.abs(exact) + limits.tiny)
    return float(errors.max() / bound)


def prepare_cumprod(row: Row, compiled: bool) -> Callable[[], Result]:
    """Runs once, which compiles, and returns what takes the measurement."""
    factors, dim = sample_factors(row), int(row["dim"])

    def cumprod(x: torch.Tensor) -> torch.Tensor:
        return torch.cumprod(x, dim)

    function = torch.compile(cumprod, dynamic=False) if compiled else cumprod
    error = cumprod_error(factors, function(factors), dim)
    torch.cuda.empty_cache()
    return lambda: (median_time(lambda: function(factors)), error)


def svd_error(a: torch.Tensor, factors: tuple[torch.Tensor, ...]) -> float:
    """Residual and orthogonality of the first matrices, or the error of S alone."""
    m, n = a.shape[-2:]
    k, eps = min(m, n), float(torch.finfo(a.dtype).eps)
    wide = torch.promote_types(a.dtype, torch.float64)
    a, *parts = (t[:16].to(wide) for t in (a, *factors))

    def ratio(error: torch.Tensor, width: int) -> float:
        bound = eps * (10 * math.sqrt(width) + math.sqrt(max(m, n)))
        return float(error.abs().max().nan_to_num(math.inf)) / bound

    if len(parts) == 1:
        exact = torch.linalg.svdvals(a.cpu())
        return ratio((parts[0].cpu() - exact) / exact[:, :1], k)
    u, s, vh = parts
    rest = a - (u[..., :k] * s[:, None]) @ vh[:, :k]
    ratios = [ratio(torch.linalg.matrix_norm(rest) / torch.linalg.matrix_norm(a), k)]
    for q in (u, vh.mH):
        width = q.shape[-1]
        ratios.append(ratio(q.mH @ q - torch.eye(width, device=q.device), width))
    return max(ratios)


def measure_svd(row: Row) -> Result:
    batch, m, n = (int(row[column]) for column in ("batch", "m", "n"))
    # Past 32 rows or columns, PyTorch loops over the batch.
    part = batch if max(m, n) <= 32 else min(batch, 4)
    if part < batch and "torch" not in row.get("scaled", "").split():
        row["scaled"] = f"{row.get('scaled', '')} torch".strip()
    torch.manual_seed(1)
    a = torch.randn(part, m, n, device="cuda", dtype=DTYPES[row["dtype"]])

    def svd() -> tuple[torch.Tensor, ...]:
        if row["job"] == "values":
            return (torch.linalg.svdvals(a),)
        return tuple(torch.linalg.svd(a, full_matrices=row["job"] == "full"))

    error = svd_error(a, svd())
    return median_time(svd) * batch / part, error


def name_of(row: Row) -> str:
    columns = ("batch", "m", "n", "shape", "dim", "dtype", "job")
    return " ".join(row[column] for column in columns if column in row)


def record(row: Row, peer: str, result: Result) -> None:
    microseconds, error = result
    row[f"{peer}_us"], row[f"{peer}_error"] = f"{microseconds:.6g}", f"{error:.3g}"
    peers = [c.removesuffix("_error") for c in row if c.endswith("_error") and row[c]]
    peers = [name for name in peers if name != "gems"]
    row["peer"] = min(peers, key=lambda name: float(row[f"{name}_us"]))
    row["peer_us"] = row[f"{row['peer']}_us"]
    print(f"{name_of(row):32} {peer:9} {microseconds:12.1f} us  error {error:.2g}")


def serve_compiled(row: Row, parent: Connection) -> None:
    """Compiles beside the other workers, then measures when the GPU is its own."""
    measure = prepare_cumprod(row, compiled=True)
    parent.send("compiled")
    parent.recv()
    parent.send(measure())


def add_compiled(rows: list[Row], seconds: float) -> None:
    """Each row has a process, so that a compilation that runs long can be stopped."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch"])
    workers = []
    for row in rows:
        ours, theirs = context.Pipe()
        process = context.Process(target=serve_compiled, args=(row, theirs))
        process.start()
        theirs.close()
        workers.append((row, process, ours))
    deadline = time.monotonic() + seconds
    for row, process, pipe in workers:
        if not pipe.poll(max(deadline - time.monotonic(), 0)):
            print(f"{name_of(row):32} inductor  did not compile in {seconds:g} s")
            process.kill()
    for row, process, pipe in workers:
        try:
            pipe.recv()
            pipe.send("measure")
            record(row, "inductor", pipe.recv())
        except (EOFError, OSError):
            print(f"{name_of(row):32} inductor  gave no result")
        # An orderly exit would take seconds, and its context would share the GPU.
        process.kill()
        process.join()


def write_rows(path: Path, rows: list[Row]) -> None:
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    with staged.open("w", newline="") as file:
        columns = list(dict.fromkeys(column for row in rows for column in row))
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    staged.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a CSV file written by gems-bench")
    parser.add_argument(
        "--compile-seconds",
        type=float,
        default=75,
        help="the limit for each group of compilations; 0 leaves torch.compile out",
    )
    parser.add_argument("--jobs", type=int, default=20, help="compilations at once")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    try:
        with args.results.open(newline="") as file:
            rows = list(csv.DictReader(file))
    except OSError as error:
        parser.error(str(error))
    if not rows or "gems_us" not in rows[0]:
        parser.error(f"{args.results} holds no results of gems-bench")
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")

    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    variants = ("input", "layout", "form")
    plain = [r for r in rows if {r.get(c, "") for c in variants} <= DEFAULT_VARIANTS]
    is_cumprod = "shape" in rows[0]
    for row in plain:
        try:
            result = prepare_cumprod(row, False)() if is_cumprod else measure_svd(row)
        except RuntimeError as error:
            print(f"{name_of(row):32} torch     failed: {error}")
            continue
        record(row, "torch", result)
    write_rows(args.results, rows)
    torch.cuda.empty_cache()
    if is_cumprod and args.compile_seconds > 0:
        for first in range(0, len(plain), args.jobs):
            add_compiled(plain[first : first + args.jobs], args.compile_seconds)
            write_rows(args.results, rows)


if __name__ == "__main__":
    main()
