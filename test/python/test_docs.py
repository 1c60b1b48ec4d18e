"""The examples of the manual run."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.parametrize("page", ["python.md", "pytorch.md"])
def test_the_example_runs_on_gems(device, ran, page):
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    exec(code.replace('"cuda"', repr(device)), {})
    assert {"svd", "cumprod"} <= set(ran)
