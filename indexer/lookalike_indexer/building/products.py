"""Renumbers a product's photos when a catalogue reorders them, so that each record keeps its picture."""

from itertools import count, islice

from lookalike_indexer.building.destination import Destination
from lookalike_indexer.metadata_files.catalog import Catalog, Entry
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.writing.changes import Change

_PRODUCTS_AT_ONCE = 1_000


def renumber_photos(destination: Destination, catalog: Catalog) -> None:
    products = catalog.products()
    while batch := list(islice(products, _PRODUCTS_AT_ONCE)):
        with destination.store.read() as reader:
            due = [product for product in batch if _renumbering(reader, catalog, *product)]
        if due:
            destination.commit(lambda reader: [_renumbering(reader, catalog, *one) for one in due])  # noqa: B023


def _renumbering(reader: Reader, catalog: Catalog, product: str, entries: list[Entry]) -> list[Change]:
    """A photo that the row still names takes the id of its place. The others take the ids that are left."""
    further = reader.rows_of_product(product).tolist() if reader.has_products else []
    if len(entries) == 1 and not further:
        return []
    main = reader.find(product)
    records = [record for _, record in reader.records_of(further if main is None else [main, *further])]
    places = {entry.id or "": entry for entry in entries}
    free = [one for one in records if not (one.id in places and catalog.names(places[one.id], one))]
    for id in {one.id for one in records} - {one.id for one in free}:
        del places[id]
    new_ids = {}
    for record in free:
        naming = (id for id, entry in places.items() if record.path and catalog.names(entry, record))
        if id := next(naming, ""):
            new_ids[record.id] = id
            del places[id]
    if not new_ids:
        return []
    # Those that the row has dropped stay in the product, at its end, until ``only_listed`` removes them.
    spare = (id for number in count(len(entries) + 1) if reader.find(id := f"{product}#{number}") is None)
    for record in free:
        if record.id not in new_ids and record.id in new_ids.values():
            new_ids[record.id] = next(spare)
    return [
        Change(
            old,
            new_id=new,
            product="" if new == product else product,
            inherits=product if new == product else None,
        )
        for old, new in new_ids.items()
    ]
