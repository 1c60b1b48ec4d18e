"""The folder that retunes a table: for each rule, its cases and its candidates."""

import random
import re
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cases import Case, Refusal, Variant, parse_case
from compiler import compile_rule, read_strategy
from draw import draw_served
from folder import (
    PREFIX,
    RETUNE_FORMAT,
    STRATEGY,
    finish_folder,
    keep_built,
    module_path,
    open_manifest,
    start_folder,
)
from table import Rule, Table

# The number of the rule's own strategy among its candidates.
PRESENT = 0


@dataclass(frozen=True)
class Contest:
    folder: Path
    rule: Rule
    cases: list[Case]
    # By number; those that the compiler refused leave gaps.
    strategies: dict[int, str]

    @property
    def op(self) -> str:
        return self.cases[0].op

    @property
    def variants(self) -> list[Variant]:
        return list(dict.fromkeys(case.variant for case in self.cases))

    def module(self, number: int, variant: Variant) -> str:
        """Its name, which also starts the label of its entry."""
        kind = f"{variant.function}_{variant.given}"
        return f"{PREFIX}{self.rule.place}_{number}_{kind}"


def listed_also(case: Case) -> list[str]:
    try:
        texts = filter(str.strip, case.row.get("also", "").split(";"))
        return [read_strategy(text, case.op) for text in texts]
    except Refusal as cause:
        raise Refusal(f"{case.name}: also: {cause}") from None


def plan_contests(
    table: Table, cases: list[Case], labels: list[str], folder: Path
) -> list[Contest]:
    """For the rules with one of the labels, or for all that have a case."""
    grouped: dict[Rule, list[Case]] = {}
    for case in cases:
        grouped.setdefault(table.rule_of(case), []).append(case)
    for label in labels:
        if all(rule.label != label for rule in grouped):
            raise Refusal(f"--rule: no case stands for a rule {label!r}")
    contests = []
    for rule in table.rules:
        if rule in grouped and (not labels or rule.label in labels):
            also = [one for case in grouped[rule] for one in listed_also(case)]
            strategies = dict.fromkeys([rule.strategy, *also, *rule.neighbours])
            numbered = dict(enumerate(strategies))
            contests.append(Contest(folder, rule, grouped[rule], numbered))
    return contests


def add_drawn(
    table: Table, contest: Contest, count: int, rng: random.Random
) -> Contest:
    drawn = draw_served(table.rules, contest.rule, contest.cases, count, rng)
    return replace(contest, cases=contest.cases + drawn)


def check_widest(rule: Rule, strategy: str, compiled: list[Variant]) -> str:
    """An SVD's rule also serves the types that have no case. Returns the error."""
    function = "svdvals" if rule.forbids("vectors") else "svd"
    widest = Variant(function, rule.types[-1], rule.types[-1])
    if widest in compiled:
        return ""
    return compile_rule(rule, strategy, PREFIX, widest, "--explain")


def build(contest: Contest, number: int, target: str) -> bool:
    """Compiles a candidate for each variant, and says whether it is fit."""
    rule, strategy, error = contest.rule, contest.strategies[number], ""
    if contest.op == "svd" and number != PRESENT:
        error = check_widest(rule, strategy, contest.variants)
    names = [contest.module(number, variant) for variant in contest.variants]
    paths = [module_path(contest.folder, name) for name in names]
    for variant, name, path in zip(contest.variants, names, paths, strict=True):
        flags = f"--target={target}", "-o", str(path)
        error = error or compile_rule(rule, strategy, name, variant, *flags)
    if not error:
        return True
    if number == PRESENT:
        raise Refusal(f"{rule.name}: can't be compiled for its cases: {error}")
    for path in paths:
        path.unlink(missing_ok=True)
    sys.stderr.write(f"{rule.name}: left out {strategy}: {error}\n")
    return False


def write_contests(
    folder: Path, table: Table, planned: list[Contest], target: str, jobs: int
) -> None:
    """Compiles the candidates, and leaves out those that the compiler refuses."""
    start_folder(folder)
    listed = []
    groups = [(one, one.strategies) for one in planned]
    for one, fit in keep_built(partial(build, target=target), groups, jobs):
        counts = f"{len(fit)} candidates, {len(fit) * len(one.variants)} modules"
        print(f"{one.rule.name}: {counts}", flush=True)
        rows = [case.row for case in one.cases]
        listed.append(
            {"place": one.rule.place, "op": one.op, "cases": rows, "strategies": fit}
        )
    finish_folder(
        folder,
        format=RETUNE_FORMAT,
        target=target,
        table=table.text,
        listed=table.listed,
        rules=listed,
    )


def read_contests(folders: list[Path]) -> tuple[str, Table, list[Contest]]:
    """The target and the table, which the folders must share, and the contests."""
    contests: dict[Rule, Contest] = {}
    for place, folder in enumerate(folders):
        with open_manifest(folder) as manifest:
            if place == 0:
                target = manifest["target"]
                table = Table.of(manifest["table"], manifest["listed"])
            if (manifest["target"], manifest["table"]) != (target, table.text):
                raise Refusal(f"is for another table or target than {folders[0]}")
            if not manifest["rules"]:
                raise Refusal("has no rule to measure")
            for one in manifest["rules"]:
                rule = table.rules[one["place"]]
                if rule in contests:
                    raise Refusal(f"{rule.name} is also in {contests[rule].folder}")
                cases = [parse_case(one["op"], row) for row in one["cases"]]
                texts = one["strategies"].items()
                strategies = {int(number): text for number, text in texts}
                if not all(re.fullmatch(STRATEGY, text) for _, text in texts):
                    raise Refusal(f"{rule.name} has a malformed candidate")
                if not cases or strategies[PRESENT] != rule.strategy:
                    raise ValueError(rule.name)
                contests[rule] = Contest(folder, rule, cases, strategies)
    return target, table, list(contests.values())
