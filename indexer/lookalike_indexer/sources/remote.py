"""Pictures behind ``s3://``, ``https://`` and other URLs. Credentials and endpoints are fsspec's settings.

Every call raises ``FileNotFoundError`` only for a true "not found", and another ``OSError`` where the store
refuses, is busy or does not answer.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

import xxhash

from lookalike_core.errors import InvalidInputError, LookalikeError, UnavailableError
from lookalike_core.extras import require_extra

_URL = re.compile(rb"[a-zA-Z][a-zA-Z0-9+]+://")
_VERSION_FIELDS = (
    *("ETag", "etag", "generation"),
    *("LastModified", "last_modified", "Last-Modified", "mtime", "created"),
)
_HTTP_NOT_FOUND = (404, 410)


class Listed(NamedTuple):
    url: bytes
    is_folder: bool
    size: int | None
    """None where the listing does not tell, and the object has to be looked up."""
    version: int
    """Takes the place of a modification time. It is 0 where the store gives none."""


def is_url(path: bytes) -> bool:
    return _URL.match(path) is not None


def is_http(url: bytes) -> bool:
    return url.startswith((b"http://", b"https://"))


def is_s3(url: bytes) -> bool:
    return url.startswith((b"s3://", b"s3a://"))


def checked_url(url: bytes) -> bytes:
    if re.match(rb"[^/]*//[^/]*:[^/]*@", url):
        raise InvalidInputError("a password in a URL would end up in ids: give it in fsspec's settings")
    return url.rstrip(b"/")


def look_up(url: bytes) -> Listed:
    """One object or folder. A web page counts as a folder, since it may list files."""
    with _filesystem(url) as (filesystem, path):
        entry = filesystem.info(path)
    return _listed(url, entry["type"] == "directory" or entry.get("mimetype") == "text/html", entry)


def listing(url: bytes) -> list[Listed]:
    """What a folder holds directly, by name."""
    with _filesystem(url) as (filesystem, path):
        if is_s3(url):
            return sorted(_s3_listing(filesystem, url))
        if is_http(url):
            return sorted(set(_page_listing(filesystem, url)))
        entries = {entry["name"].rstrip("/"): entry for entry in filesystem.ls(path, detail=True)}
    entries.pop(path.rstrip("/"), None)
    return [
        _listed(url + b"/" + name.rpartition("/")[2].encode(), entry["type"] == "directory", entry)
        for name, entry in sorted(entries.items())
    ]


def download(url: bytes) -> bytes:
    with _filesystem(url) as (filesystem, path):
        return bytes(filesystem.cat_file(path))


def _s3_listing(filesystem: Any, url: bytes) -> Iterator[Listed]:
    """Through S3's own call, because fsspec's listing drops the keys that hold ``//``."""
    scheme, _, place = url.decode().partition("://")
    bucket, _, prefix = f"{place}/".partition("/")
    start = f"{scheme}://{bucket}/".encode()
    request = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "/", **filesystem.req_kw}
    while True:
        page = filesystem.call_s3("list_objects_v2", **request)
        for folder in page.get("CommonPrefixes", ()):
            yield Listed(start + folder["Prefix"][:-1].encode(), True, 0, 0)
        for entry in page.get("Contents", ()):
            if entry["Key"] != prefix:  # A console's marker for the folder itself.
                yield _listed(start + entry["Key"].encode(), False, entry | {"size": entry["Size"]})
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def _page_listing(filesystem: Any, url: bytes) -> Iterator[Listed]:
    """The links of a web server's folder page that lead directly below it."""
    folder = url.decode() + "/"
    for entry in filesystem.ls(folder, detail=True):
        link = entry["name"].removeprefix(folder).removeprefix("./").removesuffix("/")
        if link not in ("", ".", "..") and not re.search("[/?#:]", link):
            plain = unquote(link)  # Ids and metadata files use the name, unless it would change the URL.
            name = link if re.search("[/?#%\ufffd]", plain) else plain
            yield Listed((folder + name).encode(), entry["type"] == "directory", None, 0)


def _listed(url: bytes, is_folder: bool, entry: dict[str, Any]) -> Listed:
    version = next((str(entry[field]) for field in _VERSION_FIELDS if entry.get(field)), None)
    number = xxhash.xxh64_intdigest(version.encode()) >> 1 if version else 0
    return Listed(url, is_folder, entry.get("size") or 0, number)


@contextmanager
def _filesystem(url: bytes) -> Iterator[tuple[Any, str]]:
    require_extra("cluster", "fsspec", "A URL")
    import fsspec

    try:
        # The key is left out, because fsspec would take a "::" in it for a chain of URLs.
        store = "/".join(url.decode().split("/")[:3])
        filesystem, _ = fsspec.url_to_fs(store, use_listings_cache=False)
        path = fsspec.core.strip_protocol(url.decode())
    except (ImportError, ValueError) as error:
        raise UnavailableError(f"{url.partition(b':')[0].decode()} URLs can't be read: {error}") from error
    try:
        yield filesystem, path
    except FileNotFoundError as error:
        # Over HTTP, fsspec reports every failed look-up as a missing file.
        cause = error.__cause__
        if is_http(url) and cause and getattr(cause, "status", None) not in _HTTP_NOT_FOUND:
            raise OSError(_reason(cause)) from error
        raise FileNotFoundError("there is no such object") from error
    except (OSError, LookalikeError):
        raise
    except Exception as error:  # Each store's client has errors of its own.
        raise OSError(_reason(error)) from error


def _reason(error: BaseException) -> str:
    status = getattr(error, "status", None)
    return f"the server answered {status}" if status else str(error) or type(error).__name__
