"""Makes an index, and changes the features, bins or models of one while it goes on serving."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from lookalike_indexer.building import BuildOptions, workers
from lookalike_indexer.describing import Describer
from lookalike_indexer.schema.columns import RECIPES, columns_for
from lookalike_indexer.schema.settings import Column, Settings
from lookalike_indexer.sources import files
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.store import DATABASE, Store
from lookalike_vision.errors import InvalidInputError, NotFoundError
from lookalike_vision.features import Bins
from lookalike_vision.models import Models

_BATCH_ROWS = 500


def create(folder: Path, features: Iterable[str], bins: Bins, models: Models) -> Store:
    """Set up an index in a new or empty folder. One that is there already stays as it is."""
    names = columns_for(features)
    bins.check()
    if (
        not (folder / DATABASE).exists()
        and folder.exists()
        and (folder.is_file() or set(os.listdir(folder)) - {"lost+found"})
    ):
        raise InvalidInputError(f"{folder} is not an index and not an empty folder: name a new one")
    if (folder / DATABASE).exists():
        with (store := Store.at(folder)).read() as reader:
            if reader.is_set_up:
                return store
    models = _for_columns(models, names)
    folder.mkdir(parents=True, exist_ok=True)
    store = Store.at(folder)
    with store.write() as writer:
        if not writer.is_set_up:
            writer.save_settings(_planned(folder, Settings(bins, {}, {}), names, models))
    return store


def reconfigure(
    store: Store,
    features: Iterable[str],
    bins: Bins | None,
    models: Models | None,
    options: BuildOptions,
) -> list[Failure]:
    """Compute what changes beside what is served, and switch over at once when every record has it.

    Returns the pictures that kept that from happening. What was computed stays for the next try.
    """
    if bins:
        bins.check()
    with store.read() as reader:
        now = reader.settings
    names = [*now.columns, *columns_for(features)]
    models = _for_columns(models or Models(now.model_paths(store.folder)), names)
    with store.write() as writer:
        writer.require_columns(now)
        target = _planned(store.folder, replace(now, bins=bins or now.bins), names, models)
        if target == now:
            return []
        changed = {name: column for name, column in target.columns.items() if column != now.columns.get(name)}
        begun = writer.next_settings or now
        for name, column in changed.items():
            if begun.columns.get(name) != column:
                writer.clear(name, column)
        writer.save_next_settings(target)

    while not (failures := _fill(store, target, list(changed), options)):
        with store.write() as writer:
            writer.require_next_settings(target)
            if all(writer.count_in(name, column) == writer.count() for name, column in changed.items()):
                for name in changed.keys() & now.columns.keys():
                    writer.clear(name, now.columns[name])
                writer.save_settings(target)
                break
    return failures


def _for_columns(models: Models, names: Iterable[str]) -> Models:
    models.check()
    return models.including(model for name in names for model in RECIPES[name].models)


def _planned(folder: Path, now: Settings, names: Iterable[str], models: Models) -> Settings:
    """The settings to reach. The index gets its own copy of the models, which no upgrade can change."""
    copies = {name: f"{name}-{models[name].fingerprint}.onnx" for name in models.paths}
    for name, copy in copies.items():
        if (path := folder / "models" / copy) != models.paths[name]:
            files.ensure_file(path, models.paths[name].read_bytes())
    describer = Describer(now.bins, (), models)
    columns = {}
    for name in names:
        fingerprint, held = describer.fingerprint(name), now.columns.get(name)
        slot = 0 if held is None else held.slot ^ (held.fingerprint != fingerprint)
        columns[name] = Column(fingerprint, slot)
    return Settings(now.bins, columns, copies)


def _fill(
    store: Store,
    target: Settings,
    names: list[str],
    options: BuildOptions,
) -> list[Failure]:
    """Describe the records that lack one of the columns."""
    failures: list[Failure] = []
    waiting: list[tuple[int, bytes]] = []

    def lacking() -> Iterator[File]:
        for rows in store.row_chunks():
            found = []
            with store.read() as reader:
                whole = set(rows).intersection(*(reader.codes([name], rows, target)[0] for name in names))
                for row, record in reader.records_of(row for row in rows if row not in whole):
                    try:
                        found.append(File(files.location(store.folder, record), record.file_bytes, 0, b""))
                        waiting.append((row, record.content_hash))
                    except NotFoundError as error:
                        failures.append(Failure(record.id, f"{error}: upload it again or delete it"))
            yield from found

    describer = Describer.of(target, store.folder, names)
    outcomes = workers.describe_files(lacking(), options.start_workers(describer, None))
    done = 0
    while batch := list(islice(outcomes, _BATCH_ROWS)):
        with store.write() as writer:
            writer.require_next_settings(target)
            for (file, outcome), (row, digest) in zip(batch, waiting, strict=False):
                if not writer.has(row):
                    continue
                if isinstance(outcome, Failure):
                    failures.append(outcome._replace(reason=f"{outcome.reason}: restore it or use --prune"))
                elif outcome.content_hash != digest:
                    failures.append(Failure.of(file.path, ValueError("it has changed: index it again")))
                else:
                    for name, value in outcome.columns.items():
                        writer.put_value(name, target.columns[name], row, value)
        del waiting[: len(batch)]
        options.progress(done := done + len(batch))
    return failures
