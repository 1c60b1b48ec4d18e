"""Loads the modules that gems-compile makes, and calls functions by name."""

import numbers
import operator
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gems import _arrays, _execution, _plans, _requests, _runtime
from gems._backend import is_jax, is_torch
from gems._core import Handle
from gems._execution import New, Parameter, Request
from gems._plans import GIVEN
from gems._runtime import TYPE_NAMES, Layout

# As GEMS_SCALAR_RANK and GEMS_RESULT of gems/module.h.
_SCALAR_RANK, _RESULT = -1, 2


@dataclass(frozen=True)
class Result:
    """An argument for gems to allocate: row-major, and with arbitrary contents.

    The shape and the type default to those of the call's first array.
    """

    shape: Sequence[int] | None = None
    dtype: Any = None


class _Parameter(NamedTuple):
    code: int
    rank: int
    written: int

    def is_scalar(self) -> bool:
        return self.rank == _SCALAR_RANK

    def is_result(self) -> bool:
        return self.written == _RESULT


def _parse_device(device: object) -> int:
    name = f"cuda:{device}" if type(device) is int else str(device)
    if name == "cpu":
        return _runtime.emulator_for("a module for the CPU")
    if name == "cuda":
        torch = sys.modules.get("torch")
        is_chosen = torch is not None and torch.cuda.is_initialized()
        return int(torch.cuda.current_device()) if torch and is_chosen else 0
    if found := re.fullmatch("cuda:([0-9]{1,4})", name):
        return int(found[1])
    raise ValueError(f"gems: the device must be cuda, cuda:N or cpu, not {device!r}")


def load_module(path: str | os.PathLike[str], device: object = "cuda") -> None:
    """Adds a module's functions to one device, for the life of the process.

    A module is native code: trust it as you would a library. `device` is "cuda",
    "cuda:N", N, a torch.device, or "cpu" for the emulator.
    """
    name = os.fsencode(path)
    if b"\0" in name:
        raise ValueError("gems: the path holds a null byte")
    _runtime.load_module(_parse_device(device), name)


@_runtime.cache_plans
def parameters_of(device: int, function: str) -> list[_Parameter]:
    return list(map(_Parameter._make, _runtime.handles[device].parameters(function)))


def _is_scalar(argument: object) -> bool:
    """NumPy's bool is no Number."""
    numpy_scalar = getattr(sys.modules.get("numpy"), "generic", ())
    return isinstance(argument, (numbers.Number, numpy_scalar))


def _framework_of(array: object) -> Any:
    if is_torch(array):
        from gems._torch.tensors import TENSORS

        return TENSORS
    if is_jax(array):
        from gems._jax.api import ARGUMENTS

        return ARGUMENTS
    return _arrays.framework_of(array)


def check_kinds(
    function: str, parameters: list[_Parameter], is_array: Sequence[bool]
) -> None:
    if len(is_array) != len(parameters):
        raise TypeError(
            f"gems: {function} takes {len(parameters)} argument(s), not {len(is_array)}"
        )
    for number, parameter in enumerate(parameters):
        if parameter.is_scalar() == is_array[number]:
            kind = "a number" if is_array[number] else "an array"
            raise TypeError(f"gems: argument {number} of {function} must be {kind}")


def _scalar_value(name: str, code: int, argument: Any) -> int | float:
    type_name = TYPE_NAMES[code]
    value = argument.item() if hasattr(argument, "item") else argument
    if "float" in type_name and isinstance(value, numbers.Real):
        return float(value)
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be of type {type_name}, not {argument!r}")
    bits = 1 if type_name == "bool" else int(type_name.removeprefix("int"))
    low, high = (0, 2) if bits == 1 else (-(2 ** (bits - 1)), 2 ** (bits - 1))
    if not low <= operator.index(value) < high:
        raise OverflowError(f"{name} is {value}, which {type_name} can't hold")
    return int(value)


class _Call:
    """Checks the arguments of a function, and sorts them for gems._execution."""

    def __init__(
        self, function: str, arguments: tuple[Any, ...], is_admitted: bool = False
    ) -> None:
        self.is_admitted = is_admitted
        arrays = (a for a in arguments if not (_is_scalar(a) or isinstance(a, Result)))
        self.first: Any = next(arrays, None)
        if self.first is None:
            raise TypeError(f"gems: {function} needs an array, which says where to run")
        self.function, self.framework = function, _framework_of(self.first)
        self.device = self.framework.locate(self.first)[0]
        self.parameters = parameters_of(self.device, function)
        self.signature: list[Parameter | str] = []
        self.arrays: list[Any] = []
        self.scalars: list[int | float] = []
        # An array that is written, or None for the next that is allocated.
        self.outputs: list[Any] = []

    def take(self, parameters: list[_Parameter], arguments: tuple[Any, ...]) -> None:
        check_kinds(self.function, parameters, [not _is_scalar(a) for a in arguments])
        for number, pair in enumerate(zip(parameters, arguments, strict=True)):
            self._take(f"gems: argument {number} of {self.function}", *pair)

    def _take(self, name: str, parameter: _Parameter, argument: Any) -> None:
        if parameter.is_scalar():
            self.scalars.append(_scalar_value(name, parameter.code, argument))
            self.signature.append(parameter.code)
        elif isinstance(argument, Result):
            if not parameter.written:
                raise TypeError(f"{name} is an input, so it can't be a Result")
            self.allocate(self._describe(name, argument))
        else:
            own = _framework_of(argument)
            admitted = argument
            if not self.is_admitted:
                admitted = own.admit(argument, bool(parameter.written))
            if own is not self.framework or own.locate(argument)[0] != self.device:
                raise TypeError(f"{name} must be of the first array's kind and device")
            self.arrays.append(admitted)
            self.signature.append(GIVEN)
            self.outputs += [argument] if parameter.written else []

    def _describe(self, name: str, result: Result) -> New:
        shape = self.first.shape if result.shape is None else result.shape
        shape = tuple(map(operator.index, shape))
        if min(shape, default=0) < 0:
            raise ValueError(f"{name} has a negative size: {shape}")
        dtype = self.first.dtype if result.dtype is None else result.dtype
        return New(_runtime.type_code(self.framework.type_name(dtype)), shape)

    def allocate(self, result: New) -> None:
        self.signature.append(result)
        self.outputs.append(None)

    def run(self, request: Request, *options: Any) -> Any:
        work = request, options, self.arrays, tuple(self.scalars)
        if is_jax(self.first):
            made = self.framework.run(*work)
        else:
            with self.framework.selected(self.first):
                made = _execution.run(self.framework, *work)
        self.framework.note_written([one for one in self.outputs if one is not None])
        new = iter(made)
        outputs = (*(next(new) if one is None else one for one in self.outputs), *new)
        return outputs[0] if len(outputs) == 1 else outputs


def _plan_call(given: list[Layout], device: int, function: str, signature: Any) -> Any:
    """Adds the function's results, with the sizes that it gives them."""
    planner, taken, name = _plans.function(given, Handle.plan_call, signature, function)
    layouts = [one.layout() if isinstance(one, New) else one for one in taken]
    shapes = _runtime.handles[device].size_results(function, layouts)
    results = zip(parameters_of(device, function)[len(taken) :], shapes, strict=True)
    return planner, [*taken, *(New(one.code, shape) for one, shape in results)], name


def call_eagerly(
    function: str, arguments: tuple[Any, ...], is_admitted: bool = False
) -> Any:
    """With `is_admitted`, the caller knows that the arrays are fit for a kernel."""
    made = _Call(function, arguments, is_admitted)
    made.take([one for one in made.parameters if not one.is_result()], arguments)
    return made.run(_plan_call, made.device, function, tuple(made.signature))


def call(function: str, /, *arguments: Any, backward: str | None = None) -> Any:
    """Calls a function of a loaded module, on arrays and Python numbers.

    Returns the arguments that it wrote and then its other results: one array, or a
    tuple of several.

    For PyTorch, `backward` names the function that gives its gradients. That takes
    these arguments and then the gradient in each floating result, and returns the
    gradient in each floating array among the arguments.
    """
    if any(is_torch(one) for one in arguments):
        from gems._torch import calls

        if calls.needs_operator(arguments):
            return calls.call(function, arguments, backward)
    elif backward is not None:
        raise TypeError("gems: `backward` is for PyTorch's tensors")
    return call_eagerly(function, arguments)


def over_matrices(function: str, /, *arguments: Any) -> Any:
    """Calls a function of a batch of matrices, on arrays of any batch dimensions.

    The first array is (..., m, n). Each parameter takes an argument, and each of the
    function's results an array or a Result. Returns those that it wrote.
    """
    made = _Call(function, arguments)
    made.take(made.parameters, arguments)
    planner, signature = Handle.plan_over_matrices, tuple(made.signature)
    return made.run(_plans.function, planner, signature, function)


def along_axis(function: str, dim: int, /, *arguments: Any) -> Any:
    """Calls a function of the last dimension along `dim`, on arrays of any rank.

    Each parameter takes an argument, and each of the function's results an array or a
    Result. Returns those that it wrote.
    """
    made = _Call(function, arguments)
    made.take(made.parameters, arguments)
    dim = _requests.wrap_dim(dim, made.first.ndim)
    planner, signature = Handle.plan_along_axis, tuple(made.signature)
    return made.run(_plans.function, planner, signature, function, dim)
