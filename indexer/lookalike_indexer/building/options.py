"""The arguments of a build."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.cluster import ClusterWorkers
from lookalike_indexer.building.devices import Device, large_networks, networks_for_gpu, require_gpu
from lookalike_indexer.building.labels import IdFrom
from lookalike_indexer.building.summary import Unreachable
from lookalike_indexer.building.workers import LocalWorkers, Workers
from lookalike_indexer.describing import Describer
from lookalike_indexer.metadata_files.catalog import Catalog
from lookalike_indexer.records import path_text
from lookalike_indexer.sources import files
from lookalike_indexer.sources.scope import Scope
from lookalike_indexer.sources.walking import File, walk
from lookalike_vision.network import has_gpu


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """How files are indexed. docs/indexing.md explains each choice."""

    id_from: IdFrom | None = None
    """By default a new file goes by its absolute path, and a known one keeps its id."""
    catalog: Catalog | None = None
    only_listed: bool = False
    """Index only the files that the catalogue lists, and remove the other records below the named paths."""
    exclude: Sequence[str] = ()
    """Shell patterns for the files and folders to leave out."""
    gps: bool | None = None
    """Whether to store the positions that files hold. By default, only of records that have asked before."""
    prune: bool = False
    """Remove the records of files that are gone from the named paths."""
    confirm: Callable[[int, int], bool] = lambda gone, total: False
    """Asked before removing more than half of the records below the named paths."""
    confirm_unreachable: Callable[[list[Unreachable]], bool] = lambda folders: False
    """Asked before pruning below empty folders and dangling links, which may be drives that are offline."""
    workers: int | None = None
    """Local processes. By default one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers take the place of local ones."""
    device: Device | None = None
    """Where the large networks run. By default on this machine's GPU, if any, but on a cluster's CPUs."""
    scope: Scope | None = None
    """Look only at this part of the named paths, as a watch does. Records elsewhere are left alone."""
    devices: Collection[int] = ()
    """With a scope, the devices in the records whose files were found elsewhere: see ``Presence``."""
    moved: Callable[[bytes, bytes], object] = lambda former, path: None
    """Is told of each file whose records follow it to a new path."""
    progress: Callable[[int], object] = lambda files_done: None

    def __post_init__(self) -> None:
        if self.id_from not in (None, *get_args(IdFrom)):
            raise InvalidInputError(f"id_from is {self.id_from!r}, but must be path, relative or stem")
        if self.device not in (None, *get_args(Device)):
            raise InvalidInputError(f"device is {self.device!r}, but must be cpu or cuda")
        if self.device == "cuda" and not self.scheduler:
            require_gpu()
        if isinstance(self.exclude, str):
            raise InvalidInputError(f"exclude takes a list of patterns, such as [{self.exclude!r}]")
        if self.only_listed and not self.catalog:
            raise InvalidInputError("--only-listed needs a metadata file: add --metadata")
        if self.only_listed and self.catalog and self.catalog.is_empty:
            raise InvalidInputError(f"{self.catalog.path} lists no pictures, so nothing is removed")

    def on_gpu(self, describer: Describer) -> tuple[str, ...]:
        """The networks that run on a GPU."""
        if not large_networks(describer) or self.device == "cpu":
            return ()
        return networks_for_gpu(describer) if self.device or (not self.scheduler and has_gpu()) else ()

    def start_workers(self, describer: Describer, known_index: Path | None) -> Workers:
        if self.scheduler:
            return ClusterWorkers(describer, self.scheduler, self.on_gpu(describer))
        return LocalWorkers(describer, self.workers, known_index, self.on_gpu(describer))


def checked_roots(paths: Sequence[str | os.PathLike[str]], *, prune: bool) -> list[bytes]:
    """The paths as records hold them. Where only some are missing, the build lists those as failed.

    Raises:
        InvalidInputError: One is empty, none of them exists, or one that is to be pruned shows no picture.
    """
    if "" in paths:  # Such as a script's unset variable, which must not stand for the current folder.
        raise InvalidInputError("a path is empty: write . for the current folder")
    roots = [files.absolute(path) for path in paths]
    if roots and all(map(files.is_gone, roots)):
        raise InvalidInputError(f"there is no file or folder {path_text(roots[0])}")
    for root in roots if prune else ():
        cause = "is it mounted?"
        for found in walk([root]):
            if isinstance(found, File):
                break
            cause = f"is it mounted? ({found.reason})"
        else:
            raise InvalidInputError(f"{path_text(root)} holds no pictures, so nothing is pruned: {cause}")
    return roots
