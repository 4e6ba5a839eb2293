"""Damage that no public call can do, written straight into an index's tables."""

import pytest

from lookalike_indexer.storage import layout


def erase(table, key_of):
    return lambda writer, row: writer._transaction.delete(key_of(writer, row), db=writer.tables[table])


def erase_column(name):
    def damage(writer, row):
        table = layout.table_of(name, writer.settings.columns[name])
        writer._transaction.delete(row.to_bytes(4), db=writer.tables[table])

    return damage


DAMAGE = {
    "row 0 is damaged": lambda writer, row: writer._put("records", bytes(4), b"\xc1"),
    "'coffee': its id leads elsewhere": erase("by_id", lambda writer, row: layout.id_key("coffee")),
    "there are 6 records, but 7 entries in ids": lambda writer, row: writer._put("by_id", b"stray", bytes(4)),
    "'coffee': its path leads elsewhere": erase(
        "files", lambda writer, row: layout.path_key(writer.record(row).path)
    ),
    "'coffee': it has no signature": erase_column("signature"),
    "6 records have color, but there are 7 entries": lambda writer, row: writer.put_value(
        "color", writer.settings.columns["color"], 99, writer.code("color", row)
    ),
    "the metadata index does not match": lambda writer, row: writer._post(row, [b"stray"], present=True),
}


@pytest.mark.parametrize("problem", DAMAGE)
def test_each_kind_of_damage_is_named(collection, problem):
    assert collection.verify() == []
    with collection.store.write() as writer:
        DAMAGE[problem](writer, writer.row_of("coffee"))
    assert any(found.startswith(problem) for found in collection.verify()), collection.verify()
