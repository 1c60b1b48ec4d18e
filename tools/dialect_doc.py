#!/usr/bin/env python3
"""Prints docs/dialect.md, the reference of the gems dialect, from its TableGen."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]

SOURCE = Path(__file__).resolve().parents[1]
LEVELS = {
    "PublicOps.td": "Copies",
    "AlgorithmOps.td": "Algorithm ops",
    "GradientOps.td": "Gradient ops",
    "StageOps.td": "Stage ops",
    "ReflectorOps.td": "Reflector ops",
    "BandOps.td": "Band ops",
    "StepOps.td": "Step ops",
    "TileOps.td": "Tile ops",
    "CooperativeOps.td": "Cooperative ops",
    "HostOps.td": "Host ops and tuning rules",
    "FactorOps.td": "Ops on factors",
}


def read_records(llvm: Path) -> dict[str, Any]:
    command = [llvm / "bin/llvm-tblgen", "--dump-json", SOURCE / "dialect/FactorOps.td"]
    command += [Path("-I"), SOURCE, Path("-I"), llvm / "include"]
    records: dict[str, Any] = json.loads(subprocess.check_output([*map(str, command)]))
    return records


def place(record: Record) -> tuple[str, int]:
    file, line = record["!locs"][0].split(":")
    return file, int(line)


def instances(records: dict[str, Any], base: str) -> list[Record]:
    return sorted((records[name] for name in records["!instanceof"][base]), key=place)


def is_public(op: Record) -> bool:
    return bool(op["summary"].endswith(" (public)"))


def prose(record: Record) -> Iterator[str]:
    yield record["summary"].removesuffix(" (public)") + "."
    if description := textwrap.dedent(record["description"]).strip():
        yield description


def file_comment(file: str) -> str:
    """What a file's opening comment says of all its ops."""
    head = (SOURCE / "dialect" / file).read_text().split("\n\n")[0]
    return re.sub(r"(?m)^// ?", "", head)


def syntax(op: Record) -> str:
    """The assembly format, as the op prints: `[...]` is optional."""
    text = re.sub(r"qualified\((\S+)\)|attr-dict\S*|\^", r"\1", op["assemblyFormat"])
    text = re.sub(r"(?<!\S)\(([`$].*?)\)\?", r"[\1]", " ".join(text.split()))
    text = text.replace(" `(` ", "(").replace(" `)`", ")").replace(" `,`", ",")
    text = f"gems.{op['opName']} {text.replace('`', '')}"
    text = re.sub(r"^(\S+) \( ", r"\1(", text)
    return textwrap.fill(text, 84, subsequent_indent="    ", break_on_hyphens=False)


def describe_op(op: Record) -> Iterator[str]:
    yield f"### `gems.{op['opName']}`"
    summary, *description = prose(op)
    yield from (summary, f"```\n{syntax(op)}\n```", *description)


def describe_attribute(records: dict[str, Any], attribute: Record) -> Iterator[str]:
    yield f"### `#gems.{attribute['mnemonic']}`"
    yield from prose(attribute)
    if "Gems_Strategy" not in attribute["!superclasses"]:
        return
    rows = ["| Parameter | Default | Meaning |", "|---|---|---|"]
    for reference, name in attribute["parameters"]["args"]:
        parameter = records[reference["def"]]
        meaning = parameter["summary"]
        if not meaning or "EnumParameter" in parameter["!superclasses"]:
            meaning = "see above"
        rows.append(f"| `{name}` | {parameter['defaultValue'] or 'none'} | {meaning} |")
    yield "\n".join(rows)


def page(records: dict[str, Any]) -> Iterator[str]:
    ops = instances(records, "Gems_Op")
    yield "<!-- Generated: tools/dialect_doc.py > docs/dialect.md -->"
    yield "# The gems dialect"
    yield from prose(records["Gems_Dialect"])
    yield (
        "In the syntax of an op, `$name` is an operand, attribute or region, and\n"
        "`[...]` is optional. The [walkthrough](walkthrough.md) shows the ops in\n"
        "use, and [tools](tools.md) says what a stored file may hold."
    )
    yield "## Public ops"
    for op in ops:
        if is_public(op):
            yield from describe_op(op)
    yield "## Attributes (internal)"
    for attribute in instances(records, "Gems_Attr"):
        yield from describe_attribute(records, attribute)
    internal = [op for op in ops if not is_public(op)]
    order = list(LEVELS)
    for file in sorted({place(op)[0] for op in internal}, key=order.index):
        yield f"## {LEVELS[file]} (internal)"
        if file != "PublicOps.td":
            yield file_comment(file)
        for op in internal:
            if place(op)[0] == file:
                yield from describe_op(op)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--llvm", type=Path, default="/usr/lib/llvm-22", help="LLVM's prefix"
    )
    print("\n\n".join(page(read_records(parser.parse_args().llvm))))


if __name__ == "__main__":
    main()
