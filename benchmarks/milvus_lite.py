"""Milvus's makers' own small server, as a process on loopback."""

import subprocess
import sys
from pathlib import Path
from typing import Self

from benchmarks.servers import free_port, wait_for_port


class MilvusLite:
    """It runs inside a ``with`` block. It can be killed and started again, with the same data and port."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.port = free_port()
        self.server = f"127.0.0.1:{self.port}"

    def start(self) -> None:
        command = [Path(sys.executable).with_name("milvus-lite"), "server", "--data-dir", self._folder]
        self.process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(self.port)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_for_port(self.port)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
