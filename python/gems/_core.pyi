from collections.abc import Sequence

_Layout = tuple[int, Sequence[int], Sequence[int]]

version: str

def read_dlpack(array: object) -> tuple[int, tuple[int, ...], tuple[int, ...]]: ...

class Handle:
    def __init__(self, emulate: bool, device: int, /) -> None: ...
    def synchronize(self, stream: int, /) -> None: ...

class Plan:
    @property
    def workspace_bytes(self) -> int: ...

class SvdPlan(Plan):
    def __init__(
        self,
        handle: Handle,
        a: _Layout,
        u: _Layout | None,
        s: _Layout,
        v: _Layout | None,
        info: _Layout | None,
        wants_v: bool,
        conjugate: bool,
        /,
    ) -> None: ...
    def execute(
        self, a: int, u: int, s: int, v: int, info: int, workspace: int, stream: int, /
    ) -> None: ...

class CumprodPlan(Plan):
    def __init__(
        self,
        handle: Handle,
        input: _Layout,
        output: _Layout,
        dim: int,
        exclusive: bool,
        reverse: bool,
        /,
    ) -> None: ...
    def execute(
        self, input: int, output: int, workspace: int, stream: int, /
    ) -> None: ...

class CallPlan(Plan):
    def __init__(
        self, handle: Handle, function: str, tensors: Sequence[_Layout], flags: int, /
    ) -> None: ...
    def execute(
        self,
        addresses: Sequence[int],
        flags: Sequence[bool],
        workspace: int,
        stream: int,
        /,
    ) -> None: ...
