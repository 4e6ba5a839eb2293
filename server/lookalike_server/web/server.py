"""The HTTP server: uvicorn in a thread, beside gRPC and behind the same gate."""

import socket
import ssl
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from lookalike_core.errors import LookalikeError, UnavailableError
from lookalike_server.hosting.access import split_address
from lookalike_server.hosting.gate import DRAIN_SECONDS, Gate
from lookalike_server.hosting.rpc import ServerTls
from lookalike_server.web import responses
from lookalike_server.web.calls import Calls
from lookalike_server.web.guard import OriginGuard
from lookalike_server.web.thumbnails import Thumbnails

CONNECTIONS = 1_000
_FLUSH_SECONDS = 0.3
_HEADER_BYTES = 2**17  # Room for the longest id, with each character as four escaped bytes.


class WebServer:
    """An HTTP server, which starts listening in its constructor."""

    def __init__(
        self,
        gate: Gate,
        listen: str,
        *,
        tls: ServerTls | None = None,
        names: Iterable[str] = (),
        origins: Iterable[str] = (),
        routes: Iterable[BaseRoute] = (),
    ) -> None:
        """``names`` and ``origins`` are those that it allows. ``routes`` are served beside its own."""
        self._gate = gate
        host, port = split_address(listen)
        config = uvicorn.Config(
            _application(gate, [host, *names], origins, routes),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # URLs hold ids and signatures.
            server_header=False,
            limit_concurrency=CONNECTIONS,
            h11_max_incomplete_event_size=_HEADER_BYTES,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            **(_tls_options(tls) if tls else {}),
        )
        try:
            config.load()
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise UnavailableError(f"can't serve HTTP on {listen}: {error.strerror or error}") from None
        # Connections inherit it. Without it, Nagle's algorithm can delay a reply's body by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"{listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="http")
        self._thread.start()

    def stop(self) -> None:
        """Refuse new requests, and let running ones finish."""
        self._server.should_exit = True
        self._thread.join(_FLUSH_SECONDS if self._gate.stopping.is_set() else DRAIN_SECONDS)
        self._server.force_exit = True  # During a shutdown, the gRPC server has already waited for calls.
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _application(
    gate: Gate, names: Iterable[str], origins: Iterable[str], routes: Iterable[BaseRoute]
) -> ASGIApp:
    async def refuse(_: object, error: Any) -> Response:
        return responses.error_response(error)

    async def health(_: object) -> Response:
        return JSONResponse({"status": "alive"})

    async def readiness(_: object) -> Response:
        is_ready = gate.is_ready()
        return JSONResponse({"status": "SERVING" if is_ready else "NOT_SERVING"}, 200 if is_ready else 503)

    guarded = Starlette(
        routes=[
            *routes,
            Route("/api/{method}", Calls(gate).answer, methods=["POST"]),
            Route("/thumbnail", Thumbnails(gate).answer),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
        ],
        exception_handlers={LookalikeError: refuse},
    )
    # Probes skip the host check: an orchestrator may use any name, and their answers reveal nothing.
    probes = [Route("/healthz", health), Route("/readyz", readiness)]
    return Starlette(
        routes=[*probes, Mount("/", OriginGuard(responses.MemoryAccounting(guarded, gate), names, origins))]
    )


def _tls_options(tls: ServerTls) -> dict[str, Any]:
    return {
        "ssl_certfile": tls.certificate,
        "ssl_keyfile": tls.key,
        "ssl_ca_certs": tls.client_ca,
        "ssl_cert_reqs": ssl.CERT_REQUIRED if tls.client_ca else ssl.CERT_NONE,
    }
