"""From a picture's bytes to what is stored for it. Builds, upserts and queries all go through here."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.schema.columns import RECIPES
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.store import Reader
from lookalike_vision.errors import UnavailableError
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models


class Description(NamedTuple):
    content_hash: bytes
    file_bytes: int
    size: Size
    taken: datetime | None
    columns: dict[str, bytes]

    @classmethod
    def stored(cls, reader: Reader, row: int) -> "Description":
        record = reader.record(row)
        columns = {name: reader.code(name, row) for name in reader.settings.columns}
        return cls(record.content_hash, record.file_bytes, record.size, record.taken, columns)

    def record(self, id: str, given: Metadata, **place: Any) -> Record:
        return Record(id, self.content_hash, self.file_bytes, *self.size, self.taken, given, **place)


@dataclass(frozen=True)
class Describer:
    bins: Bins
    names: tuple[str, ...]
    models: Models

    @classmethod
    def of(cls, settings: Settings, folder: Path, names: Iterable[str] | None = None) -> "Describer":
        """The describer whose results compare with what an index holds: all its columns, or ``names``."""
        chosen = tuple(settings.columns if names is None else names)
        describer = cls(settings.bins, chosen, Models(settings.model_paths(folder)))
        for name in chosen:
            if describer._fingerprint_if_any(name) != settings.columns[name].fingerprint:
                raise UnavailableError(
                    f"{name!r} was made by another version, or its model is lost:"
                    " run `lookalike index --rebuild`"
                )
        return describer

    def fingerprint(self, name: str) -> str:
        recipe = RECIPES[name]
        bins = ["x".join(map(str, self.bins))] if recipe.uses_bins else []
        return "-".join(
            [f"v{recipe.version}", *bins, *(self.models[one].fingerprint for one in recipe.models)]
        )

    def _fingerprint_if_any(self, name: str) -> str | None:
        try:
            return self.fingerprint(name)
        except OSError:
            return None

    def describe(self, data: bytes) -> Description:
        context = ImageContext.of(data, self.bins, self.models)
        picture = context.picture
        return Description(content_hash(data), len(data), picture.size, picture.taken, self.columns(context))

    def columns(self, context: ImageContext) -> dict[str, bytes]:
        return {name: RECIPES[name].make(context) for name in self.names}
