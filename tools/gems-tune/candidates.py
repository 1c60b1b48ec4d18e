"""The strategies that are worth timing on a case.

These lists only narrow the search. The compiler says whether a strategy fits.
"""

import math
from collections.abc import Iterator
from itertools import product

from cases import TYPES, Case

WARP = 32
POWERS = [1, 2, 4, 8, 16, 32]
MEBIBYTE = 2**20
MULTIPROCESSORS = 132


def strategy(name: str, **parameters: object) -> str:
    listed = ", ".join(f"{key} = {value}" for key, value in parameters.items())
    return f"#gems.{name}<{listed}>"


def in_one_kernel(case: Case) -> Iterator[str]:
    rows, columns = case.sizes
    words = max(TYPES[case.result][1] // 4, 1)

    def is_sensible(held: int, row_threads: int) -> bool:
        """Whether each thread has a few rows, and no more than its registers."""
        heights = [rows, columns] if case.has_vectors else [rows]
        registers = held * words * sum(math.ceil(h / row_threads) for h in heights)
        return rows >= 2 * row_threads and registers <= 200

    if rows * columns <= 32:
        for warps in (1, 2, 4):
            yield strategy("register_jacobi", scope="thread", warps=warps)
    for held in (2, 4, 6):
        lanes = math.ceil(columns / held)
        fitting = [count for count in POWERS if count * lanes <= WARP]
        if not fitting or held > columns + 1:
            continue
        layouts = [("lanes", count, 1) for count in fitting]
        layouts += [("block", fitting[-1], warps) for warps in (2, 4, 8, 16)]
        for scope, row_lanes, warps in layouts:
            if is_sensible(held, row_lanes * warps):
                yield strategy(
                    "register_jacobi",
                    scope=scope,
                    columns=held,
                    row_lanes=row_lanes,
                    warps=warps,
                )
    if columns <= 4 and rows > 1024:
        for warps in (8, 32):
            yield strategy("streamed_jacobi", pair_scope="block", warps=warps)


def gram_solvers(columns: int) -> Iterator[str]:
    """For the Gram matrix, which is in f64."""
    if columns <= 64:
        for warps in (2, 4) if columns <= 32 else (4, 8):
            row_lanes = 2 if columns <= 32 else 1
            yield strategy(
                "register_jacobi", scope="block", row_lanes=row_lanes, warps=warps
            )
    if columns > 32:
        yield strategy("bidiagonal")


def in_stages(case: Case) -> Iterator[str]:
    """Each takes many kernels to compile, so one parameter varies at a time."""
    rows, columns = case.sizes
    if rows > 128 and rows >= 4 * columns:
        solvers = list(gram_solvers(columns))
        for inner in solvers:
            yield strategy("gram", inner=inner, aspect=4)
        for tile in (32, 64) if columns > 32 else ():
            yield strategy("gram", inner=solvers[-1], aspect=4, tile=tile)
    if columns > 32 and rows < 16 * columns:
        yield strategy("bidiagonal")
        others = {"warps": (8, 32), "loads": (2, 8), "block_bytes": (16384, 65536)}
        if case.has_vectors:
            others["panel"] = (64, 256)
        for parameter, values in others.items():
            for value in values:
                yield strategy("bidiagonal", **{parameter: value})


def for_cumprod(case: Case) -> Iterator[str]:
    lines, length = case.sizes
    size = TYPES[case.result][1]
    # Prefetching pays only where the array is far larger than the cache.
    is_large = lines * length * size > 16 * MEBIBYTE
    distances = [0, 4 * MEBIBYTE] if is_large else [0]

    for most in (2, 4, 8, 16) if case.has_unit_stride else ():
        width = 2 ** math.ceil(math.log2(math.ceil(length / most)))
        items = min(most, length)
        for ahead in distances if width <= 512 else ():
            warps = max(width // WARP, 4)
            yield strategy(
                "row_scan", items=items, width=width, warps=warps, ahead_bytes=ahead
            )
    for warps, tile in [(2, 8192), (2, 16384), (4, 16384), (8, 32768)]:
        shape = {"warps": warps, "tile_bytes": tile}
        if length * size <= tile:
            yield strategy(
                "tile_scan", **shape, whole_lines="true", ahead_bytes=distances[-1]
            )
        if warps > 2 and lines * 2**18 >= length * MULTIPROCESSORS:
            yield strategy("tile_scan", **shape)
    if length >= 4096:
        tiles = [(4, 32768), (4, 55296), (8, 55296), (8, 73728)]
        for (warps, tile), ahead in product(tiles, distances):
            shape = {"warps": warps, "tile_bytes": tile}
            yield strategy("tile_scan", **shape, lookback="true", ahead_bytes=2 * ahead)


def candidates(case: Case) -> list[str]:
    if case.op == "svd":
        return [*in_one_kernel(case), *in_stages(case)]
    return list(dict.fromkeys(for_cumprod(case)))
