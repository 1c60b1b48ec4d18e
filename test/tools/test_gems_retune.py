"""gems-tune with --table. No test depends on which candidate the emulator favours."""

import csv
import json
import math
import os
import re
import sys
from pathlib import Path
from unittest import mock

from tool_test import BIN, SOURCE, ToolTest

sys.path.append(str(SOURCE / "tools/gems-tune"))
from cases import Variant, read_cases  # noqa: E402
from compiler import read_table  # noqa: E402
from contests import plan_contests  # noqa: E402
from rebound import Outcome  # noqa: E402
from retune import challengers  # noqa: E402

TUNE = [sys.executable, BIN / "gems-tune"]
ALWAYS, NEVER = "--margin=-inf", "--margin=100"
TABLES = SOURCE / "passes/tables"

THREAD = "#gems.register_jacobi<scope=thread, warps = 1>"
ROW = "#gems.row_scan<items = 1, width = 1, warps = 1>"
TABLE = f"""// gems.rule "small" -> #gems.bidiagonal<> in a comment on Vᴴ
module attributes {{gems.table_format = 1}} {{
gems.rule "small" [f64] #gems.shape_class<rows = 3, columns = 3>
    -> #gems.register_jacobi<scope = thread>
gems.rule "small" [f32] #gems.shape_class<rows = 3, columns = 3> -> {THREAD} // Kept.
gems.rule "wide" [f32, complex<f64>] #gems.shape_class<rows to 16, columns to 16>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 2>

gems.rule "small" for ["gems.cumprod"] [f32, i64]
    #gems.shape_class<unit_stride = 1, length to 2>
    on #gems.target<architecture = 90, f64 = fast> -> // Also here.
    {ROW} {{note = "-> #kept"}}
gems.rule "small" for ["gems.cumprod_split"] [i64] #gems.shape_class<>
    -> #gems.tile_scan<>
}}
"""
BOUNDED = """module attributes {gems.table_format = 1} {
// gems.rule "short" [f32] #gems.shape_class<>
gems.rule "short" [f32] #gems.shape_class<rows to 4, columns to 2>
    -> #gems.register_jacobi<scope = thread>
gems.rule "long" for ["gems.svd"] [f32] #gems.shape_class<rows to 16, columns to 2>
    -> #gems.register_jacobi<scope = thread>
}
"""
SVD_CASES = "rule,batch,m,n,dtype,job\nsmall,5,3,3,f32,values\n"
CUMPROD_CASES = "rule,shape,dim,dtype,also\nsmall,9x1,1,i32,\n"


class Retune(ToolTest):
    def setUp(self):
        super().setUp()
        (self.folder / "in.mlir").write_text(TABLE)
        path = os.pathsep.join([str(BIN), os.environ["PATH"]])
        self.enterContext(mock.patch.dict(os.environ, PATH=path))

    def compiling(self, op, cases, *flags):
        (self.folder / "cases.csv").write_text(cases)
        files = ["--cases=cases.csv", "--table=in.mlir", "-o", op]
        return [*TUNE, "compile", op, *files, "--target=cpu", *flags]

    def compile(self, op, cases, *flags):
        self.printed = self.call(*self.compiling(op, cases, *flags))
        manifest = json.loads((self.folder / op / "gems-tune.json").read_text())
        (rule,) = manifest["rules"]
        return list(rule["strategies"].values())

    def measuring(self, *words):
        return [*TUNE, "measure", *words, "-o", "out.mlir", "--seconds=0"]

    def measure(self, *words, status=0):
        self.printed = self.call(*self.measuring(*words), status=status)
        return (self.folder / "out.mlir").read_text()

    def test_only_the_winning_strategies_change(self):
        more = "small,2,3,3,f32,thin\nsmall,9,3,3,f32,thin\nwide,1,9,9,f32,thin\n"
        tried = self.compile("svd", SVD_CASES + more, "--rule=small")
        self.assertEqual(self.printed.stdout, "small [f32]: 3 candidates, 6 modules\n")
        tried += self.compile("cumprod", CUMPROD_CASES)
        self.assertEqual(self.measure("svd", "cumprod", NEVER), TABLE)

        table = self.measure("svd", "cumprod", ALWAYS)
        timed = re.findall(r"(?m)^[ .0-9]+(#.*>)(.*)", self.printed.stdout)
        self.assertCountEqual([text for text, _ in timed], tried)
        new = [text for text, is_present in timed if not is_present]
        expected = TABLE.replace(THREAD, new[0]).replace(ROW, new[2])
        self.assertEqual(table, expected)
        self.call(BIN / "gems-opt", "out.mlir")

        self.assert_refused("is also in svd", *self.measuring("svd", "svd"))
        manifest = self.folder / "cumprod/gems-tune.json"
        text = manifest.read_text()
        for cause, changed in [
            ("another table", text.replace("Kept", "Changed")),
            ("is damaged", text.replace('"place": 3', '"place": 9')),
            ("malformed candidate", text.replace("warps = 2>", "warps = 2> }")),
            ("measured together", text.replace('"format": 4', '"format": 1')),
        ]:
            manifest.write_text(changed)
            self.assert_refused(cause, *self.measuring("svd", "cumprod"))

    def test_a_winner_beats_the_margin_and_loses_no_case(self):
        times = {
            0: {0: 10, 1: 100},
            1: {0: 9.9, 1: 99},  # within the margin
            2: {0: 5, 1: 103},  # slower on one case
            3: {0: 1},  # refuses one
            4: {0: 9, 1: 101},
            5: {0: 9, 1: 90},
        }
        self.assertEqual(challengers(times, 0.02), [5, 4])

    def test_an_inaccurate_or_failing_candidate_never_wins(self):
        tried = self.compile("svd", SVD_CASES)
        name = "tune_1_1_svdvals_f32"
        hasty = (SOURCE / "test/tools/one_sweep.mlir").read_text()
        (self.folder / "hasty.mlir").write_text(hasty.replace("NAME", name))
        module = f"svd/{name}.gems"
        self.call(BIN / "gems-compile", "hasty.mlir", "--target=cpu", "-o", module)
        (self.folder / "svd/tune_1_2_svdvals_f32.gems").write_text("")
        self.assertEqual(self.measure("svd", ALWAYS, status=1), TABLE)
        for strategy in tried[1:]:
            self.assertIn(f"WRONG on 5x3x3 f32 values: {strategy}", self.printed.stderr)

        (self.folder / "svd/tune_1_0_svdvals_f32.gems").write_text("")
        self.assert_refused("not a gems module", *self.measuring("svd"))

    def test_listed_strategies_are_tried_and_must_accept_the_cases(self):
        short = "#gems.row_scan<items = 1, width = 1>"
        tiles = "#gems.tile_scan<warps = 1>"
        (self.folder / "in.mlir").write_text(TABLE.replace("items = 1", "items = 2"))
        cases = f'{CUMPROD_CASES}small,9x2,1,i32,"{short}; {tiles}"\n'
        self.assertEqual(self.compile("cumprod", cases)[1:3], [short, tiles])
        self.assertNotIn(short, self.measure("cumprod", ALWAYS))
        self.assertIn(f"refuses  {short}", self.printed.stdout)

    def test_a_candidate_must_hold_the_types_that_have_no_case(self):
        greedy = "#gems.register_jacobi<scope = lanes, columns = 4, row_lanes = 1>"
        cases = f'rule,batch,m,n,dtype,job,also\nwide,1,4,4,f32,values,"{greedy}"\n'
        spelt = greedy.replace(", row_lanes = 1", "")
        self.assertNotIn(spelt, self.compile("svd", cases))
        self.assertIn(f"{spelt}: a thread needs", self.printed.stderr)

    def test_bad_requests_are_refused_before_anything_is_compiled(self):
        for cause, op, cases, *flags in [
            ("no svd rule 'tiny'", "svd", SVD_CASES.replace("small", "tiny")),
            (
                "no cumprod rule 'wide'",
                "cumprod",
                CUMPROD_CASES.replace("small", "wide"),
            ),
            ("'small' lacks the type c64", "svd", SVD_CASES.replace("f32", "c64")),
            ("names no rule", "svd", SVD_CASES.replace("rule", "regime")),
            ("no case stands for a rule 'wide'", "svd", SVD_CASES, "--rule=wide"),
            ("only for svd", "cumprod", CUMPROD_CASES, "--bounds"),
            ("also: 'fast' is no strategy", "cumprod", CUMPROD_CASES[:-1] + "fast"),
            ("for cumprod", "cumprod", CUMPROD_CASES[:-1] + "#gems.bidiagonal<>"),
            ("power of two", "cumprod", CUMPROD_CASES[:-1] + "#gems.row_scan<warps=3>"),
        ]:
            self.assert_refused(cause, *self.compiling(op, cases, *flags))
        command = self.compiling("svd", SVD_CASES, "--rule=small")
        (self.folder / "in.mlir").write_text(TABLE.replace(THREAD, "#alias"))
        self.assert_refused("in.mlir:5:", *command)
        command.remove("--table=in.mlir")
        self.assert_refused("--rule needs --table", *command)

    def test_drawn_shapes_are_those_that_the_rule_serves(self):
        (self.folder / "in.mlir").write_text(BOUNDED)
        cases = "rule,batch,m,n,dtype,job\nlong,9,12,2,f32,values\n"

        def draw(*flags):
            self.compile("svd", cases, "--draw=5", *flags)
            manifest = json.loads((self.folder / "svd/gems-tune.json").read_text())
            return manifest["rules"][0]["cases"][1:]

        drawn = draw()
        self.assertEqual(len({tuple(row.values()) for row in drawn}), 5)
        for row in drawn:
            columns, rows = sorted([int(row["m"]), int(row["n"])])
            self.assertTrue(columns <= 2 and 4 < rows <= 16, row)
        self.assertEqual(draw(), drawn)
        self.assertNotEqual(draw("--seed=2"), drawn)
        self.measure("svd", NEVER)
        self.assertIn("case 6: ", self.printed.stdout)

    def test_a_bound_moves_and_nothing_else(self):
        (self.folder / "in.mlir").write_text(BOUNDED)
        cases = "rule,batch,m,n,dtype,job\nshort,9,4,2,f32,values\n"
        printed = self.call(*self.compiling("svd", cases, "--bounds", "--draw=2"))
        # No other rule takes three columns, so that move passes nothing on.
        self.assertEqual(
            re.findall(r": (\w+ to \d+) in", printed.stdout),
            ["columns to 1", "rows to 2", "rows to 8"],
        )
        manifest = self.folder / "svd/gems-tune.json"
        for row in json.loads(manifest.read_text())["moves"][2]["passed"]:
            self.assertIn(max(int(row["m"]), int(row["n"])), range(5, 9))
        self.assertEqual(self.measure("svd", NEVER), BOUNDED)

        classes = ["columns to 1, rows to 4", "columns to 2, rows to 2"]
        classes += ["columns to 2, rows to 8"]
        wanted = [BOUNDED.replace("rows to 4, columns to 2", new) for new in classes]
        self.assertIn(self.measure("svd", ALWAYS), wanted)
        self.assertIn("1 of 3 moves were made", self.printed.stdout)
        self.call(BIN / "gems-opt", "out.mlir")

        self.assert_refused("measured together", *self.measuring("svd", "svd"))
        manifest.write_text(manifest.read_text().replace('"rows",', '"columns",'))
        self.assert_refused("malformed move", *self.measuring("svd"))

    def test_a_move_gains_on_what_it_passes_and_loses_nothing(self):
        def wins(passed, kept):
            return Outcome(mock.Mock(), passed, kept).wins(0.02)

        self.assertTrue(wins([(10, 5), (10, 11)], [(10, 10.1)]))
        self.assertTrue(wins([(10, 5), (math.inf, math.inf)], []))
        self.assertFalse(wins([(10, 9.9)], []))
        self.assertFalse(wins([(10, 5)], [(10, 11)]))
        self.assertFalse(wins([(10, 1), (10, math.inf)], []))
        self.assertFalse(wins([(10, 5)], [(10, math.inf)]))

    def test_each_built_in_rule_has_a_case_and_well_formed_neighbours(self):
        table, contests = read_table(TABLES / "h100.mlir"), []
        for op in ("svd", "cumprod"):
            cases = read_cases(op, TABLES / f"h100-{op}.csv")
            contests += plan_contests(table, cases, [], Path())
            with (SOURCE / f"tools/gems-bench/cases/{op}.csv").open() as file:
                for row in csv.DictReader(file):
                    known = {(k, row[k]) for k in row.keys() & cases[0].row.keys()}
                    self.assertTrue(any(known <= c.row.items() for c in cases), row)
            cases = read_cases(op, TABLES / f"slow-f64-{op}.csv")
            contests += plan_contests(table, cases, [], Path())
        tuned = {contest.rule for contest in contests}
        # On an H100 it serves only empty matrices. The tuner times no other ops.
        self.assertEqual(
            [
                rule.label
                for rule in table.rules
                if rule not in tuned and {"gems.svd", "gems.cumprod"} & set(rule.ops)
            ],
            ["streamed"],
        )
        rules = ""
        for contest in contests:
            self.assertGreater(len(contest.strategies), 1, contest.rule.name)
            for strategy in contest.strategies.values():
                rules += f'gems.rule "r" [f32] #gems.shape_class<> -> {strategy}\n'
        self.call(BIN / "gems-opt", input=rules)

    def test_a_rule_is_compiled_for_its_target(self):
        self.compile("cumprod", CUMPROD_CASES)
        module = (self.folder / "cumprod/tune_3_0_cumprod_i32.gems").read_bytes()
        self.assertIn(b"#gems.target<architecture = 90, f64 = fast>", module)

    def test_an_alias_gives_way_to_the_winner(self):
        text = f"#own = {THREAD}\n" + TABLE.replace(THREAD, "#own")
        (self.folder / "in.mlir").write_bytes(text.replace("\n", "\r\n").encode())
        table = read_table(self.folder / "in.mlir")
        rule = table.rules[1]
        self.assertEqual(rule.strategy, "#gems.register_jacobi<scope = thread>")
        expected = table.text.replace("-> #own //", "-> NEW //")
        self.assertEqual(table.replace({rule: "NEW"}), expected)

    def test_the_tables_of_an_earlier_version_are_retuned(self):
        frozen = SOURCE / "test/lit/frozen/Inputs"
        for name in ("gradient-1.mlir", "h100-1.mlir"):
            table = read_table(frozen / name)
            spelt = re.findall(r"-> (#.*)", table.text)
            self.assertEqual([table.text[slice(*r.span)] for r in table.rules], spelt)
            self.assertTrue(all(rule.neighbours for rule in table.rules))
        (self.folder / "in.mlir").write_text(table.text)
        tried = self.compile(
            "svd", "rule,batch,m,n,dtype,job\nthread2,5,2,2,f32,values"
        )
        old = tried[0]
        wanted = [table.text.replace(old, new) for new in tried[1:]]
        self.assertIn(self.measure("svd", ALWAYS), wanted)

    def test_a_candidate_is_the_kernel_that_the_catalogue_gets(self):
        for variant in [
            Variant("svd", "f32", "f32"),
            Variant("svdvals", "f32", "f32"),
            Variant("cumprod", "f32", "f32"),
        ]:
            function = variant.function
            template = (SOURCE / f"runtime/catalogue/{function}.mlir.in").read_text()
            template = template.replace("@symbol@", f"@f_as_{function}")
            template = template.replace("@op_attributes@", "")
            sources = (
                re.sub("@(type|real|result)@", "f32", template),
                variant.source("f"),
            )
            passes = "--gems-classify", "--gems-offer"
            printed = [self.call(BIN / "gems-opt", *passes, input=x) for x in sources]
            self.assertEqual(printed[0].stdout, printed[1].stdout)
            self.assertIn(f'gems.name = "{function}"', printed[0].stdout)
