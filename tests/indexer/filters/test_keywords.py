import shutil

import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example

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


TITLES = [
    *("cat and dog", "cat with dogs", "cat on a hot tin roof", "cat eats a hot dog", "dogged cat"),
    *("cat in a T-shirt", "cat in a shirt, size T", 'cat on a 24" screen', "NewYork", "York is new"),
    *(
        "제주도에서 찍은 바다",
        "가족사진",
        "부산여행",
        "강아지와 iPhone으로",
        "가방과 족발",
        "长城日出",
        "城市很长",
    ),
    *("مَدْرَسَة", "كتاب", "القمر", "أحمد", "שָׁלוֹם"),
]


@pytest.fixture(scope="module")
def titled(index_of):
    collection = index_of({str(100 + place): {"title": title} for place, title in enumerate(TITLES)})
    return lambda **asked: sorted(int(hit.id) - 100 for hit in collection.search(k=50, **asked))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *(("cat -dog", [2, 4, 5, 6, 7]), ("-dog -shirt cat", [2, 4, 7]), ("cat \u2212dog*", [2, 5, 6, 7])),
        *(
            ('cat -"dog" -shirt', [1, 2, 4, 7]),
            ("shirt -t-shirt", [6]),
            ("t-shirt", [5, 6]),
            ("cat - hot", [2, 3]),
        ),
        *(('"hot dog"', [3]), ('"dog hot"', []), ('hot -"hot dog"', [2]), ("\u201chot t*\u201d cat", [2])),
        *(('"dogs"', [1]), ('"new york', [8]), ('24" screen', [7]), ("-cat", [*range(8, len(TITLES))])),
        *(
            ("제주도", [10]),
            ("가족", [11]),
            ("사진", [11]),
            ("여행", [12]),
            ("강아지", [13]),
            ("iphone", [13]),
        ),
        *(
            ("바다에서", [10]),
            ('"제주도 찍은"', [10]),
            ("\u1100\u1161\u110c\u1169\u11a8", [11]),
            ("사진 -가족", []),
        ),
        *(("长城", [15, 16]), ('"长城"', [15]), ("长 -长城", [16])),
        *(("مدرسة", [17]), ("كِتَاب", [18]), ("الكتاب", [18]), ("قمر", [19]), ("احمد", [20]), ("שלום", [21])),
    ],
)
def test_keywords_are_read_as_people_type_them(titled, typed, expected):
    assert titled(text=typed) == expected


def test_a_phrase_does_not_run_from_one_tag_into_the_next(index_of):
    collection = index_of({"1": {"tags": ["hot", "dog"]}, "2": {"tags": ["hot dog"]}, "3": {"tags": ["dog"]}})
    assert [hit.id for hit in collection.search(text='"hot dog"')] == ["2"]
    assert [hit.id for hit in collection.search(Example(id="3"), text='-"hot dog"')] == ["1"]


def test_without_descriptions_the_box_needs_only_some_of_the_words(titled):
    assert titled(typed="roof screen zebra") == titled(boost="roof screen zebra") == [2, 7]
    assert titled(typed="hot shirt -dog -size") == [2, 5]
    assert titled(typed='roof "hot dog"') == [3]
