"""Runs libgems on tensors that have memory, below autograd and every transform.

An eager call spends its host time here, so whatever follows from the layouts alone
is worked out once, beside the plan.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gems import _core, _requests, _runtime
from gems._requests import SvdJob
from gems._runtime import CACHED_PLANS, EMULATOR, Layout, Shape, dense_strides

# What Inductor's generated code uses: each public counterpart takes microseconds.
_current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
_current_device: Any = getattr(torch._C, "_cuda_getDevice", None)
_empty_on_current_device = torch._C._dynamo.guards._empty_strided_cuda
_empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu
_is_copy_on_write = torch._C._is_cow_tensor

# From sizes, strides and a type. Once a tensor is dropped, the allocator reuses its
# memory only for later work on the same stream, so it will do for a workspace.
_Allocate = Callable[[Shape, Shape, torch.dtype], Tensor]


def locate(tensor: Tensor) -> tuple[int, int, _Allocate]:
    """The device, its current stream and its allocator."""
    if tensor.is_cuda:
        device = tensor.get_device()
        if device == _current_device():
            return device, _current_stream(device), _empty_on_current_device
        return device, _current_stream(device), functools.partial(_empty_like, tensor)
    if tensor.is_cpu:
        return _runtime.emulator_for("a tensor on the CPU"), 0, _empty_on_cpu
    raise RuntimeError(f"gems does not run on {tensor.device}")


def _empty_like(
    tensor: Tensor, shape: Shape, strides: Shape, dtype: torch.dtype
) -> Tensor:
    return tensor.new_empty_strided(shape, strides, dtype=dtype)


@functools.cache
def code_of(dtype: torch.dtype) -> int:
    return _runtime.type_code(str(dtype).removeprefix("torch."))


def resolve(tensor: Tensor) -> Tensor:
    """A tensor whose memory holds its values."""
    if tensor.is_conj() or tensor.is_neg():
        return tensor.resolve_conj().resolve_neg()
    return tensor


def address_to_read(tensor: Tensor) -> int:
    """data_ptr() would give a copy-on-write tensor memory of its own."""
    if not _is_copy_on_write(tensor):
        return tensor.data_ptr()  # type: ignore[no-any-return]
    offset = tensor.storage_offset() * tensor.element_size()
    return int(torch._C._data_address(tensor) + offset)


def is_floating(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def is_right_factor_column_major(on_gpu: bool, job: SvdJob) -> bool:
    """PyTorch's V is column-major on a GPU, and its Vᴴ on the CPU."""
    return on_gpu == job.wants_v


_Blueprint = tuple[Shape, Shape, torch.dtype]


class _Svd(NamedTuple):
    plan: _core.SvdPlan
    workspace_bytes: int
    u: _Blueprint
    s: _Blueprint
    v: _Blueprint
    info: _Blueprint


def _layout(blueprint: _Blueprint) -> Layout:
    shape, strides, dtype = blueprint
    return code_of(dtype), shape, strides


@_runtime.cache_plans
def _prepare_svd(
    device: int,
    dtype: torch.dtype,
    shape: Shape,
    strides: Shape,
    conjugate: bool,
    job: SvdJob,
) -> _Svd:
    _requests.check_matrices(len(shape), dtype, is_floating(dtype))
    u_shape, s_shape, v_shape = job.shapes(shape, min(shape[-2:]))
    by_columns = is_right_factor_column_major(device != EMULATOR, job)
    u = u_shape, dense_strides(u_shape, column_major=True), dtype
    s = s_shape, dense_strides(s_shape), dtype.to_real()
    v = v_shape, dense_strides(v_shape, by_columns), dtype
    info = s_shape[:-1], dense_strides(s_shape[:-1]), torch.int32
    plan = _core.SvdPlan(
        _runtime.handle(device),
        _layout((shape, strides, dtype)),
        _layout(u) if job.vectors else None,
        _layout(s),
        _layout(v) if job.vectors else None,
        _layout(info) if job.info else None,
        job.wants_v,
        conjugate,
    )
    return _Svd(plan, plan.workspace_bytes, u, s, v, info)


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
    device, stream, allocate = locate(a)
    plan, size, for_u, for_s, for_v, for_info = _prepare_svd(
        device, a.dtype, a.shape, a.stride(), a.is_conj(), job
    )
    u = v = info = None
    u_address = v_address = info_address = workspace_address = 0
    s = allocate(*for_s)
    if job.vectors:
        u, v = allocate(*for_u), allocate(*for_v)
        u_address, v_address = u.data_ptr(), v.data_ptr()
    if job.info:
        info = allocate(*for_info)
        info_address = info.data_ptr()
    if size:
        workspace = allocate((size,), (1,), torch.uint8)
        workspace_address = workspace.data_ptr()
    plan.execute(
        address_to_read(a),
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
    # A plain tuple, since the allocator takes no torch.Size.
    shape: Shape
    strides: Shape


@_runtime.cache_plans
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
    input = _layout((shape, source_strides, source))
    output = _layout((shape, strides, dtype))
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
    device, stream, allocate = locate(x)
    plan, size, shape, strides = _prepare_cumprod(
        device, x.dtype, x.shape, x.stride(), dtype, strides, dim, exclusive, reverse
    )
    if out is None:
        out = allocate(shape, strides, dtype)
    workspace_address = 0
    if size:
        workspace = allocate((size,), (1,), torch.uint8)
        workspace_address = workspace.data_ptr()
    # In place, this may move the input too.
    output = out.data_ptr()
    plan.execute(address_to_read(x), output, workspace_address, stream)
    return out


@functools.lru_cache(CACHED_PLANS)
def _as_lines(
    dtype: torch.dtype, shape: Shape, strides: Shape, dim: int
) -> Layout | None:
    """The layout as (outer, inner, length), if the strides can be folded so."""
    folded = math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])
    try:
        lines = torch.empty_strided(shape, strides, device="meta").view(folded).mT
    except RuntimeError:
        return None
    return _layout((tuple(lines.shape), lines.stride(), dtype))


def _call(function: str, dim: int, tensors: list[Tensor], flags: list[bool]) -> None:
    """Runs a scan of the catalogue. An output must be contiguous."""
    device, stream, allocate = locate(tensors[0])
    tensors = [resolve(tensor) for tensor in tensors]
    folded = [_as_lines(t.dtype, t.shape, t.stride(), dim) for t in tensors]
    layouts = [layout for layout in folded if layout]
    if len(layouts) < len(tensors):
        return _call(function, dim, [t.contiguous() for t in tensors], flags)
    scalars = [code_of(torch.bool)] * len(flags)
    plan = _runtime.call_plan(device, function, (*layouts, *scalars))
    workspace = allocate((plan.workspace_bytes,), (1,), torch.uint8)
    values = [*map(address_to_read, tensors), *map(int, flags)]
    plan.execute(values, workspace.data_ptr(), stream)


def cumprod_split(
    x: Tensor, dim: int, exclusive: bool, reverse: bool
) -> tuple[Tensor, Tensor]:
    """The products as mantissa · 2^exponent, which can't overflow."""
    mantissa = x.new_empty(x.shape, dtype=torch.promote_types(x.dtype, torch.float32))
    exponent = x.new_empty(x.shape, dtype=torch.int64)
    _call("cumprod_split", dim, [x, mantissa, exponent], [exclusive, reverse])
    return mantissa, exponent


def weigh_tails(
    x: Tensor,
    grad: Tensor,
    before: tuple[Tensor, Tensor],
    dim: int,
    exclusive: bool,
    reverse: bool,
) -> Tensor:
    """conj(before) · tail, where tail[i] = grad[i] + conj(x[i + 1]) · tail[i + 1]."""
    result = x.new_empty(x.shape)
    _call("cumprod_backward", dim, [x, grad, *before, result], [exclusive, reverse])
    return result


def cumprod_backward(
    x: Tensor, grad: Tensor, dim: int, exclusive: bool, reverse: bool
) -> Tensor:
    x = resolve(x)
    before = cumprod_split(x, dim, True, reverse)
    return weigh_tails(x, grad, before, dim, exclusive, reverse)
