"""The examples of the manual run."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/pytorch.md"])
def test_the_example_runs_on_gems(device, ran, page):
    (code,) = re.findall(r"```python\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)
    exec(code.replace('"cuda"', repr(device)), {})
    assert {"svd", "cumprod"} <= set(ran)
