"""The rules of a tuning table, as gems-compile --emit=rules lists them."""

from dataclasses import dataclass, field
from typing import Any

from cases import TYPES, Case, Refusal

TABLE_FORMAT = 1


@dataclass(frozen=True)
class Rule:
    place: int
    label: str
    ops: tuple[str, ...]
    types: tuple[str, ...]  # as a case names them, the most demanding last
    shape_class: str
    bounds: dict[str, list[int]] = field(compare=False)
    target: str
    strategy: str
    span: tuple[int, int]  # of the strategy, in bytes
    is_staged: bool  # whether the strategy is many kernels
    neighbours: tuple[str, ...]

    @staticmethod
    def of(place: int, listed: dict[str, Any]) -> "Rule":
        begin, end = map(int, listed["span"])
        return Rule(
            place=place,
            label=listed["label"],
            ops=tuple(listed["ops"]),
            types=tuple(name for name in TYPES if TYPES[name][0] in listed["types"]),
            shape_class=listed["shape_class"],
            bounds=listed["bounds"],
            target=listed["target"],
            strategy=listed["strategy"],
            span=(begin, end),
            is_staged=listed["staged"],
            neighbours=tuple(listed["neighbours"]),
        )

    @property
    def name(self) -> str:
        return f"{self.label} [{', '.join(self.types)}]"

    def serves(self, op: str) -> bool:
        return f"gems.{op}" in self.ops

    def least(self, feature: str) -> int:
        return self.bounds[feature][0] if feature in self.bounds else 0

    def forbids(self, feature: str) -> bool:
        return feature in self.bounds and self.bounds[feature][1] == 0


@dataclass(frozen=True)
class Table:
    text: str
    listed: list[dict[str, Any]]  # the compiler's words, which a folder keeps
    rules: list[Rule]

    @staticmethod
    def of(text: str, listed: list[dict[str, Any]]) -> "Table":
        return Table(text, listed, [Rule.of(*pair) for pair in enumerate(listed)])

    def rule_of(self, case: Case) -> Rule:
        label = case.row.get("rule", "")
        if not label:
            raise Refusal(f"{case.name}: names no rule in a `rule` column")
        named = [r for r in self.rules if r.label == label and r.serves(case.op)]
        if not named:
            raise Refusal(f"{case.name}: the table has no {case.op} rule {label!r}")
        typed = [rule for rule in named if case.result in rule.types]
        if not typed:
            raise Refusal(f"{case.name}: rule {label!r} lacks the type {case.result}")
        if len(typed) > 1:
            raise Refusal(f"{case.name}: several rules {label!r} have {case.result}")
        return typed[0]

    def replace(self, strategies: dict[Rule, str]) -> str:
        text = bytearray(self.text.encode())
        for rule in sorted(strategies, key=lambda rule: -rule.place):
            text[slice(*rule.span)] = strategies[rule].encode()
        return text.decode()
