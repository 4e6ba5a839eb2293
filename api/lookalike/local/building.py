"""A whole build: check the arguments, make the index if need be, add the files, and change its features."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lookalike.inputs import FilePath, Progress
from lookalike.local.folder import Folder
from lookalike.local.reports import build_report
from lookalike.local.session import LocalSession
from lookalike.local.syncing import SyncedServer
from lookalike.results.reports import BuildReport
from lookalike.session import Session
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer.building import BuildOptions, IdFrom, Summary, checked_roots
from lookalike_indexer.building.devices import Device, large_networks
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring.reconfiguring import Reconfigured
from lookalike_indexer.describing import Describer
from lookalike_indexer.metadata_files.catalog import Catalog
from lookalike_indexer.schema.columns import columns_for
from lookalike_indexer.sources.walking import File, walk
from lookalike_indexer.syncing.sending import mirrored, sync
from lookalike_vision.features import DEFAULT_FEATURES, QUALITIES, Bins
from lookalike_vision.models import Models


@dataclass(frozen=True, kw_only=True)
class Build:
    """The arguments of ``Database.index``."""

    paths: Sequence[FilePath]
    id_from: IdFrom | None
    metadata: Path | None
    encoding: str | None
    only_listed: bool
    exclude: Sequence[str]
    gps: bool | None
    prune: bool
    confirm: Callable[[str], bool]
    quality: str | None
    features: Sequence[str]
    bins: tuple[int, int, int] | None
    models: Path | None
    rebuild: bool
    workers: int | None
    scheduler: str | None
    device: Device | None
    watch: Callable[[BuildReport], object] | None
    poll: float | None
    progress: Progress | None

    @property
    def changes_features(self) -> bool:
        return bool(self.features or self.bins or self.models or self.rebuild)


def features_of(quality: str | None, named: Sequence[str]) -> Sequence[str]:
    """A quality's features and those that are named. Empty for the defaults, which change no index."""
    return (*QUALITIES[quality], *named) if quality and (named or quality != "fast") else named


def run(build: Build, session: Session) -> BuildReport:
    folder = session.folder if isinstance(session, LocalSession) else None
    if build.quality == "fast" and folder and Collection.exists(folder.path):
        _require_fast(folder.collection)
    if not (build.paths or build.changes_features):
        raise InvalidInputError("name a folder or a file to index")
    if build.encoding and not build.metadata:
        raise InvalidInputError("--encoding is that of a metadata file: add --metadata")
    if build.watch and not build.paths:
        raise InvalidInputError("name a folder to watch")
    if build.poll is not None:
        if not build.watch:
            raise InvalidInputError("--poll is the pause between a watch's listings: add --watch")
        require_between("poll", build.poll, 0.1, 1e9)
    # A watch prunes by itself, with more care, and can start on a folder that is still empty.
    prunes = build.prune and not build.watch
    roots = checked_roots(build.paths, prune=prunes)
    columns_for(build.features)  # This refuses an unknown feature before an index is made.
    options = _options(build)
    counted = _reporting(
        build,
        "Indexing",
        lambda: sum(isinstance(one, File) for one in walk(roots, exclude=build.exclude)),
    )
    first, is_first, devices = replace(options, prune=prunes), False, {}
    if folder:
        is_first = not (build.features or Collection.exists(folder.path))
        summary, changed = _into_folder(build, folder, first, counted)
        devices = _devices(folder.collection, options)
    elif build.changes_features or build.scheduler or build.device:
        raise InvalidInputError(
            "features, bins, models, rebuilds, devices and clusters need the index's folder, not a server"
        )
    else:
        summary = sync(SyncedServer(session.client), build.paths, replace(first, progress=counted))
        changed = None
    if not (build.watch and summary):
        return build_report(summary, changed, suggests_best=is_first, devices=devices)

    from lookalike_indexer.watching import watch

    options = replace(
        options, progress=lambda done: build.progress and build.progress("Watching", done, None)
    )
    keep_up = (
        folder.collection.watch
        if folder
        else partial(watch, partial(mirrored, SyncedServer(session.client), roots, {}))
    )
    with closing(keep_up(roots, options, summary, build.poll)) as summaries:
        report = build_report(next(summaries), changed, devices=devices)
        while build.watch(report) is not True:
            report = build_report(next(summaries), None)
        return report


def _devices(collection: Collection, options: BuildOptions) -> dict[str, str]:
    settings = collection.settings
    models = Models(settings.model_paths(collection.folder))
    describer = Describer(settings.bins, tuple(settings.picture_columns), models, settings.specs)
    return dict.fromkeys(large_networks(describer), "cpu") | dict.fromkeys(options.on_gpu(describer), "cuda")


def _require_fast(collection: Collection) -> None:
    if set(QUALITIES["best"]) <= collection.settings.specs.keys():
        raise InvalidInputError(
            "the index has the quality best, and its features can't be removed:"
            " leave out --quality, or name a new index"
        )


def _into_folder(
    build: Build, folder: Folder, options: BuildOptions, progress: Callable[[int], object]
) -> tuple[Summary | None, Reconfigured | None]:
    collection = folder.create(build.features or None, build.bins, build.models)
    bins = build.bins and Bins(*build.bins)
    if bins not in (None, held := collection.settings.bins) and not build.rebuild:
        raise InvalidInputError(
            f"the index has the bins {','.join(map(str, held))}: add --rebuild to change them"
        )
    if (
        build.paths
        and not build.features
        and all(spec.source == "caller" for spec in collection.settings.specs.values())
    ):
        collection.reconfigure(features=DEFAULT_FEATURES, options=options)  # It held only vectors so far.
    summary = (
        collection.index(*build.paths, options=replace(options, progress=progress)) if build.paths else None
    )
    if not (build.changes_features or collection.tuner.is_behind):
        return summary, None
    changed = collection.reconfigure(
        features=build.features,
        bins=bins,
        models=Models.find(build.models) if build.models else None,
        rebuild=build.rebuild,
        options=replace(options, progress=_reporting(build, "Computing features", collection.count)),
    )
    return summary, changed


def _options(build: Build) -> BuildOptions:
    return BuildOptions(
        id_from=build.id_from,
        catalog=Catalog(build.metadata, build.encoding) if build.metadata else None,
        only_listed=build.only_listed,
        exclude=build.exclude,
        gps=build.gps,
        prune=build.prune,
        confirm=lambda gone, total: build.confirm(f"Remove {gone:,} of {total:,} records?"),
        confirm_unreachable=lambda places: build.confirm(
            f"Remove the {sum(one.records for one in places):,} records below {places[0].path}"
            f"{' and elsewhere' if len(places) > 1 else ''}, which may only be unreachable?"
        ),
        workers=build.workers,
        scheduler=build.scheduler,
        device=build.device,
    )


def _reporting(build: Build, stage: str, count: Callable[[], int]) -> Callable[[int], object]:
    """The total is counted beside the work, so that the work starts at once."""
    if (progress := build.progress) is None:
        return lambda done: None
    total: list[int] = []
    threading.Thread(target=lambda: total.append(count()), daemon=True).start()
    return lambda done: progress(stage, done, total[0] if total else None)
