import numpy as np
from module_test import ModuleTest


class Constants(ModuleTest):
    module = "trained"

    def test_resources(self):
        y, pairs = self.results("weigh", np.ones(2, "f4"))
        self.assertEqual((y.tolist(), pairs.tolist()), ([1, 3], [1 + 2j, 3 + 4j]))

    def test_flags_in_place(self):
        x = np.array([[2, 3, 4]] * 2, "f4")
        for reverse, before in (False, [1, 2, 6]), (True, [12, 4, 1]):
            found = [y[1].tolist() for y in self.results("flags", x, reverse)]
            self.assertEqual(found, [before, [24, 12, 4], [32, 15, 4]])

    def test_a_refusal_names_the_size_expected(self):
        scale = np.array(1, "f4")
        for shape, cause in (
            ((2, 4), "expected the size 3 in dimension 1 of argument 2, not 4"),
            ((5, 3), "expected the size 2 in dimension 0 of argument 2, not 5"),
        ):
            x, gradient = self.normal(2, 3), self.normal(*shape)
            self.refuse("wave_backward", x, scale, gradient, cause=cause)
