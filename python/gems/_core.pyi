from collections.abc import Sequence

_Layout = tuple[int, Sequence[int], Sequence[int]]

version: str

def read_dlpack(array: object) -> tuple[int, tuple[int, ...], tuple[int, ...]]: ...

class Handle:
    def __init__(self, emulate: bool, device: int, /) -> None: ...
    def load_module(self, path: bytes, /) -> None: ...
    def parameters(self, function: str, /) -> list[tuple[int, int, int]]: ...
    def size_results(
        self, function: str, arguments: Sequence[_Layout | int], /
    ) -> list[tuple[int, ...]]: ...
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
        self, handle: Handle, function: str, layouts: Sequence[_Layout | int], /
    ) -> None: ...
    def execute(
        self, values: Sequence[int | float], workspace: int, stream: int, /
    ) -> None: ...
