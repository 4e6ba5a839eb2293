"""Who may call: API keys, and where a server may listen without them."""

import hashlib
import hmac
import ipaddress
import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lookalike_core.errors import ForbiddenError, InvalidInputError, UnauthenticatedError

NAME = re.compile(r"[a-z0-9]([a-z0-9_.-]{0,62}[a-z0-9])?")
"""A collection's name. It is safe as a folder's name on any system, and in a header."""

_SHORTEST_KEY = 16


class Grant(NamedTuple):
    """What a key allows."""

    may_write: bool
    collections: frozenset[str] | None = None
    """None for all of them."""

    def allows(self, collection: str) -> bool:
        return self.collections is None or collection in self.collections


_EVERYTHING = Grant(may_write=True)


class Keys:
    """A server's API keys. With none, everybody may do everything.

    Only their hashes are kept, so the time that a look-up takes reveals nothing of a key.
    """

    def __init__(self, *, read: Iterable[str] = (), write: Iterable[str] = ()) -> None:
        self._grants: dict[bytes, Grant] = {}
        for keys, may_write in ((write, True), (read, False)):
            for key in keys:
                self.add(key, Grant(may_write))

    def add(self, key: str, grant: Grant) -> None:
        """A key that is given twice gets only what both grants allow."""
        if len(key) < _SHORTEST_KEY or not (key.isascii() and key.isprintable()):
            raise InvalidInputError(f"an API key needs at least {_SHORTEST_KEY} ASCII characters")
        before = self._grants.get(_hashed(key), grant)
        if before.collections != grant.collections:
            raise InvalidInputError("a key is given twice, for different collections: list them on one line")
        self._grants[_hashed(key)] = grant._replace(may_write=grant.may_write and before.may_write)

    @classmethod
    def load(cls, file: Path | None = None) -> "Keys":
        """From the environment's lists, and from a file's lines of ``read KEY`` and ``write KEY``.

        A line may end in the collections that its key is limited to.
        """
        keys = cls(
            **{
                role: os.environ.get(f"LOOKALIKE_{role.upper()}_KEYS", "").replace(",", " ").split()
                for role in ("read", "write")
            }
        )
        if file:
            data = file.read_bytes()  # Windows PowerShell's `>` writes UTF-16.
            encoding = "utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
            lines = enumerate(data.decode(encoding, "replace").splitlines(), 1)
            entries = [(number, line.split()) for number, line in lines if line.strip()[:1] not in ("", "#")]
            for number, (role, *words) in entries:
                names = " ".join(words[1:]).lower().replace(",", " ").split()
                is_limited = len(words) > 1
                if (
                    role.lower() not in ("read", "write")
                    or not words
                    or (is_limited and not _are_names(names))
                ):
                    raise InvalidInputError(
                        f"line {number} of {file} should be 'read KEY' or 'write KEY', then any collections"
                    )
                keys.add(words[0], Grant(role.lower() == "write", frozenset(names) or None))
            if not entries:
                raise InvalidInputError(f"{file} holds no keys")
        return keys

    def __bool__(self) -> bool:
        return bool(self._grants)

    def check(self, authorization: str | None, *, writes: bool) -> Grant:
        """The grant of the key in an ``authorization`` header. Raises if the key can't make this call."""
        if not self._grants:
            return _EVERYTHING
        if (grant := self._grants.get(_hashed(_key_in(authorization)))) is None:
            raise UnauthenticatedError("this server needs an API key: send 'authorization: Bearer KEY'")
        if writes and not grant.may_write:
            raise ForbiddenError("this API key may only read")
        return grant

    def signer(self, authorization: str) -> Callable[[str], str]:
        """Gives a text's HMAC under the caller's key. Any server that has the key accepts it."""
        self.check(authorization, writes=False)
        return partial(_signature, _hashed(_key_in(authorization)))

    def signed(self, text: str, signature: str) -> Grant | None:
        """The grant of the key that made a signature, if one did."""
        for hashed, grant in self._grants.items() if signature.isascii() else ():
            if hmac.compare_digest(_signature(hashed, text), signature):
                return grant
        return None

    def require_for(self, address: str, *, allow_open: bool) -> None:
        """Refuse to listen beyond loopback without keys, unless ``allow_open`` is set."""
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


def _are_names(words: list[str]) -> bool:
    return bool(words) and all(map(NAME.fullmatch, words))


def _key_in(authorization: str | None) -> str:
    scheme, _, key = (authorization or "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def _signature(hashed_key: bytes, text: str) -> str:
    return hmac.digest(hashed_key, text.encode(), "sha256").hex()


def _hashed(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()
