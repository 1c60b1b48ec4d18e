#!/usr/bin/env python3
"""Times cumprod and its gradient together, in gems and in PyTorch's eager mode.

The cases and the method are those of gems-bench, but both go through autograd. Prints a
line of CSV for each floating or complex case.
"""

import argparse
import csv
from collections.abc import Callable
from pathlib import Path

import torch
from torch_peers import DTYPES, Row, median_time, sample_factors

import gems


def time_step(cumprod: Callable[[torch.Tensor, int], torch.Tensor], row: Row) -> float:
    x, dim = sample_factors(row).requires_grad_(), int(row["dim"])
    cotangent = x.detach().clone()

    def step() -> object:
        return torch.autograd.grad(cumprod(x, dim), x, cotangent)

    step()
    return median_time(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a file of cumprod's cases")
    with parser.parse_args().cases.open(newline="") as file:
        rows = list(csv.DictReader(file))
    print("shape,dim,dtype,gems_us,torch_us")
    for row in rows:
        dtype = DTYPES[row["dtype"]]
        if dtype.is_floating_point or dtype.is_complex:
            ours, theirs = (time_step(one.cumprod, row) for one in (gems, torch))
            case = f"{row['shape']},{row['dim']},{row['dtype']}"
            print(f"{case},{ours:.1f},{theirs:.1f}", flush=True)


if __name__ == "__main__":
    main()
