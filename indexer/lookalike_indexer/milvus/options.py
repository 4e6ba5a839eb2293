"""What an operator chooses about a publication's collections, and the parameters of each index type."""

import math
from dataclasses import dataclass
from typing import Any

from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between

_LISTS = 1_024
"""Of an IVF index, in each of Milvus's segments."""
_PROBES, _BEAM = 96, 128

INDEX_TYPES: dict[str, dict[str, Any]] = {
    "IVF_SQ8": {"nlist": _LISTS},
    "IVF_FLAT": {"nlist": _LISTS},
    "HNSW": {"M": 16, "efConstruction": 200},
    "HNSW_SQ": {"M": 16, "efConstruction": 200, "sq_type": "SQ8"},
    "DISKANN": {},
    "AUTOINDEX": {},
}
"""The build parameters of each."""
THOROUGH = 16
"""The effort at which a search probes every list."""


@dataclass(frozen=True)
class ClusterOptions:
    """None keeps what Milvus has. ``lookalike.Database.publish`` documents each."""

    index_type: str | None = None
    mmap: bool | None = None
    replicas: int | None = None

    def __post_init__(self) -> None:
        if self.index_type is not None and self.index_type not in INDEX_TYPES:
            raise InvalidInputError(
                f"there is no index type {self.index_type!r}: choose from {', '.join(INDEX_TYPES)}"
            )
        if self.replicas is not None:
            require_between("the number of replicas", self.replicas, 1, 1_000)


def search_parameters(candidates: int, effort: float) -> dict[str, int]:
    """Those of all index types. Each reads only its own, so an operator may change the type at any time."""
    beam = max(candidates, math.ceil(_BEAM * effort))  # Milvus refuses fewer than the candidates.
    return {
        "nprobe": min(math.ceil(_PROBES * effort), _LISTS),
        "ef": beam,
        "search_list": beam,
        "level": min(max(round(5 + math.log2(effort)), 1), 10),  # For Zilliz Cloud's AUTOINDEX.
    }
