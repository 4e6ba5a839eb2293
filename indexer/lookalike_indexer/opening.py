"""From an index's folder or address to its back end."""

from pathlib import Path

from lookalike_indexer.backend import Backend
from lookalike_indexer.collection import Collection
from lookalike_indexer.milvus.address import Address, is_address


def open_backend(place: str, models: Path | None = None) -> Backend:
    """A folder holds its own models. ``models`` is where those of a published index are looked for first.

    Raises:
        NotFoundError: There is no index there.
        UnavailableError: Milvus can't be reached, or its extra is not installed.
    """
    if not is_address(place):
        return Collection(place)
    address = Address.parse(place)
    from lookalike_indexer.milvus.published import Published

    return Published(address, models)
