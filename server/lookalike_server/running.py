"""Runs servers until a signal comes: one in this process, and any further workers in their own."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_core.memory import residents
from lookalike_indexer.collection import Collection
from lookalike_indexer.milvus.address import Address, is_address
from lookalike_indexer.search.machine import memory_limit
from lookalike_server import allocator
from lookalike_server.calls.base import Resources
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.hosting import monitoring
from lookalike_server.hosting.access import Keys, is_loopback, split_address
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.registry import Registry
from lookalike_server.hosting.rpc import Server, ServerTls
from lookalike_server.memory import Budget

_WATCH_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class ServeOptions:
    indexes: Mapping[str, str] = field(default_factory=dict)
    """Folders and Milvus addresses, by their collections' names. A call that names none gets the first."""
    models: Path | None = None
    """The models of published indexes, where those are not the shipped ones."""
    collections: Path | None = None
    """A folder of further collections, in which callers can create and drop them."""
    memory: int | None = None
    """The bytes that all workers together stay under. By default the container's limit."""
    listen: str = "127.0.0.1:50051"
    http: str | None = None
    """Only the first worker serves it."""
    http_names: tuple[str, ...] = ()
    http_origins: tuple[str, ...] = ()
    metrics: str | None = None
    """Each further worker takes the next port."""
    workers: int = 1
    keys: Keys = field(default_factory=Keys)
    allow_open: bool = False
    tls: ServerTls | None = None
    log_level: str = "info"


def run(
    options: ServeOptions,
    announce: Callable[[dict[str, Any]], object],
    http_routes: Callable[[Gate], Iterable[Any]],
) -> None:
    """``announce`` is told the addresses and the count of records, once the addresses answer.

    ``http_routes`` makes the routes of the HTTP API, which is derived from a layer above this one.
    """
    if not (options.indexes or options.collections):
        raise InvalidInputError("say what to serve: --index DIR, or --collections DIR")
    for address in filter(None, (options.listen, options.http, options.metrics)):
        options.keys.require_for(address, allow_open=options.allow_open)
    gate = _open_gate(options)
    gate.registry.tidy()
    api_addresses = filter(None, (options.listen, options.http))
    if (
        options.keys
        and not options.tls
        and not all(is_loopback(split_address(one)[0]) for one in api_addresses)
    ):
        monitoring.logger.warning("keys cross the network unencrypted, unless a proxy adds TLS")
    if options.workers > 1:
        # Bind without SO_REUSEPORT first, which fails if another program already listens on the port.
        with Server(gate, options.listen, tls=options.tls) as alone:
            options = replace(options, listen=alone.address)
    workers: dict[ServeOptions, BaseProcess] = {}
    with ExitStack() as running:
        addresses = {}
        if options.http:  # It is stopped last, so that it can say "not ready" while calls drain.
            from lookalike_server.web.server import WebServer

            web = WebServer(
                gate,
                options.http,
                tls=options.tls,
                names=options.http_names,
                origins=options.http_origins,
                routes=http_routes(gate),
            )
            addresses["http"] = running.enter_context(web).address
        running.callback(_each, BaseProcess.join, workers.values())
        addresses = _start_listening(gate, options, running) | addresses
        running.callback(_each, BaseProcess.terminate, workers.values())
        for number in range(1, options.workers):
            worker_options = replace(
                options, metrics=options.metrics and _later_port(addresses["metrics"], number)
            )
            workers[worker_options] = _spawn_worker(worker_options)
        announce(addresses | {"count": gate.registry.record_count()})
        (warming := threading.Thread(target=_warm_up, args=[gate], name="warm-up")).start()
        while not gate.stopping.wait(_WATCH_SECONDS):
            gate.registry.tidy()
            gate.budget.measure_helpers(but=[worker.pid for worker in workers.values()])
            for worker_options, worker in workers.items():
                if not worker.is_alive():
                    monitoring.logger.warning("replacing a worker", extra={"status": worker.exitcode})
                    workers[worker_options] = _spawn_worker(worker_options)
        monitoring.logger.info("draining")
    warming.join()


def _warm_up(gate: Gate) -> None:
    gate.registry.warm_up()
    allocator.freeze_loaded()


def _each(action: Callable[[BaseProcess], None], workers: Iterable[BaseProcess]) -> None:
    for worker in workers:
        action(worker)


def _open_gate(options: ServeOptions) -> Gate:
    """It also sets up the process: its allocator, its log and its signals."""
    allocator.share_arenas()
    monitoring.log_as_json(options.log_level)
    budget = Budget.within((options.memory or memory_limit()) // options.workers, residents)
    named = {name: _located(place) for name, place in options.indexes.items()}
    if options.collections:
        options.collections.mkdir(parents=True, exist_ok=True)
    registry = Registry(named, options.collections, Resources(ResultCache(budget.cache)), options.models)
    registry.check(strict=not registry.is_shared)  # A bad index stops the start only if it is all there is.
    gate = Gate(registry, options.keys, budget)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: gate.stopping.set())
    return gate


def _located(place: str) -> Path | Address:
    if is_address(place):
        return Address.parse(place)
    if not Collection.exists(place):
        raise NotFoundError(f"there is no index at {place}: make one with `lookalike index`")
    return Path(place).absolute()


def _spawn_worker(options: ServeOptions) -> BaseProcess:
    worker = multiprocessing.get_context("spawn").Process(target=_run_worker, args=[options])
    worker.start()
    return worker


def _run_worker(options: ServeOptions) -> None:
    gate = _open_gate(options)

    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            gate.stopping.set()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    _warm_up(gate)
    with ExitStack() as running:
        _start_listening(gate, options, running)
        while not gate.stopping.wait(_WATCH_SECONDS):
            gate.registry.tidy()
            gate.budget.measure_helpers()


def _start_listening(gate: Gate, options: ServeOptions, running: ExitStack) -> dict[str, str]:
    server = Server(gate, options.listen, tls=options.tls, share_port=options.workers > 1)
    addresses = {"address": running.enter_context(server).address}
    if options.metrics:
        if not (options.keys or (options.tls and options.tls.client_ca)):
            gate.monitor.count_records(gate.registry.record_count)
        port = gate.monitor.serve_metrics(options.metrics)
        addresses["metrics"] = f"{options.metrics.rpartition(':')[0]}:{port}"
    return addresses


def _later_port(address: str, step: int) -> str:
    return f"{address.rpartition(':')[0]}:{split_address(address)[1] + step}"
