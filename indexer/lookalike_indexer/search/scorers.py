"""What a search measures distances to: examples, or a palette."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lookalike_indexer.ann.ranking import Measured, Ranking, Target
from lookalike_indexer.describing import Describer
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.sources import files
from lookalike_indexer.storage.store import Reader
from lookalike_vision.arrays import Floats
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.features import FEATURES, ImageContext
from lookalike_vision.palette import Palette, Wanted
from lookalike_vision.threads import CORES, stop_if_abandoned

_ROWS_AT_ONCE = 128
"""Their vectors stay in the processor's cache."""

_decoding = threading.Semaphore(2 * CORES)
"""Bounds the memory that examples take, however many searches come at once."""


class Scorer:
    def __init__(self, ranking: Ranking, target: Target, margin: float) -> None:
        self.ranking, self.target = ranking, target
        self.margin = margin
        """How much longer than usual a shortlist has to be to hold the true neighbours."""
        self.columns = ranking.features

    def distances(self, codes: Mapping[str, Sequence[bytes]]) -> tuple[Floats, dict[str, Floats]]:
        """In all, and by feature."""
        parts: dict[str, Floats] = {
            name: FEATURES[name].metric.distances(codes[name], self.target.vectors[name])
            @ self.target.weights
            for name in self.columns
        }
        (first, share), *rest = self.ranking.shares
        return sum((parts[name] * share for name, share in rest), parts[first] * share), parts


class _PaletteScorer(Scorer):
    def __init__(self, reader: Reader, colors: Wanted) -> None:
        self._palette = Palette(colors, reader.settings.bins)
        vectors = {name: vector[None] for name, vector in self._palette.vectors().items()}
        ranking = Ranking.of(reader.settings, dict.fromkeys(vectors, 1))
        super().__init__(ranking, Target(vectors, np.ones(1, np.float32)), margin=30)
        self.columns = ["histogram"]

    def distances(self, codes: Mapping[str, Sequence[bytes]]) -> tuple[Floats, dict[str, Floats]]:
        distances = self._palette.distances(codes["histogram"])
        return distances, {"palette": distances}


def scorers_of(query: Query, reader: Reader, folder: Path) -> list[Scorer]:
    scorers: list[Scorer] = [_PaletteScorer(reader, query.colors)] if query.colors else []
    if examples := query.examples:
        ranking = _ranking(query, reader)
        each = [_vectors(example, reader, folder, ranking) for example in examples]
        vectors = (
            each[0]
            if len(each) == 1
            else {name: np.concatenate([one[name] for one in each]) for name in each[0]}
        )
        positive = sum(example.weight for example in examples if example.weight > 0)
        weights = np.array([example.weight / positive for example in examples], np.float32)
        # Only the default ranking's index is fine-grained, and a blend of examples only comes near them.
        margin = 1 if ranking == Ranking.of(reader.settings) else 2.5
        margin *= max(FEATURES[name].metric.margin for name in ranking.features) * (3 if len(each) > 1 else 1)
        margin *= 4 if ranking.unclustered else 1
        scorers.append(Scorer(ranking, Target(vectors, weights), margin))
    return scorers


def measure(scorers: Sequence[Scorer], reader: Reader, rows: Sequence[int]) -> Measured:
    """The exact distances of those rows that still exist: the mean of those to each scorer."""
    columns = (
        scorers[0].columns
        if len(scorers) == 1
        else list({name for scorer in scorers for name in scorer.columns})
    )
    chunks = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        if start:
            stop_if_abandoned()
        found, codes = reader.codes(columns, rows[start : start + _ROWS_AT_ONCE])
        if found:
            total, parts = scorers[0].distances(codes)
            for scorer in scorers[1:]:
                more, more_parts = scorer.distances(codes)
                total, parts = (total + more) / 2, parts | more_parts
            chunks.append(Measured(found, total, parts))
    return Measured.joined(chunks)


def _ranking(query: Query, reader: Reader) -> Ranking:
    given = next((example.vectors for example in query.examples if example.vectors), None)
    if query.weights or not given:
        return Ranking.of(reader.settings, query.weights)
    defaults = {name: weight for name, weight in reader.settings.default_weights.items() if name in given}
    unknown = given.keys() - reader.settings.features
    return Ranking.of(reader.settings, defaults if defaults and not unknown else dict.fromkeys(given, 1.0))


def _vectors(example: Example, reader: Reader, folder: Path, ranking: Ranking) -> dict[str, Floats]:
    """(1, dimensions) for each feature. A picture's are coded as stored ones are, so its twin is at 0."""
    if example.vectors:
        return {name: _accepted(name, example.vectors, ranking)[None] for name in ranking.features}
    source = example.image
    if source is None:
        row = reader.row_of(example.id or "")
        if example.region is None:
            return {name: ranking.unpack(name, [reader.code(name, row)]) for name in ranking.features}
        source = files.read_picture(folder, reader.record(row))
    describer = Describer.of(reader.settings, folder, ranking.features)
    with _decoding:
        stop_if_abandoned()
        codes = describer.columns(ImageContext.of(source, describer.bins, describer.models, example.region))
    return {name: ranking.unpack(name, [code]) for name, code in codes.items()}


def _accepted(name: str, vectors: Mapping[str, ArrayLike], ranking: Ranking) -> Floats:
    if name not in vectors:
        raise InvalidInputError(f"the ranking uses {name}, so the example needs a vector for it")
    vector, length = np.asarray(vectors[name], np.float32), FEATURES[name].dimensions(ranking.bins)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise InvalidInputError(
            f"the vector for {name} has {vector.size:,} numbers, but needs {length:,} finite ones"
        )
    return FEATURES[name].metric.accept(vector)
