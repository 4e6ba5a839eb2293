"""Who may call: API keys, and where a server may listen without them."""

import hashlib
import hmac
import ipaddress
import os
from collections.abc import Iterable
from pathlib import Path

from lookalike_server.errors import ForbiddenError, UnauthenticatedError
from lookalike_vision.errors import InvalidInputError

_SHORTEST_KEY = 16


class Keys:
    """With none, everybody may do everything. Only hashes are held, so a look-up's time tells nothing."""

    def __init__(self, *, read: Iterable[str] = (), write: Iterable[str] = ()) -> None:
        self._may_write: dict[bytes, bool] = {}
        for keys, may_write in ((write, True), (read, False)):
            for key in keys:
                if len(key) < _SHORTEST_KEY or not (key.isascii() and key.isprintable()):
                    raise InvalidInputError(f"an API key needs at least {_SHORTEST_KEY} ASCII characters")
                self._may_write[_hashed(key)] = may_write

    @classmethod
    def load(cls, file: Path | None = None) -> "Keys":
        """From the environment's lists, and from a file's lines of ``read KEY`` and ``write KEY``."""
        keys = {
            role: os.environ.get(f"LOOKALIKE_{role.upper()}_KEYS", "").replace(",", " ").split()
            for role in ("read", "write")
        }
        if file:
            lines = enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1)
            entries = [(number, line.split()) for number, line in lines if line.strip()[:1] not in ("", "#")]
            for number, words in entries:
                if len(words) != 2 or words[0].lower() not in keys:
                    raise InvalidInputError(f"line {number} of {file} should be 'read KEY' or 'write KEY'")
                keys[words[0].lower()].append(words[1])
            if not entries:
                raise InvalidInputError(f"{file} holds no keys")
        return cls(**keys)

    def __bool__(self) -> bool:
        return bool(self._may_write)

    def check(self, authorization: str | None, *, writes: bool) -> None:
        """``authorization`` is the header of that name."""
        if not self:
            return
        may_write = self._may_write.get(_hashed(_key_in(authorization)))
        if may_write is None:
            raise UnauthenticatedError("this server needs an API key: send 'authorization: Bearer KEY'")
        if writes and not may_write:
            raise ForbiddenError("this API key may only read")

    def sign(self, authorization: str, text: str) -> str:
        """A signature that holds on any server with the caller's key."""
        self.check(authorization, writes=False)
        return _signature(_hashed(_key_in(authorization)), text)

    def signed(self, text: str, signature: str) -> bool:
        return signature.isascii() and any(
            hmac.compare_digest(_signature(hashed, text), signature) for hashed in self._may_write
        )

    def require_for(self, address: str, *, allow_open: bool) -> None:
        if not (self or allow_open or is_loopback(split_address(address)[0])):
            raise InvalidInputError(
                f"{address} is open to other machines: give the server an API key, or say --allow-open"
            )


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or len(port) > 5 or int(port) > 65_535:
        raise InvalidInputError(f"{address!r} should be written like 127.0.0.1:50051")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _key_in(authorization: str | None) -> str:
    scheme, _, key = (authorization or "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def _signature(hashed_key: bytes, text: str) -> str:
    return hmac.digest(hashed_key, text.encode(), "sha256").hex()


def _hashed(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()
