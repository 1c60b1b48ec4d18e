"""Defines operators of PyTorch's dispatcher that behave as its own do.

An autograd.Function works above the dispatcher: torch.compile can't trace its jvp,
and an outer forward mode doesn't see what the jvp does. So each operator here has
one kernel at the autograd key, for both modes. Every level of torch.func runs that
kernel once, eagerly or while a compiler traces. The rules are written in further
operators, so they have derivatives too.
"""

import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
# Every other tracer shows itself by a mode or by the type of its tensors.
is_compiling = torch.compiler.is_dynamo_compiling
_has_storage = torch._C._has_storage
_is_transforming = torch._C._are_functorch_transforms_active
_count_modes = torch._C._len_torch_dispatch_stack
_is_tracing = torch._C._is_tracing


def is_concrete(tensor: Tensor) -> bool:
    """Whether `tensor` is just memory, and nothing records what is done to it."""
    return (
        not is_compiling()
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


def _refuse_inductor() -> None:
    """Its kernels overwrite a result in place, and would leave our tangent on it.

    Tangents that it traced are plain tensors by now, so this one came from outside.
    Only the stack tells its code from a graph of PyTorch's operators.
    """
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__") == "torch._inductor.output_code":
            raise RuntimeError(
                "gems: Inductor's code can't carry the tangent of a dual input: make "
                "it inside the compiled function, or use torch.func.jvp"
            )


def is_differentiated(tensor: Tensor) -> bool:
    """Whether the innermost level of autograd follows `tensor`, in either mode."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    # A compiled graph enters the one dual level without telling forward_ad.
    if tensor.is_inference() or torch._unpack_dual(tensor, 0)[1] is None:
        return False
    _refuse_inductor()
    return True


def may_be_differentiated() -> bool:
    """Whether the result of a backward rule may be differentiated in its turn."""
    is_forward = forward_ad._current_level >= 0
    return bool(torch.is_grad_enabled() or _is_transforming() or is_forward)


def is_nested() -> bool:
    """Whether one derivative of torch.func is running inside another."""
    kinds = torch._C._functorch.TransformType
    levels = torch._C._functorch.get_interpreter_stack() or ()
    return sum(level.key() in (kinds.Grad, kinds.Jvp) for level in levels) > 1


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """As torch.compiler.disable, whose wrapper would add microseconds to each call."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(
        kernel.__code__, frames._FrameExecStrategy(skip, skip)
    )
    return kernel


def total(terms: Sequence[Tensor | None]) -> Tensor | None:
    """A sum in which None stands for zero."""
    present = [term for term in terms if term is not None]
    return sum(present[1:], present[0]) if present else None


class Rules(NamedTuple):
    """An operator's derivatives. Its options follow its tensors, here as well."""

    # From the input tensors and the output, to the tensors that the rules read.
    keep: Callable[..., Sequence[Tensor | None]]
    # From those and the inputs' tangents, which may be None, to the outputs'.
    forward: Callable[..., Any]
    # From those, the outputs' cotangents, which may be None, and whether each
    # input needs one, to the inputs' cotangents.
    backward: Callable[..., Sequence[Tensor | None]]
    # For one input: from the kept tensors and the cotangents, to a list that ends in
    # the gradient, or to None unless a shortcut gives that.
    repeat: Callable[..., Sequence[Tensor] | None] | None = None


def record_with(rules: Rules, name: str, count: int) -> Callable[..., Any]:
    """Runs `below` on `count` tensors and the options, for one level of autograd."""
    repeat = rules.repeat

    def forward(ctx: Any, below: Callable[..., Any], *arguments: Any) -> Any:
        output = below(*arguments)
        kept = rules.keep(arguments[:count], output)
        ctx.options = arguments[count:]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*kept)
        ctx.save_for_forward(*kept)
        return output

    def jvp(ctx: Any, below: None, *tangents: Any) -> Any:
        # The outer levels must see the rule, and this one must not.
        with forward_ad._set_fwd_grad_enabled(True), torch._C._DisableAutocast():
            kept = [
                None if tensor is None else torch._unpack_dual(tensor, 0)[0]
                for tensor in ctx.saved_tensors
            ]
            return rules.forward(kept, tangents[:count], *ctx.options)

    def backward(ctx: Any, *cotangents: Any) -> Any:
        # PyTorch's thread for this has cold caches, so every call here is slow.
        for cotangent in cotangents:
            if cotangent is not None:
                break
        else:
            return (None,) * len(ctx.needs_input_grad)
        kept, options = ctx.saved_tensors, ctx.options
        if (
            repeat
            and not is_compiling()
            and (made := repeat(kept, cotangents, *options))
        ):
            return (None, made[-1]) + (None,) * len(options)
        needed = ctx.needs_input_grad[1 : 1 + count]
        with torch._C._DisableAutocast():
            found = rules.backward(kept, cotangents, needed, *options)
        return None, *found, *(None for _ in options)

    methods = {one.__name__: staticmethod(one) for one in (forward, jvp, backward)}
    # An autograd.Function would go through all the levels of torch.func by itself.
    base = torch.autograd.function._SingleLevelFunction
    function: Any = type(f"gems_{name}", (base,), methods)
    # The node's own method would only look `backward` up and call it.
    function._backward_cls.apply = backward
    apply = function.apply

    def record(below: Callable[..., Any], *arguments: Any) -> Any:
        if not _is_transforming():
            return apply(below, *arguments)
        with enable_single_level_autograd_function():
            return apply(below, *arguments)

    return record


def _batch_first(info: Any, name: str, argument: Any, dim: int | None) -> Any:
    if name == "dim":
        return argument + 1
    if not isinstance(argument, Tensor):
        return argument
    if dim is None:
        size = 1 if name == "offsets" else info.batch_size
        return argument.expand(size, *argument.shape)
    return argument.movedim(dim, 0)


_library = torch.library.Library("gems", "DEF")


def define(
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    derivative: Rules | Callable[..., Any],
    eager: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Returns a function that calls the new operator.

    The schema has the tensors first. All of them and all results share their leading
    dimensions, in which `offsets` may broadcast, and a `dim` counts from the front. A
    `derivative` that is no Rules stands in for the operator wherever an input is
    differentiated. `eager` stands in for `kernel` in the calls that bypass the
    dispatcher.
    """
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(torch.ops.gems, name).default
    parameters = op._schema.arguments
    count = sum("Tensor" in str(one.type) for one in parameters)
    if isinstance(derivative, Rules):
        record = record_with(derivative, name, count)
    else:

        def record(below: Callable[..., Any], *arguments: Any) -> Any:
            return derivative(*arguments)

    def inputs(arguments: Any) -> list[Tensor]:
        return [one for one in arguments[:count] if one is not None]

    def at_autograd(keys: Any, *arguments: Any) -> Any:
        # A Function turns both modes off, and the outer levels need them as they are.
        reverse, forward = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()

        def below(*arguments: Any) -> Any:
            with (
                torch.set_grad_enabled(reverse),
                forward_ad._set_fwd_grad_enabled(forward),
                torch._C._AutoDispatchBelowAutograd(),
            ):
                return op.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

        if any(map(is_differentiated, inputs(arguments))):
            return record(below, *arguments)
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

    def at_vmap(info: Any, dims: Any, *arguments: Any) -> Any:
        moved = [
            _batch_first(info, parameter.name, one, dim)
            for parameter, one, dim in zip(parameters, arguments, dims, strict=True)
        ]
        return op(*moved), 0

    def call(*arguments: Any) -> Any:
        # Each pass through the dispatcher into Python takes as long as a launch.
        if is_compiling():
            return op(*arguments)
        tensors = inputs(arguments)
        if not all(map(is_concrete, tensors)):
            return op(*arguments)
        if any(map(is_differentiated, tensors)):
            return record(eager or kernel, *arguments)
        return (eager or kernel)(*arguments)

    torch.library.register_kernel(op, None, kernel, lib=_library)
    torch.library.register_fake(op, fake, lib=_library)
    torch.library.register_vmap(op, at_vmap, lib=_library)
    _library.impl(name, untraced(at_autograd), "Autograd", with_keyset=True)
    return call
