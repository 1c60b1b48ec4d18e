#!/usr/bin/env python3
"""Times PyTorch's compiled associative_scan as a linear recurrence.

The cases and the method are those of gems-bench. Prints a line of CSV for each case.
"""

import argparse
import csv
from collections.abc import Callable
from pathlib import Path

import torch
from torch._higher_order_ops.associative_scan import associative_scan
from torch_peers import Row, median_time, sample_factors

Step = tuple[torch.Tensor, torch.Tensor]


def compose(earlier: Step, later: Step) -> Step:
    return earlier[0] * later[0], later[0] * earlier[1] + later[1]


def recur(a: torch.Tensor, b: torch.Tensor, dim: int) -> torch.Tensor:
    return associative_scan(compose, (a, b), dim)[1]


def prepare(row: Row) -> Callable[[], object]:
    """Runs once, which compiles."""
    a, dim = sample_factors(row), int(row["dim"])
    b = a.clone()
    torch.compiler.reset()
    compiled = torch.compile(recur, dynamic=False, fullgraph=True)
    compiled(a, b, dim)
    return lambda: compiled(a, b, dim)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a file of cumprod's cases")
    with parser.parse_args().cases.open(newline="") as file:
        rows = list(csv.DictReader(file))
    print("shape,dim,dtype,us")
    for row in rows:
        time = median_time(prepare(row))
        print(f"{row['shape']},{row['dim']},{row['dtype']},{time:.1f}", flush=True)


if __name__ == "__main__":
    main()
