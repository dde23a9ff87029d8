"""Runs the PyTorch baseline and ctscribe on the same scans, and prints the results side by side."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).parent
BUILT = SCRIPTS.resolve().parents[1] / "target/release/ctscribe"
STAGES = ["read", "measure", "resample", "classify", "describe", "total"]
BASELINE, ORACLE = "PyTorch bf16", "PyTorch f32"
DTYPES = {BASELINE: "bfloat16", ORACLE: "float32"}


@dataclass(frozen=True)
class Result:
    """One way of running the model on one scan. The seconds are each stage's best."""

    scores: dict[str, float]
    sentences: dict[str, str]
    seconds: dict[str, float]
    peak_kib: int

    def score_error(self, oracle: "Result") -> float:
        return max(abs(self.scores[label] - score) for label, score in oracle.scores.items())

    def same_sentences(self, oracle: "Result") -> int:
        return len(self.sentences.items() & oracle.sentences.items())


def call(*command: object) -> tuple[str, int]:
    """-> what the command printed, and its peak memory in KiB. Its failure ends the script."""
    words = [str(word) for word in command]
    print("+", *words, file=sys.stderr, flush=True)
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{words[0]} failed")
    return printed, usage.ru_maxrss


def write_phantom(binary: Path, parent: Path, slices: int) -> Path:
    folder = parent / f"phantom-{slices}"
    call(binary, "phantom", folder, "--slices", slices, "--size", 512)
    return folder


def run_pytorch(checkpoint: Path, scans: list[Path], runs: int, *flags: str) -> list[dict[str, Result]]:
    """For each scan, its result in both types. One process a type, so later runs are warm."""
    results: list[dict[str, Result]] = [{} for _ in scans]
    for name, dtype in DTYPES.items():
        options = ["--dtype", dtype, "--runs", runs, *flags]
        printed, _ = call(sys.executable, SCRIPTS / "baseline.py", checkpoint, *scans, *options)
        for result, line in zip(results, printed.splitlines(), strict=True):
            result[name] = Result(**json.loads(line))
    return results


def run_ctscribe(binary: Path, bundle: Path, scan: Path, runs: int, *flags: str) -> Result:
    """Each run is a new process. `start` is all its time outside the scan: mostly loading the model."""
    lines: list[Any] = []
    peak_kib = 0
    for _ in range(runs):
        begin = time.perf_counter()
        printed, kib = call(binary, "report", scan, "--json", "--model", bundle, *flags)
        wall = time.perf_counter() - begin
        if printed.count("\n") != 1:
            sys.exit(f"{scan} must hold one series")
        line = json.loads(printed)
        if not line["findings"]:
            sys.exit(f"the model did not read {scan}: {line['detail']}")
        line["seconds"]["start"] = wall - line["seconds"]["total"]
        lines.append(line)
        peak_kib = max(peak_kib, kib)
    findings = lines[0]["findings"]
    return Result(
        scores={it["label"]: it["score"] for it in findings},
        sentences={it["label"]: it["generated"] for it in findings if it["present"]},
        seconds={stage: min(line["seconds"][stage] for line in lines) for stage in [*STAGES, "start"]},
        peak_kib=peak_kib,
    )


def print_table(title: str, results: dict[str, Result], rivals: dict[str, str]) -> None:
    """A row for each result. `rivals` names the row that a row's speed-ups are measured against."""
    oracle = results[ORACLE]
    header = ["Seconds", *STAGES, "start", "against", "score error", "same sentences", "peak GB"]
    rows = [header, ["---", *["--:"] * (len(header) - 1)]]
    for name, result in results.items():
        rival = results[rivals[name]].seconds if name in rivals else {}
        times = []
        for stage in [*STAGES, "start"]:
            seconds = result.seconds.get(stage)
            speed_up = f" ({rival[stage] / seconds:.1f}x)" if seconds and stage in rival else ""
            times.append("" if seconds is None else f"{seconds:.2f}{speed_up}")
        sentences = f"{result.same_sentences(oracle)} of {len(oracle.sentences)}"
        parity = ["", ""] if result is oracle else [f"{result.score_error(oracle):.6f}", sentences]
        rows.append([name, *times, rivals.get(name, ""), *parity, f"{result.peak_kib * 1024 / 1e9:.2f}"])
    print(f"### {title}\n", *(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


def verdict(default: Result, exact: Result, oracle: Result) -> None:
    """Ends the script, with a failure unless both precisions are within their limits."""
    checks = {
        "f32 scores are within 0.001": exact.score_error(oracle) <= 0.001,
        "f32 findings and sentences are the same": exact.sentences == oracle.sentences,
        "default scores are within 0.02": default.score_error(oracle) <= 0.02,
    }
    for claim, holds in checks.items():
        print("passed:" if holds else "FAILED:", claim)
    sys.exit(not all(checks.values()))
