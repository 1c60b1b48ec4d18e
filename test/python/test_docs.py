"""The examples of the manual run."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    ("page", "ops"),
    [
        ("README.md", {"svd", "cumprod"}),
        ("docs/python.md", {"svd", "cumprod"}),
        ("docs/leading.md", {"svd"}),
        ("docs/polar.md", {"svd", "compose_rotation", "formula"}),
        ("docs/pytorch.md", {"svd", "cumprod"}),
        ("docs/recurrence.md", {"linear_recurrence"}),
    ],
)
def test_the_example_runs_on_gems(device, ran, page, ops):
    (code,) = re.findall(r"```python\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)
    exec(code.replace('"cuda"', repr(device)), {})
    assert ops <= set(ran)
