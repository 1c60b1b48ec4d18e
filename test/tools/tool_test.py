"""Runs the tools as a user does, in a fresh folder."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BIN = Path(os.environ["GEMS_BIN"]).resolve()
SOURCE = Path(__file__).resolve().parents[2]


class ToolTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *command, status=0, **options):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def contents(self):
        return {p.name: p.is_file() and p.read_bytes() for p in self.folder.iterdir()}

    def assert_refused(self, cause, *command, **options):
        """Status 2, the cause named, and the folder just as it was."""
        before = self.contents()
        self.assertIn(cause, self.call(*command, status=2, **options).stderr)
        self.assertEqual(self.contents(), before)
