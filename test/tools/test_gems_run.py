import io
import os
import resource
import signal

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from tool_test import BIN, ToolTest

RUN = BIN / "gems-run"
TABLE = np.arange(1, 7, dtype="f4").reshape(2, 3)
CUMPROD = [RUN, "cumprod", "in.npy", "-o", "out.npy", "--device=cpu"]
SVD = [RUN, "svd", "in.npy", "-o", "out", "--device=cpu"]


def encoded(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def archived(*arrays):
    stream = io.BytesIO()
    np.savez(stream, *arrays)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def random(shape, dtype="f4"):
    parts = np.random.default_rng(1).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if dtype[0] == "c" else parts[0]).astype(dtype)


class RunTest(ToolTest):
    def give(self, content):
        data = content if isinstance(content, bytes) else encoded(content)
        (self.folder / "in.npy").write_bytes(data)

    def cumprod(self, content, *flags):
        self.give(content)
        self.call(*CUMPROD, *flags)
        return np.load(self.folder / "out.npy")

    def factors(self):
        return [np.load(self.folder / f"out.{part}.npy") for part in ("u", "s", "vh")]


class Factors(RunTest):
    POLAR = (RUN, "polar", "in.npy", "-o", "out", "--device=cpu")
    ROTATION = (RUN, "nearest-rotation", "in.npy", "-o", "out.npy", "--device=cpu")

    def test_polar(self):
        a = random((2, 3, 5), "f2")
        self.give(a)
        self.call(*self.POLAR, "--widen")
        u, h = (np.load(self.folder / f"out.{part}.npy") for part in "uh")
        self.assertEqual((u.dtype, h.shape), (np.float32, (2, 5, 5)))
        assert_allclose(u @ h, a, atol=1e-5)

    def test_nearest_rotation(self):
        self.give(np.diag([3.0, 2, -1]))
        self.call(*self.ROTATION)
        assert_allclose(np.load(self.folder / "out.npy"), np.eye(3), atol=1e-15)

    def test_leading_triplets(self):
        a = random((5, 4), "f2")
        self.give(a)
        self.call(*SVD, "--rank=2", "--widen")
        u, s, vh = self.factors()
        assert_allclose(s, np.linalg.svd(a.astype("f8"))[1][:2], rtol=1e-5)
        assert_allclose(a @ vh.T, u * s, atol=1e-5)

    def test_leading_triplets_within_a_tolerance(self):
        a = random((520, 512), "f4") / np.arange(1, 513, dtype="f4")
        self.give(a)
        self.call(*SVD, "--rank=4", "--lowrank-tolerance=0.01")
        exact = np.linalg.svd(a.astype("f8"), compute_uv=False)
        assert_allclose(self.factors()[1], exact[:4], atol=0.01 * exact[4])
        self.assert_refused("requires --rank", *SVD, "--lowrank-tolerance=0.01")

    def test_refusals(self):
        self.give(TABLE)
        self.assert_refused("needs real square", *self.ROTATION)
        self.assert_refused("rank: 3 is outside", *SVD, "--rank=3")
        self.give(TABLE[0])
        self.assert_refused("at least 2 dimensions", *self.POLAR)


class Recurrence(RunTest):
    COMMAND = (
        RUN,
        "linear-recurrence",
        "a.npy",
        "in.npy",
        "-o",
        "out.npy",
        "--device=cpu",
    )

    def test_broadcast_factors_and_initial_values(self):
        self.give(np.asfortranarray(TABLE))
        np.save(self.folder / "a.npy", np.float32(2))
        np.save(self.folder / "first.npy", np.array([1, -3], "f4"))
        for flags, expected in [
            (["--dim=0"], [[1, 2, 3], [6, 9, 12]]),
            (
                ["--dim=-1", "--reverse", "--initial=first.npy"],
                [[25, 12, 5], [14, 5, 0]],
            ),
        ]:
            self.call(*self.COMMAND, *flags)
            assert_array_equal(np.load(self.folder / "out.npy"), expected)

    def test_refusals(self):
        self.give(TABLE)
        for cause, a in ("don't broadcast", TABLE.T), ("type f64", np.float64(2)):
            np.save(self.folder / "a.npy", a)
            self.assert_refused(cause, *self.COMMAND, "--dim=0")


class Segments(RunTest):
    COMMAND = (RUN, "cumprod", "in.npy", "-o", "out.npy", "--dim=1", "--device=cpu")

    def test_each_segment_has_its_own_products(self):
        self.give(TABLE)
        np.save(self.folder / "rays.npy", np.array([0, 1, 1, 3], ">i4"))
        self.call(*self.COMMAND, "--offsets=rays.npy")
        assert_array_equal(np.load(self.folder / "out.npy"), [[1, 2, 6], [4, 5, 30]])

    def test_refusals(self):
        self.give(TABLE)
        for cause, offsets in [
            ("element 0 is 1", [1, 3]),
            ("element 2 is 1", [0, 2, 1, 3]),
            ("the last is 2, but a line has 3", [0, 2]),
            ("neither i32 nor i64", [0.0, 3.0]),
            ("needs one dimension", [[0, 3]]),
        ]:
            np.save(self.folder / "rays.npy", offsets)
            self.assert_refused(cause, *self.COMMAND, "--offsets=rays.npy")


class Cumprod(RunTest):
    def test_every_type_in_both_byte_orders(self):
        for code in ["f2", "f4", "f8", "c8", "c16", "?", "u1", "i1", "i2", "i4", "i8"]:
            for order in "<>":
                with self.subTest(order + code):
                    x = (TABLE * (1 + 2j) if code[0] == "c" else TABLE).astype(
                        order + code
                    )
                    out = self.cumprod(x, "--dim=1")
                    self.assertEqual(out.dtype, code if code[0] in "fc" else "i8")
                    assert_array_equal(out, np.cumprod(x, 1))

    def test_other_spellings_of_types(self):
        codes = [order + code for code in "?BbhilqpefdFD" for order in "<>"]
        for descr in [*codes, "d", "=f4", "float64", "int16", "double", "csingle"]:
            with self.subTest(descr):
                x = TABLE.astype(descr)
                header = {"descr": descr, "fortran_order": False, "shape": x.shape}
                out = self.cumprod(with_header(str(header)) + x.tobytes(), "--dim=1")
                assert_array_equal(out, np.cumprod(x, 1))

    def test_formats_and_column_major(self):
        x = np.asfortranarray(np.arange(1, 25, dtype="f4").reshape(2, 3, 4))
        for major in (1, 2, 3):
            out = self.cumprod(encoded(x, (major, 0)), "--dim", "-2")
            assert_array_equal(out, np.cumprod(x, 1))

    def test_forms_and_named_type(self):
        out = self.cumprod(TABLE, "--dim=1", "--exclusive", "--reverse", "--dtype=int8")
        self.assertEqual(out.dtype, "i1")
        assert_array_equal(out, [[6, 3, 1], [30, 6, 1]])

    def test_empty_and_zero_dimensional(self):
        self.assertEqual(self.cumprod(np.zeros((2, 0), "f4"), "--dim=0").shape, (2, 0))
        out = self.cumprod(np.array(3, "f4"), "--dim=-1")
        self.assertEqual((out.shape, out.item()), ((), 3))

    def test_any_non_zero_byte_is_true(self):
        x = np.array([2, 255, 0, 1], "u1").view("?")
        assert_array_equal(self.cumprod(x, "--dim=0"), [1, 1, 0, 0])


class Svd(RunTest):
    def test_types_and_jobs(self):
        for dtype in ("f2", "f4", "f8", "c8", "c16"):
            a = np.asfortranarray(random((2, 3, 5, 3), dtype))
            near = 50 * np.finfo(dtype).eps
            for flags, width in ([], 3), (["--full"], 5):
                with self.subTest(dtype=dtype, flags=flags):
                    self.give(a)
                    self.call(*SVD, *flags)
                    u, s, vh = self.factors()
                    self.assertEqual((u.shape, u.dtype), ((2, 3, 5, width), dtype))
                    self.assertEqual((s.shape, s.dtype), ((2, 3, 3), a.real.dtype))
                    scaled = u[..., :3].astype(np.clongdouble) * s[..., None, :]
                    assert_allclose(scaled @ vh, a, rtol=0, atol=near)

    def test_values_only_writes_only_s(self):
        self.give(TABLE)
        self.call(*SVD, "--values-only")
        self.assertEqual(set(self.contents()), {"in.npy", "out.s.npy"})
        expected = np.linalg.svd(TABLE.astype("f8"), compute_uv=False)
        assert_allclose(np.load(self.folder / "out.s.npy"), expected, rtol=1e-5)

    def test_flagged_matrices_are_named_and_outputs_written(self):
        a = random((2, 3, 4, 4))
        a[1, 0, 2, 2] = np.inf
        self.give(a)
        done = self.call(*SVD, "--check", status=1)
        self.assertIn("matrix [1, 0] is not finite", done.stderr)
        self.assertIn("worst of 5 matrices", done.stdout)
        flagged = np.isnan(self.factors()[1]).any(-1)
        assert_array_equal(flagged, [[0, 0, 0], [1, 0, 0]])

    def test_sweep_limit(self):
        self.give(random((12, 8, 8)))
        message = self.call(*SVD, "--max-sweeps=1", status=1).stderr
        self.assertIn("matrix [0] did not converge; its outputs are the last", message)
        self.assertIn("and 2 more", message)

    def test_check_tells_a_tight_result_from_a_loose_one(self):
        self.give(random((16, 16)))
        self.assertEqual(self.call(*SVD, "--check").stdout.count(" ok\n"), 4)
        tight = self.factors()[0]
        done = self.call(*SVD, "--check", "--tolerance=0.5", status=1)
        self.assertIn("EXCEEDED", done.stdout)
        self.assertIn("past its bound", done.stderr)
        self.assertFalse(np.array_equal(self.factors()[0], tight))
        self.call(*SVD, "--tolerance=0.5")


class Devices(RunTest):
    def test_says_which_device_ran(self):
        self.give(TABLE)
        self.assertIn("device: cpu", self.call(*SVD).stderr)

    def test_only_auto_takes_the_emulator_for_a_missing_gpu(self):
        self.give(TABLE)
        hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        self.assert_refused("no NVIDIA", *SVD[:-1], "--device=cuda", env=hidden)
        message = self.call(*SVD[:-1], env=hidden).stderr
        self.assertIn("using the emulator", message)
        self.assertIn("device: cpu", message)


class Outputs(RunTest):
    def test_may_replace_the_input(self):
        self.give(TABLE)
        self.call(RUN, "cumprod", "in.npy", "--dim=0", "-o", "in.npy", "--device=cpu")
        assert_array_equal(np.load(self.folder / "in.npy"), np.cumprod(TABLE, 0))

    def test_links_and_permissions_are_kept(self):
        real = self.folder / "real.npy"
        real.touch(0o600)
        (self.folder / "out.npy").symlink_to(real)
        self.cumprod(TABLE, "--dim=0")
        assert_array_equal(np.load(real), np.cumprod(TABLE, 0))
        self.assertEqual(real.stat().st_mode & 0o777, 0o600)

    def test_a_failed_write_keeps_all_earlier_factors(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

        for part in ("u", "s", "vh"):
            (self.folder / f"out.{part}.npy").write_text("earlier")
        self.give(random((40, 4, 4)))  # S fits the limit, and U does not
        self.assert_refused("out.u.npy", *SVD, preexec_fn=limit_file_size)

    def test_unwritable_outputs(self):
        self.give(TABLE)
        (self.folder / "out.vh.npy").mkdir()
        self.assert_refused("not a regular file", *SVD)
        self.assert_refused("no/out", RUN, "svd", "in.npy", "-o", "no/out")


class Refusals(RunTest):
    def setUp(self):
        super().setUp()
        for name in ("out.npy", "out.s.npy"):
            (self.folder / name).write_text("earlier")

    def test_bad_files(self):
        self.assert_refused("in.npy: No such file", *CUMPROD, "--dim=0")
        for cause, content in [
            ("not a .npy file", b""),
            ("not a .npy file", b"1,2,3\n4,5,6\n"),
            (".npz", archived(TABLE)),
            (".npz", archived()),
            ("format 4", b"\x93NUMPY\4\0\0\0\0\0"),
            ("inside its header", encoded(TABLE)[:30]),
            ("longer than", b"\x93NUMPY\2\0\xff\xff\xff\xff"),
            ("truncated", encoded(TABLE)[:-1]),
            ("truncated", with_shape((2**40,))),
            ("too large", with_shape((2**40, 2**40))),
            ("too large", with_shape((0, 2**40, 2**40))),
            ("malformed", with_shape((-1,))),
            ("malformed", with_shape((2**70,))),
            ("malformed", with_header("{'descr': '<f4")),
            ("malformed", with_header("{'descr': '<f4'}")),
            ("limit of 16", with_shape((1,) * 17)),
            ("type '<U1'", encoded(np.array(["a"]))),
            ("type '<u4'", encoded(TABLE.astype("u4"))),
            ("structured", encoded(np.zeros(2, [("x", "f4")]))),
        ]:
            with self.subTest(cause):
                self.give(content)
                self.assert_refused(cause, *CUMPROD, "--dim=0")

    def test_bad_requests(self):
        for cause, content, command in [
            ("dim", TABLE, [*CUMPROD, "--dim=2"]),
            ("--dim", TABLE, CUMPROD),
            ("float128", TABLE, [*CUMPROD, "--dim=0", "--dtype=float128"]),
            ("bfloat16", TABLE, [*CUMPROD, "--dim=0", "--dtype=bfloat16"]),
            ("complex", TABLE * 1j, [*CUMPROD, "--dim=0", "--dtype=float32"]),
            ("2 dimensions", TABLE[0], SVD),
            ("int32", TABLE.astype("i4"), SVD),
            ("--full", TABLE, [*SVD, "--full", "--values-only"]),
            ("tolerance", TABLE, [*SVD, "--tolerance=2"]),
            ("sweeps", TABLE, [*SVD, "--max-sweeps=-1"]),
            ("nonesuch", TABLE, [*SVD, "--entry=nonesuch"]),
            ("out.npy", TABLE, [*SVD, "--module=out.npy"]),
        ]:
            with self.subTest(cause):
                self.give(content)
                self.assert_refused(cause, *command)
