"""Loads the modules that gems-compile makes, and calls their functions."""

import numbers
import operator
import os
import re
import sys
from typing import Any, NamedTuple

from gems import _arrays, _runtime
from gems._runtime import TYPE_NAMES, Layout, Shape

# As GEMS_SCALAR_RANK and GEMS_RESULT of gems/module.h.
_SCALAR_RANK, _RESULT = -1, 2


class _Parameter(NamedTuple):
    code: int
    rank: int
    written: int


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
def _parameters(device: int, function: str) -> list[_Parameter]:
    return list(map(_Parameter._make, _runtime.handle(device).parameters(function)))


@_runtime.cache_plans
def _result_shapes(
    device: int, function: str, layouts: tuple[Layout | int, ...]
) -> list[Shape]:
    return _runtime.handle(device).size_results(function, layouts)


def _is_scalar(argument: object) -> bool:
    """NumPy's bool is no Number."""
    numpy_scalar = getattr(sys.modules.get("numpy"), "generic", ())
    return isinstance(argument, (numbers.Number, numpy_scalar))


def _place_of(array: object) -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        from gems._torch.place import Place

        return Place(array)
    return _arrays.place_of(array)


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


def _read_argument(
    place: Any, name: str, parameter: _Parameter, argument: Any
) -> tuple[int | float, Layout | int]:
    """The value or address, and the layout."""
    wants_scalar = parameter.rank == _SCALAR_RANK
    if wants_scalar != _is_scalar(argument):
        raise TypeError(f"{name} must be {'a number' if wants_scalar else 'an array'}")
    if wants_scalar:
        return _scalar_value(name, parameter.code, argument), parameter.code
    own = _place_of(argument)
    if type(own) is not type(place) or own.device != place.device:
        raise TypeError(f"{name} must be of the first array's kind and device")
    if parameter.written:
        place.check_writable(argument)
    address, layout = place.read(argument)
    return address, layout


def call(function: str, /, *arguments: Any) -> Any:
    """Calls a function of a loaded module, on arrays and Python numbers.

    Returns the arguments that it wrote and then its other results: one array, or a
    tuple of several. There are no derivatives.
    """
    first = next((given for given in arguments if not _is_scalar(given)), None)
    if first is None:
        raise TypeError("gems.call needs an array, which says where to run")
    place = _place_of(first)
    parameters = _parameters(place.device, function)
    taken = [one for one in parameters if one.written != _RESULT]
    if len(arguments) != len(taken):
        raise TypeError(
            f"gems: {function} takes {len(taken)} argument(s), not {len(arguments)}"
        )
    with place.selected():
        read = [
            _read_argument(place, f"gems: argument {number} of {function}", *pair)
            for number, pair in enumerate(zip(taken, arguments, strict=True))
        ]
        shapes = _result_shapes(place.device, function, tuple(one[1] for one in read))
        results = [
            place.allocate(shape, TYPE_NAMES[one.code])
            for shape, one in zip(shapes, parameters[len(taken) :], strict=True)
        ]
        values, layouts = zip(*read, *map(place.read, results), strict=True)
        place.execute(_runtime.call_plan(place.device, function, layouts), (values,))
    everything = zip(parameters, (*arguments, *results), strict=True)
    outputs = tuple(array for one, array in everything if one.written)
    return outputs[0] if len(outputs) == 1 else outputs
