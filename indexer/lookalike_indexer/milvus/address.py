"""Where a published index is: ``milvus://HOST:PORT/NAME``, and the credentials in the environment."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from lookalike_core.errors import InvalidInputError
from lookalike_core.extras import require_extra

TOKEN_SETTING = "LOOKALIKE_MILVUS_TOKEN"
AUTHORITY_SETTING = "LOOKALIKE_MILVUS_CA"

_SCHEME = re.compile(r"milvus(\+tls)?:/", re.IGNORECASE)
_REST = re.compile(r"/([\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/([^/]+)/?", re.IGNORECASE | re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w{0,199}", re.ASCII)
_DEFAULT_PORT = 19530


class Address(NamedTuple):
    server: str
    """``HOST:PORT``."""
    name: str
    tls: bool

    def __str__(self) -> str:
        return f"milvus{'+tls' * self.tls}://{self.server}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Raises ``InvalidInputError`` for a wrong address, and ``UnavailableError`` without the extra."""
        if "@" in text or "?" in text:  # The message must not repeat what may be a password.
            raise InvalidInputError(f"a Milvus address holds no password or token: set {TOKEN_SETTING}")
        text = re.sub(":/(?!/)", "://", text, count=1)  # A ``Path`` leaves only one of the slashes.
        scheme = _SCHEME.match(text)
        if not (scheme and (rest := _REST.fullmatch(text, scheme.end())) and int(rest[2] or 0) < 2**16):
            raise InvalidInputError(f"{text!r} is not of the form milvus://HOST:PORT/NAME")
        if not _NAME.fullmatch(rest[3]):
            raise InvalidInputError(
                f"Milvus does not allow the name {rest[3]!r}: use up to 200 letters, digits and '_',"
                " and no digit first"
            )
        require_extra("milvus", "pymilvus", "Milvus")
        return cls(f"{rest[1]}:{rest[2] or _DEFAULT_PORT}", rest[3], bool(scheme[1]))


def is_address(place: object) -> bool:
    """Whether an index is named by a Milvus address, and not by a folder."""
    return _SCHEME.match(str(place)) is not None


def token() -> str:
    """``USER:PASSWORD`` or an API key. It is empty for a Milvus that asks for none."""
    return os.environ.get(TOKEN_SETTING, "").strip()


def authority() -> Path | None:
    """The certificate that signed Milvus's, unless the system knows it."""
    if not (path := os.environ.get(AUTHORITY_SETTING)):
        return None
    if not os.path.isfile(path):
        raise InvalidInputError(f"{AUTHORITY_SETTING} names {path}, which is not a file")
    return Path(path)
