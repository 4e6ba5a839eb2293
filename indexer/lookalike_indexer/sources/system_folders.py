"""Recognises the folders that hold no pictures of a library: bins, snapshots and applications' caches."""

import re

_LIBRARY = rb"[^/]+\.(?:photos?library|migratedphotolibrary|aplibrary|lrlibrary|cocatalog)"
"""The bundles in which Photos, iPhoto, Aperture, Lightroom and Capture One manage pictures themselves."""
_SYSTEM_FOLDERS = (
    # QNAP, Synology and NetApp
    rb"@recycle|@recently-snapshot|\.?@__thumb|@transcode",
    rb"#recycle|#snapshot|@sharesnap|@eadir|@tmp|~snapshot",
    # Windows
    rb"\$recycle\.bin|recycler/s-1-[\d-]+|system volume information|filehistory",
    rb"inetcache|temporary internet files|appdata/local/packages/[^/]+/(?:localcache|tempstate)",
    # macOS
    rb"\.trash(?:es)?|network trash folder|__macosx|backups\.backupdb|library/caches|ipod photo cache",
    # Linux
    rb"\.trash-\d+|\.local/share/trash|\.thumbnails|\.cache/thumbnails|lost\+found",
    rb"\.snapshots?|\.zfs/snapshot|timeshift/snapshots",
    # The previews of Lightroom Classic and Capture One, and all of a managed library but its originals
    rb"[^/]+\.(?:lrdata|lrcat-data)|captureone/cache",
    rb"(?![^/]+\.lrlibrary)" + _LIBRARY + rb"/(?!(?:originals|masters)/)[^/]+",
    rb"[^/]+\.lrlibrary/[^/]+/(?!originals/)[^/]+",
)
_ANY = rb"(?i)/(?:" + b"|".join(_SYSTEM_FOLDERS) + rb")/"
_in_path, _at_end = re.compile(_ANY).search, re.compile(_ANY + rb"\Z").search
_library_in_path = re.compile(rb"(?i)/" + _LIBRARY + rb"/").search


def is_hidden(name: bytes) -> bool:
    return name.startswith(b".")


def is_system_folder(path: bytes) -> bool:
    """Whether this very folder is one, whatever lies above it."""
    return _at_end(path + b"/") is not None


def in_system_folder(path: bytes, below: bytes = b"") -> bool:
    """Whether a file lies in one, at any depth.

    Args:
        path: The file.
        below: A folder that holds the file. It and the folders above it don't count.
    """
    if not _in_path(path):
        return False
    ends = (slash.start() for slash in re.finditer(b"/", path))
    return any(is_system_folder(path[:end]) for end in ends if end > len(below))


def in_managed_library(path: bytes) -> bool:
    """Whether a file belongs to an application's library, which removing the file would damage."""
    return _library_in_path(path) is not None
