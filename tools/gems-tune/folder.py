"""What `compile` hands to `measure`: a module for each candidate, and a manifest."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import Case, Refusal, parse_case

# Of a search for exact shapes, and of the retuning of a table.
SHAPES_FORMAT, RETUNE_FORMAT = 1, 2
MANIFEST = "gems-tune.json"
PREFIX = "tune_"
TARGETS = ["cuda", "cpu"]


@dataclass(frozen=True)
class Search:
    case: Case
    # By the name of the module, which also starts the label of its entry.
    strategies: dict[str, str]


def find_tool(name: str) -> str:
    beside = Path(sys.argv[0]).resolve().parent
    places = os.pathsep.join([str(beside), os.environ.get("PATH", "")])
    if path := shutil.which(name, path=places):
        return path
    raise Refusal(f"{name} is neither beside gems-tune nor on the PATH")


def module_path(folder: Path, name: str) -> Path:
    return folder.absolute() / f"{name}.gems"


@contextmanager
def workers(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """After a failure, the work that has not begun is dropped."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def start_folder(folder: Path) -> None:
    """Without its manifest, a half-written folder can't be measured."""
    find_tool("gems-compile")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)


def finish_folder(folder: Path, **manifest: object) -> None:
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))


def compile_source(source: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    command = [find_tool("gems-compile"), str(source), *flags]
    return subprocess.run(command, capture_output=True, text=True)


def write_folder(
    folder: Path, wanted: list[tuple[Case, list[str]]], target: str, jobs: int
) -> list[Search]:
    """Compiles the candidates, and leaves out those that the compiler refuses."""
    start_folder(folder)

    def build(case: Case, name: str, strategy: str) -> bool:
        module = module_path(folder, name)
        source = module.with_suffix(".mlir")
        source.write_text(case.function(name, strategy))
        done = compile_source(source, f"--target={target}", "-o", str(module))
        if done.returncode == 0:
            return True
        unfit = re.search("cannot take the strategy (.*)", done.stderr)
        if not unfit:
            raise Refusal(f"{case.name}: gems-compile failed:\n{done.stderr}")
        print(f"{case.name}: left out {unfit[1]}", file=sys.stderr)
        return False

    with workers(jobs) as pool:
        builds = [
            {
                (name, strategy): pool.submit(build, case, name, strategy)
                for number, strategy in enumerate(strategies)
                for name in [f"{PREFIX}{place}_{number}"]
            }
            for place, (case, strategies) in enumerate(wanted)
        ]
        searches = [
            Search(case, dict(key for key, built in ones.items() if built.result()))
            for (case, _), ones in zip(wanted, builds, strict=True)
        ]
    listed = [
        {"op": one.case.op, "case": one.case.row, "strategies": one.strategies}
        for one in searches
    ]
    finish_folder(folder, format=SHAPES_FORMAT, target=target, searches=listed)
    return searches


@contextmanager
def open_manifest(folder: Path) -> Iterator[dict[str, Any]]:
    """Turns what goes wrong while the caller reads it into a refusal."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text())
        if manifest["format"] not in (SHAPES_FORMAT, RETUNE_FORMAT):
            known = f"{SHAPES_FORMAT} or {RETUNE_FORMAT}"
            raise Refusal(f"has format {manifest['format']!r}, not {known}")
        if manifest["target"] not in TARGETS:
            raise Refusal(f"has the unknown target {manifest['target']!r}")
        yield manifest
    except Refusal as cause:
        raise Refusal(f"{path}: {cause}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as cause:
        raise Refusal(f"{path}: is damaged ({cause!r})") from None


def holds_table(folder: Path) -> bool:
    with open_manifest(folder) as manifest:
        return bool(manifest["format"] == RETUNE_FORMAT)


def read_folder(folder: Path) -> tuple[str, list[Search]]:
    """The target, and the searches."""
    with open_manifest(folder) as manifest:
        searches = [
            Search(parse_case(one["op"], one["case"]), one["strategies"])
            for one in manifest["searches"]
        ]
        for name, strategy in (x for one in searches for x in one.strategies.items()):
            if not re.fullmatch(
                rf"{PREFIX}\w+ #gems\.\w+<[\w =,#.<>]*>", f"{name} {strategy}"
            ):
                raise Refusal(f"has the malformed candidate {name!r}")
        return manifest["target"], searches
