"""Runs servers until a signal comes: one in this process, and more in others if asked."""

import multiprocessing
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from lookalike_indexer.collection import Collection
from lookalike_server import monitoring
from lookalike_server.access import Keys, split_address
from lookalike_server.gate import Gate
from lookalike_server.rpc import Server, Tls
from lookalike_server.service import Service


@dataclass(frozen=True, kw_only=True)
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
    gate = Gate(Service(collection), options.keys)
    if options.workers > 1:
        # Bind it alone first: a shared port would be shared with a stranger's server just as silently.
        with Server(gate, options.listen, tls=options.tls) as alone:
            options = replace(options, listen=alone.address)
    others = []
    with ExitStack() as running:
        addresses = _start(gate, options, running)
        if options.http:
            from lookalike_server.web.server import WebServer

            web = WebServer(gate, options.http, tls=options.tls, names=options.http_names)
            addresses["http"] = running.enter_context(web).address
        for number in range(1, options.workers):
            own = replace(options, metrics=options.metrics and _later_port(addresses["metrics"], number))
            others.append(
                multiprocessing.get_context("spawn").Process(target=_work, args=(collection.folder, own))
            )
            others[-1].start()
            running.callback(others[-1].terminate)
        announce(addresses)
        gate.service.warm_up()
        stopping.wait()
        monitoring.logger.info("draining")
    for other in others:
        other.join()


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
