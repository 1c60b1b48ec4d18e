"""Prints the host time of gems's Python calls on a GPU, beside PyTorch's own."""

import functools
import importlib.util
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

import gems

# A burst is too short to fill the launch queue, so the GPU never holds it up.
BURST, BURSTS = 50, 21


def time_burst(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(BURST):
        call()
    seconds = time.perf_counter() - start
    torch.cuda.synchronize()
    return seconds / BURST * 1e6


def calls_of(module: Any, a: Any) -> dict[str, Callable[[], object]]:
    return {
        "svd": lambda: module.svd(a),
        "svdvals": lambda: module.linalg.svdvals(a),
        "cumprod": lambda: module.cumprod(a, 1),
    }


def report(rows: dict[str, dict[str, Callable[[], object]]]) -> None:
    """The rows take turns, since the host's speed drifts."""
    calls = [call for row in rows.values() for call in row.values()]
    rounds = [[time_burst(call) for call in calls] for _ in range(BURSTS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    for name, row in rows.items():
        cells = (f"{next(medians):.1f}" for _ in row)
        print("|", " | ".join([name, *cells]), "|", flush=True)


def with_backward(module: Any, a: Any) -> dict[str, Callable[[], object]]:
    def both(forward: Callable[[], Any], weights: Any) -> object:
        return torch.autograd.grad(forward(), a, weights)

    calls = calls_of(module, a)
    calls["svd"] = lambda: module.svd(a).U
    return {
        name: functools.partial(both, call, torch.ones_like(call()))
        for name, call in calls.items()
    }


def main() -> None:
    a = torch.randn(64, 3, 3, device="cuda")
    leaf = a.clone().requires_grad_()
    print(f"{torch.cuda.get_device_name()}, 64 matrices of 3x3, microseconds a call")
    print("| Call | `svd` | `svdvals` | `cumprod` |\n|---|--:|--:|--:|")
    for suffix, calls, operand in [
        ("", calls_of, a),
        (", recording a gradient", calls_of, leaf),
        (", forward and backward", with_backward, leaf),
    ]:
        report({one.__name__ + suffix: calls(one, operand) for one in (gems, torch)})
    for check in (False, True):
        with gems.torch.use_gems(check=check):
            report({f"routed, `check={check}`": calls_of(torch, a)})
    if importlib.util.find_spec("cupy"):
        array = importlib.import_module("cupy").from_dlpack(a)
        report({"gems on CuPy": calls_of(gems, array)})
    if importlib.util.find_spec("jax"):
        array = importlib.import_module("jax.numpy").asarray(a.cpu().numpy())
        report({"gems on JAX": calls_of(gems, array)})
    compiled = {name: torch.compile(call) for name, call in calls_of(gems, a).items()}
    report({"gems, compiled": compiled})


if __name__ == "__main__":
    main()
