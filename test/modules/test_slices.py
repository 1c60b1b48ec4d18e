from itertools import product

import numpy as np
from module_test import ModuleTest
from numpy.testing import assert_array_equal

X = np.float32([2, 3, 4, 5])
NONE = X[:0]


def by(*amounts):
    return np.zeros([8 + amount for amount in amounts], bool)


def padded(x, *amounts):
    wide = np.pad(x, 9, constant_values=1)
    pairs = zip(x.shape, amounts, strict=True)
    return wide[tuple(slice(9 - low, 9 + n + high) for n, (low, high) in pairs)]


class Slices(ModuleTest):
    module = "slices"

    def test_a_negative_pad_takes_elements_away(self):
        amounts = [(1, -1), (-1, 1), (-1, -2), (-4, 0), (-6, 5), (5, -6), (0, 0)]
        assert_array_equal(padded(X, amounts[0]), [1, 2, 3, 4])
        self.expect("pad_static", [X], *(padded(X, pair) for pair in amounts))
        self.expect("pad_constant", [], np.int32([0, 5, -9]))
        for shape in (3, 5), (0, 4), (1, 1), (2, 2):
            x = self.normal(*shape)
            self.expect("pad_matrix", [x], padded(x, (-1, 2), (2, -3)))
        self.refuse("pad_matrix", self.normal(3, 0), cause="sizes [4, -1]")

    def test_pads_by_dynamic_amounts(self):
        for x, low, high in product([X, NONE], *[[-5, -1, 0, 5]] * 2):
            if len(x) + low + high < 0:
                self.refuse("pad_dynamic", x, by(low, high), cause="sizes [-")
            else:
                self.expect("pad_dynamic", [x, by(low, high)], padded(x, (low, high)))
        for low in -5, -1, 0, 3:
            self.expect("shift", [X, by(low, -low)], padded(X, (low, -low)))
        self.refuse("shift", X, by(1, 0))

    def test_dynamic_slices_run_either_way_and_stay_in_bounds(self):
        for offset, size, step in [(3, 4, -1), (3, 2, -3), (4, 0, 1), (1, 1, 0)]:
            places = offset + step * np.arange(size)
            amounts, changed = by(offset, size, step), X.copy()
            self.expect("extract", [X, amounts], X[places])
            changed[places] = -X[:size]
            self.expect("insert", [-X[:size], X, amounts], changed)
            self.expect("mirror", [X, amounts], 2 * np.append(X[places], X[size:]))
        self.expect("extract", [X, by(2, 3, 0)], X[[2, 2, 2]])
        self.expect("extract", [NONE, by(0, 0, 1)], NONE)
        for amounts in (-1, 2, 1), (1, 3, -1), (4, 1, 1):
            self.refuse("extract", X, by(*amounts))
            self.refuse("insert", X[: amounts[1]], X, by(*amounts))
        for step in 1, -1:
            self.refuse("extract", X, by(2, -1, step), cause="sizes [-1]")
            self.refuse("insert", NONE, X, by(2, -1, step))
        self.refuse("insert", X[:1], X, by(0, 2, 1))

    def test_static_slices(self):
        back = X[::-1]
        self.expect("static_steps", [X], back, X[[1] * 4], NONE, 2 * back, back)
        x = self.normal(2, 3)
        self.expect("flatten_reversed", [x], 2 * x[:, ::-1].ravel())

    def test_a_long_slice_is_read_before_it_is_overwritten(self):
        x = self.normal(600)
        self.expect("mirror", [x, by(599, 600, -1)], 2 * x[::-1])

    def test_concatenation(self):
        for m, rows, n in (2, 1, 3), (0, 2, 3), (2, 0, 3), (0, 0, 3), (2, 1, 0):
            x, y = self.normal(m, n), self.normal(rows, n)
            self.expect("concat", [x, y], np.vstack([x, y, x]))
        for columns in 0, 2, 4:
            self.refuse("concat", self.normal(2, 3), self.normal(2, columns))
        self.expect("concat_static", [X, NONE], X, NONE)

    def test_reshapes_and_casts(self):
        for before, after in ((2, 3), (3, 2)), ((0, 3), (5, 0)), ((1, 1), (1, 1)):
            x = self.normal(*before)
            self.expect("reshape", [x, by(*after)], x.reshape(after))
        self.refuse("reshape", self.normal(2, 3), by(-2, -3), cause="sizes [-2, -3]")
        self.refuse("reshape", self.normal(2, 3), by(2, 2))
        self.refuse("reshape", self.normal(0, 3), by(1, 1))
        self.expect("cast", [NONE], NONE)
        self.refuse("cast", X)

    def test_sizes_are_never_negative(self):
        for amount, size in (3, 3), (-3, 1), (-5, 0):
            self.expect("sized", [by(amount)], np.ones(size, np.float32))
        self.refuse("sized", by(-6), cause="sizes [-1]")

    def test_constants(self):
        exact = [np.empty((0, 3), "f4"), np.float32([[-0.0, 0], [-1.5, -np.inf]])]
        exact += [np.int8([-128, -128]), np.float32(-0.0)]
        for found, array in zip(self.results("constants"), exact, strict=True):
            self.assertEqual(
                (found.shape, found.tobytes()), (array.shape, array.tobytes())
            )
