#!/usr/bin/env python3
"""Prints the share of f64 in each call's floating-point operations, by ncu's count.

Set GEMS_SLOW_F64=1 to count the plans for GPUs whose f64 is slow.
"""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import torch

import gems

THREAD = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum".format
TENSOR = "sm__ops_path_tensor_src_{}.sum".format
WIDE = {THREAD("dadd"): 1, THREAD("dmul"): 1, THREAD("dfma"): 2, TENSOR("fp64"): 1}
NARROW = {THREAD("fadd"): 1, THREAD("fmul"): 1, THREAD("ffma"): 2}
NARROW |= {TENSOR("tf32_dst_fp32"): 1, TENSOR("fp16"): 1}
# The kernel of torch.cuda._sleep, which marks the end of a case.
MARK = "spin_kernel"


def thin(a: Any) -> Any:
    return gems.linalg.svd(a, full_matrices=False)


def leading(a: Any) -> Any:
    """Of a matrix whose singular values fall like 1 / i."""
    lengths = torch.arange(1, a.shape[-1] + 1, device=a.device)
    return gems.linalg.svd_lowrank(a / lengths, 16)


def with_gradient(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def both(a: Any) -> Any:
        result = function(a.requires_grad_())
        return torch.autograd.grad(result, a, torch.randn_like(result))

    return both


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "svd": thin,
    "svdvals": gems.linalg.svdvals,
    "svd_lowrank": leading,
    "svd and gradient": with_gradient(lambda a: thin(a).U),
    "polar and gradient": with_gradient(lambda a: gems.linalg.polar(a)[0]),
    "cumprod and gradient": with_gradient(lambda a: gems.cumprod(a, -1)),
    "linear_recurrence and gradient": with_gradient(
        lambda a: gems.linear_recurrence(a, a, dim=-1)
    ),
}
CASES = [
    ("svd", (4096, 16, 16), torch.float32),
    ("svd", (64, 33, 33), torch.float32),
    ("svdvals", (256, 40, 40), torch.complex64),
    ("svd", (4, 100000, 3), torch.bfloat16),
    ("svd", (1, 20000, 48), torch.float32),
    ("svd", (1, 300, 300), torch.complex64),
    ("svdvals", (1, 1024, 1024), torch.float16),
    ("svd_lowrank", (1, 512, 512), torch.float32),
    ("svd and gradient", (4096, 3, 3), torch.float32),
    ("svd and gradient", (512, 25, 25), torch.float32),
    ("polar and gradient", (4096, 2, 2), torch.float32),
    ("polar and gradient", (4, 128, 128), torch.complex64),
    ("cumprod and gradient", (1, 64, 65536), torch.bfloat16),
    ("linear_recurrence and gradient", (1, 1024, 1024), torch.float32),
]


def run_cases(first: int, count: int) -> None:
    for name, shape, dtype in CASES[first : first + count]:
        FUNCTIONS[name](torch.randn(shape, dtype=dtype, device="cuda"))
        torch.cuda._sleep(1)
    torch.cuda.synchronize()


def count_operations(first: int, count: int) -> list[dict[str, str]]:
    """A row for each kernel."""
    with tempfile.NamedTemporaryFile("r") as log:
        options = ["--csv", "--page=raw", "--print-units=base", "--log-file", log.name]
        options += ["--cache-control=none", "--clock-control=none"]
        options += ["-k", f"regex:^gems_|{MARK}", "--metrics", ",".join(WIDE | NARROW)]
        child = [sys.executable, __file__, "--run", str(first), str(count)]
        subprocess.run(["ncu", *options, *child], check=True)
        return list(csv.DictReader(line for line in log if line.startswith('"')))[1:]


def report(first: int, count: int) -> None:
    cases, totals = iter(CASES[first:]), [0.0, 0.0]
    for row in count_operations(first, count):
        for side, weights in enumerate((WIDE, NARROW)):
            for metric, weight in weights.items():
                totals[side] += weight * float(row[metric].replace(",", ""))
        if MARK in row["Kernel Name"]:
            print(*next(cases), f"{totals[0] / sum(totals):.4%}", flush=True)
            totals = [0.0, 0.0]


def main() -> None:
    """The arguments may name the first case and how many follow."""
    numbers = [int(word) for word in sys.argv[1:] if word != "--run"]
    (run_cases if "--run" in sys.argv else report)(*(numbers or [0, len(CASES)]))


if __name__ == "__main__":
    main()
