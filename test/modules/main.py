"""Runs the tests of this folder. The exit status is 77 without the device."""

import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tools"))

from module_test import has_device  # noqa: E402

if not has_device():
    sys.exit(77)
unittest.main(None, argv=["", "discover", "-s", str(HERE), *sys.argv[1:]])
