"""Checks ctscribe against PyTorch on a GPU, and times both. It fails if their results differ.

It needs a binary with the `cuda` feature, torch, torchvision and transformers, and no network:
the weights are noise at full size, and the scan is a phantom.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from compare import (
    BASELINE,
    ORACLE,
    SCRIPTS,
    call,
    print_table,
    run_ctscribe,
    run_pytorch,
    verdict,
    write_phantom,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu tries out this script")
    parser.add_argument("--runs", type=int, default=2, help="the best of this many counts (default: 2)")
    args = parser.parse_args()
    binary, device = args.binary.resolve(), ["--device", args.device]

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        checkpoint, bundle, scan = scratch / "checkpoint", scratch / "bundle", scratch / "scan.nii"
        call(binary, "convert", write_phantom(binary, scratch, 256), scan)
        call(binary, "report", scan, *device)  # a missing GPU shows here, before the slow steps
        call(sys.executable, SCRIPTS / "make_checkpoint.py", "offline", checkpoint)
        call(binary, "model", "import", "ct-agrg", checkpoint, bundle)
        [results] = run_pytorch(checkpoint, [scan], args.runs, *device)
        default = run_ctscribe(binary, bundle, scan, args.runs, *device)
        exact = run_ctscribe(binary, bundle, scan, args.runs, *device, "--precision", "f32")

    results |= {"ctscribe": default, "ctscribe f32": exact}
    print_table(f"A phantom on {args.device}", results, {"ctscribe": BASELINE, "ctscribe f32": ORACLE})
    verdict(default, exact, results[ORACLE])


if __name__ == "__main__":
    main()
