"""The devices, element types and plans of libgems, for any framework."""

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
CACHED_PLANS = 1024
_handles: dict[int, _core.Handle] = {}
_cache_clearers: list[Callable[[], None]] = []

_Planned = TypeVar("_Planned")


def handle(device: int) -> _core.Handle:
    if device not in _handles:
        _handles.setdefault(device, _core.Handle(device == EMULATOR, max(device, 0)))
    return _handles[device]


def cache_plans(planner: Callable[..., _Planned]) -> Callable[..., _Planned]:
    """Keeps results until a module is loaded, whose entries may serve better."""
    cached = functools.lru_cache(CACHED_PLANS)(planner)
    _cache_clearers.append(cached.cache_clear)
    return cached


def load_module(device: int, path: bytes) -> None:
    handle(device).load_module(path)
    for clear in _cache_clearers:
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


@cache_plans
def svd_plan(
    device: int,
    a: Layout,
    u: Layout | None,
    s: Layout,
    v: Layout | None,
    info: Layout | None,
    wants_v: bool,
) -> _core.SvdPlan:
    return _core.SvdPlan(handle(device), a, u, s, v, info, wants_v, False)


@cache_plans
def cumprod_plan(
    device: int, input: Layout, output: Layout, dim: int, exclusive: bool, reverse: bool
) -> _core.CumprodPlan:
    return _core.CumprodPlan(handle(device), input, output, dim, exclusive, reverse)


@cache_plans
def call_plan(
    device: int, function: str, layouts: tuple[Layout | int, ...]
) -> _core.CallPlan:
    """A scalar has only the code of its type."""
    return _core.CallPlan(handle(device), function, layouts)
