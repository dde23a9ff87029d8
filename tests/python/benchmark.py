"""Times every stage beside PyTorch on this machine's CPU, then the node beside Orthanc, as Markdown.

It runs the given series, and then generated ones of 60 and 2,000 slices. Scores and sentences are
compared with PyTorch's in f32. PyTorch's peak memory is that of its process up to that series.
"""

import argparse
import tempfile
from pathlib import Path

import bench_node
from compare import BASELINE, BUILT, ORACLE, call, print_table, run_ctscribe, run_pytorch, write_phantom

# Each way of running ctscribe: its flags, and the row that it is measured against.
WAYS = {
    "ctscribe": ([], BASELINE),
    "ctscribe f32": (["--precision", "f32"], ORACLE),
    "ctscribe AVX2": (["--kernels", "avx2"], ORACLE),
}


def compare_stages(args: argparse.Namespace, bundle: Path, series: list[Path]) -> None:
    baselines = run_pytorch(args.checkpoint, series, args.runs, "--positions", args.positions)
    for folder, results in zip(series, baselines, strict=True):
        for name, (flags, _) in WAYS.items():
            results[name] = run_ctscribe(args.binary, bundle, folder, args.runs, "--device", "cpu", *flags)
        print_table(folder.name, results, {name: rival for name, (_, rival) in WAYS.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="such as `make_checkpoint.py full` writes")
    parser.add_argument("series", type=Path, nargs="*", help="DICOM folders of one series each")
    parser.add_argument("--binary", type=Path, default=BUILT, help="default: the release build")
    parser.add_argument("--positions", choices=["wpe", "wte"], default="wpe")
    parser.add_argument("--runs", type=int, default=2, help="the best of this many counts (default: 2)")
    parser.add_argument("--phantoms", type=int, nargs="*", default=[60, 2000], metavar="SLICES")
    parser.add_argument("--parts", nargs="+", choices=["stages", "node"], default=["stages", "node"])
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch) / "bundle"
        call(
            args.binary, "model", "import", "ct-agrg", args.checkpoint, bundle, "--positions", args.positions
        )
        phantoms = [write_phantom(args.binary, Path(scratch), slices) for slices in args.phantoms]
        if "stages" in args.parts:
            compare_stages(args, bundle, [*args.series, *phantoms])
        if "node" in args.parts:
            bench_node.run(args.binary, bundle, [*args.series, *phantoms], args.runs)


if __name__ == "__main__":
    main()
