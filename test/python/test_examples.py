"""The Python programs of examples/ give the right answers."""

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
    """Of a model small enough for the emulator, whose change is nearly of rank 3."""
    base = torch.nn.TransformerEncoderLayer(40, 2, 48).state_dict()
    tuned = {name: x + 1e-3 * torch.randn_like(x) for name, x in base.items()}
    tuned["linear1.weight"] += torch.randn(48, 3) @ torch.randn(3, 40)
    extract = runpy.run_path(str(EXAMPLES / "lora.py"))["extract"]
    adapter = extract(base, tuned, "linear", 3, device)
    assert len(adapter) == 4
    for layer in ("linear1", "linear2"):
        change = tuned[f"{layer}.weight"] - base[f"{layer}.weight"]
        a, b = (adapter[f"{layer}.lora_{side}.weight"].cpu() for side in "AB")
        least = torch.linalg.svdvals(change)[3:].norm().item()
        assert (change - b @ a).norm().item() == pytest.approx(least, rel=1e-3)
