"""Runs servers until a signal comes: one in this process, and more in others if asked."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from multiprocessing.process import BaseProcess
from pathlib import Path

from lookalike_indexer.collection import Collection
from lookalike_server.hosting import monitoring
from lookalike_server.hosting.access import Keys, is_loopback, split_address
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import Server, Tls
from lookalike_server.service import Service

_WATCH_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class ServeOptions:
    listen: str = "127.0.0.1:50051"
    http: str | None = None
    """Only the first worker serves it."""
    http_names: tuple[str, ...] = ()
    metrics: str | None = None
    """Each further worker takes the next port."""
    workers: int = 1
    keys: Keys = field(default_factory=Keys)
    allow_open: bool = False
    tls: Tls | None = None
    log_level: str = "info"


def run(collection: Collection, options: ServeOptions, announce: Callable[[dict[str, str]], None]) -> None:
    """``announce`` is told the addresses once they answer."""
    for address in filter(None, (options.listen, options.http, options.metrics)):
        options.keys.require_for(address, allow_open=options.allow_open)
    stopping = _prepare_process(options)
    called = filter(None, (options.listen, options.http))
    if options.keys and not options.tls and not all(is_loopback(split_address(one)[0]) for one in called):
        monitoring.logger.warning("keys cross the network unencrypted, unless a proxy adds TLS")
    gate = Gate(Service(collection), options.keys)
    if options.workers > 1:
        # Bind it alone first: a shared port would be shared with a stranger's server just as silently.
        with Server(gate, options.listen, tls=options.tls) as alone:
            options = replace(options, listen=alone.address)
    others: dict[ServeOptions, BaseProcess] = {}
    with ExitStack() as running:
        running.callback(_terminate, others.values())
        addresses = _start(gate, options, running)
        if options.http:
            from lookalike_server.web.server import WebServer

            web = WebServer(gate, options.http, tls=options.tls, names=options.http_names)
            addresses["http"] = running.enter_context(web).address
        for number in range(1, options.workers):
            own = replace(options, metrics=options.metrics and _later_port(addresses["metrics"], number))
            others[own] = _spawned(collection.folder, own)
        announce(addresses)
        gate.service.warm_up()
        while not stopping.wait(_WATCH_SECONDS):
            for own, other in others.items():
                if not other.is_alive():
                    monitoring.logger.warning("replacing a worker", extra={"status": other.exitcode})
                    others[own] = _spawned(collection.folder, own)
        monitoring.logger.info("draining")
    for other in others.values():
        other.join()


def _terminate(workers: Iterable[BaseProcess]) -> None:
    for worker in workers:
        worker.terminate()


def _spawned(folder: Path, options: ServeOptions) -> BaseProcess:
    worker = multiprocessing.get_context("spawn").Process(target=_work, args=(folder, options))
    worker.start()
    return worker


def _work(folder: Path, options: ServeOptions) -> None:
    stopping = _prepare_process(options)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            stopping.set()

    threading.Thread(target=follow_parent, daemon=True).start()
    gate = Gate(Service(Collection(folder)), options.keys)
    gate.service.warm_up()
    with ExitStack() as running:
        _start(gate, options, running)
        stopping.wait()


def _start(gate: Gate, options: ServeOptions, running: ExitStack) -> dict[str, str]:
    server = Server(gate, options.listen, tls=options.tls, share_port=options.workers > 1)
    addresses = {"address": running.enter_context(server).address}
    if options.metrics:
        addresses["metrics"] = f"{options.metrics.rpartition(':')[0]}:{gate.monitor.publish(options.metrics)}"
    return addresses


def _later_port(address: str, step: int) -> str:
    return f"{address.rpartition(':')[0]}:{split_address(address)[1] + step}"


def _prepare_process(options: ServeOptions) -> threading.Event:
    monitoring.log_as_json(options.log_level)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping
