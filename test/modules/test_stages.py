import numpy as np
import oracles
from module_test import ModuleTest
from test_svds import bound


class Stages(ModuleTest):
    module = "stages"

    def test_a_bidiagonal_svd_between_a_producer_and_a_product(self):
        a, mean = self.normal(2, 40, 50), self.normal(50)
        u, s, vh = np.linalg.svd((a - mean).astype(np.float64), False)
        exact = u * np.sqrt(s)[:, None] @ vh
        for order in "CF":
            (found,) = self.results("shrink", np.asarray(a, order=order), mean)
            self.assert_close(found, exact, bound(40, 50), np.sqrt(s.max()))

    def test_a_gram_svd_between_two_scans(self):
        x = self.random.choice([-1.0, 1.0], (400, 5))
        x[0] = 2.0 ** -np.arange(5)
        a = x.cumprod(0)
        _, s, vh = oracles.svd(a)
        sizes, minors, twice = self.results("components", x)
        self.assert_close(sizes, np.abs(vh), bound(400, 5), 1)
        self.assert_close(minors, np.cumprod(s * s), bound(400, 5))
        np.testing.assert_array_equal(twice, 2 * a)
        self.assert_refused("no entry", *self.command("components", x[:20]))

    def test_a_product_between_elementwise_ops(self):
        for m, n, k in [(40, 70, 23), (3, 70, 23), (16, 16, 0), (0, 20, 5)]:
            x, w, bias = self.normal(m, k), self.normal(n, k), self.normal(n)
            (found,) = self.results("layer", x, w, bias)
            sizes = np.abs(x.astype(np.float64))
            scale = sizes @ np.abs(w.T) + np.abs(bias)
            self.assert_close(found, -(sizes @ w.T + bias), 4, scale)

    def test_complex_products(self):
        z = self.normal(33, 33, dtype=np.complex64)
        (found,) = self.results("cube", z)
        exact = np.linalg.matrix_power(z.astype(complex), 3)
        self.assert_close(found, exact, 2, np.abs(exact).max())

    def test_a_product_in_half_precision(self):
        a, b, c = (self.normal(20, 20, dtype=np.float16) for _ in range(3))
        (found,) = self.results("halves", a, b, c)
        self.assert_close(found, a.astype(float) @ b + c, 1)
