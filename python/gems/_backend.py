"""Finds the module that serves an array, and imports no framework to do so."""

import sys
from typing import Any, Protocol

from gems import _arrays, _jax, _torch
from gems._requests import SvdJob


class Backend(Protocol):
    def svd(self, a: Any, job: SvdJob, check: bool, /) -> tuple[Any, Any, Any, Any]:
        """U, S, the right factor and info; those not asked for are arbitrary."""

    def polar(self, a: Any, check: bool, /) -> Any: ...

    def nearest_rotation(self, a: Any, check: bool, /) -> Any: ...

    def map_singular_values(self, a: Any, f: Any, check: bool, /) -> Any: ...

    def zero_factors(self, a: Any, s: Any, /) -> tuple[Any, Any]:
        """The U and V that torch.svd gives when it computes neither."""

    def store(self, results: tuple[Any, ...], outs: tuple[Any, ...], /) -> None: ...

    def cumprod(
        self,
        x: Any,
        dim: int,
        dtype: Any,
        out: Any,
        exclusive: bool,
        reverse: bool,
        offsets: Any,
        /,
    ) -> Any: ...

    def linear_recurrence(
        self, a: Any, b: Any, initial: Any, dim: int, reverse: bool, /
    ) -> Any: ...


def is_jax(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("jax"), "Array", ()))


def is_torch(array: object) -> bool:
    """Keeps Dynamo out of sys.modules, which it copies while other threads import."""
    if not hasattr(array, "__torch_function__"):
        return False
    # An import statement takes its time even when it has nothing to do.
    if not hasattr(_torch, "api"):
        import gems._torch.api  # noqa: F401
    return isinstance(array, _torch.api.ARRAY)


def backend_of(array: object) -> Backend:
    if is_torch(array):
        if type(array) is not _torch.api.ARRAY and hasattr(array, "device_mesh"):
            from gems._torch import sharded

            return sharded
        return _torch.api
    if is_jax(array):
        if not hasattr(_jax, "api"):
            import gems._jax.api  # noqa: F401
        return _jax.api
    return _arrays
