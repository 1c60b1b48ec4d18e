"""The rules of a tuning table, and where their strategies stand in its text."""

import re
from dataclasses import dataclass
from pathlib import Path

from cases import TYPES, Case, Refusal
from strategy import STRATEGY, Strategy, parse_strategy

TABLE_FORMAT = 1
RULE = re.compile(
    r'gems\.rule\s*"(?P<label>[^"]*)"\s*\[(?P<types>[^\]]*)\]\s*'
    rf"#gems\.shape_class\s*<(?P<bounds>[^<>]*)>\s*->\s*(?P<strategy>{STRATEGY})"
)


@dataclass(frozen=True)
class Rule:
    place: int
    label: str
    types: tuple[str, ...]  # as a case names them, the most demanding last
    shape_class: str
    strategy: Strategy
    span: tuple[int, int]  # of the strategy

    @property
    def name(self) -> str:
        return f"{self.label} [{', '.join(self.types)}]"

    def least(self, feature: str) -> int:
        bound = rf"\b{feature} ?(?:=|from) ?(\d+)"
        return max(map(int, re.findall(bound, self.shape_class)), default=0)

    def most(self, feature: str, unbounded: int) -> int:
        bound = rf"\b{feature} ?(?:=|(?:from \d+ )?to) ?(\d+)"
        return min(map(int, re.findall(bound, self.shape_class)), default=unbounded)


@dataclass(frozen=True)
class Table:
    text: str
    rules: list[Rule]

    def rule_of(self, case: Case) -> Rule:
        label = case.row.get("rule", "")
        if not label:
            raise Refusal(f"{case.name}: names no rule in a `rule` column")
        named = [r for r in self.rules if (r.label, r.strategy.op) == (label, case.op)]
        if not named:
            raise Refusal(f"{case.name}: the table has no {case.op} rule {label!r}")
        typed = [rule for rule in named if case.result in rule.types]
        if not typed:
            raise Refusal(f"{case.name}: rule {label!r} lacks the type {case.result}")
        if len(typed) > 1:
            raise Refusal(f"{case.name}: several rules {label!r} have {case.result}")
        return typed[0]

    def replace(self, strategies: dict[Rule, Strategy]) -> str:
        text = self.text
        for rule in sorted(strategies, key=lambda rule: -rule.place):
            text = f"{text[: rule.span[0]]}{strategies[rule]}{text[rule.span[1] :]}"
        return text


def parse_table(text: str) -> Table:
    # Blanks in place of the comments keep every position.
    code = re.sub(r"//[^\n]*", lambda comment: " " * len(comment[0]), text)
    rules = []
    for place, start in enumerate(re.finditer(r"\bgems\.rule\b", code)):
        try:
            found = RULE.match(code, start.start())
            if not found:
                raise Refusal("a rule must spell out its types, class and strategy")
            strategy = parse_strategy(found["strategy"])
        except Refusal as cause:
            line = code.count("\n", 0, start.start()) + 1
            raise Refusal(f"line {line}: {cause}") from None
        spelt = "".join(found["types"].split()).split(",")
        types = tuple(name for name in TYPES if TYPES[name][0] in spelt)
        bounds, span = " ".join(found["bounds"].split()), found.span("strategy")
        rules.append(Rule(place, found["label"], types, bounds, strategy, span))
    if not rules:
        raise Refusal("has no rule")
    return Table(text, rules)


def read_table(path: Path) -> Table:
    try:
        return parse_table(path.read_bytes().decode())
    except Refusal as cause:
        raise Refusal(f"{path}: {cause}") from None
