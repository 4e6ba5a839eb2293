"""The FAISS files that LMDB names, and their checksums."""

import mmap
from pathlib import Path

import msgspec
import xxhash

from lookalike_indexer.schema.settings import Column


class IndexFile(msgspec.Struct, frozen=True):
    name: str
    checksum: str

    def damage(self, folder: Path) -> str | None:
        """FAISS itself loads a flipped bit without a word."""
        try:
            whole = checksum(*file_paths(folder, self.name)) == self.checksum
        except (OSError, ValueError):
            return f"the search index {self.name} is missing or empty"
        return None if whole else f"the search index {self.name} fails its checksum"


class Indexes(msgspec.Struct, frozen=True):
    """The FAISS files of one merge."""

    files: dict[str, IndexFile]
    """By the name of their ranking."""
    columns: dict[str, Column]
    """What they were made from."""
    next_row: int
    """They cover the rows below this."""
    size: int
    """How many of those existed then."""
    trained_size: int
    trained_next_row: int

    def damage(self, folder: Path) -> str | None:
        return next(filter(None, (file.damage(folder) for file in self.files.values())), None)


def file_paths(folder: Path, name: str) -> tuple[Path, Path]:
    """The index itself, and its projection and rows."""
    return folder / "faiss" / f"{name}.faiss", folder / "faiss" / f"{name}.npz"


def checksum(*paths: Path) -> str:
    digest = xxhash.xxh3_64()
    for path in paths:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            digest.update(mapped)
    return digest.hexdigest()
