"""Runs real searches for labelled queries, and sums up how they did."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from lookalike_core.errors import InvalidInputError, LookalikeError
from lookalike_core.limits import require_between
from lookalike_indexer import filters
from lookalike_indexer.evaluation.cases import LabelledQuery, given_cases, stored_cases
from lookalike_indexer.evaluation.judging import Case, Judge, Judged
from lookalike_indexer.evaluation.labels import labelled, read_labels
from lookalike_indexer.evaluation.report import Outcome, Report, Score, ShownHit
from lookalike_indexer.evaluation.scores import missed_neighbours
from lookalike_indexer.evaluation.threshold import best_threshold
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.queries import Hit, Query, RunMany
from lookalike_indexer.schema.training_set import TRAINING_SET, TrainingSet
from lookalike_indexer.storage.matching import matches_of
from lookalike_indexer.storage.store import Store

MOST_QUERIES = 100_000
_SAMPLE, _SECONDS = 1_000, 30
"""Unless the caller names a sample, an evaluation ends after this many stored queries or this much time."""
_RANKED_WHOLE, _DEPTH = 2_000, 100
"""Up to ``_RANKED_WHOLE`` records are ranked in full. Among more, the first ``_DEPTH`` hits are scored."""
_BATCH = 5
_RECALL_EVERY = 4
"""The recall is measured on one batch of so many, since a thorough search is slow."""
_THOROUGH_EFFORT = 100
_TWIN = 1e-4
"""A vector is within this distance of its own 8-bit code."""
_SHOWN_HITS, _WORST, _MOST_MISLABELLED = 5, 10, 100
_CLEAR_GAIN, _SOME_GAIN, _FAR_RANK = 0.7, 0.2, 20
"""A query looks mislabelled if another label would clearly raise its average precision, or would raise it
somewhat while its own label first comes after that rank. Chosen on groceries and garments."""


def evaluate(
    store: Store,
    search: RunMany,
    field: str,
    *,
    where: Filter | str | None = None,
    weights: Mapping[str, float] | None = None,
    queries: Sequence[LabelledQuery] = (),
    sample: int | None = None,
) -> Report:
    """Score searches, taking records that share a value of ``field`` as each other's right answers.

    Args:
        store: The index.
        search: Its ``run_many``.
        field: Records without a value in it are left out, since nobody can tell whether they are right.
        where: Only these records are queries and hits.
        weights: The ranking to evaluate, as ``Query.weights``. By default the index's own.
        queries: To use in the place of stored records.
        sample: How many queries to run, however long that takes.

    Raises:
        InvalidInputError: The field gives no right answers or no wrong ones, or a query can't be run.
    """
    deadline = time.monotonic() + (_SECONDS if sample is None else np.inf)
    require_between("the size of the sample", _SAMPLE if sample is None else sample, 1, MOST_QUERIES)
    where = None if where is None else checked_filter(where)
    with store.read() as reader:
        matches = None if where is None else matches_of(reader, where)
        labels = read_labels(reader, field, matches.passing if matches else None)
        judge, settings = Judge(reader, labels), reader.settings
        taught = TrainingSet.unpack(reader.meta(TRAINING_SET))
        records, passing = len(np.unique(labels.rows)), matches.count if matches else reader.count()
        if not queries:
            labels.require_shared(field)
            cases = stored_cases(reader, labels, sample or _SAMPLE)
    if queries:
        cases = given_cases(store, labels, field, queries)[:sample]
    notices, among = [], where
    if records < passing or records <= _RANKED_WHOLE:  # A filtered scan of few rows reads cached codes.
        held = filters.all_of() if labels.are_ids else labelled(field)
        among = held if where is None else held & where
    if records < passing:
        notices.append(f"records without a value of {field!r} were left out: {passing - records:,}")
    if unknown := [case.label for case in cases if not case.labels]:
        notices.append(
            f"queries whose label no record has, such as {unknown[0]!r}, count only for max_distance:"
            f" {len(unknown):,}"
        )
    depth = records if records <= _RANKED_WHOLE else _DEPTH
    run = _Run(search, judge, among, weights, depth)
    for number, start in enumerate(range(0, len(cases), _BATCH)):
        if run.outcomes and time.monotonic() > deadline:
            notices.append(f"{start:,} queries fitted into {_SECONDS} s: name a sample to run more")
            break
        run.score(batch := cases[start : start + _BATCH], settings.features)
        if number % _RECALL_EVERY == 0:
            run.measure_recall(batch, where)
    if not run.outcomes:
        raise run.error or InvalidInputError("no query of the sample has a right answer: take a larger one")
    if twins := sum(one.case.row is None and abs(one.hits[0].hit.distance) <= _TWIN for one in run.outcomes):
        notices.append(f"queries that are in the index themselves flatter the scores: {twins:,}")
    if settings.derived and (flattery := _flattery(run.outcomes, taught)):
        notices.append(f"{flattery}: evaluate other records with `--where`, or give `--queries`")
    failed = [one for one in run.outcomes if one.average_precision < 1]
    suspects = [
        one for one in run.outcomes if one.gain >= (_CLEAR_GAIN if 0 < one.rank <= _FAR_RANK else _SOME_GAIN)
    ]
    return Report(
        records,
        len(labels.terms),
        None if depth == records else depth,
        run.score_of(None),
        {name: run.score_of(name) for name in settings.features if name in run.scores},
        1 - run.missed / max(run.neighbours, 1),
        best_threshold(np.array(run.to_right), np.array(run.to_wrong)),
        sorted(failed, key=lambda one: (one.rank == 1, one.average_precision))[:_WORST],
        sorted(suspects, key=attrgetter("gain"), reverse=True)[:_MOST_MISLABELLED],
        notices,
    )


def _flattery(outcomes: Sequence[Outcome], taught: TrainingSet | None) -> str | None:
    """A notice if queries were in the tuning's training set. An imported index has no ``taught``."""
    ids = {one.case.record.id for one in outcomes if one.case.record}
    if taught is None:
        return "any queries that taught the tuned ranking flatter its scores" if ids else None
    count = len(ids.intersection(taught.ids))
    return f"{count:,} of the queries taught the tuned ranking, and flatter its scores" if count else None


class _Run:
    """The searches of one evaluation, and their tallies so far."""

    def __init__(
        self,
        search: RunMany,
        judge: Judge,
        among: Filter | None,
        weights: Mapping[str, float] | None,
        depth: int,
    ) -> None:
        self._search, self._judge, self._among = search, judge, among
        self._weights, self._depth = weights, depth
        self.scores: defaultdict[str | None, list[tuple[float, bool]]] = defaultdict(list)
        """By feature, and under None for the evaluated ranking."""
        self.outcomes: list[Outcome] = []
        self.to_right: list[float] = []
        self.to_wrong: list[float] = []
        self.missed = self.neighbours = 0
        self.error: LookalikeError | None = None
        """Why a stored query could not be run. It may lack a feature, or have been deleted."""

    def score(self, cases: Sequence[Case], features: Sequence[str]) -> None:
        for feature in (None, *features):
            weights = self._weights if feature is None else {feature: 1}
            found = self._hits(cases, weights, where=self._among, k=self._depth, each_photo=True)
            for case, hits in zip(cases, found, strict=True):
                if isinstance(hits, LookalikeError):
                    if feature is None and case.row is None:
                        raise hits
                    self.error = self.error or hits
                elif len((judged := self._judge.judge(case, hits)).kept):
                    if judged.answers:
                        self.scores[feature].append((judged.average_precision(self._depth), judged.right[0]))
                    if feature is None:
                        self._examine(case, judged)

    def score_of(self, feature: str | None) -> Score:
        precision, first = np.mean(self.scores[feature], axis=0).tolist()
        return Score(precision, first, len(self.scores[feature]))

    def measure_recall(self, cases: Sequence[Case], where: Filter | None) -> None:
        """Count the hits of thorough searches that usual ones miss. Exact searches would be too slow."""
        usual = self._hits(cases, self._weights, where=where)
        thorough = self._hits(cases, self._weights, where=where, effort=_THOROUGH_EFFORT)
        for found, true in zip(usual, thorough, strict=True):
            if isinstance(found, list) and isinstance(true, list):
                self.missed += missed_neighbours(*([hit.distance for hit in one] for one in (found, true)))
                self.neighbours += len(true)

    def _examine(self, case: Case, judged: Judged) -> None:
        labels = self._judge.labels
        if wrong := self._nearest(case, judged, right=False):
            self.to_wrong.append(wrong.distance)
        if not judged.answers:
            return
        if answer := self._nearest(case, judged, right=True):
            self.to_right.append(answer.distance)
        first = zip(judged.kept[:_SHOWN_HITS], judged.right, strict=False)
        shown = [self._shown(judged.hits[at], bool(right)) for at, right in first]
        rank = int(judged.right.argmax()) + 1 if judged.right.any() else 0
        label, gain = self._judge.better_label(judged)
        precision = judged.average_precision(self._depth)
        nearest = self._shown(answer, True) if answer else None
        self.outcomes.append(Outcome(case, precision, shown, nearest, rank, labels.name(label), gain))

    def _shown(self, hit: Hit, right: bool) -> ShownHit:
        labels = self._judge.labels
        return ShownHit(hit, ", ".join(map(labels.name, labels.of_row(hit.row))), right)

    def _nearest(self, case: Case, judged: Judged, *, right: bool) -> Hit | None:
        """The nearest right or wrong hit. One beyond the scored hits takes a search of its own."""
        if hit := judged.first(judged.right == right):
            return hit
        same = self._judge.labels.having(case.labels)
        where = filters.all_of(same if right else ~same, *filter(None, [self._among]))
        [hits] = self._hits([case], self._weights, where=where, k=_SHOWN_HITS, each_photo=True)
        further = self._judge.judge(case, hits if isinstance(hits, list) else [])
        return further.first(further.right == right)

    def _hits(
        self, cases: Sequence[Case], weights: Mapping[str, float] | None, **options: Any
    ) -> list[list[Hit] | LookalikeError]:
        return self._search([Query([case.example], weights=weights, **options) for case in cases])
