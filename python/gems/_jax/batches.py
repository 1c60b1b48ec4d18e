"""Gives a request whose work is independent along some dimensions its rules for vmap
and for sharded arrays: one call serves the whole batch, and each device its shard.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
from jax.custom_batching import custom_vmap
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from gems._execution import New
from gems._jax import ffi


class Batch(NamedTuple):
    """How many of their first and of their last dimensions all arrays share.

    The last `whole` arguments share none. A request's `dim` must count from the end.
    """

    before: int
    after: int = 0
    whole: int = 0

    def spread(self, shared: Sequence[Any], own: Sequence[Any]) -> list[Any]:
        """Something for each dimension of an array, from the first array's."""
        return [*shared[: self.before], *own, *shared[len(shared) - self.after :]]


class _Call(NamedTuple):
    work: ffi.Work
    batch: Batch

    def label(self, arrays: Any, shared: Sequence[Any], own: Any) -> tuple[Any, Any]:
        """For the arguments and for the results, a label of each dimension: that in
        `shared` of the first array's if it is shared, and else the next of `own`."""
        count = self.batch.before + self.batch.after
        results = [one for one in self.work.parameters(arrays) if isinstance(one, New)]
        whole = range(len(arrays) - self.batch.whole, len(arrays))
        labels = [
            [own() for _ in one.shape]
            if index in whole
            else self.batch.spread(shared, [own() for _ in one.shape[count:]])
            for index, one in enumerate((*arrays, *results))
        ]
        return labels[: len(arrays)], labels[len(arrays) :]

    def specs(self, arrays: Any, spec: PartitionSpec) -> tuple[Any, Any]:
        """The first array's `spec` says how the shared dimensions are sharded."""
        axes = [*spec, *[None] * (len(arrays[0].shape) - len(spec))]
        inputs, outputs = self.label(arrays, axes, lambda: None)
        return (
            tuple(PartitionSpec(*one) for one in inputs),
            [PartitionSpec(*one) for one in outputs],
        )

    def run_shard(self, *arrays: Any) -> list[Any]:
        return ffi.call(self.work, *arrays)

    def run_on_explicit_axes(self, arrays: Any) -> list[Any]:
        sharding = jax.typeof(arrays[0]).sharding
        mesh, (inputs, outputs) = sharding.mesh, self.specs(arrays, sharding.spec)
        placed = [
            jax.reshard(one, NamedSharding(mesh, spec))
            for one, spec in zip(arrays, inputs, strict=True)
        ]
        run = jax.shard_map(
            self.run_shard,
            mesh=mesh,
            in_specs=inputs,
            out_specs=outputs,
            axis_names=set(mesh.explicit_axes),
        )
        return list(run(*placed))

    def run_where_xla_shards(self, arrays: Any) -> list[Any]:
        has_x64 = jax.config.jax_enable_x64

        def run_on_xlas_thread(*arrays: Any) -> list[Any]:
            with jax.enable_x64(has_x64):
                return self.run_shard(*arrays)

        def partition(mesh: Any, arguments: Any, results: Any) -> Any:
            spec = getattr(arguments[0].sharding, "spec", PartitionSpec())
            inputs, outputs = jax.tree.map(
                functools.partial(NamedSharding, mesh), self.specs(arguments, spec)
            )
            return mesh, run_on_xlas_thread, outputs, inputs

        own: list[str] = []

        def name_another() -> str:
            own.append(f"own{len(own)}")
            return own[-1]

        shared = [f"shared{dim}" for dim in range(arrays[0].ndim)]
        sides = self.label(arrays, shared, name_another)
        run = custom_partitioning(lambda *arrays: self.run_shard(*arrays))
        run.def_partition(
            partition,
            sharding_rule=" -> ".join(", ".join(map(" ".join, s)) for s in sides),
            need_replication_factors=tuple(own),
        )
        return list(run(*arrays))

    def run(self, *arrays: Any) -> list[Any]:
        mesh = jax.typeof(arrays[0]).sharding.mesh
        if mesh.explicit_axes:
            return self.run_on_explicit_axes(arrays)
        if mesh.manual_axes or self.batch.before + self.batch.after == 0:
            return self.run_shard(*arrays)
        return self.run_where_xla_shards(arrays)

    def run_mapped(self, size: int, is_mapped: list[bool], *arrays: Any) -> Any:
        """The rule for vmap, which has put each mapped dimension first."""
        count = len(arrays) - self.batch.whole
        if any(is_mapped[count:]):
            results = self._run_in_turn(is_mapped, arrays)
        else:
            widened = [
                one if mapped else jax.numpy.broadcast_to(one, (size, *one.shape))
                for one, mapped in zip(arrays[:count], is_mapped, strict=False)
            ]
            batch = self.batch._replace(before=self.batch.before + 1)
            results = call(self.work, batch, *widened, *arrays[count:])
        return results, [True] * len(results)

    def _run_in_turn(self, is_mapped: list[bool], arrays: Any) -> list[Any]:
        def run_one(rows: dict[int, Any]) -> list[Any]:
            return call(*self, *(rows.get(*pair) for pair in enumerate(arrays)))

        mapped = {index: one for index, one in enumerate(arrays) if is_mapped[index]}
        return list(jax.lax.map(run_one, mapped))


def _refuse_derivative(*arguments: Any) -> Any:
    raise NotImplementedError(
        "gems has only first derivatives for JAX, and only in reverse mode"
    )


def call(work: ffi.Work, batch: Batch, *arrays: Any) -> list[Any]:
    """Returns the request's New arrays."""
    made = _Call(work, batch)
    mappable = custom_vmap(made.run)
    mappable.def_vmap(made.run_mapped)
    guarded = jax.custom_jvp(lambda *arrays: mappable(*arrays))
    guarded.defjvp(_refuse_derivative)
    return list(guarded(*arrays))


def over_matrices(work: ffi.Work, *arrays: Any) -> list[Any]:
    """For a request whose first array is a batch of matrices."""
    return call(work, Batch(max(arrays[0].ndim - 2, 0)), *arrays)


def along_axis(work: ffi.Work, dim: int, *arrays: Any, whole: int = 0) -> list[Any]:
    """For a request that works along `dim`, which is negative."""
    return call(work, Batch(arrays[0].ndim + dim, -dim - 1, whole), *arrays)
