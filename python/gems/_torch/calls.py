"""gems.call as an operator, for PyTorch's compiler and for autograd."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gems import _modules, _runtime
from gems._runtime import TYPE_NAMES, dense_strides, type_code
from gems._torch import api, kernels, ops
from gems._torch.tensors import TENSORS, resolve


def _device_of(tensor: Tensor) -> int:
    if tensor.is_cuda:
        return int(tensor.get_device())
    return _runtime.emulator_for(f"a tensor on {tensor.device}")


def _in_order(parameters: Any, tensors: Any, scalars: Any) -> list[Any]:
    """A function's arguments, from which its scalars were set apart."""
    arrays, numbers = iter(tensors), iter(scalars)
    return [
        next(numbers if one.is_scalar() else arrays)
        for one in parameters
        if not one.is_result()
    ]


def _kernel(*arguments: Any) -> tuple[Tensor, ...]:
    *tensors, function, _, scalars = arguments
    parameters = _modules.parameters_of(_device_of(tensors[0]), function)
    # An operator writes none of its arguments.
    given = [
        one.clone(memory_format=torch.contiguous_format) if parameter.written else one
        for one, parameter in zip(
            _in_order(parameters, map(resolve, tensors), scalars),
            parameters,
            strict=False,
        )
    ]
    found = _modules.call_eagerly(function, tuple(given), is_admitted=True)
    return found if isinstance(found, tuple) else (found,)


def _fake(*arguments: Any) -> tuple[Tensor, ...]:
    """Only the module's code knows the results' sizes, so each size is fixed here."""
    *tensors, function, _, scalars = arguments
    device = _device_of(tensors[0])
    parameters = _modules.parameters_of(device, function)
    layouts: list[Any] = []
    outputs: list[tuple[int, Any]] = []
    given = _in_order(parameters, tensors, scalars)
    for one, parameter in zip(given, parameters, strict=False):
        if parameter.is_scalar():
            layouts.append(parameter.code)
            continue
        code, shape = (
            type_code(TENSORS.type_name(one.dtype)),
            tuple(map(int, one.shape)),
        )
        layouts.append((code, shape, dense_strides(shape)))
        outputs += [(code, shape)] if parameter.written else []
    shapes = _runtime.handles[device].size_results(function, layouts)
    outputs += zip((one.code for one in parameters[len(given) :]), shapes, strict=True)
    return tuple(
        tensors[0].new_empty(shape, dtype=TENSORS.type_named(TYPE_NAMES[code]))
        for code, shape in outputs
    )


def _refuse_tangents(*arguments: Any) -> Any:
    raise NotImplementedError("gems.call has no derivatives in forward mode")


def _keep(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """Of each output, only the shape and the type."""
    return [*inputs, *(one.new_zeros(()).expand(one.shape) for one in outputs)]


def _backward(
    kept: Any, cotangents: Any, needed: Any, function: str, backward: str, scalars: Any
) -> list[Tensor | None]:
    if not backward:
        raise RuntimeError(
            f"gems: {function} has no derivatives: name a function as its `backward`"
        )
    inputs, zeros = kept[: len(needed)], kept[len(needed) :]
    parameters = _modules.parameters_of(_device_of(inputs[0]), function)
    gradients = [
        zero if one is None else one
        for one, zero in zip(cotangents, zeros, strict=True)
        if kernels.is_floating(zero.dtype)
    ]
    found = call(backward, (*_in_order(parameters, inputs, scalars), *gradients), None)
    found = found if isinstance(found, tuple) else (found,)
    floating = [one for one in inputs if kernels.is_floating(one.dtype)]
    expected, given = ([(x.dtype, *x.shape) for x in xs] for xs in (floating, found))
    if given != expected:
        raise RuntimeError(
            f"gems: {backward} must return a gradient for each floating array that "
            f"{function} takes: {expected}, not {given}"
        )
    each = iter(found)
    return [next(each) if kernels.is_floating(one.dtype) else None for one in inputs]


@functools.cache
def _define(inputs: int, outputs: int) -> None:
    """There is an operator for each number of tensors in and out."""
    tensors = "".join(f"Tensor x{index}, " for index in range(inputs))

    def as_schema_says(function: Callable[..., Any]) -> Callable[..., Any]:
        return function if outputs > 1 else lambda *arguments: function(*arguments)[0]

    def keep(tensors: Any, output: Any) -> list[Tensor]:
        return _keep(tensors, output if outputs > 1 else (output,))

    ops.define(
        f"call_{inputs}_{outputs}({tensors}str function, str backward,"
        f" Scalar[] scalars) -> ({', '.join(['Tensor'] * outputs)})",
        as_schema_says(_kernel),
        as_schema_says(_fake),
        ops.Rules(keep, _refuse_tangents, _backward),
    )


def _look_up(
    is_cuda: bool, index: int | None, function: str, kinds: tuple[bool, ...]
) -> tuple[str, tuple[int, ...]]:
    """The operator's name, and the places of the arguments that the function writes.

    `kinds` says of each argument whether it is a tensor.
    """
    device = (index or 0) if is_cuda else _runtime.emulator_for("a tensor on the CPU")
    parameters = _modules.parameters_of(device, function)
    taken = [one for one in parameters if not one.is_result()]
    _modules.check_kinds(function, taken, kinds)
    counts = sum(kinds), sum(bool(one.written) for one in parameters)
    _define(*counts)
    written = tuple(place for place, one in enumerate(taken) if one.written)
    return "call_{}_{}".format(*counts), written


# As torch.compiler.assume_constant_result, which would import the whole compiler.
_look_up._dynamo_marked_constant = True  # type: ignore[attr-defined]


def needs_operator(arguments: tuple[Any, ...]) -> bool:
    return not all(ops.is_plain(one) for one in arguments if isinstance(one, Tensor))


def call(function: str, arguments: tuple[Any, ...], backward: str | None) -> Any:
    kinds = tuple(isinstance(one, Tensor) for one in arguments)
    tensors = [one for one in arguments if isinstance(one, Tensor)]
    scalars = [one for one in arguments if not isinstance(one, Tensor)]
    for one in tensors:
        api.check_strided(one)
    device = tensors[0].device
    name, written = _look_up(device.type == "cuda", device.index, function, kinds)
    if backward is not None and written:
        raise NotImplementedError(
            f"gems: {function} writes an argument, so it can't have a `backward`"
        )
    found = getattr(torch.ops.gems, name)(*tensors, function, backward or "", scalars)
    outputs = list(found) if isinstance(found, tuple) else [found]
    for index, place in enumerate(written):
        outputs[index] = arguments[place].copy_(outputs[index])
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
