"""Runs any request of gems._plans as a custom call, on XLA's stream."""

import atexit
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from gems import _core, _runtime, _xla
from gems._execution import New, Parameter, Request
from gems._runtime import TYPE_NAMES, dense_strides, type_code

_TARGET = "gems"
jax.ffi.register_ffi_target(_TARGET, _xla.on_gpu, platform="CUDA")
jax.ffi.register_ffi_target(_TARGET, _xla.on_emulator, platform="cpu")
_runtime.cache_clearers.append(_xla.clear_plans)
atexit.register(_xla.stop_planning)


class Work(NamedTuple):
    """The arguments of gems._execution.run, but for the arrays."""

    request: Request
    options: tuple[Any, ...] = ()
    # Each as `to_word` gives it, since JAX would take -0.0 and 0.0 for one constant.
    scalars: tuple[int, ...] = ()

    def describe(self, codes: Sequence[int], shapes: Any) -> Any:
        """What the request says of row-major arrays of these types and sizes."""
        given = [
            (code, tuple(shape), dense_strides(shape))
            for code, shape in zip(codes, shapes, strict=True)
        ]
        return self.request(given, *self.options)

    def parameters(self, arrays: Sequence[Any]) -> Sequence[Parameter]:
        found = self.describe(_codes_of(arrays), [one.shape for one in arrays])[1]
        return list(found)


# By names that are the same in every process, as JAX's persistent cache needs.
_traced: dict[str, tuple[Work, list[int]]] = {}


def _codes_of(arrays: Sequence[Any]) -> list[int]:
    return [type_code(one.dtype.name) for one in arrays]


def to_word(scalar: int | float) -> int:
    if isinstance(scalar, float):
        return int(struct.unpack("q", struct.pack("d", scalar))[0])
    return int(scalar)


def prepare(
    name: str, device: int, stream: int, shapes: list[list[int]]
) -> tuple[_core.Plan, list[int], list[int]]:
    """Called by the handler: see Prepared in Xla.cpp."""
    if name not in _traced:
        raise RuntimeError(f"gems: this process has not traced the call {name}")
    if device == _runtime.EMULATOR:
        _runtime.emulator_for("a JAX array on the CPU")
    work, codes = _traced[name]
    planner, parameters, arguments = work.describe(codes, shapes)
    layouts = [one.layout() if isinstance(one, New) else one for one in parameters]
    plan = planner(_runtime.handles[device], layouts, stream, *arguments)
    scalars = iter(work.scalars)
    words = [next(scalars) if type(one) is int else 0 for one in parameters]
    places = [
        index
        for kind in (tuple, New)
        for index, one in enumerate(parameters)
        if type(one) is kind
    ]
    return plan, words, places


def vary_alike(*arrays: Any) -> list[Any]:
    """Inside shard_map, lets each vary over the mesh axes that any of them does."""
    axes = [jax.typeof(one).manual_axis_type.varying for one in arrays]
    every = frozenset().union(*axes)
    return [
        one if own == every else jax.lax.pcast(one, tuple(every - own), to="varying")
        for one, own in zip(arrays, axes, strict=True)
    ]


def _result_type(result: New, like: Any) -> Any:
    dtype = np.dtype(getattr(jax.numpy, TYPE_NAMES[result.code]))
    # The kernel would write past the end of a narrower one.
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise RuntimeError(f"gems: a result of {dtype} needs jax_enable_x64")
    like = jax.typeof(like)
    whole = NamedSharding(like.sharding.mesh, PartitionSpec())
    return like.update(result.shape, dtype, weak_type=False, sharding=whole)


def call(work: Work, *arrays: Any) -> list[Any]:
    """Returns the request's New arrays. It takes whole arrays, and has no rules."""
    codes = _codes_of(arrays)
    request = f"{work.request.__module__}.{work.request.__qualname__}"
    name = f"{request}{work.options}{work.scalars}{codes}"
    _traced[name] = work, codes
    arrays = tuple(vary_alike(*arrays))
    results = [
        _result_type(one, arrays[0])
        for one in work.parameters(arrays)
        if isinstance(one, New)
    ]
    run = jax.ffi.ffi_call(_TARGET, results, vmap_method="sequential")
    return list(run(*arrays, request=name))
