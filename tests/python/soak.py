"""Checks that the node's memory stays flat over many small studies. Needs Linux and dcmtk."""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench_node import ENVIRONMENT, TITLE, gigabytes, node, running, wait_for

BUNDLE = Path(__file__).parents[2] / "src/cli/demo/bundle"
# Studies between two readings. The node works off each batch before the next is sent.
BATCH = 20
SENDERS = 4
MAX_GROWTH = 1.1


def send(binary: Path, port: int, seed: int, folder: Path) -> None:
    subprocess.run([binary, "phantom", folder, "--seed", str(seed)], check=True, capture_output=True)
    storescu: list[str | Path] = ["storescu", "-aec", TITLE, "+sd", "127.0.0.1", str(port), folder]
    subprocess.run(storescu, check=True, env=ENVIRONMENT)
    shutil.rmtree(folder)


def is_idle(binary: Path, data_dir: Path) -> bool:
    time.sleep(0.2)  # asking costs more than a study does
    shown = subprocess.run([binary, "status", "--json", "--data-dir", data_dir], capture_output=True)
    status: dict[str, Any] = json.loads(shown.stdout)
    series = [status["queue"][state] for state in ("receiving", "analysing", "waiting")]
    return not any(series + [destination["pending"] for destination in status["destinations"]])


def measure(binary: Path, studies: int, scratch: Path) -> list[tuple[float, int, int]]:
    """Resident megabytes, open files and threads after each batch."""
    readings = []
    flags: list[str | Path] = ["--model", BUNDLE, "--quiet-seconds", "0", "--keep-reported-days", "0"]
    with (
        running(lambda port: ["storescp", "--ignore", str(port)]) as pacs,
        node(binary, scratch, *flags, "--pacs", f"PACS@127.0.0.1:{pacs.port}") as server,
        ThreadPoolExecutor(SENDERS) as senders,
    ):
        for first in range(0, studies, BATCH):
            seeds = range(first, min(first + BATCH, studies))
            list(senders.map(lambda seed: send(binary, server.port, seed, scratch / str(seed)), seeds))
            wait_for(lambda: is_idle(binary, scratch / "node"), "the reports")
            files, threads = (len(list(Path(f"/proc/{server.pid}/{it}").iterdir())) for it in ("fd", "task"))
            readings.append((1000 * gigabytes(server.pid, "status", "VmRSS"), files, threads))
        url = subprocess.check_output([binary, "db", "url", "--data-dir", scratch / "node"], text=True)
        delivered = "select count(delivered_at) from audit.deliveries where kind = 'narrative'"
        reports = int(subprocess.check_output(["psql", url.strip(), "-XAtc", delivered]))
        if reports != studies:
            raise SystemExit(f"{reports} reports of {studies} studies")
        subprocess.run([binary, "audit", "verify", "--data-dir", scratch / "node"], check=True)
    return readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--studies", type=int, default=2000)
    args = parser.parse_args()
    if args.studies < 4 * BATCH:
        parser.error(f"give at least {4 * BATCH} studies")
    with tempfile.TemporaryDirectory() as scratch:
        readings = measure(args.binary.resolve(), args.studies, Path(scratch))

    print("| Quarter | Resident, MB | Open files | Threads |\n|---|--:|--:|--:|")
    medians = []
    for quarter in range(4):
        part = readings[quarter * len(readings) // 4 : (quarter + 1) * len(readings) // 4]
        medians.append([statistics.median(column) for column in zip(*part, strict=True)])
        print(f"| {quarter + 1} | {' | '.join(f'{median:.0f}' for median in medians[-1])} |")
    if medians[3][0] > MAX_GROWTH * medians[1][0]:
        raise SystemExit("the node's memory grows")


if __name__ == "__main__":
    main()
