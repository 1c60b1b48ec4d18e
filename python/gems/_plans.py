"""The requests that gems._execution runs: what each takes, and what it allocates."""

from collections.abc import Callable, Sequence
from typing import Any

from gems import _requests
from gems._core import Handle, Plan
from gems._execution import New, Parameter
from gems._requests import SvdJob
from gems._runtime import TYPE_NAMES, Layout, is_floating, type_code

_REAL_TYPES = {"complex64": "float32", "complex128": "float64"}
_HALF_TYPES = "float16", "bfloat16"


def svd(
    given: list[Layout],
    job: SvdJob,
    conjugate: bool = False,
    column_major: tuple[bool, bool] = (False, False),
) -> Any:
    """Allocates U, S, the right factor and info, with None for those not in the job."""
    code, shape, _ = given[0]
    name = TYPE_NAMES[code]
    _requests.check_matrices(len(shape), name, is_floating(name))
    if job.widens and name in _HALF_TYPES:
        name, code = "float32", type_code("float32")
    u, s, v = job.shapes(shape, min(shape[-2:]))
    parameters = (
        *given,
        New(code, u, column_major[0]) if job.vectors else None,
        New(type_code(_REAL_TYPES.get(name, name)), s),
        New(code, v, column_major[1]) if job.vectors else None,
        New(type_code("int32"), shape[:-2]) if job.info else None,
    )
    options = job.wants_v, conjugate, job.rank, job.tolerance
    return Handle.plan_svd, parameters, options


def polar(given: list[Layout], info: bool) -> Any:
    """Allocates U, H, and info or else None."""
    code, shape, _ = given[0]
    name = TYPE_NAMES[code]
    _requests.check_matrices(len(shape), name, is_floating(name))
    h = New(code, (*shape[:-2], shape[-1], shape[-1]))
    flags = New(type_code("int32"), shape[:-2]) if info else None
    return Handle.plan_polar, (given[0], New(code, shape), h, flags), ()


def nearest_rotation(given: list[Layout], info: bool) -> Any:
    """Allocates the rotations, and info or else None."""
    a, rotations, _, flags = polar(given, info)[1]
    name = TYPE_NAMES[a[0]]
    _requests.check_rotatable(a[1], name, name in _REAL_TYPES)
    return Handle.plan_rotation, (a, rotations, flags), ()


def formula(
    given: list[Layout], name: str, present: tuple[bool, ...], *others: Any
) -> Any:
    """A built-in function of U, a row, Vᴴ and more, which are `given` where `present`.

    Allocates a result like U Vᴴ. `others` name the types of the scalars after it.
    """
    layouts = iter(given)
    inputs = [next(layouts) if one else None for one in present]
    code, u, _ = given[0]
    result = New(code, (*u[:-1], given[1 + present[1]][1][-1]))
    parameters = *inputs, result, *map(type_code, others)
    return Handle.plan_over_matrices, parameters, (name,)


def compose_rotation(given: list[Layout]) -> Any:
    """Of U and Vᴴ. Allocates the rotations, and each det(U Vᴴ)."""
    code, shape, _ = given[0]
    parameters = *given, New(code, shape), New(type_code("int32"), shape[:-2])
    return Handle.plan_over_matrices, parameters, ("svd_compose_rotation",)


def cumprod(given: list[Layout], result: str, *scan: Any) -> Any:
    """Allocates an output of the type named `result`, unless one is given."""
    output = given[1] if given[1:] else New(type_code(result), given[0][1])
    return Handle.plan_cumprod, (given[0], output), scan


def segmented_cumprod(given: list[Layout], result: str, *scan: Any) -> Any:
    """The same, where the last of the given arrays holds the offsets."""
    _, parameters, _ = cumprod(given[:-1], result)
    return Handle.plan_segments, (*parameters, given[-1]), scan


def linear_recurrence(given: list[Layout], *scan: Any) -> Any:
    """Of a, b and perhaps the initial values. Allocates h."""
    a, b, *initial = given
    parameters = a, b, initial[0] if initial else None, New(b[0], b[1])
    return Handle.plan_recurrence, parameters, scan


# In a signature, the place of the next given array.
GIVEN = "given"


def function(
    given: list[Layout],
    planner: Callable[..., Plan],
    signature: Sequence[Parameter | str],
    *arguments: Any,
) -> Any:
    """A function by name, which is the first of the planner's `arguments`."""
    layouts = iter(given)
    return planner, [next(layouts) if p == GIVEN else p for p in signature], arguments
