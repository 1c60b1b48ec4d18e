"""The SVD with the conventions of torch.linalg."""

from typing import cast

from gems._backend import backend_of
from gems._requests import (
    Array,
    LinalgSvd,
    LinalgSvdEx,
    SvdJob,
    check_driver,
    check_factors,
)

__all__ = ["svd", "svd_ex", "svdvals"]

_FULL, _THIN, _VALUES = SvdJob(full=True), SvdJob(), SvdJob(vectors=False)


def svd(
    A: Array,
    full_matrices: bool = True,
    *,
    driver: str | None = None,
    out: tuple[Array, Array, Array] | None = None,
    check: bool = False,
) -> LinalgSvd[Array]:
    """Returns (U, S, Vh) with A = U diag(S) Vh.

    `driver` is accepted and has no effect. With `check`, waits for the device and
    raises if a matrix is not finite or did not converge.
    """
    check_driver(driver)
    backend = backend_of(A)
    u, s, vh, _ = backend.svd(A, _FULL if full_matrices else _THIN, check)
    if out is None:
        return LinalgSvd(u, s, vh)
    check_factors(out)
    backend.store((u, s, vh), out)
    return LinalgSvd(*out)


def svd_ex(A: Array, full_matrices: bool = True) -> LinalgSvdEx[Array]:
    """svd, and an int32 `info` for each matrix, without waiting for the device.

    It is 0, or 1 for a matrix that did not converge, or 2 for one with NaN or Inf.
    """
    job = SvdJob(full=bool(full_matrices), info=True)
    return LinalgSvdEx(*backend_of(A).svd(A, job, False))


def svdvals(
    A: Array,
    *,
    driver: str | None = None,
    out: Array | None = None,
    check: bool = False,
) -> Array:
    """Returns the singular values, largest first. The options are those of svd."""
    check_driver(driver)
    backend = backend_of(A)
    s = cast(Array, backend.svd(A, _VALUES, check)[1])
    if out is None:
        return s
    backend.store((s,), (out,))
    return out
