"""What a call may ask for and what it gets, with PyTorch's exception types."""

import numbers
import operator
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from gems._runtime import Shape

Array = TypeVar("Array")


class Svd(NamedTuple, Generic[Array]):
    U: Array
    S: Array
    V: Array


class LinalgSvd(NamedTuple, Generic[Array]):
    U: Array
    S: Array
    Vh: Array


class LinalgSvdEx(NamedTuple, Generic[Array]):
    U: Array
    S: Array
    Vh: Array
    info: Array


class Polar(NamedTuple, Generic[Array]):
    U: Array
    H: Array


class SvdJob(NamedTuple):
    full: bool = False
    vectors: bool = True
    # V in place of its conjugate transpose.
    wants_v: bool = False
    info: bool = False
    # How many leading triplets, or 0 for all.
    rank: int = 0
    # Results in f32, if the input has a half type.
    widens: bool = False
    # How far off the leading triplets may be, in units of the next value.
    tolerance: float = 0.0

    def shapes(self, a: Sequence[int], k: int) -> tuple[Shape, Shape, Shape]:
        """Of U, S and the right factor, where k is the shorter side of `a`."""
        batch, m, n = tuple(a[:-2]), a[-2], a[-1]
        k = self.rank or k
        left, right = (m, n) if self.full else (k, k)
        v = (n, right) if self.wants_v else (right, n)
        return (*batch, m, left), (*batch, k), (*batch, *v)


def check_matrices(rank: int, dtype: object, is_floating: bool) -> None:
    if rank < 2:
        raise RuntimeError(
            f"gems.svd: the input must have at least 2 dimensions, but has {rank}"
        )
    if not is_floating:
        raise NotImplementedError(
            f"gems.svd: expected a floating point or complex input, but got {dtype}"
        )


def check_rank(rank: int, shape: Sequence[int]) -> int:
    if isinstance(rank, bool):
        raise TypeError("gems.svd: rank must be an int, not a bool")
    rank = operator.index(rank)
    if len(shape) >= 2 and not 1 <= rank <= min(shape[-2], shape[-1]):
        raise RuntimeError(
            f"gems.svd: rank must be from 1 to the shorter side of {list(shape[-2:])}, "
            f"but is {rank}"
        )
    return rank


def check_tolerance(tolerance: float) -> float:
    if isinstance(tolerance, bool) or not isinstance(tolerance, numbers.Real):
        raise TypeError(
            f"gems.svd: tolerance must be a float, not {type(tolerance).__name__}"
        )
    if not 0 <= tolerance <= 1:
        raise RuntimeError(
            f"gems.svd: tolerance must be from 0 to 1, but is {tolerance}"
        )
    return float(tolerance)


def check_rotatable(shape: Sequence[int], dtype: object, is_complex: bool) -> None:
    if is_complex or shape[-2] != shape[-1]:
        raise RuntimeError(
            "gems.linalg.nearest_rotation: expected real square matrices, but got "
            f"{dtype} of the shape {list(shape)}"
        )


def check_mapped(values: Any, points: Any, is_real: bool) -> None:
    """`is_real` says that f has returned a real array of the right kind."""
    if not is_real or values.shape != points.shape:
        raise RuntimeError(
            "gems.linalg.map_singular_values: f must return a real array of its "
            f"argument's shape, {list(points.shape)}"
        )


def check_driver(driver: str | None) -> None:
    if driver not in (None, "gesvd", "gesvdj", "gesvda"):
        raise RuntimeError(f"gems.svd: unknown svd driver {driver!r}")


def check_info(info: Any, error: type[Exception]) -> None:
    """Waits for the device, and raises `error` for the first flagged matrix."""
    if not info.any():
        return
    flags = info.reshape(-1).tolist()
    index = next(i for i, flag in enumerate(flags) if flag)
    place = f"(Batch element {index}): " if info.ndim else ""
    cause = "contained non-finite values" if flags[index] == 2 else "is ill-conditioned"
    raise error(
        f"linalg.svd: {place}The algorithm failed to converge because the input "
        f"matrix {cause}."
    )


def check_factors(out: object) -> None:
    if not isinstance(out, tuple | list) or len(out) != 3:
        raise TypeError("gems.svd: out must be a tuple of three arrays")


def wrap_dim(dim: int, rank: int) -> int:
    """Counts `dim` from the front. A 0-d array has one dimension here."""
    if isinstance(dim, bool):
        raise TypeError("gems: dim must be an int, not a bool")
    dim, rank = operator.index(dim), rank or 1
    if not -rank <= dim < rank:
        raise IndexError(
            "Dimension out of range (expected to be in range of "
            f"[{-rank}, {rank - 1}], but got {dim})"
        )
    return dim % rank


def check_out_dtype(wanted: object, found: object, in_place: bool = False) -> None:
    if wanted == found:
        return
    if in_place:
        raise RuntimeError(
            f"Bad in-place call: input tensor dtype {_spell(found)} and output "
            f"tensor dtype {_spell(wanted)} should match"
        )
    raise RuntimeError(
        f"Expected out tensor to have dtype {_spell(wanted)}, but got "
        f"{_spell(found)} instead"
    )


def _spell(dtype: object) -> str:
    """PyTorch's messages name its C++ types."""
    common = {"torch.float32": "float", "torch.float64": "double"}
    return common.get(str(dtype), str(dtype))
