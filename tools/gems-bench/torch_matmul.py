#!/usr/bin/env python3
"""Times cuBLAS, through PyTorch, on gems-bench's results for cases/matmul.csv.

Prints both rates as a Markdown table.
"""

import argparse
from pathlib import Path

import torch
from report import read_rows
from torch_peers import median_time


def time_cublas(shapes: list[list[int]]) -> float:
    a, b, c = (torch.randn(s, device="cuda", dtype=torch.float64) for s in shapes)
    c.baddbmm_(a, b)
    return median_time(lambda: c.baddbmm_(a, b))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a CSV file written by gems-bench")
    print("| Batch × rows×depth×columns | gems, TFLOP/s | cuBLAS | Share |")
    print("| --- | ---: | ---: | ---: |")
    for row in read_rows(parser.parse_args().results):
        shapes = [[int(n) for n in shape.split("x")] for shape in row["shapes"].split()]
        (batch, rows, depth), (_, _, columns), _ = shapes
        ours, theirs = (
            2e-6 * batch * rows * depth * columns / microseconds
            for microseconds in (float(row["gems_us"]), time_cublas(shapes))
        )
        name = f"{batch} × {rows}×{depth}×{columns}"
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.0%} |")


if __name__ == "__main__":
    main()
