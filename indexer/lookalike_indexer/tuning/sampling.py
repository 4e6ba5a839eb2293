"""The labelled records that a ranking is learned from, and the features that it is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.schema.training_set import TrainingSet
from lookalike_indexer.storage.reader import Reader

FEWEST_RECORDS = 30
SPLIT_FROM = 4
"""A label with fewer records has none to hold out, since the held ones must find each other."""
MOST_RECORDS, _MOST_NUMBERS = 20_000, 10**8
_FULL_LABEL = 8
"""Where records are many and labels too, a sample takes this many records of a label, and fewer labels."""
_COMMON = 0.9
"""A feature is used only if this many records have it, for each that has the commonest feature."""


@dataclass(frozen=True)
class Sample:
    """Records that each share their label with another, and have all the features."""

    rows: Ints
    labels: Ints
    """Numbered from 0, with none left out."""
    coverage: float
    """The share of all labelled records whose label has enough records in the sample to hold some out."""
    inputs: list[str]
    parts: list[str]
    """The baseline's features that hold parts. No map can take those, so they stay beside the tuned one."""
    baseline: Ranking
    """The untuned ranking, which is to be beaten."""
    current: Ranking
    """The index's default one, which may be tuned."""
    codes: dict[str, list[bytes]]
    """For the inputs and the baseline's features, a code for each of ``rows``."""

    @classmethod
    def of(cls, reader: Reader, rows: Ints, labels: Ints, features: Sequence[str]) -> "Sample":
        """A seeded sample of labelled rows. ``features`` are those that the user chose, if any.

        Raises:
            InvalidInputError: A feature is unknown, or there is too little to learn from.
        """
        settings = reader.settings.untuned
        Ranking.of(settings)  # It refuses an index without features.
        asked = Ranking.of(settings, dict.fromkeys(features, 1)).features if features else []
        usual = [*settings.default_weights, *settings.caller_features]
        having = {name: np.isin(rows, reader.rows_of(name)) for name in (*asked, *usual)}
        most = max(one.sum() for one in having.values())
        common = [name for name in having if having[name].sum() >= _COMMON * most]
        inputs = [name for name in asked or common if name not in settings.with_parts]
        if not inputs:
            raise InvalidInputError(f"{(asked or common)[0]} holds parts: name another feature to learn from")
        weights = {name: weight for name, weight in settings.default_weights.items() if name in common}
        names = list(dict.fromkeys([*inputs, *weights]))
        has_all = np.all([having[name] for name in names], axis=0)
        rows, labels = rows[has_all], labels[has_all]
        size = min(MOST_RECORDS, _MOST_NUMBERS // sum(settings.specs[name].length for name in names))
        taken = chosen(labels, size)
        values, numbers, sizes = np.unique(labels[taken], return_inverse=True, return_counts=True)
        if len(taken) < FEWEST_RECORDS:
            which = "records" if has_all.all() else f"records with {', '.join(names)}"
            raise InvalidInputError(
                f"there are too few labels to learn from: {len(taken):,} {which} share a label or a pair"
                f" with another, and it takes at least {FEWEST_RECORDS}"
            )
        if len(values) == 1:
            raise InvalidInputError("all the labelled records belong together, so no answer is wrong")
        codes = reader.codes(names, rows[taken].tolist())[1]
        baseline = Ranking.of(settings, weights or dict.fromkeys(inputs, 1))
        coverage = float(np.isin(labels, values[sizes >= SPLIT_FROM]).mean())
        parts = [name for name in weights if name in settings.with_parts and name in (asked or common)]
        return cls(
            rows[taken], numbers, coverage, inputs, parts, baseline, Ranking.of(reader.settings), codes
        )

    @property
    def label_count(self) -> int:
        return int(self.labels.max()) + 1

    def vectors(self, name: str, places: Ints) -> Floats:
        """(places, length): a feature's vectors for the records at some places in ``rows``."""
        return self.baseline.unpack(name, [self.codes[name][place] for place in places])

    def distances(self, name: str, queries: Ints, places: Ints) -> Floats:
        """(queries, places), by one feature."""
        codes = [self.codes[name][place] for place in places]
        return self.baseline.specs[name].metric.distances(codes, self.vectors(name, queries)).T


def labelled_rows(reader: Reader, taught: TrainingSet) -> tuple[Ints, Ints]:
    """The rows of those of its records that still exist, ascending, and their labels."""
    found = zip(map(reader.find, taught.ids), taught.labels, strict=True)
    rows, labels = np.array(sorted(one for one in found if one[0] is not None), np.int64).reshape(-1, 2).T
    return rows, labels


def places_in_label(labels: Ints) -> tuple[Ints, Ints]:
    """For each record, its place in a seeded shuffle of those with its label, and how many those are."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    starts, ends = (labels[order].searchsorted(labels, side) for side in ("left", "right"))
    return order.argsort() - starts, ends - starts


def chosen(labels: Ints, size: int) -> Ints:
    """The positions of at most ``size`` records, none alone with its label. Large labels are cut first."""
    places, sizes = places_in_label(labels)
    shared = np.flatnonzero(sizes > 1)
    if len(shared) <= size:
        return shared
    shared = shared[places[shared] < max(_FULL_LABEL, np.sort(places[shared])[size])]
    # If they are still too many, whole labels go.
    shuffled = np.random.default_rng(0).permutation(labels.max() + 1)[labels[shared]]
    return shared if len(shared) <= size else shared[shuffled < np.sort(shuffled)[size]]
