"""The files of the vector indexes, as LMDB names them, and their checksums."""

import mmap
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from lookalike_indexer.schema.settings import Column


class Needs(msgspec.Struct, frozen=True):
    """What a search of one index for the ten nearest to one example takes, as a merge measured it."""

    probes: float
    """How many lists to scan."""
    candidates: float
    """How many rows to measure exactly."""
    pool: float
    """How many vectors to take from the lists, of which the candidates are the best."""


class IndexFile(msgspec.Struct, frozen=True, kw_only=True, cache_hash=True):
    """One ranking's vector index on disk."""

    name: str
    checksum: str
    refined: bool
    """Whether it has 8-bit vectors beside its lists."""
    shares: tuple[tuple[str, float], ...]
    """Its features, each with its share of the distance when the index was trained."""
    columns: tuple[Column, ...]
    """Those features' columns then."""
    size: int
    """How many rows it holds, including any that were deleted since."""
    trained_size: int
    lists: int
    dimensions: int
    """Of its projection."""
    retrain_at_row: int
    """By this row number, as many rows have been written as the collection had at training."""
    needs: Needs
    recall: float = 1.0
    """Of the ten nearest, as measured by the merge that wrote it."""
    trained_widened: float = 0.0
    """The share of sample searches that had to widen when it was newly trained."""
    parts: float = 1.0
    """How many vectors it holds for a row, on average."""
    centres: int = 0
    """``Ranking.centres`` when it was trained."""

    def damage(self, folder: Path) -> str | None:
        """What is wrong with its files, if anything."""
        try:
            whole = file_paths(folder, self.name).checksum(self.refined) == self.checksum
        except (OSError, ValueError):
            return f"the search index {self.name} is missing or empty"
        return None if whole else f"the search index {self.name} fails its checksum"


class Indexes(msgspec.Struct, frozen=True):
    """The vector indexes that the last merge left."""

    files: dict[str, IndexFile]
    """By ``Ranking.key``."""
    next_row: int
    """They cover the rows below this."""

    def damage(self, folder: Path) -> str | None:
        return next(filter(None, (file.damage(folder) for file in self.files.values())), None)


class FilePaths(NamedTuple):
    lists: Path
    """The codes in the inverted lists."""
    arrays: Path
    """The projection, the lists' centres and the row numbers."""
    refinement: Path
    """The 8-bit vectors, if the index is refined."""

    def checksum(self, refined: bool) -> str:
        digest = xxhash.xxh3_64()
        for path in self if refined else self[:2]:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                digest.update(mapped)
        return digest.hexdigest()


def file_paths(folder: Path, name: str) -> FilePaths:
    return FilePaths(*(folder / "faiss" / f"{name}.{suffix}" for suffix in ("codes", "npz", "npy")))
