"""One run of gems-bench."""

import csv
import os
import subprocess
import tempfile
from pathlib import Path

from cases import Refusal
from folder import find_tool

Row = dict[str, str]

# Rank-deficient and graded input take paths that random input does not.
CHECKED_INPUTS = ["random", "half-rank", "geometric"]
# The driver's cache must hold every candidate, or timing compiles them again.
ENVIRONMENT = {"CUDA_CACHE_MAXSIZE": str(2**32 - 1)}


def run_bench(
    op: str, target: str, modules: list[Path], rows: list[Row], flags: list[str]
) -> tuple[str, list[Row]]:
    """The device's name, and the results."""
    with tempfile.TemporaryDirectory() as scratch:
        cases, results = Path(scratch, "cases.csv"), Path(scratch, "results.csv")
        with cases.open("w", newline="") as file:
            columns = dict.fromkeys(column for row in rows for column in row)
            writer = csv.DictWriter(file, list(columns))
            writer.writeheader()
            writer.writerows(rows)
        command = [find_tool("gems-bench"), op, "--no-peers", f"--device={target}"]
        command += [*flags, f"--cases={cases}", f"--csv={results}"]
        command += [f"--module={module}" for module in modules]
        done = subprocess.run(
            command, capture_output=True, text=True, env=ENVIRONMENT | os.environ
        )
        if done.returncode not in (0, 1):
            raise Refusal(f"gems-bench failed:\n{done.stdout}{done.stderr}")
        device = done.stderr.partition("device: ")[2].splitlines()[0]
        if not results.exists():
            return device, []
        with results.open(newline="") as file:
            return device, list(csv.DictReader(file))


def name_of(result: Row) -> str:
    """The name of the candidate's module, or a built-in entry's label."""
    return result["entry"].partition("_as_")[0]
