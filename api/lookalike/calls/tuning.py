"""The call that changes the default ranking."""

from collections.abc import Iterable, Mapping, Sequence

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.results.tuning import Tuning
from lookalike.v1.tune_pb2 import TuneRequest
from lookalike_client.requests import filter_of
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError


class TuningCalls(Calls):
    @checked
    def tune(
        self,
        same: str | None = None,
        *,
        pairs: Iterable[Sequence[str]] | None = None,
        weights: str | Mapping[str, float] | None = None,
        undo: bool = False,
        features: str | Sequence[str] = (),
        where: str | None = None,
    ) -> Tuning:
        """Change the default ranking: learn one from labels or pairs, save weights, or undo that.

        It reads no pictures, and searches and writes go on meanwhile. What is learned is checked on records
        and labels that were held out, and becomes the default only if it wins.

        It needs 30 records that share a label or a pair, and samples 20,000 from more. What it learns is the
        feature "tuned", which also ranks new records at once and can be blended like any other. It is not
        used for sentences or colours, nor for an example that lacks one of its inputs. A feature that you
        declare later counts only after the next tuning. Undo goes back up to ten steps.

        Args:
            same: A metadata field. Records that share a value are each other's right answers.
            pairs: Ids of records that should find each other, such as an example and its clicked hit.
            weights: A ranking to save as it is, like ``by`` of ``search``.
            undo: Go back to the ranking before the last that was tuned or saved.
            features: Those to learn from. By default those of the untuned ranking, and the caller's own.
            where: Learn only from the records that pass this filter.

        Raises:
            InvalidRequestError: The labels are too few or all the same, or a feature is unknown.
        """
        request = TuneRequest(
            same=same or "",
            pairs=None if pairs is None else map(_pair, pairs),
            weights=inputs.weights(weights),
            undo=undo,
            features=inputs.names(features),
            filter=filter_of(where),
        )
        return Tuning(self._session.client.call("Tune", request))


def _pair(ids: object) -> TuneRequest.Pair:
    match ids:
        case [str(first), str(second)]:
            return TuneRequest.Pair(first=first, second=second)
    raise InvalidInputError(f"a pair is two ids, not {ids!r:.80}")
