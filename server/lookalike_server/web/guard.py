"""Which hosts and origins are answered, and the page's content security policy."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookalike_core.errors import ForbiddenError, InvalidInputError
from lookalike_server.hosting.gate import COLLECTION_HEADER
from lookalike_server.web.responses import error_response

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?/?")
_PORTS = {"http": ":80", "https": ":443"}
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


class OriginGuard:
    """Middleware that checks ``Host`` and ``Origin``, and adds the security headers.

    ``origins`` are the other sites whose pages may call.
    """

    def __init__(self, application: ASGIApp, names: Iterable[str], origins: Iterable[str]) -> None:
        self._origins = [_origin(one) for one in origins]
        self._application = CORSMiddleware(
            application,
            allow_origins=self._origins,
            allow_methods=("GET", "HEAD", "POST"),
            allow_headers=("authorization", "content-type", COLLECTION_HEADER),
            expose_headers=("content-location",),
        )
        self._names = {"localhost", *map(_host_name, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_defaults(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        reason = self._reason_to_refuse(scope["method"], Headers(scope=scope))
        answer = error_response(ForbiddenError(reason)) if reason else self._application
        await answer(scope, receive, send_with_defaults)

    def _reason_to_refuse(self, method: str, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        name = _host_name(host)
        # DNS rebinding points another site's name at this server. It can't be done with an IP address.
        if name not in self._names and not _is_address(name):
            return f"this server does not answer to the name {name!r}: allow it with --http-name"
        is_same_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        # A proxy may rewrite Host, so these two also count. Browsers set the first, but only on HTTPS. Our
        # page sets the second, which another site's page can't send without a CORS preflight that we refuse.
        is_same_origin |= (
            headers.get("sec-fetch-site") == "same-origin" or headers.get("x-requested-with") == "lookalike"
        )
        if method not in ("GET", "HEAD") and not is_same_origin and headers["origin"] not in self._origins:
            return "another site's page may not call this server: allow its origin with --http-origin"
        return None


def _origin(given: str) -> str:
    """As a browser spells it: in lower case and ASCII, without a final slash or a default port."""
    if parts := _ORIGIN.fullmatch(given.strip().lower()):
        scheme, host, port = parts.groups("")
        with suppress(UnicodeError):
            return f"{scheme}://{host.encode('idna').decode()}{'' if port == _PORTS.get(scheme) else port}"
    raise InvalidInputError(f"{given!r} is not an origin such as https://shop.example: name each one in full")


def _host_name(host: str) -> str:
    return re.sub(r":\d*$", "", host).strip("[]").removesuffix(".").lower()


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
