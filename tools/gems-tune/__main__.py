"""Finds the fastest accurate strategy for each of a list of shapes."""

import argparse
import csv
import os
import sys
import tempfile
from pathlib import Path

from candidates import candidates
from cases import Refusal, read_cases
from folder import TARGETS, read_folder, write_folder
from measure import Bench, measure

DONE, WRONG, REFUSED = 0, 1, 2


def run_compile(request: argparse.Namespace) -> int:
    cases = read_cases(request.op, request.cases)
    wanted = [(case, candidates(case)) for case in cases]
    for search in write_folder(request.output, wanted, request.target, request.jobs):
        print(f"{search.case.name}: {len(search.strategies)} candidates")
    return DONE


def run_measure(request: argparse.Namespace) -> int:
    target, searches = read_folder(request.folder)
    if request.output.is_dir():
        raise Refusal(f"{request.output}: is a folder")
    if not request.output.parent.is_dir():
        raise Refusal(f"{request.output.parent}: is no folder")
    # A place that can't be written shows before the long work.
    with tempfile.TemporaryDirectory(dir=request.output.parent) as beside:
        bench, margin = Bench(request.folder, target), request.margin / 100
        table, accurate = measure(
            bench, searches, request.jobs, request.seconds, margin
        )
        staged = Path(beside, "table")
        staged.write_text(table)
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
    verb.add_argument("--target", choices=TARGETS, default="cuda")
    verb.add_argument("-j", "--jobs", type=positive, default=os.cpu_count())

    verb = verbs.add_parser("measure", help="check and time them; needs no LLVM")
    verb.set_defaults(run=run_measure)
    verb.add_argument("folder", type=Path, help="what `compile` wrote")
    verb.add_argument("-o", "--output", type=Path, required=True, help="the table")
    verb.add_argument(
        "-j", "--jobs", type=positive, default=4, help="cases to check at once"
    )
    verb.add_argument(
        "--seconds", type=float, default=0.02, help="to repeat each timing for"
    )
    verb.add_argument(
        "--margin",
        type=percentage,
        default=2,
        help="the percentage by which a rule must beat the built-in entry",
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
