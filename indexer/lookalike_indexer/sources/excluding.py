"""The patterns of ``--exclude``."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable


class Exclusions:
    """Shell patterns for the files and folders to leave out below one root, in any letter case.

    A pattern fits a name or any end of a path. With a leading ``/`` it starts at the root, and with a
    trailing one it fits only folders. A path that leads below the root, as a shell completes it, works too.
    """

    def __init__(self, patterns: Iterable[str], root: bytes) -> None:
        self._root = root.rstrip(b"/")
        inside = os.fsdecode(self._root) + "/"
        globs = []
        for pattern in filter(None, patterns):
            globs.append(pattern if pattern.startswith(("/", "*")) else "*/" + pattern.removeprefix("./"))
            whole = pattern if "://" in pattern else os.path.abspath(pattern)
            if "/" in pattern and whole.startswith(inside):
                globs.append(whole[len(inside) - 1 :])
        self._match = re.compile("|".join(fnmatch.translate(_plain(glob)) for glob in globs) or "(?!)").match

    def cover(self, path: bytes, *, is_folder: bool) -> bool:
        below = _plain(os.fsdecode(path.removeprefix(self._root)))
        return bool(self._match(below) or (is_folder and self._match(below + "/")))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()
