"""Runs libgems on tensors that have memory, below autograd and every transform."""

from typing import Any

import torch
from torch import Tensor

from gems import _execution, _plans, _requests
from gems._core import Handle
from gems._execution import New
from gems._plans import GIVEN
from gems._requests import SvdJob
from gems._runtime import TYPE_NAMES, Layout, type_code
from gems._torch.tensors import TENSORS, own_memory, resolve


def is_floating(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def usual_type(source: torch.dtype) -> torch.dtype:
    """Of a cumprod that names none."""
    return source if is_floating(source) else torch.int64


def is_right_factor_column_major(on_gpu: bool, job: SvdJob) -> bool:
    """PyTorch's V is column-major on a GPU, and its Vᴴ on the CPU."""
    return on_gpu == job.wants_v


def is_capturing(tensor: Tensor) -> bool:
    if not tensor.is_cuda:
        return False
    with torch.cuda.device(tensor.device):
        return bool(torch.cuda.is_current_stream_capturing())


def _plan_svd(given: list[Layout], job: SvdJob, conjugate: bool, on_gpu: bool) -> Any:
    by_columns = True, is_right_factor_column_major(on_gpu, job)
    return _plans.svd(given, job, conjugate, by_columns)


def _refuse_capture(a: Tensor) -> None:
    if is_capturing(a):
        raise RuntimeError("gems.svd: check=True waits, so no graph can capture it")


def svd(a: Tensor, job: SvdJob, check: bool) -> Any:
    """U, S, the right factor and info, with None for those not asked for."""
    if check:
        _refuse_capture(a)
        results = svd(a, job._replace(info=True), False)
        _requests.check_info(results[3], torch.linalg.LinAlgError)
        return results
    if a.is_neg():
        a = a.resolve_neg()
    return _execution.run(TENSORS, _plan_svd, (job, a.is_conj(), a.is_cuda), (a,))


def _run_checked(request: Any, a: Tensor, check: bool) -> list[Tensor]:
    """For a request whose last result is an info."""
    if check:
        _refuse_capture(a)
    results = _execution.run(TENSORS, request, (check,), (resolve(a),))
    if check:
        _requests.check_info(results[-1], torch.linalg.LinAlgError)
    return results


def polar(a: Tensor, check: bool) -> tuple[Tensor, Tensor]:
    u, h, _ = _run_checked(_plans.polar, a, check)
    return u, h


def nearest_rotation(a: Tensor, check: bool) -> Tensor:
    return _run_checked(_plans.nearest_rotation, a, check)[0]


def _run_formula(name: str, *tensors: Tensor | None) -> Tensor:
    options = name, tuple(one is not None for one in tensors)
    given = [resolve(one) for one in tensors if one is not None]
    return _execution.run(TENSORS, _plans.formula, options, given)[-1]


def compose(u: Tensor, weights: Tensor | None, vh: Tensor) -> Tensor:
    """U diag(weights) Vᴴ, of thin factors that have no half type."""
    options = "svd_compose", (True, weights is not None, True), "bool"
    given = [resolve(one) for one in (u, weights, vh) if one is not None]
    return _execution.run(TENSORS, _plans.formula, options, given, (False,))[-1]


def compose_rotation(u: Tensor, vh: Tensor) -> tuple[Tensor, ...]:
    """The rotation nearest to U S Vᴴ, and det(U Vᴴ)."""
    return tuple(_execution.run(TENSORS, _plans.compose_rotation, (), (u, vh)))


def compose_derivative(*tensors: Tensor | None) -> Tensor:
    """Of U, S, Vᴴ, f(S), f′(S), a rotation's signs and a change of A."""
    return _run_formula("svd_compose_derivative", *tensors)


def svd_backward(
    u: Tensor, s: Tensor, vh: Tensor, *cotangents: Tensor | None
) -> Tensor:
    for_u, for_s, for_vh = cotangents
    if for_u is None and for_vh is None:
        return compose(u, for_s, vh)
    return _run_formula("svd_backward", u, s, vh, *cotangents)


def _plan_cumprod(
    given: list[Layout], has_offsets: bool, dtype: torch.dtype | None, *scan: Any
) -> Any:
    source = TENSORS.type_named(TYPE_NAMES[given[0][0]])
    request = _plans.segmented_cumprod if has_offsets else _plans.cumprod
    return request(given, TENSORS.type_name(dtype or usual_type(source)), *scan)


def cumprod(
    x: Tensor,
    dim: int,
    dtype: torch.dtype | None,
    exclusive: bool,
    reverse: bool,
    out: Tensor | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """An `out` has the shape of `x`, and this `dtype`."""
    options = offsets is not None, dtype, dim, exclusive, reverse
    last = () if offsets is None else (resolve(offsets),)
    if out is None:
        return _execution.run(TENSORS, _plan_cumprod, options, (resolve(x), *last))[0]
    if out.is_conj() or out.is_neg():
        return out.copy_(cumprod(x, dim, dtype, exclusive, reverse, None, offsets))
    own_memory(out)
    _execution.run(TENSORS, _plan_cumprod, options, (resolve(x), out, *last))
    return out


def _plan_scan(
    given: list[Layout], function: str, dim: int, *results: torch.dtype
) -> Any:
    """A function of the inputs, results of their shape, `exclusive` and `reverse`."""
    new = [New(type_code(TENSORS.type_name(one)), given[0][1]) for one in results]
    flag = type_code("bool")
    signature: list[Any] = [*(GIVEN for _ in given), *new, flag, flag]
    return _plans.function(given, Handle.plan_along_axis, signature, function, dim)


def cumprod_split(
    x: Tensor, dim: int, exclusive: bool, reverse: bool
) -> tuple[Tensor, Tensor]:
    """The products as mantissa · 2^exponent, which can't overflow."""
    wide = torch.promote_types(x.dtype, torch.float32)
    options, flags = ("cumprod_split", dim, wide, torch.int64), (exclusive, reverse)
    made = _execution.run(TENSORS, _plan_scan, options, (resolve(x),), flags)
    return made[0], made[1]


def cumprod_backward(
    x: Tensor, grad: Tensor, dim: int, exclusive: bool, reverse: bool
) -> Tensor:
    options, flags = ("cumprod_backward", dim, x.dtype), (exclusive, reverse)
    inputs = resolve(x), resolve(grad)
    return _execution.run(TENSORS, _plan_scan, options, inputs, flags)[0]


def _plan_segments_backward(given: list[Layout], *scan: Any) -> Any:
    x, grad, offsets = given
    return Handle.plan_segments_backward, (x, grad, New(x[0], x[1]), offsets), scan


def segments_backward(
    x: Tensor, grad: Tensor, offsets: Tensor, dim: int, exclusive: bool, reverse: bool
) -> Tensor:
    options, inputs = (dim, exclusive, reverse), list(map(resolve, (x, grad, offsets)))
    return _execution.run(TENSORS, _plan_segments_backward, options, inputs)[0]


def linear_recurrence(
    a: Tensor, b: Tensor, initial: Tensor | None, dim: int, reverse: bool
) -> Tensor:
    inputs = [resolve(one) for one in (a, b, initial) if one is not None]
    return _execution.run(TENSORS, _plans.linear_recurrence, (dim, reverse), inputs)[-1]


def _plan_recurrence_backward(given: list[Layout], dim: int) -> Any:
    a, b, _, initial = (New(code, shape) for code, shape, _ in given)
    parameters = *given, a, b, initial, type_code("bool")
    return Handle.plan_along_axis, parameters, ("linear_recurrence_backward", dim)


def linear_recurrence_backward(
    a: Tensor, b: Tensor, initial: Tensor, grad: Tensor, dim: int, reverse: bool
) -> tuple[Tensor, ...]:
    """The gradients in `a`, `b` and `initial`, of which `dim` has one or none."""
    if b.numel() == 0:
        return tuple(one.new_zeros(one.shape) for one in (a, b, initial))
    inputs = [resolve(one) for one in (a, b, grad, initial)]
    return tuple(
        _execution.run(TENSORS, _plan_recurrence_backward, (dim,), inputs, (reverse,))
    )
