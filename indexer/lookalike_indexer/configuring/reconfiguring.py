"""Changes the features, bins or models of an index while it goes on serving."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.configuring import planning
from lookalike_indexer.configuring.filling import complete, fill
from lookalike_indexer.schema.columns import RECIPES, SIGNATURE, built_in_spec, columns_for, model_of
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.schema.successors import with_successors
from lookalike_indexer.sources.walking import Failure
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins
from lookalike_vision.models import Models


@dataclass
class Reconfigured:
    """What a change of an index's features did."""

    added: list[str] = field(default_factory=list)
    """The columns that the index has gained."""
    recomputed: list[str] = field(default_factory=list)
    """The columns that were computed anew, for other models, bins or codes."""
    ranking: dict[str, float] | None = None
    """The weights of the default ranking, if they have changed."""
    described: int = 0
    """How many pictures were read and described."""
    failed: list[Failure] = field(default_factory=list)
    """The pictures that could not be read. Their records keep only the features that have not changed."""
    notices: list[str] = field(default_factory=list)
    """What became of a tuned or saved ranking."""
    is_withheld: bool = False
    """Whether so many failed that nothing has switched. What was computed stays for the next try."""


class Gain(NamedTuple):
    """Something that an index made by an older version would gain."""

    feature: str
    """The feature that it would get, or ``ranking`` for this version's weights and codes."""
    advice: str
    """A sentence for the user, with the command to run."""


def gains(settings: Settings) -> list[Gain]:
    """What a rebuild with this version would improve. It is empty for an index that is up to date."""
    found = [
        Gain(name, f"new indexes also rank by `{name}`: add it with `lookalike index --features {name}`")
        for name in _new_defaults(settings)
    ]
    held = [spec for spec in settings.specs.values() if spec.source == "built_in" and spec.name in FEATURES]
    names = [spec.name for spec in held]
    if not found and any(spec.uncentred != built_in_spec(spec.name, settings.bins, names) for spec in held):
        found.append(
            Gain("ranking", "new indexes weigh or store features better: run `lookalike index --rebuild`")
        )
    advice = (
        "the tuned ranking is not yet learned again after a rebuild: the next `lookalike index` does that"
    )
    return found + [Gain(name, advice) for name in settings.awaited]


def reconfigure(
    store: Store,
    features: Iterable[str],
    bins: Bins | None,
    models: Models | None,
    options: BuildOptions,
    *,
    rebuild: bool = False,
) -> Reconfigured:
    """Compute what changes beside what is served, and switch over at once when every readable picture has it.

    Args:
        store: The index.
        features: Built-in features to add. One that the index's own copy of a model can't give brings this
            version's model with it.
        bins: Other histogram bins.
        models: Other models. By default the index keeps its own, or takes this version's in a rebuild.
        options: Workers and progress.
        rebuild: Move to this version's models, default features, codes and weights.

    Raises:
        InvalidInputError: A feature is unknown, or a model does not fit.
        UnavailableError: Another rebuild took over, or the index is read-only.
    """
    with store.read() as reader:
        now = reader.settings
    (bins := bins or now.bins).check()
    names = [name for name in now.columns if name not in now.specs or now.specs[name].source == "built_in"]
    wanted = columns_for(features)
    if taken := [name for name in wanted if name in now.columns and name not in names]:
        raise InvalidInputError(f"the index has a feature of your own named {taken[0]}")
    models = models or (Models.find() if rebuild else _own_models(store, now, wanted))
    if rebuild:
        wanted += columns_for(name for name in _new_defaults(now) if FEATURES[name].runs_on(models))
    models = planning.models_for(models, [*names, *wanted], bins)
    target = planning.planned(now, [*names, *wanted], bins, models, renew=rebuild)
    planning.keep_models(store, models)
    return switch(store, now, target, options)


def switch(store: Store, now: Settings, target: Settings, options: BuildOptions) -> Reconfigured:
    """Take an index from the settings ``now`` to ``target``, whose models it must hold already."""
    if target == now:
        return Reconfigured(described=complete(store, options))
    changed = {name: column for name, column in target.columns.items() if column != now.columns.get(name)}
    with store.write() as writer:
        writer.require_columns(now)
        if taken := changed.keys() & writer.settings.caller_features:
            raise InvalidInputError(f"the index has a feature named {min(taken)} already")
        begun = writer.next_settings or now
        for name, column in changed.items():
            if begun.columns.get(name) != column or _stored_as(begun, name) != _stored_as(target, name):
                writer.clear(name, column)
        writer.save_next_settings(target)

    result, unread = Reconfigured(), set[int]()
    carried = changed.keys() & _with_same_vectors(now, target)
    while True:
        described, failed = fill(store, target, list(changed), options, unread)
        result.described += described
        result.failed += failed.values()
        unread |= failed.keys()
        with store.write() as writer:
            writer.require_next_settings(target)
            unread = set(filter(writer.has, unread))
            due = writer.count_of(SIGNATURE) - sum(bool(writer.code(SIGNATURE, row)) for row in unread)
            if len(unread) > due and (changed.keys() & now.columns.keys()) - carried:
                # Most pictures would lose features, and their drive may only be offline.
                result.is_withheld = True
                return result
            if all(writer.count_in(name, column) >= due for name, column in changed.items()):
                _carry_over(writer, target, carried, unread)
                planning.retire_models(store, now)
                writer.switch_to(_with_latest(target, writer.settings))
                writer.save_next_settings(None)
                writer.measure_features()
                break
    result.added = [name for name in changed if name not in now.columns]
    result.recomputed = [name for name in changed if name in now.columns]
    return result


def _new_defaults(settings: Settings) -> list[str]:
    """The features that have become defaults since an index was made, unless it left out the old ones."""
    if not set(settings.defaults) <= settings.specs.keys():
        return []
    return [name for name in DEFAULT_FEATURES if name not in (*settings.defaults, *settings.specs)]


def _own_models(store: Store, now: Settings, wanted: list[str]) -> Models:
    """The index's copies, but for those that can't give a feature that it is to gain."""
    own = [model_of(name) for name, spec in now.specs.items() if spec.model_input]
    held = Models({name: path for name, path in now.held_models(store.folder).items() if name not in own})
    for feature in (FEATURES[name] for name in wanted if name in FEATURES and name not in now.specs):
        if not feature.runs_on(held.including(feature.models)):
            # The models of what it brings were trained with its own, so they are replaced together.
            stale = {model for name in (feature.name, *feature.brings) for model in RECIPES[name].models}
            kept = {name: path for name, path in held.paths.items() if name not in stale}
            held = Models(kept).including(feature.models)
    return held


def _stored_as(settings: Settings, name: str) -> tuple[str, str] | None:
    return (spec.distance, spec.code) if (spec := settings.specs.get(name)) else None


def _with_latest(target: Settings, current: Settings) -> Settings:
    """A rebuild's target, with the features and weights that were declared, tuned or saved during it.

    A derived feature goes if an input gets another fingerprint, since its map fits only the old vectors. The
    saved weights go on naming it, which makes it ``awaited``.
    """
    names, target = [*current.caller_features, *current.derived], target.untuned
    latest = replace(
        target,
        specs=target.specs | {name: current.specs[name] for name in names},
        columns=target.columns | {name: current.columns[name] for name in names},
    )
    made = latest.columns
    remade = {name for name, one in current.columns.items() if one.fingerprint != made[name].fingerprint}
    outdated = [name for name, spec in current.derived.items() if remade & {*spec.inputs}]
    return replace(latest.without(outdated), saved=current.saved)


def _with_same_vectors(now: Settings, target: Settings) -> set[str]:
    """The features whose code may change, but whose model is the same or gives the same outputs."""
    before, after = with_successors(now).columns, with_successors(target).columns
    return {name for name in now.specs.keys() & after if before[name].fingerprint == after[name].fingerprint}


def _carry_over(writer: Writer, target: Settings, names: Iterable[str], rows: set[int]) -> None:
    """Keep the vectors of unreadable pictures, in the target's codes."""
    for name in names:
        old, new = writer.settings.specs[name], target.specs[name]
        found, codes = writer.codes([name], sorted(rows))
        for row, code in zip(found, codes[name], strict=True):
            if old.code != new.code:
                code = new.metric.pack(old.metric.unpack([code], old.length)[0])
            writer.put_value(name, target.columns[name], row, code)
