import csv
import importlib.util
import sys
import unittest

from tool_test import BIN, SOURCE, ToolTest

BENCH = BIN / "gems-bench"
OPTIONS = ["--cases=cases.csv", "--csv=out.csv", "--device=cpu", "--seconds=0"]
REPORT = [sys.executable, SOURCE / "tools/gems-bench/report.py"]

SVD_CASES = """\
note,dtype,n,m,batch,regime,job,input,layout
"ignored, with ""quotes"" in it",f32,3,3,50,tiny,thin,,
,f64,5,7,3,small,full,half-rank,column-major
,c64,9,4,3,small,values,geometric,padded
,bf16,6,6,2,small,thin,ones,row-major
"""
CUMPROD_CASES = """\
regime,shape,dim,dtype,layout,form
a,1000,0,f32,,
a,9x33,1,i32,transposed,exclusive
b,9x33,0,bf16,sliced,reverse
b,4x50x3,-2,f64,misaligned,in-place
b,40x8,1,bool,contiguous,inclusive
"""


class Bench(ToolTest):
    def bench(self, op, cases, *flags):
        (self.folder / "cases.csv").write_text(cases)
        self.printed = self.call(BENCH, op, *OPTIONS, *flags).stdout
        with open(self.folder / "out.csv", newline="") as file:
            return list(csv.DictReader(file))

    def test_every_case_is_timed_and_checked(self):
        for op, cases in ("svd", SVD_CASES), ("cumprod", CUMPROD_CASES):
            rows = self.bench(op, cases)
            for case, row in zip(csv.DictReader(cases.splitlines()), rows, strict=True):
                case.pop("note", None)
                self.assertEqual({column: row[column] for column in case}, case)
                self.assertEqual((row["correct"], row["peer"]), ("1", ""))
                self.assertGreater(float(row["gems_us"]), 0)
                self.assertGreater(float(row["copy_us"]), 0)
                self.assertIn(row["entry"], self.printed)
            self.assertGreater(float(rows[0]["gems_error"]), 0)

    def test_the_other_scans_skip_the_cases_that_they_lack(self):
        for op, flags, start in [
            ("cumprod", ["--backward"], "gradient_f32_"),
            ("linear-recurrence", [], "recurrence_f32_"),
            ("linear-recurrence", ["--backward"], "recurrence_f32_backward_"),
        ]:
            rows = self.bench(op, CUMPROD_CASES, *flags)
            found = [(row["dtype"], row["correct"]) for row in rows]
            self.assertEqual(found, [("f32", "1"), ("bf16", "1")])
            self.assertTrue(rows[0]["entry"].startswith(start), rows[0])
            self.assertGreater(float(rows[0]["gems_error"]), 0)
            self.assertEqual(self.printed.count("skipped"), 3)
        self.assert_refused("no backward pass", BENCH, "svd", "--backward", *OPTIONS)

    def test_segments_in_both_passes(self):
        cases = "shape,dim,dtype,segment,offsets\n5000,0,f32,7,i32\n2x900,1,f64,50,\n"
        for flags, start in ([], "segments_f32_i32"), (["--backward"], "segment_grad"):
            rows = self.bench("cumprod", cases, *flags)
            found = [(row["segment"], row["correct"]) for row in rows]
            self.assertEqual(found, [("7", "1"), ("50", "1")])
            self.assertTrue(rows[0]["entry"].startswith(start), rows[0])

    def test_each_window_of_a_batch_is_held_against_its_own_values(self):
        cases = "batch,m,n,dtype,job\n" + "".join(
            f"{batch},4096,2,f32,values\n" for batch in (4, 5, 7, 13)
        )
        rows = self.bench("svd", cases, "--once", "--peers=gesvda,gesvdjBatched")
        self.assertEqual([row["correct"] for row in rows], ["1"] * 4)

    def test_a_batch_longer_than_its_distinct_matrices(self):
        cases = "batch,m,n,dtype,job\n70,32768,1,f32,values\n"
        (row,) = self.bench("svd", cases, "--once")
        self.assertEqual((row["correct"], row["gems_us"]), ("1", ""))

    def test_files_as_people_and_spreadsheets_write_them(self):
        clean = "batch,m,n,dtype,job,note\n2,4,3,f32,values,x\n1,2,2,f64,full,y\n"
        for name, cases in {
            "capitals": clean.replace("job", "Job").replace("batch", "BATCH"),
            "spaces": clean.replace(",", " , "),
            "no-break space": clean.replace("job", "job\xa0"),
            "semicolons": clean.replace(",", ";").replace("x", "1,5"),
            "tabs": clean.replace(",", "\t"),
            "quoted": clean.replace("job", ' "job" ').replace("x", '"a; ""b"", c"'),
            "inch marks": clean.replace("x", 'a 3" disk').replace(",y", ',5"'),
            "quoted word": clean.replace("x", '"big" one'),
            "two lines": clean.replace("x", '"one,\ntwo"'),
            "Windows": "\ufeff" + clean.replace("\n", "\r\n"),
            "empty rows": "\n" + clean.replace("\n", "\n,,,,,\n \n"),
            "empty columns": clean.replace("\n", ",,\n").rstrip(),
        }.items():
            with self.subTest(name):
                rows = self.bench("svd", cases, "--once")
                found = [(row["batch"], row["m"], row["job"]) for row in rows]
                self.assertEqual(found, [("2", "4", "values"), ("1", "2", "full")])

    def test_ambiguous_files_are_refused(self):
        head, row = "batch,m,n,dtype,note\n", "2,4,3,f32,"
        for cause, cases in [
            ("line 2: a quote", f'{head}{row}"big\n{row}small\n'),
            ("line 2: a quote", f'{head}{row}"big\n{row}3"\n'),
            ("line 3: a quote", f'{head}{row}\r\n{row}"big\r\n{row}"small"'),
            ("line 2: a quote", f'{head}{row}"'),
            ("line 2: there are 6 cells", f"{head}{row}big,values\n"),
            ("line 2: there are 5 cells", f"My cases\n{head}{row}\n"),
            ("two columns are named 'm'", f"M,{head}3,{row}\n"),
            ("first line names 'batch|m|n", (head + row).replace(",", "|")),
            ("UTF-16", (head + row).encode("utf-16-le").decode()),
        ]:
            with self.subTest(cause):
                (self.folder / "cases.csv").write_text(cases)
                self.assert_refused(cause, BENCH, "svd", *OPTIONS)

    def test_filters(self):
        rows = self.bench("cumprod", CUMPROD_CASES, "--regime=b", "--match=9x33")
        self.assertEqual([row["dtype"] for row in rows], ["bf16"])

    def test_all_entries_start_with_the_default_and_can_be_forced(self):
        (default,) = self.bench("svd", SVD_CASES, "--regime=tiny")
        rows = self.bench("svd", SVD_CASES, "--regime=tiny", "--all-entries")
        entries = [row["entry"] for row in rows]
        self.assertEqual(entries[0], default["entry"])
        self.assertGreater(len(set(entries)), 1)
        (forced,) = self.bench(
            "svd", SVD_CASES, "--regime=tiny", "--entry", entries[-1]
        )
        self.assertEqual(forced["entry"], entries[-1])

    def test_an_unsupported_case_is_reported_and_skipped(self):
        rows = self.bench("svd", SVD_CASES + ",f32,9000000,9000000,1,large,thin,,\n")
        self.assertEqual(len(rows), 4)
        self.assertRegex(self.printed, "1x9000000x9000000 f32 thin +skipped")

    def test_bad_cases_are_refused_before_any_runs(self):
        (self.folder / "out.csv").write_text("earlier")
        for cause, op, cases, flags in [
            ("column names", "svd", "", []),
            ("case 1: the column 'batch'", "svd", CUMPROD_CASES, []),
            ("case 5: m: '0'", "svd", SVD_CASES + ",f32,3,0,1,,thin", []),
            ("job: 'thick'", "svd", SVD_CASES + ",f32,3,3,1,,thick", []),
            ("floating-point", "svd", SVD_CASES + ",i32,3,3,1,,thin", []),
            ("shape: ''", "cumprod", CUMPROD_CASES + "a,3x,0,f32", []),
            ("dim: 1", "cumprod", CUMPROD_CASES + "a,3,1,f32", []),
            ("no regime 'huge'", "svd", SVD_CASES, ["--regime=huge"]),
            ("no peer 'gesdd'", "svd", SVD_CASES, ["--peers=gesvda,gesdd"]),
            ("has DeviceScan", "cumprod", CUMPROD_CASES, ["--peers=gesvda"]),
            ("--no-peers", "svd", SVD_CASES, ["--peers=gesvda", "--no-peers"]),
            ("no case", "svd", SVD_CASES, ["--match=17x17"]),
        ]:
            with self.subTest(cause):
                (self.folder / "cases.csv").write_text(cases)
                self.assert_refused(cause, BENCH, op, *OPTIONS, *flags)
        same = ["--cases=cases.csv", "--csv=./cases.csv"]
        self.assert_refused("overwrite", BENCH, "svd", *same)

    def test_the_case_lists_are_well_formed(self):
        for path in (SOURCE / "tools/gems-bench/cases").glob("*.csv"):
            is_call = path.read_text().startswith("function,")
            op = "call" if is_call else "svd" if "svd" in path.stem else "cumprod"
            self.assert_refused("no case is", BENCH, op, "--cases", path, "--match=?")

    def test_results_make_a_table(self):
        self.bench("cumprod", CUMPROD_CASES)
        lines = self.call(*REPORT, "out.csv").stdout.splitlines()
        self.assertEqual(lines[0], "| Case | gems | × copy |")
        self.assertIn("| 9×33 dim 1 i32 transposed exclusive |", lines[3])


class Report(ToolTest):
    def setUp(self):
        super().setUp()
        (self.folder / "in.csv").write_text(
            "batch,m,n,dtype,job,gems_us,correct,gems_error,peer_us,scaled,"
            "gesvdj_us,gesvdj_error,target_us\n"
            "64,8,8,f32,thin,20,1,0.25,1000,gesvdj,1000,3,22\n"
            "64,9,9,f32,thin,45,0,inf,,,,,40\n"
        )

    def test_table_shows_peers_misses_and_wrong_results(self):
        printed = self.call(*REPORT, "in.csv", "--targets=in.csv").stdout
        self.assertEqual(
            printed.splitlines()[2:],
            [
                "| 64 × 8×8 f32 thin | 20.0 (0.25) | 22 | 50.0× | ~1000 (3.00) |",
                "| 64 × 9×9 f32 thin | 45.0 (inf) **wrong** | 40, **missed** |  |  |",
            ],
        )

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_chart(self):
        self.call(*REPORT, "in.csv", "--chart=chart.svg")
        self.assertIn("64 × 9×9 f32 thin", (self.folder / "chart.svg").read_text())

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_plot(self):
        printed = self.call(*REPORT, "in.csv", "--plot=sweep.svg").stdout
        self.assertIn("2.25×, from 8 to 9", printed)
        self.assertIn("gesvdj (scaled", (self.folder / "sweep.svg").read_text())
        printed = self.call(*REPORT, "in.csv", "--steps=steps.svg").stdout
        self.assertIn("2.25×, from 8 to 9", printed)
        self.call(*REPORT, "in.csv", "--leads=leads.svg")
        self.assertIn("speed-up", (self.folder / "leads.svg").read_text())
