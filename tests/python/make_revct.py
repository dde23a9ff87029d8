"""Write seeded noise in the layout of RevCT's files, for parity and speed runs. Its scores mean nothing.

  full   the published sizes
  small  the tests' fixture, with what `colipri` makes of a fixed volume in expected.json

The features are standardised over drawn bodies, as RevCT's are over scans. So the scores turn on the
small part of a feature that differs between scans, and a mistake in the encoder shows in them.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from ctagrg import LABELS
from revct import ENCODER, RevCt, encode, new_encoder

BACKBONE = "model.image_encoder.backbone"
SMALL_SHAPE = [40, 48, 56]
SMALL = {
    "image_embed_dim": 72, "projection_dim": 24, "spacing": 8,
    f"{BACKBONE}.eva_depth": 2, f"{BACKBONE}.eva_numheads": 3, f"{BACKBONE}.input_shape": SMALL_SHAPE,
    "model.image_encoder.pooler.num_heads": 3,
    "processor.image_transform.transforms.crop_or_pad.target_shape": SMALL_SHAPE,
}  # fmt: skip
SMALL_VARIANT = {
    "scope": {"subjects": "phantoms", "contrast": False, "min_age_years": 18, "max_slice_spacing_mm": 5},
    "preprocessing": {
        "axes": ["right", "anterior", "superior"], "shape": SMALL_SHAPE, "spacing_mm": [8, 8, 8],
        "window_hu": [-1000, 1000], "range": [-1, 1], "sampling": "torchio",
    },
    "heads": 3,
}  # fmt: skip


def with_noise(encoder: Any) -> Any:
    """The package's own start has even attention, faint branches, and norms of ones and zeros."""
    for name, tensor in encoder.named_parameters():
        if "gamma" in name:
            tensor.uniform_(0.1, 0.5)
        elif tensor.ndim == 1:
            tensor.add_(torch.randn_like(tensor) * 0.1)
        else:
            sharpness = 1.5 if "q_proj" in name or "k_proj" in name else 1
            tensor.normal_(std=sharpness / tensor[0].numel() ** 0.5)
    return encoder


def body(shape: list[int]) -> torch.Tensor:
    """A noisy trunk of any build, with two lungs, between slabs of padding."""
    x, y, z = torch.meshgrid([torch.linspace(-1, 1, side) for side in shape], indexing="ij")
    wide, deep, long, lungs = torch.rand(4) * 0.3 + torch.tensor([0.7, 0.5, 0.65, 0.7])
    is_trunk = ((x / wide) ** 2 + (y / deep) ** 2 < 1) & (z.abs() < long)
    is_lung = ((x.abs() / wide - 0.42) / 0.36) ** 2 + (y / deep / 0.7) ** 2 + (z / 0.7) ** 2 < lungs
    return torch.where(is_trunk, torch.where(is_lung, -0.85, 0.0) + torch.randn(shape) * 0.08, -1.0)[None]


def heads(features: torch.Tensor) -> dict[str, torch.Tensor]:
    labels, width = len(LABELS), features.shape[1]
    tensors = {
        "scaler.mean": features.mean(0),
        "scaler.scale": features.std(0),
        "head.original_weight": torch.randn(labels, width) / width**0.5,
        "head.original_bias": torch.randn(labels) * 0.3,
        "decision.threshold_bias": torch.randn(labels) * 0.5,
    }
    for row in range(labels):
        for axis in "xy":
            steps = torch.rand(10 + row) + 0.5
            tensors[f"calibration.{row}.{axis}"] = steps.cumsum(0) / (steps.sum() + 0.5)
    folded = tensors["head.original_weight"] / tensors["scaler.scale"]
    bias = tensors["head.original_bias"] - folded @ tensors["scaler.mean"]
    decision_bias = bias - tensors["decision.threshold_bias"]
    return tensors | {"head.weight": folded, "head.raw_bias": bias, "head.decision_bias": decision_bias}


def write_expected(out: Path) -> None:
    """For the volume that tests/it/model/rev_ct.rs also makes: a box of noise in air."""
    volume = torch.arange(torch.Size(SMALL_SHAPE).numel()).square().remainder(1021) / 1021 - 0.75
    volume = volume.reshape(SMALL_SHAPE)
    volume[:, :9] = volume[:, 39:] = volume[:, :, :8] = volume[:, :, 50:] = -1
    scores, present = RevCt(out).judge(volume[None])
    (out / "expected.json").write_text(json.dumps({"scores": scores, "present": present}, indent=1) + "\n")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["full", "small"])
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    is_small = args.kind == "small"

    torch.manual_seed(0)
    # No weight depends on the grid, so a coarse one serves to find the features' spread.
    encoder = with_noise(new_encoder(SMALL if is_small else {f"{BACKBONE}.input_shape": SMALL_SHAPE}))
    features = torch.from_numpy(encode(encoder, torch.stack([body(SMALL_SHAPE) for _ in range(16)])))
    state = (encoder.half() if is_small else encoder).state_dict()
    args.out.mkdir(parents=True, exist_ok=True)
    tensors = {ENCODER + name: it for name, it in state.items()} | heads(features)
    save_file(tensors, args.out / "model.safetensors")
    config = {"labels": LABELS} | ({"colipri_overrides": SMALL} if is_small else {})
    (args.out / "config.json").write_text(json.dumps(config, indent=1) + "\n")
    if is_small:
        (args.out / "variant.json").write_text(json.dumps(SMALL_VARIANT, indent=1) + "\n")
        write_expected(args.out)


if __name__ == "__main__":
    main()
