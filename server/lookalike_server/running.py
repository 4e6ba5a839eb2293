"""Runs servers until a signal comes: one in this process, and more in others if asked."""

import logging
import multiprocessing
import signal
import threading
from collections.abc import Callable
from pathlib import Path

from lookalike_indexer.collection import Collection
from lookalike_server.rpc import Server
from lookalike_server.service import Service


def run(collection: Collection, listen: str, workers: int, announce: Callable[[str], None]) -> None:
    stopping = _stop_signal()
    service = Service(collection)
    if workers > 1:
        # Bind it alone first: a shared port would be shared with a stranger's server just as silently.
        with Server(service, listen) as alone:
            listen = alone.address
    with Server(service, listen, share_port=workers > 1) as server:
        spawning = multiprocessing.get_context("spawn")
        others = [
            spawning.Process(target=_work, args=(collection.folder, listen)) for _ in range(workers - 1)
        ]
        for other in others:
            other.start()
        announce(server.address)
        service.warm_up()
        stopping.wait()
        for other in others:
            other.terminate()
    for other in others:
        other.join()


def _work(folder: Path, listen: str) -> None:
    stopping = _stop_signal()

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            stopping.set()

    threading.Thread(target=follow_parent, daemon=True).start()
    service = Service(Collection(folder))
    service.warm_up()
    with Server(service, listen, share_port=True):
        stopping.wait()


def _stop_signal() -> threading.Event:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping
