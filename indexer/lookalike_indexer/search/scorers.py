"""What a search measures: distances to examples, to sentences and to a palette, summed into one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.queries import Query
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_indexer.search import examples
from lookalike_indexer.search.code_cache import read_values
from lookalike_indexer.search.examples import Weighted
from lookalike_indexer.search.planning import QueryKind
from lookalike_indexer.storage.rows import RowReader
from lookalike_vision.features import FEATURES
from lookalike_vision.features.parts import BestPart
from lookalike_vision.geometry import Box
from lookalike_vision.palette import Palette, Wanted

SENTENCE, PALETTE = "sentence", "palette"
"""Their names among a hit's distances by feature."""

_HEAVY = 0.2
"""The weight from which an example is looked up by itself too."""
_SPREAD_SAMPLE = 300
_SENTENCE_INFLUENCE = 0.75
"""A blend varies less than its features' spreads add up to, since they don't all rise and fall together."""


class Term(msgspec.Struct):
    """One part of the distance, measured on one column."""

    name: str
    column: str
    factor: float
    distances: Callable[[Any], Floats]
    """(codes,), before the factor."""
    never_negative: bool
    paired_with: str | None = None
    """A second column. With it, ``distances`` takes each row's two stored values, not a ``Metric.table``."""
    boxes: Callable[[Sequence[bytes]], list[Box | None]] | None = None
    """For a column of parts: from stored codes to the box of each one's best part."""


class QueryPoint(msgspec.Struct):
    """Where in the vector indexes to look for candidates."""

    ranking: Ranking
    centres: Mapping[str, Floats]
    """For each feature, (1, length) in its ``Metric.embed`` space: a point that good hits lie near."""
    kind: QueryKind


class Scorer(msgspec.Struct):
    """A query's distance, and where its hits are likely to lie."""

    terms: list[Term]
    """The distance is their sum. The first is the best guide to it that is quick to measure."""
    points: list[QueryPoint]


def scorer_of(query: Query, reader: RowReader, folder: Path) -> Scorer | None:
    """None if the query has nothing to measure a distance to."""
    by_colors = _of_palette(query.colors, reader.settings) if query.colors else None
    if not (given := query.examples):
        return by_colors
    if len(given) == 1 and given[0].description is None:
        ranking = examples.ranking_for(given, query.weights, reader)
        vectors = examples.vectors_of(given[0], ranking, reader, folder)
        if len(vectors) < len(ranking.features):
            raise examples.lacking(given[0], [name for name in ranking.features if name not in vectors][:1])
        by_examples = of_example(ranking, vectors)
    else:
        by_examples = _of_examples(query, reader, folder)
    if by_colors is None:
        return by_examples
    halves = [replace(term, factor=term.factor / 2) for term in by_examples.terms + by_colors.terms]
    return Scorer(halves, by_examples.points + by_colors.points)


def of_example(ranking: Ranking, vectors: Mapping[str, Floats]) -> Scorer:
    """The scorer of a single example, from its (1, length) vector for each feature."""
    terms, centres = [], {}
    for name, share in ranking.by_influence:
        metric, vector = ranking.specs[name].metric, vectors[name]
        if isinstance(metric, BestPart):
            terms.append(_term(name, ranking.specs[name], share, Weighted(vector, [1.0])))
        else:
            terms.append(Term(name, name, share, metric.measure_from(vector[0]), metric.distance != "dot"))
        centres[name] = metric.embed(vector)
    return Scorer(terms, [QueryPoint(ranking, centres, "example")])


def _of_weighted(ranking: Ranking, vectors: Mapping[str, Weighted], kind: QueryKind) -> Scorer:
    terms = [_term(name, ranking.specs[name], share, vectors[name]) for name, share in ranking.by_influence]
    centres = {name: _centre(ranking.specs[name], vectors[name]) for name in ranking.features}
    points = [QueryPoint(ranking, centres, kind)]
    if kind == "examples":
        # A sum of Euclidean distances is as low at its heavier examples as between them.
        points += [
            QueryPoint(Ranking(((name, 1.0),), ranking.specs), {name: vector[None]}, "example")
            for name in ranking.features
            if ranking.specs[name].distance == "euclidean"
            for vector, weight in zip(*vectors[name], strict=True)
            if weight >= _HEAVY
        ]
    return Scorer(terms, points)


def _of_examples(query: Query, reader: RowReader, folder: Path) -> Scorer:
    pictures, picture_weights, sentences, sentence_weights = [], [], [], []
    for example, weight in zip(query.examples, examples.balanced_weights(query.examples), strict=True):
        if example.description is None:
            pictures.append(example)
            picture_weights.append(weight)
        else:
            sentences.append(example.description)
            sentence_weights.append(weight)
    scorer = None
    if pictures:
        ranking = examples.ranking_for(pictures, query.weights, reader)
        vectors = examples.vectors_by_feature(pictures, picture_weights, ranking, reader, folder)
        scorer = _of_weighted(ranking, vectors, "example" if len(pictures) == 1 else "examples")
        if not sentences:
            return scorer
    described = Weighted(examples.sentence_vectors(sentences, reader.settings, folder), sentence_weights)
    return _with_sentences(scorer, described, reader)


def _with_sentences(scorer: Scorer | None, sentences: Weighted, reader: RowReader) -> Scorer:
    """A sentence's distance is the mean over the features in its space: whole pictures, and their parts."""
    main, *more = specs = [spec.uncentred for spec in reader.settings.specs.values() if spec.text]
    assert main.text
    if scorer:
        # A sentence is about as far from every picture, so its distances are stretched to vary as much as a
        # picture's do.
        spreads = _spreads(sentences.vectors, main, main.text.spread, reader)
        stretches = _SENTENCE_INFLUENCE * scorer.points[0].ranking.spread / spreads
        sentences = Weighted(sentences.vectors, (stretches * sentences.weights).tolist())
    terms = [_term(SENTENCE, main, 1 / len(specs), sentences)]
    terms += [_term(f"{SENTENCE}_{spec.name}", spec, 1 / len(specs), sentences) for spec in more]
    centres = {spec.name: _centre(spec, sentences) for spec in specs}
    if scorer is None:
        ranking = Ranking.of(reader.settings, {spec.name: spec.spread for spec in specs})
        return Scorer(terms, [QueryPoint(ranking, centres, "sentence")])
    first, *others = scorer.points
    for name, share in first.ranking.shares:
        if name in centres:
            # Centring stretches the stored points, and with them the differences in a sentence's distances.
            mean = reader.settings.specs[name].centre_vector
            scale = np.sqrt(1 - mean @ mean) / len(specs) / share
            centres[name] = first.centres[name] + centres[name] * scale
    point = QueryPoint(first.ranking, {**first.centres, **centres}, "examples and sentence")
    return Scorer([*scorer.terms, *terms], [point, *others])


def _spreads(sentences: Floats, spec: FeatureSpec, usual: float, reader: RowReader) -> Floats:
    """The standard deviation of each sentence's distances to a sample of the stored pictures.

    That of "in red" is half of a full caption's, so one figure for all would give short phrases no influence.
    """
    _, codes = read_values(reader, spec.name, reader.spaced_rows(_SPREAD_SAMPLE))
    squares = (
        len(codes) * spec.metric.distances(codes, sentences).var(axis=0)
        if codes
        else np.zeros(len(sentences))
    )
    # The usual figure counts as two more pictures, for collections of very few.
    spreads: Floats = np.sqrt((squares + 2 * usual**2) / (len(codes) + 2))
    return spreads


def _of_palette(colors: Wanted, settings: Settings) -> Scorer:
    if "color" not in settings.picture_columns:
        raise InvalidInputError("the index holds no colours: run `lookalike index --features color`")
    palette = Palette(colors, settings.bins)
    centres = {name: vector[None] for name, vector in palette.vectors().items()}
    point = QueryPoint(Ranking.of(settings, dict.fromkeys(centres, 1)), centres, "palette")
    term = Term(PALETTE, "histogram", 1.0, palette.distances, never_negative=True, paired_with=SIGNATURE)
    return Scorer([term], [point])


def _term(name: str, spec: FeatureSpec, factor: float, examples: Weighted) -> Term:
    measure = spec.metric.measure_from(examples.vectors)
    never_negative = spec.distance != "dot" and min(examples.weights) >= 0
    weights = np.array(examples.weights, np.float32)
    term = Term(name, spec.name, factor, lambda table: measure(table) @ weights, never_negative)
    if isinstance(spec.metric, BestPart) and max(examples.weights) > 0:
        is_of_pictures = name == spec.name and spec.source == "built_in"
        penalty = FEATURES[name].whole_penalty if is_of_pictures else 1
        term.boxes = partial(
            spec.metric.best_boxes, queries=examples.vectors, weights=weights.clip(0), first_factor=penalty
        )
    return term


def _centre(spec: FeatureSpec, examples: Weighted) -> Floats:
    points = spec.metric.embed(examples.vectors)
    weights = np.array(examples.weights, np.float32)
    if spec.distance not in ("cosine", "dot") and (wanted := weights.clip(0)).any():
        # Rocchio's rule: from the wanted examples' mean, step away from the unwanted ones.
        weights += (1 - weights.sum()) * wanted / wanted.sum()
    return weights[None] @ points
