"""The folder of ``--collections`` on disk. Other workers, and the operator, may change it at any time."""

import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from lookalike_core.errors import AlreadyExistsError, NotFoundError, UnavailableError
from lookalike_indexer.collection import Collection
from lookalike_indexer.sources.files import write_durably
from lookalike_server.hosting.access import NAME
from lookalike_server.hosting.monitoring import logger

ORDER_FILE = ".order"
"""Every name that the folder has held, a line each, in the order in which they first appeared."""

_CREATED_FILE = "created"
"""A collection's time of creation. It gives the place of one that ``ORDER_FILE`` doesn't list yet."""
_SCRATCH_PREFIX = ".lookalike-"
_ABANDONED_SECONDS = 3_600


class CollectionFolder:
    """Each index directly inside it is a collection, under its folder's name.

    Attributes:
        order: The names in ``ORDER_FILE`` at the last ``names``. It only ever grows, and a dropped collection
            keeps its place, so the first name that a key may use is always the same one.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.order: list[str] = []
        self._unrecorded: list[str] = []
        """The names that a full or read-only disk has kept out of ``ORDER_FILE`` so far."""
        self._lock = threading.Lock()

    def has(self, name: str) -> bool:
        """Whether it holds an index of this name, even a damaged one that has lost its database."""
        if not NAME.fullmatch(name):
            return False
        try:
            return Collection.exists(self.path / name) or (name in self.order and (self.path / name).is_dir())
        except OSError:  # A folder that can't be entered is a damaged collection.
            return True

    def names(self) -> list[str]:
        """The collections that are there now, oldest first."""
        with self._lock:
            self._extend_order(recorded := self._recorded_order())
            present = {path.name for path in self.path.iterdir() if self.has(path.name)}
            if new := [*self._unrecorded, *sorted(present.difference(recorded), key=self._age)]:
                self._record(list(dict.fromkeys(new)))
            return [name for name in self.order if name in present]

    def create(self, name: str, features: Iterable[str]) -> None:
        """It is made under a hidden name and then renamed, so that no caller ever sees half of it."""
        scratch = self._scratch()
        try:
            if not os.path.lexists(self.path / name):
                Collection.create(scratch, features=features)
                (scratch / _CREATED_FILE).write_text(str(time.time_ns()))
                scratch.rename(self.path / name)
                self.names()
                return
        except OSError:
            if not os.path.lexists(self.path / name):  # Otherwise another worker was quicker.
                raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        raise AlreadyExistsError(f"there is a collection {name!r} already")

    def drop(self, name: str) -> None:
        """It needs no free disk space, and does not open the index, which may be damaged."""
        try:
            scratch = (self.path / name).rename(self._scratch())
        except FileNotFoundError:
            raise NotFoundError(f"there is no collection {name!r}") from None
        if scratch.is_symlink():
            scratch.unlink()
        else:
            shutil.rmtree(scratch, ignore_errors=True)
        self.names()  # Now there may be room to record its place.

    def sweep(self) -> None:
        """Remove what a process left that was killed while it created or dropped a collection."""
        for scratch in self.path.glob(f"{_SCRATCH_PREFIX}*"):
            with suppress(FileNotFoundError):  # Its process has just finished with it.
                if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(scratch, ignore_errors=True)

    def _scratch(self) -> Path:
        return self.path / f"{_SCRATCH_PREFIX}{secrets.token_hex(8)}"

    def _recorded_order(self) -> list[str]:
        with suppress(FileNotFoundError):
            return (self.path / ORDER_FILE).read_text("utf-8-sig", "replace").split()
        return []

    def _extend_order(self, names: Iterable[str]) -> None:
        self.order = list(dict.fromkeys([*self.order, *names]))

    def _record(self, names: list[str]) -> None:
        """Append to ``ORDER_FILE``. While that fails, only this process remembers the order."""
        try:
            with FileLock(self.path / f"{ORDER_FILE}.lock"):
                lines = list(dict.fromkeys([*self._recorded_order(), *names]))
                write_durably(self.path / ORDER_FILE, "".join(f"{name}\n" for name in lines).encode())
            self._unrecorded = []
        except (OSError, UnavailableError) as error:
            if names != self._unrecorded:
                logger.warning("the default collection may change at a restart: %s", error)
            lines = self._unrecorded = names
        self._extend_order(lines)

    def _age(self, name: str) -> tuple[int, str]:
        try:
            return int((self.path / name / _CREATED_FILE).read_text()), name
        except (OSError, ValueError):
            return 0, name
