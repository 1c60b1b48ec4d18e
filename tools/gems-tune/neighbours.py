"""The strategies one step away from a rule's own.

These lists only narrow the search. The compiler says whether a strategy fits.
"""

import math
from collections.abc import Iterator

from candidates import MEBIBYTE, WARP
from strategy import Strategy, parse_strategy
from table import Rule

KIBIBYTE = 1024
SHARED_BYTES = 227 * KIBIBYTE
# The threads that fit a multiprocessor with 64 registers each.
LEAN_THREADS = 1024
DISTANCES = [count * MEBIBYTE for count in (0, 1, 2, 4, 6)]


def beside(value: int, steps: list[int]) -> list[int]:
    """The nearest step below, and the nearest above."""
    below, above = [x for x in steps if x < value], [x for x in steps if x > value]
    return sorted(below)[-1:] + sorted(above)[:1]


def doubled_and_halved(value: int, most: int) -> list[int]:
    return [x for x in (2 * value, (value + 1) // 2) if x <= most and x != value]


def with_warps(present: Strategy, warps: int) -> Strategy:
    """Leaves a thread as many registers as `resident` gave it."""
    if present["resident"] > 1:
        blocks = present["resident"] * present["warps"] // warps
        present = present.but(resident=min(max(blocks, 1), 32))
    return present.but(warps=warps)


def register_jacobi(present: Strategy, columns: int) -> Iterator[Strategy]:
    held, lanes, warps = present["columns"], present["row_lanes"], present["warps"]
    counts = doubled_and_halved(warps, 32)
    if present.word("scope") == "thread":
        counts += [4] if warps == 1 else []
    for count in counts:
        fewest = min(present["min_warps"], count)
        yield with_warps(present, count).but(min_warps=fewest)
    if present.word("scope") == "thread":
        return

    def fits(held: int, lanes: int) -> bool:
        is_useful = 2 <= held <= min(8, columns + 1)
        return is_useful and 1 <= math.ceil(columns / held) * lanes <= WARP

    layouts = [(held, 2 * lanes), (held, lanes // 2)]
    # More row lanes make up for more columns in a lane, and fewer for fewer.
    for other, making_up in [(held + 2, 2 * lanes), (held - 2, lanes // 2)]:
        layouts += [(other, making_up if fits(other, making_up) else lanes)]
    for held, lanes in layouts:
        if fits(held, lanes):
            yield present.but(columns=held, row_lanes=lanes)


def bidiagonal(present: Strategy) -> Iterator[Strategy]:
    """Each is many kernels to compile, so most parameters step only one way."""
    yield present.but(warps=8 if present["warps"] == 16 else 16)
    yield present.but(loads=present["loads"] + (2 if present["loads"] < 8 else -2))
    for size in doubled_and_halved(present["block_bytes"], 2**30):
        yield present.but(block_bytes=size)
    direct = present["direct_bytes"]
    yield present.but(direct_bytes=2 * direct if 0 < direct <= 32768 else 32768)
    yield present.but(panel=256 if present["panel"] == 128 else 128)


def gram(present: Strategy, columns: int) -> Iterator[Strategy]:
    tiles = [32, 64] if columns <= 64 else [64, 128]
    for tile in [0, *tiles]:
        yield present.but(tile=tile)
    inner = parse_strategy(present.word("inner"))
    for other in list(for_svd(inner, columns))[:2]:
        yield present.but(inner=other)


def for_svd(present: Strategy, columns: int) -> Iterator[Strategy]:
    if present.kind == "register_jacobi":
        yield from register_jacobi(present, columns)
    elif present.kind == "gram":
        yield from gram(present, columns)
    elif present.kind == "bidiagonal":
        yield from bidiagonal(present)
    else:
        for warps in doubled_and_halved(present["warps"], 32):
            yield present.but(warps=warps)


def row_scan(present: Strategy) -> Iterator[Strategy]:
    length, warps = present["items"] * present["width"], present["warps"]
    for width in [present["width"], *doubled_and_halved(present["width"], 1024)]:
        if length % width or length // width > 32:
            continue
        for count in [warps, *doubled_and_halved(warps, 32)]:
            if width <= count * WARP:
                yield with_warps(present, count).but(items=length // width, width=width)
    for distance in beside(present["ahead_bytes"], DISTANCES):
        yield present.but(ahead_bytes=distance)


def tile_sizes(tile: int, stages: int) -> list[int]:
    # The driver takes 1 KiB for each block, and padding about 3%.
    rooms = [(SHARED_BYTES / blocks - KIBIBYTE) * 0.97 for blocks in (2, 3, 4, 6)]
    filling = [int(room / stages) // KIBIBYTE * KIBIBYTE for room in rooms]
    sizes = [size for size in beside(tile, filling) if tile / 2 < size < 2 * tile]
    for factor in (4 / 3, 3 / 4, 2, 1 / 2):
        size = round(tile * factor / KIBIBYTE) * KIBIBYTE
        if all(abs(size - other) > size / 8 for other in sizes):
            sizes.append(size)
    return sizes


def tile_scan(present: Strategy, has_unit_stride: bool) -> Iterator[Strategy]:
    warps, tile = present["warps"], present["tile_bytes"]
    takes_one_tile = "true" in (present.word("lookback"), present.word("whole_lines"))
    stages = 1 if takes_one_tile else 2
    shapes = [(warps, size) for size in tile_sizes(tile, stages)]
    for count in doubled_and_halved(warps, 32):
        shapes += [(count, tile), (count, tile * count // warps)]
    for count, size in shapes:
        if size >= KIBIBYTE and size * stages < SHARED_BYTES:
            yield with_warps(present, count).but(tile_bytes=size)
    for run in (
        [] if has_unit_stride else doubled_and_halved(present["run_bytes"], 1024)
    ):
        yield present.but(run_bytes=run)
    for distance in beside(present["ahead_bytes"], DISTANCES) if takes_one_tile else []:
        yield present.but(ahead_bytes=distance)
    # No limit on the registers, or as many blocks as the tiles allow.
    fitting = SHARED_BYTES // (tile * stages + KIBIBYTE)
    yield present.but(resident=1)
    yield present.but(resident=max(min(fitting, LEAN_THREADS // (warps * WARP)), 1))


def neighbours(rule: Rule) -> list[Strategy]:
    present = rule.strategy
    if present.kind == "row_scan":
        found = row_scan(present)
    elif present.kind == "tile_scan":
        found = tile_scan(present, "unit_stride=1" in rule.shape_class.replace(" ", ""))
    else:
        rows = rule.most("rows", 2**30)
        found = for_svd(present, min(rule.most("columns", rows), rows))
    return [one for one in dict.fromkeys(found) if one != present]
