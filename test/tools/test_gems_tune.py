"""The emulator's times say nothing, so no test depends on which candidate wins."""

import csv
import json
import os
import re
import shutil
import sys
from unittest import mock

from tool_test import BIN, SOURCE, ToolTest

TUNE = [sys.executable, BIN / "gems-tune"]
COMPILE = ["--cases=cases.csv", "-o", "my folder", "--target=cpu"]
MEASURE = ["measure", "my folder", "-o", "table.mlir", "--seconds=0"]
ALWAYS, NEVER = "--margin=-inf", "--margin=100"

SVD_CASES = "batch,m,n,dtype,job\n5,3,3,f32,values\n"
CUMPROD_CASES = "shape,dim,dtype,shape_class\n20x3,0,f32,length from 17 to 24\n"

SVD = """
func.func @mine(%a: memref<?x3x3xf32>, %s: memref<?x3xf32>, %info: memref<?xi32>) {
  gems.svd ins(%a : memref<?x3x3xf32>) outs(%s, %info : memref<?x3xf32>, memref<?xi32>)
  return
}"""
CUMPROD = """
func.func @mine(%x: memref<20x?xf32>, %y: memref<20x?xf32>) {
  gems.cumprod ins(%x : memref<20x?xf32>) outs(%y : memref<20x?xf32>) dim(0)
  return
}"""


class Tune(ToolTest):
    def compile(self, op, cases):
        (self.folder / "cases.csv").write_text(cases)
        self.call(*TUNE, "compile", op, *COMPILE)
        self.manifest = self.folder / "my folder/gems-tune.json"
        (search,) = json.loads(self.manifest.read_text())["searches"]
        return search["strategies"]

    def measure(self, *flags, **options):
        self.printed = self.call(*TUNE, *MEASURE, *flags, **options).stderr
        return (self.folder / "table.mlir").read_text()

    def entry_under_the_table(self, op, source):
        """Of the case, with `source` compiled under the table and loaded."""
        (self.folder / "mine.mlir").write_text(source)
        flags = ["--table=table.mlir", "--target=cpu", "-o", "mine.gems"]
        self.call(BIN / "gems-compile", "mine.mlir", *flags)
        flags = ["--cases=cases.csv", "--csv=out.csv", "--module=mine.gems"]
        self.call(BIN / "gems-bench", op, "--device=cpu", "--once", *flags)
        (row,) = csv.DictReader((self.folder / "out.csv").read_text().splitlines())
        return row["entry"]

    def test_the_fastest_candidate_becomes_a_rule_that_selection_reads(self):
        for op, cases, source, label in [
            ("svd", SVD_CASES, SVD, "svdvals_5x3x3_f32_values"),
            ("cumprod", CUMPROD_CASES, CUMPROD, "cumprod_20x3_dim_0_f32"),
        ]:
            strategies = self.compile(op, cases)
            table = self.measure(ALWAYS)
            timed = re.findall(r"([0-9.]+) us  (#.*)", table)
            self.assertGreater(len(timed), 2)
            self.assertCountEqual([text for _, text in timed], strategies.values())
            self.assertEqual(timed, sorted(timed, key=lambda pair: float(pair[0])))
            self.assertEqual(re.findall("-> (.*)", table), [timed[0][1]])
            self.assertIn("us  built-in ", table)
            self.assertEqual(self.entry_under_the_table(op, source), f"mine_as_{label}")
        self.assertIn("#gems.shape_class<length from 17 to 24>", table)

        # Without a winner, the built-in rules serve.
        self.assertNotIn("gems.rule", self.measure(NEVER))
        self.assertNotIn("20x3", self.entry_under_the_table("cumprod", CUMPROD))

    def test_a_rule_covers_the_sizes_around_its_case(self):
        strategies = self.compile("cumprod", "shape,dim,dtype\n50x6,-1,i32\n")
        table = self.measure(ALWAYS)
        self.assertEqual(table.count("us  #"), len(strategies))
        bounds = "length = 6, unit_stride = 1, bytes from 1201 to 4800"
        self.assertIn(f"[i64] #gems.shape_class<{bounds}>", table)

    def test_candidates_that_do_not_accept_the_case_are_named(self):
        strategies = self.compile("cumprod", CUMPROD_CASES.replace("20x3", "30x3"))
        self.assertNotIn("gems.rule", self.measure(ALWAYS))
        self.assertEqual(self.printed.count("does not accept"), len(strategies))

    def test_the_benchmark_cases_have_well_formed_candidates(self):
        sys.path.append(str(SOURCE / "tools/gems-tune"))
        from cases import read_cases
        from compiler import propose

        self.enterContext(mock.patch.dict(os.environ, PATH=str(BIN)))
        rules = ""
        for op in ("svd", "cumprod"):
            cases = read_cases(op, SOURCE / f"tools/gems-bench/cases/{op}.csv")
            for case, proposals in zip(cases, propose(cases), strict=True):
                self.assertTrue(proposals, case.name)
                head = f'gems.rule "r" [f32] #gems.shape_class<{case.shape_class}>'
                rules += "".join(f"{head} -> {one}\n" for one in proposals)
        self.call(BIN / "gems-opt", input=rules)

    def test_strategies_of_several_kernels_are_measured_too(self):
        strategies = self.compile("svd", "batch,m,n,dtype,job\n1,1000,9,c128,values\n")
        table = self.measure(NEVER)
        self.assertIn("us  #gems.narrow<inner = #gems.", table)
        for strategy in strategies.values():
            is_declined = f"{strategy} does not accept" in self.printed
            self.assertNotEqual(f"us  {strategy}\n" in table, is_declined, strategy)

    def test_an_inaccurate_candidate_is_named_and_gets_no_time(self):
        name, strategy = next(iter(self.compile("svd", SVD_CASES).items()))
        hasty = (SOURCE / "test/tools/one_sweep.mlir").read_text()
        (self.folder / "hasty.mlir").write_text(hasty.replace("NAME", name))
        module = f"my folder/{name}.gems"
        self.call(BIN / "gems-compile", "hasty.mlir", "--target=cpu", "-o", module)
        table = self.measure(ALWAYS, status=1)
        self.assertEqual(self.printed, f"5x3x3 f32 values: WRONG: {strategy}\n")
        self.assertNotIn(strategy, table)
        self.assertIn("gems.rule", table)

    def test_measuring_needs_no_compiler_and_refuses_a_bad_folder(self):
        name = next(iter(self.compile("cumprod", CUMPROD_CASES)))
        elsewhere = self.folder / "bin"
        elsewhere.mkdir()
        shutil.copy(BIN / "gems-tune", elsewhere)
        alone = [sys.executable, elsewhere / "gems-tune", *MEASURE]
        bare = {"env": {**os.environ, "PATH": ""}}
        self.assert_refused("gems-bench is neither beside", *alone, **bare)
        (elsewhere / "gems-bench").symlink_to(BIN / "gems-bench")
        self.call(*alone, **bare)

        # Each refusal leaves that table as it is.
        self.assert_refused("is no folder", *TUNE, *MEASURE, "-o", "missing/table")
        self.assert_refused("--margin", *TUNE, *MEASURE, "--margin=nan")
        (self.folder / f"my folder/{name}.gems").write_text("")
        self.assert_refused("not a gems module", *TUNE, *MEASURE)
        text = self.manifest.read_text()
        for cause, changed in [
            ("has format 2, not 1 or 4", text.replace('"format": 1', '"format": 2')),
            ("malformed candidate", text.replace(name, "../other")),
            ("is damaged", text[:-9]),
        ]:
            self.manifest.write_text(changed)
            self.assert_refused(cause, *TUNE, *MEASURE)
        self.manifest.unlink()
        self.assert_refused("gems-tune.json", *TUNE, *MEASURE)

    def test_bad_cases_are_refused_before_any_is_compiled(self):
        for cause, op, cases in [
            ("has no case", "svd", ""),
            ("cases.csv:3: m: '0'", "svd", SVD_CASES + "1,0,3,f32,thin\n"),
            ("dtype: 'i32' is not one of", "svd", SVD_CASES.replace("f32", "i32")),
            ("more cells", "svd", SVD_CASES + "1,3,3,f32,thin,x\n"),
            ("dim: '2'", "cumprod", CUMPROD_CASES.replace(",0,", ",2,")),
            (
                "cases.csv:2: shape",
                "cumprod",
                f"shape,dim,dtype\n{2**40}x{2**40},0,f32",
            ),
            ("no list of bounds", "cumprod", CUMPROD_CASES.replace("24", "24>}")),
        ]:
            (self.folder / "cases.csv").write_text(cases)
            self.assert_refused(cause, *TUNE, "compile", op, *COMPILE)

    def test_a_strategy_that_cannot_hold_the_class_is_left_out(self):
        cases = "batch,m,n,dtype,job,shape_class\n5,3,3,f32,values,rows to 16\n"
        strategies = self.compile("svd", cases).values()
        self.assertEqual([text for text in strategies if "thread" in text], [])
        self.assertGreater(len(strategies), 0)
