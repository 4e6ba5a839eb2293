"""The names of the files beside a picture that hold its fields: XMP, and Google Takeout's JSON."""

import os
import re
from collections.abc import Iterable, Iterator

from lookalike_indexer.sources.system_folders import is_hidden

_TAKEOUT_CHARACTERS = 46
"""Takeout cuts a sidecar's name here, and then adds any number and ``.json``."""
_EDITED = (
    *("edited", "bearbeitet", "bewerkt", "editado", "ha editado", "editat", "edytowane", "modificato"),
    *("modifié", "modifie\u0301", "muokattu", "redigerad", "編集済み"),
)
"""What Takeout puts after a dash in the name of an edited copy, by the account's language."""
_NUMBER = re.compile(r"\(\d+\)$")


def is_sidecar(name: bytes) -> bool:
    """Whether a name or a path has the extension of one."""
    return name[-5:].lower().endswith((b".xmp", b".json"))


def names_for(name: bytes) -> tuple[Iterator[bytes], Iterator[bytes]]:
    """What a picture's Takeout sidecar and its XMP one may be called, each with the best name first."""
    return _takeout_names(os.fsdecode(name)), (one + b".xmp" for one in (name, os.path.splitext(name)[0]))


def title_start(picture: bytes, sidecar: bytes) -> str:
    """What the title in a Takeout sidecar must start with, since a cut name may fit several pictures."""
    stem = _original(os.fsdecode(os.path.basename(picture)))[0]
    return "" if os.fsdecode(os.path.basename(sidecar)).lower().startswith(stem.lower()) else stem


def _takeout_names(name: str) -> Iterator[bytes]:
    """``a(1).jpg`` has ``a.jpg(1).json``, and ``a-edited.jpg`` shares that of its original."""
    stem, number, extension = _original(name)
    for original, suffix in dict.fromkeys([(name, ""), (stem + extension, number)]):
        whole = original + ".supplemental-metadata", original
        loses_number = number != suffix and name.rindex(number) >= _TAKEOUT_CHARACTERS
        cut = () if loses_number else (one[:_TAKEOUT_CHARACTERS] for one in whole)
        for start in dict.fromkeys((*whole, *cut)):
            yield os.fsencode(f"{start}{suffix}.json")


def _original(name: str) -> tuple[str, str, str]:
    """``a``, ``(1)`` and ``.jpg`` for ``a-edited(1).jpg``."""
    numbered, extension = os.path.splitext(name)
    stem = _NUMBER.sub("", numbered)
    start, dash, end = stem.rpartition("-")
    was_cut = len(stem) == _TAKEOUT_CHARACTERS + 1  # A picture's name keeps one character more.
    is_edited = any(one.startswith(end) for one in _EDITED) if was_cut else end.lower() in _EDITED
    return start if dash and is_edited else stem, numbered[len(stem) :], extension


class Sidecars:
    """The sidecars in one folder. Letter case does not count in their names."""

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
