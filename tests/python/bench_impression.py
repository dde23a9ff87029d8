"""Times `ctscribe impression` beside transformers on the first rows of a table, as Markdown.

Loading the model is timed apart. transformers runs in each precision and batch size, and its best counts.
"""

import argparse
import csv
import json
import tempfile
import time
from itertools import batched, product
from pathlib import Path
from typing import Any

import torch

from compare import BUILT, call
from seq2seq import generate, load

DTYPES = {"bfloat16": torch.bfloat16, "f32": torch.float32}


def run_ctscribe(args: argparse.Namespace, model: str, rows: int, *flags: str) -> tuple[list[Any], float]:
    """-> its lines, and the seconds of the whole process."""
    with args.table.open(newline="") as source, tempfile.NamedTemporaryFile("w", newline="") as head:
        csv.writer(head).writerows(list(csv.reader(source))[: 1 + rows])
        head.flush()
        seconds = []
        for _ in range(args.runs):
            start = time.perf_counter()
            printed, _ = call(args.binary, "impression", head.name, "--model", model, "--json", *flags)
            seconds.append(time.perf_counter() - start)
    return [json.loads(line) for line in printed.splitlines()], min(seconds)


def run_transformers(tokenizer: Any, network: Any, prompts: list[str], batch: int) -> tuple[int, float]:
    """-> the characters that it wrote, and its seconds."""
    start = time.perf_counter()
    batches = batched(sorted(prompts, key=len), batch)
    tokens = [row for some in batches for row in generate(tokenizer, network, list(some))]
    written = tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return sum(map(len, written)), time.perf_counter() - start


def compare(args: argparse.Namespace, model: str) -> None:
    _, loading = run_ctscribe(args, model, 0, "--device", "cpu")
    networks = {name: load(model, DTYPES[name]) for name in args.dtypes}
    for tokenizer, network in networks.values():
        run_transformers(tokenizer, network, ["Findings: A warm-up."], 1)
    for rows in args.rows:
        lines, seconds = run_ctscribe(args, model, rows, "--device", "cpu")
        prompts = [line["prompt"] for line in lines]
        ways = product(networks, {min(batch, rows) for batch in args.batches})
        theirs = {(name, batch): run_transformers(*networks[name], prompts, batch) for name, batch in ways}
        (name, batch), (characters, best) = min(theirs.items(), key=lambda way: way[1][1])
        ours = seconds - loading
        cells = [Path(model).name, rows, f"{best:.2f} ({name}, {batch} at once)", f"{ours:.2f}"]
        cells += [f"{best / ours:.1f}", f"{loading:.1f}"]
        cells += [f"{characters}, {sum(len(line['generated']) for line in lines)}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--binary", type=Path, default=BUILT, help="default: the release build")
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 24])
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 8], help="for transformers")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES), help="the same")
    parser.add_argument("--runs", type=int, default=2, help="of ctscribe's; the best counts")
    args = parser.parse_args()
    print("| Model | Reports | transformers | ctscribe | Times faster | Loading | Characters written |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for model in args.models:
        compare(args, model)


if __name__ == "__main__":
    main()
