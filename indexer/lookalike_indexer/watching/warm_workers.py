"""Keeps one worker ready between builds, since starting one takes longer than a new photo may wait."""

import math
import os
import tempfile
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.building.workers import ReadOutcome, Request, Workers
from lookalike_indexer.describing import Describer
from lookalike_indexer.sources.walking import File
from lookalike_vision.encoding import encode

_ALONE_SECONDS = 1.0
"""For so long the warm worker gets all of a build's files. Then it is worth starting the others."""
_NUDGE_SECONDS = 10
"""How often the warm worker gets an empty task, so that it does not end for being idle."""


class WarmWorkers:
    """``Workers`` for one build after another. Closing them after a build leaves the warm one running."""

    def __init__(self, options: BuildOptions, describer: Describer, known_index: Path) -> None:
        self._warm = replace(options, workers=1).start_workers(describer, known_index)
        self._others: Workers = options.start_workers(describer, known_index)
        self.size, self._nudged, self._alone_until = self._others.size, -math.inf, math.inf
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

    def submit(self, task: list[Request]) -> Future[list[ReadOutcome]]:
        self._alone_until = min(self._alone_until, (now := time.monotonic()) + _ALONE_SECONDS)
        return (self._warm if now < self._alone_until else self._others).submit(task)

    def crashed(self, future: Future[list[ReadOutcome]]) -> bool:
        return self._warm.crashed(future)

    def close(self) -> None:
        self._alone_until = math.inf
        self._others.close()

    def end(self) -> None:
        self._warm.close()
        self._others.close()


def _identity(describer: Describer) -> object:
    return describer.specs, [(name, describer.fingerprint(name)) for name in describer.names]
