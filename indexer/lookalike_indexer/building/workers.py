"""Describes files in other processes: on every core or a cluster, and safe from a file that crashes one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Protocol, TypeAlias

import loky  # Unlike multiprocessing, it neither forks nor runs the caller's script again.

from lookalike_indexer.describing import Describer, Description
from lookalike_indexer.records import content_hash
from lookalike_indexer.sources import remote
from lookalike_indexer.sources.files import read_file
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.store import Store
from lookalike_vision.errors import InvalidInputError

Outcome: TypeAlias = Description | Failure

_FILES_IN_A_TASK = 64
_BYTES_IN_A_TASK = 24 * 2**20
_TASKS_FOR_A_WORKER = 4
_DOWNLOADS_FOR_A_WORKER = 8
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
_KEEP_MEMORY = {"MALLOC_TOP_PAD_": str(2**26), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""Or glibc hands each picture's memory back, and faulting it in again takes a fifth of the time."""
_IDLE_SECONDS = 30
"""Workers end by themselves after this, in case the build was killed."""


class Workers(Protocol):
    size: int

    def submit(self, files: list[File]) -> Future[list[Outcome]]: ...

    def crashed(self, future: Future[list[Outcome]]) -> bool:
        """Wait for it, and tell whether its worker died."""

    def close(self) -> None: ...


class LocalWorkers:
    """They start with the first task. Content known to the index ``twins_in`` is copied, not described."""

    def __init__(self, describer: Describer, size: int | None, twins_in: Path | None) -> None:
        self.size: int = size or loky.cpu_count()
        self._arguments = describer, twins_in
        self._executor: loky.ProcessPoolExecutor | None = None

    def submit(self, files: list[File]) -> Future[list[Outcome]]:
        self._executor = self._executor or loky.ProcessPoolExecutor(
            self.size, timeout=_IDLE_SECONDS, env=_ONE_THREAD | _KEEP_MEMORY
        )
        try:
            future: Future[list[Outcome]] = self._executor.submit(describe_task, files, *self._arguments)
        except BrokenExecutor:
            self.close()
            return self.submit(files)
        return future

    def crashed(self, future: Future[list[Outcome]]) -> bool:
        return isinstance(future.exception(), BrokenExecutor)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


def describe_files(files: Iterable[File], workers: Workers) -> Iterator[tuple[File, Outcome]]:
    """In order, with a bounded number in flight."""
    running: deque[tuple[list[File], Future[list[Outcome]]]] = deque()

    def finish_oldest() -> Iterator[tuple[File, Outcome]]:
        if not workers.crashed(running[0][1]):
            task, future = running.popleft()
            yield from zip(task, future.result(), strict=True)
            return
        # Any file in flight may be the cause. Once all is quiet, each of the lost ones is tried alone.
        lost = [workers.crashed(future) for _, future in running]
        for was_lost in lost:
            task, future = running.popleft()
            yield from zip(task, map(alone, task) if was_lost else future.result(), strict=True)

    def alone(file: File) -> Outcome:
        future = workers.submit([file])
        return (
            Failure.of(file.path, RuntimeError("it crashed its worker"))
            if workers.crashed(future)
            else future.result()[0]
        )

    with closing(workers):
        for task in _tasks(files, workers.size):
            running.append((task, workers.submit(task)))
            if len(running) >= _TASKS_FOR_A_WORKER * workers.size:
                yield from finish_oldest()
        while running:
            yield from finish_oldest()


def describe_task(files: list[File], describer: Describer, twins_in: Path | None = None) -> list[Outcome]:
    """What a worker does. It downloads a task's objects all at once, and decodes each as it arrives."""
    outcomes: list[Outcome] = []
    for file, read in [(file, _reader(file)) for file in files]:
        try:
            data = read()
            twin = twins_in and _stored_twin(_store(twins_in), content_hash(data))
            outcomes.append(twin or describer.describe(data))
        except (OSError, InvalidInputError, MemoryError) as error:
            outcomes.append(Failure.of(file.path, error))
    return outcomes


def _tasks(files: Iterable[File], workers: int) -> Iterator[list[File]]:
    """The first tasks are small, so that a short build uses every worker too."""
    task: list[File] = []
    size = 0
    for number, file in enumerate(files):
        task.append(file)
        size += file.size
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


_store = cache(Store.at)


def _stored_twin(store: Store, digest: bytes) -> Description | None:
    with store.read() as reader:
        rows = reader.rows_with_content(digest)
        return Description.stored(reader, int(rows[0])) if len(rows) else None
