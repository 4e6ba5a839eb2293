"""Step 1 of a search: which vector indexes to ask, and for how much. All of it is pure.

The merge that made an index has measured what the usual search of it needs. A plan scales that by what only
the query can tell: its kind, its weights, its filter, and how many hits it wants.
"""

import math
from operator import itemgetter
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from lookalike_indexer.ann.open_indexes import SearchParams
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.storage.index_files import IndexFile

QueryKind: TypeAlias = Literal["example", "examples", "sentence", "examples and sentence", "palette"]

USUAL_HITS = 10
"""A search for fewer is planned as one for this many."""


class Difficulty(NamedTuple):
    """Multipliers of a search's work. They are 1 for a single example under the index's own weights."""

    candidates: float = 1
    probes: float = 1


KINDS: dict[QueryKind, Difficulty] = {
    "example": Difficulty(),
    # The examples' mean lies between clusters.
    "examples": Difficulty(1.5, 3),
    # Sentences lie far from every list.
    "sentence": Difficulty(8, 16),
    "examples and sentence": Difficulty(10, 16),
    # The colour index only roughly follows the distance to a palette.
    "palette": Difficulty(60, 5),
}
_OTHER_WEIGHTS = Difficulty(1.25, 1.25)
_ONE_OF_SEVERAL = Difficulty(candidates=2)
"""A feature's own index knows nothing of the ranking's other features."""
_MIXED_DISTANCES = Difficulty(3, 2)
"""No index holds such a blend, and its features' distances have tails of different lengths."""
_SHARED_SENTENCE = Difficulty(0.3, 0.5)
"""For each of several indexes in which a sentence is looked up."""
_AGREEING_FROM = 0.7
"""The influence from which the features in the space of sentences count as the whole ranking."""

_HITS_PER_LATE_HIT = 4
_MARGIN, _WIDEST_MARGIN = 2.5, 3.5
"""In standard errors of an approximate distance. Beyond the widest, the rows within it would grow faster
than a widened shortlist does, and the search would end by measuring every row."""
_DEPTH_POWER = 1 / 3
"""Eight times as many neighbours lie in twice as many lists."""
_RARITY_POWER = -1 / 4
"""Among the fewer rows that a filter passes, distances lie further apart, so fewer candidates are needed."""
_FEWEST_CODES, _FEWEST_CODES_FOR_SENTENCES = 3_000, 30_000
"""So many are scanned in far less time than the rest of such a search takes."""
_CODES_PER_HIT = 30
"""The fewest that pass the filter, which matters where the hits outnumber what a few lists hold."""
_CODES_PER_ROW = 80
"""Scanning this many codes in a list takes as long as measuring one row exactly."""
_CACHED_UP_TO, _CACHED_GAIN = 500_000, 4
"""In a collection this small, the rows that a filter passes are soon in memory, and that much quicker."""
_OWN_INDEX_FROM = 10.0
"""A feature's own index is asked too when it has this many times the share that it has in the blend's."""
_SLIGHT_INFLUENCE = 0.26
"""A feature with a smaller share of a ranking's influence predicts its hits too badly to be looked up."""


class Demand(msgspec.Struct, frozen=True, gc=False):
    """What a search asks of the indexes."""

    hits: int
    """Including those of earlier pages."""
    left_out: int
    """How many rows can't be hits, though they may be near."""
    effort: float
    passing: int | None
    """How many rows the filter lets through, if there is one."""
    rows: int
    """How many the collection has."""
    widening: int = 1
    """Above 1 after a shorter list fell short."""


class Lookup(NamedTuple):
    """A search of one vector index."""

    file: IndexFile
    scales: tuple[tuple[str, float], ...]
    """What to multiply each feature's centre by, so that the index's shares act as the ranking's."""
    params: SearchParams
    length: int
    """The fewest rows of the shortlist to measure exactly."""
    most_late: int
    """How many hits may come from the second half of those, for the shortlist to be trusted."""


def plan(
    ranking: Ranking, kind: QueryKind, files: tuple[IndexFile, ...], demand: Demand
) -> tuple[Lookup, ...]:
    """The look-ups that find a ranking's nearest rows. There are none where measuring every row is better.

    Args:
        ranking: The features to compare by.
        kind: What the query is made of.
        files: The vector indexes that are up to date.
        demand: How many hits, at what effort, among which rows.
    """
    chosen = _indexes_for(ranking, kind, files)
    influences = [sum(ranking.influences.get(name, 0) for name, _ in one.shares) for one in chosen]
    largest_influence = max(influences, default=1)
    lookups = tuple(_lookup(ranking, kind, file, demand, largest_influence) for file in chosen)
    cost = sum(
        2 * one.length
        + one.params.pool / 4 / one.file.parts
        + one.file.size * one.params.probes / one.file.lists / _CODES_PER_ROW
        for one in lookups
    )
    rows = demand.rows if demand.passing is None else demand.passing
    if demand.passing is not None and demand.rows <= _CACHED_UP_TO:
        cost *= _CACHED_GAIN
    return () if rows <= cost or any(one.file.size <= one.length for one in lookups) else lookups


def candidate_count(usual: float, demand: Demand) -> int:
    """How many rows of one index, in FAISS or in Milvus, to measure exactly, from the number for ten hits."""
    per_hit = max(2, usual / USUAL_HITS * math.sqrt(demand.effort))
    return math.ceil(max(demand.hits, USUAL_HITS) * demand.widening * per_hit) + 2 * demand.left_out


def most_late(demand: Demand, kind: QueryKind, candidates: int, hits_per_late_hit: int) -> int:
    """``Candidates.most_late``. A palette gets many candidates instead, since their order says little."""
    return candidates // 8 if kind == "palette" else max(demand.hits, USUAL_HITS) // hits_per_late_hit


def _indexes_for(ranking: Ranking, kind: QueryKind, files: tuple[IndexFile, ...]) -> list[IndexFile]:
    """The blend's index if it serves the ranking, and single features' for what that would miss."""
    shares = dict(ranking.shares)
    singles = {file.shares[0][0]: file for file in files if len(file.shares) == 1}
    blends = [one for one in files if len(one.shares) > 1 and _serves(one, ranking)]
    blended = dict(blends[0].shares) if blends else {}
    covered = sum(shares.get(name, 0) for name in blended)
    names = [
        name
        for place, (name, influence) in enumerate(ranking.influences.items())
        if ranking.specs[name].parts
        or not ranking.specs[name].clustered
        or (
            (influence >= _SLIGHT_INFLUENCE or not (place or blends))
            and shares[name] >= _OWN_INDEX_FROM * covered * blended.get(name, 0)
        )
    ]
    if kind == "examples and sentence":
        names += [name for name, spec in ranking.specs.items() if spec.text and name not in names]
    # A feature has no index while few rows have it, and only those rows can be hits.
    if not {*singles, *blended} >= shares.keys():
        return []
    return [*blends[:1], *(singles[name] for name in names if name in singles)]


def _serves(blend: IndexFile, ranking: Ranking) -> bool:
    """Whether a blend's index holds every row that a ranking can rank, and is led by one of its features."""
    shared = [name for name, _ in blend.shares if name in ranking.influences]
    # A row with one picture feature has them all, so leaving some out adds no rows that the blend lacks.
    same_rows = len(shared) == len(blend.shares) or all(
        ranking.specs[name].source != "caller" for name, _ in blend.shares
    )
    return len(shared) > 1 and same_rows and max(blend.shares, key=itemgetter(1))[0] in shared


def _difficulty(ranking: Ranking, kind: QueryKind, file: IndexFile, largest_influence: float) -> Difficulty:
    shares, causes = dict(ranking.shares), [KINDS[kind]]
    # ``description`` and ``objects`` mostly agree, so each one's shortlist makes up for the other's.
    agreeing = [influence for name, influence in ranking.influences.items() if ranking.specs[name].text]
    if len(agreeing) > 1 and sum(agreeing) >= _AGREEING_FROM:
        if kind == "sentence":
            causes.append(_SHARED_SENTENCE)
    elif file.shares != ranking.shares:
        # The more influence lies outside any one index, the further down each shortlist the hits are.
        causes += [_OTHER_WEIGHTS, Difficulty(candidates=1 / largest_influence**2)]
        if len(file.shares) == 1 and len(shares) > 1:
            causes.append(_ONE_OF_SEVERAL)
        # A blend's projection and lists reflect little of a feature that had a small share.
        raised = min(max(1, *(shares.get(name, 0) / share for name, share in file.shares)), _OWN_INDEX_FROM)
        causes.append(Difficulty(raised**0.75, raised**0.5))
    if ranking.distance == "mixed":
        causes.append(_MIXED_DISTANCES)
    return Difficulty(*map(math.prod, zip(*causes, strict=True)))


def _lookup(
    ranking: Ranking, kind: QueryKind, file: IndexFile, demand: Demand, largest_influence: float
) -> Lookup:
    shares, specs = dict(ranking.shares), [ranking.specs[name] for name, _ in file.shares]
    needs, difficulty = file.needs, _difficulty(ranking, kind, file, largest_influence)
    rarity = 1 if demand.passing is None else demand.rows / max(demand.passing, 1)
    length = candidate_count(needs.candidates * difficulty.candidates * rarity**_RARITY_POWER, demand)
    pool = math.ceil(length * needs.pool / needs.candidates)

    # Under a filter, the hits lie as far out as that many times more hits would among all rows.
    depth = (max(demand.hits, USUAL_HITS) + demand.left_out) * demand.widening * rarity
    list_size, has_sentence = max(file.size, 1) * file.parts / file.lists, "sentence" in kind
    probes = max(
        needs.probes * difficulty.probes * (depth / USUAL_HITS) ** _DEPTH_POWER,
        (_FEWEST_CODES_FOR_SENTENCES if has_sentence else _FEWEST_CODES) / list_size,
        _CODES_PER_HIT * depth / list_size,
    )
    probes = max(probes * demand.effort, 2 * pool / list_size)

    # A sentence is looked up in its feature's own index even if the examples' ranking lacks that feature.
    absent = float(len(file.shares) == 1)
    scales = [(name, shares.get(name, absent) / math.sqrt(share)) for name, share in file.shares]
    by_dot = specs[0].distance == "dot" or (has_sentence and specs[0].distance == "cosine")
    margin = min(_MARGIN * (demand.effort * demand.widening) ** 0.25, _WIDEST_MARGIN)
    params = SearchParams(
        math.ceil(min(probes, file.lists)),
        pool,
        demand.hits + demand.left_out,
        margin,
        by_dot,
        file.parts > 1,
    )
    return Lookup(file, tuple(scales), params, length, most_late(demand, kind, length, _HITS_PER_LATE_HIT))
