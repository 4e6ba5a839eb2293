"""The tuned ranking that an index has already, which a new one must beat."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Floats, Ints
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.schema.learned_map import LearnedMap
from lookalike_indexer.schema.training_set import TRAINING_SET, TrainingSet
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.tuning.learning import Reduced
from lookalike_indexer.tuning.sampling import Sample, labelled_rows
from lookalike_indexer.tuning.saving import TUNED, require_unchanged


class Incumbent:
    """The present tuned feature. For a fair score, each fold learns it again without the held-out records."""

    def __init__(self, store: Store) -> None:
        self._store, self._reduced, sample = store, None, None
        with store.read() as reader:
            self._settings, self._taught = reader.settings, TrainingSet.unpack(reader.meta(TRAINING_SET))
            self._spec = self._settings.specs[TUNED]
            if self._taught:
                with suppress(InvalidInputError):  # Those records are gone, so they flatter it no more.
                    sample = Sample.of(reader, *labelled_rows(reader, self._taught), self._spec.inputs)
        if sample:
            self._reduced = Reduced.of(sample)
            sample.codes.clear()

    def vectors(self, rows: Ints, unseen: Ints) -> Floats:
        """(rows, length): their tuned vectors, had the rows ``unseen`` not taught it. Zeros for no input."""
        with self._store.read() as reader:
            require_unchanged(reader.settings, self._settings, self._spec)
            learned = self._map_without(unseen, reader)
            spec = replace(self._spec, length=learned.length)
            codes = dict(reader.derive(spec, learned, rows.tolist()))
        vectors = np.zeros((len(rows), spec.length), np.float32)
        if codes:
            vectors[np.isin(rows, list(codes))] = spec.metric.unpack(list(codes.values()), spec.length)
        return vectors

    def _map_without(self, unseen: Ints, reader: Reader) -> LearnedMap:
        if self._reduced and self._taught:
            kept = np.flatnonzero(~np.isin(self._reduced.sample.rows, unseen))
            if 1 < len(kept) < len(self._reduced.points):
                return self._reduced.fit(self._taught.setting, kept)
        return reader.map_of(TUNED)
