"""Holds the contests of a table's rules, and replaces the strategies that lose.

Time on the device is short. So the driver compiles the kernels in parallel, a few
serial processes time them, and only the would-be winners are checked, in parallel.
"""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

from bench import CHECKED_INPUTS, Row, name_of, run_bench
from cases import Case, Refusal, parse_case
from contests import PRESENT, Contest
from folder import module_path, workers
from table import Rule, Table

RULES_PER_PROCESS = 16
# Enough to even out the load, and few enough that starting them costs little.
PROCESSES_PER_JOB = 2
# Input of a chosen rank or spectrum takes the host rows * columns**2 to make.
MOST_SAMPLING_WORK, MOST_SAMPLED_BATCH = 2**27, 64

# By candidate, then by the place of a case that it accepts.
Times = dict[int, dict[int, float]]


@dataclass(frozen=True)
class Trial:
    """Some candidates of a rule, in turn, on one input."""

    contest: Contest
    case: Case
    numbers: list[int]

    @property
    def names(self) -> list[str]:
        variant = self.case.variant
        return [self.contest.module(number, variant) for number in self.numbers]

    @property
    def modules(self) -> list[Path]:
        return [module_path(self.contest.folder, name) for name in self.names]


def describe(case: Case) -> str:
    variants = (case.row.get(column) for column in ("layout", "form", "input"))
    return " ".join([case.name, *filter(None, variants)])


def elements(case: Case) -> int:
    return math.prod(case.sizes) * (int(case.row["batch"]) if case.op == "svd" else 1)


def smallest_cases(contest: Contest) -> Iterator[Case]:
    """One for each variant."""
    for variant in contest.variants:
        cases = (case for case in contest.cases if case.variant == variant)
        yield min(cases, key=elements)


def shrunk(case: Case, rule: Rule) -> Row:
    """An SVD of the rule's class whose graded input is quick to make."""
    rows, columns = case.sizes
    while rows * columns**2 > MOST_SAMPLING_WORK:
        fewer = columns if rows >= 32 * columns else columns // 2
        if rows // 2 < rule.least("rows") or fewer < rule.least("columns"):
            break
        rows, columns = rows // 2, fewer
    batch = min(int(case.row["batch"]), max(rule.least("batch"), MOST_SAMPLED_BATCH))
    is_wide = int(case.row["m"]) < int(case.row["n"])
    m, n = (columns, rows) if is_wide else (rows, columns)
    return case.row | {"batch": str(batch), "m": str(m), "n": str(n)}


def checked_cases(contest: Contest) -> Iterator[Case]:
    yield from contest.cases
    for case in smallest_cases(contest) if contest.op == "svd" else ():
        for kind in CHECKED_INPUTS:
            if kind != (case.row.get("input") or "random"):
                yield parse_case("svd", shrunk(case, contest.rule) | {"input": kind})


def ratios(times: Times, number: int) -> list[float]:
    """To the present strategy; none if the candidate refuses one of its cases."""
    present, own = times[PRESENT], times[number]
    if not present.keys() <= own.keys():
        return []
    return [own[place] / time for place, time in present.items()]


def challengers(times: Times, margin: float) -> list[int]:
    """The candidates that would replace the present strategy, the best first."""
    means = {
        number: geometric_mean(found)
        for number in times
        if number != PRESENT and (found := ratios(times, number))
        if geometric_mean(found) < 1 - margin and max(found) <= 1 + abs(margin)
    }
    return sorted(means, key=means.__getitem__)


def report(contest: Contest, times: Times) -> str:
    """A column for each case, and a line for each candidate."""
    places = range(len(contest.cases))
    means = {n: geometric_mean(ratios(times, n) or [math.inf]) for n in times}
    lines = [contest.rule.name]
    lines += [f"  case {p + 1}: {describe(contest.cases[p])}" for p in places]
    lines += ["  ratio" + "".join(f"{f'us {p + 1}':>10}" for p in places)]
    for number in sorted(times, key=means.__getitem__):
        own = times[number]
        cells = "".join(f"{own[p]:10.2f}" if p in own else "   refuses" for p in places)
        mean = f"{means[number]:7.3f}" if ratios(times, number) else f"{'-':>7}"
        mark = "  (present)" if number == PRESENT else ""
        lines += [f"{mean}{cells}  {contest.strategies[number]}{mark}"]
    return "\n".join(lines) + "\n"


@dataclass
class Retuner:
    target: str
    jobs: int
    seconds: float
    margin: float
    # The candidates that failed or were inaccurate.
    wrong: set[tuple[Rule, int]] = field(default_factory=set)

    def run(self, trials: list[Trial], *flags: str) -> list[list[tuple[int, Row]]]:
        """In one process. For each trial, the candidates that accept its case."""
        rows = [
            trial.case.row
            | {"regime": str(place)}
            | {"entries": " ".join(f"{name}_as_" for name in trial.names)}
            for place, trial in enumerate(trials)
        ]
        modules = list(dict.fromkeys(path for one in trials for path in one.modules))
        _, found = run_bench(trials[0].case.op, self.target, modules, rows, [*flags])
        results: list[list[tuple[int, Row]]] = [[] for _ in trials]
        for row in found:
            trial = trials[int(row["regime"])]
            if name_of(row) in trial.names:
                number = trial.numbers[trial.names.index(name_of(row))]
                results[int(row["regime"])].append((number, row))
        return results

    def spread(self, work: Callable[[list[Trial]], None], trials: list[Trial]) -> None:
        """Deals the trials out to parallel processes, each of one op."""
        shares = []
        for op in ("svd", "cumprod"):
            some = [trial for trial in trials if trial.case.op == op]
            count = math.ceil(PROCESSES_PER_JOB * self.jobs * len(some) / len(trials))
            # Neighbours in the list cost alike, and the slowest come last.
            shares += [some[::-1][first::count] for first in range(count)]
        with workers(self.jobs) as pool:
            list(pool.map(work, filter(None, shares)))

    def disqualify(self, trial: Trial, number: int, why: str) -> None:
        rule, strategy = trial.contest.rule, trial.contest.strategies[number]
        self.wrong.add((rule, number))
        sys.stderr.write(
            f"{rule.name}: WRONG on {describe(trial.case)}: {strategy}{why}\n"
        )

    def isolating(
        self, trials: list[Trial], *flags: str
    ) -> list[list[tuple[int, Row]]]:
        """As `run`, but a candidate that stops gems-bench costs only itself."""
        try:
            return self.run(trials, *flags)
        except Refusal as cause:
            failure = cause
        if len(trials) > 1:
            half = len(trials) // 2
            parts = trials[:half], trials[half:]
            return [one for part in parts for one in self.isolating(part, *flags)]
        (trial,) = trials
        if len(trial.numbers) > 1:
            numbers = dict.fromkeys(trial.numbers)
            alone = [replace(trial, numbers=[number]) for number in numbers]
            return [[x for one in alone for x in self.isolating([one], *flags)[0]]]
        if trial.numbers == [PRESENT]:
            raise Refusal(f"{trial.contest.rule.name}: {failure}")
        self.disqualify(trial, trial.numbers[0], f": {str(failure).splitlines()[-1]}")
        return [[]]

    def warm(self, contests: list[Contest]) -> None:
        """Fills the driver's cache of kernels."""
        trials = []
        for contest in contests:
            numbers = list(contest.strategies)
            # An input serves several candidates, unless each is many kernels.
            size = 1 if contest.rule.is_staged else 5
            for case in smallest_cases(contest):
                for first in range(0, len(numbers), size):
                    trials.append(Trial(contest, case, numbers[first : first + size]))

        def work(share: list[Trial]) -> None:
            self.isolating(share, "--once", "--no-check")

        self.spread(work, trials)

    def time(self, contests: list[Contest]) -> Iterator[tuple[Contest, Times]]:
        """In one process, while nothing else runs."""
        trials = []
        for contest in contests:
            fit = [n for n in contest.strategies if (contest.rule, n) not in self.wrong]
            # There and back, so that a drift of the clocks favours none.
            trials += [Trial(contest, case, fit + fit[::-1]) for case in contest.cases]
        flags = "--no-check", f"--seconds={self.seconds}"
        results = iter(self.isolating(trials, *flags))
        for contest in contests:
            times: Times = {number: {} for number in contest.strategies}
            for place, case in enumerate(contest.cases):
                for number, row in next(results):
                    best = times[number].get(place, math.inf)
                    times[number][place] = min(best, float(row["gems_us"]))
                if place not in times[PRESENT]:
                    unfit = f"does not accept {describe(case)}"
                    print(f"{contest.rule.name}: {unfit}", file=sys.stderr)
            yield contest, times

    def check(self, entrants: list[tuple[Contest, list[int]]]) -> None:
        skipped = []

        def work(share: list[Trial]) -> None:
            for trial, rows in zip(share, self.isolating(share, "--once"), strict=True):
                if not rows:
                    skipped.append(trial)
                for number, row in rows:
                    if row["correct"] != "1":
                        self.disqualify(trial, number, "")

        trials = [
            Trial(contest, case, numbers)
            for contest, numbers in entrants
            for case in checked_cases(contest)
        ]
        self.spread(work, trials)
        # The other processes may have held the memory that these needed.
        for trial in skipped.copy():
            work([trial])

    def choose(self, queues: list[tuple[Contest, list[int]]]) -> dict[Rule, str]:
        """The first accurate challenger of each rule that has one."""
        winners, besides = {}, [PRESENT]
        while queues:
            self.check([(contest, besides + queue[:1]) for contest, queue in queues])
            undecided, besides = [], []
            for contest, queue in queues:
                if queue and (contest.rule, queue[0]) not in self.wrong:
                    winners[contest.rule] = contest.strategies[queue[0]]
                elif queue[1:]:
                    undecided.append((contest, queue[1:]))
            queues = undecided
        return winners

    def retune(self, table: Table, contests: list[Contest]) -> tuple[str, bool]:
        """The table, and whether every entry that was checked was accurate."""
        # No device, or the wrong gems-bench, shows before any work is spread.
        twice = Trial(contests[0], next(smallest_cases(contests[0])), [PRESENT] * 2)
        if len(self.run([twice], "--once", "--no-check")[0]) == 1:
            raise Refusal("gems-bench is older than gems-tune")
        self.warm(contests)
        queues = []
        for _, group in groupby(contests, lambda one: one.op):
            alike = list(group)
            for start in range(0, len(alike), RULES_PER_PROCESS):
                for contest, times in self.time(alike[start:][:RULES_PER_PROCESS]):
                    print(report(contest, times), flush=True)
                    queues.append((contest, challengers(times, self.margin)))
        winners = self.choose(queues)
        for rule, strategy in winners.items():
            print(f"{rule.name}: {rule.strategy} becomes {strategy}")
        print(f"{len(winners)} of {len(contests)} rules changed")
        return table.replace(winners), not self.wrong
