"""By hand: lit-22 -v test/lit [-Dbuild=FOLDER] [-Dllvm=FOLDER OF FileCheck]"""
# ruff: noqa: F821 (lit defines config and lit_config)

import os
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
source = here.parents[1]
build = Path(lit_config.params.get("build", source / "build")).resolve()
llvm = lit_config.params.get("llvm", "/usr/lib/llvm-22/bin")

config.name = "gems"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), llvm, os.environ["PATH"]]
)
cache = (build / "CMakeCache.txt").read_text()
if "-fsanitize" in cache:
    config.available_features.add("sanitizer")
config.substitutions += [
    ("%{source}", str(source)),
    ("%{build}", str(build)),
    ("%{llvm}", str(Path(llvm).resolve().parent)),
    ("%{inputs}", str(here / "Inputs")),
    ("%{python}", sys.executable),
    # Runs and checks each case of a CSV file on the emulator.
    ("%{check}", "gems-bench --device=cpu --once"),
]
