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
