"""Adds features of the user's own to an index: vectors that callers give, or an ONNX model's."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_core.limits import require_between
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.configuring import planning, reconfiguring
from lookalike_indexer.configuring.reconfiguring import Reconfigured
from lookalike_indexer.describing import Describer
from lookalike_indexer.schema.columns import RECIPES, model_of
from lookalike_indexer.schema.settings import Column, FeatureSpec, Settings
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_vision.features.metrics import code_for, metric_for
from lookalike_vision.features.own_model import ModelInput
from lookalike_vision.models import Models

LONGEST_VECTOR = 65_536
MOST_OWN_FEATURES = 32

_DISTANCES = ("cosine", "dot", "euclidean")
_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")
_RESERVED = frozenset([*RECIPES, "id", "width", "height", "metadata", "stored", "stored_settings", "palette"])
"""Built-in columns, the other columns of an export, and the name of the distance to colours."""


def declare_vectors(
    store: Store,
    name: str,
    length: int,
    *,
    distance: str = "cosine",
    weight: float = 0.0,
    code: str | None = None,
    required: bool = True,
    parts: bool = False,
) -> FeatureSpec:
    """Add a feature whose vectors the caller gives. Declaring it again can change its weight or ``required``.

    Args:
        store: The index.
        name: Up to 64 letters, digits, underscores, dots, hyphens and spaces. Case counts.
        length: How many numbers a vector has.
        distance: ``cosine``, ``dot`` or ``euclidean``.
        weight: Its weight in the default ranking.
        code: ``float32``, which is exact, or ``int8``. By default long cosine vectors get ``int8``.
        required: Whether an upsert without a vector for it is refused.
        parts: Whether a record may have several vectors, each with a box.

    Raises:
        InvalidInputError: An argument is out of range, or the index has another feature of that name.
    """
    spec = replace(caller_spec(name, length, distance, weight, code), required=required, parts=parts)
    with store.write() as writer:
        if code is None and (held := writer.settings.specs.get(name)):
            spec = replace(spec, code=held.code)
        return add_caller_feature(writer, spec)


@dataclass(frozen=True)
class OwnModel:
    """An ONNX model that takes one RGB picture, with its channels first or last, and how to use it.

    Attributes:
        file: The ONNX file.
        size: The width and height of its input. It is needed only where the file leaves them open.
        mean: Taken from red, green and blue, after they are scaled to the range from 0 to 1.
        std: What they are then divided by.
        fit: Whether a picture of another shape is stretched, or cut to its middle.
        output: The output that is the vector. It is needed only where there are several.
        distance, weight, code: As for ``declare_vectors``.
    """

    file: Path
    size: tuple[int, int] | None = None
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[float, float, float] = (1, 1, 1)
    fit: Literal["stretch", "crop"] = "stretch"
    output: str | None = None
    distance: str = "cosine"
    weight: float = 0.0
    code: str | None = None


def add_model(store: Store, name: str, own: OwnModel, options: BuildOptions) -> Reconfigured:
    """Add a feature that an ONNX model computes, or give such a feature another model.

    The index keeps a copy of the file, and describes all its pictures with it before the feature is served.

    Args:
        store: The index.
        name: As for ``declare_vectors``.
        own: The model.
        options: Workers and progress.

    Raises:
        InvalidInputError: The model can't be run like that, or the index has another feature of that name.
    """
    _check_name(name)
    with store.read() as reader:
        now = reader.settings
    if (held := now.specs.get(name)) and held.source != "model":
        raise InvalidInputError(f"the index has a feature named {name} already")
    _require_room(now, name)
    model = model_of(name)
    try:
        # Networks are cached by path, and the user may have replaced the file since it was last named.
        models = Models({model: planning.kept_model(store, model, own.file)})
    except OSError as error:
        raise InvalidInputError(f"{own.file} can't be read: {error.strerror}") from error
    try:
        model_input = ModelInput.of(
            models[model], size=own.size, mean=own.mean, std=own.std, fit=own.fit, output=own.output
        )
        length = len(model_input.embed(planning.trial_picture(now.bins, models), model))
        spec = replace(
            caller_spec(name, length, own.distance, own.weight, own.code),
            source="model",
            model_input=model_input,
        )
    except (InvalidInputError, UnavailableError) as error:
        if models.paths[model].name not in now.models.values():
            models.paths[model].unlink()
        raise InvalidInputError(f"{own.file} can't be used: {error}") from error

    fingerprint = Describer(now.bins, (), models, {name: spec}).fingerprint(name)
    column = Column(fingerprint, 0)
    if held:
        same = now.columns[name].fingerprint == fingerprint and _shape(held) == _shape(spec)
        spec = replace(held, weight=spec.weight) if same else spec
        column = Column(fingerprint, now.columns[name].slot ^ (not same))
    target = replace(
        now,
        specs=now.specs | {name: spec},
        columns=now.columns | {name: column},
        models=now.models | {model: models.paths[model].name},
    )
    return reconfiguring.switch(store, now, target, options)


def caller_spec(name: str, length: int, distance: str, weight: float, code: str | None) -> FeatureSpec:
    """A checked description of an own feature. Its spread is measured once it has vectors."""
    _check_name(name)
    require_between(f"the length of {name}", length, 1, LONGEST_VECTOR)
    if distance not in _DISTANCES:
        raise InvalidInputError(f"there is no distance {distance!r}: choose from {', '.join(_DISTANCES)}")
    if not 0 <= weight < math.inf:
        raise InvalidInputError(f"the weight of {name} is {weight}, but must be finite and 0 or more")
    return FeatureSpec(
        name=name,
        length=int(length),
        distance=distance,
        code=metric_for(distance, code or code_for(distance, length)).code,
        spread=1.0,
        weight=float(weight),
        source="caller",
        short_dimensions=128 if length <= 256 else 256,
    )


def add_caller_feature(writer: Writer, spec: FeatureSpec) -> FeatureSpec:
    """Add the feature, or set the weight and ``required`` of the same one."""
    settings, name = writer.settings, spec.name
    if held := settings.specs.get(name):
        if _shape(held) != _shape(spec):
            raise InvalidInputError(
                f"the index has a feature named {name} already, with {held.length:,} numbers under"
                f" {held.distance} distance in the code {held.code}{', in parts' * held.parts}:"
                " choose another name"
            )
        spec, column = replace(held, weight=spec.weight, required=spec.required), settings.columns[name]
    else:
        _require_room(settings, name)
        if (unfinished := writer.next_settings) and name in unfinished.columns:
            writer.save_next_settings(None)
        writer.clear(name, column := Column("caller", 0))
    writer.save_settings(
        replace(settings, specs=settings.specs | {name: spec}, columns=settings.columns | {name: column})
    )
    return spec


def _shape(spec: FeatureSpec) -> tuple[Any, ...]:
    return spec.source, spec.length, spec.distance, spec.code, spec.parts


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidInputError(
            f"{name[:80]!r} can't name a feature: use up to 64 letters, digits and underscores, with dots,"
            " hyphens or spaces between them"
        )
    if name.lower() in _RESERVED:
        raise InvalidInputError(f"the name {name} is Lookalike's own: give your feature another")


def _require_room(settings: Settings, name: str) -> None:
    own = {spec.name for spec in settings.specs.values() if spec.source in ("caller", "model")} | {name}
    require_between("the number of your own features", len(own), 0, MOST_OWN_FEATURES)
