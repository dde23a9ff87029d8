"""Fills a node's database with invented history, and times each admin page. Fails if any is too slow.

    python bench_admin.py CTSCRIBE [--series 1000000]

Needs dcmtk and psql. A million series take about 6 GB under TMPDIR, which is removed afterwards.
"""

import argparse
import json
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlencode

from bench_node import files_of, node, push, wait_for

HERE = Path(__file__).resolve().parent
LIMIT_MS = 200
RUNS = 9


@dataclass
class Site:
    """A node with a user, who is logged in."""

    url: str
    database: str
    password: str
    token: str
    opener: urllib.request.OpenerDirector = field(
        default_factory=lambda: urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
    )

    def query(self, sql: str) -> str:
        return subprocess.check_output(["psql", self.database, "-XAtc", sql], text=True).strip()

    def fetch(self, path: str, fields: dict[str, str] | None = None) -> str:
        """Follows the redirect that a form leads to."""
        request = urllib.request.Request(self.url + path)
        if path.startswith("/api/"):
            request.add_header("Authorization", f"Bearer {self.token}")
        if fields is not None:
            request.data = (json.dumps if path.startswith("/api/") else urlencode)(fields).encode()
        with self.opener.open(request) as answer:
            return str(answer.read().decode())


@contextmanager
def filled(binary: Path, series: int, scratch: Path) -> Iterator[Site]:
    def ask(*arguments: str) -> str:
        command: list[str | Path] = [binary, *arguments, "--data-dir", scratch / "node"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    subprocess.run([binary, "phantom", scratch / "scan"], check=True, capture_output=True)
    model = HERE.parents[1] / "src/cli/demo/bundle"
    with node(binary, scratch, "--admin", address, "--model", model, "--quiet-seconds", "0") as server:
        password, token = ask("admin", "add", "bench"), ask("admin", "token", "bench")
        site = Site(f"http://{address}", ask("db", "url"), password, token)
        push(server, [files_of(scratch / "scan")])
        wait_for(lambda: site.query("select 1 from audit.reports"), "the first report")
        fill = ["psql", site.database, "-Xq", "-v", "ON_ERROR_STOP=1", "-v", f"series={series}"]
        subprocess.run([*fill, "-f", HERE / "admin_history.sql"], check=True, stdout=subprocess.DEVNULL)
        site.fetch("/login", {"name": "bench", "password": password})
        yield site


def requests(series: int) -> list[tuple[str, str, dict[str, str] | None, str]]:
    """Each has a name, a path, the fields of a POST, and text that only a right answer has."""
    row, day = "Series ", date.today() - timedelta(days=400)
    middle = series // 4000 * 1000 + 1  # a study that has a picture
    month = {"from": str(day), "to": str(day + timedelta(days=30))}
    statuses = ["in-progress", "reported", "declined", "too-large", "delivery-pending", "delivery-failed"]
    return [
        ("Overview", "/", None, "cannot connect"),
        ("Newest series", "/series", None, "and more follow"),
        ("Series halfway back", f"/series?before={2 * middle}", None, "and more follow"),
        *((f"Status {it}", f"/series?status={it}", None, f">{row}") for it in statuses),
        ("Accession", "/series", {"text": f" acc {middle}"}, f"{row}{2 * middle}<"),
        ("Patient ID", "/series", {"text": "p100"}, "ACC300"),
        ("Patient with many studies", "/series", {"text": "qa-phantom"}, "QA-PHANTOM"),
        ("The same, if declined", "/series", {"text": "qa-phantom", "status": "declined"}, "QA-PHANTOM"),
        ("No match", "/series", {"text": "nobody"}, "No series matches"),
        ("Date", "/series", {"text": day.strftime("%d %b %Y")}, str(day)),
        ("A month's declines", "/series", {**month, "status": "not-chest"}, f">{row}"),
        ("A series with its report", f"/series/{2 * middle + 1}", None, "data:image/png"),
        *(
            (f"Statistics by {it}", f"/statistics?by={it}", None, "Lung nodule")
            for it in ["day", "week", "month"]
        ),
        ("Events", "/events", None, "Older"),
        ("Events of a rare kind", "/events?kind=node-started", None, "ctscribe 0"),
        ("Events of a common kind, far back", f"/events?kind=declined&before={series}", None, "Older"),
        ("Events of a series", f"/events?series_id={2 * middle}", None, "invented"),
        ("Export of a day", "/api/v1/export", {"text": str(day)}, ",reported,"),
        ("API search", "/api/v1/search", {"status": "reported"}, '"outcome":"reported"'),
        ("Metrics", "/metrics", None, "ctscribe_decided_series"),
    ]


def time_pages(site: Site, series: int) -> float:
    """Prints a table, and returns the longest time of any request, first ones included."""
    print("| Milliseconds | First | Median | Longest |\n|---|---|---|---|")
    longest = 0.0
    for name, path, fields, expected in requests(series):
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            answer = site.fetch(path, fields)
            times.append(1000 * (time.perf_counter() - start))
            if expected not in answer:
                raise RuntimeError(f"{name}: the answer lacks {expected!r}")
        print(f"| {name} | {times[0]:.0f} | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)
        longest = max(longest, *times)
    return longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--series", type=int, default=1_000_000, help="at least 20,000")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        filled(arguments.binary, arguments.series, Path(scratch)) as site,
    ):
        for table in ["series", "reports", "findings", "deliveries", "events"]:
            print(f"{int(site.query(f'select count(*) from ctscribe.{table}')):,} {table}")
        print(site.query("select pg_size_pretty(pg_database_size(current_database()))"), end="\n\n")
        if (longest := time_pages(site, arguments.series)) > LIMIT_MS:
            raise SystemExit(f"a request took {longest:.0f} ms, which is over {LIMIT_MS}")


if __name__ == "__main__":
    main()
