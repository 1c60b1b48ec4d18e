import numpy as np
import oracles
from module_test import ON_GPU, ModuleTest


def bound(m, n):
    """The contract's, in eps."""
    return 10 * np.sqrt(min(m, n)) + np.sqrt(max(m, n))


class Oracle(ModuleTest):
    def test_it_is_within_a_tenth_of_an_eps_of_f64(self):
        for shape in [(400, 5), (20, 6), (3, 7)]:
            for dtype in np.float64, np.complex128:
                a = self.normal(*shape, dtype=dtype)
                u, s, vh = oracles.svd(a)
                one = np.eye(len(s))
                errors = (u * s @ vh - a) / s[0], u.conj().T @ u - one
                for error in *errors, vh @ vh.conj().T - one:
                    self.assertLess(np.abs(error).max(), np.finfo(dtype).eps / 10)
                self.assertEqual(list(s), sorted(s, reverse=True))


class NearestRotation(ModuleTest):
    module = "nearest_rotation"

    def test_it_is_a_rotation_and_none_is_nearer(self):
        a = self.normal(100003 if ON_GPU else 333, 3, 3)
        a[1], a[2], a[3] = 0, 1, -np.eye(3)
        a[4, :, 2] = a[4, :, 0]
        (r,) = self.results("nearest_rotation", a)
        units = 2 * bound(3, 3)
        identity = np.broadcast_to(np.eye(3), r.shape)
        self.assert_close(r @ r.transpose(0, 2, 1), identity, units, 1)
        self.assert_close(np.linalg.det(r), np.ones(len(r)), units, 1)
        # The nearest has the largest inner product with A.
        wide = a.astype(np.float64)
        s = np.linalg.svd(wide, compute_uv=False)
        best = s[:, 0] + s[:, 1] + np.sign(np.linalg.det(wide)) * s[:, 2]
        self.assert_close((r * a).sum((1, 2)), best, units, s.sum(1) + 1e-30)

    def test_a_nan_stays_in_its_matrix(self):
        a = np.asfortranarray(self.normal(40, 3, 3))
        (clean,) = self.results("nearest_rotation", a)
        a[17, 1, 1] = np.nan
        clean[17] = np.nan
        (r,) = self.results("nearest_rotation", a)
        np.testing.assert_allclose(r, clean, rtol=0, atol=1e-5)


class Svds(ModuleTest):
    module = "svds"

    def test_producer_and_product_in_lanes(self):
        a, mean = self.normal(23, 5, 9), self.normal(9)
        a[3] = mean
        r, s = self.results("shrink", a, mean, np.float32(1.5))
        u, exact, vh = np.linalg.svd((a - mean).astype(np.float64), False)
        self.assert_close(s, exact, bound(5, 9), exact.max())
        shrunk = u * np.maximum(exact - 1.5, 0)[:, None] @ vh
        self.assert_close(r, shrunk, bound(5, 9), exact.max())

    def test_complex_in_a_block(self):
        a = self.normal(20, 6, dtype=np.complex128)
        q, vh, info = self.results("polar", a)
        u, _, exact = oracles.svd(a)
        self.assert_close(q, u @ exact, bound(20, 6), 1)
        self.assert_close(np.abs(vh @ exact.conj().T).astype(float), np.eye(6), 1000, 1)
        self.assertEqual(info, 0)

    def test_values_and_info_on_chip(self):
        a = self.normal(70, 4, 3, dtype=np.float16)
        exact = np.linalg.cond(a.astype(np.float64))
        a[40, 0, 0], exact[40] = np.inf, -2
        (found,) = self.results("condition", a)
        self.assert_close(found, exact, 2)

    def test_dynamic_sizes_and_a_slice(self):
        for m, n in [(9, 4), (3, 7)]:
            a = self.normal(m, n, dtype=np.float64) * 2.0 ** -np.arange(n)
            (p,) = self.results("projector", a)
            top = oracles.svd(a)[2][:2]
            self.assert_close(p, top.T @ top, 4 * bound(m, n), 1)
        self.assert_refused("no entry", *self.command("projector", a[:1]))

    def test_an_exact_shape_wins_dispatch(self):
        verb = ["svd", "--values-only", "-o", "y"]
        x = self.normal(2, 5, 7, 6)
        self.assertRegex(self.chosen_entry(*verb, x=x), "^exact_as_svdvals_")
        exact = np.linalg.svd(x.astype(np.float64), compute_uv=False)
        found = np.load(self.folder / "y.s.npy")
        self.assert_close(found, exact, bound(7, 6), exact[..., :1])
        self.assertRegex(self.chosen_entry(*verb, x=x[..., 1:]), "^svdvals_f32_")
