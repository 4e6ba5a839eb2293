"""The RPCs that measure how good search is."""

from functools import partial
from typing import Any

from lookalike.v1 import evaluate_pb2, values
from lookalike_core.errors import InvalidInputError
from lookalike_indexer import limits
from lookalike_indexer.evaluation.cases import LabelledQuery, embed
from lookalike_indexer.evaluation.evaluating import evaluate
from lookalike_indexer.evaluation.report import Outcome, ShownHit
from lookalike_indexer.queries import Example
from lookalike_server import memory, quotas
from lookalike_server.calls.base import Calls
from lookalike_server.messages import filters, replies, searches
from lookalike_server.messages.parsing import at_most

_Response = evaluate_pb2.EvaluateResponse


class EvaluationCalls(Calls):
    def evaluate(self, request: evaluate_pb2.EvaluateRequest) -> evaluate_pb2.EvaluateResponse:
        collection, where = self.writable, filters.where(request)
        report = evaluate(
            collection.store,
            lambda queries: memory.for_a_moment(partial(collection.run_many, queries)),
            request.same,
            where=where,
            weights=dict(at_most(limits.EXAMPLES, "weights", request.weights)),
            queries=[*map(_query, at_most(quotas.LABELLED_QUERIES, "queries", request.queries))],
            sample=request.sample or None,
        )
        return _Response(
            records=report.records,
            labels=report.labels,
            depth=report.depth or 0,
            score=_Response.Score(**report.score._asdict()),
            features={name: _Response.Score(**one._asdict()) for name, one in report.features.items()},
            recall=report.recall,
            threshold=_Response.Threshold(**report.threshold._asdict()) if report.threshold else None,
            worst=[_outcome(one, "") for one in report.worst],
            mislabelled=[_outcome(one, one.better_label) for one in report.mislabelled],
            notices=[*collection.notices(where), *report.notices],
        )

    def embed(self, request: evaluate_pb2.EmbedRequest) -> evaluate_pb2.EmbedResponse:
        store, picture = self.writable.store, self._picture(request.source)
        vectors = self._pool.run(lambda one: embed(store, Example(image=one.data())), picture)
        reply = evaluate_pb2.EmbedResponse(**picture.size._asdict())
        for name, vector in vectors.items():
            reply.vectors[name].values.extend(vector.tolist())
        return reply


def _query(query: evaluate_pb2.EvaluateRequest.Query) -> LabelledQuery:
    if (label := values.plain(query.label)) is None:
        raise InvalidInputError("each query needs a label")
    return LabelledQuery(searches.example_of(query.example), label)


def _outcome(outcome: Outcome, better_label: str) -> _Response.Outcome:
    case = outcome.case
    query: dict[str, Any] = (
        {"record": replies.record(case.record)} if case.record else {"position": case.position}
    )
    return _Response.Outcome(
        **query,
        label=case.label,
        average_precision=outcome.average_precision,
        hits=map(_hit, outcome.hits),
        answer=_hit(outcome.answer) if outcome.answer else None,
        rank=outcome.rank,
        better_label=better_label,
    )


def _hit(shown: ShownHit) -> _Response.Hit:
    hit, label, right = shown
    return _Response.Hit(record=replies.record(hit.record), distance=hit.distance, label=label, right=right)
