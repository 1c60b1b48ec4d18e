"""What `compile` hands to `measure`: a module for each candidate, and a manifest."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from cases import Refusal

# Of a search for exact shapes, and of the retuning of a table's strategies and bounds.
SHAPES_FORMAT, RETUNE_FORMAT, BOUNDS_FORMAT = FORMATS = 1, 4, 5
MANIFEST = "gems-tune.json"
PREFIX = "tune_"
TARGETS = ["cuda", "cpu"]
# What may be written into a table as a strategy: no string, comment or region.
STRATEGY = r"#gems\.\w+<[\w =,#.<>]*>"

Group = TypeVar("Group")
Key = TypeVar("Key")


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


def keep_built(
    build: Callable[[Group, Key], bool],
    groups: list[tuple[Group, dict[Key, str]]],
    jobs: int,
) -> Iterator[tuple[Group, dict[Key, str]]]:
    """Builds all strategies in parallel. Yields each group with the fit ones."""
    with workers(jobs) as pool:
        builds = [
            {key: pool.submit(build, group, key) for key in strategies}
            for group, strategies in groups
        ]
        for (group, strategies), built in zip(groups, builds, strict=True):
            yield group, {key: strategies[key] for key in built if built[key].result()}


@contextmanager
def open_manifest(folder: Path) -> Iterator[dict[str, Any]]:
    """Turns what goes wrong while the caller reads it into a refusal."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text())
        if manifest["format"] not in FORMATS:
            known = " or ".join(map(str, FORMATS))
            raise Refusal(
                f"has format {manifest['format']!r}, not {known}; compile it again"
            )
        if manifest["target"] not in TARGETS:
            raise Refusal(f"has the unknown target {manifest['target']!r}")
        yield manifest
    except Refusal as cause:
        raise Refusal(f"{path}: {cause}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as cause:
        raise Refusal(f"{path}: is damaged ({cause!r})") from None


def format_of(folder: Path) -> int:
    with open_manifest(folder) as manifest:
        return int(manifest["format"])
