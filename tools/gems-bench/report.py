#!/usr/bin/env python3
"""Turns a gems-bench result file into a Markdown table, a chart or a plot."""

from __future__ import annotations

import argparse
import csv
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, str]

VARIANTS = ("input", "layout", "form")
SHAPE_COLUMNS = ("batch", "m", "n", "shape", "dim", "dtype", "job")


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def peers_of(rows: list[Row]) -> list[str]:
    names = [c.removesuffix("_error") for c in rows[0] if c.endswith("_error")]
    return [name for name in names if name != "gems"]


def shape_key(row: Row) -> tuple[str, ...]:
    return tuple(row.get(column, "") for column in SHAPE_COLUMNS)


def case_name(row: Row) -> str:
    if "shape" in row:
        shape = f"{row['shape'].replace('x', '×')} dim {row['dim']}"
    else:
        shape = f"{row['batch']} × {row['m']}×{row['n']}"
    words = [row.get(column, "") for column in ("dtype", "job", *VARIANTS)]
    return " ".join([shape, *filter(None, words)])


def number(value: float) -> str:
    """About three digits, and no exponent short of a billion."""
    if not value < 1e9:
        return f"{value:.0e}"
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def time_and_error(row: Row, name: str) -> str:
    if not row.get(f"{name}_us"):
        return ""
    scaled = "~" * (name in row.get("scaled", "").split())
    time, error = (number(float(row[f"{name}_{part}"])) for part in ("us", "error"))
    return f"{scaled}{time} ({error})"


def target_cell(row: Row, case: Row) -> str:
    if case.get("target_us"):
        target, limit = case["target_us"], float(case["target_us"])
    elif case.get("target_vs_copy"):
        target = f"{case['target_vs_copy']}×"
        limit = float(case["target_vs_copy"]) * float(row["copy_us"])
    else:
        return ""
    return target if float(row["gems_us"]) <= limit else f"{target}, **missed**"


def table(rows: list[Row], cases: list[Row]) -> str:
    targets = {shape_key(case): case for case in cases}
    has_variants = any(row.get(column) for row in rows for column in VARIANTS)
    has_entries = len({case_name(row) for row in rows}) < len(rows)
    firsts: dict[tuple[str, ...], float] = {}
    lines: list[Row] = []
    for row in rows:
        took = float(row["gems_us"])
        line = {"Case": case_name(row)}
        if has_entries:
            line["Entry"] = row["entry"]
        line["gems"] = time_and_error(row, "gems") + " **wrong**" * (
            row["correct"] != "1"
        )
        if "shape" in row:
            line["× copy"] = f"{took / float(row['copy_us']):.2f}"
        elif has_variants:
            line["× first"] = f"{took / firsts.setdefault(shape_key(row), took):.2f}"
        if cases:
            line["Target"] = target_cell(row, targets.get(shape_key(row), {}))
        if peers := peers_of(rows):
            lead = row["peer_us"] and f"{number(float(row['peer_us']) / took)}×"
            line["Speed-up"] = lead
            line |= {peer: time_and_error(row, peer) for peer in peers}
        lines.append(line)
    rule = ["---"] + ["---:"] * (len(lines[0]) - 1)
    cells = [list(lines[0]), rule, *(list(line.values()) for line in lines)]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |"
        for line in cells
    )


def new_figure(height: float) -> Figure:
    # Here, so that tables need no more than Python itself.
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gems"})
    return Figure(figsize=(8, height), layout="constrained")


def chart(rows: list[Row], output: Path) -> None:
    """Each peer's time over that of gems, a line for each case."""
    figure = new_figure(1.3 + 0.17 * len(rows))
    axes = figure.subplots()
    for name, marker in zip(peers_of(rows), itertools.cycle("osD^vP")):
        timed = [(line, row) for line, row in enumerate(rows) if row[f"{name}_us"]]
        ratios = [float(row[f"{name}_us"]) / float(row["gems_us"]) for _, row in timed]
        axes.plot(ratios, [line for line, _ in timed], marker, ms=4, label=name)
    axes.axvline(1, color="black", label="gems")
    axes.set_yticks(range(len(rows)), [case_name(row) for row in rows], fontsize=8)
    axes.set(xscale="log", xlabel="time, as a multiple of gems's", ylim=(len(rows), -1))
    axes.xaxis.set_major_formatter("{x:,.0f}×")
    axes.tick_params(labelsize=8)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower center", bbox_to_anchor=(0.4, 1), ncols=4, fontsize=8)
    figure.savefig(output, metadata={"Date": None})


def plot(rows: list[Row], output: Path) -> None:
    figure = new_figure(4.5)
    axes = figure.subplots()
    for name in ["gems", *peers_of(rows)]:
        timed = [row for row in rows if row[f"{name}_us"]]
        scaled = any(name in row["scaled"].split() for row in timed)
        axes.plot(
            [int(row["n"]) for row in timed],
            [float(row[f"{name}_us"]) for row in timed],
            label=name + " (scaled from part of the batch)" * scaled,
            linewidth=2.5 if name == "gems" else 1.2,
        )
    first = rows[0]
    axes.set(
        title=f"SVD of {first['batch']} matrices, {first['dtype']}, {first['job']}",
        xlabel="columns",
        ylabel="µs",
        yscale="log",
    )
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    figure.savefig(output, metadata={"Date": None})


def by_regime(rows: list[Row]) -> dict[str, list[Row]]:
    groups = itertools.groupby(rows, lambda row: row.get("regime", ""))
    return {regime: list(group) for regime, group in groups}


def plot_regimes(rows: list[Row], output: Path) -> None:
    """The time of gems against the rows, a line for each regime."""
    figure = new_figure(4.5)
    axes = figure.subplots()
    for regime, group in by_regime(rows).items():
        times = [float(row["gems_us"]) / 1000 for row in group]
        axes.plot([int(row["m"]) for row in group], times, ".-", label=regime)
    axes.set(xlabel="rows", ylabel="ms", xscale="log", yscale="log")
    axes.grid(alpha=0.3, which="both")
    axes.legend(fontsize="small")
    figure.savefig(output, metadata={"Date": None})


def plot_leads(rows: list[Row], output: Path) -> None:
    """The fastest peer's time over that of gems, against the shorter side."""
    figure = new_figure(4.5)
    axes = figure.subplots()
    markers = itertools.cycle("osD^")
    for (regime, group), marker in zip(by_regime(rows).items(), markers, strict=False):
        timed = [row for row in group if row["peer_us"]]
        sides = [min(int(row["m"]), int(row["n"])) for row in timed]
        leads = [float(row["peer_us"]) / float(row["gems_us"]) for row in timed]
        axes.plot(sides, leads, marker, ms=4, label=regime)
    axes.axhline(1, color="black")
    axes.set(xlabel="shorter side", ylabel="speed-up", xscale="log", yscale="log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,.0f}×")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    figure.savefig(output, metadata={"Date": None})


def steepest_step(rows: list[Row], smallest: int) -> str:
    steps = [
        (float(row["gems_us"]) / float(before["gems_us"]), before["m"], row["m"])
        for before, row in zip(rows, rows[1:], strict=False)
        if int(row["n"]) >= smallest
    ]
    if not steps:
        return f"no sizes from {smallest} up"
    ratio, before, after = max(steps)
    return f"steepest step from {smallest} up: {ratio:.2f}×, from {before} to {after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a CSV file written by gems-bench")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--targets", type=Path, help="the case file, for a target column")
    form.add_argument("--plot", type=Path, help="plot svd times against n in this file")
    form.add_argument("--chart", type=Path, help="chart the peers' times in this file")
    form.add_argument(
        "--steps", type=Path, help="plot svd times against m in this file"
    )
    form.add_argument("--leads", type=Path, help="plot svd speed-ups in this file")
    args = parser.parse_args()
    try:
        rows = read_rows(args.results)
        if not rows or not all(row.get("gems_us") for row in rows):
            parser.error(f"{args.results} holds no times from gems-bench")
        if args.chart:
            chart(rows, args.chart)
        elif not (args.plot or args.steps or args.leads):
            print(table(rows, read_rows(args.targets) if args.targets else []))
        elif "n" not in rows[0]:
            parser.error("a plot needs svd results")
        elif args.leads:
            plot_leads(rows, args.leads)
        elif args.steps:
            plot_regimes(rows, args.steps)
            for regime, group in by_regime(rows).items():
                print(regime, steepest_step(group, 8))
        else:
            plot(rows, args.plot)
            print(steepest_step(rows, 8))
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
