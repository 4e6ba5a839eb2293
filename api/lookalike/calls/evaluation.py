"""The call that measures how good search is."""

import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.inputs import FilePath, Progress
from lookalike.results.evaluation import Evaluation, GivenQuery
from lookalike.v1 import evaluate_pb2, values
from lookalike_client.examples import Vectors, fill_vectors
from lookalike_client.pictures import Picture
from lookalike_client.requests import filter_of
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError, UnreadablePictureError
from lookalike_core.limits import require_between

_GIVEN_SAMPLE, _MOST_GIVEN = 1_000, 2_000
_MOST_NAMED = 10


class EvaluationCalls(Calls):
    @checked
    def evaluate(
        self,
        same: str,
        *,
        queries: Sequence[tuple[Picture | Vectors, str | float]] | None = None,
        folder: FilePath | None = None,
        metadata: FilePath | None = None,
        encoding: str | None = None,
        where: str | None = None,
        by: str | Mapping[str, float] | None = None,
        sample: int | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Measure how good search is on your own pictures. It changes nothing.

        The queries are a random sample that is the same each time, and only they are checked for wrong
        labels. Records without a value are left out, and in a list one shared item is enough. Among more than
        2,000 records only the first 100 hits are scored, so 100 right hits get full marks. A query's own
        product is left out, unless it is the only right answer.

        Args:
            same: A field, or "id". Records that share a value of it are each other's right answers.
            queries: Pairs of a picture, or vectors, and its label, to use in the place of stored records.
            folder: Or a folder of such pictures, each labelled by the name of its subfolder.
            metadata: A CSV or JSON Lines file, as for ``index``, with the labels of the folder's pictures.
            encoding: That file's, if it is guessed wrongly.
            where: Only the records that pass this filter are queries and hits.
            by: The ranking to evaluate, as for ``search``. By default the index's own.
            sample: How many queries to run. By default 1,000, as far as their searches fit into 30 seconds.
            progress: Called as the pictures of ``queries`` are read, with a stage, a count and a total.

        Returns:
            ``.map``, ``.first``, ``.features``, ``.recall``, ``.threshold``, the ``.worst`` queries and those
            that look ``.mislabelled``. ``.save("report.html")`` writes a page with their pictures.

        Raises:
            InvalidRequestError: No record has the field, or it gives no right answers or no wrong ones.
        """
        request = evaluate_pb2.EvaluateRequest(
            same=same,
            filter=filter_of(where),
            weights=inputs.weights(by),
            sample=inputs.positive("sample", sample),
        )
        notices: list[str] = []
        if folder is not None:
            if queries is not None:
                raise InvalidInputError("give either queries or a folder of them")
            table = inputs.path_of(metadata) if metadata else None
            queries, notices = self._labelled_files(inputs.path_of(folder), same, table, encoding)
        elif metadata or encoding:
            raise InvalidInputError("a metadata file labels a folder of queries: name the folder too")
        given = [] if queries is None else self._add_queries(request, queries, notices, progress)
        reply = self._session.client.call("Evaluate", request)
        more = [f"and {len(notices) - _MOST_NAMED:,} more such notices"] if notices[_MOST_NAMED:] else []
        found = Evaluation(self._session, same, reply, given)
        found.notices += [*notices[:_MOST_NAMED], *more]
        return found

    def _labelled_files(
        self, folder: Path, field: str, table: Path | None, encoding: str | None
    ) -> tuple[Sequence[tuple[Path, Any]], list[str]]:
        """``Database`` supplies it, since this layer can't load the indexer."""
        raise NotImplementedError

    def _add_queries(
        self,
        request: evaluate_pb2.EvaluateRequest,
        queries: Sequence[tuple[Any, Any]],
        notices: list[str],
        progress: Progress | None,
    ) -> list[GivenQuery]:
        """Add a sample of them as vectors, since so many pictures would not fit into one message."""
        count = min(len(queries), request.sample or _GIVEN_SAMPLE)
        require_between("the number of queries", count, 1, _MOST_GIVEN)
        given, session = [], self._session
        for done, place in enumerate(sorted(random.Random(0).sample(range(len(queries)), count)), 1):
            picture, label = queries[place]
            id = os.fspath(picture) if isinstance(picture, str | os.PathLike) else f"query {place}"
            if isinstance(picture, Mapping):
                vectors, picture, size = picture, None, (0, 0)
            else:
                try:
                    reply = session.client.call(
                        "Embed", evaluate_pb2.EmbedRequest(source=session.source(picture))
                    )
                except (OSError, UnreadablePictureError) as error:
                    notices.append(f"{id} was left out: {getattr(error, 'strerror', None) or error}")
                    continue
                vectors, size = reply.vectors, (reply.width, reply.height)
            query = request.queries.add()
            fill_vectors(query.example.vectors.features, vectors)
            try:
                values.write(query.label, label)
            except ValueError as error:
                raise InvalidInputError(f"the label of {id} can't be used: {error}") from None
            given.append(GivenQuery(session, id, picture, size))
            if progress:
                progress("Reading queries", done, count)
        if not given:
            raise InvalidInputError(f"no query could be read: {notices[-1]}")
        return given
