"""The operators of the polar decomposition and the nearest rotation."""

from torch import Tensor

from gems._torch import hermitian, kernels, ops, unitary
from gems._torch.svd import constant_factors


def _record_polar(a: Tensor, check: bool) -> tuple[Tensor, Tensor]:
    point = constant_factors(a, check)
    q = unitary.polar_factor(*point)
    return q.to(a.dtype), hermitian.polar_factor(*point, q.detach()).to(a.dtype)


def _record_rotation(a: Tensor, check: bool) -> Tensor:
    return unitary.rotation(*constant_factors(a, check))[0].to(a.dtype)


polar = ops.define(
    "polar(Tensor a, bool check) -> (Tensor, Tensor)",
    kernels.polar,
    lambda a, check: (a.new_empty(a.shape), hermitian.empty_for(a)),
    _record_polar,
)

nearest_rotation = ops.define(
    "nearest_rotation(Tensor a, bool check) -> Tensor",
    kernels.nearest_rotation,
    lambda a, check: a.new_empty(a.shape),
    _record_rotation,
)
