"""The kernels as operators of PyTorch's dispatcher, which vmap and compilers see."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gems._requests import SvdJob
from gems._torch import kernels

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_is_compiling = torch.compiler.is_compiling
_has_storage = torch._C._has_storage
_is_transforming = torch._C._are_functorch_transforms_active
_count_modes = torch._C._len_torch_dispatch_stack
_is_tracing = torch._C._is_tracing


def is_concrete(tensor: Tensor) -> bool:
    """Whether `tensor` is just memory, and nothing records what is done to it."""
    return (
        not _is_compiling()
        and type(tensor) in _PLAIN_TYPES
        and _has_storage(tensor)
        and not (_is_transforming() or _count_modes() or _is_tracing())
        and not (tensor.is_meta or tensor._is_zerotensor())
    )


def is_plain(tensor: Tensor) -> bool:
    """Whether a kernel may take `tensor` without the dispatcher or autograd."""
    return (
        is_concrete(tensor)
        and not (tensor.requires_grad and torch.is_grad_enabled())
        and forward_ad._current_level < 0
    )


library = torch.library.Library("gems", "DEF")


def _define(schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    name = library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(torch.ops.gems, name).default
    torch.library.register_kernel(op, None, kernel, lib=library)
    torch.library.register_fake(op, fake, lib=library)
    return op


def svd_kernel(a: Tensor, full: bool, vectors: bool, check: bool) -> Any:
    u, s, vh, info = kernels.svd(a, SvdJob(full, vectors, info=True), check)
    return (u, s, vh, info) if vectors else (a.new_empty(0), s, a.new_empty(0), info)


def _svd_fake(a: Tensor, full: bool, vectors: bool, check: bool) -> Any:
    def allocate(shape: tuple[int, ...], by_columns: bool) -> Tensor:
        if not vectors:
            return a.new_empty(0)
        if not by_columns:
            return a.new_empty(shape)
        return a.new_empty((*shape[:-2], shape[-1], shape[-2])).mT

    job = SvdJob(full)
    u, s, vh = job.shapes(a.shape, torch.sym_min(*a.shape[-2:]))
    return (
        allocate(u, True),
        a.new_empty(s, dtype=a.dtype.to_real()),
        allocate(vh, kernels.is_right_factor_column_major(a.is_cuda, job)),
        a.new_empty(a.shape[:-2], dtype=torch.int32),
    )


svd = _define(
    "svd(Tensor a, bool full, bool vectors, bool check)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    svd_kernel,
    _svd_fake,
)
# In both, `x` has at least one dimension and `dim` counts from the front.
cumprod = _define(
    "cumprod(Tensor x, int dim, ScalarType dtype, bool exclusive, bool reverse)"
    " -> Tensor",
    kernels.cumprod,
    lambda x, dim, dtype, *flags: x.new_empty(x.shape, dtype=dtype),
)
cumprod_backward = _define(
    "cumprod_backward(Tensor x, Tensor grad, int dim, bool exclusive, bool reverse)"
    " -> Tensor",
    kernels.cumprod_backward,
    lambda x, *others: x.new_empty(x.shape),
)


def _batch_first(info: Any, tensor: Tensor, dim: int | None) -> Tensor:
    if dim is None:
        return tensor.expand(info.batch_size, *tensor.shape)
    return tensor.movedim(dim, 0)


def _svd_vmap(
    info: Any, dims: Any, a: Tensor, full: bool, vectors: bool, check: bool
) -> Any:
    factor = 0 if vectors else None
    results = svd(_batch_first(info, a, dims[0]), full, vectors, check)
    return results, (factor, 0, factor, 0)


def _cumprod_vmap(info: Any, dims: Any, x: Tensor, dim: int, *options: Any) -> Any:
    return cumprod(_batch_first(info, x, dims[0]), dim + 1, *options), 0


def _cumprod_backward_vmap(
    info: Any, dims: Any, x: Tensor, grad: Tensor, dim: int, *flags: bool
) -> Any:
    x, grad = _batch_first(info, x, dims[0]), _batch_first(info, grad, dims[1])
    return cumprod_backward(x, grad, dim + 1, *flags), 0


torch.library.register_vmap(svd, _svd_vmap, lib=library)
torch.library.register_vmap(cumprod, _cumprod_vmap, lib=library)
torch.library.register_vmap(cumprod_backward, _cumprod_backward_vmap, lib=library)
