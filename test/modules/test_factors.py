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
