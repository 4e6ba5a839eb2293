"""The gRPC server: the service's methods, health and reflection."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from lookalike.v1.service_pb2 import DESCRIPTOR
from lookalike_server import status
from lookalike_server.service import Service
from lookalike_vision import limits
from lookalike_vision.errors import LookalikeError, UnavailableError

logger = logging.getLogger(__name__)

_API = DESCRIPTOR.services_by_name["Lookalike"]
_THREADS = 32
_DRAIN_SECONDS = 20


class Server:
    """It listens from the moment it is made."""

    def __init__(
        self, service: Service, listen: str = "127.0.0.1:50051", *, share_port: bool = False
    ) -> None:
        options = [
            ("grpc.so_reuseport", int(share_port)),  # By default two servers would split one port's calls.
            ("grpc.max_receive_message_length", limits.UPLOAD_BYTES + 2**20),
        ]
        self._server = grpc.server(ThreadPoolExecutor(_THREADS, "rpc"), options=options)
        handlers = {method.name: _handler(method, service.method(method.name)) for method in _API.methods}
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(_API.full_name, handlers)]
        )
        self._health = health.HealthServicer()
        self._health.set(_API.full_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            [_API.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        try:
            port = self._server.add_insecure_port(listen)
        except RuntimeError:
            raise UnavailableError(f"can't listen on {listen}: is another program using it?") from None
        self.address = f"{listen.rpartition(':')[0]}:{port}"
        self._server.start()

    def stop(self) -> None:
        """Refuse new calls, and let running ones finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(_DRAIN_SECONDS).wait()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _handler(method: MethodDescriptor, answer: Callable[[Any], Any]) -> "grpc.RpcMethodHandler[Any, Any]":
    def reply(request: Any, context: grpc.ServicerContext) -> Any:
        with _errors_as_status(context):
            return answer(request)

    def replies(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        with _errors_as_status(context):
            yield from answer(request)

    codec = (
        GetMessageClass(method.input_type).FromString,
        GetMessageClass(method.output_type).SerializeToString,
    )
    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(replies, *codec)
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(replies, *codec)
    return grpc.unary_unary_rpc_method_handler(reply, *codec)


@contextmanager
def _errors_as_status(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except LookalikeError as error:
        context.set_trailing_metadata(status.trailers_of(error))
        context.abort(status.code_of(error), status.message_of(error))
    except grpc.RpcError:  # The caller has gone.
        raise
    except Exception:
        logger.exception("a call failed")
        context.abort(grpc.StatusCode.INTERNAL, "an internal error: see the server's log")
