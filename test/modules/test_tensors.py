import math

import numpy as np
from module_test import ModuleTest
from numpy.testing import assert_array_equal


class Tensors(ModuleTest):
    module = "tensors"

    def test_reshapes_of_any_order(self):
        for x in (self.normal(5, 6), self.normal(6, 5).T, self.normal(0, 6)):
            flat, split = self.results("reshape", x)
            assert_array_equal(flat, x.ravel())
            assert_array_equal(split, 2 * x.reshape(-1, 2, 3))

    def test_slices_stay_in_bounds(self):
        x, y = self.normal(6), self.normal(3)
        padded, joined = self.results("pieces", x, y)
        assert_array_equal(joined, [*x, *y])
        assert_array_equal(padded, [7, 7, *(x[1::2] * [1, -2, 4]), *x[3:], *y, 7])
        self.assert_refused("no entry", *self.command("pieces", x[:5], y))

    def test_an_output_that_is_read(self):
        x, taps, start = self.normal(20), self.normal(4), self.normal(17)
        (found,) = self.results("convolve", x, taps, start)
        self.assert_close(found, start + np.correlate(x.astype(float), taps), 4, 4)
        self.assert_refused("no entry", *self.command("convolve", x[1:], taps, start))

    def test_arguments_that_change_places(self):
        x, y = self.normal(9), self.normal(9)
        assert_array_equal(self.results("swap", x, y), [y, x, x])
        self.assert_refused("no entry", *self.command("swap", x, y[1:]))

    def test_a_result_that_is_just_an_argument(self):
        x = self.normal(9)
        assert_array_equal(self.results("unchanged", x), [x])

    def test_a_result_that_is_returned_twice(self):
        x = self.normal(3, 3)
        assert_array_equal(self.results("repeated", x), [x.T, x.T])

    def test_functions(self):
        x = np.geomspace(1e-3, 80, 4000, dtype=np.float32)
        exact = [np.vectorize(math.erf), np.exp, np.expm1, np.log, np.log1p, np.log2]
        exact += [np.tanh, lambda x: x**-0.5]
        for found, function in zip(self.results("functions", x), exact, strict=True):
            with self.subTest(function):
                self.assert_close(found, function(x.astype(np.float64)), 4)

    def test_rounding(self):
        x = np.arange(-12, 12) / 4
        exact = [np.floor(x), np.ceil(x), np.rint(x), np.trunc(x)]
        assert_array_equal(self.results("rounding", x), exact)

    def test_complex_arithmetic(self):
        z, w = (self.normal(50, dtype=np.complex64) for _ in range(2))
        (found,) = self.results("phases", z, w, z)
        quotient, size = z.conj().astype(complex) / w, np.abs(w)
        self.assert_close(found, quotient + size * (1 + 1j), 4, abs(quotient) + size)

    def test_memrefs(self):
        x = self.random.integers(0, 256, (3, 5), np.uint8)
        assert_array_equal(self.results("turn", x, np.zeros_like(x.T)), [x.T])
