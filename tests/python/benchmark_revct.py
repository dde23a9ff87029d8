"""Times RevCT beside the package `colipri` on this machine's CPU, and fails if their results differ."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from compare import BASELINE, BUILT, DTYPES, ORACLE, SCRIPTS, Result, call, print_table, run_ctscribe, verdict


def run_colipri(weights: Path, scan: Path, row: str) -> str:
    return call(sys.executable, SCRIPTS / "revct.py", weights, scan, "--dtype", DTYPES[row])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="RevCT's files, or what `make_revct.py full` writes")
    parser.add_argument("scan", type=Path, help="a DICOM folder of one series, or a NIfTI file")
    parser.add_argument("--binary", type=Path, default=BUILT, help="default: the release build")
    parser.add_argument("--oracle", type=Path, help="what revct.py printed in f32, to spare that run")
    args = parser.parse_args()

    lines = {
        ORACLE: args.oracle.read_text() if args.oracle else run_colipri(args.weights, args.scan, ORACLE),
        BASELINE: run_colipri(args.weights, args.scan, BASELINE),
    }
    results = {name: Result(**json.loads(line)) for name, line in lines.items()}
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch) / "bundle"
        call(args.binary, "model", "import", "rev-ct", args.weights, bundle)
        default = run_ctscribe(args.binary, bundle, args.scan, 1, "--device", "cpu")
        exact = run_ctscribe(args.binary, bundle, args.scan, 1, "--device", "cpu", "--precision", "f32")

    results |= {"ctscribe": default, "ctscribe f32": exact}
    print_table(args.scan.name, results, {"ctscribe": BASELINE, "ctscribe f32": ORACLE})
    verdict(default, exact, results[ORACLE])


if __name__ == "__main__":
    main()
