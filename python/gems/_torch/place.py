"""PyTorch on one device, with the methods of a place in gems._arrays."""

import contextlib
from typing import Any

import torch
from torch import Tensor

from gems._runtime import Layout, Shape, dense_strides
from gems._torch import kernels
from gems._torch.ops import is_plain


class Place:
    """Serves one call."""

    def __init__(self, tensor: Tensor) -> None:
        if not is_plain(tensor):
            raise RuntimeError(
                "gems.call takes strided tensors eagerly, and has no derivatives: "
                "detach them, and call it outside transforms and compiled code"
            )
        self.device, self.stream, self._allocate = kernels.locate(tensor)
        # A resolved copy must not be freed before the work is enqueued.
        self._held: list[Tensor] = []
        self._written: list[Tensor] = []

    def selected(self) -> Any:
        return contextlib.nullcontext()

    def allocate(self, shape: Shape, dtype: str) -> Tensor:
        return self._allocate(shape, dense_strides(shape), getattr(torch, dtype))

    def check_writable(self, out: Tensor) -> None:
        if out.is_conj() or out.is_neg():
            raise RuntimeError("gems.call can't write a conjugated or negated view")
        if out.is_inference() and not torch.is_inference_mode_enabled():
            raise RuntimeError("gems: only InferenceMode may write an inference tensor")
        # Gives a copy-on-write tensor memory of its own.
        out.data_ptr()
        self._written.append(out)

    def read(self, tensor: Tensor) -> tuple[int, Layout]:
        tensor = kernels.resolve(tensor)
        self._held.append(tensor)
        code = kernels.code_of(tensor.dtype)
        layout = code, tuple(tensor.shape), tensor.stride()
        return kernels.address_to_read(tensor), layout

    def execute(self, plan: Any, addresses: tuple[object, ...]) -> None:
        workspace = self.allocate((plan.workspace_bytes,), "uint8")
        plan.execute(*addresses, workspace.data_ptr(), self.stream)
        torch.autograd.graph.increment_version(self._written)
