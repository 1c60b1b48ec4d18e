"""Checks and times the candidates for exact shapes, and writes their rules."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import CHECKED_INPUTS, Row, name_of, run_bench
from cases import TYPES, Refusal
from folder import PREFIX, module_path, workers
from searches import Search
from table import TABLE_FORMAT


@dataclass(frozen=True)
class Bench:
    folder: Path
    target: str

    def run(
        self, search: Search, names: list[str], rows: list[Row], *options: str
    ) -> tuple[str, list[Row]]:
        """The device's name, and a result for each candidate and the built-in."""
        modules = [module_path(self.folder, name) for name in names]
        rows = [row | {"entries": ""} for row in rows]
        flags = [*options, f"--entries={PREFIX}"]
        try:
            device, found = run_bench(search.case.op, self.target, modules, rows, flags)
        except Refusal as cause:
            raise Refusal(f"{search.case.name}: {cause}") from None
        if not found:
            raise Refusal(f"{search.case.name}: gems-bench skipped the case")
        return device, found


def find_wrong(bench: Bench, search: Search) -> set[str]:
    row = search.case.row
    is_svd = search.case.op == "svd"
    rows = [row | {"input": kind} for kind in CHECKED_INPUTS] if is_svd else [row]
    _, results = bench.run(search, list(search.strategies), rows, "--once")
    return {name_of(result) for result in results if result["correct"] != "1"}


def check_ahead(
    bench: Bench, searches: list[Search], jobs: int
) -> Iterator[tuple[Search, set[str]]]:
    """Each search and its wrong entries. No check runs while the caller has one."""
    # The checks share the device, and fill the driver's cache of kernels.
    with workers(jobs) as pool:
        for first in range(0, len(searches), jobs):
            some = searches[first : first + jobs]
            failures = list(pool.map(lambda one: find_wrong(bench, one), some))
            yield from zip(some, failures, strict=True)


def write_rule(search: Search, times: dict[str, float], margin: float) -> str:
    """The measurements as comments, then a rule if a candidate has earned one."""
    case = search.case
    ranked = sorted(times, key=times.__getitem__)
    lines = [f"// {case.name}"] + [
        f"// {times[name]:10.1f} us  {search.strategies.get(name, f'built-in {name}')}"
        for name in ranked
    ]
    built_in = [times[name] for name in ranked if name not in search.strategies]
    best = next((name for name in ranked if name in search.strategies), None)
    if best and all(times[best] < (1 - margin) * time for time in built_in):
        label = re.sub(r"\W", "_", case.name)
        lines += [
            f'gems.rule "{label}" [{TYPES[case.result][0]}] '
            f"#gems.shape_class<{case.shape_class}>",
            f"    -> {search.strategies[best]}",
        ]
    return "\n".join(lines) + "\n"


def measure(
    bench: Bench, searches: list[Search], jobs: int, seconds: float, margin: float
) -> tuple[str, bool]:
    """The table, and whether every entry was accurate."""
    rules, device, accurate = [], "", True
    for search, wrong in check_ahead(bench, searches, jobs):
        accurate &= not wrong
        for name in sorted(wrong):
            what = search.strategies.get(name, f"built-in {name}")
            print(f"{search.case.name}: WRONG: {what}", file=sys.stderr)
        names = [name for name in search.strategies if name not in wrong]
        options = ["--no-check", f"--seconds={seconds}"]
        device, results = bench.run(search, names, [search.case.row], *options)
        times = {name_of(one): float(one["gems_us"]) for one in results}
        for name in names:
            if name not in times:
                unfit = f"{search.strategies[name]} does not accept the case"
                print(f"{search.case.name}: {unfit}", file=sys.stderr)
        if times := {name: times[name] for name in times if name not in wrong}:
            rules.append(write_rule(search, times, margin))
            print(rules[-1], flush=True)
    attributes = f"gems.table_format = {TABLE_FORMAT}, gems.before_built_in"
    head = [
        f"// Measured by gems-tune on {device}.",
        f"module attributes {{{attributes}}} {{\n",
    ]
    return "\n".join([*head, *rules, "}\n"]), accurate
