"""The folder for exact shapes: for each case, the strategies' proposals."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from cases import Case, Refusal, parse_case
from compiler import compile_source, propose
from folder import (
    PREFIX,
    SHAPES_FORMAT,
    STRATEGY,
    finish_folder,
    keep_built,
    module_path,
    open_manifest,
    start_folder,
)


@dataclass(frozen=True)
class Search:
    case: Case
    # By the name of the module, which also starts the label of its entry.
    strategies: dict[str, str]


def write_searches(
    folder: Path, cases: list[Case], target: str, jobs: int
) -> list[Search]:
    """Compiles the candidates, and leaves out those that the compiler refuses."""
    planned = [
        Search(case, {f"{PREFIX}{place}_{n}": one for n, one in enumerate(proposals)})
        for place, (case, proposals) in enumerate(
            zip(cases, propose(cases), strict=True)
        )
    ]
    start_folder(folder)

    def build(search: Search, name: str) -> bool:
        case, module = search.case, module_path(folder, name)
        source = module.with_suffix(".mlir")
        strategy = search.strategies[name]
        source.write_text(case.variant.source(name, case.shape_class, strategy))
        done = compile_source(source, f"--target={target}", "-o", str(module))
        if done.returncode == 0:
            return True
        unfit = re.search("cannot take the strategy (.*)", done.stderr)
        if not unfit:
            raise Refusal(f"{case.name}: gems-compile failed:\n{done.stderr}")
        print(f"{case.name}: left out {unfit[1]}", file=sys.stderr)
        return False

    groups = [(one, one.strategies) for one in planned]
    searches = [Search(one.case, fit) for one, fit in keep_built(build, groups, jobs)]
    listed = [
        {"op": one.case.op, "case": one.case.row, "strategies": one.strategies}
        for one in searches
    ]
    finish_folder(folder, format=SHAPES_FORMAT, target=target, searches=listed)
    return searches


def read_searches(folder: Path) -> tuple[str, list[Search]]:
    """The target, and the searches."""
    with open_manifest(folder) as manifest:
        searches = [
            Search(parse_case(one["op"], one["case"]), one["strategies"])
            for one in manifest["searches"]
        ]
        for name, strategy in (x for one in searches for x in one.strategies.items()):
            if not re.fullmatch(rf"{PREFIX}\w+ {STRATEGY}", f"{name} {strategy}"):
                raise Refusal(f"has the malformed candidate {name!r}")
        return manifest["target"], searches
