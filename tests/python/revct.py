"""RevCT, by its encoder's makers' package `colipri` and its heads in numpy.

Prints one JSON line per scan, as baseline.py does. A present finding has a sentence of null.
"""

import argparse
import json
import resource
from pathlib import Path
from typing import Any

import colipri
import numpy as np
import torch
from safetensors.torch import load_file

from baseline import timed

ENCODER = "encoder."


def overrides(folder: Path) -> dict[str, Any]:
    """What `colipri` must be told of weights that have other sizes than the published ones."""
    return json.loads((folder / "config.json").read_text()).get("colipri_overrides", {})


def new_encoder(settings: dict[str, Any]) -> Any:
    return colipri.get_model(pretrained=False, image_only=True, **settings)


def encode(encoder: Any, volumes: torch.Tensor) -> np.ndarray:
    """[scans, 1, x, y, z] -> [scans, features], as the heads learned from them."""
    features = encoder.encode_image(volumes, pool=True, project=True, normalize=False)
    return features.half().double().numpy()


class RevCt:
    def __init__(self, folder: Path, dtype: torch.dtype = torch.float32) -> None:
        tensors = load_file(folder / "model.safetensors")
        self.labels = json.loads((folder / "config.json").read_text())["labels"]
        self.head = {name: it.double().numpy() for name, it in tensors.items() if ENCODER not in name}
        self.encoder = new_encoder(overrides(folder))
        self.encoder.load_state_dict(
            {name.removeprefix(ENCODER): it for name, it in tensors.items() if ENCODER in name}
        )
        self.encoder.to(dtype)
        self.dtype = dtype

    def judge(self, volume: torch.Tensor) -> tuple[dict[str, float], list[str]]:
        """-> each label's probability, and the labels that are present."""
        head = self.head
        [features] = encode(self.encoder, volume[None].to(self.dtype))
        standard = (features - head["scaler.mean"]) / head["scaler.scale"]
        logits = head["head.original_weight"] @ standard + head["head.original_bias"]
        scores, present = {}, []
        for row, (label, logit) in enumerate(zip(self.labels, logits, strict=True)):
            curve = head[f"calibration.{row}.x"], head[f"calibration.{row}.y"]
            scores[label] = float(np.interp(1 / (1 + np.exp(-logit)), *curve))
            if logit >= head["decision.threshold_bias"][row]:
                present.append(label)
        return scores, present


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a folder with config.json and model.safetensors")
    parser.add_argument("scans", type=Path, nargs="+", help="DICOM folders or NIfTI files")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    args = parser.parse_args()

    model = RevCt(args.weights, getattr(torch, args.dtype))
    processor = colipri.get_processor(image_only=True, **overrides(args.weights))
    for path in args.scans:
        seconds: dict[str, float] = {}
        # The package reads and resamples in one call.
        with timed(seconds, "read"):
            [image] = processor.process_images(path)
        with timed(seconds, "classify"):
            scores, present = model.judge(image.data)
        result = {
            "scores": scores,
            "sentences": dict.fromkeys(present),
            "seconds": seconds | {"total": sum(seconds.values())},
            "peak_kib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
