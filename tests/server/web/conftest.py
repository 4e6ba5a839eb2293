import http.client
import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.registry import Registry
from lookalike_server.service import Service
from lookalike_server.web.server import WebServer


class Site:
    """A running server, and a client that sends exactly the headers that it is given."""

    def __init__(self, gate, server):
        self.gate, self.address, self.url = gate, server.address, f"http://{server.address}/"

    def send(self, path, body=None, *, method=None, tls=None, **headers):
        connection = (
            http.client.HTTPSConnection(self.address, context=tls, timeout=30)
            if tls
            else http.client.HTTPConnection(self.address, timeout=30)
        )
        try:
            sent = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method or ("GET" if body is None else "POST"), path, body, sent)
            reply = connection.getresponse()
            return SimpleNamespace(status=reply.status, headers=reply.headers, body=reply.read())
        finally:
            connection.close()

    def call(self, method, message=None, **headers):
        """The status, and then each line of the reply."""
        body = message if isinstance(message, bytes) else json.dumps(message or {})
        reply = self.send(f"/api/{method}", body, **{"content_type": "application/json", **headers})
        return reply.status, *map(json.loads, reply.body.splitlines())


@pytest.fixture
def start(collection):
    with ExitStack() as running:

        def started(keys=None, over=None, **options):
            """``over`` is another collection, or a registry of several."""
            gate = Gate(over if isinstance(over, Registry) else Service(over or collection), keys)
            return Site(gate, running.enter_context(WebServer(gate, "127.0.0.1:0", **options)))

        yield started


@pytest.fixture
def site(start):
    return start()
