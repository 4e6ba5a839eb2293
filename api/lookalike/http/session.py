"""The session of one HTTP request. Each RPC that its call makes passes the gate, as one from gRPC does."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from lookalike.local.session import query_from, search_each
from lookalike.session import Options, SearchReply, Session
from lookalike_client.calls import Rpcs
from lookalike_client.examples import ExampleFields
from lookalike_core.errors import ForbiddenError, LookalikeError
from lookalike_core.threads import stop_if_abandoned
from lookalike_server.costs import ParsedSearch
from lookalike_server.hosting.gate import API, Call, Gate, Method
from lookalike_server.memory import Account
from lookalike_server.web.responses import IsWanted

_METHODS = {rpc.name: Method.of(rpc) for rpc in API.methods}


@dataclass
class GatedRpcs(Rpcs):
    gate: Gate
    authorization: str
    collection: str | None
    """As the caller named it, if at all. From the first RPC on, it is the name of the one that answered."""
    account: Account
    is_wanted: IsWanted

    def call(self, method: str, request: Message) -> Any:
        with self.admitted(method, request) as call:
            return call.answer(request)

    def stream(self, method: str, request: Any) -> Iterator[Any]:
        with self.admitted(method, request) as call:
            for reply in call.answer(request):
                stop_if_abandoned()
                yield reply

    def close(self) -> None:
        """It holds nothing open."""

    @contextmanager
    def admitted(self, rpc: str, request: object) -> Iterator[Call]:
        gate, method = self.gate, _METHODS[rpc]
        if method.writes and not gate.keys:
            refusal = ForbiddenError(
                "a write through HTTP needs a write key, and this server has no keys: start it with --keys"
            )
            gate.refused(method, refusal)
            raise refusal
        caller = gate.authorize(method, self.authorization, self.collection)
        with gate.call(method, caller, request, self.account, self.is_wanted) as call:
            self.collection = call.collection or self.collection
            yield call


class GatedSession(Session):
    """Searches skip protobuf, as a folder's do. Notices are kept for the reply."""

    def __init__(self, rpcs: GatedRpcs) -> None:
        super().__init__(rpcs)
        self.rpcs, self.notices = rpcs, list[str]()

    def warn(self, notices: Iterable[str]) -> None:
        self.notices += notices

    def search(
        self, examples: Sequence[ExampleFields], options: Options, enrichment: Options, *, pixels: bool
    ) -> SearchReply:
        search = ParsedSearch(query_from(examples, options), enrichment)
        with self.rpcs.admitted("Search", search) as call:
            found: SearchReply = call.service.find(*search)
        return found

    def search_many(
        self, searches: Sequence[Sequence[ExampleFields]], options: Options, enrichment: Options
    ) -> Sequence[SearchReply | LookalikeError]:
        with self.rpcs.admitted("BatchSearch", None) as call:
            return search_each(call.service, searches, options, enrichment)
