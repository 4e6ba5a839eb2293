"""The describe step: files are read in other processes, so that one that crashes fails alone."""

import multiprocessing
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import loky  # Unlike multiprocessing, it neither forks nor runs the caller's script again.

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_core.memory import go_first_when_memory_ends
from lookalike_indexer.building.devices import delegating
from lookalike_indexer.describing import ComputedColumns, Describer
from lookalike_indexer.records import content_hash
from lookalike_indexer.sources import remote
from lookalike_indexer.sources.files import embedded_fields, read_file
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_vision import decoding

if TYPE_CHECKING:
    from lookalike_vision.gpu.sharing import SharedOwner

_FILES_IN_A_TASK = 64
_BYTES_IN_A_TASK = 24 * 2**20
_TASKS_FOR_A_WORKER = 4
_DOWNLOADS_FOR_A_WORKER = 8
_THREADS_BESIDE_A_GPU = 4
"""While some of a worker's pictures wait in a batch, it decodes the next."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
_KEEP_MEMORY = {"MALLOC_TOP_PAD_": str(2**26), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""Keeps glibc from returning each picture's memory: faulting it in again takes a fifth of the time."""
_IDLE_SECONDS = 30
"""Workers end by themselves after this, in case the build was killed."""


class Request(NamedTuple):
    file: File
    known_hash: bytes = b""
    """A still picture with this content is not described: only its hash and its embedded fields come back."""


class Reading(NamedTuple):
    content_hash: bytes
    embedded: dict[str, Any]
    """The file's own fields under its sidecar's. The position is among them, wanted or not."""
    computed: ComputedColumns | None


ReadOutcome: TypeAlias = Reading | Failure


class Workers(Protocol):
    size: int

    def submit(self, task: list[Request]) -> Future[list[ReadOutcome]]: ...

    def crashed(self, future: Future[list[ReadOutcome]]) -> bool:
        """Wait for it, and tell whether its worker died."""

    def close(self) -> None: ...


class LocalWorkers:
    """Processes that start with the first task. They copy the columns of files that ``known_index`` has."""

    def __init__(
        self, describer: Describer, size: int | None, known_index: Path | None, on_gpu: tuple[str, ...] = ()
    ) -> None:
        """The networks ``on_gpu`` run in this process, for all workers."""
        self.size: int = size or loky.cpu_count()
        self._describer, self._known_index, self._on_gpu = describer, known_index, on_gpu
        self._owner: SharedOwner | None = None
        self._executor: loky.ProcessPoolExecutor | None = None

    def submit(self, task: list[Request]) -> Future[list[ReadOutcome]]:
        if multiprocessing.current_process().daemon:
            raise UnavailableError(
                "a build can't start its processes in a multiprocessing.Pool: use ProcessPoolExecutor"
            )
        self._executor = self._executor or loky.ProcessPoolExecutor(
            self.size, timeout=_IDLE_SECONDS, env=_ONE_THREAD | _KEEP_MEMORY, initializer=_start_worker
        )
        describer = self._describer
        if self._on_gpu:
            from lookalike_vision.gpu import sharing

            self._owner = self._owner or sharing.SharedOwner()
            describer = delegating(describer, self._on_gpu, self._owner.remote)
        try:
            future: Future[list[ReadOutcome]] = self._executor.submit(
                run_task, task, describer, self._known_index
            )
        except BrokenExecutor:
            self._end_processes()  # The networks stay on the GPU.
            return self.submit(task)
        return future

    def crashed(self, future: Future[list[ReadOutcome]]) -> bool:
        return isinstance(future.exception(), BrokenExecutor)

    def close(self) -> None:
        self._end_processes()
        if self._owner:
            self._owner.close()
        self._owner = None

    def _end_processes(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


def read_files(requests: Iterable[Request], workers: Workers) -> Iterator[tuple[File, ReadOutcome]]:
    """Have the workers read files, a bounded number at a time. The results come in order."""
    running: deque[tuple[list[Request], Future[list[ReadOutcome]]]] = deque()

    def finish_oldest() -> Iterator[tuple[File, ReadOutcome]]:
        # After a crash, any file in flight may be the cause. Once all is quiet, each lost one is tried alone.
        has_crashed = workers.crashed(running[0][1])
        lost = [workers.crashed(future) for _, future in running] if has_crashed else [False]
        for was_lost in lost:
            task, future = running.popleft()
            outcomes = map(alone, task) if was_lost else future.result()
            yield from zip((request.file for request in task), outcomes, strict=True)

    def alone(request: Request) -> ReadOutcome:
        if workers.crashed(future := workers.submit([request])):
            return Failure.of(request.file.path, RuntimeError("it crashed its worker"))
        return future.result()[0]

    for task in _tasks(requests, workers.size):
        running.append((task, workers.submit(task)))
        if len(running) >= _TASKS_FOR_A_WORKER * workers.size:
            yield from finish_oldest()
    while running:
        yield from finish_oldest()


def describe_files(
    files: Iterable[File], workers: Workers
) -> Iterator[tuple[File, ComputedColumns | Failure]]:
    """Each file's computed columns alone, in order. The workers are closed at the end."""
    with closing(workers):
        for file, outcome in read_files(map(Request, files), workers):
            described = outcome if isinstance(outcome, Failure) else outcome.computed
            assert described is not None
            yield file, described


def run_task(task: list[Request], describer: Describer, known_index: Path | None = None) -> list[ReadOutcome]:
    """What a worker does. It downloads a task's objects all at once, and decodes each as it arrives."""

    def outcome(request: Request, read: Callable[[], bytes]) -> ReadOutcome:
        try:
            data, computed = read(), None
            digest = content_hash(data)
            if digest != request.known_hash:
                known = known_index and _known_columns(_store(known_index), digest)
                computed = known or describer.describe(data)
            elif decoding.may_be_animated(data):  # An older index may hold another frame of it.
                computed = describer.describe(data)
            return Reading(digest, embedded_fields(request.file, data), computed)
        except (OSError, InvalidInputError, MemoryError) as error:
            return Failure.of(request.file.path, error)

    readers = [_reader(request.file) for request in task]
    if describer.models.on_gpu:
        return list(_beside_gpu().map(outcome, task, readers))
    return list(map(outcome, task, readers))


def stored_columns(reader: Reader, digest: bytes) -> ComputedColumns | None:
    """The columns of a record with this content hash, if one has them all."""
    # A writer still lists the rows that it has deleted in this transaction.
    for row in filter(reader.has, map(int, reader.rows_with_content(digest))):
        stored = ComputedColumns.stored(reader, row)
        if len(stored.columns) == len(reader.settings.picture_columns):
            return stored
    return None


def _start_worker() -> None:
    go_first_when_memory_ends()
    warnings.filterwarnings("ignore", module=r"PIL\.")  # They are about damaged tags, and name no file.


def _tasks(requests: Iterable[Request], workers: int) -> Iterator[list[Request]]:
    """Split requests into tasks. The first are small, so that a short build uses every worker too."""
    task: list[Request] = []
    size = 0
    for number, request in enumerate(requests):
        task.append(request)
        size += request.file.size
        if len(task) > min(number // (8 * workers), _FILES_IN_A_TASK) or size >= _BYTES_IN_A_TASK:
            yield task
            task, size = [], 0
    if task:
        yield task


def _reader(file: File) -> Callable[[], bytes]:
    if remote.is_url(file.path):
        return _downloads().submit(read_file, file.path, file.size).result
    return lambda: read_file(file.path)


@cache
def _downloads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_DOWNLOADS_FOR_A_WORKER, "download")


@cache
def _beside_gpu() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS_BESIDE_A_GPU, "describe")


_store = cache(Store.at)


def _known_columns(store: Store, digest: bytes) -> ComputedColumns | None:
    with store.read() as reader:
        return stored_columns(reader, digest)
