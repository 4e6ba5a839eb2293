"""Keeps other sites' pages from driving the server, and the page from running or loading anything foreign."""

import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookalike_core.errors import ForbiddenError
from lookalike_server.web.answering import refusal

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_DEFAULT_HEADERS = {
    "content-security-policy": _POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


class Guard:
    def __init__(self, application: ASGIApp, names: Iterable[str]) -> None:
        self._application = application
        self._names = {"localhost", *map(_host_name, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_defaults(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        objection = self._objection(scope["method"], Headers(scope=scope))
        answer = refusal(ForbiddenError(objection)) if objection else self._application
        await answer(scope, receive, send_with_defaults)

    def _objection(self, method: str, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        name = _host_name(host)
        # Another site can point a name of its own at this server, but not an address.
        if name not in self._names and not _is_address(name):
            return f"this server does not answer to the name {name!r}: allow it with --http-name"
        is_own = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        # A proxy may hide the page's own host. A browser sends neither of these for another site's page: the
        # first only where the page is on HTTPS, and the second never without this server's consent.
        is_own |= (
            headers.get("sec-fetch-site") == "same-origin" or headers.get("x-requested-with") == "lookalike"
        )
        if method not in ("GET", "HEAD") and not is_own:
            return "another site's page may not call this server"
        return None


def _host_name(host: str) -> str:
    return re.sub(r":\d*$", "", host).strip("[]").removesuffix(".").lower()


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
