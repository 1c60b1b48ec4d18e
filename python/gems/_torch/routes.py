"""Kernels that stand in for PyTorch's own, with its schemas."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gems import _requests
from gems._requests import SvdJob
from gems._torch import api, autograd, kernels, ops


def _as_factor(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Makes the casts that PyTorch allows and the kernels don't."""
    unsigned = x.dtype in (torch.uint16, torch.uint32, torch.uint64)
    return x.to(dtype) if unsigned or (x.is_complex() and not dtype.is_complex) else x


def _cumprod(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    dim, dtype = _requests.wrap_dim(dim, x.ndim), api.result_type(x, dtype)
    return kernels.cumprod(_as_factor(x, dtype), dim, dtype, False, False)


def _cumprod_out(
    x: Tensor, dim: int, *, dtype: torch.dtype | None = None, out: Tensor
) -> Tensor:
    dim = _requests.wrap_dim(dim, x.ndim)
    api.prepare_out(x, dtype, out)
    return kernels.cumprod(_as_factor(x, out.dtype), dim, out.dtype, False, False, out)


def _cumprod_in_place(
    x: Tensor, dim: int, *, dtype: torch.dtype | None = None
) -> Tensor:
    return _cumprod_out(x, dim, dtype=dtype, out=x)


def _cumprod_backward(grad: Tensor, x: Tensor, dim: int, output: Tensor) -> Tensor:
    # A traced graph outlives the routing, in caches too, so it gets no gems op.
    if not (ops.is_concrete(grad) and ops.is_concrete(x)):
        return torch.ops.aten.cumprod_backward.default.decompose(grad, x, dim, output)
    if x.ndim == 0:
        return grad
    dim = _requests.wrap_dim(dim, x.ndim)
    return autograd.cumprod_backward(x, grad, dim, False, False)


def routes(
    backend: str, is_checked: Callable[[], bool]
) -> list[tuple[str, str, Callable[..., Any]]]:
    """The operator, the dispatch key and the kernel of each route."""

    def svd(
        a: Tensor,
        full_matrices: bool = False,
        compute_uv: bool = True,
        *,
        driver: str | None = None,
    ) -> Any:
        _requests.check_driver(driver)
        check = is_checked() and not kernels.is_capturing(a)
        u, s, vh, _ = kernels.svd(a, SvdJob(full_matrices, compute_uv), check)
        return (u, s, vh) if compute_uv else (a.new_empty(0), s, a.new_empty(0))

    def svd_out(*args: Any, U: Tensor, S: Tensor, Vh: Tensor, **options: Any) -> Any:
        api.copy_out(svd(*args, **options), (U, S, Vh))
        return U, S, Vh

    return [
        ("_linalg_svd", backend, svd),
        ("_linalg_svd.U", backend, svd_out),
        ("cumprod", backend, _cumprod),
        ("cumprod.out", backend, _cumprod_out),
        ("cumprod_", backend, _cumprod_in_place),
        # It is composite, so it runs, and is differentiated, at this key.
        ("cumprod_backward", f"Autograd{backend}", _cumprod_backward),
    ]
