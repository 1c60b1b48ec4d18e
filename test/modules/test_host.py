import numpy as np
from module_test import ModuleTest


class Host(ModuleTest):
    module = "host"

    def test_batch_dimensions_that_merge_and_that_do_not(self):
        for batch in [(2, 3, 4), (4, 1, 2), (3, 2, 1), (2, 0, 3)]:
            dense = self.normal(*batch, 3, 5)
            for a in (dense, np.asfortranarray(dense)):
                outputs = [np.zeros((*batch, *tail), "f4") for tail in [(3, 3), (3,)]]
                outputs += [np.zeros_like(dense), np.full(batch, 7, "i4")]
                u, s, vh, info = self.results("factors", a, *outputs)
                np.testing.assert_array_equal(info, 0)
                product = (u.astype("f8") * s[..., None, :]) @ vh
                self.assert_close(product.astype("f4"), a, 20, s.max(initial=1))

    def test_batch_dimensions_of_a_staged_svd(self):
        values = np.sort(1 + self.random.random((2, 3, 7)))[..., ::-1]
        dense = np.eye(9, 7)[self.random.permutation(9)] * values[..., None, :]
        for a in (dense, np.asfortranarray(dense)):
            self.assert_close(self.results("values", a)[0], values, 30, 2)

    def test_a_scan_of_six_dimensions(self):
        dense = self.random.integers(-3, 4, (2, 150, 3, 1, 2, 2)) | 1
        for x in (dense, np.asfortranarray(dense)):
            np.testing.assert_array_equal(self.results("six", x)[0], x.cumprod(1))

    def test_each_op_chooses_its_strategy(self):
        for shape in [(6, 4, 3), (2, 4, 3), (2, 6, 5), (3, 9, 4), (1, 8, 7)]:
            a = self.normal(*shape) / 4 + np.eye(*shape[1:], dtype="f4") * 2
            exact = np.linalg.svd(a.astype("f8"), compute_uv=False).cumprod(1)
            self.assert_close(self.results("volumes", a)[0], exact, 64)

    def test_a_cluster_shares_its_memory(self):
        x = np.arange(256, dtype="i4")
        (y,) = self.results("rotate", x, np.zeros_like(x))
        np.testing.assert_array_equal(y, np.roll(x.reshape(2, 128), -32, 1).ravel())
