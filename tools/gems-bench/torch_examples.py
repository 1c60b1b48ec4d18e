#!/usr/bin/env python3
"""Times PyTorch, eager and compiled, on the functions of examples/*.mlir.

The shapes and inputs are those of cases/examples.csv, and the method is that of
gems-bench. Prints a line of CSV for each function and mode.
"""

import argparse
from collections.abc import Callable

import torch
from torch_peers import median_time

Function = Callable[..., torch.Tensor]


def transmittance(alpha: torch.Tensor) -> torch.Tensor:
    clear = torch.cat([torch.ones_like(alpha[:, :1]), 1 - alpha[:, :-1]], 1)
    return alpha * torch.cumprod(clear, 1)


def composite(alpha: torch.Tensor, colours: torch.Tensor) -> torch.Tensor:
    return (transmittance(alpha)[..., None] * colours).sum(1)


def nearest_rotation(a: torch.Tensor) -> torch.Tensor:
    u, _, vh = torch.linalg.svd(a)
    det = torch.linalg.det(u @ vh)
    one = torch.ones_like(det)
    return (u * torch.stack([one, one, det], 1)[:, None]) @ vh


# Each function, what draws its inputs, and their shapes.
EXAMPLES: list[tuple[Function, Function, list[tuple[int, ...]]]] = [
    (transmittance, torch.rand, [(524288, 192)]),
    (composite, torch.rand, [(524288, 192), (524288, 192, 3)]),
    (nearest_rotation, torch.randn, [(1048576, 3, 3)]),
]


def time_example(function: Function, inputs: list[torch.Tensor]) -> float:
    function(*inputs)
    return median_time(lambda: function(*inputs))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("function,mode,us")
    for eager, draw, shapes in EXAMPLES:
        inputs = [draw(shape, device="cuda") for shape in shapes]
        compiled = torch.compile(eager, dynamic=False)
        for mode, function in [("eager", eager), ("torch.compile", compiled)]:
            time = time_example(function, inputs)
            print(f"{eager.__name__},{mode},{time:.1f}", flush=True)


if __name__ == "__main__":
    main()
