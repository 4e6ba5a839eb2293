"""The gRPC server: the service's methods, health and reflection."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from lookalike_core.errors import UnavailableError
from lookalike_server import quotas
from lookalike_server.hosting.access import split_address
from lookalike_server.hosting.admission import THREADS
from lookalike_server.hosting.gate import API, DRAIN_SECONDS, Gate
from lookalike_server.hosting.handlers import Handlers

_CHECK_SECONDS = 1.0
"""How often the collections are asked whether they can answer."""
_FLUSH_SECONDS = 0.3
"""How long a stopping server waits for its last replies to be sent."""


class ServerTls(NamedTuple):
    """PEM files. With ``client_ca``, callers need a certificate that it signed."""

    certificate: Path
    key: Path
    client_ca: Path | None = None


class Server:
    """A gRPC server, which starts listening in its constructor."""

    def __init__(
        self, gate: Gate, listen: str, *, tls: ServerTls | None = None, share_port: bool = False
    ) -> None:
        split_address(listen)
        self._gate = gate
        options = [
            ("grpc.so_reuseport", int(share_port)),  # By default two servers would split one port's calls.
            ("grpc.max_receive_message_length", quotas.UPLOAD_BYTES + 2**20),
            # What a sender may push before we read it. By default this grows to many megabytes for each call.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 2**20),
            ("grpc.http2.max_frame_size", 2**20),
        ]
        pool = ThreadPoolExecutor(THREADS, "rpc")
        self._server = grpc.server(pool, options=options, maximum_concurrent_rpcs=4 * THREADS)
        self._server.add_generic_rpc_handlers([Handlers(gate)])
        self._health = health.HealthServicer()
        self._set_health()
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
        self._stopped = threading.Event()
        threading.Thread(target=self._report_health, name="health", daemon=True).start()

    def stop(self) -> None:
        """Say NOT_SERVING, refuse new calls, and wait for running ones. Health ``Watch`` calls are cut."""
        deadline = time.monotonic() + DRAIN_SECONDS - 3 * _FLUSH_SECONDS
        self._stopped.set()
        self._health.enter_graceful_shutdown()
        self._server.stop(DRAIN_SECONDS)
        self._gate.wait_until_idle(deadline)
        self._server.stop(_FLUSH_SECONDS).wait()

    def _report_health(self) -> None:
        registry = self._gate.registry
        while not self._stopped.wait(_CHECK_SECONDS):
            was_ready = registry.is_ready
            registry.check()
            if registry.is_ready != was_ready:
                self._set_health()

    def _set_health(self) -> None:
        statuses = health_pb2.HealthCheckResponse
        for name in ("", API.full_name):
            self._health.set(name, statuses.SERVING if self._gate.registry.is_ready else statuses.NOT_SERVING)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _credentials(tls: ServerTls) -> grpc.ServerCredentials:
    authority = tls.client_ca.read_bytes() if tls.client_ca else None
    pair = tls.key.read_bytes(), tls.certificate.read_bytes()
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=authority is not None)
