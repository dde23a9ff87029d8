"""Times each text metric beside the library that defines it, and compares their values, as Markdown.

REPORTS is a table for `ctscribe evaluate impression`. Its reports are repeated to fill each size. Neither
side's time includes loading. Metrics without a model get one thread, and the others all.
It needs the libraries that text_metrics.py names.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import csv
import itertools
import json
import math
import os
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr

from text_metrics import MEASURES, Measure, Texts, Values, bartscore, bertscore

RESAMPLES = 1000


def evaluate(binary: Path, table: Path, out: Path, flags: list[str], threads: int) -> dict[str, float]:
    """The seconds that ctscribe logs for each metric."""
    environment = os.environ | {"RUST_LOG": "ctscribe::eval=debug", "RAYON_NUM_THREADS": str(threads)}
    command = [str(binary), "evaluate", "impression", str(table), "--as-written", "--out", str(out), *flags]
    log = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stderr
    return {name: float(seconds) for name, seconds in re.findall(r'metric="(\w+)" seconds=(\S+)', log)}


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def extracted(binary: Path, reports: Path, scratch: Path) -> list[Texts]:
    """Each report's extracted statements, its Impression and its findings, as ctscribe reads them."""
    evaluate(binary, reports, scratch, [], threads=0)
    command = [str(binary), "impression", str(reports), "--json"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    prompts = {it["id"]: it["prompt"] for it in map(json.loads, lines)}
    findings = {id: it.partition("Findings: ")[2].rpartition(" Indication:")[0] for id, it in prompts.items()}
    return [Texts(it["generated"], it["reference"], findings[it["id"]]) for it in read(scratch / "rows.csv")]


def timed(measure: Measure, texts: list[Texts], runs: int) -> tuple[float, Values]:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        values = measure(texts)
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def write(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["id", *header], *([at, *row] for at, row in enumerate(rows))])


def show(title: str, key: str, runs: list[dict[str, float]], theirs: float, worst: float) -> None:
    ours = min(run[key] for run in runs)
    print(f"| {title} | {key} | {ours:.4f} | {theirs:.4f} | {theirs / ours:.1f} | {worst:.0e} |", flush=True)


def difference(ours: str, theirs: float | None) -> float:
    if ours and theirs is not None:
        return abs(float(ours) - theirs)
    return math.inf if ours or theirs is not None else 0.0


def correlate(rows: list[dict[str, str]], scores: list[int], metrics: dict[str, Any]) -> tuple[float, float]:
    """SciPy's seconds for each resample's means and correlations, and the largest difference."""
    keys = [key for key in metrics if all(row[key] for row in rows)]
    table = np.array(
        [[score, *(row[key] for key in keys)] for score, row in zip(scores, rows, strict=True)], dtype=float
    )
    table = table.astype(np.float32)
    start = time.perf_counter()
    for drawn in np.random.default_rng(0).integers(len(table), size=(RESAMPLES, len(table))):
        table[drawn].mean(axis=0), spearmanr(table[drawn])
    seconds = time.perf_counter() - start
    ours = [metrics[key]["spearman"]["reader"]["value"] for key in keys]
    return seconds, np.nanmax(abs(spearmanr(table).statistic[0, 1:] - np.array(ours, dtype=float)))


def compare(args: argparse.Namespace, title: str, texts: list[Texts], models: dict[str, Measure]) -> None:
    flags = ["--device", "cpu", "--precision", args.precision]
    flags += [word for key in models for word in (f"--{key}", getattr(args, key))]
    flags += ["--bertscore-layer", str(args.bertscore_layer)] if "bertscore" in models else []
    scores = random.Random(0).choices(range(1, 6), k=len(texts))
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        write(out / "texts.csv", ["generated", "impression", "findings"], texts)
        write(out / "readers.csv", ["reader"], zip(scores))
        flags += ["--readers", str(out / "readers.csv")]
        threads = torch.get_num_threads() if models else 1
        runs = [evaluate(args.binary, out / "texts.csv", out, flags, threads) for _ in range(args.runs)]
        rows, metrics = read(out / "rows.csv"), json.loads((out / "evaluation.json").read_text())["metrics"]

    for key, measure in (models or MEASURES).items():
        theirs, values = timed(measure, texts, args.runs)
        # PyTorch's time is the better of f32 and bfloat16, and its values are f32's.
        if models:
            with torch.autocast("cpu", torch.bfloat16):
                theirs = min(theirs, timed(measure, texts, args.runs)[0])
        worst = max(
            difference(row[name], it[name]) for row, it in zip(rows, values, strict=True) for name in it
        )
        show(title, key, runs, theirs, worst)
    if not models:
        show(title, "intervals", runs, *correlate(rows, scores, metrics))


def main() -> None:
    built = Path(__file__).resolve().parents[2] / "target/release/ctscribe"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path)
    parser.add_argument("--binary", type=Path, default=built, help="default: the release build")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10, 2000], metavar="REPORTS")
    parser.add_argument("--bertscore", metavar="MODEL")
    parser.add_argument("--bertscore-layer", type=int, default=10, help="default: roberta-base's")
    parser.add_argument("--bartscore", metavar="MODEL")
    parser.add_argument("--model-sizes", type=int, nargs="*", default=[2, 32], metavar="REPORTS")
    parser.add_argument("--precision", choices=["auto", "f32"], default="auto", help="ctscribe's")
    parser.add_argument("--runs", type=int, default=2, help="the best of this many counts (default: 2)")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        texts = extracted(args.binary, args.reports, Path(scratch))
    print("| Texts | Metrics of | ctscribe, s | Library, s | Times as fast | Largest difference |")
    print("|---|---|---|---|---|---|")
    for size in args.sizes:
        compare(args, f"{size} Impressions", list(itertools.islice(itertools.cycle(texts), size)), {})
    if args.sizes:
        whole = [
            Texts(a.findings, b.findings, c.findings)
            for a, b, c in itertools.batched(texts[: len(texts) // 3 * 3], 3)
        ]
        compare(args, f"{len(whole)} whole findings", whole, {})
    models = {"bertscore": bertscore(args.bertscore, args.bertscore_layer)} if args.bertscore else {}
    models |= {"bartscore": bartscore(args.bartscore)} if args.bartscore else {}
    for size in args.model_sizes if models else []:
        compare(args, f"{size} Impressions", texts[:size], models)


if __name__ == "__main__":
    main()
