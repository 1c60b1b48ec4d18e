import itertools

import numpy as np
from module_test import ON_GPU, ModuleTest

TYPES = (np.float32, np.complex64)
EPS = np.finfo(np.float32).eps


def lay_out(x, layout):
    """A buffer, and the view of it that holds `x`. The rest is NaN."""
    order, skew, step, multiple = layout
    turned = x.swapaxes(2, 3) if order == "columns" else x
    outer, inner, runs, length = turned.shape
    pitch = -(-(skew + length * step + 1) // multiple) * multiple
    buffer = np.full((outer, inner, runs + 1, pitch), np.nan, x.dtype)
    view = buffer[:, :, :runs, skew : skew + length * step : step]
    view[...] = turned
    return buffer.reshape(-1), view.swapaxes(2, 3) if order == "columns" else view


ROWS, COLUMNS = ("rows", 0, 1, 4), ("columns", 0, 1, 4)


class Products(ModuleTest):
    module = "products"

    def test_a_lower_triangle_takes_each_of_its_tiles_once(self):
        for side in (1, 32, 33, 96, 100, 150):
            a = self.random.integers(1, 9, (1, 2, side, 5)).astype(float)
            b = self.random.integers(1, 9, (1, 2, 5, side)).astype(float)
            c = np.ones((1, 2, side, side))
            tiles = np.arange(side) // 32
            exact = c + (tiles[:, None] >= tiles) * (a @ b)
            self.expect("lower", [a, b, c, np.int64(side), np.int64(5)], exact)

    def split(self, a, b, c, layouts=(COLUMNS,) * 3, last=None, flags=(False,) * 4):
        """C with each tiling. Nothing around it may change."""
        (flat_a, a), (flat_b, b), (flat_c, c) = map(lay_out, (a, b, c), layouts)
        sizes = [*c.shape, a.shape[3]]
        numbers = []
        for view, layout in zip((a, b, c), layouts, strict=True):
            numbers += [layout[1], *(s // view.itemsize for s in view.strides[1:])]
        found = self.results(
            "complex" if np.iscomplexobj(c) else "real",
            *(flat_a, flat_b, flat_c, flat_c),
            *map(np.int64, [*numbers, *sizes, *(last or sizes[2:])]),
            *map(np.bool_, flags),
        )
        self.assertEqual(len(found), 2)
        for flat in found:
            flat_c[...] = flat
            self.assertEqual(np.isnan(flat).sum(), flat.size - c.size)
            yield c.copy()

    def integers(self, dtype, *shape, most):
        re, im = self.random.integers(-most, most + 1, (2, *shape))
        return (re + 1j * im if dtype == np.complex64 else re).astype(dtype)

    def check_exactly(self, dtype, sizes, layouts, last, flags):
        """Sums of integers below 2²⁴, of which one factor's need both halves."""
        outer, inner, m, n, k = sizes
        most_a, most_b = self.random.permutation([2**14, 3])
        a = self.integers(dtype, outer, inner, m, k, most=most_a)
        b = self.integers(dtype, outer, inner, k, n, most=most_b)
        c = self.integers(dtype, outer, inner, m, n, most=99)
        conjugate_a, conjugate_b, negate, accumulate = flags
        left = (-1 if negate else 1) * (a.conj() if conjugate_a else a)
        right = b.conj() if conjugate_b else b
        exact = c.copy()
        for j in range(inner):
            rows, columns, depth = map(slice, last if j == inner - 1 else (m, n, k))
            product = left[:, j, rows, depth] @ right[:, j, depth, columns]
            exact[:, j, rows, columns] = accumulate * c[:, j, rows, columns] + product
        with self.subTest(dtype=dtype, sizes=sizes, layouts=layouts, flags=flags):
            for found in self.split(a, b, c, layouts, last, flags):
                np.testing.assert_array_equal(found, exact)

    def test_a_split_product_in_every_order(self):
        for dtype in TYPES:
            for layouts in itertools.product((ROWS, COLUMNS), repeat=3):
                flags = self.random.random(4) < 0.5
                sizes = (1, 1, 133, 70, 101)
                self.check_exactly(dtype, sizes, layouts, sizes[2:], flags)

    def test_a_split_product_of_drawn_views(self):
        choose = self.random.choice
        for dtype in TYPES * 15:
            sizes = [*choose([1, 1, 2], 2), *choose([1, 5, 62, 64, 127, 130], 2)]
            sizes.append(choose([0, 1, 30, 32, 64, 97]))
            last = [self.random.integers(size // 2, size + 1) for size in sizes[2:]]
            layouts = [
                (
                    choose(["rows", "columns"]),
                    choose(4),
                    choose([1, 1, 1, 2]),
                    choose([4, 4, 1]),
                )
                for _ in range(3)
            ]
            flags = self.random.random(4) < 0.5
            self.check_exactly(dtype, sizes, layouts, last, flags)

    def test_a_split_product_of_slices_from_any_row(self):
        for order, skew in itertools.product(("rows", "columns"), (1, 2, 3)):
            sizes, layouts = (1, 1, 126, 126, 40), [(order, skew, 1, 4)] * 3
            self.check_exactly(np.float32, sizes, layouts, sizes[2:], [True] * 4)

    def check_accuracy(self, a, b, units, floor=0):
        """Within `units` eps of |A| · |B|, and `floor`."""
        c = np.zeros((1, 1, a.shape[0], b.shape[1]), a.dtype)
        wide = a.astype(np.promote_types(a.dtype, float))
        allowed = units * EPS * (np.abs(wide) @ np.abs(b)) + floor
        for found in self.split(a[None, None], b[None, None], c):
            excess = np.abs(found[0, 0] - wide @ b) / allowed
            self.assertLessEqual(excess.max(), 1)

    def test_a_split_product_does_not_drift_on_constant_input(self):
        # Plain sums of the slabs would be off by 50 eps.
        depth = 16384 if ON_GPU else 4096
        for dtype in TYPES:
            a = self.normal(48, 1, dtype=dtype).repeat(depth, 1)
            b = self.normal(1, 48, dtype=dtype).repeat(depth, 0)
            self.check_accuracy(a, b, 6)

    def test_a_split_product_of_banded_input(self):
        # Beside a large term, the tensor cores cut every small one short.
        offsets = np.arange(256) - 4 * np.arange(64)[:, None]
        for dtype, width in itertools.product(TYPES, (1, 40, 256)):
            large, small = self.normal(2, 64, 1, dtype=dtype)
            band = np.where(offsets == 0, large, small / 64)
            a = band * ((offsets >= 0) & (offsets <= width))
            self.check_accuracy(a, a.conj().T, 10, 2.0**-36)

    def test_the_tensor_cores_cut_small_terms_short(self):
        a = np.float32([[[[1] + 31 * [2**-13]]]])
        for found in self.split(a, a.swapaxes(2, 3), np.zeros((1, 1, 1, 1), a.dtype)):
            self.assertEqual(found, 1)

    def test_a_split_product_of_random_input(self):
        for dtype in TYPES:
            a, b = self.normal(2, 64, 1024, dtype=dtype)
            self.check_accuracy(a, b.T, 0.5)

    def test_a_split_product_keeps_its_range(self):
        a, b = self.random.uniform(-1, 1, (2, 64, 64)).astype(np.float32)
        for scale in (2.0**15, 2.0**-12):
            self.check_accuracy(a * np.float32(scale), b * np.float32(scale), 2)
        self.check_accuracy(a * np.float32(2.0**-30), b, 2, 64 * 2.0**-36)
