import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files.pairs import read_pairs


@pytest.mark.parametrize(
    "data",
    [
        "007,café\nb c,8\n".encode(),
        "\ufeff007 ; café\r\n\r\nno click;\r\nb c;8;".encode(),
        "007\tcafé\rb c\t8".encode("utf-16"),
        'Clicks\n"007", "café"\n"b c",8,,\n'.encode("cp1252"),
        '["007", "café"]\n{"query": "b c", "hit": 8}\n{"query": "x", "hit": null}\n'.encode(),
    ],
)
def test_files_as_people_save_them(data):
    assert read_pairs(data) == [("007", "café"), ("b c", "8")]


def test_commas_in_ids_and_row_numbers():
    assert read_pairs(b"a,1\tb,2\n") == [("a,1", "b,2")]
    assert read_pairs(b",query,hit\n0,a,b\n") == [("query", "hit"), ("a", "b")]


def test_headings_pick_the_ids_among_more_columns():
    assert read_pairs(b"when,Query,user,clicked\n2024,a,u,b\n2024,c\n")[1:] == [("a", "b")]
    assert read_pairs(b'{"first": "a", "score": 0.5, "second": "b"}') == [("a", "b")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no line has two ids"),
        (b"a,b\n2024,a,b\n", "line 2 has 3 values"),
        (b'a,b\n"a,b\nc,d\n', "line 2: a quote"),
        (b'["a", "b"]\n["a", 1.5]', "line 2 should be a pair"),
        (b'# Clicks\n["a", "b"]', "line 1 is not one whole JSON"),
        (b'["a", "b"', "line 1 is not one whole JSON"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_pairs(data)
