"""Turns a query's examples into vectors, and chooses the features to compare them by."""

import threading
from collections.abc import Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_core.threads import CORES, stop_if_abandoned
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.describing import Describer
from lookalike_indexer.queries import Example
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_indexer.sources import files
from lookalike_indexer.storage.rows import RowReader
from lookalike_vision.features import ImageContext

_describing = threading.Semaphore(CORES)
"""Bounds the memory that networks take. Decoding stays outside it, since a large picture may wait there."""


class Weighted(NamedTuple):
    """The vectors of the examples that have one for a feature."""

    vectors: Floats
    """(examples, length)."""
    weights: list[float]


def balanced_weights(examples: Sequence[Example]) -> list[float]:
    """The examples' weights, scaled so that the positive ones add up to 1.

    Where unwanted examples outnumber the wanted ones, their weights shrink by that ratio. Otherwise they
    would outweigh what is wanted, and the hits would be whatever is furthest from everything.
    """
    wanted = [example.weight for example in examples if example.weight > 0]
    damping = len(wanted) / max(len(wanted), sum(example.weight < 0 for example in examples))
    return [example.weight * (damping if example.weight < 0 else 1) / sum(wanted) for example in examples]


def ranking_for(
    examples: Sequence[Example], weights: Mapping[str, float] | None, reader: RowReader
) -> Ranking:
    """The ranking that ``weights`` ask for, or else the index's own, as far as the examples allow."""
    settings = reader.settings
    if weights:
        return Ranking.of(settings, weights)
    key = tuple(map(_features_of, examples, repeat(reader)))
    ranking: Ranking | None = settings.rankings.get(key)
    return ranking or settings.rankings.keep(key, Ranking.of(settings, _default_weights(key, settings)))


def _default_weights(
    examples: Sequence[tuple[Sequence[str], Sequence[str]]], settings: Settings
) -> dict[str, float]:
    """From the ``_features_of`` each example. A derived feature counts only if all have its inputs."""
    any_derived = settings.derived
    derived = {
        name: spec.inputs for name, spec in settings.derived.items() if name in settings.default_weights
    }
    if not all(name in given or {*held} >= {*derived[name]} for held, given in examples for name in derived):
        settings, derived = settings.untuned, {}
    defaults, unweighted = settings.default_weights, []
    counted = {*defaults, *(name for inputs in derived.values() for name in inputs)}
    chosen: dict[str, float] = {}
    for held, given in examples:
        if usual := {name: defaults[name] for name in (*held, *derived) if name in defaults}:
            chosen |= usual
            held = [name for name in given if name not in (*settings.picture_columns, *any_derived)]
        unweighted += [name for name in held if name not in counted]
    # Whoever gives a vector of their own wants it to count. Without a weight, it equals all the rest.
    return chosen | dict.fromkeys(unweighted, sum(chosen.values()) or 1.0)


def vectors_by_feature(
    examples: Sequence[Example], weights: Sequence[float], ranking: Ranking, reader: RowReader, folder: Path
) -> dict[str, Weighted]:
    """For each feature of the ranking."""
    each = [vectors_of(example, ranking, reader, folder) for example in examples]
    found = {}
    for name in ranking.features:
        if not (positions := [position for position, vectors in enumerate(each) if name in vectors]):
            raise lacking(examples[0], [name])
        found[name] = Weighted(
            np.concatenate([each[at][name] for at in positions]), [weights[at] for at in positions]
        )
    return found


def sentence_vectors(sentences: Sequence[str], settings: Settings, folder: Path) -> Floats:
    """(sentences, length), in the space of the index's ``text_feature``."""
    if not ((spec := settings.text_feature) and spec.text):
        raise InvalidInputError(
            "the index can't be searched by description yet:"
            " run `lookalike index --quality best`,"
            " or search its names and tags for keywords with `--text`"
        )
    return spec.text.embed(Describer.of(settings, folder, [spec.name]).models, sentences)


def _features_of(example: Example, reader: RowReader) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The features that an example can be compared by, and those among them that it gives vectors for."""
    names = given = tuple(example.vectors or ())
    if example.image is not None or example.region:
        settings = reader.settings
        if not (computed := [name for name in settings.features if name in settings.picture_columns]):
            raise InvalidInputError(
                "the index has no feature that is computed from pictures: search by an id or by vectors"
            )
        return (*given, *computed), given
    if example.id is not None:
        row = reader.row_of(example.id)
        if not (
            names := (*names, *[name for name in reader.settings.untuned.features if reader.code(name, row)])
        ):
            raise InvalidInputError(f"the record {example.id!r} has no vectors to search by")
    return names, given


def vectors_of(example: Example, ranking: Ranking, reader: RowReader, folder: Path) -> dict[str, Floats]:
    """(1, length) for those of the ranking's features that the example has.

    A picture's are coded as stored ones are, so that an identical picture is at distance 0.
    """
    given, specs = example.vectors or {}, ranking.specs
    vectors, names = {}, []
    for name in ranking.features:
        if name in given:
            vectors[name] = _accepted(specs[name], given[name])
        else:
            names.append(name)
    if not names:
        return vectors
    has_picture = example.image is not None or example.region
    if (has_picture or given) and (derived := [name for name in names if specs[name].inputs]):
        return _with_derived(example, ranking, derived, reader, folder)
    codes = {}
    if has_picture:
        if names := [name for name in names if specs[name].source != "caller"]:
            codes = _described(example, names, reader, folder)
    elif example.id is not None:
        row = reader.row_of(example.id)
        codes = {name: reader.code(name, row) for name in names}
    for name, code in codes.items():
        if code:
            vectors[name] = ranking.unpack(name, [code])
    if not vectors:
        raise lacking(example, ranking.features)
    return vectors


def _with_derived(
    example: Example, ranking: Ranking, derived: list[str], reader: RowReader, folder: Path
) -> dict[str, Floats]:
    """``vectors_of`` an example whose derived features are not stored. A picture is still described once."""
    specs = ranking.specs
    names = [one for name in ranking.features for one in (specs[name].inputs if name in derived else [name])]
    vectors = vectors_of(example, Ranking.of(reader.settings, dict.fromkeys(names, 1)), reader, folder)
    for name in derived:
        if missing := [one for one in specs[name].inputs if one not in vectors]:
            raise lacking(example, missing)
        vectors[name] = reader.map_of(name).apply(specs, vectors)
        if example.image is not None:
            vectors[name] = ranking.unpack(name, specs[name].metric.pack_many(vectors[name]))
    return {name: vectors[name] for name in ranking.features if name in vectors}


def _described(example: Example, names: list[str], reader: RowReader, folder: Path) -> dict[str, bytes]:
    source = example.image
    if source is None:
        source = files.read_picture(folder, reader.records_of([reader.row_of(example.id or "")])[0][1])
    describer = Describer.of(reader.settings, folder, names)
    context = ImageContext.of(source, describer.bins, describer.models, example.region)
    with _describing:
        stop_if_abandoned()
        return describer.columns(context)


def _accepted(spec: FeatureSpec, given: ArrayLike) -> Floats:
    try:
        vector = np.asarray(given, np.float32)
        if vector.shape not in ((spec.length,), (1, spec.length)):
            raise InvalidInputError(f"it has {vector.size:,} numbers, but needs {spec.length:,} in one row")
        return spec.metric.accept(vector if vector.ndim == 1 else vector[0])[None]
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"the vector for {spec.name} can't be used: {error}") from None


def lacking(example: Example, features: list[str]) -> InvalidInputError:
    """The error for an example that has no vector for features of the ranking."""
    uses = f"the ranking uses {', '.join(features)}"
    if example.id is not None and not example.region:
        return InvalidInputError(f"{uses}, which the record {example.id!r} lacks: rank by other features")
    return InvalidInputError(f"{uses}, so the example needs a vector for it")
