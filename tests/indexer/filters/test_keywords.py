import shutil

import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection

WORDS = "dress watch accessory newt new news menu lens scarf sky woman dvd boxes Crème".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def words(index_of):
    return index_of({str(100 + place): {"title": word} for place, word in enumerate(WORDS)})


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *(("dresses", "dress"), ("Watches", "watch"), ("accessories", "accessory"), ("watching", "watch")),
        *(("menus", "menu"), ("lenses", "lens"), ("scarves", "scarf"), ("skies", "sky"), ("women", "woman")),
        *(("DVDs", "dvd"), ("box", "boxes"), ("creme", "Crème"), ("cre\u0300mes", "Crème")),
        *(("news*", "news"), ("news", "news"), ("new", "new"), ("new*", "new newt news"), ("dres", "")),
    ],
)
def test_a_word_finds_its_forms_and_no_others(words, typed, expected):
    assert [hit.record.given["title"] for hit in words.search(text=typed)] == expected.split()


def test_text_without_a_word_is_refused(words):
    with pytest.raises(InvalidInputError, match="no word"):
        words.search(text="*!")


def test_the_best_matches_come_first(index_of):
    collection = index_of(
        {
            "1": {"caption": "A red car parked outside a shop that sells hats, shoes and a dress or two"},
            "2": {"title": "Red dressing table"},
            "3": {"title": "Red dresses"},
            "4": {"title": "Red dress"},
            "5": {"title": "Red dress", "tags": ["red", "dress"]},
            "6": {"title": "Blue dress"},
        }
    )
    hits = collection.search(text="red dress")
    assert [hit.record.id for hit in hits[:3]] == ["5", "4", "3"]
    assert len(hits) == 5
    assert 0 < hits[0].distance < hits[1].distance < hits[-1].distance < 1
    assert collection.search(text="red dress", k=2, after_rows=[hit.row for hit in hits[:2]]) == hits[2:4]


def test_file_and_folder_names_are_words(photos, tmp_path):
    root = tmp_path / "archive"
    for source, name in (("coffee", "Wedding Anna/DSC04816.jpg"), ("rocket", "BeachDay/DSC14816.jpg")):
        (root / name).parent.mkdir(parents=True)
        shutil.copy(photos / f"{source}.jpg", root / name)
    collection = Collection.create(tmp_path / "idx", features=["color"])
    collection.index(root)

    def found(text):
        return [hit.record.id[-12:-4] for hit in collection.search(text=text)]

    for text in ("DSC04816", "DSC04816.jpg", "dsc_4816.JPG", "04816", "4816", "DSC04*", "weddings"):
        assert found(text) == ["DSC04816"]
    assert found("beach") == found("beachday") == ["DSC14816"]
    assert found("archive") == []
    assert collection.verify() == []
