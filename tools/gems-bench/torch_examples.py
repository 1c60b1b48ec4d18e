#!/usr/bin/env python3
"""Times PyTorch, eager and compiled, on the functions of examples/*.mlir.

The shapes and inputs are those of cases/examples.csv, and the method is that of
gems-bench. Prints a line of CSV for each function and mode.
"""

import argparse
from collections.abc import Callable

import torch
from torch_peers import median_time

Function = Callable[[torch.Tensor], torch.Tensor]


def transmittance(alpha: torch.Tensor) -> torch.Tensor:
    clear = torch.cat([torch.ones_like(alpha[:, :1]), 1 - alpha[:, :-1]], 1)
    return alpha * torch.cumprod(clear, 1)


def nearest_rotation(a: torch.Tensor) -> torch.Tensor:
    u, _, vh = torch.linalg.svd(a)
    det = torch.linalg.det(u @ vh)
    one = torch.ones_like(det)
    return (u * torch.stack([one, one, det], 1)[:, None]) @ vh


EXAMPLES: dict[str, tuple[Function, Callable[[], torch.Tensor]]] = {
    "transmittance": (transmittance, lambda: torch.rand(524288, 192, device="cuda")),
    "nearest_rotation": (
        nearest_rotation,
        lambda: torch.randn(1048576, 3, 3, device="cuda"),
    ),
}


def time_example(function: Function, x: torch.Tensor) -> float:
    function(x)
    return median_time(lambda: function(x))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("function,mode,us")
    for name, (eager, draw) in EXAMPLES.items():
        compiled = torch.compile(eager, dynamic=False)
        for mode, function in [("eager", eager), ("torch.compile", compiled)]:
            print(f"{name},{mode},{time_example(function, draw()):.1f}", flush=True)


if __name__ == "__main__":
    main()
