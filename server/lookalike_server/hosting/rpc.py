"""The gRPC server: the service's methods, health and reflection."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from lookalike.v1.service_pb2 import DESCRIPTOR
from lookalike_server import quotas
from lookalike_server.hosting.access import split_address
from lookalike_server.hosting.admission import LANES
from lookalike_server.hosting.gate import Gate
from lookalike_server.messages import status
from lookalike_vision.errors import InvalidInputError, LookalikeError, UnavailableError

API = DESCRIPTOR.services_by_name["Lookalike"]
DRAIN_SECONDS = 20

# Beyond the lanes there is always room for health checks, and for refusing a call.
_THREADS = sum(LANES.values()) + 16


class Tls(NamedTuple):
    """PEM files. With ``client_ca``, callers need a certificate that it signed."""

    certificate: Path
    key: Path
    client_ca: Path | None = None


class Server:
    """It listens from the moment it is made."""

    def __init__(self, gate: Gate, listen: str, *, tls: Tls | None = None, share_port: bool = False) -> None:
        split_address(listen)
        options = [
            ("grpc.so_reuseport", int(share_port)),  # By default two servers would split one port's calls.
            ("grpc.max_receive_message_length", quotas.UPLOAD_BYTES + 2**20),
        ]
        threads = ThreadPoolExecutor(_THREADS, "rpc")
        self._server = grpc.server(threads, options=options, maximum_concurrent_rpcs=4 * _THREADS)
        self._server.add_generic_rpc_handlers([_Methods(gate)])
        self._health = health.HealthServicer()
        self._health.set(API.full_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = [API.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, self._server)
        try:
            port = (
                self._server.add_secure_port(listen, _credentials(tls))
                if tls
                else self._server.add_insecure_port(listen)
            )
        except RuntimeError:
            cause = (
                "is the port taken, or do the certificate and key not match?" if tls else "is the port taken?"
            )
            raise UnavailableError(f"can't listen on {listen}: {cause}") from None
        self.address = f"{listen.rpartition(':')[0]}:{port}"
        self._server.start()

    def stop(self) -> None:
        """Refuse new calls, and let running ones finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(DRAIN_SECONDS).wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def writes(method: MethodDescriptor) -> bool:
    return bool(method.GetOptions().idempotency_level != MethodOptions.NO_SIDE_EFFECTS)


class _Methods(grpc.GenericRpcHandler):
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._by_path = {
            f"/{API.full_name}/{method.name}": (method.name, writes(method), _Method(gate, method).handler())
            for method in API.methods
        }

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        """A caller without the right key is refused before its message is waited for or held in memory."""
        if details.method not in self._by_path:
            return None
        name, does_write, handler = self._by_path[details.method]
        if self._gate.keys:
            header = dict(details.invocation_metadata).get("authorization")
            try:
                self._gate.check_key(name, str(header or ""), writes=does_write)
            except LookalikeError as error:
                refusal = error.with_traceback(None)
                return grpc.stream_unary_rpc_method_handler(lambda _, context: _abort(context, refusal))
        return handler


class _Method:
    def __init__(self, gate: Gate, method: MethodDescriptor) -> None:
        self._gate, self._method = gate, method
        self._answer = gate.service.method(method.name)
        self._request_type = GetMessageClass(method.input_type)

    def handler(self) -> "grpc.RpcMethodHandler[Any, Any]":
        serialize = GetMessageClass(self._method.output_type).SerializeToString
        if self._method.client_streaming:
            return grpc.stream_stream_rpc_method_handler(self._replies, None, serialize)
        if self._method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(self._replies, None, serialize)
        return grpc.unary_unary_rpc_method_handler(self._reply, None, serialize)

    def _reply(self, sent: Any, context: grpc.ServicerContext) -> Any:
        with self._call(sent, context) as request:
            return self._answer(request)

    def _replies(self, sent: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        with self._call(sent, context) as request:
            yield from self._answer(request)

    @contextmanager
    def _call(self, sent: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        try:
            request = map(self._parsed, sent) if self._method.client_streaming else self._only(sent)
            with self._gate.call(self._method.name, request, context.is_active):
                yield request
        except LookalikeError as error:
            _abort(context, error)

    def _only(self, data: bytes) -> Any:
        """A call that fails here never reaches the gate, which counts the others."""
        try:
            return self._parsed(data)
        except InvalidInputError as error:
            self._gate.monitor.finished(self._method.name, status.code_of(error).name, 0)
            raise

    def _parsed(self, data: bytes) -> Any:
        """gRPC would call a message that it can't parse an internal error, and log a traceback."""
        try:
            return self._request_type.FromString(data)
        except DecodeError:
            raise InvalidInputError(
                f"not a valid {self._method.input_type.name}, or nested too deep"
            ) from None


def _abort(context: grpc.ServicerContext, error: LookalikeError) -> NoReturn:
    context.set_trailing_metadata(status.trailers_of(error))
    context.abort(status.code_of(error), status.message_of(error))


def _credentials(tls: Tls) -> grpc.ServerCredentials:
    authority = tls.client_ca.read_bytes() if tls.client_ca else None
    pair = tls.key.read_bytes(), tls.certificate.read_bytes()
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=authority is not None)
