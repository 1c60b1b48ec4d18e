"""What `compile` asks of gems-compile, which alone knows the strategies."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from cases import TYPES, Case, Refusal, Variant
from folder import STRATEGY, find_tool
from table import TABLE_FORMAT, Rule, Table


def compile_source(source: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    # A name with a leading dash stays a file's.
    path = f"./{source}" if str(source).startswith("-") else str(source)
    command = [find_tool("gems-compile"), path, *flags]
    return subprocess.run(command, capture_output=True, text=True)


def compile_text(text: str, *flags: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source.mlir")
        source.write_text(text)
        return compile_source(source, *flags)


def error_of(done: subprocess.CompletedProcess[str]) -> str:
    """Without its place; empty after a success."""
    if done.returncode == 0:
        return ""
    error = re.search("error: (?:.*cannot take the strategy .*?>: )?(.*)", done.stderr)
    return error[1] if error else f"gems-compile failed:\n{done.stderr}"


def table_of(types: str, shapes: str, strategy: str) -> str:
    """A table of one rule."""
    return f"""module attributes {{gems.table_format = {TABLE_FORMAT}}} {{
gems.rule "rule" [{types}] {shapes} -> {strategy}
}}
"""


def compile_rule(
    rule: Rule, strategy: str, name: str, variant: Variant, *flags: str
) -> str:
    """Compiles as the catalogue is, under a table of one rule. Returns the error."""
    where = f"{rule.shape_class} on {rule.target}"
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "table.mlir")
        table.write_text(table_of(TYPES[variant.result][0], where, strategy))
        return error_of(compile_text(variant.source(name), f"--table={table}", *flags))


def read_table(path: Path) -> Table:
    text = path.read_bytes().decode()
    done = compile_source(path, "--emit=rules")
    if done.returncode != 0:
        raise Refusal(done.stderr.strip() or f"{path}: gems-compile failed")
    if not (listed := json.loads(done.stdout)):
        raise Refusal(f"{path}: has no rule")
    return Table.of(text, listed)


def read_strategy(text: str, op: str) -> str:
    """In the compiler's spelling."""
    text = " ".join(text.split()).replace(" <", "<")
    if not re.fullmatch(STRATEGY, text):
        raise Refusal(f"{text!r} is no strategy")
    done = compile_text(table_of("f32", "#gems.shape_class<>", text), "--emit=rules")
    if error := error_of(done):
        raise Refusal(f"{text!r} is no strategy: {error}")
    rule = Rule.of(0, json.loads(done.stdout)[0])
    if not rule.serves(op):
        raise Refusal(f"{rule.strategy} is no strategy for {op}")
    return rule.strategy


def propose(cases: list[Case]) -> list[list[str]]:
    """For each case, the strategies that are worth timing on it."""
    functions = (
        case.variant.source(f"case{place}", case.exact_class)
        for place, case in enumerate(cases)
    )
    done = compile_text("".join(functions), "--emit=proposals")
    if error := error_of(done):
        raise Refusal(f"the cases have no candidates: {error}")
    listed: list[dict[str, Any]] = json.loads(done.stdout)
    return [op["proposals"] for op in listed]
