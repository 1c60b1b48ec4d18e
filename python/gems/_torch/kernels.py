"""Runs libgems on tensors that have memory, below autograd and every transform.

An eager call spends its host time here, so whatever follows from the layouts alone
is worked out once, beside the plan.
"""

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gems import _core, _requests, _runtime
from gems._requests import SvdJob
from gems._runtime import CACHED_PLANS, EMULATOR, Layout, Shape, dense_strides

# The public torch.cuda.current_stream builds an object, which takes microseconds.
_current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)


def _locate(tensor: Tensor) -> tuple[int, int]:
    """The device and the stream."""
    if tensor.is_cuda:
        device = tensor.get_device()
        return device, _current_stream(device)
    if tensor.is_cpu:
        return _runtime.emulator_for("a tensor on the CPU"), 0
    raise RuntimeError(f"gems does not run on {tensor.device}")


@functools.cache
def _code(dtype: torch.dtype) -> int:
    return _runtime.type_code(str(dtype).removeprefix("torch."))


def _workspace(like: Tensor, size: int) -> Tensor:
    """The allocator reuses it only for later work on the same stream."""
    return like.new_empty_strided((size,), (1,), dtype=torch.uint8)


def resolve(tensor: Tensor) -> Tensor:
    """A tensor whose memory holds its values."""
    if tensor.is_conj() or tensor.is_neg():
        return tensor.resolve_conj().resolve_neg()
    return tensor


def is_floating(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def is_right_factor_column_major(on_gpu: bool, job: SvdJob) -> bool:
    """PyTorch's V is column-major on a GPU, and its Vᴴ on the CPU."""
    return on_gpu == job.wants_v


class _Svd(NamedTuple):
    plan: _core.SvdPlan
    workspace_bytes: int
    real: torch.dtype
    u: Layout
    s: Layout
    v: Layout


@functools.lru_cache(CACHED_PLANS)
def _prepare_svd(
    device: int,
    dtype: torch.dtype,
    shape: Shape,
    strides: Shape,
    conjugate: bool,
    job: SvdJob,
) -> _Svd:
    _requests.check_matrices(len(shape), dtype, is_floating(dtype))
    code, real = _code(dtype), dtype.to_real()
    u_shape, s_shape, v_shape = job.shapes(shape, min(shape[-2:]))
    by_columns = is_right_factor_column_major(device != EMULATOR, job)
    u = code, u_shape, dense_strides(u_shape, column_major=True)
    s = _code(real), s_shape, dense_strides(s_shape)
    v = code, v_shape, dense_strides(v_shape, by_columns)
    info = _code(torch.int32), shape[:-2], dense_strides(shape[:-2])
    plan = _core.SvdPlan(
        _runtime.handle(device),
        (code, shape, strides),
        u if job.vectors else None,
        s,
        v if job.vectors else None,
        info if job.info else None,
        job.wants_v,
        conjugate,
    )
    return _Svd(plan, plan.workspace_bytes, real, u, s, v)


def svd(a: Tensor, job: SvdJob, check: bool) -> tuple[Any, Tensor, Any, Any]:
    """U, S, the right factor and info, with None for those not asked for."""
    if check:
        if is_capturing(a):
            raise RuntimeError("gems.svd: check=True waits, so no graph can capture it")
        results = svd(a, job._replace(info=True), False)
        _requests.check_info(results[3], torch.linalg.LinAlgError)
        return results
    if a.is_neg():
        a = a.resolve_neg()
    device, stream = _locate(a)
    shape = a.shape
    plan, size, real, u_layout, s_layout, v_layout = _prepare_svd(
        device, a.dtype, shape, a.stride(), a.is_conj(), job
    )
    u = v = info = None
    u_address = v_address = info_address = workspace_address = 0
    s = a.new_empty_strided(s_layout[1], s_layout[2], dtype=real)
    if job.vectors:
        u = a.new_empty_strided(u_layout[1], u_layout[2])
        v = a.new_empty_strided(v_layout[1], v_layout[2])
        u_address, v_address = u.data_ptr(), v.data_ptr()
    if job.info:
        info = a.new_empty(shape[:-2], dtype=torch.int32)
        info_address = info.data_ptr()
    if size:
        workspace = _workspace(a, size)
        workspace_address = workspace.data_ptr()
    plan.execute(
        a.data_ptr(),
        u_address,
        s.data_ptr(),
        v_address,
        info_address,
        workspace_address,
        stream,
    )
    return u, s, v, info


def is_capturing(tensor: Tensor) -> bool:
    if not tensor.is_cuda:
        return False
    with torch.cuda.device(tensor.device):
        return bool(torch.cuda.is_current_stream_capturing())


class _Cumprod(NamedTuple):
    plan: _core.CumprodPlan
    workspace_bytes: int
    # Plain tuples, which PyTorch parses faster than it does a torch.Size.
    shape: Shape
    strides: Shape


@functools.lru_cache(CACHED_PLANS)
def _prepare_cumprod(
    device: int,
    source: torch.dtype,
    shape: Shape,
    source_strides: Shape,
    dtype: torch.dtype,
    strides: Shape | None,
    *scan: Any,
) -> _Cumprod:
    shape, strides = tuple(shape), strides or dense_strides(shape)
    input, output = (
        (_code(source), shape, source_strides),
        (_code(dtype), shape, strides),
    )
    plan = _core.CumprodPlan(_runtime.handle(device), input, output, *scan)
    return _Cumprod(plan, plan.workspace_bytes, shape, strides)


def cumprod(
    x: Tensor,
    dim: int,
    dtype: torch.dtype,
    exclusive: bool,
    reverse: bool,
    out: Tensor | None = None,
) -> Tensor:
    """An `out` has the shape of `x`, and this `dtype`."""
    strides = None
    if out is not None:
        if out.is_conj() or out.is_neg():
            return out.copy_(cumprod(x, dim, dtype, exclusive, reverse))
        strides = out.stride()
    x = resolve(x)
    device, stream = _locate(x)
    plan, size, shape, strides = _prepare_cumprod(
        device, x.dtype, x.shape, x.stride(), dtype, strides, dim, exclusive, reverse
    )
    if out is None:
        out = x.new_empty_strided(shape, strides, dtype=dtype)
    workspace_address = 0
    if size:
        workspace = _workspace(x, size)
        workspace_address = workspace.data_ptr()
    plan.execute(x.data_ptr(), out.data_ptr(), workspace_address, stream)
    return out


def _call(function: str, dim: int, tensors: list[Tensor], flags: list[bool]) -> None:
    """Runs a scan of (outer, inner, length). An output must be contiguous."""
    device, stream = _locate(tensors[0])
    shape = tensors[0].shape
    folded = math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])
    lines = [resolve(tensor).reshape(folded).mT for tensor in tensors]
    layouts = tuple((_code(t.dtype), t.shape, t.stride()) for t in lines)
    plan = _runtime.call_plan(device, function, layouts, len(flags))
    workspace = _workspace(tensors[0], plan.workspace_bytes)
    plan.execute([t.data_ptr() for t in lines], flags, workspace.data_ptr(), stream)


def cumprod_split(
    x: Tensor, dim: int, exclusive: bool, reverse: bool
) -> tuple[Tensor, Tensor]:
    """The products as mantissa · 2^exponent, which can't overflow."""
    mantissa = x.new_empty(x.shape, dtype=torch.promote_types(x.dtype, torch.float32))
    exponent = x.new_empty(x.shape, dtype=torch.int64)
    _call("cumprod_split", dim, [x, mantissa, exponent], [exclusive, reverse])
    return mantissa, exponent


def cumprod_backward(
    x: Tensor, grad: Tensor, dim: int, exclusive: bool, reverse: bool
) -> Tensor:
    x = resolve(x)
    before = cumprod_split(x, dim, True, reverse)
    result = x.new_empty(x.shape)
    _call("cumprod_backward", dim, [x, grad, *before, result], [exclusive, reverse])
    return result
