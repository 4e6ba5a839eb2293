import asyncio
import json
import pickle
import shutil

import pytest
from msgspec import structs
from typer.testing import CliRunner

import lookalike as api
from lookalike_cli.main import app
from lookalike_indexer.collection import Collection
from tests.fixtures.printed import png, printed

PRINTED = {
    "slide": ("Quarterly report", "Revenue grew in Lisbon"),
    "receipt": ("TOTALAMOUNTDUE 42", "Your invoice from Lisbon"),
    "page": ("We all hope for inter-", "national agreement"),
}


@pytest.fixture(scope="module")
def printed_index(tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp("printed")
    (pictures := folder / "pictures").mkdir()
    shutil.copy(next(photos.rglob("coffee.*")), pictures)
    for name, lines in PRINTED.items():
        printed(*lines).save(pictures / f"{name}.png")
    with api.open(folder / "index", create=True) as db:
        db.index(pictures, features="color,ocr", id_from="stem", workers=1)
    shutil.rmtree(pictures)  # Everything below must work from what is stored.
    return folder / "index"


@pytest.fixture
def collection(printed_index, tmp_path):
    return Collection(shutil.copytree(printed_index, tmp_path / "index"))


def lines_found(db, **search):
    return {hit.id: hit.line and hit.line.text for hit in db.search(**search)}


def test_keywords_find_printed_words_and_give_their_line(db):
    assert lines_found(db, text="lisbon") == {"slide": PRINTED["slide"][1], "receipt": PRINTED["receipt"][1]}
    assert lines_found(db, text="reports") == {"slide": "Quarterly report"}
    assert lines_found(db, text="in revenue quart*") == {"slide": "Revenue grew in Lisbon"}
    assert (
        lines_found(db, text='"report revenue"').keys()
        == lines_found(db, text="lisbon -42").keys()
        == {"slide"}
    )
    assert lines_found(db, text="slide") == {"slide": None}
    assert next(iter(lines_found(db, typed="agreement").items())) == ("page", "national agreement")
    [hit] = pickle.loads(pickle.dumps(db.search(text="slide grew")))
    x, y, width, height = hit.line.box
    assert 15 < x < 35 and 75 < y < 95 and 290 < width < 340 and 20 < height < 50


def test_long_words_are_found_despite_a_wrong_letter_a_lost_space_or_a_hyphen(db):
    assert lines_found(db, text="quarterlv") == {"slide": "Quarterly report"}
    assert lines_found(db, text="amount") == {"receipt": PRINTED["receipt"][0]}
    assert lines_found(db, text="international") == {"page": PRINTED["page"][0]}
    for phrase in ('"for international agreement"', '"inter-national"'):
        assert lines_found(db, text=phrase).keys() == {"page"}


def test_the_text_is_given_only_when_asked_for_and_is_no_field(db):
    db.update_metadata("slide", {"ocr": "mine", "text": "also mine"})
    [plain], [asked] = db.search(text="quarterly"), db.search(text="quarterly", ocr=True)
    assert "Revenue" not in json.dumps(plain.to_dict()) + json.dumps(db.get("slide").to_dict())
    assert (plain.metadata["ocr"], plain.ocr) == ("mine", None)
    assert asked.ocr.text == str(db.ocr(api.stored("slide"))) == "\n".join(PRINTED["slide"])
    assert db.ocr(printed(*PRINTED["slide"])).to_dict() == asked.ocr.to_dict()
    assert db.ocr(api.stored("coffee")).to_dict() == {"text": "", "lines": [], "truncated": False}
    assert "ocr" in db.info().features


def test_the_words_follow_the_picture(db, collection):
    db.upsert(png(printed("Annual summary")), id="slide")
    db.delete("receipt")
    assert lines_found(db, text="annual") == {"slide": "Annual summary"}
    assert not lines_found(db, text="lisbon")
    assert not api.open(collection.folder).verify()


def test_snapshots_and_exports_carry_the_text(collection, tmp_path):
    with api.open(collection.folder) as db:
        db.snapshot(tmp_path / "snapshot")
        db.export(tmp_path / "all.parquet")
    with api.open(tmp_path / "imported", create="on_first_build") as db:
        db.import_parquet(tmp_path / "all.parquet")
    for name in ("snapshot", "imported"):
        with api.open(tmp_path / name) as db:
            assert lines_found(db, text="quarterly") == {"slide": "Quarterly report"}
            db.upsert(png(printed("Annual summary")), id="new")
            assert lines_found(db, text="annual") == {"new": "Annual summary"}


def test_a_sync_gives_a_server_the_text(address, tmp_path):
    (tmp_path / "new").mkdir()
    printed("Boarding pass").save(tmp_path / "new/a.png")
    with api.connect(address) as db:
        db.index(tmp_path / "new")
        assert list(lines_found(db, text="boarding").values()) == ["Boarding pass"]


def test_it_can_be_added_to_an_index_that_is_serving(listen, tmp_path):
    plain = Collection.create(tmp_path / "index", features=["color"])
    with api.connect(listen(plain)[0]) as db:
        db.upsert(png(printed("Boarding pass")), id="a")
        assert "the feature ocr" in db.search(text="boarding").notices[0].lower()
        assert db.ocr(api.stored("a")).text == "Boarding pass"
        with api.open(plain.folder) as local:
            local.index(features="ocr", workers=1)
        assert lines_found(db, text="boarding") == {"a": "Boarding pass"}


def test_an_older_index_may_have_vectors_of_that_name(tmp_path):
    older = Collection.create(tmp_path / "index", features=["color"])
    older.add_feature("mine", 4, required=False)
    with older.store.write() as writer:  # The name was free when the index was made.
        now = writer.settings
        specs = now.specs | {"ocr": structs.replace(now.specs["mine"], name="ocr")}
        columns = now.columns | {"ocr": now.columns["mine"]}
        writer.save_settings(structs.replace(now, specs=specs, columns=columns))
    with api.open(older.folder) as db:
        db.upsert(png(printed("Boarding pass")), id="ticket", vectors={"ocr": [1, 2, 3, 4]})
        assert (
            lines_found(db, text="ticket")
            == lines_found(db, vectors={"ocr": [1, 2, 3, 5]})
            == {"ticket": None}
        )
        assert db.ocr(api.stored("ticket")).text == "Boarding pass"
        assert not db.verify() and db.delete("ticket") == 1


def test_asyncio(address):
    async def read():
        async with api.AsyncDatabase(api.connect(address)) as db:
            return await db.ocr(api.stored("slide"))

    assert asyncio.run(read()).lines[0].text == "Quarterly report"


def test_the_command(lookalike, collection, tmp_path):
    def shown(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments))).stdout

    printed("Boarding pass").save(file := tmp_path / "pass.png")
    assert shown("ocr", file) == f"{file}:\n  Boarding pass\n"
    index = "--index", collection.folder
    assert shown("ocr", "--id", "coffee", *index) == "coffee  no text\n"
    table = shown("search", "--text", "quarterly", "--ocr", *index)
    assert "Quarterly report at " in table and "\n  Revenue grew in Lisbon\n" in table
    [hit] = lookalike("search", "--text", "quarterly", *index)[1][0]["hits"]
    assert hit["line"].keys() == {"text", "box", "score"} and "ocr" not in hit
