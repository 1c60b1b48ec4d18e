import numpy as np
import scalar_ops
from module_test import ModuleTest


def edge_values(dtype):
    """Of both signs, from zero to the ends of the range."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "i":
        limits = np.iinfo(dtype)
        # Just above a tie of bf16, which rounding twice takes for the tie.
        near_tie = (257 << limits.bits >> 10) + 1
        sizes = np.array([1, 2, 3, 6, 7, 100, near_tie, limits.max])
        return np.array([0, limits.min, *sizes, *-sizes], dtype)
    if dtype.kind == "c":
        parts = np.array(
            [0, -0.0, 1, -1, 0.3, -7.5, 1e-15, -1e15], np.finfo(dtype).dtype
        )
        return np.stack(np.meshgrid(parts, parts), -1).ravel().view(dtype)
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny / 3, limits.tiny, limits.eps]
    sizes += [1e-3, 0.25, 0.5, 0.999, 1, 1.5, 2.5, 7, 20, 88.5, 89, 95, 103, 200]
    sizes += [1 + tie + off for tie in (2**-8, 2**-11) for off in (2**-40, -(2**-40))]
    sizes += [limits.max, np.inf]
    return np.array([*sizes, *np.negative(sizes), np.nan], dtype)


def drawn_operands(dtype, count=2000):
    """Of every size, and where a function's reduction loses most."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    top = np.log(float(limits.max))
    signs = rng.choice([-1, 1], count)
    turns = np.rint(2 ** rng.uniform(0, 39, count))
    a = [
        signs * np.exp(rng.uniform(-top, top, count)),
        signs * np.exp(rng.uniform(-5, 2, count)),
        rng.uniform(-top, top, count),
        1 + signs * np.exp(rng.uniform(np.log(float(limits.eps)), 0, count)),
        turns * np.pi / 2,
    ]
    a = np.concatenate(a).astype(dtype)
    # Powers from end to end of the range, whole ones, and angles all round.
    size = np.log(abs(a).astype("f8"))
    b = rng.uniform(-top, top, a.size) / np.where(size, size, 1)
    kinds = [b, np.rint(b), a * rng.standard_normal(a.size)]
    return a, np.choose(rng.integers(3, size=a.size), kinds).astype(dtype)


class Scalars(ModuleTest):
    module = "scalars"

    def check(self, op, found, a, b):
        defined = np.broadcast_to(op.defined(a, b), a.shape)
        found, a, b = found[defined], a[defined], b[defined]
        exact = op.exact(a, b)
        rounded = exact.astype(found.dtype)
        right = (found == rounded) | (found != found) & (rounded != rounded)
        if op.units:
            limits = np.finfo(found.dtype)
            allowed = op.units * limits.eps * np.maximum(abs(exact), limits.tiny)
            right |= np.isfinite(rounded) & (abs(found - exact) <= allowed)
        elif found.dtype.kind in "fc":
            for part in np.real, np.imag:
                signs = np.signbit(part(found)), np.signbit(part(rounded))
                right &= np.isnan(found) | np.equal(*signs)
        wrong = np.flatnonzero(~right)[:4]
        self.assertEqual([(a[i], b[i], found[i], rounded[i]) for i in wrong], [])

    def test_every_op_on_negative_zero_and_extreme_operands(self):
        for name, t, ops in scalar_ops.groups():
            values = edge_values(np.dtype(scalar_ops.TYPES[t]))
            a, b = (grid.ravel() for grid in np.meshgrid(values, values))
            for op, found in zip(ops, self.results(name, a, b), strict=True):
                with self.subTest(op.text, type=t), np.errstate(all="ignore"):
                    self.check(op, found, a, b)

    def test_the_approximations_on_drawn_operands(self):
        for name, t, ops in scalar_ops.groups():
            if t[0] != "f" or not any(op.units for op in ops):
                continue
            with np.errstate(all="ignore"):
                a, b = drawn_operands(np.dtype(scalar_ops.TYPES[t]))
            for op, found in zip(ops, self.results(name, a, b), strict=True):
                with self.subTest(op.text, type=t), np.errstate(all="ignore"):
                    self.check(op, found, a, b)

    def test_every_op_on_empty_operands(self):
        for name, t, ops in scalar_ops.groups():
            empty = np.empty(0, scalar_ops.TYPES[t])
            found = [(x.shape, x.dtype) for x in self.results(name, empty, empty)]
            self.assertEqual(found, [((0,), scalar_ops.TYPES[op.result]) for op in ops])
