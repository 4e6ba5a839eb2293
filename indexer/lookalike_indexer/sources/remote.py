"""Pictures behind ``s3://`` and other fsspec URLs. Credentials and endpoints are fsspec's own settings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

import xxhash

from lookalike_vision.errors import InvalidInputError, LookalikeError, UnavailableError

_URL = re.compile(rb"[a-zA-Z][a-zA-Z0-9+]+://")
_VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime", "created")


class Listed(NamedTuple):
    url: bytes
    is_folder: bool
    size: int
    version: int
    """Takes the place of a modification time."""


def is_url(path: bytes) -> bool:
    return _URL.match(path) is not None


def checked_url(url: bytes) -> bytes:
    if re.match(rb"[^/]*//[^/]*:[^/]*@", url):
        raise InvalidInputError("a password in a URL would end up in ids: give it in fsspec's settings")
    return url.rstrip(b"/")


def look_up(url: bytes) -> Listed:
    with _filesystem(url) as (filesystem, path):
        return _listed(url, filesystem.info(path))


def listing(url: bytes) -> list[Listed]:
    with _filesystem(url) as (filesystem, path):
        entries = {entry["name"].rstrip("/"): entry for entry in filesystem.ls(path, detail=True)}
    names = sorted(entries.keys() - {path.rstrip("/")})
    return [_listed(url + b"/" + name.rpartition("/")[2].encode(), entries[name]) for name in names]


def download(url: bytes) -> bytes:
    with _filesystem(url) as (filesystem, path):
        return bytes(filesystem.cat_file(path))


def _listed(url: bytes, entry: dict[str, Any]) -> Listed:
    version = next((str(entry[field]) for field in _VERSION_FIELDS if entry.get(field)), "")
    return Listed(
        url,
        entry["type"] == "directory",
        entry.get("size") or 0,
        xxhash.xxh64_intdigest(version.encode()) >> 1,
    )


@contextmanager
def _filesystem(url: bytes) -> Iterator[tuple[Any, str]]:
    if not find_spec("fsspec"):
        raise UnavailableError("URLs need the extra 'cluster': pip install '.[cluster]'")
    import fsspec

    try:
        filesystem, path = fsspec.url_to_fs(url.decode(), use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise UnavailableError(f"{url.partition(b':')[0].decode()} URLs can't be read: {error}") from error
    try:
        yield filesystem, path
    except (OSError, LookalikeError):
        raise
    except Exception as error:  # Each store's client has errors of its own.
        raise OSError(str(error)) from error
