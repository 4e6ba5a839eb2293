"""The calls on a server's collections."""

from collections.abc import Sequence

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.v1 import collections_pb2
from lookalike_core.checking import checked


class CollectionCalls(Calls):
    def collections(self) -> dict[str, int | None]:
        """A server's collections that the key may use, with how many records each holds.

        One that can't be read has None, and a ``Notice`` warning gives the reason.
        """
        listed = self._session.client.list_collections().collections
        self._session.warn([one.error.message for one in listed if one.HasField("error")])
        return {one.name: None if one.HasField("error") else one.count for one in listed}

    @checked
    def create_collection(
        self, name: str, *, quality: inputs.Quality | None = None, features: str | Sequence[str] = ()
    ) -> None:
        """Make an empty collection on a server. ``connect(..., collection=name)`` then reaches it."""
        request = collections_pb2.CreateCollectionRequest(
            name=name, quality=inputs.enum("quality", quality), features=inputs.feature_names(features)
        )
        self._session.client.call("CreateCollection", request)

    @checked
    def drop_collection(self, name: str) -> None:
        """Remove a server's collection, with its records and uploads, for good."""
        self._session.client.drop_collection(name)
