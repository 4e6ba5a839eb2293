"""One call's view of a published index, which fetches rows from Milvus as they are needed."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np

from lookalike_core import memory
from lookalike_core.arrays import Ints
from lookalike_indexer.milvus import entities, limits
from lookalike_indexer.milvus.connection import Connection, Entity
from lookalike_indexer.milvus.entities import Payload
from lookalike_indexer.milvus.head import Manifest
from lookalike_indexer.records import Record
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.rows import RowReader

OUTPUTS = "row", "payload"

_MOST_COPIES = 1_000


def most_at_once(manifest: Manifest) -> int:
    """How many payloads fit one message, as text."""
    return min(max(1, limits.BATCH_BYTES * 3 // 4 // manifest.largest_payload), limits.HITS)


def decoded(found: Iterable[Entity]) -> Iterator[tuple[int, Payload]]:
    for entity in found:
        yield entity["row"], entities.decode_payload(entities.from_texts(entity["payload"]))


def fetch(
    connection: Connection, manifest: Manifest, keys: Sequence[int], field: str = "row"
) -> Iterator[tuple[int, Payload]]:
    """The entities whose field is among the keys."""
    size = most_at_once(manifest)
    for at in range(0, len(keys), size):
        yield from decoded(
            connection.query(manifest.collection, f"{field} in {list(keys[at : at + size])}", OUTPUTS)
        )


class View(RowReader):
    def __init__(self, connection: Connection, manifest: Manifest, settings: Settings) -> None:
        """``settings`` are the manifest's, with the paths of this machine's models."""
        self.connection, self.manifest = connection, manifest
        self.payloads: dict[int, Payload] = {}
        self._settings = settings
        self._asked: set[int] = set()
        self._rows_by_id: dict[str, int | None] = {}
        self._held = 0

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def next_row(self) -> int:
        return self.manifest.next_row

    @property
    def has_products(self) -> bool:
        return self.manifest.has_products

    @property
    def may_repeat_ids(self) -> bool:
        """A publisher adds a changed picture's new row before it deletes the old one."""
        return True

    def close(self) -> None:
        """Stop counting its rows towards the call's memory."""
        memory.hold(-self._held)

    def add(self, found: Iterable[tuple[int, Payload]]) -> None:
        for row, payload in found:
            if row not in self.payloads:
                memory.hold(size := sum(map(len, payload.columns.values())))
                self._held += size
                self.payloads[row] = payload
                # While a changed picture is being published it has two rows, and the later one counts.
                id = payload.record.id
                self._rows_by_id[id] = max(row, self._rows_by_id.get(id) or 0)

    def load(self, rows: Iterable[int]) -> list[int]:
        """Those of the rows that exist, fetched if need be."""
        rows = list(rows)
        if missing := [row for row in rows if row not in self.payloads and row not in self._asked]:
            self._asked.update(missing)
            self.add(fetch(self.connection, self.manifest, missing))
        return [row for row in rows if row in self.payloads]

    def load_ids(self, ids: Iterable[str]) -> None:
        if missing := [id for id in dict.fromkeys(ids) if id not in self._rows_by_id]:
            self._rows_by_id.update(dict.fromkeys(missing))
            self.add(fetch(self.connection, self.manifest, list(map(entities.id_key, missing)), "id_key"))

    def find(self, id: str) -> int | None:
        self.load_ids([id])
        return self._rows_by_id[id]

    def rows_with_content(self, content_hash: bytes, most: int = _MOST_COPIES) -> Ints:
        expression = f"content_key == {entities.key_of(content_hash)}"
        found = (
            self.connection.query(self.manifest.collection, expression, ["row"], most) if content_hash else []
        )
        return np.array(self.load(entity["row"] for entity in found), np.uint32)

    def record(self, row: int) -> Record:
        return self.payloads[row].record

    def records_of(self, rows: Iterable[int]) -> list[tuple[int, Record]]:
        return [(row, self.record(row)) for row in self.load(rows)]

    def packed_records(self, keys: list[bytes]) -> list[tuple[bytes, bytes]]:
        found = self.records_of(map(int.from_bytes, keys))
        return [(row.to_bytes(4), msgspec.msgpack.encode(record)) for row, record in found]

    def code(self, name: str, row: int) -> bytes:
        return self.payloads[row].columns.get(name, b"")

    def values(self, name: str, keys: list[bytes]) -> list[tuple[bytes, bytes]]:
        rows = self.load(map(int.from_bytes, keys))
        return [(row.to_bytes(4), code) for row in rows if (code := self.code(name, row))]

    def packed_map(self, name: str) -> bytes:
        return self.manifest.maps[name]

    def cached(self, key: bytes) -> bytes | None:
        return None
