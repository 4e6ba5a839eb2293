"""Describes files in other processes: on every core, and safe from a file that crashes a decoder."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from pathlib import Path
from typing import TypeAlias

import loky  # Unlike multiprocessing, it neither forks nor runs the caller's script again.

from lookalike_indexer.describing import Describer, Description, content_hash
from lookalike_indexer.files import read_file
from lookalike_indexer.store import Store
from lookalike_indexer.walking import Failure, File
from lookalike_vision.errors import InvalidInputError

Outcome: TypeAlias = Description | Failure

_FILES_IN_A_TASK = 64
_BYTES_IN_A_TASK = 4 * 2**20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
_IDLE_SECONDS = 30
"""Workers end by themselves after this, in case the build was killed."""


def describe_files(
    files: Iterable[File], describer: Describer, *, twins_in: Path | None, workers: int | None
) -> Iterator[tuple[File, Outcome]]:
    """In order, with a bounded number in flight. Content known to the index ``twins_in`` is copied."""
    pool = _Pool(workers, lambda task: (_describe_task, [file.path for file in task], describer, twins_in))
    try:
        for task in _tasks(files):
            pool.start(task)
            if pool.is_full:
                yield from pool.finish_oldest()
        while pool.running:
            yield from pool.finish_oldest()
    finally:
        pool.close()


class _Pool:
    def __init__(self, workers: int | None, call: Callable[[list[File]], tuple[object, ...]]) -> None:
        self._size = workers or loky.cpu_count()
        self._executor = self._new_executor()
        self._call = call
        self.running: deque[tuple[list[File], Future[list[Outcome]]]] = deque()

    @property
    def is_full(self) -> bool:
        return len(self.running) >= 4 * self._size

    def start(self, task: list[File]) -> None:
        self.running.append((task, self._submit(task)))

    def finish_oldest(self) -> Iterator[tuple[File, Outcome]]:
        task, future = self.running[0]
        if not isinstance(future.exception(), BrokenExecutor):
            self.running.popleft()
            yield from zip(task, future.result(), strict=True)
            return
        # Any file in flight may be the cause, so each is tried alone.
        suspects = [file for task, _ in self.running for file in task]
        self.running.clear()
        self._restart()
        for file in suspects:
            try:
                yield file, self._submit([file]).result()[0]
            except BrokenExecutor:
                self._restart()
                yield file, Failure.of(file.path, RuntimeError("it crashed the decoder"))

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)

    def _new_executor(self) -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(self._size, timeout=_IDLE_SECONDS, env=_ONE_THREAD)

    def _restart(self) -> None:
        self.close()
        self._executor = self._new_executor()

    def _submit(self, task: list[File]) -> "Future[list[Outcome]]":
        future: Future[list[Outcome]] = Future()
        try:
            future = self._executor.submit(*self._call(task))
        except BrokenExecutor as error:
            future.set_exception(error)
        return future


def _tasks(files: Iterable[File]) -> Iterator[list[File]]:
    """The first tasks are small, so that a short build uses every core too."""
    task: list[File] = []
    size = 0
    for number, file in enumerate(files):
        task.append(file)
        size += file.size
        if len(task) > min(number // 8, _FILES_IN_A_TASK) or size >= _BYTES_IN_A_TASK:
            yield task
            task, size = [], 0
    if task:
        yield task


def _describe_task(paths: list[bytes], describer: Describer, twins_in: Path | None) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for path in paths:
        try:
            data = read_file(path)
            twin = twins_in and _stored_twin(_store(twins_in), content_hash(data))
            outcomes.append(twin or describer.describe(data))
        except (OSError, InvalidInputError, MemoryError) as error:
            outcomes.append(Failure.of(path, error))
    return outcomes


_store = cache(Store.at)


def _stored_twin(store: Store, digest: bytes) -> Description | None:
    with store.read() as reader:
        rows = reader.rows_with_content(digest)
        return Description.stored(reader, int(rows[0])) if len(rows) else None
