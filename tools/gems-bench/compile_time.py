#!/usr/bin/env python3
"""Prints the processor time that gems-compile takes for inputs of growing size."""

import argparse
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

STATIC, DYNAMIC = "tensor<32x32xf32>", "tensor<?x32xf32>"

# A step gives the lines that make %v{i + 1} from %v{i}.
Step = Callable[[int], str]


def binary(i: int) -> str:
    return f"%v{i + 1} = arith.{('addf', 'mulf')[i % 2]} %v{i}, %w : !t"


def with_constant(i: int) -> str:
    constant = f"%c{i} = arith.constant dense<{i + 2}.0> : !t\n"
    return constant + binary(i).replace("%w", f"%c{i}")


def reusing(i: int) -> str:
    """Each value is read by the next two ops."""
    return binary(i).replace("%w", f"%v{max(i - 1, 0)}")


def cumprod(i: int) -> str:
    return (
        f"%e{i} = tensor.empty() : !t\n"
        f"%v{i + 1} = gems.cumprod ins(%v{i} : !t) outs(%e{i} : !t) dim({i % 2}) -> !t"
    )


def function(steps: list[Step], tensor: str = STATIC) -> str:
    head = [f"!t = {tensor}", "func.func @f(%v0: !t, %w: !t) -> !t {"]
    body = [step(i) for i, step in enumerate(steps)]
    return "\n".join([*head, *body, f"return %v{len(steps)} : !t", "}\n"])


CHAINS = [100, 1000, 10000]
INPUTS: dict[str, tuple[list[int], Callable[[int], str]]] = {
    "elementwise": (CHAINS, lambda n: function([binary] * n)),
    "dynamic": (CHAINS, lambda n: function([binary] * n, DYNAMIC)),
    "constants": (CHAINS, lambda n: function([with_constant] * n)),
    "reused": (CHAINS, lambda n: function([reusing] * n)),
    "before-cumprod": (CHAINS, lambda n: function([*[binary] * n, cumprod])),
    "after-cumprod": (CHAINS, lambda n: function([cumprod, *[binary] * n])),
    "cumprods": ([5, 50], lambda n: function([cumprod] * n)),
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(compiler: str, text: str, limit: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, module = Path(folder, "f.mlir"), Path(folder, "f.gems")
        source.write_text(text)
        before = children_seconds()
        try:
            subprocess.run([compiler, source, "-o", module], check=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return f"stopped after {limit}"
        return f"{children_seconds() - before:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="gems-compile", help="its path")
    parser.add_argument("--input", action="append", choices=INPUTS, help="only these")
    parser.add_argument("--most-ops", type=int, default=max(CHAINS))
    parser.add_argument("--limit", type=int, default=300, help="seconds for one input")
    options = parser.parse_args()
    print("| Input | Ops | Seconds |\n|---|--:|--:|")
    for name in options.input or INPUTS:
        counts, make = INPUTS[name]
        for count in counts:
            if count <= options.most_ops:
                seconds = measure(options.compiler, make(count), options.limit)
                print(f"| {name} | {count} | {seconds} |", flush=True)


if __name__ == "__main__":
    main()
