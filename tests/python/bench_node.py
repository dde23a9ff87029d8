"""Times the node: receiving beside Orthanc, then the way from the last slice to PACS.

Needs Linux, dcmtk, Orthanc with its DICOMweb plugin, curl, openssl and psql. `benchmark.py` runs it.
"""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import generate_uid

# Without this, dcmtk leaves Nagle's algorithm on, and Orthanc then takes 40 ms or more an image.
ENVIRONMENT = {**os.environ, "TCP_NODELAY": "1"}
# Orthanc answers to any title.
TITLE = "CTSCRIBE"
# Each of eight senders sends a study of its own, with at most this many of the files.
MAX_COPIED = 300
PLUGIN = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"

Command = list[str | Path]


@dataclass
class Server:
    port: int
    pid: int
    start_seconds: float


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.01)


@contextmanager
def running(command: Callable[[int], Command]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{process.args!r} exited with {process.returncode}")
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    start = time.perf_counter()
    with subprocess.Popen(command(port), env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(listens, "the server's start")
            yield Server(port, process.pid, time.perf_counter() - start)
        finally:
            process.terminate()


def orthanc(
    folder: Path, settings: Callable[[int], dict[str, object]] = lambda _: {}
) -> AbstractContextManager[Server]:
    def command(port: int) -> Command:
        config = {
            "DicomPort": port,
            "DicomThreadsCount": 8,
            "HttpServerEnabled": False,
            "StorageDirectory": str(folder / "orthanc"),
            "SyncStorageArea": True,
            **settings(port),
        }
        (folder / "orthanc.json").write_text(json.dumps(config))
        return ["Orthanc", folder / "orthanc.json"]

    return running(command)


def node(binary: Path, folder: Path, *flags: str | Path) -> AbstractContextManager[Server]:
    serve: Command = [binary, "serve", "--data-dir", folder / "node", *flags]
    return running(lambda port: [*serve, "--listen", f"127.0.0.1:{port}"])


class Store:
    """A way for images to come in: how each server is set up for it, and who sends."""

    name = "C-STORE"

    def orthanc_settings(self, port: int) -> dict[str, object]:
        return {}

    def node_settings(self, port: int) -> str:
        return f"listen = '127.0.0.1:{port}'"

    def sender(self, port: int, files: list[Path]) -> Command:
        for file in files:
            file.read_bytes()  # so that neither server waits for the sender's disk
        return ["storescu", "-aec", TITLE, "127.0.0.1", str(port), *files]


class StoreOverTls(Store):
    """Mutual, with one RSA certificate for all sides."""

    name = "C-STORE, TLS"

    def __init__(self, scratch: str) -> None:
        self.certificate, self.key = f"{scratch}/tls.crt", f"{scratch}/tls.key"
        request = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=bench"]
        subprocess.run(
            [*request, "-out", self.certificate, "-keyout", self.key], check=True, capture_output=True
        )

    def orthanc_settings(self, port: int) -> dict[str, object]:
        return {
            "DicomTlsEnabled": True,
            "DicomTlsCertificate": self.certificate,
            "DicomTlsPrivateKey": self.key,
            "DicomTlsTrustedCertificates": self.certificate,
        }

    def node_settings(self, port: int) -> str:
        files = f"certificate = '{self.certificate}', key = '{self.key}', client_ca = '{self.certificate}'"
        return f"{super().node_settings(port)}\ntls = {{ {files} }}"

    def sender(self, port: int, files: list[Path]) -> Command:
        return [*super().sender(port, files), "+tls", self.key, self.certificate, "+cf", self.certificate]


class Stow(Store):
    """Each series is one request, which curl streams from the files."""

    name = "STOW-RS"

    def orthanc_settings(self, port: int) -> dict[str, object]:
        return {"DicomServerEnabled": False, "HttpServerEnabled": True, "HttpPort": port, "Plugins": [PLUGIN]}

    def node_settings(self, port: int) -> str:
        return f"listen = '127.0.0.1:0'\ndicomweb.listen = '127.0.0.1:{port}'"

    def sender(self, port: int, files: list[Path]) -> Command:
        super().sender(port, files)
        headers = ['Content-Type: multipart/related; type="application/dicom"', "Expect:"]
        parts = [f"-Fpart=@{file};type=application/dicom" for file in files]
        url = f"http://127.0.0.1:{port}/dicom-web/studies"
        return [
            "curl",
            "-sS",
            "--noproxy",
            "*",
            "-o",
            os.devnull,
            "-w",
            "%{http_code}",
            *(f"-H{it}" for it in headers),
            *parts,
            url,
        ]


def push(server: Server, series: list[list[Path]], way: Store | None = None) -> float:
    """Seconds until each series, from a sender of its own, has been acknowledged."""
    commands = [(way or Store()).sender(server.port, files) for files in series]
    os.sync()
    start = time.perf_counter()
    processes = [subprocess.Popen(it, env=ENVIRONMENT, stdout=subprocess.PIPE) for it in commands]
    if any([process.communicate()[0] not in (b"", b"200") or process.returncode for process in processes]):
        raise RuntimeError(f"{commands[0][0]} failed")
    return time.perf_counter() - start


def files_of(series: Path) -> list[Path]:
    return sorted(series.glob("*.dcm"))


def copy_as_new_study(files: list[Path], scratch: str) -> list[Path]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    study, series = generate_uid(), generate_uid()
    for file in files:
        image = dcmread(file)
        image.StudyInstanceUID, image.SeriesInstanceUID = study, series
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        image.save_as(folder / file.name)
    return files_of(folder)


def time_receiving(
    binary: Path, way: Store, warm_up: list[Path], series: list[list[Path]], runs: int, scratch: str
) -> str:
    """Each run is a new, empty server that has taken one small study."""

    def serve(folder: Path, port: int) -> Command:
        (folder / "node.toml").write_text(way.node_settings(port))
        return [binary, "serve", "--config", folder / "node.toml"]

    servers: list[Callable[[Path], AbstractContextManager[Server]]] = [
        lambda folder: orthanc(folder, way.orthanc_settings),
        lambda folder: running(lambda port: serve(folder, port)),
    ]
    seconds: list[list[float]] = [[], []]
    for _ in range(runs):
        for start, times in zip(servers, seconds, strict=True):
            with start(Path(tempfile.mkdtemp(dir=scratch))) as server:
                push(server, [warm_up], way)
                time.sleep(1)
                times.append(push(server, series, way))
    theirs, ours = map(min, seconds)
    return f"{way.name} | {len(series)} x {len(series[0])} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}"


def compare_receiving(binary: Path, series: list[Path], runs: int) -> None:
    print("\n| Receiving, s | By | Senders x files | Orthanc | ctscribe | Times faster |")
    print("|---|---|---|---|---|---|")
    # Nothing is removed until the end: ext4 is slow to make files where others were just deleted.
    with tempfile.TemporaryDirectory() as scratch:
        store, others = Store(), [StoreOverTls(scratch), Stow()]
        for folder in series:
            files = files_of(folder)
            studies = [copy_as_new_study(files[:MAX_COPIED], scratch) for _ in range(8)]
            warm_up = copy_as_new_study(files[:20], scratch)
            for way, sent in [(store, [files]), (store, studies), *((way, studies[:1]) for way in others)]:
                print(
                    f"| {folder.name} | {time_receiving(binary, way, warm_up, sent, runs, scratch)} |",
                    flush=True,
                )


def gigabytes(pid: int | str, file: str, field: str) -> float:
    kilobytes = re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(kilobytes[0]) * 1024 / 1e9


def time_to_pacs(binary: Path, bundle: Path, series: Path, scratch: Path) -> str:
    def query(sql: str) -> str:
        return subprocess.check_output(["psql", url, "-XAtc", sql], text=True).strip()

    with node(binary, scratch, "--model", bundle):
        pass  # the first start makes the cluster, and reads the bundle from disk
    with (
        orthanc(scratch) as pacs,
        node(binary, scratch, "--model", bundle, "--pacs", f"PACS@127.0.0.1:{pacs.port}") as server,
    ):
        url = subprocess.check_output([binary, "db", "url", "--data-dir", scratch / "node"]).decode().strip()
        push(server, [files_of(series)])
        time.sleep(10)  # the quiet time; asking sooner would only disturb the analysis
        latency = (
            "select extract(epoch from delivered_at - last_received_at) "
            "from audit.deliveries join audit.series using (series_uid) where kind = 'narrative'"
        )
        wait_for(lambda: query(latency), f"the report of {series.name}")
        postmaster = (scratch / "node/postgres/data/postmaster.pid").read_text().split()[0]
        backends = query("select pid from pg_stat_activity where pid <> pg_backend_pid()").split()
        figures = [
            server.start_seconds,
            float(query("select seconds ->> 'total' from audit.reports")),
            float(query(latency)),
            gigabytes(server.pid, "status", "VmHWM"),
            sum(gigabytes(pid, "smaps_rollup", "Pss") for pid in [postmaster, *backends]),
        ]
    return " | ".join(f"{figure:.2f}" for figure in figures)


def run(binary: Path, bundle: Path, series: list[Path], runs: int) -> None:
    compare_receiving(binary, series, runs)
    print("\n| The node | Warm start, s | Analysis, s | Last slice to PACS, s | Peak, GB | Postgres, GB |")
    print("|---|---|---|---|---|---|")
    for folder in series:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {folder.name} | {time_to_pacs(binary, bundle, folder, Path(scratch))} |", flush=True)
