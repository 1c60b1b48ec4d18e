import numpy as np
from module_test import ModuleTest


class Loops(ModuleTest):
    module = "loops"

    def whole(self, *shape):
        """Small integers of both signs, whose sums and products are exact."""
        return self.random.integers(-4, 4, shape).astype(np.float32)

    @np.errstate(all="ignore")
    def test_named_elementwise_ops(self):
        for values in [-2.5, -1, -0.0, 0, 0.5, 3, np.nan], []:
            x, y = (np.float32(grid.ravel()) for grid in np.meshgrid(values, values))
            exact = [x + y, x - y, x * y, x / y, np.maximum(x, y), np.minimum(x, y)]
            exact += [abs(x), -x, np.ceil(x), np.floor(x), x * x, np.sqrt(x), 1 / x]
            self.expect("named", [x, y], *exact, np.where(x < y, y, x))

    def test_negative_integers_are_widened(self):
        for x in np.int8([-128, -1, 0, 127]), np.int8([]):
            wide = x.astype(np.int32)
            arguments = [x, np.int8(-3), 0 * wide, self.whole(len(x)), np.int32(-7)]
            self.expect("widened", arguments, wide, 0 * wide - 3, wide @ wide - 7)

    def test_transposes_reductions_and_broadcasts(self):
        for m, n in (3, 2), (0, 2), (3, 0), (0, 0), (0, 99), (70, 67), (2, 9001):
            x, rows = self.whole(m, n) - 4, self.whole(m)
            arguments = [x, self.whole(n, m), rows, np.float32(-9), self.whole(m, n)]
            exact = [x.T, rows + x.sum(1), x.max(initial=-9), rows[:, None] + 0 * x]
            self.expect("shaped", arguments, *exact)

    def test_long_reductions(self):
        for (m, n), order in ((64, 1), "C"), ((3000, 37), "C"), ((9001, 3), "F"):
            x = np.asarray(self.random.integers(-3, 4, (m, n)), np.float16, order)
            x[m // 2, ::2], x[-1, 0] = 9, -100
            start = [np.ones(n, np.float16), np.zeros(n, np.int8), np.zeros(n, bool)]
            exact = [1 + x.sum(0, np.float64), x.min(0), (x == 9).any(0)]
            self.expect("summary", [x, *start], *exact)
        x = self.whole(1000)
        self.expect("alternating", [x, np.float32(5)], 5 + (x[1::2] - x[::2]).sum())

    def test_products(self):
        for m, k, n in (3, 2, 4), (0, 2, 4), (3, 0, 4), (3, 2, 0), (17, 0, 18):
            shapes = (m, k), (k, n), (k,), (m, n), (m,)
            a, b, v, c, w = arguments = [self.whole(*shape) for shape in shapes]
            self.expect("products", arguments, c + a @ b, w + a @ v)
        a, b, c = self.whole(2, 0), self.whole(0, 2), self.whole(2, 2)
        self.expect("static_empty", [a, b, c], c, b @ a, a)

    def test_windows(self):
        for length, width, count in (5, 2, 4), (5, 0, 6), (0, 0, 1), (1, 2, 0):
            x, taps, start = (self.whole(n) for n in (length, width, count))
            exact = start + [x[i : i + width] @ taps for i in range(count)]
            self.expect("windows", [x, taps, start], exact)

    def test_a_graph_of_elementwise_ops(self):
        for m, n in (3, 5), (0, 2), (1, 0):
            x, y, bias = self.whole(m, n), self.whole(n, m), self.whole(n)
            ramp = x + np.arange(m)[:, None]
            turned = (ramp * ramp - ramp).T
            self.expect(
                "graph", [x, y, bias], (3 * turned - bias[:, None]) * y + turned
            )
        x, y = self.whole(3, 5), self.whole(5, 3)
        for arguments in [x, y, self.whole(3)], [x, y[:, :2], self.whole(5)]:
            self.refuse("graph", *arguments)

    def test_values_that_must_be_stored(self):
        x, table = self.whole(3, 3), np.arange(1, 10).reshape(3, 3)
        skew = x + table - (x + table).T
        self.expect("stored", [x], skew, skew * table.T + table)

    def test_producers_whose_outputs_matter(self):
        for n in 0, 5:
            x, y, start = self.whole(n), self.whole(n), np.float32(-2)
            self.expect("accumulate", [x, y, start], (y - x) * x, start + (x + y).sum())
            self.expect("count", [x, start], n - 2)
