"""A strategy attribute as a value."""

import re
from dataclasses import dataclass

from cases import Refusal

# As in dialect/Attributes.td, and in its order. None marks a required parameter.
DEFAULTS: dict[str, dict[str, int | str | None]] = {
    "register_jacobi": dict(
        scope=None, columns=2, row_lanes=1, warps=1, min_warps=0, resident=1
    ),
    "streamed_jacobi": dict(pair_scope=None, warps=8),
    "bidiagonal": dict(
        warps=16,
        loads=6,
        block_bytes=32768,
        direct_bytes=32768,
        shared_bytes=0,
        panel=128,
        tile=0,
    ),
    "gram": dict(inner=None, aspect=8, tile=0),
    "row_scan": dict(items=4, width=32, warps=8, resident=1, ahead_bytes=0),
    "tile_scan": dict(
        warps=8,
        tile_bytes=24576,
        run_bytes=128,
        resident=1,
        lookback="false",
        whole_lines="false",
        ahead_bytes=0,
    ),
}
# One strategy may lie inside another.
STRATEGY = r"#gems\.(\w+)\s*<((?:[^<>]|<[^<>]*>)*)>"
PARAMETER = r"\s*(\w+)\s*=\s*(\w+|#gems\.\w+\s*<[^<>]*>)\s*(?:,(?=.)|$)"


@dataclass(frozen=True)
class Strategy:
    kind: str
    # Only those that differ from their defaults, so equal strategies compare equal.
    parameters: tuple[tuple[str, str], ...] = ()

    @property
    def op(self) -> str:
        return "cumprod" if self.kind.endswith("_scan") else "svd"

    def word(self, name: str) -> str:
        return dict(self.parameters).get(name, str(DEFAULTS[self.kind][name]))

    def __getitem__(self, name: str) -> int:
        return int(self.word(name))

    def but(self, **changes: object) -> "Strategy":
        defaults = {key: str(value) for key, value in DEFAULTS[self.kind].items()}
        values = defaults | dict(self.parameters)
        values |= {key: str(value) for key, value in changes.items()}
        differing = (pair for pair in values.items() if pair not in defaults.items())
        return Strategy(self.kind, tuple(differing))

    def __str__(self) -> str:
        listed = ", ".join(f"{key} = {value}" for key, value in self.parameters)
        return f"#gems.{self.kind}<{listed}>"


def parse_strategy(text: str) -> Strategy:
    """The compiler judges the values."""
    text = " ".join(text.split())
    whole = re.fullmatch(STRATEGY, text)
    if not whole or whole[1] not in DEFAULTS or re.sub(PARAMETER, "", whole[2]).strip():
        raise Refusal(f"{text!r} is no strategy")
    values = dict(re.findall(PARAMETER, whole[2]))
    for name, default in DEFAULTS[whole[1]].items():
        if default is None and name not in values:
            raise Refusal(f"{text!r} lacks {name}")
        if isinstance(default, int) and not values.get(name, "0").isdecimal():
            raise Refusal(f"{text!r}: {name} is no decimal number")
    if "inner" in values:
        values["inner"] = parse_strategy(values["inner"])
    return Strategy(whole[1]).but(**values)
