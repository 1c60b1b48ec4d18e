"""usage: add_op.py SOURCE BUILD WORK PACKAGE

Follows docs/extending.md in a copy of the source. A `diff` block is applied, and a
block whose first line is a comment that names a file is written to that file. PACKAGE
is an installed Python package, whose binding serves the new runtime too. BUILD is that
of SOURCE, and lends the objects that the change leaves as they are.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

MOST_FILES = 10
PARTS = ["cmake", "dialect", "lowering", "passes", "python", "runtime", "tools"]

source, build, work, package = map(Path, sys.argv[1:])
shutil.rmtree(work, ignore_errors=True)
for part in PARTS:
    shutil.copytree(source / part, work / part)
for file in "CMakeLists.txt", "NOTICES.md":
    shutil.copy(source / file, work)


def run(*command, text=None, **environment):
    environment = {**os.environ, **environment}
    subprocess.run(
        command, input=text, text=True, check=True, cwd=work, env=environment
    )


changed = set()
page = (source / "docs/extending.md").read_text()
for language, text in re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page):
    if language == "diff":
        changed.update(re.findall(r"(?m)^\+\+\+ b/(.*)", text))
        # Git must not take the build folder for a part of the repository around it.
        apply = ["git", "apply", "--recount", "--unidiff-zero"]
        for patch in re.split(r"(?m)^(?=--- a/)", text)[1:]:
            run(*apply, text=patch, GIT_CEILING_DIRECTORIES=str(work.parent))
    else:
        name = re.match(r"(?://|#) (\S+)\n", text)[1]
        (work / name).write_text(text)
        changed.update([name] if "/" in name else [])
assert len(changed) <= MOST_FILES, changed

options = ["-DGEMS_BUILD_TESTS=OFF", "-DGEMS_CATALOGUE=cummax_f32"]
# The copy compiles one small module, so it is not worth optimising.
options += ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_FLAGS=-DNDEBUG"]
launcher = [sys.executable, Path(__file__).with_name("reuse_object.py")]
launcher += [source, build, work]
options += [f"-DCMAKE_CXX_COMPILER_LAUNCHER={';'.join(map(str, launcher))}"]
run("cmake", "-S.", "-Bbuild", "-GNinja", *options)
run("cmake", "--build", "build", "--target", "gems", "--parallel", "2")

link = ["-Lbuild/lib", "-lgems", f"-Wl,-rpath,{work}/build/lib"]
run(os.environ["CC"], "try_cummax.c", "-Iruntime/include", *link, "-o", "try_cummax")
run("./try_cummax")

for library in [*package.glob("_core*.so"), *(work / "build/lib").glob("libgems*")]:
    shutil.copy(library, work / "python/gems")
run(sys.executable, "try_cummax.py", PYTHONPATH="python", GEMS_EMULATE="1")
shutil.rmtree(work)
