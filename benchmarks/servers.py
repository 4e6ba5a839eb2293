"""Real servers on loopback, for benchmarks and tests. Each stops when its block ends."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

LOOKALIKE = [sys.executable, "-m", "lookalike_cli"]
_DASK = [sys.executable, "-m", "dask"]


@contextmanager
def running(command: Sequence[object], **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Served(NamedTuple):
    process: subprocess.Popen
    addresses: dict[str, str]

    @property
    def address(self) -> str:
        return self.addresses["address"]

    def metrics(self) -> dict[tuple[str, ...], float]:
        """By a sample's name and its labels' values."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.addresses['metrics']}/metrics", timeout=60) as reply:
            families = text_string_to_metric_families(reply.read().decode())
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


@contextmanager
def serving(
    *options: object, log: Path = Path(os.devnull), environment: Mapping[str, str] = {}
) -> Iterator[Served]:
    """``lookalike serve`` on a free port."""
    command = [*LOOKALIKE, "serve", "--json", *options]
    settings = {**os.environ, "LOOKALIKE_SERVE_LISTEN": "127.0.0.1:0", **environment}
    with (
        log.open("wb") as errors,
        running(command, stdout=subprocess.PIPE, stderr=errors, env=settings) as process,
    ):
        addresses = json.loads(process.stdout.readline() or "{}")
        if "address" not in addresses:
            raise RuntimeError(f"the server did not start: {log.read_text()}")
        yield Served(process, addresses)


@contextmanager
def dask_scheduler() -> Iterator[str]:
    port = free_port()
    command = [*_DASK, "scheduler", "--host", "127.0.0.1", "--port", port, "--no-dashboard"]
    with running([*command, "--dashboard-address", "127.0.0.1:0"], stderr=subprocess.DEVNULL):
        wait_for_port(port)
        yield f"tcp://127.0.0.1:{port}"


@contextmanager
def dask_workers(scheduler: str, count: int, **environment: str) -> Iterator[list[subprocess.Popen]]:
    """Of one thread each, and connected by the time that they are handed over."""
    import distributed

    command = [
        *_DASK,
        "worker",
        scheduler,
        "--host",
        "127.0.0.1",
        "--nthreads",
        1,
        "--no-nanny",
        "--no-dashboard",
    ]
    command += ["--dashboard-address", "127.0.0.1:0"]
    environment = os.environ | {"OPENCV_FOR_THREADS_NUM": "1"} | environment
    with ExitStack() as stack, distributed.Client(scheduler, set_as_default=False) as client:
        before = len(client.nthreads())
        workers = [
            stack.enter_context(running(command, env=environment, stderr=subprocess.DEVNULL))
            for _ in range(count)
        ]
        client.wait_for_workers(before + count, timeout=120)
        yield workers


@contextmanager
def s3_server(folder: Path, *, moto: bool = False) -> Iterator[dict[str, str]]:
    """SeaweedFS, or moto where that is absent or asked for. Gives the clients' settings."""
    port = free_port()
    settings = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    if shutil.which("weed") and not moto:
        command = [
            "weed",
            "server",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            f"-s3.port={port}",
        ]
        ports = (
            "s3.port.grpc",
            *(f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")),
        )
        command += [f"-{name}={free_port()}" for name in ports]
        command += [
            "-master.volumeSizeLimitMB=64",
            "-volume.max=0",
            "-master.telemetry=false",
            "-s3.port.iceberg=0",
        ]
    with running(command, env=os.environ | settings, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
        wait_for_port(port)
        yield settings


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(port: int, patience: float = 120) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
