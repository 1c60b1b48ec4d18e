"""The rules of a tuning table, as gems-compile --emit=rules lists them."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from cases import TYPES, Case, Refusal

TABLE_FORMAT = 1

# The least and the greatest value of each feature.
Bounds = dict[str, list[int]]


@dataclass(frozen=True)
class Rule:
    UNBOUNDED: ClassVar[int] = 2**63 - 1

    place: int
    label: str
    ops: tuple[str, ...]
    types: tuple[str, ...]  # as a case names them, the most demanding last
    shape_class: str
    bounds: Bounds = field(compare=False)
    class_span: tuple[int, int]  # in bytes
    target: str
    strategy: str
    span: tuple[int, int]  # of the strategy, in bytes
    is_staged: bool  # whether the strategy is many kernels
    neighbours: tuple[str, ...]

    @staticmethod
    def of(place: int, listed: dict[str, Any]) -> "Rule":
        begin, end = map(int, listed["span"])
        class_begin, class_end = map(int, listed["class_span"])
        return Rule(
            place=place,
            label=listed["label"],
            ops=tuple(listed["ops"]),
            types=tuple(name for name in TYPES if TYPES[name][0] in listed["types"]),
            shape_class=listed["shape_class"],
            bounds=listed["bounds"],
            class_span=(class_begin, class_end),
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

    def with_bound(self, feature: str, side: int, value: int) -> "Rule":
        ends = self.bounds[feature].copy()
        ends[side] = value
        bounds = self.bounds | {feature: ends}
        text = ", ".join(spell(name, *bounds[name]) for name in bounds)
        return replace(self, bounds=bounds, shape_class=f"#gems.shape_class<{text}>")


def spell(feature: str, low: int, high: int) -> str:
    if low == high:
        return f"{feature} = {low}"
    ends = f" from {low}" * (low > 0) + f" to {high}" * (high < Rule.UNBOUNDED)
    return feature + ends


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
        return self.rewrite({rule.span: text for rule, text in strategies.items()})

    def replace_classes(self, rules: list[Rule]) -> str:
        return self.rewrite({rule.class_span: rule.shape_class for rule in rules})

    def rewrite(self, spans: dict[tuple[int, int], str]) -> str:
        text = bytearray(self.text.encode())
        for span in sorted(spans, reverse=True):
            text[slice(*span)] = spans[span].encode()
        return text.decode()
