"""The differentiable forms of the operators.

torch.func and forward mode need an autograd.Function, but torch.compile can't trace
one that has a jvp. So the same rules are also registered on the operators, and each
function at the end picks a form.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gems._torch import derivatives, kernels, ops


class _Svd(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(a: Tensor, full: bool, vectors: bool, check: bool) -> Any:
        run = ops.svd_kernel if ops.is_concrete(a) else ops.svd
        return run(a, full, vectors, check)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        # A zero in place of no gradient would be divided by the gaps of S.
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(output[3])
        ctx.save_for_backward(*output[:3])
        ctx.save_for_forward(*output[:3])

    @staticmethod
    def backward(ctx: Any, u: Any, s: Any, vh: Any, info: Any) -> Any:
        if u is None and s is None and vh is None:
            return None, None, None, None
        return derivatives.svd_backward(ctx.saved_tensors, u, s, vh), None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *unused: None) -> Any:
        return *derivatives.svd_tangents(ctx.saved_tensors, tangent), None


def _along_lines(formula: Callable[..., Tensor], ctx: Any, *tensors: Tensor) -> Tensor:
    """Applies one of the formulas for a forward scan along the last dimension."""

    def prefix(x: Tensor) -> Tensor:
        return cumprod(x, x.ndim - 1, x.dtype, True, False)

    dim, exclusive, reverse = ctx.scan
    wide = torch.promote_types(tensors[0].dtype, torch.float32)
    lines = [
        (t.flip(dim) if reverse else t).transpose(dim, -1).to(wide) for t in tensors
    ]
    result = formula(prefix, exclusive, *lines).transpose(dim, -1).to(tensors[0].dtype)
    return result.flip(dim) if reverse else result


class _Cumprod(torch.autograd.Function):
    """`dtype` is that of `x`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, dim: int, dtype: Any, exclusive: bool, reverse: bool) -> Any:
        run = kernels.cumprod if ops.is_concrete(x) else ops.cumprod
        return run(x, dim, dtype, exclusive, reverse)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        x, dim, _, exclusive, reverse = inputs
        ctx.scan = dim, exclusive, reverse
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (x,) = ctx.saved_tensors
        return cumprod_backward(x, grad, *ctx.scan), None, None, None, None

    @staticmethod
    def jvp(ctx: Any, dx: Tensor, *unused: None) -> Tensor:
        return _along_lines(derivatives.cumprod_tangent, ctx, *ctx.saved_tensors, dx)


class _CumprodBackward(torch.autograd.Function):
    """Linear in `grad`, and a polynomial in the conjugate of `x`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        x: Tensor, grad: Tensor, dim: int, exclusive: bool, reverse: bool
    ) -> Any:
        is_concrete = ops.is_concrete(x) and ops.is_concrete(grad)
        run = kernels.cumprod_backward if is_concrete else ops.cumprod_backward
        return run(x, grad, dim, exclusive, reverse)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.scan = inputs[2:]
        ctx.save_for_backward(*inputs[:2])
        ctx.save_for_forward(*inputs[:2])

    @staticmethod
    def _bend(ctx: Any, direction: Tensor) -> Tensor:
        x, grad = ctx.saved_tensors
        formula = derivatives.cumprod_curvature
        return _along_lines(formula, ctx, x.conj(), grad, direction.conj())

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> Any:
        x, _ = ctx.saved_tensors
        for_x = for_grad = None
        if ctx.needs_input_grad[0]:
            for_x = _CumprodBackward._bend(ctx, outer)
        if ctx.needs_input_grad[1]:
            for_grad = _along_lines(derivatives.cumprod_tangent, ctx, x, outer)
        return for_x, for_grad, None, None, None

    @staticmethod
    def jvp(ctx: Any, dx: Tensor, dgrad: Tensor, *unused: None) -> Tensor:
        x, _ = ctx.saved_tensors
        return _CumprodBackward._bend(ctx, dx) + cumprod_backward(x, dgrad, *ctx.scan)


for _op, _rules in (
    (ops.svd, _Svd),
    (ops.cumprod, _Cumprod),
    (ops.cumprod_backward, _CumprodBackward),
):
    torch.library.register_autograd(
        _op, _rules.backward, setup_context=_rules.setup_context, lib=ops.library
    )


def _is_recording() -> bool:
    return bool(torch.compiler.is_compiling() or torch.jit.is_tracing())


def _apply(function: Any, tensor: Tensor, *others: Any) -> Any:
    if ops.is_concrete(tensor):
        # Function.apply spends longer on the signature than the rest of a call takes.
        return super(torch.autograd.Function, function).apply(tensor, *others)
    return function.apply(tensor, *others)


def svd(a: Tensor, full: bool, vectors: bool, check: bool) -> Any:
    if _is_recording():
        # The derivative of the values needs the vectors.
        needs_grad = a.requires_grad and torch.is_grad_enabled()
        return ops.svd(a, full, vectors or needs_grad, check)
    return _apply(_Svd, a, full, True, check)


def cumprod(x: Tensor, dim: int, dtype: Any, exclusive: bool, reverse: bool) -> Tensor:
    if not (kernels.is_floating(x.dtype) and kernels.is_floating(dtype)):
        return ops.cumprod(x.detach(), dim, dtype, exclusive, reverse)
    if _is_recording():
        return ops.cumprod(x.to(dtype), dim, dtype, exclusive, reverse)
    return _apply(_Cumprod, x.to(dtype), dim, dtype, exclusive, reverse)


def cumprod_backward(
    x: Tensor, grad: Tensor, dim: int, exclusive: bool, reverse: bool
) -> Tensor:
    if ops.is_plain(x) and ops.is_plain(grad):
        return kernels.cumprod_backward(x, grad, dim, exclusive, reverse)
    run = ops.cumprod_backward if _is_recording() else _CumprodBackward.apply
    return run(x, grad, dim, exclusive, reverse)
