"""The folder that retunes a table's classes: moves of their bounds, on drawn shapes."""

import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from cases import Case, Refusal, Variant, parse_case
from compiler import compile_rule
from contests import Contest, check_widest
from draw import draw_cases, draw_served, holders
from folder import (
    BOUNDS_FORMAT,
    PREFIX,
    finish_folder,
    module_path,
    open_manifest,
    start_folder,
    workers,
)
from table import Rule, Table

# The factor by which a bound moves. Few columns already make another kernel.
STEPS = {"columns": 1.25, "rows": 2, "batch": 4}
LOW, HIGH = 0, 1
# The rules that are compiled for a shape: the first, and one for when it refuses.
RIVALS = 2


@dataclass(frozen=True)
class Move:
    rule: Rule
    feature: str
    side: int
    value: int
    # Shapes that go to another rule, and shapes that the rule keeps.
    passed: list[Case]
    kept: list[Case]

    @property
    def moved(self) -> Rule:
        return self.rule.with_bound(self.feature, self.side, self.value)

    @property
    def name(self) -> str:
        old = self.rule.bounds[self.feature][self.side]
        word = "from" if self.side == LOW else "to"
        return f"{self.rule.name}: {self.feature} {word} {self.value} in place of {old}"

    def apply(self, rules: list[Rule]) -> list[Rule]:
        return [self.moved if rule == self.rule else rule for rule in rules]

    def rivals(self, rules: list[Rule], case: Case) -> tuple[list[Rule], list[Rule]]:
        """Before the move and after it."""
        return holders(rules, case)[:RIVALS], holders(self.apply(rules), case)[:RIVALS]


def module_of(rule: Rule, variant: Variant) -> str:
    """Its name, which also starts the label of its entry."""
    sizes = "_".join(str(end) for ends in rule.bounds.values() for end in ends)
    sizes = sizes.replace(str(Rule.UNBOUNDED), "any")
    return f"{PREFIX}{rule.place}_{sizes}_{variant.function}_{variant.given}"


def steps_of(rule: Rule) -> Iterator[tuple[str, int, int]]:
    """Each bound that the class states, a step down and a step up."""
    for feature, factor in STEPS.items():
        low, high = rule.bounds.get(feature, [0, Rule.UNBOUNDED])
        if low == high:
            continue
        # A lower bound moves as the upper bound of the sizes below it would.
        for side, edge, past in [(LOW, low - 1, 1), (HIGH, high, 0)]:
            if not 0 < edge < Rule.UNBOUNDED:
                continue
            down, up = round(edge / factor), round(edge * factor)
            for value in (min(down, edge - 1) + past, max(up, edge + 1) + past):
                if (0 < value <= high) if side == LOW else (value >= max(low, 1)):
                    yield feature, side, value


def plan_moves(
    table: Table, contests: list[Contest], count: int, rng: random.Random
) -> list[Move]:
    """Those that pass some shapes from one rule to another."""
    moves = []
    for contest in contests:
        rule, likes = contest.rule, contest.cases
        for feature, side, value in steps_of(rule):
            move = Move(rule, feature, side, value, [], [])

            def changes_hands(case: Case, move: Move = move) -> bool:
                before, after = move.rivals(table.rules, case)
                return bool(before and after) and before[0].place != after[0].place

            first, last = sorted([value, rule.bounds[feature][side]])
            between = [first, last - 1] if side == LOW else [first + 1, last]
            band = rule.bounds | {feature: between}
            passed = draw_cases(band, likes, count, changes_hands, rng)
            kept = draw_served(move.apply(table.rules), move.moved, likes, count, rng)
            kept = [case for case in kept if not changes_hands(case)]
            if passed:
                moves.append(replace(move, passed=passed, kept=kept))
    return moves


def needs(move: Move, rules: list[Rule]) -> Iterator[tuple[Rule, Variant]]:
    for case in move.passed + move.kept:
        for rivals in move.rivals(rules, case):
            yield from ((rule, case.variant) for rule in rivals)


def write_moves(
    folder: Path, table: Table, planned: list[Move], target: str, jobs: int
) -> None:
    """Compiles the rules, and leaves out the moves that the compiler refuses."""
    start_folder(folder)

    def build(need: tuple[Rule, Variant]) -> str:
        rule, variant = need
        name = module_of(rule, variant)
        flags = f"--target={target}", "-o", str(module_path(folder, name))
        return compile_rule(rule, rule.strategy, name, variant, *flags)

    def check(move: Move) -> str:
        variants = [case.variant for case in move.passed]
        return check_widest(move.moved, move.rule.strategy, variants)

    wanted = list(dict.fromkeys(x for one in planned for x in needs(one, table.rules)))
    with workers(jobs) as pool:
        errors = dict(zip(wanted, pool.map(build, wanted), strict=True))
        unfit = list(pool.map(check, planned))
    listed = []
    for move, error in zip(planned, unfit, strict=True):
        causes = [error, *(errors[need] for need in needs(move, table.rules))]
        if cause := next(filter(None, causes), ""):
            sys.stderr.write(f"{move.name}: left out: {cause}\n")
            continue
        print(f"{move.name}: {len(move.passed) + len(move.kept)} shapes")
        listed.append(
            {
                "place": move.rule.place,
                "bound": [move.feature, move.side, move.value],
                "passed": [case.row for case in move.passed],
                "kept": [case.row for case in move.kept],
            }
        )
    finish_folder(
        folder,
        format=BOUNDS_FORMAT,
        target=target,
        table=table.text,
        listed=table.listed,
        moves=listed,
    )


def read_moves(folder: Path) -> tuple[str, Table, list[Move]]:
    """The target, the table and the moves."""
    with open_manifest(folder) as manifest:
        table, moves = Table.of(manifest["table"], manifest["listed"]), []
        for one in manifest["moves"]:
            rule, (feature, side, value) = table.rules[one["place"]], one["bound"]
            if (feature, side, value) not in steps_of(rule) or not one["passed"]:
                raise Refusal(f"{rule.name} has a malformed move")
            passed, kept = (
                [parse_case("svd", row) for row in one[part]]
                for part in ("passed", "kept")
            )
            moves.append(Move(rule, feature, int(side), int(value), passed, kept))
        return manifest["target"], table, moves
