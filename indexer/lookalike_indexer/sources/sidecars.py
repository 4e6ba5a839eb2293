"""The names of the files beside a picture that hold its fields: XMP, and Google Takeout's JSON."""

import os
import re
from collections.abc import Iterable, Iterator

from lookalike_indexer.sources.system_folders import is_hidden

_TAKEOUT_CHARACTERS = 46
"""Takeout cuts a sidecar's name here, and then adds any number and ``.json``."""
_EDITED = "edited|bearbeitet|modifi(?:é|e\u0301)|editado|modificato|bewerkt|edytowane|編集済み"
_TAKEOUT_NAME = re.compile(rf"(.*?)(?:-(?:{_EDITED}))?(\(\d+\))?(\.[^.]*)", re.DOTALL | re.IGNORECASE)


def is_sidecar(name: bytes) -> bool:
    """Whether a name or a path has the extension of one."""
    return name[-5:].lower().endswith((b".xmp", b".json"))


def names_for(name: bytes) -> tuple[Iterator[bytes], Iterator[bytes]]:
    """What a picture's Takeout sidecar and its XMP one may be called, each with the best name first."""
    return _takeout_names(os.fsdecode(name)), (one + b".xmp" for one in (name, os.path.splitext(name)[0]))


def _takeout_names(name: str) -> Iterator[bytes]:
    """``a(1).jpg`` has ``a.jpg(1).json``, and ``a-edited.jpg`` shares that of its original."""
    originals = {(name, ""): None}
    if parts := _TAKEOUT_NAME.fullmatch(name):
        originals[parts[1] + parts[3], parts[2] or ""] = None
    for original, number in originals:
        whole = original + ".supplemental-metadata", original
        for start in dict.fromkeys((*whole, *(one[:_TAKEOUT_CHARACTERS] for one in whole))):
            yield os.fsencode(f"{start}{number}.json")


class Sidecars:
    """Those of one folder. Letter case does not count in their names."""

    def __init__(self, paths: Iterable[bytes]) -> None:
        named = ((path.rpartition(b"/")[2].lower(), path) for path in paths if is_sidecar(path))
        self.paths = {name: path for name, path in named if not is_hidden(name)}
        self.unused = set(self.paths.values())

    def of(self, name: bytes) -> tuple[bytes, ...]:
        """The sidecars of a picture's name in lower case. The fields of a later one win."""
        if not self.paths:
            return ()
        best = (next(filter(None, map(self.paths.get, names)), None) for names in names_for(name))
        found = tuple(filter(None, best))
        self.unused.difference_update(found)
        return found
