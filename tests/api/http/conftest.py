from contextlib import ExitStack

import httpx
import pytest

import lookalike
from lookalike.http.routes import routes
from lookalike_server.hosting.access import Keys
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.registry import Registry
from lookalike_server.service import Service
from lookalike_server.web.server import WebServer

READ_KEY, WRITE_KEY = "a-key-that-only-reads", "a-key-that-also-writes"


class Caller(httpx.Client):
    def call(self, name, /, **fields):
        """The reply to a call that must succeed."""
        reply = self.post(f"/v1/{name}", json=fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def refusal(self, name, /, **fields):
        reply = self.post(f"/v1/{name}", json=fields)
        return reply.status_code, reply.json()["error"]["message"]


@pytest.fixture
def start(collection, tmp_path):
    """Serves ``collection`` as "photos", and gives a client of it."""
    with ExitStack() as running:

        def started(keys=None, key=None, url=None, budget=None, **options):
            (folder := tmp_path / "collections").mkdir(exist_ok=True)
            gate = Gate(Registry({"photos": Service(collection)}, folder), keys, budget)
            server = WebServer(gate, "127.0.0.1:0", routes=routes(lookalike.Database, url, gate), **options)
            address = running.enter_context(server).address
            headers = {"authorization": f"Bearer {key}"} if key else {}
            caller = Caller(base_url=f"http://{address}", headers=headers, trust_env=False, timeout=120)
            caller.gate = gate
            return running.enter_context(caller)

        yield started


@pytest.fixture
def http(start):
    """A caller with a write key."""
    return start(Keys(read=[READ_KEY], write=[WRITE_KEY]), WRITE_KEY)


@pytest.fixture
def local(collection):
    with lookalike.open(collection.folder) as db:
        yield db
