"""An SVD and a cumprod of a tensor that is sharded over a torch.distributed group.

Each process passes its own shard, and the shards follow one another in the order of
the ranks. They may be uneven or empty. Neither function is differentiable.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

import gems
from gems._requests import LinalgSvd, check_matrices, wrap_dim
from gems._torch import api, kernels, ops
from gems._torch.scaled import Scaled, double

__all__ = ["cumprod", "svd"]

_Group: TypeAlias = dist.ProcessGroup | None

# The other ranks raise the nearest of these, which can all be sent.
_SHARED_ERRORS = (
    *(TypeError, ValueError, IndexError, NotImplementedError),
    *(RuntimeError, Exception),
)


def _gather(tensor: Tensor, group: _Group) -> list[Tensor]:
    tensor = tensor.contiguous()
    parts = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, tensor, group)
    return parts


class _Part(NamedTuple):
    """What a rank tells the others of its call."""

    length: int
    # All that must be the same on every rank.
    kind: object


def _describe(shard: Tensor, dim: int, options: object) -> _Part:
    axis, shape = wrap_dim(dim, shard.ndim), list(shard.shape)
    rest = [*shape[:axis], "*", *shape[axis + 1 :]]
    return _Part(shape[axis], (rest, shard.dtype, shard.device.type, options))


def _check_shard(shard: object) -> None:
    if not isinstance(shard, Tensor):
        raise TypeError(f"gems.distributed takes a Tensor, not {type(shard).__name__}")
    api.check_strided(shard)
    if ops.is_differentiated(shard):
        raise RuntimeError("gems.distributed is not differentiable: detach first")
    if shard.ndim == 0:
        raise RuntimeError("gems.distributed: a shard needs a dimension to share")


def _exchange(mine: object, group: _Group) -> list[Any]:
    found = [mine] * dist.get_world_size(group)
    dist.all_gather_object(found, mine, group)
    return found


@contextlib.contextmanager
def _failing_together(group: _Group) -> Iterator[None]:
    """Holds a rank's own work. An error in it takes the place of the rank's part."""
    try:
        yield
    except Exception as error:
        kind = next(one for one in type(error).__mro__ if one in _SHARED_ERRORS)
        _exchange(kind(f"on rank {dist.get_rank(group)}: {error}"), group)
        raise


def _agree(mine: _Part, group: _Group) -> list[int]:
    """Returns each shard's length. A mistake raises on every rank, so none hangs."""
    parts = _exchange(mine, group)
    for part in parts:
        if isinstance(part, Exception):
            raise part
    kinds = [part.kind for part in parts]
    if any(kind != kinds[0] for kind in kinds):
        raise RuntimeError(f"gems.distributed: the ranks disagree: {kinds}")
    return [part.length for part in parts]


def svd(A: Tensor, *, group: _Group = None) -> LinalgSvd[Tensor]:
    """The thin SVD of a matrix, or a batch of them, that is sharded by rows.

    Returns this shard's rows of U, and the S and Vh that all ranks share.
    """
    with _failing_together(group):
        _check_shard(A)
        check_matrices(A.ndim, A.dtype, kernels.is_floating(A.dtype))
        wide = A.to(torch.promote_types(A.dtype, torch.float32))
        basis, s, vh = gems.linalg.svd(wide, full_matrices=False)
        part = _describe(A, -2, "svd")
    rows = _agree(part, group)
    columns, rank = A.shape[-1], dist.get_rank(group)
    kept = [min(count, columns) for count in rows]

    # A = diag(U₀, U₁, …) · the stack of each shard's S · Vh.
    small = torch.nn.functional.pad(
        s[..., None] * vh, (0, 0, 0, max(kept) - kept[rank])
    )
    parts = zip(_gather(small, group), kept, strict=True)
    stack = torch.cat([part[..., :count, :] for part, count in parts], -2)

    # Unlike GPUs may choose unlike signs, so the first rank's choice holds.
    turn, s, vh = (f.contiguous() for f in gems.linalg.svd(stack, full_matrices=False))
    for factor in (turn, s, vh):
        dist.broadcast(factor, group=group, group_src=0)
    mine = turn.narrow(-2, sum(kept[:rank]), kept[rank])
    u = double(basis) @ double(mine)
    return LinalgSvd(u.to(A.dtype), s.to(A.dtype.to_real()), vh.to(A.dtype))


def cumprod(
    input: Tensor,
    dim: int,
    *,
    dtype: torch.dtype | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    group: _Group = None,
) -> Tensor:
    """This shard of the running product along `dim`, the sharded dimension."""
    with _failing_together(group):
        _check_shard(input)
        dim, dtype = wrap_dim(dim, input.ndim), api.result_type(input, dtype)
        exclusive, reverse = bool(exclusive), bool(reverse)
        # A product of one factor is gems's own cast.
        factors = input
        if input.dtype != dtype:
            factors = gems.cumprod(input[None], 0, dtype=dtype)[0]
        if kernels.is_floating(dtype):
            # A shard's own products may leave the range although the whole ones don't.
            products, exponents = kernels.cumprod_split(factors, dim, False, reverse)
        else:
            # int64 wraps as every narrower type does, and every backend can send it.
            products = gems.cumprod(factors, dim, reverse=reverse)
        part = _describe(input, dim, (dtype, exclusive, reverse))
    lengths = _agree(part, group)
    rank, length = dist.get_rank(group), input.shape[dim]
    before = range(rank + 1, len(lengths)) if reverse else range(rank)

    def divide(products: Tensor, unit: int) -> tuple[Tensor, list[Tensor]]:
        """This shard's own products, and the totals of the shards before it."""
        start = products.new_full(
            (*input.shape[:dim], 1, *input.shape[dim + 1 :]), unit
        )
        every = torch.cat((products, start) if reverse else (start, products), dim)
        totals = _gather(every.narrow(dim, 0 if reverse else length, 1), group)
        own = every.narrow(dim, int(exclusive == reverse), length)
        return own, [totals[other] for other in before]

    own, totals = divide(products, 1)
    if not kernels.is_floating(dtype):
        for total in totals:
            own = own * total
        return own.to(dtype).contiguous()

    own_exponent, total_exponents = divide(exponents, 0)
    product = Scaled.of(own.new_ones(()))
    for factor in zip((*totals, own), (*total_exponents, own_exponent), strict=True):
        product = Scaled.of(*product.times(Scaled(*factor)))
    return product.over().to(dtype).contiguous()
