"""usage: reuse_object.py SOURCE BUILD COPY COMPILER ARGUMENT...

A compiler launcher for the build of COPY, a changed copy of SOURCE. A new op only adds
declarations to the headers, so a file that is the same in both and holds no generated
definitions takes its object from BUILD.
"""

import os
import shutil
import sys
from pathlib import Path

source, build, copy = map(Path, sys.argv[1:4])
command = sys.argv[4:]
file, output, depfile = (
    Path(command[command.index(flag) + 1]) for flag in ("-c", "-o", "-MF")
)
original = source / file.relative_to(copy)
if (
    not file.is_relative_to(copy / "build")
    and original.exists()
    and (build / output).exists()
    and (text := file.read_text()) == original.read_text()
    and ".cpp.inc" not in text
):
    shutil.copy(build / output, output)
    depfile.write_text(f"{output}: {file}\n")
else:
    os.execvp(command[0], command)
