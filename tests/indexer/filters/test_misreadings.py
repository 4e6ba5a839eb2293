import pytest

from lookalike_indexer.filters import misreadings, words


def tolerated(typed, line):
    indexed = words.indexed(line)[0] | misreadings.extra_words(line)
    return any(f"{word}\0".startswith((f"{typed}\0", *misreadings.forms(typed))) for word in indexed)


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("invoice", "lnvoice 12"),
        ("invoice", "INV0ICE"),
        ("invoice", "1nvoice"),
        ("invoice", "invoce"),
        ("quarterly", "quarterrly"),
        ("government", "govemment"),
        ("pharmacy", "pharrnacy"),
        ("quarterly", "quarterlyreport"),
        ("report", "quarterlyreport"),
        ("amount", "TOTALAMOUNTDUE"),
    ],
)
def test_a_long_word_is_found_despite_one_mistake(typed, line):
    assert tolerated(typed, line)


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("horse", "house"),
        ("butter", "better"),
        ("press", "expression"),
        ("invoice", "lnvolce"),
        ("12345678", "12345679"),
        ("345678", "12345678"),
    ],
)
def test_short_words_numbers_and_two_mistakes_do_not_match(typed, line):
    assert not tolerated(typed, line)
