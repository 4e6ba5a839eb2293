"""The result of ``tune``."""

from typing import NamedTuple

from lookalike.results.base import Result
from lookalike.v1 import tune_pb2


class Check(NamedTuple):
    """The scores before and after, on ``held_out`` "records" with the same labels, or on other "labels".

    ``map`` is the mean average precision, and ``first`` the share of queries whose first hit is right.
    """

    held_out: str
    queries: int
    map_before: float
    map_after: float
    first_before: float
    first_after: float


class Tuning(Result):
    """Whether the default ``ranking`` has ``changed``.

    A learned one has its ``checks``, the ``features``, and how many ``records`` and ``labels`` taught it.
    """

    _FIELDS = ("changed", "ranking", "features", "records", "labels", "checks", "notices")

    changed: bool
    ranking: dict[str, float]
    features: list[str]
    records: int
    labels: int
    checks: list[Check]
    notices: list[str]

    def __init__(self, reply: tune_pb2.TuneResponse) -> None:
        self.changed, self.ranking = reply.changed, dict(sorted(reply.ranking.items()))
        self.features, self.records, self.labels = list(reply.features), reply.records, reply.labels
        self.checks = [Check(*(getattr(one, name) for name in Check._fields)) for one in reply.checks]
        self.notices = list(reply.notices)
