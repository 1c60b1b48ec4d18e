#!/usr/bin/env python3
"""Extracts a LoRA adapter from a model and a fine-tuned copy of it.

The change of each weight matrix becomes B · A, from its leading singular triplets: no
other product of that rank is over 1% nearer in the spectral norm. A model is a name on
Hugging Face, which needs the package huggingface_hub, or a .safetensors file.
"""

import argparse
import importlib
import re
from pathlib import Path
from typing import Any

from torch import Tensor

import gems

BASE = "distilbert/distilbert-base-uncased"
TUNED = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def load(model: str) -> dict[str, Tensor]:
    if not Path(model).is_file():
        hub = importlib.import_module("huggingface_hub")
        model = hub.hf_hub_download(model, "model.safetensors")
    files: Any = importlib.import_module("safetensors.torch")
    return dict(files.load_file(model))


def extract(
    base: dict[str, Tensor],
    tuned: dict[str, Tensor],
    match: str,
    rank: int,
    device: str,
) -> dict[str, Tensor]:
    """The adapter's matrices, for each weight whose name has the pattern `match`."""
    adapter = {}
    for name in sorted(base.keys() & tuned.keys()):
        if base[name].ndim != 2 or not re.search(match, name):
            continue
        change = tuned[name].to(device).float() - base[name].to(device).float()
        u, s, vh = gems.linalg.svd_lowrank(change, rank)
        root, layer = s.sqrt(), name.removesuffix(".weight")
        adapter[f"{layer}.lora_A.weight"] = (root[:, None] * vh).contiguous()
        adapter[f"{layer}.lora_B.weight"] = (u * root).contiguous()
        print(f"{layer}: keeps {s.norm() ** 2 / change.norm() ** 2:.1%} of the change")
    return adapter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--tuned", default=TUNED)
    parser.add_argument("--match", default=r"\.(q|v)_lin\.", help="of weights' names")
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--device", default="cuda", help="cpu needs GEMS_EMULATE=1")
    parser.add_argument("-o", "--output", default="adapter.safetensors")
    given = parser.parse_args()
    models = load(given.base), load(given.tuned)
    adapter = extract(*models, given.match, given.rank, given.device)
    if not adapter:
        parser.error(f"the models share no matrix whose name has {given.match!r}")
    importlib.import_module("safetensors.torch").save_file(adapter, given.output)


if __name__ == "__main__":
    main()
