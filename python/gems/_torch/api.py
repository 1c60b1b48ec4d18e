"""PyTorch's conventions for types, autocast and `out`, over the kernels."""

import warnings
from typing import Any

import torch
from torch import Tensor

from gems import _requests
from gems._requests import SvdJob
from gems._torch import kernels, shortcuts, value_map
from gems._torch.cumprod import cumprod as cumprod_operator
from gems._torch.cumprod import record as record_cumprod
from gems._torch.ops import is_compiling, is_concrete, is_differentiated, is_plain
from gems._torch.polar import nearest_rotation as rotation_operator
from gems._torch.polar import polar as polar_operator
from gems._torch.recurrence import linear_recurrence as recurrence_operator
from gems._torch.segments import segmented_cumprod
from gems._torch.svd import leading as leading_operator
from gems._torch.svd import record_factors
from gems._torch.svd import svd as svd_operator
from gems._torch.tensors import check_inference

ARRAY = Tensor
HALF_TYPES = {torch.float16, torch.bfloat16}
_PYTHON_TYPES = {
    bool: torch.bool,
    int: torch.int64,
    float: torch.float64,
    complex: torch.complex128,
}


def check_strided(tensor: Tensor) -> None:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise NotImplementedError("gems takes strided tensors, not sparse or nested")


def _check_matrices(a: Tensor) -> None:
    check_strided(a)
    _requests.check_matrices(a.ndim, a.dtype, kernels.is_floating(a.dtype))


def svd(a: Tensor, job: SvdJob, check: bool) -> Any:
    # Autocast widens an SVD only on the CPU.
    if a.dtype in HALF_TYPES and a.is_cpu and torch.is_autocast_enabled("cpu"):
        a = a.float()
    if not (check or is_compiling()) and (made := shortcuts.take(job, (a,))):
        return made
    if is_plain(a):
        return kernels.svd(a, job, check)
    _check_matrices(a)
    if job.widens and a.dtype in HALF_TYPES:
        a = a.float()
    if job.rank:
        return leading_operator(a, job.rank, job.tolerance, job.vectors, bool(check))
    if is_concrete(a) and is_differentiated(a):
        u, s, vh, info = record_factors(a, job.full and job.vectors, bool(check))
    else:
        u, s, vh, info = svd_operator(a, job.full, job.vectors, bool(check))
    return u, s, vh.mH if job.wants_v else vh, info


def polar(a: Tensor, check: bool) -> Any:
    if is_plain(a):
        return kernels.polar(a, check)
    _check_matrices(a)
    return polar_operator(a, check)


def nearest_rotation(a: Tensor, check: bool) -> Any:
    if is_plain(a):
        return kernels.nearest_rotation(a, check)
    _check_matrices(a)
    _requests.check_rotatable(a.shape, a.dtype, a.is_complex())
    return rotation_operator(a, check)


def map_singular_values(a: Tensor, f: Any, check: bool) -> Any:
    _check_matrices(a)
    return value_map.map_singular_values(a, f, check)


def zero_factors(a: Tensor, s: Tensor) -> tuple[Tensor, Tensor]:
    u_shape, _, v_shape = SvdJob(full=True).shapes(a.shape, s.shape[-1])
    dtype = a.dtype if a.is_complex() else s.dtype
    return a.new_zeros(u_shape, dtype=dtype), a.new_zeros(v_shape, dtype=dtype).mT


def _check_out(out: Tensor, source: Tensor) -> None:
    if not isinstance(out, Tensor):
        raise TypeError(f"gems: out must be a Tensor, not {type(out).__name__}")
    if out.device != source.device:
        raise RuntimeError(
            f"Expected out tensor to have device {source.device}, but got "
            f"{out.device} instead"
        )


def _refuse_gradients(*arguments: object) -> None:
    needed = any(isinstance(t, Tensor) and t.requires_grad for t in arguments)
    if needed and torch.is_grad_enabled():
        raise RuntimeError(
            "gems: functions with out=... arguments don't support automatic "
            "differentiation, but one of the arguments requires grad."
        )


def _resize(out: Tensor, shape: tuple[int, ...]) -> bool:
    """Returns whether it had to."""
    if out.shape == shape:
        return False
    if out.numel() > 0:
        warnings.warn(
            "An output with one or more elements was resized since it had shape "
            f"{list(out.shape)}, not {list(shape)}.",
            stacklevel=4,
        )
    out.resize_(shape)
    return True


def copy_out(results: tuple[Tensor, ...], outs: tuple[Tensor, ...]) -> None:
    for result, out in zip(results, outs, strict=True):
        _check_out(out, result)
        _requests.check_out_dtype(result.dtype, out.dtype)
    for result, out in zip(results, outs, strict=True):
        if _resize(out, result.shape):
            out.as_strided_(result.shape, result.stride())
        out.copy_(result)


def store(results: tuple[Tensor, ...], outs: tuple[Tensor, ...]) -> None:
    _refuse_gradients(*results, *outs)
    copy_out(results, outs)


def result_type(x: Tensor, dtype: object) -> torch.dtype:
    if dtype is None:
        return kernels.usual_type(x.dtype)
    if isinstance(dtype, torch.dtype):
        return dtype
    if isinstance(dtype, type) and dtype in _PYTHON_TYPES:
        return _PYTHON_TYPES[dtype]
    raise TypeError(f"gems.cumprod: dtype must be a torch.dtype, not {dtype!r}")


def prepare_out(x: Tensor, dtype: torch.dtype | None, out: Tensor) -> None:
    """Checks cumprod's `out`, which is `x` in place, and gives it its shape."""
    if out is not x:
        _check_out(out, x)
    if dtype is not None:
        _requests.check_out_dtype(result_type(x, dtype), out.dtype, out is x)
    if out is not x:
        _resize(out, x.shape)
    elif x.dtype == torch.bool:
        raise NotImplementedError("gems.cumprod: in place is not allowed on bool")


def _transformable_cumprod(
    x: Tensor,
    dim: int,
    dtype: torch.dtype,
    exclusive: bool,
    reverse: bool,
    offsets: Tensor | None,
) -> Tensor:
    check_strided(x)
    if x.is_complex() and not dtype.is_complex:
        raise RuntimeError(f"gems.cumprod: {x.dtype} can't be cast to {dtype}")
    if offsets is None:
        return cumprod_operator(x, dim, dtype, exclusive, reverse)
    return segmented_cumprod(x, offsets, dim, dtype, exclusive, reverse)


def _check_beside(start: str, tensor: object, name: str, other: Tensor) -> None:
    """`start` names the function and its argument `tensor`."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{start} must be a Tensor, not {type(tensor).__name__}")
    check_strided(tensor)
    if tensor.device != other.device:
        raise RuntimeError(
            f"{start} is on {tensor.device}, but {name} on {other.device}"
        )


def _check_offsets(offsets: Tensor, x: Tensor) -> None:
    start = "gems.cumprod: offsets"
    _check_beside(start, offsets, "the input", x)
    if offsets.dtype not in (torch.int32, torch.int64):
        raise RuntimeError(f"{start} must be int32 or int64, not {offsets.dtype}")
    if offsets.ndim != 1 or offsets.numel() == 0:
        raise RuntimeError(
            f"{start} must have one dimension and at least one element, not the "
            f"shape {list(offsets.shape)}"
        )


def cumprod(
    x: Tensor,
    dim: int,
    dtype: Any,
    out: Any,
    exclusive: bool,
    reverse: bool,
    offsets: Any,
) -> Tensor:
    # Autocast widens a cumprod only on a GPU.
    is_cast = x.dtype in HALF_TYPES and x.is_cuda and torch.is_autocast_enabled("cuda")
    if is_cast and dtype is None and out is None:
        dtype = torch.float32
    is_simple = out is None and offsets is None and not is_compiling()
    if is_simple and type(dim) is int:
        key = dim if dim >= 0 else dim + x.ndim, dtype, exclusive, reverse
        made: list[Tensor] | None = shortcuts.take(key, (x,))
        if made:
            return made[0]

    dim = _requests.wrap_dim(dim, x.ndim)
    flags = bool(exclusive), bool(reverse)
    if (
        is_simple
        and dtype is None
        and is_concrete(x)
        and is_differentiated(x)
        and x.ndim
    ):
        check_strided(x)
        return record_cumprod(x, dim, x.dtype, *flags)
    if offsets is not None:
        _check_offsets(offsets, x)
    is_direct = is_plain(x) and (offsets is None or is_plain(offsets))
    if out is None:
        dtype = dtype if dtype is None else result_type(x, dtype)
        if is_direct:
            return kernels.cumprod(x, dim, dtype, *flags, None, offsets)
        return _transformable_cumprod(x, dim, result_type(x, dtype), *flags, offsets)

    if out is not x:
        _refuse_gradients(x, out)
    prepare_out(x, dtype, out)
    if is_direct and (out is x or is_plain(out)):
        check_inference(out)
        kernels.cumprod(x, dim, out.dtype, *flags, out, offsets)
        torch.autograd.graph.increment_version(out)
        return out
    # The backward pass needs the values that are about to be overwritten. Under
    # vmap, a tensor doesn't say whether there will be one.
    source = x.clone() if out is x else x
    return out.copy_(_transformable_cumprod(source, dim, out.dtype, *flags, offsets))


def _check_operand(name: str, tensor: Tensor, b: Tensor) -> None:
    """Of a linear recurrence."""
    start = f"gems.linear_recurrence: {name}"
    _check_beside(start, tensor, "b", b)
    if tensor.dtype != b.dtype:
        raise RuntimeError(f"{start} has the type {tensor.dtype}, but b {b.dtype}")
    if not kernels.is_floating(tensor.dtype):
        raise RuntimeError(f"{start} must be floating point or complex, not {b.dtype}")


def linear_recurrence(
    a: Tensor, b: Tensor, initial: Tensor | None, dim: int, reverse: bool
) -> Tensor:
    dim = _requests.wrap_dim(dim, b.ndim)
    _check_operand("b", b, b)
    _check_operand("a", a, b)
    if initial is not None:
        _check_operand("initial", initial, b)
    if is_plain(a) and is_plain(b) and (initial is None or is_plain(initial)):
        return kernels.linear_recurrence(a, b, initial, dim, reverse)
    return recurrence_operator(a, b, initial, dim, reverse)
