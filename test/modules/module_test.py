"""Calls the functions of a compiled module through gems-run."""

import os
import subprocess
from pathlib import Path

import numpy as np
from tool_test import BIN, ToolTest

DEVICE = os.environ["GEMS_DEVICE"]
MODULES = Path(os.environ["GEMS_MODULES"]).resolve()
ON_GPU = DEVICE == "cuda"


def has_device():
    probe = [BIN / "gems-run", "call", "", "f", "-o", "", f"--device={DEVICE}"]
    done = subprocess.run(probe, capture_output=True, text=True)
    return f"device: {DEVICE}" in done.stderr


class ModuleTest(ToolTest):
    module = ""

    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(7)
        self.path = MODULES / f"{self.module}-{DEVICE}.gems"

    def normal(self, *shape, dtype=np.float32):
        x = self.random.standard_normal(shape)
        if np.issubdtype(dtype, np.complexfloating):
            x = x + 1j * self.random.standard_normal(shape)
        return x.astype(dtype)

    def command(self, function, *arguments):
        names = [f"in{number}.npy" for number in range(len(arguments))]
        for name, argument in zip(names, arguments, strict=True):
            np.save(self.folder / name, argument)
        options = ["-o", "out", f"--device={DEVICE}"]
        return [BIN / "gems-run", "call", self.path, function, *names, *options]

    def results(self, function, *arguments):
        for earlier in self.folder.glob("out.*.npy"):
            earlier.unlink()
        self.call(*self.command(function, *arguments))
        count = len(list(self.folder.glob("out.*.npy")))
        return [np.load(self.folder / f"out.{number}.npy") for number in range(count)]

    def expect(self, function, arguments, *results):
        with self.subTest(function, shapes=[x.shape for x in arguments]):
            found = self.results(function, *arguments)
            for one, exact in zip(found, results, strict=True):
                self.assertEqual(one.shape, np.shape(exact))
                np.testing.assert_array_equal(one, exact)

    def refuse(self, function, *arguments, cause="no entry"):
        with self.subTest(function, shapes=[x.shape for x in arguments]):
            self.assert_refused(cause, *self.command(function, *arguments))

    def assert_close(self, found, exact, units, scale=None):
        """Within `units` eps of each exact value, or else of `scale`."""
        self.assertEqual(found.shape, np.shape(exact))
        limits = np.finfo(found.dtype)
        size = np.abs(exact) + limits.tiny if scale is None else scale
        errors = np.abs(found - exact) / size / limits.eps
        self.assertLessEqual(errors.max(initial=0), units)

    def chosen_entry(self, *verb, **arrays):
        """The label of the entry that svd or cumprod takes beside the module."""
        np.save(self.folder / "x.npy", arrays["x"])
        options = [f"--device={DEVICE}", "--module", self.path]
        done = self.call(
            BIN / "gems-run",
            *verb,
            "x.npy",
            *options,
            env={**os.environ, "GEMS_LOG": "1"},
        )
        return done.stderr.split(" -> ")[-1].split()[0]
