"""The names of tables, and the keys and terms in them.

A row is a 4-byte big-endian number. It is never reused, and its vectors never change: a changed picture or
vector gets a new row. Hashes are 128-bit XXH3, which guards against accidents, not against forged collisions.

=========== ======================= ========================================================================
Table       Key                     Value
=========== ======================= ========================================================================
``meta``    format, next_row        Decimal text
``meta``    schema, next_schema     JSON: the ``Settings``, and those that a rebuild is filling
``meta``    indexes                 JSON: the FAISS files and their checksums
``meta``    identity                16 random bytes that snapshots keep. A publisher tells indexes apart so
``meta``    stamp, and a block      8 random bytes, renewed by each commit that changes the block's rows
``meta``    edits                   Decimal text: it grows with each commit that changes or deletes records
``meta``    edited, and a number    The rows of one of the latest such commits, as little-endian uint32
``meta``    no_faiss                Not empty if the index keeps no FAISS files
``meta``    snapshots               MessagePack: the scratch folders of snapshots that have begun
``meta``    map NAME.0, map NAME.1  MessagePack: the ``LearnedMap`` that makes a tuned column
``meta``    training set            MessagePack: the rows and labels that it was learned from
``meta``    replaced tunings        MessagePack: the same for earlier tunings, which an undo learns again
``records`` A row                   MessagePack: the fields of ``Record`` as an array. New ones go last
``by_id``   The hash of an id       Its row
``files``   The hash of a path      A ``FILE_ENTRY`` for each of the file's records
``terms``   A term, and 256 rows    Those of the rows that have the term, as little-endian uint32
``cache``   Any                     Results that can be computed again, such as verdicts on copies
``NAME.0``  A row                   A column's value. A rebuild fills ``NAME.1`` and switches, or the reverse
=========== ======================= ========================================================================

A term is a field with a value or with its type, a keyword, a content hash, a signature, a relationship, a
product, a linked folder, or the row that a record was added in. All can be derived from the records and
columns.
"""

import struct

import xxhash

from lookalike_indexer.filters import keywords
from lookalike_indexer.records import Record, metadata
from lookalike_indexer.schema.columns import RECIPES
from lookalike_indexer.schema.settings import Column, Settings

FORMAT_VERSION = 3
DATABASE = "records.lmdb"
TABLES = ("meta", "records", "by_id", "files", "terms", "cache")
"""Every index has these. Each column adds tables of its own."""

BLOCK_ROWS = 1_024
"""The rows in a block. Each block has a random stamp, which a commit to any of its rows renews."""

KEPT_EDITS, MOST_EDITED_ROWS = 256, 4_096
"""``meta`` lists the rows that each of so many commits changed or deleted, for caches to follow them."""

EVERY_ROW = b"\0all"
PRODUCTS = b"\0product"
"""Starts the terms that list each product's further photos."""
FIRST_ROWS = b"\0first"
"""Starts the terms that lead from the row in which a record was added to the row that it has now."""
LINKED_FOLDERS = b"\0link"
"""Starts the terms that list the records of each folder that was reached through a symbolic link."""
FILE_ENTRY = struct.Struct(">IQq")
"""A row, and the size and modification time that its file had."""

path_key = xxhash.xxh3_128_digest  # Ids and paths can be longer than LMDB's keys.


def id_key(id: str) -> bytes:
    return path_key(id.encode(errors="surrogatepass"))


def stamp_key(block: int) -> bytes:
    return b"stamp" + block.to_bytes(4)


def edit_key(edit: int) -> bytes:
    return b"edited %d" % (edit % KEPT_EDITS)


def table_of(name: str, column: Column) -> str:
    return f"{name}.{column.slot}"


def map_key(name: str, column: Column) -> bytes:
    """The key in ``meta`` of the ``LearnedMap`` that makes a derived column."""
    return b"map " + table_of(name, column).encode()


def table_prefix(table: str) -> bytes:
    """What the terms of the values in a column's table start with."""
    return b"\0%s\0" % table.encode()


def term_prefix(name: str, column: Column) -> bytes:
    return table_prefix(table_of(name, column))


def text_prefixes(settings: Settings) -> dict[bytes, str]:
    """The columns that hold text, by the prefix of their keywords' terms."""
    held = (name for name in settings.columns if name not in settings.specs and name in _TEXT_COLUMNS)
    return {term_prefix(name, settings.columns[name]): name for name in held}


TABLES_WITH_TERMS = {
    f"{name}.{slot}": recipe.terms for name, recipe in RECIPES.items() if recipe.terms for slot in (0, 1)
}
"""In an older index, a user's own feature may have one of these names. Its vectors have no terms."""
_TEXT_COLUMNS = {name for name, recipe in RECIPES.items() if recipe.texts}


def terms_of(record: Record) -> list[bytes]:
    """The terms under which a record is found, apart from those of its columns."""
    terms = [EVERY_ROW, *keywords.terms(record), *field_terms(record)]
    if record.content_hash:
        terms.append(content_term(record.content_hash))
    if record.product:
        terms.append(product_term(record.product))
    if record.first_row is not None:
        terms.append(FIRST_ROWS + record.first_row.to_bytes(4))
    if record.link_target:
        terms.append(LINKED_FOLDERS + path_key(record.source_path.rpartition(b"/")[0] + record.link_target))
    return terms


def field_terms(record: Record) -> set[bytes]:
    """The terms of a record's metadata. Without a picture, no field is filled in."""
    return metadata.terms(record.metadata if record.content_hash else record.given)


def product_term(product: str) -> bytes:
    return PRODUCTS + id_key(product)


def content_term(content_hash: bytes) -> bytes:
    return b"\0hash" + content_hash
