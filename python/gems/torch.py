"""Routes PyTorch's own svd and cumprod to gems, for the whole process."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from gems import _runtime
from gems._torch.routes import routes

__all__ = ["disable", "enable", "use_gems"]


@dataclass(eq=False)
class _Request:
    check: bool
    # Made by use_gems, and so ended only by the end of its block.
    scoped: bool


# The caches of torch.compile know a graph by PyTorch's operators, but hold the
# derivatives that it was traced with.
_CACHE_TAG = "+gems"

_lock = threading.Lock()
_requests: list[_Request] = []
_library: torch.library.Library | None = None


def _is_checked() -> bool:
    # A call may still be in its kernel when another thread ends the last request.
    latest = _requests[-1:]
    return not latest or latest[0].check


def _register() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered")
        for backend in ("CUDA", "CPU") if _runtime.is_emulating() else ("CUDA",):
            for name, key, kernel in routes(backend, _is_checked):
                library.impl(name, kernel, key, with_keyset=True)
    torch.compiler.config.cache_key_tag += _CACHE_TAG
    return library


def _begin(request: _Request) -> None:
    global _library
    with _lock:
        if _library is None:
            _library = _register()
        _requests.append(request)


def _end(request: _Request | None) -> None:
    """None stands for the latest enable()."""
    global _library
    with _lock:
        request = request or next((r for r in _requests[::-1] if not r.scoped), None)
        if request is not None:
            _requests.remove(request)
        if _library is not None and not _requests:
            _library._destroy()
            _library = None
            config = torch.compiler.config
            config.cache_key_tag = config.cache_key_tag.replace(_CACHE_TAG, "")


def enable(*, check: bool = True) -> None:
    """Routes until the matching disable(). Calls nest, and the latest sets `check`.

    With `check` an SVD waits for the device and raises on a flagged matrix, as
    PyTorch's does, except while a CUDA graph is being captured.
    """
    _begin(_Request(check, scoped=False))


def disable() -> None:
    """Undoes the latest enable(), if there is one."""
    _end(None)


@contextlib.contextmanager
def use_gems(*, check: bool = True) -> Iterator[None]:
    """Routes for the length of a `with` block; see enable."""
    request = _Request(check, scoped=True)
    _begin(request)
    try:
        yield
    finally:
        _end(request)
