"""The RPC that changes the default ranking."""

from dataclasses import asdict
from functools import partial

from lookalike.v1 import tune_pb2
from lookalike_core.errors import InvalidInputError
from lookalike_indexer import limits
from lookalike_indexer.tuning.sampling import MOST_RECORDS
from lookalike_indexer.tuning.tuner import MOST_PAIRS
from lookalike_server import memory
from lookalike_server.calls.base import Calls
from lookalike_server.messages import filters
from lookalike_server.messages.parsing import at_most

_BYTES_PER_RECORD = 20_000
"""What learning takes for each record of its sample."""


class TuningCalls(Calls):
    def tune(self, request: tune_pb2.TuneRequest) -> tune_pb2.TuneResponse:
        if sum(map(bool, (request.same, request.pairs, request.weights, request.undo))) != 1:
            raise InvalidInputError("give one of a field, pairs, weights and undo")
        tuner, where = self.writable.tuner, filters.where(request)
        features = list(at_most(limits.EXAMPLES, "features", request.features))
        if request.same or request.pairs:
            pairs = [(one.first, one.second) for one in at_most(MOST_PAIRS, "pairs", request.pairs)]
            learn = partial(tuner.from_pairs, pairs) if pairs else partial(tuner.from_field, request.same)
            with memory.reserve(_BYTES_PER_RECORD * min(self.collection.count(), MOST_RECORDS)):
                done = learn(features=features, where=where)
        elif features or where is not None:
            raise InvalidInputError("features and a filter say what to learn from: give a field or pairs")
        elif request.weights:
            done = tuner.save(dict(at_most(limits.EXAMPLES, "weights", request.weights)))
        else:
            done = tuner.undo()
        done.notices += self.collection.notices(where)
        return tune_pb2.TuneResponse(**asdict(done))
