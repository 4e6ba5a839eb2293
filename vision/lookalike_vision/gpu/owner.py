"""The one holder of a build's networks on the GPU."""

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import onnx

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.batching import Batcher
from lookalike_core.errors import UnavailableError
from lookalike_vision.gpu.batching import batched
from lookalike_vision.network import open_session

_LONGEST_WAIT = 60.0


class Owner:
    """Runs the pictures that any number of threads bring at about the same time as one batch."""

    def __init__(self) -> None:
        self._sessions: dict[Path, tuple[object, Any]] = {}
        """Each file's version when it was loaded, and its session."""
        self._batchers = defaultdict[object, Batcher[Pixels, list[Floats]]](partial(Batcher, _LONGEST_WAIT))
        self._loading = threading.Lock()

    def run(self, path: Path, pixels: Pixels) -> list[Floats]:
        """As ``Network.run``, for a file that has a float form.

        Raises:
            UnavailableError: The GPU can't load or run it.
        """
        try:
            with self._loading:
                status = path.stat()  # An owner may outlive a model that is replaced under the same name.
                version = status.st_ino, status.st_size, status.st_mtime_ns
                if path not in self._sessions or self._sessions[path][0] != version:
                    self._sessions[path] = version, open_session(batched(onnx.load(path)), on_gpu=True)
                session, batcher = self._sessions[path][1], self._batchers[path, version, pixels.shape]
            return batcher.run(pixels, partial(_run_batch, session))
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise UnavailableError(
                f"the model {path.name} can't be run on the GPU, so use --device cpu: {error}"
            ) from None


_by_process = WeakValueDictionary[int, Owner]()


def current_owner() -> Owner:
    """That of this process. Its networks leave the GPU once nobody holds it."""
    return _by_process.setdefault(os.getpid(), Owner())


_kept_owner = cache(current_owner)


def run_here(path: Path, pixels: Pixels) -> list[Floats]:
    """For a process whose threads are the workers, as on a cluster."""
    return _kept_owner().run(path, pixels)


def _run_batch(session: Any, pictures: Sequence[Pixels]) -> list[list[Floats]]:
    outputs = session.run(None, {"pixels": np.stack(pictures)})
    return [list(own) for own in zip(*outputs, strict=True)]
