"""From a picture's bytes to what is stored for it. Builds, upserts and queries all go through here."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.schema.columns import RECIPES, SCENE, Recipe, feature_code, recipe_of
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_indexer.storage.reader import Reader
from lookalike_vision.decoding import Picture
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models


class ComputedColumns(NamedTuple):
    """What a picture's bytes determine."""

    content_hash: bytes
    file_bytes: int
    size: Size
    taken: datetime | None
    columns: dict[str, bytes]
    pixel_hash: bytes = b""

    @classmethod
    def of(cls, record: Record, columns: dict[str, bytes]) -> "ComputedColumns":
        return cls(
            record.content_hash, record.file_bytes, record.size, record.taken, columns, record.pixel_hash
        )

    @classmethod
    def stored(cls, reader: Reader, row: int) -> "ComputedColumns":
        """With those of the columns that the row has."""
        columns = {name: code for name in reader.settings.picture_columns if (code := reader.code(name, row))}
        return cls.of(reader.record(row), columns)

    @property
    def pixel_keys(self) -> list[Hashable]:
        """What identifies its pixels, the surest first. A record of format 2 has only its columns."""
        # A scene holds more than it did in format 2, under the same fingerprint.
        by_columns = self.size, frozenset(item for item in self.columns.items() if item[0] != SCENE)
        return [(self.size, self.pixel_hash), by_columns] if self.pixel_hash else [by_columns]

    def has_pixels_of(self, stored: "ComputedColumns") -> bool:
        """Whether a file shows the very same picture as a record, as it does when only its tags differ."""
        return stored.pixel_keys[0] in self.pixel_keys


def pixel_hash(preview: Picture) -> bytes:
    pixels = xxhash.xxh3_64()
    for plane in (preview.pixels, preview.alpha):
        pixels.update(b"" if plane is None else plane.tobytes())
    return pixels.digest()


@dataclass(frozen=True)
class Describer:
    """Computes columns from pictures. It is light to send to another process."""

    bins: Bins
    names: tuple[str, ...]
    models: Models
    specs: Mapping[str, FeatureSpec] = field(default_factory=dict)
    """How an index stores its features. Those not given are stored as in a new index."""

    @classmethod
    def of(cls, settings: Settings, folder: Path, names: Iterable[str] | None = None) -> "Describer":
        """The describer whose results compare with an index's: for all its picture columns, or ``names``.

        Raises:
            InvalidInputError: One of ``names`` is a feature whose vectors only the caller can give.
            UnavailableError: This version, or the index's models, would give other values than it holds.
        """
        chosen = tuple(settings.picture_columns if names is None else names)
        describer = cls(settings.bins, chosen, Models(settings.model_paths(folder)), settings.specs)
        for name in chosen:
            if name in settings.caller_features:
                raise InvalidInputError(f"{name} is not computed from pictures: give a vector for it")
            if describer._fingerprint_if_any(name) != settings.columns[name].fingerprint:
                raise UnavailableError(
                    f"{name!r} was made by another version, or its model is lost:"
                    " run `lookalike index --rebuild`"
                )
        return describer

    @property
    def model_names(self) -> list[str]:
        """The models that its columns run."""
        return list(dict.fromkeys(model for name in self.names for model in self._recipe(name).models))

    def fingerprint(self, name: str) -> str:
        """Names all that a column's values depend on. Values of different fingerprints don't compare."""
        recipe, spec = self._recipe(name), self.specs.get(name)
        parts = [f"v{recipe.version}", *(["x".join(map(str, self.bins))] if recipe.uses_bins else [])]
        parts += [self.models[one].fingerprint for one in recipe.models]
        if spec and spec.model_input:
            parts.append(xxhash.xxh3_64_hexdigest(msgspec.json.encode(spec.model_input)))
        return "-".join(parts)

    def describe(self, data: bytes) -> ComputedColumns:
        context = ImageContext.of(data, self.bins, self.models)
        picture, columns = context.picture, self.columns(context)
        return ComputedColumns(
            content_hash(data), len(data), picture.size, picture.taken, columns, pixel_hash(picture)
        )

    def columns(self, context: ImageContext) -> dict[str, bytes]:
        return {
            name: feature_code(self.specs[name], context)
            if name in self.specs
            else RECIPES[name].make(context)
            for name in self.names
        }

    def _recipe(self, name: str) -> Recipe:
        return recipe_of(name, self.specs.get(name))

    def _fingerprint_if_any(self, name: str) -> str | None:
        try:
            return self.fingerprint(name)
        except OSError:
            return None
