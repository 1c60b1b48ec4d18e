"""A row of a gems-bench case file, as a shape class and a function to compile."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

# The spelling in MLIR, and the bytes of an element.
TYPES = {
    "f16": ("f16", 2),
    "bf16": ("bf16", 2),
    "f32": ("f32", 4),
    "f64": ("f64", 8),
    "c64": ("complex<f32>", 8),
    "c128": ("complex<f64>", 16),
    "bool": ("i1", 1),
    "u8": ("ui8", 1),
    "i8": ("i8", 1),
    "i16": ("i16", 2),
    "i32": ("i32", 4),
    "i64": ("i64", 8),
}
FLOATING = list(TYPES)[:6]
# A rule reaches to twice its case, and a bound is an int64.
MOST_BYTES = 2**62
CLASS_COLUMN = "shape_class"
BOUND = r"[a-z_]+( = \d+| from \d+ to \d+| from \d+| to \d+)"


class Refusal(Exception):
    """A request or a file that gems-tune can't work with."""


@dataclass(frozen=True)
class Variant:
    """One function of runtime/catalogue."""

    function: str
    given: str
    result: str

    def source(self, name: str, bounds: str = "", strategy: str = "") -> str:
        """A lone op, to which the compiler gives the runtime's signature."""
        given, result = TYPES[self.given][0], TYPES[self.result][0]
        if self.function == "cumprod":
            # With one dimension, the type would narrow the class to one line.
            op, arrays, dim = "cumprod", [f"?x?x{given}", f"?x?x{result}"], "dim(1)"
        else:
            real = re.sub("complex<(.*)>", r"\1", given)
            matrices, values = f"?x?x?x{given}", f"?x?x{real}"
            factors = (
                [matrices, values, matrices] if self.function == "svd" else [values]
            )
            op, arrays, dim = "svd", [matrices, *factors, "?xi32"], ""
        names = [f"%a{number}" for number in range(len(arrays))]
        types = [f"memref<{array}>" for array in arrays]
        arguments = ", ".join(map(": ".join, zip(names, types, strict=True)))
        head = f"@{name}_as_{self.function}({arguments})"
        forced = f", strategy = {strategy}" if strategy else ""
        return f"""func.func {head} attributes {{gems.offer_only}} {{
  gems.{op} ins(%a0 : {types[0]})
      outs({", ".join(names[1:])} : {", ".join(types[1:])}) {dim}
      {{shape_class = #gems.shape_class<{bounds}>{forced}}}
  return
}}
"""


@dataclass(frozen=True)
class Case:
    op: str
    row: dict[str, str]  # what gems-bench reads
    name: str
    variant: Variant
    shape_class: str  # of a rule for it
    exact_class: str
    # The longer and the shorter side of a matrix, or the lines and their length.
    sizes: tuple[int, int]

    @property
    def result(self) -> str:
        """The type that a rule names."""
        return self.variant.result


def parse_size(column: str, text: str) -> int:
    if not re.fullmatch("[0-9]{1,15}", text) or int(text) == 0:
        raise Refusal(f"{column}: {text!r} is not a positive integer")
    return int(text)


def parse_choice(row: dict[str, str], column: str, choices: list[str]) -> str:
    if row.get(column, "") not in choices:
        listed = ", ".join(filter(None, choices))
        raise Refusal(f"{column}: {row.get(column, '')!r} is not one of {listed}")
    return row.get(column, "")


def around(feature: str, value: int) -> str:
    return f"{feature} from {value // 2 + 1} to {2 * value}"


def parse_svd(row: dict[str, str], given_class: str) -> Case:
    batch, m, n = (parse_size(key, row.get(key, "")) for key in ("batch", "m", "n"))
    dtype = parse_choice(row, "dtype", FLOATING)
    job = parse_choice(row, "job", ["", "thin", "full", "values"]) or "thin"
    rows, columns, vectors = max(m, n), min(m, n), job != "values"
    sides, flag = f"rows = {rows}, columns = {columns}", f"vectors = {int(vectors)}"
    own = f"{sides}, {around('batch', batch)}"
    shapes, exact = f"{given_class or own}, {flag}", f"{sides}, batch = {batch}, {flag}"
    name = f"{batch}x{m}x{n} {dtype} {job}"
    variant = Variant("svd" if vectors else "svdvals", dtype, dtype)
    return Case("svd", row, name, variant, shapes, exact, (rows, columns))


def parse_cumprod(row: dict[str, str], given_class: str) -> Case:
    shape = [parse_size("shape", size) for size in row.get("shape", "").split("x")]
    dims = [str(dim) for dim in range(-len(shape), len(shape))]
    dim = int(parse_choice(row, "dim", dims)) % len(shape)
    dtype = parse_choice(row, "dtype", list(TYPES))
    result = dtype if dtype in FLOATING else "i64"
    count, length = math.prod(shape), shape[dim]
    unit = math.prod(shape[dim + 1 :]) == 1 and (
        row.get("layout") != "transposed" or len(shape) == 1
    )
    size = count * TYPES[result][1]
    if size >= MOST_BYTES:
        raise Refusal(f"shape: {size} bytes are more than a class can bound")
    line = f"length = {length}, unit_stride = {int(unit)}"
    shapes = given_class or f"{line}, {around('bytes', size)}"
    name = f"{'x'.join(map(str, shape))} dim {dim} {dtype}"
    variant, exact = Variant("cumprod", dtype, result), f"{line}, bytes = {size}"
    return Case("cumprod", row, name, variant, shapes, exact, (count // length, length))


def parse_case(op: str, row: dict[str, str]) -> Case:
    given_class = row.get(CLASS_COLUMN, "")
    if given_class and not re.fullmatch(f"{BOUND}(, ?{BOUND})*", given_class):
        raise Refusal(f"{CLASS_COLUMN}: {given_class!r} is no list of bounds")
    return (parse_svd if op == "svd" else parse_cumprod)(row, given_class)


def read_cases(op: str, path: Path) -> list[Case]:
    cases = []
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file, restval="")
        for cells in reader:
            try:
                if None in cells:
                    raise Refusal("has more cells than the header")
                row = {key.strip(): text.strip() for key, text in cells.items()}
                if any(row.values()):
                    cases.append(parse_case(op, row))
            except Refusal as cause:
                raise Refusal(f"{path}:{reader.line_num}: {cause}") from None
    if not cases:
        raise Refusal(f"{path}: has no case")
    return cases
