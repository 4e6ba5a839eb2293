"""The ways to change an index's default ranking. Each either changes it at once, or not at all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from lookalike_core.arrays import Ints
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.evaluation.labels import read_labels
from lookalike_indexer.filters import Filter
from lookalike_indexer.schema.learned_map import LearnedMap
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.schema.training_set import REPLACED, TRAINING_SET, Replaced, TrainingSet
from lookalike_indexer.storage.matching import passing_rows
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_indexer.tuning import saving
from lookalike_indexer.tuning.checking import Check
from lookalike_indexer.tuning.incumbent import Incumbent
from lookalike_indexer.tuning.learning import Reduced, learn
from lookalike_indexer.tuning.pairs import labels_of
from lookalike_indexer.tuning.sampling import Sample, labelled_rows
from lookalike_indexer.tuning.saving import TUNED

MOST_PAIRS = 1_000_000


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


class Tuner:
    """Changes an index's default ranking, one change at a time, while searches and writes go on."""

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
                labels = read_labels(reader, same, passing_rows(reader, where))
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
                passing = passing_rows(reader, where)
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
            with self._store.read() as reader:
                saved, replaced = reader.settings.saved, Replaced.unpack_all(reader.meta(REPLACED))
            notices = [] if saved else ["there is nothing to undo"]
            if replaced and not any(TUNED in one for one in saved[:-1]):
                try:
                    return Tuning(True, self._bring_back(replaced))
                except InvalidInputError as error:
                    notices.append(f"the earlier tuned ranking could not be learned again: {error}")
            with self._store.write() as writer:
                saving.restore(writer, writer.settings.saved[:-1])
                ranking = writer.settings.default_weights
            self._merge()
        return Tuning(bool(saved), ranking, notices=notices)

    def _bring_back(self, replaced: Sequence[Replaced]) -> dict[str, float]:
        """Learn the last of them again, as it was if its records are unchanged. Returns the ranking."""
        taught = replaced[-1].taught
        with self._store.read() as reader:
            settings = reader.settings
            sample = Sample.of(reader, *labelled_rows(reader, taught), taught.chosen)
        learned = Reduced.of(sample).fit(taught.setting)
        del sample
        with self._switching_to(learned, taught, settings) as writer:
            features = writer.settings.specs.keys()
            saving.restore(writer, [one for one in replaced[-1].saved if one.keys() <= features])
            saving.put_replaced(writer, replaced[:-1])
            return writer.settings.default_weights

    @property
    def is_behind(self) -> bool:
        """Whether ``follow_rebuild`` has something to learn, as after a rebuild that was killed."""
        with self._store.read() as reader:
            settings, taught = reader.settings, TrainingSet.unpack(reader.meta(TRAINING_SET))
        joined: set[str] = set()
        if TUNED in settings.default_weights and taught and not taught.chosen:
            joined = settings.untuned.default_weights.keys() - {*taught.known, *settings.caller_features}
        return bool(settings.awaited or joined) and not self._store.read_only

    def follow_rebuild(self, before: Settings) -> list[str]:
        """Learn the tuned feature again if an input was computed anew, or a feature has joined the ranking.

        Returns:
            Notices that tell what became of a tuned or saved ranking.
        """
        notices = []
        if self.is_behind:
            with self._turn(wait=True):
                notices += [self._learn_again()] if self.is_behind else []
        with self._store.read() as reader:
            now = reader.settings
        used = {one for name in now.default_weights for one in (name, *now.specs[name].inputs)}
        return notices + [
            f"the saved ranking does not use {name}: `lookalike tune` changes it"
            for name, spec in now.specs.items()
            if spec.weight and name not in (*before.specs, *used)
        ]

    def _learn_again(self) -> str:
        """Relearn the tuned feature from its training set. Saved weights and the undo history stay."""
        with self._store.read() as reader:
            taught = TrainingSet.unpack(reader.meta(TRAINING_SET))
            labelled = taught and labelled_rows(reader, taught)
        problem = "it no longer wins" if taught else "an export does not hold its labels"
        try:
            if taught and labelled and self._tune(*labelled, taught.chosen, renewed=taught.ranking).changed:
                return "the tuned ranking was learned again for the new features"
        except InvalidInputError as error:
            problem = str(error)
        with self._store.write() as writer:
            saving.restore(writer, writer.settings.untuned.saved)
        return (
            f"the tuned ranking is gone, since it could not be learned again for the new features: {problem}"
        )

    def _tune(
        self, rows: Ints, labels: Ints, features: Sequence[str], renewed: dict[str, float] | None = None
    ) -> Tuning:
        """``renewed`` is the saved ranking whose place it takes. Otherwise it becomes the default."""
        with self._store.read() as reader:
            saving.require_free_name(reader.settings)
            has_rival = renewed is None and TUNED in reader.settings.default_weights
        incumbent = Incumbent(self._store).vectors if has_rival else None
        with self._store.read() as reader:
            settings, sample = reader.settings, Sample.of(reader, rows, labels, features)
            ids = [reader.record(row).id for row in sample.rows.tolist()]
        learned, checks = learn(sample, incumbent)
        sample.codes.clear()  # The merge needs the memory.
        del incumbent
        done = Tuning(
            False, settings.default_weights, sample.inputs, len(sample.rows), sample.label_count, checks
        )
        if [one.held_out for one in checks] == ["records"]:
            done.notices.append(
                "there are too few labels to hold some out, so other kinds of things are unchecked"
            )
        if learned is None:
            done.notices.append(
                "nothing has changed, since it does not clearly beat both the tuned ranking and the untuned:"
                " `--undo` drops the tuned one"
                if has_rival
                else "nothing has changed, since the gain is not clear: more labels may help"
            )
            return done
        taught = TrainingSet(
            ids=ids,
            labels=sample.labels.tolist(),
            chosen=features,
            known=settings.features,
            setting=learned.setting,
            ranking={TUNED: 1.0, **learned.beside},
        )
        with self._switching_to(learned.map, taught, settings) as writer:
            if renewed is None:
                saving.save_tuned(writer, taught.ranking)
            else:
                saved = writer.settings.saved
                saving.restore(writer, [taught.ranking if one == renewed else one for one in saved])
            done.changed, done.ranking = True, writer.settings.default_weights
        own = [name for name in sample.inputs if name in settings.caller_features]
        if 0 < len(own) < len(sample.inputs):
            done.notices.append(
                f"a search by a picture is tuned only if it brings a vector for {', '.join(own)}:"
                " to tune those that don't, name the features to learn from"
            )
        return done

    @contextmanager
    def _switching_to(self, learned: LearnedMap, taught: TrainingSet, settings: Settings) -> Iterator[Writer]:
        """Store the tuned feature, and give the write in which the caller saves the weights that use it."""
        saving.add_tuned(self._store, learned, settings)
        self._merge()  # So that its first search has an index.
        with self._store.write() as writer:
            if TUNED not in writer.settings.derived:
                raise UnavailableError(saving.FEATURES_CHANGED)
            yield writer
            writer.put_meta(TRAINING_SET, taught.pack())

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
