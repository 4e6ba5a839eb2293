import os
from datetime import UTC, datetime

import pytest

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.metadata_files.catalog import Catalog
from lookalike_indexer.sources.walking import File
from lookalike_vision.errors import InvalidInputError

CLEAN = """path,id,brand,price,sold,tags,sku
sub/é.jpg,p1,Müller,1234.5,2024-06-30,"a,b",007
b.jpg,p2,,3,2024-01-02,,12
"""
EXPECTED = [
    (
        "p1",
        {
            "brand": "Müller",
            "price": 1234.5,
            "sold": datetime(2024, 6, 30, tzinfo=UTC),
            "tags": ["a", "b"],
            "sku": "007",
        },
    ),
    ("p2", {"price": 3, "sold": datetime(2024, 1, 2, tzinfo=UTC), "sku": "12"}),
]
SEMICOLONS = (
    "Stock list;;\n\nFile;ID;Brand;Price;Sold;Tags;SKU;\n"
    "sub\\é.jpg;p1; Müller ;1.234,50 €;30.06.2024;a|b;007;\n;;;;;;;\n./b.jpg;p2;;3;02.01.2024;;12;\n"
)
JSON_LINES = (
    '{"path": "sub/é.jpg", "id": "p1", "brand": "Müller", "price": 1234.5, "sold": "2024-06-30", '
    '"tags": ["a", "b"], "sku": "007"}\n\n{"Path": "b.jpg", "id": "p2", "brand": null, "price": 3, '
    '"sold": "2024-01-02", "sku": "12"}'
)


def read(tmp_path, data):
    (tmp_path / "table").write_bytes(data.encode() if isinstance(data, str) else data)
    return Catalog(tmp_path / "table")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("2024-06-30", "6/30/2024").replace("2024-01-02", "1/2/24"),
        CLEAN.replace("2024-06-30", "30 Jun 2024").replace("1234.5", '"$1,234.50"'),
        SEMICOLONS.encode("cp1252"),
        SEMICOLONS.replace(";", "\t"),
        "[Export]\n" + CLEAN,
        CLEAN.replace("sold", "sold:date").replace("2024-06-30", "45473"),
        JSON_LINES,
        JSON_LINES.replace("1234.5", '"1234.50"'),
        JSON_LINES.replace("1234.5", '"1234.50"').replace(": 3,", ': "3",'),
    ],
    ids=range(13),
)
def test_every_spelling_reads_the_same(tmp_path, data):
    catalog = read(tmp_path, data)
    entries = [
        catalog.entry(File(os.fsencode(f"/photos/{name}"), 0, 0, b"/photos"), "")
        for name in ("sub/é.jpg", "b.jpg")
    ]
    assert [(entry.id, entry.metadata) for entry in entries] == EXPECTED
    assert catalog.unused() == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("path,day\na.jpg,01/02/2024\n", "line 2: '01/02/2024' in 'day' could be"),
        ("path;price\na.jpg;1.234\n", "could be 1.234 or 1234"),
        ("name,price\na.jpg,1\n", "no line names a column 'path'"),
        ("path,price\na.jpg,1\na.jpg,2\n", "lines 2 and 3 differ"),
        ("path,price\na.jpg,1,5\n", "line 2 has a cell under no heading"),
        ("path,price:number\na.jpg,cheap\n", "line 2: 'cheap' in 'price' is not a number"),
        ('{"path": "a.jpg"}\n{"path"', "line 2 is not one whole JSON object"),
        ('# Stock\n{"path": "a.jpg"}', "line 1 is not one whole JSON object"),
        ('{"path": "a.jpg", "size": {"x": 1}}', "line 1: 'size'"),
        (b"PK\x03\x04\0\0\x81", "not text"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(InvalidInputError, match=message):
        read(tmp_path, data)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (
            "path,taken,stock\na.jpg,45473.5,45473",
            {"taken": datetime(2024, 6, 30, 12, tzinfo=UTC), "stock": 45473},
        ),
        ("path,brand\na.jpg,acme\xa0corp", {"brand": "acme corp"}),
        ('{"path": "a.jpg", "sku": "1042", "version:text": "1.10"}', {"sku": "1042", "version": "1.10"}),
    ],
)
def test_headings_and_quotes_settle_a_value(tmp_path, data, expected):
    assert read(tmp_path, data).entry(File(b"/photos/a.jpg", 0, 0, b"/photos"), "").metadata == expected


def test_a_row_replaces_and_empties_fields_in_any_case(tmp_path):
    entry = read(tmp_path, "path,Brand,Price\na.jpg,new,").entry(File(b"/photos/a.jpg", 0, 0, b"/photos"), "")
    assert entry.over({"Brand": "old", "Price": 3, "Size": "XL"}) == {"brand": "new", "Size": "XL"}


def test_odd_cells_and_rows_spoil_nothing(tmp_path):
    catalog = read(
        tmp_path, "file,price\n,EUR\na.jpg,\uff11\uff12\nb.jpg,on request\nc.jpg,n/a\nd.jpg,3\nTotal,15\n"
    )
    entries = [catalog.entry(File(b"/photos/%c.jpg" % name, 0, 0, b"/photos"), "") for name in b"abcd"]
    assert [entry.metadata.get("price") for entry in entries] == [12, "on request", None, 3]
    assert catalog.unused() == [2, 7]


def test_a_build_relabels_without_reading_and_remembers(collection, photos, tmp_path):
    collection.update_metadata("coffee", {"own": "kept", "price": 1})
    catalog = read(tmp_path, "file,id,price,brand\ncoffee.jpg,cup,,acme\nabsent.jpg,x,1,\n")
    summary = collection.index(photos, options=BuildOptions(catalog=catalog))
    assert (summary.updated, summary.unchanged, catalog.unused()) == (1, 5, [3])
    assert collection.index(photos).unchanged == 6
    assert collection.get("cup").given == {"own": "kept", "brand": "acme"}


def test_a_bare_name_that_fits_two_files_is_reported(tmp_path):
    catalog = read(tmp_path, "file,price\na.jpg,1\n")
    assert catalog.entry(File(b"/photos/x/a.jpg", 0, 0, b"/photos"), "").metadata == {"price": 1}
    with pytest.raises(InvalidInputError, match="add the folder"):
        catalog.entry(File(b"/photos/y/a.jpg", 0, 0, b"/photos"), "")
