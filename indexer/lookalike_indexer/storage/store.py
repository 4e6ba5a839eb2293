"""An index's LMDB database, which is its truth: one handle a process, and transactions on it."""

import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import lmdb

from lookalike_core import forking
from lookalike_core.errors import UnavailableError
from lookalike_indexer.storage import layout, migration
from lookalike_indexer.storage.environment import ERRORS, FullDiskError, is_writable, open_environment
from lookalike_indexer.storage.layout import DATABASE, FORMAT_VERSION
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.writer import Writer

logger = logging.getLogger(__name__)

_SAFE_COMMITS = 1
"""A writer that doesn't know of a reader leaves its pages alone for this many commits."""


class Store:
    """Get one from ``Store.at``. Safe to share between threads. In a forked child it opens again.

    Attributes:
        folder: Where the index is. It follows a rename once the index is opened under its new name.
        read_only: Whether this process may not change the index, as on a read-only mount.
    """

    _open: ClassVar["WeakValueDictionary[tuple[int, int], Store]"] = WeakValueDictionary()
    _opening: ClassVar[dict[tuple[int, int], threading.Lock]] = {}
    """A lock for each database, since opening one may wait for a commit or a migration."""

    @classmethod
    def at(cls, folder: Path, *, probe: bool = False) -> "Store":
        """This process's one handle on the database, as LMDB demands. It closes with its last user.

        A database of an older format is migrated. ``probe`` is as for ``open_environment``.

        Raises:
            UnavailableError: The database is damaged, or of a newer format.
        """
        if not (folder / DATABASE).exists():
            (folder / DATABASE).touch()
        with cls._opening.setdefault(identity := _identity(folder), threading.Lock()):
            store = cls._open.get(identity) or cls._open.setdefault(identity, cls(folder, probe=probe))
            if not store.is_in_place:
                store.folder = folder
            return store

    def __init__(self, folder: Path, *, probe: bool) -> None:
        self.folder = folder
        self._identity = _identity(folder)
        self._transactions: set[object] = set()
        """One entry for each transaction that is open, in any thread."""
        self._inherited = self._forked_in_use = False
        self._connect(probe=probe)
        forking.register(self)

    def _connect(self, *, probe: bool = False) -> None:
        self.read_only = not is_writable(self.folder / DATABASE)
        self._tables: dict[str, Any] = {}
        self._latest: tuple[int, dict[str, Any]] = -1, {}
        """A generation whose tables are all open, and what its readers share."""
        self._finding_tables = threading.Lock()
        with ERRORS:
            self._env = open_environment(self.folder / DATABASE, read_only=self.read_only, probe=probe)
            if not self.read_only:
                self._set_up()
            elif self._read_only_format() < FORMAT_VERSION:
                self._migrate_a_copy()
            self._unlocked = not self._env.flags()["lock"]

    def after_fork(self) -> None:
        Store._opening.clear()
        self._inherited, self._forked_in_use = True, bool(self._transactions)

    def _reopen(self) -> None:
        """Open the database again in a forked child, which has inherited none of LMDB's file locks."""
        if self._forked_in_use:  # Closing the handle would wait for a thread that the child does not have.
            raise UnavailableError(
                f"this process was forked while {self.folder} was being read or written, so it can't use that"
                " index: fork between calls, or start processes with multiprocessing's 'spawn'"
            )
        with Store._opening.setdefault(self._identity, threading.Lock()):
            if self._inherited:
                self._require_in_place()
                self._env.close()
                self._connect()
                self._inherited = False

    @property
    def is_in_place(self) -> bool:
        """Whether ``folder`` still holds this database."""
        return self.is_at(self.folder)

    def is_at(self, folder: Path) -> bool:
        try:
            return _identity(folder) == self._identity
        except OSError:
            return False

    def read(self) -> "_Reading":
        """A consistent view, for a ``with`` block. Keep it short: freed pages can't be reused meanwhile."""
        return _Reading(self)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """All or nothing, and on disk when the block ends. Writers of all processes take turns.

        Raises:
            UnavailableError: The index is read-only, or is no longer where it was opened.
        """
        self.require_writable()
        with self._in_use(), ERRORS:
            self._env.reader_check()  # A killed reader would keep old pages from being reused.
            transaction, tables, _ = self._begin(write=True)
            with transaction:
                writer = self._writer(transaction, tables)
                yield writer
                writer.flush()
                self.require_writable()
            if len(writer.tables) > len(tables):
                with self._finding_tables:
                    self._tables = self._tables | writer.tables

    def require_writable(self) -> None:
        if self.read_only:
            raise UnavailableError(f"{self.folder} is read-only here: change it where it can be written")
        self._require_in_place()  # Uploads and models would go to the old path, and be lost.

    def _require_in_place(self) -> None:
        if not self.is_in_place:
            raise UnavailableError(
                f"{self.folder} was moved, replaced or removed while it was open: open it where it is now"
            )

    def cache(self, entries: Mapping[bytes, bytes], *, keep_only: Container[bytes] | None = None) -> None:
        """Keep small results that could be computed again. A read-only or full disk keeps none.

        Args:
            entries: Values for ``Reader.cached``, under keys of 1 to 511 bytes.
            keep_only: If given, the earlier entries that stay.
        """
        if not self.read_only and (entries or keep_only is not None):
            with suppress(FullDiskError), self.write() as writer:
                writer.cache(entries, keep_only)

    def copy(self, path: Path) -> None:
        """Write the database as it is at one moment, without its free pages."""
        with self.read(), path.open("wb") as file:
            self._env.copyfd(file.fileno(), compact=True)

    def row_chunks(self, start: int = 0, size: int = 2_000) -> Iterator[list[int]]:
        """The rows from ``start`` on, ascending, with no transaction held in between."""
        while True:
            with self.read() as reader:
                rows = reader.rows_from(start, size)
            if not rows:
                return
            yield rows
            start = rows[-1] + 1

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        if self._inherited:
            self._reopen()
        self._transactions.add(entry := object())
        try:
            yield
        finally:
            self._transactions.discard(entry)

    def _begin(self, *, write: bool) -> tuple["lmdb.Transaction[bytes]", dict[str, Any], dict[str, Any]]:
        """A transaction and a handle on each table in it, also on those that another process has made."""
        while True:
            # The handles are taken first, since one serves only transactions that begin after it.
            (generation, known), tables = self._latest, self._tables
            transaction = self._env.begin(write=write)
            if not write and transaction.id() == generation:
                return transaction, tables, known
            if (names := _table_names(transaction)) <= tables.keys():
                known = {}
                if not write:
                    self._latest = transaction.id(), known
                return transaction, tables, known
            transaction.abort()
            with self._finding_tables:
                self._tables = self._tables | {
                    name: self._env.open_db(name.encode(), create=False) for name in names
                }

    def _writer(self, transaction: "lmdb.Transaction[bytes]", tables: Mapping[str, Any]) -> Writer:
        return Writer(transaction, tables, lambda name: self._env.open_db(name.encode(), transaction))

    def _set_up(self) -> None:
        """Open or make the tables, and migrate. py-lmdb keeps handles only from a write transaction."""
        self._env.reader_check()
        with self._env.begin(write=True) as transaction:
            self._format(transaction.get(b"format", None, self._env.open_db(b"meta", transaction)))
            names = _table_names(transaction).union(layout.TABLES)
            tables = {name: self._env.open_db(name.encode(), transaction) for name in names}
            migration.migrate(writer := self._writer(transaction, tables))
            writer.flush()
        self._tables = writer.tables

    def _format(self, stored: bytes | None) -> int:
        if (version := int(stored or 0)) > layout.FORMAT_VERSION:
            raise UnavailableError(
                f"{self.folder} has format {version}, newer than {layout.FORMAT_VERSION}: upgrade Lookalike"
            )
        return version

    def _read_only_format(self) -> int:
        meta = self._env.open_db(b"meta", create=False)
        with self._env.begin() as transaction:
            return self._format(transaction.get(b"format", None, meta))

    def _migrate_a_copy(self) -> None:
        """Serve an older format that can't be changed in place from a migrated, temporary copy."""
        remedy = "open it once where it can be written, as with `lookalike info`"
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="lookalike", ignore_cleanup_errors=True)
            copy = Path(self._scratch.name) / DATABASE
            with copy.open("wb") as file:
                self._env.copyfd(file.fileno(), compact=True)
            self._env = open_environment(copy, read_only=False)
            self._set_up()
        except (OSError, lmdb.Error) as error:
            raise UnavailableError(
                f"{self.folder} is read-only and of an older format, and no temporary copy could be made"
                f" ({error}): {remedy}"
            ) from error
        # The open file stays readable once it is deleted, and a kill then leaves nothing behind.
        shutil.rmtree(self._scratch.name, ignore_errors=True)
        logger.warning("%s is read-only and of an older format, so a copy is served: %s", self.folder, remedy)

    def _require_unchanged(self, generation: int) -> None:
        if self._env.info()["last_txnid"] > generation + _SAFE_COMMITS:
            raise UnavailableError(
                f"{self.folder} is read-only here, and was changed elsewhere while it was read: try again"
            )


class _Reading:
    """``Store.read``'s context manager. Every search enters one, and a class is quicker than a generator."""

    __slots__ = ("_store", "_transaction")

    def __init__(self, store: Store) -> None:
        self._store = store

    def __enter__(self) -> Reader:
        store = self._store
        if store._inherited:
            store._reopen()
        store._transactions.add(self)
        try:
            self._transaction, tables, known = store._begin(write=False)
        except BaseException:
            store._transactions.discard(self)
            with ERRORS:
                raise
        return Reader(self._transaction, tables, known)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        generation = self._transaction.id() if self._store._unlocked else None
        self._transaction.abort()
        self._store._transactions.discard(self)
        if generation is not None:
            self._store._require_unchanged(generation)
        if error is not None:
            ERRORS.__exit__(kind, error, trace)


def _identity(folder: Path) -> tuple[int, int]:
    status = os.stat(os.path.join(folder, DATABASE))
    return status.st_dev, status.st_ino


def _table_names(transaction: "lmdb.Transaction[bytes]") -> set[str]:
    return {name.decode() for name in transaction.cursor().iternext(values=False)}
