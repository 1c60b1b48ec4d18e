"""The devices, element types and plan caches of libgems, for any framework."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from gems import _core

Shape = tuple[int, ...]
# The code of the element type, the sizes, and the strides in elements.
Layout = tuple[int, Shape, Shape]

# A device is a CUDA ordinal, or this.
EMULATOR = -1

# As GEMS_MAX_RANK.
MAX_RANK = 16

# In the order of gems_dtype. Every framework uses these names.
TYPE_NAMES = (
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
)

# Dropping a plan is harmless to enqueued work and to captured graphs: its kernels
# stay loaded as long as the handle, which is never dropped.
_CACHED_PLANS = 1024
cache_clearers: list[Callable[[], None]] = []

_Planned = TypeVar("_Planned")


class _Handles(dict[int, _core.Handle]):
    def __missing__(self, device: int) -> _core.Handle:
        return self.setdefault(device, _core.Handle(device == EMULATOR, max(device, 0)))


# A device's handle serves its primary context and all its green ones.
handles = _Handles()


def cache_plans(planner: Callable[..., _Planned]) -> Callable[..., _Planned]:
    """Keeps results until a module is loaded, whose entries may serve better."""
    cached = functools.lru_cache(_CACHED_PLANS)(planner)
    cache_clearers.append(cached.cache_clear)
    return cached


def load_module(device: int, path: bytes) -> None:
    handles[device].load_module(path)
    for clear in cache_clearers:
        clear()


def is_emulating() -> bool:
    return os.environ.get("GEMS_EMULATE") == "1"


def emulator_for(what: str) -> int:
    if not is_emulating():
        raise RuntimeError(
            f"gems runs on NVIDIA GPUs, and was given {what}. Move it to a GPU, or "
            "set GEMS_EMULATE=1 to run the kernels on the slow CPU emulator"
        )
    return EMULATOR


def type_code(name: str) -> int:
    if name not in TYPE_NAMES:
        raise NotImplementedError(f"gems does not support the type {name}")
    return TYPE_NAMES.index(name)


def is_floating(name: str) -> bool:
    return "float" in name or "complex" in name


def dense_strides(shape: Sequence[int], column_major: bool = False) -> Shape:
    """Row-major, or with each matrix of the last two dimensions column-major."""
    order = list(reversed(range(len(shape))))
    if column_major:
        order[0], order[1] = order[1], order[0]
    strides, step = [0] * len(shape), 1
    for dim in order:
        strides[dim] = step
        step *= max(shape[dim], 1)
    return tuple(strides)
