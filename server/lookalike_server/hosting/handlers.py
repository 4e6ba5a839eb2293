"""The gRPC handlers. They read requests within the memory budget, and turn errors into statuses."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from lookalike_core.errors import InvalidInputError, LookalikeError
from lookalike_server.hosting.gate import API, COLLECTION_HEADER, Call, Caller, Gate, Method
from lookalike_server.hosting.receiving import ReceiveLimiter
from lookalike_server.memory import Account
from lookalike_server.messages import status

_REQUEST_COPIES = 2
"""A request's picture is held inside protobuf, and as Python's bytes."""
_PAUSE_SECONDS = 0.01


class Handlers(grpc.GenericRpcHandler):
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        limiter = ReceiveLimiter(gate.budget.receivers)
        self._by_path = {f"/{API.full_name}/{rpc.name}": _Rpc(gate, limiter, rpc) for rpc in API.methods}

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        """A caller without the right key is refused before its message is waited for or held in memory."""
        if (rpc := self._by_path.get(details.method)) is None:
            return None
        headers: Any = dict(details.invocation_metadata)
        try:
            caller = self._gate.authorize(
                rpc.method, headers.get("authorization"), headers.get(COLLECTION_HEADER)
            )
        except LookalikeError as error:
            refusal = error.with_traceback(None)
            return grpc.stream_unary_rpc_method_handler(lambda _, context: _abort(context, refusal))
        # Every request is read as a stream, which is the same on the wire, so that we choose when to read it.
        if rpc.method.streams:
            return grpc.stream_stream_rpc_method_handler(partial(rpc.replies, caller))
        return grpc.stream_unary_rpc_method_handler(partial(rpc.reply, caller))


class _Rpc:
    """The handler of one method."""

    def __init__(self, gate: Gate, limiter: ReceiveLimiter, rpc: MethodDescriptor) -> None:
        self._gate, self._limiter, self.method = gate, limiter, Method.of(rpc)
        self._client_streams = rpc.client_streaming
        self._request_type = GetMessageClass(rpc.input_type)
        self._serialize = GetMessageClass(rpc.output_type).SerializeToString

    def reply(self, caller: Caller, sent: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        with self._call(caller, sent, context) as (call, request):
            return self._serialize(call.answer(request))

    def replies(
        self, caller: Caller, sent: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        with self._call(caller, sent, context) as (call, request):
            if not self._client_streams:
                yield from call.stream(request, self._serialize)
                return
            unanswered: deque[int] = deque()
            requests = self._requests(sent, call, unanswered, context)
            for data in call.stream(requests, self._serialize, lambda: not unanswered):
                call.slot.account.hold(-unanswered.popleft())
                yield data

    @contextmanager
    def _call(self, caller: Caller, sent: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
        account = self._gate.open_account()
        if not context.add_callback(partial(self._gate.close_account, account)):
            self._gate.close_account(account)
        try:
            request = None if self._client_streams else self._single_request(sent, account)
            with self._gate.call(
                self.method,
                caller,
                request,
                account,
                context.is_active,
                context.cancel,
                context.time_remaining(),
            ) as call:
                yield call, request
        except LookalikeError as error:
            _abort(context, error)

    def _single_request(self, sent: Iterator[bytes], account: Account) -> Any:
        try:
            if (received := self._next_request(sent, account)) is None:
                raise InvalidInputError("the call sent no request")
        except LookalikeError as error:
            self._gate.refused(self.method, error)
            raise
        return received[0]

    def _requests(
        self, sent: Iterator[bytes], call: Call, unanswered: deque[int], context: grpc.ServicerContext
    ) -> Iterator[Any]:
        """A client stream's requests. While memory is tight, the next is read once the last is answered."""
        slot = call.slot

        def arrived(data: bytes) -> bytes:
            slot.waiting_since = None
            return data

        slot.waiting_since, sent = time.monotonic(), map(arrived, sent)
        while True:
            while unanswered and self._gate.budget.is_tight and context.is_active():
                time.sleep(_PAUSE_SECONDS)
            if (received := self._next_request(sent, slot.account)) is None:
                return
            unanswered.append(received[1])
            yield received[0]

    def _next_request(self, sent: Iterator[bytes], account: Account) -> tuple[Any, int] | None:
        """The next request and the bytes that its account was charged, or None at the end."""
        with self._limiter.turn():
            if (data := next(sent, None)) is None:
                return None
            try:
                account.hold(size := _REQUEST_COPIES * len(data))
                return self._request_type.FromString(data), size
            except DecodeError:  # gRPC would call it an internal error, and log a traceback.
                name = self._request_type.DESCRIPTOR.name
                raise InvalidInputError(f"not a valid {name}, or nested too deep") from None
            finally:
                del data  # An error's traceback would keep it.


def _abort(context: grpc.ServicerContext, error: LookalikeError) -> NoReturn:
    context.set_trailing_metadata(status.trailers_of(error))
    context.abort(error.code, status.message_of(error))
