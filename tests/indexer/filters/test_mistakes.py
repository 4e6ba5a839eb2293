import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer import filters

ROWS = {
    "a": {"brand": "Acme", "price": 5, "in_stock": True, "sale": "50%", "folder": "/photos/Holiday"},
    "b": {"brand": "Zeta", "price": 9, "in_stock": False},
    "c": {"brand": "None", "price": 20, "in_stock": False},
}


@pytest.fixture(scope="module")
def shop(index_of):
    return index_of(ROWS)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("brnad != Acme", "did you mean 'brand'"),
        ("price < 10 and not (brnad = Acme or brand = Zeta)", "did you mean 'brand'"),
        ("brand != acme", "letter case"),
        ("brand != Acne", "did you mean 'Acme'"),
        ("price != '5'", "never matches text"),
        ("in_stock != 1", "true or false"),
        ("id != a", "--id"),
        ("keep != true", "no record has the field 'keep'"),
    ],
)
def test_a_delete_is_refused_where_a_mistake_would_widen_it(shop, where, cause):
    with pytest.raises(InvalidInputError, match=f"nothing was removed.*{cause}"):
        shop.delete(where=where)
    assert shop.count() == 3


@pytest.mark.parametrize(
    ("where", "removed"),
    [
        ("brand != Acme", 2),
        ("price < 10 and keep != true", 2),
        ("brnad = Acme or price = 9", 1),
        ("not brnad != Acme", 0),
    ],
)
def test_other_deletes_go_ahead(index_of, where, removed):
    assert index_of(ROWS).delete(where=where) == removed


@pytest.mark.parametrize(
    ("where", "notice"),
    [
        ("in_stock = 1", "true or false"),
        ("brand != null", "^= ''"),
        ("folder = Holiday", "whole path"),
        ("folder ^= photos/Hol", "whole path"),
        ("folder ^= /photos", None),
        ("brand = Ac*", "prefix"),
        ("brand = zetta", "no record has 'zetta' in 'brand': did you mean 'Zeta'?"),
        ("brand = Zetta, Zeta, Acme2, Omega", None),
        ("brand = [Acme, Zeta]", "without brackets"),
        ("in_stock = True and brand = None and sale = 50%, 70%", None),
    ],
)
def test_the_habits_of_other_query_languages_get_a_notice(shop, where, notice):
    assert [notice in one for one in shop.notices(where) if "letter case" not in one] == [True] * bool(notice)


@pytest.fixture(scope="module")
def bikes(index_of):
    fields = "price", "rating", "latitude", "version", "in stock"
    rows = (799.9, 4, 48.856, "1.000", True), (1299, 5, 1.25, "2.0", False)
    return index_of({str(row[0]): dict(zip(fields, row, strict=True)) for row in rows})


@pytest.mark.parametrize("where", ["price < 1.000", "price = 1.299", "price != 5, 1.299", "rating < 2.000"])
def test_a_point_that_may_group_thousands_is_refused(bikes, where):
    with pytest.raises(InvalidInputError, match=r"ambiguous: write \d{4} or \d\.\d{3}0$"):
        bikes.count(where)


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("price < 1.0000", 0),
        ("price < 1.000,00", 1),
        ("price < 1.000.000", 2),
        ("rating > 4.125", 1),
        ("latitude = 1.250", 1),
        ("version = 1.000", 1),
        ("In Stock = true and not in stock = false", 1),
    ],
)
def test_what_has_one_meaning_is_accepted(bikes, where, count):
    assert bikes.count(where) == count


def test_booleans_and_the_words_yes_and_no_match_each_other(index_of):
    words = index_of(
        {
            str(n): {"stock": value, "auf_lager": "ja"}
            for n, value in enumerate(["yes", "Yes", "NO", True, False])
        }
    )
    assert [words.count(f"stock = {word}") for word in ("true", "FALSE", "yes", "no", "'true'")] == [
        3,
        2,
        2,
        1,
        1,
    ]
    assert words.count(filters.equals("stock", False)) == 2
    assert (words.notices("stock = true"), "such as 'ja'" in words.notices("auf_lager = true")[0]) == (
        (),
        True,
    )
