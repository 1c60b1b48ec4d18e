"""The Python programs of examples/ give the right answers."""

import re
import runpy
from pathlib import Path

import pytest
import torch

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_the_elastic_block(device, capsys):
    example = runpy.run_path(str(EXAMPLES / "elastic.py"))
    found = example["recover_stiffness"](device)
    assert found == pytest.approx(example["TRUE_STIFFNESS"], rel=1e-3)
    assert "nan" not in capsys.readouterr().out


def test_the_lora_adapter(device):
    """Of one layer of DistilBERT. The two models are 540 MB, which the hub caches."""
    errors = pytest.importorskip("huggingface_hub.errors")
    example = runpy.run_path(str(EXAMPLES / "lora.py"))
    try:
        base, tuned = (example["load"](example[name]) for name in ("BASE", "TUNED"))
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        pytest.skip(f"the models are out of reach: {error}")
    layer, rank = "distilbert.transformer.layer.0.attention.q_lin", 8
    adapter = example["extract"](base, tuned, re.escape(layer), rank, device)
    a, b = (adapter.pop(f"{layer}.lora_{side}.weight").cpu() for side in "AB")
    assert not adapter and a.shape == (rank, 768) and b.shape == (768, rank)
    change = tuned[f"{layer}.weight"] - base[f"{layer}.weight"]
    least = torch.linalg.svdvals(change)[rank]
    assert torch.linalg.matrix_norm(change - b @ a, 2) <= 1.01 * least
