import csv
import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files import tables
from lookalike_indexer.records import metadata

CLEAN = """path,id,brand,price,sold,tags,sku,new
sub/é.jpg,p1,Müller,1234.5,2024-06-30,"a,b",007,true
b.jpg,p2,,3,2024-01-02,,12,false
"""
EXPECTED = [
    {"path": "sub/é.jpg", "id": "p1", "brand": "Müller", "price": 1234.5, "tags": ["a", "b"], "sku": "007"}
    | {"sold": datetime(2024, 6, 30, tzinfo=UTC), "new": True},
    {"path": "b.jpg", "id": "p2", "price": 3, "sku": "12"}
    | {"sold": datetime(2024, 1, 2, tzinfo=UTC), "new": False},
]
SEMICOLONS = (
    "Stock list;;\n\nPath;ID;Brand;Price;Sold;Tags;SKU;New;\n"
    "sub/é.jpg;p1; Müller ;1.234,50 €;30.06.2024;a|b;007;TRUE;\n;;;;;;;\nb.jpg;p2;;3;02.01.2024;;12;FALSE;\n"
)
JSON_LINES = (
    '{"path": "sub/é.jpg", "id": "p1", "brand": "Müller", "price": 1234.5, "sold": "2024-06-30", '
    '"tags": ["a", "b"], "sku": "007", "new": true}\n\n{"Path": "b.jpg", "id": "p2", "brand": null, '
    '"price": 3, "sold": "2024-01-02", "sku": "12", "new": false}'
)


def read_table(data):
    return tables.read_table(tables.decode(data, None)[0])


def read(data):
    """The good rows in their stored types, and the reasons for the bad ones by line."""
    rows, bad = read_table(data.encode() if isinstance(data, str) else data)
    filled = ({name: value for name, value in row.items() if value is not None} for row in rows.values())
    return [metadata.checked(row) for row in filled], {line: row.reason for line, row in bad.items()}


def column(heading, *cells):
    rows, bad = read(f"path;{heading}\n" + "".join(f"a.jpg;{cell}\n" for cell in cells))
    assert bad == {}
    return [row.get(heading.partition(":")[0]) for row in rows]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("2024-06-30", "6/30/2024").replace("2024-01-02", "1/2/24"),
        CLEAN.replace("2024-06-30", "30th Jun 2024").replace("1234.5", '"$1,234.50"'),
        SEMICOLONS.encode("cp1252"),
        SEMICOLONS.replace(";", "\t"),
        "[Export]\n" + CLEAN,
        "Images\n" + CLEAN,
        '"Stock\n' + CLEAN,
        CLEAN.replace('"a,b"', ' "a,b" '),
        CLEAN.replace("sold", "sold:date").replace("2024-06-30", "45473"),
        CLEAN.replace("new", "new:boolean").replace("true", "Yes").replace("false", "0"),
        CLEAN.replace("2024-06-30", "45473"),
        JSON_LINES.replace('"2024-06-30"', "45473"),
        JSON_LINES.replace('"sold"', '"sold:date"')
        .replace('"2024-06-30"', "45473")
        .replace('"2024-01-02"', "45293"),
        JSON_LINES.replace('"sku"', '"sku:text"').replace('"12"', "12"),
        JSON_LINES.replace('"new"', '"new:boolean"').replace("false", "0"),
        JSON_LINES,
        f"[{JSON_LINES.replace('}', '},', 1)}]",
        JSON_LINES.replace("1234.5", '"1234.50"'),
        JSON_LINES.replace("1234.5", '"1234.50"').replace(": 3,", ': "03",'),
    ],
    ids=range(23),
)
def test_every_spelling_reads_the_same(data):
    assert read(data) == (EXPECTED, {})
    assert read(data)[0][1]["new"] is False


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("path,day\na.jpg,01/02/2024\n", "line 2: '01/02/2024' in 'day' could be"),
        ("id,day\na,13/02/2024\nb,14/02/2024\nc,02/15/2024\nd,01/02/2024\n", "line 5: '01/02/2024' in 'day'"),
        ("path;price\na.jpg;1.234\n", "could be 1.234 or 1234"),
        ("name,price\na.jpg,1\n", "no line names a column 'path'"),
        ('path,"title\na.jpg,1\n', "line 1: a quote is left open"),
        ('[{"path": "a.jpg"},\n{"path"', "not one whole JSON object"),
        (b"PK\x03\x04\0\0\x81", "not text"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(data, message):
    with pytest.raises(InvalidInputError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("line", "following", "reason"),
    [
        ('a.jpg,"Big TV,10,', "Lamp", "quote is left open"),
        ('a.jpg,"Big TV,10,', '55" screen', "quote is left open"),
        ('a.jpg,"Big TV,10,', 'Screen 55"', "quote is left open"),
        ('a.jpg,"Big TV,10,', '"Lamp"', "quote is left open"),
        ("a.jpg,TV,1,5,7", "Lamp", "under no heading"),
        ("a.jpg,TV,cheap,", "Lamp", "'cheap' in 'price' is not a number"),
        ("a.jpg,TV,1,25/12/65", "Lamp", "the year could be 1965 or 2065"),
        ("a.jpg,TV,1,2024-06-01 10:00 IST", "Lamp", "time zone IST"),
    ],
)
def test_a_bad_row_spoils_no_other(line, following, reason):
    rows, bad = read_table(
        f"file,title,price:number,at\n{line}\nb.jpg,{following},20,\nc.jpg,Desk,30,".encode()
    )
    assert {number: row["price"] for number, row in rows.items()} == {3: 20, 4: 30}
    assert list(bad) == [2]
    assert reason in bad[2].reason
    assert "a.jpg" in bad[2].cells


def test_a_file_cut_off_inside_a_quote_loses_only_that_row():
    rows, bad = read('file,title\na.jpg,Lamp\nb.jpg,"Big, re')
    assert (len(rows), list(bad)) == (1, [3])


def test_a_broken_json_line_spoils_no_other():
    rows, bad = read_table(b'{"path": "a.jpg", "sizes": [38, 40]}\n{"path": "b.jpg", "pri\n[1, 2]\n')
    assert rows == {1: {"path": "a.jpg", "sizes": [38, 40]}}
    assert (list(bad), bad[2].cells) == ([2, 3], ["path", "b.jpg"])


@given(
    st.lists(st.text('ab ,"\n', max_size=12).map(lambda text: text.replace(",", ", ").strip()), max_size=5)
)
def test_whatever_a_csv_writer_quotes_comes_back(titles):
    file = io.StringIO()
    csv.writer(file).writerows([("file", "title:text", "n"), *(("a.jpg", title, 1) for title in titles)])
    rows, bad = read(file.getvalue())
    assert ([row.get("title", "") for row in rows], bad) == (titles, {})


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("title", ['"Big" TV', '"Lamp"', "acme\xa0corp"], ['"Big" TV', "Lamp", "acme corp"]),
        ("price", ["05", "010", "150"], [5, 10, 150]),
        ("price", ["\uff11\uff12", "on request", "n/a", "3"], [12, "on request", None, 3]),
        ("price", ["(3.25)", "1,200.50-", "($4.00)", "(1984)"], [-3.25, -1200.5, -4, "(1984)"]),
        ("wert", ["05", "10", "150"], [5, 10, 150]),
        ("wert", ["005", "9,50", "150"], [5, 9.5, 150]),
        ("plant", ["01234", "12345", "54321"], ["01234", "12345", "54321"]),
        ("size code", ["05", "10", "15"], ["05", "10", "15"]),
        ("sku:number", ["007"], [7]),
        ("stock", ["45473", "+", "e+1", "2"], [45473, "+", "e+1", 2]),
        ("sales to date", ["45473"], [45473]),
        ("sales (to date)", ["45473"], [45473]),
        ("published", ["10000", "5", "3"], [10000, 5, 3]),
        ("part", ["1234-56-78", "45473"], ["1234-56-78", 45473]),
        ("preis", ["19999", "01.05.2024", "24999"], [19999, "01.05.2024", 24999]),
        ("new", ["True", "-", "FALSE"], [True, None, False]),
        ("firmware", ["1.10.12"], ["1.10.12"]),
        ("images", ["1"], ["1"]),
    ],
)
def test_a_column_gets_its_type(heading, cells, expected):
    assert column(heading, *cells) == expected


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("taken", "25/12/65", (1965, 12, 25)),
        ("date", "25.12.98", (1998, 12, 25)),
        ("sold", "25-Dec-98", (1998, 12, 25)),
        ("sold", "12/25/30", (2030, 12, 25)),
        ("sold", "01.02.2024", (2024, 2, 1)),
        ("sold", "1. 2. 2024", (2024, 2, 1)),
        ("sold", "2024. 2. 1.", (2024, 2, 1)),
        ("sold", "Sept. 3rd, 2024 9:30", (2024, 9, 3, 9, 30)),
        ("sold", "12/25/05", (2005, 12, 25)),
        ("expires", "25/12/65", (2065, 12, 25)),
        ("taken", "45473.5", (2024, 6, 30, 12)),
        ("expires", "47112", (2028, 12, 25)),
        ("sale-date", "47112", (2028, 12, 25)),
        ("datum", "45473,5", (2024, 6, 30, 12)),
        ("shot", "2024-06-01 10:00 GMT+2", (2024, 6, 1, 8)),
        ("shot", "2024-06-01 10:00 UTC-05:30", (2024, 6, 1, 15, 30)),
        ("shot", "2024-06-01 10:00 CEST", (2024, 6, 1, 8)),
        ("shot", "2024:06:01 10:00:00 GMT", (2024, 6, 1, 10)),
        ("shot", "2024-06-01T10:00:00Z", (2024, 6, 1, 10)),
        ("shot", "6/13/2024, 1:00 PM", (2024, 6, 13, 13)),
    ],
)
def test_dates(heading, cell, expected):
    assert column(heading, cell) == [datetime(*expected, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["06.30.2024", "01.02.2024"], [(6, 30), (1, 2)]),
        (["30/06/2024", "06/30/2024", "05/05/2024"], [(6, 30), (6, 30), (5, 5)]),
    ],
)
def test_the_order_of_day_and_month_comes_from_the_column(cells, days):
    assert column("sold", *cells) == [datetime(2024, *day, tzinfo=UTC) for day in days]


@pytest.mark.parametrize(
    "cell", ["2024-13-01", "45-Jun-24", "5 Jun 202", "29/02/2023", "3 boxes 2024", "1.5-10"]
)
def test_a_day_that_does_not_exist_is_no_date(cell):
    assert column("date", cell) == [cell]


def test_a_missing_json_number_is_empty():
    rows, _ = read("\n".join(f'{{"id": "a", "price": {price}}}' for price in ("1", "NaN", '"n/a"', "null")))
    assert [row.get("price") for row in rows] == [1, None, None, None]


@pytest.mark.parametrize(
    ("field", "value"),
    [("date", datetime(2024, 6, 30, tzinfo=UTC)), ("stock", 45473), ("date:number", 45473)],
)
def test_a_json_number_is_a_day_number_where_its_name_says_date(field, value):
    assert read(f'{{"id": "a", "{field}": 45473}}')[0] == [{"id": "a", field.partition(":")[0]: value}]


@pytest.mark.parametrize(
    ("field", "values"),
    [("firmware", ["1.10.12", 20100]), ("part", ["45-67-89", 45473]), ("published", [10000, 5, 3])],
)
def test_a_json_number_is_no_day_number_among_values_that_are_no_dates(field, values):
    rows, _ = read(json.dumps([{"id": "a", field: value} for value in values]))
    assert [row[field] for row in rows] == values


def test_a_json_value_of_another_type_than_its_name_gives_spoils_its_row():
    rows, bad = read('{"id": "a", "sold:date": 1719705600000}\n{"id": "b", "price:number": true}')
    assert (rows, bad) == (
        [],
        {1: "'1719705600000' in 'sold' is not a date", 2: "'true' in 'price' is not a number"},
    )


def test_quoted_json_stays_text_where_it_may_be_a_code():
    [row], _ = read('{"path": "a.jpg", "sku": "1042", "version:text": "1.10"}')
    assert row == {"path": "a.jpg", "sku": "1042", "version": "1.10"}


@pytest.mark.parametrize("text", ["€10", "₹499", "Ø 5 mm", "™", "½", "😀", "±3°", "東京", "Łódź"])
def test_valid_utf_8_is_never_read_as_another_encoding(text):
    assert column("note:text", "$10", text) == ["$10", text]


@pytest.mark.parametrize(
    ("heading", "cells", "values"),
    [
        ("price", ["19.90 USD", "5.00 USD"], [19.9, 5]),
        ("sale_price", ["CHF 1'299.50", "Fr. 20.-", "₹499"], [1299.5, 20, 499]),
        ("preis", ["19,-", "1 299,00 zł", "R$ 12,50", "auf Anfrage"], [19, 1299, 12.5, "auf Anfrage"]),
        ("size", ["EUR 38", "EUR 40"], ["EUR 38", "EUR 40"]),
        ("sku", ["10-11-12", "13-11-12"], ["10-11-12", "13-11-12"]),
        ("dimensions", ["10-12-20", "30-12-15"], ["10-12-20", "30-12-15"]),
        ("version", ["1.1", "1.10"], ["1.1", "1.10"]),
        ("price no tax", ["1.10", "2"], [1.1, 2]),
        ("phone", ["+4930123456"], ["+4930123456"]),
        ("sold", ["0000-00-00", "0000-00-00", "2024-01-02"], [None, None, datetime(2024, 1, 2, tzinfo=UTC)]),
        ("tags", ["""['red', "kid's, small"]""", "[]", "[new]"], [["red", "kid's, small"], [], ["[new]"]]),
    ],
)
def test_cells_as_shops_export_them(heading, cells, values):
    assert column(heading, *cells) == values


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("shift_jis", ["東京", "赤い靴"]),
        ("gbk", ["红色的衬衫", "蓝色的运动鞋", "这是一顶帽子"]),
        ("cp949", ["서울", "신발"]),
        ("cp1252", ["Größe", "Ñandú"]),
    ],
)
def test_a_code_page_is_read(encoding, titles):
    rows = "".join(f"photos/b.jpg,{title} in solid oak with a matte finish\n" for title in titles)
    table = "file,title\n" + "a.jpg,Lamp\n" * (30_000 if encoding == "cp1252" else 3) + rows
    assert [row["title"].split()[0] for row in read(table.encode(encoding))[0][-len(titles) :]] == titles


@pytest.mark.parametrize(
    "title",
    [
        "München",
        "Besançon",
        "£5",
        "São Paulo",
        "25°C",
        "it\u2019s",
        "Århus",
        "naïve",
        "Théière à fleurs",
        "Crêpe",
    ],
)
def test_windows_1252_is_read(title):
    assert read(f"file,title:text\na.jpg,{title}\n".encode("cp1252"))[0][0]["title"] == title


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("cp1250", ["Červené šaty", "Łóżko dziecięce"]),
        ("cp1251", ["Красное платье", "Чай"]),
        ("cp1252", ["Café table", "Piñata", "Crème pot", "Naïve print", "Chair"]),
        ("cp1253", ["Κόκκινο φόρεμα"]),
        ("cp1254", ["Kırmızı şapka", "Yeşil gömlek"]),  # noqa: RUF001
    ],
)
def test_a_guessed_code_page_is_named(page, names):
    text = "id,name\n" + "".join(f"{number},{name}\n" for number, name in enumerate(names))
    assert tables.decode(text.encode(page), None) == (text, page)
    assert [tables.decode(text.encode(one), None) for one in ("utf-8", "utf-16")] == [(text, None)] * 2


def test_a_named_encoding_counts():
    assert tables.decode("id\nñ".encode("mac-roman"), "mac-roman") == ("id\nñ", None)
    for encoding, message in (
        ("utf-8", "not text in utf-8"),
        ("ansi-9", "no encoding"),
        ("hex", "no encoding"),
    ):
        with pytest.raises(InvalidInputError, match=message):
            tables.decode(b"id\n\xf1", encoding)
