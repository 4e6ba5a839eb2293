"""Reads records and vectors from Parquet: the user's own file, or all that an export holds."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_core.extras import require_extra
from lookalike_indexer.configuring import declaring, planning
from lookalike_indexer.filters import facets
from lookalike_indexer.records import metadata
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.learned_map import fingerprint_of
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_indexer.schema.successors import with_successors
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_indexer.upkeep.exporting import STORED
from lookalike_indexer.upkeep.restoring import Restorer, as_date
from lookalike_indexer.writing import vectors
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.upserts import Upserted, commit_rows, require_vectors, vector_change
from lookalike_vision.features import FEATURES, Bins
from lookalike_vision.models import Models

if TYPE_CHECKING:
    from lookalike_indexer.upkeep.parquet_file import ParquetFile


def import_parquet(
    folder: Path, file: Path, *, progress: Callable[[int], object] = lambda rows: None
) -> Upserted:
    """Upsert a Parquet file's rows, in commits of some thousands. After a stop, run it again.

    The file has a text column ``id``, a column of float lists for each feature, and optionally ``metadata``
    as JSON text. A list column that the index doesn't know declares a feature under cosine distance. Other
    columns become metadata fields, which are laid over those of a record that exists.

    Args:
        folder: The index. It is made if it does not exist.
        file: The Parquet file.
        progress: Called with the number of rows done.

    Returns:
        The counts, and the rows that were refused, each with its reason.

    Raises:
        InvalidInputError: The file is not Parquet, lacks ids or vectors, or does not suit the index.
        NotFoundError: There is no such file.
    """
    require_extra("parquet", "pyarrow", "Parquet")
    from lookalike_indexer.upkeep.parquet_file import ParquetFile

    source, result = ParquetFile(file), Upserted()
    store, settings = _prepared(folder, source, result)
    rows = _Rows(source, store, settings, result)
    done = 0
    for batch, codes in rows.batches():
        rows.commit(batch, codes, done)
        progress(done := done + len(batch))
    result.notices += rows.restorer.notices()
    return result


def _prepared(folder: Path, source: "ParquetFile", result: Upserted) -> tuple[Store, Settings]:
    """The index with every feature of the file. A file that is refused changes nothing."""
    held = planning.settings_at(folder)
    known = held.specs if held else {}
    if exported := source.exported and with_successors(source.exported):
        new = [exported.specs[name] for name in exported.caller_features]
        new = [replace(spec, spread_rows=0) for spec in new if spec.name not in known]
        if held:
            _require_same_pictures(with_successors(held), exported)
        store = Store.at(folder) if held else planning.create_like(folder, exported.untuned, result.notices)
    else:
        if not (names := source.vector_columns(known)) and not held:
            raise InvalidInputError(
                "the file has no column of vectors: each must be a list of floats, or a list of whole numbers"
                " under the name of a feature that you have declared"
            )
        # An export of format 1 has no settings, but names the fingerprints of its built-in features.
        built_in = [name for name in names if name in FEATURES and name.encode() in source.about]
        # Pictures that are uploaded later must not be refused for a feature that the user never declared.
        required = held is None or held.picture_columns.keys() == {SIGNATURE}
        new = [_declared(source, name, required) for name in names if name not in (*known, *built_in)]
        store = planning.create(folder, built_in, Bins(), Models.find())
        with store.read() as reader:
            for name in built_in:
                column = reader.settings.columns.get(name)
                if column is None or column.fingerprint.encode() != source.about[name.encode()]:
                    raise InvalidInputError(_OTHER_MODELS.format(name))
    with store.write() as writer:
        for spec in new:
            if spec.name not in writer.settings.specs:
                declaring.add_caller_feature(writer, spec)
        if exported and exported.saved:
            _adopt_ranking(writer, exported, source.maps(), result.notices)
        return store, writer.settings


def _adopt_ranking(writer: Writer, exported: Settings, maps: dict[str, bytes], notices: list[str]) -> None:
    """Give an empty index the export's saved weights and tuned ranking. One with records keeps its own."""
    now = writer.settings
    if writer.count() or now.derived or exported.specs.keys() - now.specs.keys() != exported.derived.keys():
        if now.default_weights != exported.default_weights or any(
            now.columns[name].fingerprint != exported.columns[name].fingerprint
            for name in now.derived.keys() & exported.derived.keys()
        ):
            notices.append("the index keeps its ranking, and not the file's: `lookalike tune` changes it")
        return
    if lost := [
        name
        for name in exported.derived
        if fingerprint_of(maps.get(name, b"")) != exported.columns[name].fingerprint
    ]:
        notices.append("the file has lost the tuned ranking, which its first row held: run `lookalike tune`")
    exported = exported.without(lost)
    columns = {name: exported.columns[name] for name in exported.derived}
    for name, column in columns.items():
        writer.save_map(name, column, maps[name])
    writer.save_settings(
        replace(now, specs=now.specs | exported.derived, columns=now.columns | columns, saved=exported.saved)
    )


_OTHER_MODELS = (
    "the file and the index differ in {}, or in the models or bins that it was made with:"
    " import into a new index, or copy the old one with `lookalike snapshot`"
)


def _declared(source: "ParquetFile", name: str, required: bool) -> FeatureSpec:
    if (length := source.usual_length(name)) is None:
        raise InvalidInputError(f"the column {name} holds no vector")
    return replace(
        declaring.caller_spec(name, length, "cosine", 0, None),
        required=required,
        parts=source.has_parts(name),
    )


def _require_same_pictures(held: Settings, exported: Settings) -> None:
    """The codes of an export's pictures are stored as they are, so they must be what the index would make."""

    def made(settings: Settings, name: str) -> tuple[str, str | None] | None:
        column, spec = settings.picture_columns.get(name), settings.specs.get(name)
        return (column.fingerprint, spec.code if spec else None) if column else None

    if exported.picture_columns.keys() != {SIGNATURE}:
        for name in held.picture_columns | exported.picture_columns:
            if made(held, name) != made(exported, name):
                raise InvalidInputError(_OTHER_MODELS.format(name))
    for name in exported.caller_features:
        if (own := held.specs.get(name)) and own.distance != exported.specs[name].distance:
            raise InvalidInputError(f"the file's {name} is under another distance than the index's")


class _Rows:
    """Turns a file's rows into changes, and counts in ``result`` what becomes of them."""

    def __init__(self, source: "ParquetFile", store: Store, settings: Settings, result: Upserted) -> None:
        self._source, self._store, self._settings, self._result = source, store, settings, result
        with store.read() as reader:
            self._date_fields = {one.name for one in facets.fields(reader) if one.type == "date"}
        self.restorer = Restorer(store.folder, settings)
        names = source.vector_columns(settings.specs)
        self._fields, unusable = source.other_columns(names)
        result.notices += [
            f"the column {name} was left out: metadata can't hold its type" for name in unusable
        ]
        result.notices += [
            f"the column {name} is stored as metadata, since its lists are short: declare it to search by it"
            for name in self._fields
            if source.is_float_list(name)
        ]
        if source.exported:
            names = [name for name in names if name not in source.exported.picture_columns]
        self._specs = [vectors.spec_of(settings, name) for name in names]

    def batches(self) -> Iterator[tuple[Any, dict[str, list[bytes | InvalidInputError]]]]:
        """Batches of rows, each with the codes of its vectors."""
        from lookalike_indexer.upkeep import parquet_file

        source = self._source
        stored = STORED if source.exported else None
        columns = [source.id, *filter(None, [source.metadata, stored]), *self._fields]
        size = vectors.commit_size(source.exported.specs.values() if source.exported else self._specs)
        names = [spec.name for spec in self._specs]
        for batch in source.batches([*columns, *names, *filter(None, map(source.boxes.get, names))], size):
            codes = {}
            for spec in self._specs:
                if source.has_parts(spec.name):
                    boxes = batch[source.boxes[spec.name]] if spec.name in source.boxes else None
                    rows: Any = parquet_file.parts(batch[spec.name], boxes, spec.length)
                else:
                    rows = parquet_file.vectors(batch[spec.name], spec.length)
                codes[spec.name] = vectors.pack_rows(spec, rows)
                if source.exported and isinstance(rows, list):  # The exported record lacked the feature.
                    codes[spec.name] = [
                        b"" if row is None else code for row, code in zip(rows, codes[spec.name], strict=True)
                    ]
            yield batch.select(columns), codes

    def commit(self, batch: Any, codes: dict[str, list[bytes | InvalidInputError]], start: int) -> None:
        from lookalike_indexer.upkeep import parquet_file

        source, nothing = self._source, [None] * len(batch)
        ids = [id or "" for id in parquet_file.texts(batch[source.id])]
        documents = parquet_file.values(batch[source.metadata]) if source.metadata else nothing
        stored = parquet_file.values(batch[STORED]) if source.exported else nothing
        columns = {name: parquet_file.values(batch[name]) for name in self._fields}

        def changes_of(reader: Reader, position: int) -> list[Change]:
            place = position - start
            document = _fields_of(documents[place]) if documents[place] else {}
            for name in document if self._date_fields else ():
                if metadata.field_key(name) in self._date_fields and not stored[place]:
                    document[name] = as_date(document[name]) or document[name]
            cells = {name: each[place] for name, each in columns.items()}
            own = {name: code for name, code in vectors.codes_at(codes, place).items() if code}
            if packed := stored[place]:
                edited = document if documents[place] else None
                return self.restorer.changes(reader, packed, ids[place], edited, cells, own)
            fields = document | cells
            given = {name: value for name, value in fields.items() if value is not None}
            change = vector_change(ids[place], given, own)
            if len(given) < len(fields):
                change.remove = tuple(fields.keys() - given.keys())
            if own or reader.find(change.id) is None:
                require_vectors(reader, change)
            return [change]

        commit_rows(self._store, self._settings, enumerate(ids, start), changes_of, self._result)


def _fields_of(document: object) -> dict[str, Any]:
    """From JSON text, or from a struct or map. A null is a field that the record doesn't have."""
    try:
        fields = msgspec.json.decode(document) if isinstance(document, str | bytes) else document
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInputError(f"its metadata is not JSON: {error}") from error
    if not isinstance(fields, dict | None):
        raise InvalidInputError("its metadata must be a JSON object")
    return fields or {}
