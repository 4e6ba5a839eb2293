"""The result of a search, and the token that leads to its next page."""

import base64
from collections.abc import Sequence

import msgspec
import numpy as np

from lookalike.v1 import collage_pb2, search_pb2
from lookalike_core.errors import InvalidInputError
from lookalike_indexer import limits
from lookalike_indexer.queries import Hit, Query
from lookalike_vision.geometry import Box


class Found(msgspec.Struct):
    """A folder's caller gets it as it is, and a server's caller as a ``SearchResponse``."""

    query: Query
    hits: Sequence[Hit]
    notices: Sequence[str]
    additions: Sequence[search_pb2.Hit] = ()
    """For each hit its crops, mask, palette and relationships, if any of them were asked for."""
    collage: collage_pb2.Collage | None = None
    objects: Sequence["Found"] = ()
    """The result for each object of the example, if those were asked for."""
    box: Box | None = None
    kind: str = ""
    """In one of those: where the object is, and what."""

    @property
    def next_page_token(self) -> str:
        """The rows of this page and of those before it. Empty on the last page."""
        rows = [*self.query.after_rows, *(hit.row for hit in self.hits)]
        if len(self.hits) < self.query.k or len(rows) > limits.HITS:
            return ""
        return base64.urlsafe_b64encode(np.array(rows, "<u4").tobytes()).decode()


def rows_in(page_token: str) -> list[int]:
    try:
        return list(np.frombuffer(base64.b64decode(page_token, b"-_", validate=True), "<u4").tolist())
    except ValueError:
        raise InvalidInputError("the page token is not one that a search returned") from None
