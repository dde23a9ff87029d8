"""What a team would build in Python: SimpleITK, PyTorch and transformers, with the model kept warm.

Prints one JSON line per series: scores, sentences, each stage's best seconds, and the peak memory so far.
"""

import argparse
import json
import resource
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer

from ctagrg import LABELS, CtAgrg, model_input

NIFTI_INT16 = 4
Scan = tuple[torch.Tensor, tuple[float, ...]]
"""HU and spacing on axes (to superior, to left, to posterior)."""


def read_series(folder: Path) -> Scan:
    import SimpleITK as sitk  # here, so that a GPU machine can do without it

    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    image = sitk.DICOMOrient(sitk.ReadImage(files, sitk.sitkFloat32), "LPS")
    x, y, z = image.GetSpacing()
    return torch.from_numpy(sitk.GetArrayFromImage(image)).transpose(1, 2).contiguous(), (z, x, y)


def read_converted(file: Path) -> Scan:
    """A .nii as `ctscribe convert` writes it: int16, running to the left, posterior and superior."""
    data = file.read_bytes()
    if struct.unpack_from("<h", data, 70) != (NIFTI_INT16,) or not data.startswith(b"n+1", 344):
        raise ValueError(f"{file} is not a .nii from `ctscribe convert`")
    shape, (x, y, z) = struct.unpack_from("<3h", data, 42), struct.unpack_from("<3f", data, 80)
    hu = np.frombuffer(data, "<i2", offset=352).reshape(shape[::-1]).astype(np.float32)
    return torch.from_numpy(hu).transpose(1, 2).contiguous(), (z, x, y)


@contextmanager
def timed(best: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    best[stage] = min(best.get(stage, float("inf")), time.perf_counter() - start)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("series", type=Path, nargs="+", help="DICOM folders, or files of `ctscribe convert`")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--positions", choices=["wpe", "wte"], default="wpe")
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()

    dtype = getattr(torch, args.dtype)
    torch.backends.cudnn.allow_tf32 = False  # float32 is the oracle, so it keeps all its bits
    model = CtAgrg.load(args.checkpoint, args.positions).to(args.device, dtype)
    tokenizer = AutoTokenizer.from_pretrained(args.checkpoint / "gpt2")
    thresholds = json.loads((args.checkpoint / "thresholds.json").read_text())["thresholds"]
    chunk = 2 if args.device == "cpu" else 80  # small chunks stay in the CPU's cache

    for path in args.series:
        seconds: dict[str, float] = {}
        for _ in range(args.runs):
            with timed(seconds, "read"):
                hu, spacing = read_series(path) if path.is_dir() else read_converted(path)
            with timed(seconds, "resample"):
                volume = model_input(hu, spacing, model.sizes)
            del hu
            with timed(seconds, "classify"):
                scores, embeddings = model.visual_encoder(volume.to(args.device, dtype), chunk)
            present = [i for i, name in enumerate(LABELS) if scores[i] > thresholds[name]]
            with timed(seconds, "describe"):
                tokens = model.language_model(embeddings, present) if present else []
        result = {
            "scores": dict(zip(LABELS, scores.tolist(), strict=True)),
            "sentences": {LABELS[i]: tokenizer.decode(t) for i, t in zip(present, tokens, strict=True)},
            "seconds": seconds | {"total": sum(seconds.values())},
            "peak_kib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
