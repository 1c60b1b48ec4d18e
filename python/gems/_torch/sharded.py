"""The backend for DTensors: each rank works on its own shard.

A dimension of the mesh may replicate a tensor, or shard one along which the work is
independent. One that shards the matrix or the scanned dimension needs gems.distributed.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from gems import _requests, distributed
from gems._requests import SvdJob
from gems._runtime import dense_strides
from gems._torch import api, kernels


def _summed(tensor: DTensor) -> DTensor:
    """Without pending sums, which no function here is linear in."""
    places = [Replicate() if one.is_partial() else one for one in tensor.placements]
    return tensor.redistribute(placements=places)


def _sharding(tensor: DTensor, dims: Sequence[int]) -> list[int]:
    """The dimensions of the mesh that shard one of `dims`."""
    return [
        index
        for index, one in enumerate(tensor.placements)
        if getattr(one, "dim", None) in dims
    ]


def _group(tensor: DTensor, axes: list[int], what: str) -> dist.ProcessGroup:
    if len(axes) > 1 or type(tensor.placements[axes[0]]) is not Shard:
        raise NotImplementedError(
            f"gems: only one plain Shard may divide {what}, not {tensor.placements}"
        )
    return tensor.device_mesh.get_group(axes[0])


def _join(
    local: Tensor, like: DTensor, shape: Sequence[int], places: Any = None
) -> Any:
    """Uneven shards don't tell the whole shape."""
    return DTensor.from_local(
        local.contiguous(),
        like.device_mesh,
        like.placements if places is None else places,
        shape=torch.Size(shape),
        stride=dense_strides(shape),
    )


def over_matrices(function: Callable[[Tensor], Any], a: DTensor) -> tuple[Any, ...]:
    """Applies a function of a batch of matrices, whose results may be None."""
    a, count = _summed(a), a.ndim - 2
    if _sharding(a, (count, count + 1)):
        raise NotImplementedError(
            "gems: this function needs whole matrices: shard a batch dimension"
        )
    return tuple(
        None if one is None else _join(one, a, (*a.shape[:count], *one.shape[count:]))
        for one in function(a.to_local())
    )


def _svd_by_rows(a: DTensor, axes: list[int]) -> tuple[Any, Any, Any, Any]:
    group, local = _group(a, axes, "a matrix"), a.to_local()
    u, s, vh = distributed.svd(local, group=group)
    is_bad = (~local.isfinite()).any((-2, -1)).int()
    dist.all_reduce(is_bad, dist.ReduceOp.MAX, group)
    info = torch.maximum(2 * is_bad, s.isnan().any(-1).int())
    rest = [Replicate() if i in axes else one for i, one in enumerate(a.placements)]
    shapes = SvdJob().shapes(a.shape, s.shape[-1])
    return (
        _join(u, a, shapes[0]),
        _join(s, a, shapes[1], rest),
        _join(vh, a, shapes[2], rest),
        _join(info, a, a.shape[:-2], rest),
    )


def svd(a: DTensor, job: SvdJob, check: bool) -> Any:
    _requests.check_matrices(a.ndim, a.dtype, kernels.is_floating(a.dtype))
    a, job = _summed(a), job._replace(info=job.info or check)
    axes = _sharding(a, (a.ndim - 2, a.ndim - 1))
    if not axes:
        u, s, v, info = over_matrices(lambda local: _svd_locally(local, job), a)
    elif job.rank or job.widens:
        raise NotImplementedError("gems: a sharded matrix takes no rank or widen")
    elif job.full and a.shape[-2] != a.shape[-1]:
        raise NotImplementedError(
            "gems: a sharded matrix has only a thin SVD: pass full_matrices=False"
        )
    else:
        if _sharding(a, (a.ndim - 2,)):
            u, s, vh, info = _svd_by_rows(a, axes)
        else:
            right, s, left, info = _svd_by_rows(a.mT, axes)
            u, vh = left.mT, right.mT
        v = vh.mT.conj().resolve_conj() if job.wants_v else vh
    if check:
        # On every rank, so that none goes on alone.
        _requests.check_info(info.full_tensor(), torch.linalg.LinAlgError)
    return u, s, v, info


def _svd_locally(a: Tensor, job: SvdJob) -> tuple[Any, ...]:
    u, s, v, info = api.svd(a, job, False)
    u, v = (u, v) if job.vectors else (None, None)
    return u, s, v, info if job.info else None


def _over_checked(function: Callable[[Tensor], Any], a: DTensor, check: bool) -> Any:
    _requests.check_matrices(a.ndim, a.dtype, kernels.is_floating(a.dtype))
    results = over_matrices(function, a)
    if check:
        svd(a.detach(), SvdJob(vectors=False), True)
    return results


def polar(a: DTensor, check: bool) -> Any:
    return _over_checked(lambda local: api.polar(local, False), a, check)


def nearest_rotation(a: DTensor, check: bool) -> Any:
    return _over_checked(lambda local: [api.nearest_rotation(local, False)], a, check)[
        0
    ]


def map_singular_values(a: DTensor, f: Any, check: bool) -> Any:
    raise NotImplementedError(
        "gems: map_singular_values takes no DTensor, since the gradients of f's "
        "parameters would be partial: pass to_local()"
    )


def zero_factors(a: DTensor, s: DTensor) -> tuple[Any, ...]:
    return over_matrices(lambda local: api.zero_factors(local, s.to_local()), a)


def store(results: tuple[Any, ...], outs: tuple[Any, ...]) -> None:
    for result, out in zip(results, outs, strict=True):
        if not isinstance(out, DTensor) or out.shape != result.shape:
            shape = list(result.shape)
            raise TypeError(f"gems: out must be a DTensor of the shape {shape}")
        _requests.check_out_dtype(result.dtype, out.dtype)
    for result, out in zip(results, outs, strict=True):
        out.copy_(result.redistribute(placements=out.placements))


def _beside(
    name: str, tensor: object, like: DTensor, places: list[Placement]
) -> Tensor:
    """This rank's part of another argument."""
    if not isinstance(tensor, DTensor) or tensor.device_mesh != like.device_mesh:
        raise TypeError(f"gems: {name} must be a DTensor on the input's mesh")
    # Where it is whole and the input is not, each rank has a part of its gradient.
    gradient = [
        Partial() if own.is_replicate() and not other.is_replicate() else own
        for own, other in zip(places, like.placements, strict=True)
    ]
    return tensor.redistribute(placements=places).to_local(grad_placements=gradient)


def cumprod(
    x: DTensor,
    dim: int,
    dtype: Any,
    out: Any,
    exclusive: bool,
    reverse: bool,
    offsets: Any,
) -> Any:
    if out is not None:
        if dtype is not None:
            wanted = api.result_type(x, dtype)
            _requests.check_out_dtype(wanted, out.dtype, out is x)
        # The backward pass needs the values that are about to be overwritten.
        source = x.clone() if out is x else x
        result = cumprod(source, dim, out.dtype, None, exclusive, reverse, offsets)
        store((result,), (out,))
        return out
    x, dim = _summed(x), _requests.wrap_dim(dim, x.ndim)
    if axes := _sharding(x, (dim,)):
        if offsets is not None:
            raise NotImplementedError("gems: segments need an unsharded dimension")
        group = _group(x, axes, "the scanned dimension")
        form = {"dtype": dtype, "exclusive": exclusive, "reverse": reverse}
        y = distributed.cumprod(x.to_local(), dim, group=group, **form)
        return _join(y, x, x.shape)
    if isinstance(offsets, DTensor):
        offsets = offsets.full_tensor()
    y = api.cumprod(x.to_local(), dim, dtype, None, exclusive, reverse, offsets)
    return _join(y, x, x.shape)


def linear_recurrence(a: Any, b: DTensor, initial: Any, dim: int, reverse: bool) -> Any:
    b, dim = _summed(b), _requests.wrap_dim(dim, b.ndim)
    if _sharding(b, (dim,)):
        raise NotImplementedError("gems: a recurrence needs an unsharded dimension")

    def part(name: str, tensor: Any, dims: list[int]) -> Tensor:
        """Of a tensor that broadcasts to these dimensions of `b`."""
        own = dict(
            zip(dims[::-1], range(getattr(tensor, "ndim", 0))[::-1], strict=False)
        )
        if any(tensor.shape[own[d]] not in (1, b.shape[d]) for d in own):
            raise RuntimeError(f"gems: the sizes of {name} don't broadcast to b's")
        places: list[Placement] = []
        for one in b.placements:
            d = getattr(one, "dim", -1)
            if d not in own or tensor.shape[own[d]] != b.shape[d]:
                places.append(Replicate())
            elif own[d] == d or type(one) is Shard:
                places.append(one if own[d] == d else Shard(own[d]))
            else:
                raise NotImplementedError(f"gems: {name} needs b's rank for {one}")
        return _beside(name, tensor, b, places)

    every = list(range(b.ndim))
    if initial is not None:
        initial = part("initial", initial, every[:dim] + every[dim + 1 :])
    h = api.linear_recurrence(part("a", a, every), b.to_local(), initial, dim, reverse)
    return _join(h, b, b.shape)
