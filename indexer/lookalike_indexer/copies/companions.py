"""Finds the files that belong to a picture by their name: sidecars, a Live Photo's video, a RAW."""

import os
from functools import cache
from itertools import chain

from lookalike_indexer.sources import remote
from lookalike_indexer.sources.sidecars import names_for
from lookalike_vision.decoding import EXTENSIONS, RAW_EXTENSIONS

_DEVELOPED = EXTENSIONS - RAW_EXTENSIONS


class Companions:
    """Finds companion files, and lists each folder only once."""

    def __init__(self) -> None:
        self._names_in = cache(_names_by_start)

    def of(self, path: bytes) -> list[bytes]:
        """The paths beside ``img.jpg`` such as ``img.mov`` and ``img.jpg.xmp``, in any letter case.

        Other pictures count only if one of the two is a RAW. A sidecar whose name Takeout has cut or numbered
        counts too.

        Raises:
            OSError: The folder can't be listed.
        """
        if remote.is_http(path):  # A web server need not list its folders, and nobody deletes through it.
            return []
        folder, name = os.path.split(path)
        stem = os.path.splitext(name)[0].lower() + b"."
        sidecars, names = {*chain(*names_for(name.lower()))}, self._names_in(folder)
        return [
            os.path.join(folder, other)
            for start in sorted({*map(_start, (name, *sidecars))})
            for other in names.get(start, ())
            if other != name
            and (other.lower().startswith(stem) or other.lower() in sidecars)
            and not {*map(ending, (name, other))} <= _DEVELOPED
        ]


def ending(path: bytes) -> str:
    """The extension in lower case, with its dot."""
    return os.path.splitext(path)[1].decode(errors="replace").lower()


def _names_by_start(folder: bytes) -> dict[bytes, list[bytes]]:
    if remote.is_url(folder):
        names = [os.path.basename(entry.url) for entry in remote.listing(folder) if not entry.is_folder]
    else:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if not entry.is_dir()]
    by_start: dict[bytes, list[bytes]] = {}
    for name in names:
        by_start.setdefault(_start(name), []).append(name)
    return by_start


def _start(name: bytes) -> bytes:
    return name.partition(b".")[0].lower()
