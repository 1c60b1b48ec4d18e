import numpy as np
import oracles
from module_test import ON_GPU, ModuleTest


def recur(a, b, first):
    """Along the rows, in f64."""
    states = [first[:, 0].astype(np.float64)]
    for factor, term in zip(a.T, b.T, strict=True):
        states.append(factor * states[-1] + term)
    return np.stack(states[1:], 1)


def exclusive_cumprod(x):
    """Along the last dimension, in f64."""
    return np.insert(x.astype(np.float64), 0, 1, -1).cumprod(-1)[..., :-1]


class Transmittance(ModuleTest):
    module = "transmittance"

    def check(self, alpha):
        (weights,) = self.results("transmittance", alpha)
        self.assert_close(weights, alpha * exclusive_cumprod(1 - alpha), 17)

    def test_every_batch_and_order(self):
        for rays in (0, 1, 77, 50000 if ON_GPU else 300):
            alpha = self.random.random((rays, 192), np.float32) / 8
            alpha[::5, 100] = 1
            self.check(alpha)
        self.check(np.asfortranarray(alpha))

    def test_refusals_write_nothing(self):
        alpha = np.zeros((4, 192), np.float32)
        for cause, function, arguments in [
            ("no entry", "transmittance", [alpha[:, :100]]),
            ("takes f32 of rank 2", "transmittance", [alpha.astype(np.float64)]),
            ("takes 1 argument, not 2", "transmittance", [alpha, alpha]),
            ("no module has one named 'other'", "other", [alpha]),
        ]:
            self.assert_refused(cause, *self.command(function, *arguments))

    def test_a_damaged_module_is_refused(self):
        image = bytearray(self.path.read_bytes())
        self.path = self.folder / "damaged.gems"
        command = self.command("transmittance", np.zeros((4, 192), np.float32))
        self.path.write_bytes(image[: len(image) // 2])
        self.assert_refused("cut short", *command)
        image[len(image) // 2] ^= 1
        self.path.write_bytes(image)
        self.assert_refused("checksum", *command)


class Composite(ModuleTest):
    module = "composite"

    def test_every_batch_and_order(self):
        for rays in (0, 1, 50000 if ON_GPU else 77):
            alpha = self.random.random((rays, 192), np.float32) / 8
            colours = self.random.random((rays, 192, 3), np.float32)
            weights = alpha * exclusive_cumprod(1 - alpha)
            for order in (np.ascontiguousarray, np.asfortranarray):
                (found,) = self.results("composite", order(alpha), order(colours))
                self.assert_close(found, (weights[..., None] * colours).sum(1), 17)


class Scans(ModuleTest):
    module = "scans"

    def test_fused_segments(self):
        offsets = np.int32([0, 0, 5, 6, 1500, 1564])
        alpha = self.random.random(offsets[-1], np.float32) / 100
        parts = np.split(1 - alpha, offsets[1:-1])
        light = np.concatenate([exclusive_cumprod(part) for part in parts])
        self.assert_close(self.results("ragged", alpha, offsets)[0], alpha * light, 17)

    def test_segments_of_many_dimensions(self):
        x = np.asfortranarray(self.random.integers(1, 4, (2, 3, 2, 7, 2)), np.float32)
        exact = np.concatenate([part.cumprod(3) for part in np.split(x, [3], 3)], 3)
        self.expect("deep_segments", [x, np.int64([0, 3, 7]), 0 * x.copy()], exact)

    def test_fused_sums(self):
        def signs(*shape):
            return np.float32(self.random.choice([-1, 1], shape))

        for (m, n), order, reverse in [
            ((0, 3), "C", False),
            ((70, 130), "C", True),
            ((1001, 5), "F", False),
            ((1001, 5), "F", True),
        ]:
            x, planes = np.asarray(signs(m, n), order=order), signs(2, m, n)
            plain, weighted = signs(n), signs(2, n)
            way = slice(None, None, -1 if reverse else 1)
            p = x[way].cumprod(0)[way]
            arguments = [x, planes, 0 * x, plain, weighted, np.bool_(reverse)]
            exact = [p, plain + p.sum(0), weighted + (p * planes).sum(1)]
            self.expect("sums", arguments, *exact)

    def test_transposed_and_broadcast_inputs(self):
        for (n, m), reverse in [
            ((5, 3), False),
            ((70, 130), True),
            ((2, 20000), False),
        ]:
            decay, scale = self.normal(n, m) / m, self.normal(n)
            products, weighted = self.results(
                "discounted", decay, scale, np.float32(2), np.bool_(reverse)
            )
            factors = np.exp(decay.T.astype(np.float64))
            way = slice(None, None, -1 if reverse else 1)
            # Each factor is within an eps, and their errors add up at random.
            units = 16 + 2 * np.sqrt(m)
            self.assert_close(products, np.cumprod(factors[way], 0)[way], units)
            self.assert_close(weighted, (products + factors) * scale, 3)

    def test_integers_and_bool(self):
        draft = self.random.integers(1, 9, (3, 7), np.int32)
        tokens = draft.copy()
        tokens[0, 4] *= 3
        tokens[1, 0] *= 2
        kept = np.logical_and.accumulate(tokens == draft, axis=1)
        (found,) = self.results("accepted", tokens, draft)
        np.testing.assert_array_equal(found, np.where(kept, tokens, tokens // draft))

    def test_look_back(self):
        x = (1 + self.normal(5000) / 200).astype(np.float16)
        (found,) = self.results("long", x)
        self.assert_close(found, np.cumprod((x * x).astype(np.float64)) + x, 17)

    def test_two_scans_and_a_sum(self):
        x = 0.5 + self.random.random((9, 5))
        (found,) = self.results("twice", x)
        exact = np.sqrt(oracles.widen(x).cumprod(0)).cumprod(1).sum(1)
        self.assert_close(found, exact, 32)

    def test_a_fused_recurrence(self):
        for shape in [(3, 7), (2, 3000)]:
            gate, x = self.random.random((2, *shape), np.float32)
            first = self.random.random((shape[0], 1), np.float32)
            (found,) = self.results("gated", gate, x, first)
            self.assert_close(found, recur(gate, (1 - gate) * x, first) * x, 17)

    def test_computed_initial_values(self):
        a, root = self.random.random((5, 20), np.float32), self.normal(5, 1)
        (found,) = self.results("seeded", a, root)
        back = a[:, ::-1]
        self.assert_close(found, recur(back, back, root * root)[:, ::-1], 16)

    def test_initial_values_reach_every_chunk(self):
        a = 1 - self.random.random((2, 2, 1, 100, 3), np.float32) / 100
        first = 1000 * self.random.random((2, 2, 1, 1, 3), np.float32)
        (found,) = self.results("chunked", a, first, a)

        def rows(x):
            return x.swapaxes(3, 4).reshape(12, -1)

        self.assert_close(rows(found), recur(rows(a), rows(a), rows(first)), 16)

    def test_a_recurrence_of_an_exact_length_wins_dispatch(self):
        a, b = self.random.random((2, 3, 11))
        np.save(self.folder / "a.npy", a)
        np.save(self.folder / "first.npy", b[:, 0])
        verb = [
            "linear-recurrence",
            "--dim=1",
            "--initial=first.npy",
            "-oh.npy",
            "a.npy",
        ]
        self.assertRegex(self.chosen_entry(*verb, x=b), "^eleven_as_linear_recurrence_")
        self.assert_close(np.load(self.folder / "h.npy"), recur(a, b, b), 16)

    def test_an_exact_length_wins_dispatch(self):
        verb = ["cumprod", "--dim=0", "--reverse", "-o", "y.npy"]
        x = 1 + self.normal(37, 11) / 8
        self.assertRegex(self.chosen_entry(*verb, x=x), "^exact_as_cumprod_")
        exact = np.cumprod(x[::-1].astype(np.float64), 0)[::-1]
        self.assert_close(np.load(self.folder / "y.npy"), exact, 16)
        self.assertRegex(self.chosen_entry(*verb, x=x[1:]), "^cumprod_f32_")
