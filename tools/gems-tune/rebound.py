"""Times the moves of a table's bounds, and makes those that gain."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from bench import CHECKED_INPUTS, Row, name_of, run_bench
from cases import Case, parse_case
from folder import module_path, workers
from moves import Move, module_of
from retune import describe, shrunk
from table import Rule, Table


@dataclass(frozen=True)
class Outcome:
    move: Move
    # The microseconds before the move and after it; infinite if no rule accepts.
    passed: list[tuple[float, float]]
    kept: list[tuple[float, float]]

    @property
    def means(self) -> tuple[float, float]:
        return mean_ratio(self.passed), mean_ratio(self.kept)

    def wins(self, margin: float) -> bool:
        passed, kept = self.means
        return passed < 1 - margin and kept < math.inf and kept <= 1 + abs(margin)

    def report(self) -> str:
        lines = [self.move.name]
        parts = (
            ("passed", self.move.passed, self.passed),
            ("kept", self.move.kept, self.kept),
        )
        for (word, cases, times), mean in zip(parts, self.means, strict=True):
            lines += [f"  {word}: ratio {mean:.3f}"] if cases else []
            for case, (before, after) in zip(cases, times, strict=True):
                lines += [f"  {before:10.2f} us {after:10.2f} us  {describe(case)}"]
        return "\n".join(lines) + "\n"


def mean_ratio(times: list[tuple[float, float]]) -> float:
    """Of the shapes that have a time before the move. Infinite if it loses one."""
    ratios = [after / before for before, after in times if before < math.inf]
    return math.inf if math.inf in ratios else geometric_mean(ratios or [1])


@dataclass(frozen=True)
class Rebounder:
    folder: Path
    target: str
    table: Table
    jobs: int
    seconds: float
    margin: float

    def run(self, trials: list[tuple[Case, list[Rule]]], *flags: str) -> list[Row]:
        """In one process. A result's regime is the place of its trial."""
        rows, names = [], set()
        for place, (case, rules) in enumerate(trials):
            own = [module_of(rule, case.variant) for rule in rules]
            entries = " ".join(f"{name}_as_" for name in own)
            rows.append(case.row | {"regime": str(place), "entries": entries})
            names |= set(own)
        modules = [module_path(self.folder, name) for name in sorted(names)]
        return run_bench("svd", self.target, modules, rows, [*flags])[1]

    def trials(self, move: Move) -> list[tuple[Case, list[Rule]]]:
        trials = []
        for case in move.passed + move.kept:
            before, after = move.rivals(self.table.rules, case)
            trials.append((case, list(dict.fromkeys(before + after))))
        return trials

    def time(self, move: Move) -> Outcome:
        # There and back, so that a drift of the clocks favours none.
        trials = [(case, rules + rules[::-1]) for case, rules in self.trials(move)]
        best: list[dict[str, float]] = [{} for _ in trials]
        for row in self.run(trials, "--no-check", f"--seconds={self.seconds}"):
            own, name = best[int(row["regime"])], name_of(row)
            own[name] = min(own.get(name, math.inf), float(row["gems_us"]))

        def first(rules: list[Rule], case: Case, times: dict[str, float]) -> float:
            names = (module_of(rule, case.variant) for rule in rules)
            return next((times[name] for name in names if name in times), math.inf)

        pairs = []
        for (case, _), times in zip(trials, best, strict=True):
            before, after = move.rivals(self.table.rules, case)
            pairs.append((first(before, case, times), first(after, case, times)))
        return Outcome(move, pairs[: len(move.passed)], pairs[len(move.passed) :])

    def is_accurate(self, move: Move) -> bool:
        trials = []
        for case in move.passed + move.kept:
            after = move.rivals(self.table.rules, case)[1]
            small = shrunk(case, after[0])
            rows = [case.row, *(small | {"input": kind} for kind in CHECKED_INPUTS[1:])]
            trials += [(parse_case("svd", row), after) for row in rows]
        wrong = [row for row in self.run(trials, "--once") if row["correct"] != "1"]
        for row in wrong:
            case = trials[int(row["regime"])][0]
            sys.stderr.write(f"{move.name}: WRONG on {describe(case)}\n")
        return not wrong

    def rebound(self, moves: list[Move]) -> tuple[str, bool]:
        """The table, and whether every entry that was checked was accurate."""

        def warm(move: Move) -> None:
            self.run(self.trials(move), "--once", "--no-check")

        with workers(self.jobs) as pool:
            list(pool.map(warm, moves))
        outcomes = []
        for move in moves:
            outcomes.append(self.time(move))
            print(outcomes[-1].report(), flush=True)

        made, accurate = [], True
        touched: set[int] = set()
        for outcome in sorted(outcomes, key=lambda one: one.means):
            move = outcome.move
            places = {rule.place for _, rules in self.trials(move) for rule in rules}
            # Its times no longer hold once one of its rivals has moved.
            if not outcome.wins(self.margin) or places & touched:
                continue
            if self.is_accurate(move):
                print(move.name)
                made.append(move.moved)
                touched.add(move.rule.place)
            else:
                accurate = False
        print(f"{len(made)} of {len(moves)} moves were made")
        return self.table.replace_classes(made), accurate
