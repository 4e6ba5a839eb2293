"""Makes an index, and plans its settings: which columns, codes, weights and models it has."""

import os
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.describing import Describer
from lookalike_indexer.schema.columns import RECIPES, SIGNATURE, built_in_spec, columns_for, model_of
from lookalike_indexer.schema.settings import Column, FeatureSpec, Settings
from lookalike_indexer.sources import files
from lookalike_indexer.storage.layout import DATABASE
from lookalike_indexer.storage.store import Store
from lookalike_vision.decoding import Picture
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins, ImageContext
from lookalike_vision.geometry import Size
from lookalike_vision.models import EVERYDAY, Models
from lookalike_vision.network import Network

_MODEL_GRACE_SECONDS = 3600
"""How long an unused model stays, for calls that began before a switch and for a rebuild that starts."""


def create(folder: Path, features: Iterable[str], bins: Bins, models: Models) -> Store:
    """Set up an index in a new or empty folder. One that is there already stays as it is.

    Raises:
        InvalidInputError: The folder holds other files, a feature is unknown, or a model does not fit.
    """
    names = columns_for(features)
    bins.check()
    if settings_at(folder):
        return Store.at(folder)
    if names == [SIGNATURE] and not models.folder:  # An index for vectors alone needs no copy of a model.
        models = Models({})
    models = models_for(models, names, bins)
    return _set_up(folder, planned(Settings(bins, {}, {}, {}, ()), names, bins, models, renew=True), models)


def create_like(folder: Path, settings: Settings, notices: list[str]) -> Store:
    """Set up an empty index with another's settings, and with those of its models that this version has.

    Each model that a column needs and this version lacks gets a line in ``notices``.
    """
    for name in settings.columns:
        if name not in RECIPES and name not in settings.specs:
            raise InvalidInputError(f"this version has no column {name!r}: upgrade Lookalike")
    if any(Path(file).name != file for file in settings.models.values()):
        raise InvalidInputError("the settings name a model outside the index")
    needed = Describer(settings.bins, tuple(settings.picture_columns), Models({}), settings.specs).model_names
    own = {model_of(name): name for name, spec in settings.specs.items() if spec.model_input}
    everyday = [name for name in EVERYDAY if name in settings.models]
    ours = Models({}).including([*everyday, *(name for name in needed if name not in own)])
    lost = [name for name in needed if name in own or not _same_model(settings, ours, name)]
    notices += [
        f"the file does not hold the model {settings.models[name]}, which is needed to describe pictures: "
        + (f"declare {own[name]} with it again" if name in own else "run `lookalike index --rebuild`")
        for name in lost
    ]
    models = Models({name: path for name, path in ours.paths.items() if name not in lost})
    copies = settings.models | {name: copy_name(name, models) for name in models.paths}
    return _set_up(folder, replace(settings, models=copies), models)


def settings_at(folder: Path) -> Settings | None:
    """The settings of the index in a folder, or None if one can be set up there.

    Raises:
        InvalidInputError: The folder holds other files.
    """
    if (folder / DATABASE).exists():
        with Store.at(folder).read() as reader:
            return reader.settings if reader.is_set_up else None
    if folder.exists() and (folder.is_file() or set(os.listdir(folder)) - {"lost+found"}):
        raise InvalidInputError(f"{folder} is not an index and not an empty folder: name a new one")
    return None


def models_for(models: Models, names: Collection[str], bins: Bins) -> Models:
    """The models with all that these built-in columns run. A user's own are tried on a picture first."""
    models.check()
    models = models.including(model for name in names for model in RECIPES[name].models)
    features = [FEATURES[name] for name in names if name in FEATURES]
    for feature in features:
        if not feature.runs_on(models):
            raise InvalidInputError(
                f"the given {' and '.join(feature.models)} model has no output for {feature.name}:"
                " train it with this version, or name the features without that one"
            )
    if models.folder:
        try:
            Describer(bins, tuple(one.name for one in features), models).columns(trial_picture(bins, models))
        except UnavailableError as error:
            raise InvalidInputError(str(error)) from error
    return models


def trial_picture(bins: Bins, models: Models) -> ImageContext:
    """Seeded blotches, which give every feature something to describe."""
    pixels = cv2.resize(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8), (128, 128))
    return ImageContext(lambda _: Picture(pixels, None, Size(128, 128)), bins, models)


def planned(now: Settings, names: Iterable[str], bins: Bins, models: Models, *, renew: bool) -> Settings:
    """The settings of an index that has these built-in columns, and the user's own features as they are.

    A feature keeps the code, spread and weight that the index has for it. Weights are tuned together, so
    when another feature joins the default ranking all take this version's. With ``renew``, everything does.
    """
    names = list(dict.fromkeys(names))
    reweigh = any(FEATURES[name].weight for name in names if name in FEATURES.keys() - now.specs)
    describer = Describer(bins, (), models)
    specs: dict[str, FeatureSpec] = {}
    for name in (name for name in FEATURES if name in names):
        spec, used = built_in_spec(name, bins, names), RECIPES[name].models
        if (held := now.specs.get(name)) and not renew:
            if not reweigh:
                spec = replace(held, length=spec.length)
            elif all(_same_model(now, models, model) for model in used):
                # It is not computed anew, and this version's spread holds only for this version's models.
                # But one that was found without centring says nothing about centred distances.
                spread = held.spread if used and held.centred == spec.centred else spec.spread
                spec = replace(spec, code=held.code, spread=spread)
        specs[name] = spec
    columns = {name: _column(now, name, describer.fingerprint(name), specs.get(name)) for name in names}
    specs |= {name: one.uncentred for name, one in specs.items() if columns[name] != now.columns.get(name)}
    copies = {name: copy_name(name, models) for name in models.paths}
    return with_own_features(
        Settings(bins, columns, copies, specs, DEFAULT_FEATURES if renew else now.defaults), now
    )


def with_own_features(settings: Settings, other: Settings) -> Settings:
    """``settings`` with the user's own features and saved weights as ``other`` has them."""
    own = {name: spec for name, spec in other.specs.items() if spec.source != "built_in"}
    models = [model_of(name) for name, spec in own.items() if spec.model_input]
    return replace(
        settings,
        specs=settings.specs | own,
        columns=settings.columns | {name: other.columns[name] for name in own},
        models=settings.models | {model: other.models[model] for model in models},
        saved=other.saved,
    )


def copy_name(model: str, models: Models) -> str:
    """The name of a model's file in an index's ``models`` folder."""
    return f"{model}-{models[model].fingerprint}{models.paths[model].suffix}"


def kept_model(store: Store, model: str, source: Path) -> Path:
    """Give the index its own copy of a model, which no upgrade can change. Returns the copy."""
    store.require_writable()
    fingerprint = Network(source).fingerprint
    copy = store.folder / "models" / f"{model}-{fingerprint}{source.suffix}"
    if copy != source and not (copy.exists() and Network(copy).fingerprint == fingerprint):
        with source.open("rb") as original, files.replacing(copy) as file:
            shutil.copyfileobj(original, file)
    _keep_a_while(copy)
    return copy


def retire_models(store: Store, settings: Settings) -> None:
    """Start the grace period of models that a switch may be about to replace."""
    for path in settings.held_models(store.folder).values():
        _keep_a_while(path)


def sweep_models(store: Store) -> None:
    """Remove the copies of models that neither the index nor an unfinished rebuild uses any more."""
    if not store.folder.joinpath("models").is_dir():
        return
    with (
        suppress(TimeoutError, PermissionError),
        files.removal_lock(store.folder, wait=False),
        store.read() as reader,
    ):
        used = {*reader.settings.models.values(), *(reader.next_settings or reader.settings).models.values()}
        for path in store.folder.glob(f"models/*-{'[0-9a-f]' * 16}.*"):
            if path.name not in used and time.time() - path.stat().st_mtime > _MODEL_GRACE_SECONDS:
                path.unlink()


def keep_models(store: Store, models: Models) -> None:
    for model, source in models.paths.items():
        copy = store.folder / "models" / copy_name(model, models)
        if source != copy and kept_model(store, model, source) != copy:
            raise UnavailableError(f"{source} has changed since this process loaded it: start it again")


def _keep_a_while(model: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):
        os.utime(model)


def _set_up(folder: Path, settings: Settings, models: Models) -> Store:
    folder.mkdir(parents=True, exist_ok=True)
    store = Store.at(folder)
    keep_models(store, models)
    with store.write() as writer:
        if not writer.is_set_up:
            writer.save_settings(settings)
    return store


def _same_model(now: Settings, models: Models, model: str) -> bool:
    return now.models.get(model) == copy_name(model, models)


def _column(now: Settings, name: str, fingerprint: str, spec: FeatureSpec | None) -> Column:
    """The column as it is, or its other slot if its values would change."""
    if (held := now.columns.get(name)) is None:
        return Column(fingerprint, 0)
    recoded = spec is not None and spec.code != now.specs[name].code
    return Column(fingerprint, held.slot ^ (held.fingerprint != fingerprint or recoded))
