"""The package runs on the libgems that it holds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gems


def test_the_library_path_does_not_replace_the_runtime(tmp_path):
    folder = Path(gems.__file__).parent
    (own,) = (one for one in folder.glob("libgems*") if "emulator" not in one.name)
    for name in {own.name, "libgems.so", "libgems.so.0"}:
        shutil.copy(own, tmp_path / name)
    program = "import gems, gems._xla; print(open('/proc/self/maps').read())"
    paths = [str(tmp_path), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(paths)}
    maps = subprocess.check_output([sys.executable, "-c", program], env=environment)
    loaded = {word for word in maps.decode().split() if "libgems" in word}
    assert loaded == {str(own.resolve())}
