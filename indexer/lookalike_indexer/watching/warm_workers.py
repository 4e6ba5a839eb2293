"""Keeps one worker ready between builds, since starting one takes longer than a new photo may wait."""

import os
import tempfile
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.building.workers import Outcome, Request, Workers
from lookalike_indexer.describing import Describer
from lookalike_indexer.sources.walking import File
from lookalike_vision.encoding import encode

_FIRST_FILES = 16
"""So many files of each build go to the warm worker. More make it worth starting the others."""
_NUDGE_SECONDS = 10
"""Well within the idle time after which a worker ends."""


class WarmWorkers:
    """``Workers`` for one build after another. Closing them after a build leaves the warm one running."""

    def __init__(self, options: BuildOptions, describer: Describer, known_index: Path) -> None:
        self._warm = replace(options, workers=1).start_workers(describer, known_index)
        self._others: Workers = options.start_workers(describer, known_index)
        self.size, self._files, self._nudged = self._others.size, 0, 0.0
        self._identity = _identity(describer)

    def suit(self, describer: Describer) -> bool:
        """False once the index has other features or models."""
        return _identity(describer) == self._identity

    def keep_warm(self) -> None:
        """Call it often. After a longer pause it has a picture described, which loads the models."""
        if (idle := time.monotonic() - self._nudged) > 2 * _NUDGE_SECONDS:
            with tempfile.TemporaryDirectory() as folder:
                pixels = np.random.default_rng().integers(0, 256, (64, 64, 3), np.uint8)
                (path := Path(folder, "noise.png")).write_bytes(encode(pixels, "png"))
                self._warm.submit([Request(File(os.fsencode(path), 0, 0, b""))]).exception()
        elif idle > _NUDGE_SECONDS:
            self._warm.submit([])
        else:
            return
        self._nudged = time.monotonic()

    def submit(self, task: list[Request]) -> Future[list[Outcome]]:
        self._files += len(task)
        return (self._warm if self._files <= _FIRST_FILES else self._others).submit(task)

    def crashed(self, future: Future[list[Outcome]]) -> bool:
        return self._warm.crashed(future)

    def close(self) -> None:
        self._files = 0
        self._others.close()

    def end(self) -> None:
        self._warm.close()
        self._others.close()


def _identity(describer: Describer) -> object:
    return describer.specs, [(name, describer.fingerprint(name)) for name in describer.names]
