"""usage: first_call.py [--torch] [CASE...]

Times the first call of a new process, with the driver's cache off, until its results
are ready. PyTorch has made the context by then. A case is as svd:float32:900x900.
"""

import argparse
import importlib
import os
import subprocess
import sys
import time

CASES = [
    "svd:float32:4096x3x3",
    "svd:float32:64x32x32",
    "svd:float32:900x900",
    "svd:float32:4096x4096",
    "svd:complex128:20000x200",
    "cumprod:float32:4096x4096",
]


def work(library: str, case: str) -> None:
    """Gets ready, says so, and then waits for its turn."""
    import torch

    module = importlib.import_module(library)
    op, dtype, sizes = case.split(":")
    shape = list(map(int, sizes.split("x")))
    a = torch.randn(shape, dtype=getattr(torch, dtype), device="cuda")
    torch.cuda.synchronize()
    print(flush=True)
    input()
    for _ in range(2):
        start = time.perf_counter()
        module.linalg.svd(a, False) if op == "svd" else module.cumprod(a, -1)
        torch.cuda.synchronize()
        print(f"| {1000 * (time.perf_counter() - start):.1f}", end=" ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", action="store_true", help="time PyTorch's own")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    parser.add_argument("cases", nargs="*", default=CASES)
    flags = parser.parse_args()
    if flags.worker:
        return work(flags.worker, *flags.cases)
    library = "torch" if flags.torch else "gems"
    workers = [
        subprocess.Popen(
            [sys.executable, __file__, "--worker", library, case],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "CUDA_CACHE_DISABLE": "1"},
        )
        for case in flags.cases
    ]
    for worker in workers:
        assert worker.stdout and worker.stdout.readline(), "a worker failed"
    print("| Case | First call, ms | Second |\n|---|--:|--:|")
    for case, worker in zip(flags.cases, workers, strict=True):
        print(f"| {case}", worker.communicate("\n")[0] + "|", flush=True)


if __name__ == "__main__":
    main()
