"""The folder that retunes a table: for each rule, its cases and its candidates."""

import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cases import TYPES, Case, Refusal, parse_case
from folder import (
    PREFIX,
    RETUNE_FORMAT,
    compile_source,
    finish_folder,
    module_path,
    open_manifest,
    start_folder,
    workers,
)
from neighbours import neighbours
from strategy import Strategy, parse_strategy
from table import TABLE_FORMAT, Rule, Table, parse_table

# The number of the rule's own strategy among its candidates.
PRESENT = 0


@dataclass(frozen=True)
class Variant:
    """One function of runtime/catalogue."""

    function: str
    given: str
    result: str

    def source(self, name: str) -> str:
        given, result = TYPES[self.given][0], TYPES[self.result][0]
        if self.function == "cumprod":
            op, first = "cumprod", f"tensor<?x?x?x?x{given}>"
            outputs = [f"tensor<?x?x?x?x{result}>"]
            scalars = "%exclusive: i1, %reverse: i1"
            options = "dim(-1) exclusive(%exclusive) reverse(%reverse)"
        else:
            real = re.sub("complex<(.*)>", r"\1", given)
            op, first = "svd", f"tensor<?x?x?x{given}>"
            outputs = [f"tensor<?x?x{real}>", "tensor<?xi32>"]
            scalars = "%tolerance: f64, %sweeps: i32"
            options = "limits(%tolerance, %sweeps)"
        if self.function == "svd":
            outputs = [first, outputs[0], first, outputs[1]]
            scalars = f"%u: i1, %vh: i1, {scalars}"
            options = f"conjugate(%u, %vh) {options}"
        numbers, types = range(len(outputs)), ", ".join(outputs)
        arguments = ", ".join(f"%y{number}: {outputs[number]}" for number in numbers)
        return f"""func.func @{name}_as_{self.function}(%x: {first}, {arguments},
    {scalars}) -> ({types}) attributes {{gems.name = "{self.function}"}} {{
  %r:{len(outputs)} = gems.{op} ins(%x : {first})
      outs({", ".join(f"%y{number}" for number in numbers)} : {types})
      {options} -> {types}
  return {", ".join(f"%r#{number}" for number in numbers)} : {types}
}}
"""


def variant_of(case: Case) -> Variant:
    function = "svdvals" if case.op == "svd" and not case.has_vectors else case.op
    return Variant(function, case.row["dtype"], case.result)


@dataclass(frozen=True)
class Contest:
    folder: Path
    rule: Rule
    cases: list[Case]
    # By number; those that the compiler refused leave gaps.
    strategies: dict[int, Strategy]

    @property
    def variants(self) -> list[Variant]:
        return list(dict.fromkeys(map(variant_of, self.cases)))

    def module(self, number: int, variant: Variant) -> str:
        """Its name, which also starts the label of its entry."""
        kind = f"{variant.function}_{variant.given}"
        return f"{PREFIX}{self.rule.place}_{number}_{kind}"


def listed_also(case: Case) -> list[Strategy]:
    try:
        texts = filter(str.strip, case.row.get("also", "").split(";"))
        listed = list(map(parse_strategy, texts))
        if other := next((one for one in listed if one.op != case.op), None):
            raise Refusal(f"{other} is no strategy for {case.op}")
        return listed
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
            strategies = dict.fromkeys([rule.strategy, *also, *neighbours(rule)])
            numbered = dict(enumerate(strategies))
            contests.append(Contest(folder, rule, grouped[rule], numbered))
    return contests


def run_compiler(contest: Contest, number: int, variant: Variant, *flags: str) -> str:
    """Compiles as the catalogue is, under a table of one rule. Returns the error."""
    with tempfile.TemporaryDirectory() as scratch:
        source, table = Path(scratch, "source.mlir"), Path(scratch, "table.mlir")
        source.write_text(variant.source(contest.module(number, variant)))
        table.write_text(f"""module attributes {{gems.table_format = {TABLE_FORMAT}}} {{
gems.rule "rule" [{TYPES[variant.result][0]}]
    #gems.shape_class<{contest.rule.shape_class}> -> {contest.strategies[number]}
}}""")
        done = compile_source(source, f"--table={table}", *flags)
    if done.returncode == 0:
        return ""
    error = re.search("error: (?:.*cannot take the strategy .*?>: )?(.*)", done.stderr)
    return error[1] if error else f"gems-compile failed:\n{done.stderr}"


def build(contest: Contest, number: int, target: str) -> bool:
    """Compiles a candidate for each variant, and says whether it is fit."""
    rule, error = contest.rule, ""
    if rule.strategy.op == "svd" and number != PRESENT:
        # A winner also serves the types that have no case, and must hold the widest.
        function = "svd" if rule.most("vectors", 1) else "svdvals"
        widest = Variant(function, rule.types[-1], rule.types[-1])
        if widest not in contest.variants:
            error = run_compiler(contest, number, widest, "--explain")
    names = [contest.module(number, variant) for variant in contest.variants]
    paths = [module_path(contest.folder, name) for name in names]
    for variant, path in zip(contest.variants, paths, strict=True):
        flags = f"--target={target}", "-o", str(path)
        error = error or run_compiler(contest, number, variant, *flags)
    if not error:
        return True
    if number == PRESENT:
        raise Refusal(f"{rule.name}: can't be compiled for its cases: {error}")
    for path in paths:
        path.unlink(missing_ok=True)
    strategy = contest.strategies[number]
    sys.stderr.write(f"{rule.name}: left out {strategy}: {error}\n")
    return False


def write_contests(
    folder: Path, table: Table, planned: list[Contest], target: str, jobs: int
) -> None:
    """Compiles the candidates, and leaves out those that the compiler refuses."""
    start_folder(folder)
    listed = []
    with workers(jobs) as pool:
        builds = [
            {
                number: pool.submit(build, one, number, target)
                for number in one.strategies
            }
            for one in planned
        ]
        for one, built in zip(planned, builds, strict=True):
            fit = {n: str(one.strategies[n]) for n in built if built[n].result()}
            counts = f"{len(fit)} candidates, {len(fit) * len(one.variants)} modules"
            print(f"{one.rule.name}: {counts}", flush=True)
            rows = [case.row for case in one.cases]
            listed.append({"place": one.rule.place, "cases": rows, "strategies": fit})
    finish_folder(
        folder, format=RETUNE_FORMAT, target=target, table=table.text, rules=listed
    )


def read_contests(folders: list[Path]) -> tuple[str, Table, list[Contest]]:
    """The target and the table, which the folders must share, and the contests."""
    contests: dict[Rule, Contest] = {}
    for place, folder in enumerate(folders):
        with open_manifest(folder) as manifest:
            if place == 0:
                target, table = manifest["target"], parse_table(manifest["table"])
            if (manifest["target"], manifest["table"]) != (target, table.text):
                raise Refusal(f"is for another table or target than {folders[0]}")
            if not manifest["rules"]:
                raise Refusal("has no rule to measure")
            for one in manifest["rules"]:
                rule = table.rules[one["place"]]
                if rule in contests:
                    raise Refusal(f"{rule.name} is also in {contests[rule].folder}")
                cases = [parse_case(rule.strategy.op, row) for row in one["cases"]]
                texts = one["strategies"].items()
                strategies = {int(number): parse_strategy(x) for number, x in texts}
                if not cases or strategies[PRESENT] != rule.strategy:
                    raise ValueError(rule.name)
                contests[rule] = Contest(folder, rule, cases, strategies)
    return target, table, list(contests.values())
