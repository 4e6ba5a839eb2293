"""The ways to change an index's default ranking. Each either changes it at once, or not at all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from lookalike_core.arrays import Flags, Ints
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.evaluation.labels import read_labels
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.matching import matches_of
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.tuning import saving
from lookalike_indexer.tuning.checking import Check
from lookalike_indexer.tuning.learning import learn
from lookalike_indexer.tuning.pairs import labels_of
from lookalike_indexer.tuning.sampling import Sample
from lookalike_indexer.tuning.saving import TUNED

MOST_PAIRS = 1_000_000

_TRAINING_SET = b"training set"
"""Its key in ``meta``."""


@dataclass
class Tuning:
    """What became of a request. ``TuneResponse`` in ``tune.proto`` explains each attribute."""

    changed: bool
    ranking: dict[str, float]
    features: Sequence[str] = ()
    records: int = 0
    labels: int = 0
    checks: Sequence[Check] = ()
    notices: list[str] = field(default_factory=list)


class _TrainingSet(msgspec.Struct):
    """What the tuned feature was learned from, so that it can be learned again after a rebuild."""

    rows: list[int]
    labels: list[int]
    features: Sequence[str]
    """Those that the user chose, if any."""


class Tuner:
    """Searches and writes go on while it works. One tuning of an index runs at a time."""

    def __init__(self, store: Store, merge: Callable[[], None]) -> None:
        """``merge`` brings the FAISS files up to date."""
        self._store, self._merge = store, merge

    def from_field(
        self, same: str, *, features: Sequence[str] = (), where: Filter | str | None = None
    ) -> Tuning:
        """Learn a ranking under which records that share a value of a field find each other.

        Args:
            same: The field. Records without a value teach nothing, but are ranked like the others.
            features: To learn from. By default those of the untuned ranking, and the caller's own.
            where: Learn only from the records that pass this.

        Raises:
            InvalidInputError: The labels are too few, or all the same.
        """
        with self._turn():
            with self._store.read() as reader:
                labels = read_labels(reader, same, _passing(reader, where))
            labels.require_shared(same)
            return self._tune(*labels.one_each(), features)

    def from_pairs(
        self,
        pairs: Sequence[tuple[str, str]],
        *,
        features: Sequence[str] = (),
        where: Filter | str | None = None,
    ) -> Tuning:
        """As ``from_field``, from the ids of records that should find each other."""
        with self._turn():
            with self._store.read() as reader:
                ids = dict.fromkeys(id for pair in pairs for id in pair)
                rows = {id: row for id in ids if (row := reader.find(id)) is not None}
                passing = _passing(reader, where)
            unknown = [id for id in ids if id not in rows]
            known = [
                (rows[first], rows[second]) for first, second in pairs if first in rows and second in rows
            ]
            if not known:
                raise InvalidInputError(
                    f"no pair names two records: no record has the id {unknown[-1]!r}, for one."
                    " `lookalike list` shows the ids"
                )
            used = (pair for pair in known if passing is None or passing[list(pair)].all())
            done = self._tune(*labels_of(used), features)
        if unknown:
            done.notices.append(
                f"pairs with an id that no record has, such as {unknown[0]!r}, were left out:"
                f" {len(pairs) - len(known):,}"
            )
        return done

    def save(self, weights: Mapping[str, float]) -> Tuning:
        """Make weights, as in ``Query.weights``, the default ranking."""
        with self._turn():
            with self._store.write() as writer:
                before = writer.settings.default_weights
                saving.save_weights(writer, weights)
                after = writer.settings.default_weights
            self._merge()
        return Tuning(after != before, after)

    def undo(self) -> Tuning:
        """Go back to the ranking before the last that was tuned or saved."""
        with self._turn():
            with self._store.write() as writer:
                saved = writer.settings.saved
                saving.restore(writer, saved[:-1])
                ranking = writer.settings.default_weights
            self._merge()
        return Tuning(bool(saved), ranking, notices=[] if saved else ["there is nothing to undo"])

    def follow_rebuild(self, before: Settings) -> list[str]:
        """Learn the tuned feature again if an input was computed anew, or a feature has joined the ranking.

        Returns:
            Notices that tell what became of a tuned or saved ranking.
        """
        with self._store.read() as reader:
            now, stored = reader.settings, reader.meta(_TRAINING_SET)
        taught = msgspec.msgpack.decode(stored, type=_TrainingSet) if stored else None
        joined = [name for name, spec in now.specs.items() if spec.weight and name not in before.specs]
        inputs = before.specs[TUNED].inputs if TUNED in before.derived else ()
        is_lost = any(now.columns[name].fingerprint != before.columns[name].fingerprint for name in inputs)
        can_gain = joined and taught and not taught.features
        if not (TUNED in before.default_weights and inputs and (is_lost or can_gain)):
            left_out = joined if now.saved else []
            return [
                f"the saved ranking does not use {name}: `lookalike tune` changes it" for name in left_out
            ]
        problem = "an export does not hold its labels"
        with self._turn(wait=True):
            try:
                if (
                    taught
                    and self._tune(np.array(taught.rows), np.array(taught.labels), taught.features).changed
                ):
                    return ["the tuned ranking was learned again for the new features"]
                problem = "it no longer wins" if taught else problem
            except InvalidInputError as error:
                problem = str(error)
            with self._store.write() as writer:
                saving.restore(writer, writer.settings.untuned.saved)
        return [
            f"the tuned ranking is gone, since it could not be learned again for the new features: {problem}"
        ]

    def _tune(self, rows: Ints, labels: Ints, features: Sequence[str]) -> Tuning:
        with self._store.read() as reader:
            saving.require_free_name(settings := reader.settings)
            sample = Sample.of(reader, rows, labels, features)
        learned, checks = learn(sample)
        sample.codes.clear()  # The merge needs the memory.
        done = Tuning(
            False, settings.default_weights, sample.inputs, len(sample.rows), sample.label_count, checks
        )
        if [one.held_out for one in checks] == ["records"]:
            done.notices.append(
                "there are too few labels to hold some out, so other kinds of things are unchecked"
            )
        if learned is None:
            done.notices.append("nothing has changed, since the gain is not clear: more labels may help")
            return done
        saving.add_tuned(self._store, learned.map, settings)
        self._merge()  # So that its first search has an index.
        with self._store.write() as writer:
            if TUNED not in writer.settings.derived:
                raise UnavailableError(saving.FEATURES_CHANGED)
            saving.restore(writer, [*writer.settings.untuned.saved, {TUNED: 1.0, **learned.beside}])
            taught = _TrainingSet(sample.rows.tolist(), sample.labels.tolist(), features)
            writer.put_meta(_TRAINING_SET, msgspec.msgpack.encode(taught))
            done.changed, done.ranking = True, writer.settings.default_weights
        own = [name for name in sample.inputs if name in settings.caller_features]
        if 0 < len(own) < len(sample.inputs):
            done.notices.append(
                f"a search by a picture is tuned only if it brings a vector for {', '.join(own)}:"
                " to tune those that don't, name the features to learn from"
            )
        return done

    @contextmanager
    def _turn(self, *, wait: bool = False) -> Iterator[None]:
        self._store.require_writable()
        try:
            with FileLock(self._store.folder / "tune.lock", blocking=wait):
                yield
        except Timeout:
            raise UnavailableError(
                "this index is being tuned already: try again when that has ended"
            ) from None


def _passing(reader: Reader, where: Filter | str | None) -> Flags | None:
    return None if where is None else matches_of(reader, checked_filter(where)).passing
