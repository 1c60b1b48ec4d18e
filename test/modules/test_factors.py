import numpy as np
from module_test import ModuleTest


class Factors(ModuleTest):
    module = "factors"

    def check_polar(self, a, q, h):
        u, s, vh = np.linalg.svd(a.astype(np.complex128), False)
        exact = vh.conj().swapaxes(1, 2) * s[:, None] @ vh
        self.assert_close(
            q.astype(np.complex64), u @ vh, 50 * (s[:, 0] / s[:, -1]).max(), 1
        )
        self.assert_close(h.astype(np.complex64), exact, 50, s.max())
        np.testing.assert_array_equal(h, h.conj().swapaxes(1, 2))

    def test_a_fused_polar_decomposition(self):
        a = self.normal(9, 3, 5, dtype=np.complex64)
        self.check_polar(a, *self.results("small_polar", a))

    def test_products_after_the_svd(self):
        a = self.normal(4, 5, 5)
        a[1], a[3] = -a[0], -a[2]
        q, h, r = self.results("both", a)
        self.check_polar(a, q, h)
        u, _, vh = np.linalg.svd(a.astype(np.float64))
        u[:, :, -1] *= np.linalg.det(u @ vh)[:, None]
        np.testing.assert_allclose(r, u @ vh, rtol=0, atol=1e-4)

    def test_leading_triplets(self):
        a = (self.normal(1, 512, 530) / np.arange(1, 531)).astype(np.float16)
        s, vh = (one[0].astype(np.float64) for one in self.results("directions", a))
        wide = a[0].astype(np.float64)
        exact = np.linalg.svd(wide, compute_uv=False)
        slack = 1e-2 * exact[4] + 2e-3 * exact[0]
        np.testing.assert_allclose(s, exact[:4], rtol=0, atol=slack)
        self.assertLess(np.linalg.norm(wide - wide @ vh.T @ vh, 2), exact[4] + slack)

    def test_a_spectral_norm(self):
        a = self.normal(4, 5, 5)
        (s,) = self.results("spectral_norm", a)
        np.testing.assert_allclose(s[:, 0], np.linalg.norm(a, 2, (1, 2)), rtol=1e-5)
