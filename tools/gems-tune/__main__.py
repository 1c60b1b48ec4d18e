"""Finds the fastest accurate strategy for each of a list of shapes or rules."""

import argparse
import csv
import os
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from cases import Case, Refusal, read_cases
from compiler import read_table
from contests import add_drawn, plan_contests, read_contests, write_contests
from folder import BOUNDS_FORMAT, RETUNE_FORMAT, TARGETS, format_of
from measure import Bench, measure
from moves import plan_moves, read_moves, write_moves
from rebound import Rebounder
from retune import Retuner
from searches import read_searches, write_searches

DONE, WRONG, REFUSED = 0, 1, 2
USUAL_DRAWS = 6


def compile_table(request: argparse.Namespace, cases: list[Case]) -> None:
    if request.op != "svd" and (request.draw or request.bounds):
        raise Refusal("--draw and --bounds are only for svd")
    table, rng = read_table(request.table), random.Random(request.seed)
    planned = plan_contests(table, cases, request.rule, request.output)
    settings = request.target, request.jobs
    if request.bounds:
        moves = plan_moves(table, planned, request.draw or USUAL_DRAWS, rng)
        write_moves(request.output, table, moves, *settings)
        return
    if request.draw:
        planned = [add_drawn(table, one, request.draw, rng) for one in planned]
    write_contests(request.output, table, planned, *settings)


def run_compile(request: argparse.Namespace) -> int:
    cases = read_cases(request.op, request.cases)
    if request.table:
        compile_table(request, cases)
        return DONE
    for flag in ("rule", "draw", "bounds"):
        if getattr(request, flag):
            raise Refusal(f"--{flag} needs --table")
    for search in write_searches(request.output, cases, request.target, request.jobs):
        print(f"{search.case.name}: {len(search.strategies)} candidates")
    return DONE


def load_work(request: argparse.Namespace) -> Callable[[], tuple[str, bool]]:
    """The work returns the table, and whether every entry was accurate."""
    settings = request.jobs, request.seconds, request.margin / 100
    formats = set(map(format_of, request.folders))
    if formats == {RETUNE_FORMAT}:
        target, table, contests = read_contests(request.folders)
        return lambda: Retuner(target, *settings).retune(table, contests)
    if len(request.folders) > 1:
        raise Refusal("only folders of a table's strategies can be measured together")
    if formats == {BOUNDS_FORMAT}:
        target, table, moves = read_moves(request.folders[0])
        rebounder = Rebounder(request.folders[0], target, table, *settings)
        return lambda: rebounder.rebound(moves)
    target, searches = read_searches(request.folders[0])
    return lambda: measure(Bench(request.folders[0], target), searches, *settings)


def run_measure(request: argparse.Namespace) -> int:
    work = load_work(request)
    if request.output.is_dir():
        raise Refusal(f"{request.output}: is a folder")
    if not request.output.parent.is_dir():
        raise Refusal(f"{request.output.parent}: is no folder")
    # A place that can't be written shows before the long work.
    with tempfile.TemporaryDirectory(dir=request.output.parent) as beside:
        table, accurate = work()
        staged = Path(beside, "table")
        staged.write_bytes(table.encode())
        staged.replace(request.output)
    return DONE if accurate else WRONG


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def percentage(text: str) -> float:
    if not float(text) <= 100:
        raise ValueError(text)
    return float(text)


def parse_request() -> argparse.Namespace:
    parser = argparse.ArgumentParser("gems-tune", description=__doc__)
    parser.epilog = "Exit status: 0; 1 if an entry was wrong; 2 if refused or failed."
    verbs = parser.add_subparsers(required=True, metavar="compile|measure")

    verb = verbs.add_parser("compile", help="compile the candidates; needs no GPU")
    verb.set_defaults(run=run_compile)
    verb.add_argument("op", choices=["svd", "cumprod"])
    verb.add_argument("--cases", type=Path, required=True, help="a gems-bench file")
    verb.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    verb.add_argument("--table", type=Path, help="retune the rules of this table")
    verb.add_argument(
        "--rule",
        action="append",
        default=[],
        metavar="LABEL",
        help="only the rules with this label; may be repeated",
    )
    verb.add_argument(
        "--draw",
        type=positive,
        metavar="N",
        help="shapes to draw for each rule or move",
    )
    verb.add_argument("--seed", type=int, default=1, help="of the draws")
    verb.add_argument(
        "--bounds", action="store_true", help="move the classes' bounds, not strategies"
    )
    verb.add_argument("--target", choices=TARGETS, default="cuda")
    verb.add_argument("-j", "--jobs", type=positive, default=os.cpu_count())

    verb = verbs.add_parser("measure", help="check and time them; needs no LLVM")
    verb.set_defaults(run=run_measure)
    verb.add_argument(
        "folders", type=Path, nargs="+", metavar="folder", help="what `compile` wrote"
    )
    verb.add_argument("-o", "--output", type=Path, required=True, help="the table")
    verb.add_argument(
        "-j", "--jobs", type=positive, default=4, help="checks to run at once"
    )
    verb.add_argument(
        "--seconds", type=float, default=0.02, help="to repeat each timing for"
    )
    verb.add_argument(
        "--margin",
        type=percentage,
        default=2,
        help="the percentage by which a candidate must beat the present entry",
    )
    return parser.parse_args()


def main() -> int:
    request = parse_request()
    try:
        return int(request.run(request))
    except (Refusal, OSError, UnicodeError, csv.Error) as cause:
        print(f"gems-tune: {cause}", file=sys.stderr)
        return REFUSED


if __name__ == "__main__":
    sys.exit(main())
