"""Kernels that stand in for PyTorch's own, with its schemas.

Each passes on to PyTorch's kernel whatever gems doesn't take.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from gems import _requests, _runtime
from gems._requests import SvdJob
from gems._torch import api, kernels, ops, svd
from gems._torch.cumprod import cumprod
from gems._torch.tensors import TENSORS

_Kernel = Callable[..., Any]

_TYPES = frozenset(getattr(torch, name) for name in _runtime.TYPE_NAMES)
_OLDEST_GPU = 8, 0
_JOBS = {flags: SvdJob(*flags) for flags in itertools.product((False, True), repeat=2)}

_HALF_USERS = (
    "linalg_pinv.atol_rtol_tensor",
    "linalg_matrix_rank",
    "linalg_matrix_rank.tol_tensor",
    "linalg_matrix_rank.atol_rtol_float",
    "linalg_matrix_rank.atol_rtol_tensor",
    "linalg_matrix_norm",
    "linalg_matrix_norm.str_ord",
)


@functools.cache
def _takes(device: int, source: torch.dtype, result: Any) -> bool:
    if device >= 0 and not (
        torch.version.cuda
        and torch.cuda.is_available()
        and torch.cuda.get_device_capability(device) >= _OLDEST_GPU
    ):
        return False
    result = result or source
    return {source, result} <= _TYPES and (result.is_complex or not source.is_complex)


def _is_served(x: Tensor, options: dict[str, Any]) -> bool:
    result = options["out"].dtype if "out" in options else options.get("dtype")
    return x.ndim <= _runtime.MAX_RANK and _takes(x.get_device(), x.dtype, result)


def _knows_gems(x: Tensor) -> bool:
    """A subclass that handles operators, such as a DTensor, knows only PyTorch's."""
    is_foreign = type(x).__torch_dispatch__ is not Tensor.__torch_dispatch__
    return not is_foreign or isinstance(x, (FakeTensor, FunctionalTensor))


def _cumprod(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    return kernels.cumprod(x, _requests.wrap_dim(dim, x.ndim), dtype, False, False)


def _cumprod_out(
    x: Tensor, dim: int, *, dtype: torch.dtype | None = None, out: Tensor
) -> Tensor:
    dim = _requests.wrap_dim(dim, x.ndim)
    api.prepare_out(x, dtype, out)
    return kernels.cumprod(x, dim, out.dtype, False, False, out)


def _cumprod_in_place(
    x: Tensor, dim: int, *, dtype: torch.dtype | None = None
) -> Tensor:
    return _cumprod_out(x, dim, dtype=dtype, out=x)


def _cumprod_counting_the_write(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    return api.cumprod(x, dim, dtype, x, False, False, None)


def _record_cumprod(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    dim, dtype = _requests.wrap_dim(dim, x.ndim), api.result_type(x, dtype)
    return cumprod(x, dim, dtype, False, False)


def _record_cumprod_in_place(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    api.prepare_out(x, dtype, x)
    return x.copy_(_record_cumprod(x.clone(), dim))


def _route(name: str, key: str, ours: _Kernel, record: _Kernel | None = None) -> Any:
    """`record` makes it a route at the autograd key, which any tensor may reach."""
    theirs = torch.library.get_kernel(f"aten::{name}", key)

    def kernel(keys: Any, x: Tensor, *arguments: Any, **options: Any) -> Any:
        try:
            if _is_served(x, options):
                if record and ops.is_differentiated(x):
                    if _knows_gems(x):
                        return record(x, *arguments, **options)
                # A graph that is traced without derivatives keeps PyTorch's operator.
                elif not record or ops.is_concrete(x):
                    return ours(x, *arguments, **options)
        except NotImplementedError:
            # Past a limit on sizes. A refused call has written nothing.
            pass
        return theirs.call_boxed(keys, x, *arguments, **options)

    return name, key, ops.untraced(kernel)


def _route_half(name: str, key: str) -> Any:
    """For an operator that takes an SVD, but refuses the half types before it does."""
    theirs = torch.library.get_kernel(f"aten::{name}", key)
    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.aten, packet), overload or "default")

    def kernel(keys: Any, x: Tensor, *arguments: Any, **options: Any) -> Any:
        takes_svd = "norm" not in packet or (
            arguments[:1] in ((2,), (-2,), ("nuc",)) and options.get("dtype") is None
        )
        if x.dtype in api.HALF_TYPES and takes_svd and _is_served(x, {}):
            result = op(x.float(), *arguments, **options)
            return result.to(x.dtype) if result.is_floating_point() else result
        return theirs.call_boxed(keys, x, *arguments, **options)

    return name, key, ops.untraced(kernel)


def routes(
    backend: str, is_checked: Callable[[], bool]
) -> list[tuple[str, str, _Kernel]]:
    """The operator, the dispatch key and the kernel of each route.

    A kernel takes the dispatch keys first.
    """

    def factorise(
        a: Tensor,
        full_matrices: bool = False,
        compute_uv: bool = True,
        *,
        driver: str | None = None,
    ) -> Any:
        _requests.check_driver(driver)
        check = is_checked() and not kernels.is_capturing(a)
        u, s, vh, _ = kernels.svd(a, _JOBS[full_matrices, compute_uv], check)
        if compute_uv:
            return u, s, vh
        allocate = TENSORS.locate(a)[2]
        return allocate((0,), (1,), a.dtype), s, allocate((0,), (1,), a.dtype)

    def into(*args: Any, U: Tensor, S: Tensor, Vh: Tensor, **options: Any) -> Any:
        api.copy_out(factorise(*args, **options), (U, S, Vh))
        return U, S, Vh

    def record(
        a: Tensor,
        full_matrices: bool = False,
        compute_uv: bool = True,
        *,
        driver: str | None = None,
    ) -> Any:
        _requests.check_driver(driver)
        _requests.check_matrices(a.ndim, a.dtype, kernels.is_floating(a.dtype))
        u, s, vh, _ = svd.record(a, full_matrices, compute_uv, is_checked(), True)
        return (u, s, vh) if compute_uv else (a.new_empty(0), s, a.new_empty(0))

    autograd = f"Autograd{backend}"
    return [
        _route("_linalg_svd", backend, factorise),
        _route("_linalg_svd.U", backend, into),
        _route("cumprod", backend, _cumprod),
        _route("cumprod.out", backend, _cumprod_out),
        _route("cumprod_", backend, _cumprod_in_place),
        _route("_linalg_svd", autograd, factorise, record),
        _route("cumprod", autograd, _cumprod, _record_cumprod),
        _route(
            "cumprod_", autograd, _cumprod_counting_the_write, _record_cumprod_in_place
        ),
        *(
            _route_half(name, key)
            for name in _HALF_USERS
            for key in (backend, autograd)
        ),
    ]
