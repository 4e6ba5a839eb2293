"""Each feature through each interface, for one caller and for sixteen.

The parts are ``searches``, ``masks``, ``pictures``, ``records``, ``labels`` and ``commands``. The first run
makes the collections, which ``prepare`` does alone. With sixteen callers, a figure is the wall time over the
number of calls, so it should be no higher than one caller's. The callers share the machine with the server.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import TypeAlias

import lookalike
from benchmarks.harness import print_table, run_parts, seconds
from benchmarks.serving import interface_cases as cases
from benchmarks.serving.http_client import KEY, Http
from benchmarks.serving.interface_cases import COLLECTIONS, Case, Inputs
from tests.fixtures.servers import LOOKALIKE, Served, serving

CALLERS = 16
SECONDS_EACH = 0.15
"""Quick calls are repeated for about this long."""
INTERFACES = ("Library", "gRPC", "HTTP")

Prepare: TypeAlias = Callable[[], Callable[[], object]]
"""Makes one call ready, which is not timed."""

_numbers = count()
_inputs = cache(Inputs)


def milliseconds(prepare: Prepare, *, concurrent: bool) -> tuple[float, float | str]:
    """One caller's median, and the time for each call when sixteen threads call."""

    def spread(calls: Sequence[Callable[[], object]]) -> float:
        return seconds(lambda: list(threads.map(seconds, calls)))  # No result is kept.

    # New threads have new connections: the server closes those that stay idle.
    with ThreadPoolExecutor(1) as threads:
        times = [threads.submit(seconds, prepare()).result() for _ in range(2)][1:]
        rounds = min(200, max(3 if times[0] < 0.5 else 1, int(SECONDS_EACH / times[0])))
        times += [threads.submit(seconds, prepare()).result() for _ in range(rounds - 1)]
    alone = statistics.median(times)
    if not concurrent:
        return 1000 * alone, ""
    with ThreadPoolExecutor(CALLERS) as threads:
        if alone < 0.02:  # Opening the connections would count.
            spread([prepare() for _ in range(2 * CALLERS)])
        calls = [prepare() for _ in range(CALLERS * max(1, min(30, int(2 * SECONDS_EACH / alone / CALLERS))))]
        return 1000 * alone, 1000 * spread(calls) / len(calls)


def run_command(*words: object) -> None:
    environment = os.environ | {"LOOKALIKE_API_KEY": KEY}
    subprocess.run([*LOOKALIKE, *map(str, words)], check=True, capture_output=True, env=environment)


@contextmanager
def served(folder: Path, scratch: Path) -> Iterator[Served]:
    indexes = [word for name in COLLECTIONS for word in ("--index", folder / name)]
    (scratch / "collections").mkdir()
    options = *indexes, "--collections", scratch / "collections", "--http", "127.0.0.1:0"
    with serving(*options, environment={"LOOKALIKE_WRITE_KEYS": KEY}) as server:
        with lookalike.connect(server.address, api_key=KEY, collection="described") as db:
            db.search(_inputs().files["0.5 MP"], describe="a dog", mask=True, k=1)  # It loads its networks.
        yield server


def time_cases(make: Callable[[Inputs, Path], Iterator[Case]], *, writes: bool = False) -> None:
    inputs = _inputs()
    with ExitStack() as stack:
        # A merge that the last writes have started may still be adding files when it is removed.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        folder = inputs.folder
        if writes:
            folder = scratch
            for name in COLLECTIONS:
                shutil.copytree(inputs.folder / name, scratch / name)
        server = stack.enter_context(served(folder, scratch))
        web = {name: Http(server.addresses["http"], name) for name in COLLECTIONS}
        opened = {name: stack.enter_context(lookalike.open(folder / name)) for name in COLLECTIONS}
        connected = {
            name: stack.enter_context(lookalike.connect(server.address, api_key=KEY, collection=name))
            for name in COLLECTIONS
        }

        def row(case: Case) -> list[object]:
            ways = {
                "Library": lambda: partial(case.call, opened[case.collection], next(_numbers)),
                "gRPC": lambda: partial(case.call, connected[case.collection], next(_numbers)),
                "HTTP": lambda: partial(case.through_http or case.call, web[case.collection], next(_numbers)),
            }
            times = [
                milliseconds(ways[way], concurrent=case.concurrent) if way in case.through else ("", "")
                for way in INTERFACES
            ]
            index = [] if "--index" in case.command else ["--index", folder / case.collection]
            command = 1000 * seconds(partial(run_command, *case.command, *index)) if case.command else ""
            return [case.name, *(one for one, _ in times), command, *(many for _, many in times)]

        header = ["", *INTERFACES, "Command", *(f"{way}, {CALLERS} callers" for way in INTERFACES)]
        for_each = f"{make.__name__.capitalize()}: milliseconds for each call"
        print_table(for_each, header, map(row, make(inputs, scratch)))


def prepare() -> None:
    _inputs()


def searches() -> None:
    time_cases(cases.searches)


def masks() -> None:
    time_cases(cases.masks)


def pictures() -> None:
    time_cases(cases.pictures)


def records() -> None:
    time_cases(cases.records, writes=True)


def labels() -> None:
    time_cases(cases.labels, writes=True)


def commands() -> None:
    inputs = _inputs()
    query = inputs.files["12 MP"]
    with tempfile.TemporaryDirectory() as scratch, served(inputs.folder, Path(scratch)) as server:
        remote = "--server", server.address
        runs = {
            "`python -c pass`": partial(subprocess.run, [sys.executable, "-c", "pass"]),
            "`lookalike --help`": partial(run_command, "--help"),
            "Search by 12 MP, `--index`": partial(
                run_command, "search", query, "--index", inputs.folder / "photos"
            ),
            "Search by 12 MP, `--server`": partial(run_command, "search", query, *remote),
            "Description, `--server`": partial(
                run_command, "search", "--describe", "a dog", *remote, "--collection", "described"
            ),
        }
        rows = ((name, *milliseconds(lambda run=run: run, concurrent=True)) for name, run in runs.items())
        print_table("Commands: milliseconds for each", ["", "One at a time", f"{CALLERS} at once"], rows)


if __name__ == "__main__":
    run_parts(prepare, searches, masks, pictures, records, labels, commands)
