"""parse_examples.py PAGE: every op of the dialect's reference has an example, which
gems-opt parses and verifies.

An example uses values that it does not define. The parser says which they are, and
the type of each; they then become the arguments of a function around the example.
"""

import re
import subprocess
import sys
from pathlib import Path

# The values that a verifier needs to be constants.
CONSTANTS = {"%c16": 16, "%c64": 64, "%threads": 128}


def complaints(functions: list[str]) -> str:
    return subprocess.run(
        ["gems-opt", "--split-input-file"],
        input="\n// -----\n".join(functions),
        capture_output=True,
        text=True,
        check=False,
    ).stderr


def wrap(body: str, arguments: str = "") -> str:
    return f"func.func @example({arguments}) {{\n{body}\nreturn\n}}"


def complete(example: str) -> str:
    names = sorted(set(re.findall(r"%\w+", example)))
    clashes = complaints([wrap(example, f"{name}: none") for name in names])
    used = r"use of value '(%\w+)' expects different type than prior uses: '(.*?)' vs"
    types = dict(re.findall(used, clashes))
    constants = "".join(
        f"{name} = arith.constant {value} : {types.pop(name)}\n"
        for name, value in CONSTANTS.items()
        if name in types
    )
    return wrap(constants + example, ", ".join(map(": ".join, types.items())))


def main() -> None:
    page = Path(sys.argv[1]).read_text()
    functions = []
    for op in re.findall(r"(?ms)^### (`gems\..*?)(?=^##|\Z)", page):
        examples = re.findall(r"```mlir\n(.*?)```", op, re.DOTALL)
        if not examples:
            sys.exit(f"{op.splitlines()[0]} has no example")
        functions += map(complete, examples)
    if errors := complaints(functions):
        sys.exit(errors)
    print(f"{len(functions)} examples are valid")


if __name__ == "__main__":
    main()
