"""An SVD and a cumprod of a tensor that is sharded over a torch.distributed group.

Each process passes its own shard, and the shards follow one another in the order of
the ranks. They may be uneven or empty. Neither function is differentiable.
"""

from typing import TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

import gems
from gems._requests import LinalgSvd, check_matrices, wrap_dim
from gems._torch import api, kernels

__all__ = ["cumprod", "svd"]

_Group: TypeAlias = dist.ProcessGroup | None


def _gather(tensor: Tensor, group: _Group) -> list[Tensor]:
    tensor = tensor.contiguous()
    parts = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, tensor, group)
    return parts


def _agree(shard: Tensor, dim: int, options: object, group: _Group) -> list[int]:
    """Returns each shard's length. A mistake raises on every rank, so none hangs."""
    if not isinstance(shard, Tensor):
        raise TypeError(f"gems.distributed takes a Tensor, not {type(shard).__name__}")
    mine = shard.shape, shard.dtype, shard.requires_grad and torch.is_grad_enabled()
    found: list[tuple[tuple[int, ...], torch.dtype, bool, int, object]]
    found = [(*mine, dim, options)] * dist.get_world_size(group)
    dist.all_gather_object(found, found[0], group)
    lengths, kinds = [], []
    for shape, dtype, needs_grad, their_dim, their_options in found:
        if needs_grad:
            raise RuntimeError("gems.distributed is not differentiable: detach first")
        if not shape:
            raise RuntimeError("gems.distributed: a shard needs a dimension to share")
        axis = wrap_dim(their_dim, len(shape))
        lengths.append(shape[axis])
        kinds.append(([*shape[:axis], "*", *shape[axis + 1 :]], dtype, their_options))
    if any(kind != kinds[0] for kind in kinds):
        raise RuntimeError(f"gems.distributed: the ranks disagree: {kinds}")
    return lengths


def svd(A: Tensor, *, group: _Group = None) -> LinalgSvd[Tensor]:
    """The thin SVD of a matrix, or a batch of them, that is sharded by rows.

    Returns this shard's rows of U, and the S and Vh that all ranks share.
    """
    rows = _agree(A, -2, "svd", group)
    check_matrices(A.ndim, A.dtype, kernels.is_floating(A.dtype))
    columns, rank = A.shape[-1], dist.get_rank(group)
    kept = [min(count, columns) for count in rows]

    # A = diag(U₀, U₁, …) · the stack of each shard's S · Vh.
    wide = A.to(torch.promote_types(A.dtype, torch.float32))
    basis, s, vh = gems.linalg.svd(wide, full_matrices=False)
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
    # In double precision, which neither autocast nor TF32 touches.
    u = _double(basis) @ _double(mine)
    return LinalgSvd(u.to(A.dtype), s.to(A.dtype.to_real()), vh.to(A.dtype))


def _double(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float64))


def _scale(value: Tensor, exponent: Tensor) -> Tensor:
    """value · 2^exponent, exactly, for a double-precision value near 1."""
    if value.is_complex():
        parts = _scale(torch.view_as_real(value), exponent[..., None])
        return torch.view_as_complex(parts)
    exponent = exponent.clamp(-2040, 2040)
    for half in (exponent // 2, exponent - exponent // 2):
        value = value * ((half + 1023) << 52).view(torch.float64)
    return value


def _normalize(mantissa: Tensor, exponent: Tensor) -> tuple[Tensor, Tensor]:
    shift = torch.frexp(mantissa.abs()).exponent.long()
    return _scale(mantissa, -shift), exponent + shift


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
    lengths = _agree(input, dim, (dtype, bool(exclusive), bool(reverse)), group)
    dim, dtype = wrap_dim(dim, input.ndim), api.result_type(input, dtype)
    rank, length = dist.get_rank(group), input.shape[dim]
    before = range(rank + 1, len(lengths)) if reverse else range(rank)

    # A product of one factor is gems's own cast.
    factors = input
    if input.dtype != dtype:
        factors = gems.cumprod(input[None], 0, dtype=dtype)[0]

    def divide(products: Tensor, unit: int) -> tuple[Tensor, list[Tensor]]:
        """This shard's own products, and the totals of the shards before it."""
        start = products.new_full(
            (*input.shape[:dim], 1, *input.shape[dim + 1 :]), unit
        )
        every = torch.cat((products, start) if reverse else (start, products), dim)
        totals = _gather(every.narrow(dim, 0 if reverse else length, 1), group)
        own = every.narrow(dim, int(bool(exclusive) == bool(reverse)), length)
        return own, [totals[other] for other in before]

    if not kernels.is_floating(dtype):
        # int64 wraps as every narrower type does, and every backend can send it.
        own, totals = divide(gems.cumprod(factors, dim, reverse=reverse), 1)
        for total in totals:
            own = own * total
        return own.to(dtype).contiguous()

    # A shard's own products may leave the range although the whole ones don't.
    mantissas, exponents = kernels.cumprod_split(factors, dim, False, bool(reverse))
    own, totals = divide(mantissas, 1)
    own_exponent, total_exponents = divide(exponents, 0)
    carry, exponent = _double(own.new_ones(())), exponents.new_zeros(())
    for total, more in zip(totals, total_exponents, strict=True):
        carry, exponent = _normalize(carry * _double(total), exponent + more)
    product = _normalize(carry * _double(own), exponent + own_exponent)
    return _scale(*product).to(dtype).contiguous()
