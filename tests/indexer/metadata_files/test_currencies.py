import pytest

from lookalike_indexer.metadata_files.tables import read_table


def fields(text):
    return list(read_table(text).rows.values())


@pytest.mark.parametrize(
    "text",
    [
        "id,price\na,19.90 USD\nb,¥2500\n",
        '{"id": "a", "price": "19.90 USD"}\n{"id": "b", "price": "¥2500"}\n',
    ],
)
def test_prices_in_several_currencies_keep_them(text):
    assert fields(text) == [
        {"id": "a", "price": 19.9, "price_currency": "USD"},
        {"id": "b", "price": 2500, "price_currency": "¥"},
    ]


def test_one_currency_adds_no_field_and_the_files_own_column_wins():
    assert fields("id,price\na,$5\nb,$6\n") == [{"id": "a", "price": 5}, {"id": "b", "price": 6}]
    own = fields("id,price,price_currency\na,$5,CAD\nb,€6,EUR\n")
    assert [one["price_currency"] for one in own] == ["CAD", "EUR"]
