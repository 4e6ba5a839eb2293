import json
import subprocess
import sys
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as arrow
import pytest
from msgspec.structs import replace
from pyarrow import parquet

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.upkeep.importing import import_parquet
from tests.fixtures.pictures import picture


@pytest.fixture
def imported(tmp_path):
    """Imports a table, by default into a new index. Gives the result and the collection."""

    def run(columns, folder=tmp_path / "imported.idx"):
        parquet.write_table(arrow.table(columns), tmp_path / "in.parquet")
        return import_parquet(folder, tmp_path / "in.parquet"), Collection(folder)

    return run


def contents(collection):
    """Every record with its codes, but for whether the index holds its uploaded file."""
    with collection.store.read() as reader:
        return [
            (
                replace(record, kept=False, first_row=None),
                {name: reader.code(name, row) for name in reader.settings.columns},
            )
            for row, record in reader.records()
        ]


@pytest.mark.parametrize(
    "kind",
    [arrow.list_(arrow.float32(), 3), arrow.list_(arrow.float64()), arrow.large_list(arrow.float16())],
    ids=str,
)
@pytest.mark.parametrize("name", ["vector", "Image embedding"])
def test_any_list_of_floats_declares_a_cosine_feature(imported, kind, name):
    column = arrow.array([[3.0, 0, 4], [0, 1, 0]]).cast(kind)
    result, collection = imported({"ID": [7, 8], name: column})
    spec = collection.settings.specs[name]
    assert (result.added, spec.length, spec.distance, spec.source) == (2, 3, "cosine", "caller")
    with collection.store.read() as reader:
        assert reader.vectors(reader.row_of("7"))[name] == pytest.approx([0.6, 0, 0.8])


def test_bad_rows_are_refused_by_name_and_stop_no_other(imported):
    rows = [
        ("short first", [1.0], None, "has 1 numbers, but needs 2"),
        ("good", [1.0, 2.0], '{"price": 3, "gone": null}', None),
        ("null", None, None, "missing"),
        ("nan", [1.0, float("nan")], None, "NaN"),
        ("hole", [1.0, None], None, "null"),
        (None, [1.0, 2.0], None, "id"),
        ("torn", [1.0, 2.0], '{"price": ', "not JSON"),
        ("list", [1.0, 2.0], "[1]", "JSON object"),
        ("nested", [1.0, 2.0], '{"exif": {"iso": 1}}', "exif"),
        ("last", [2.0, 1.0], "", None),
    ]
    ids, vectors, documents, reasons = zip(*rows, strict=True)
    result, collection = imported({"id": ids, "v": vectors, "metadata": documents})
    assert [one.position for one in result.failed] == [place for place, why in enumerate(reasons) if why]
    assert all(reasons[place] in why and id == (ids[place] or "") for place, id, why in result.failed)
    assert [(one.id, one.given) for one in collection.page().records] == [
        ("good", {"price": 3}),
        ("last", {}),
    ]


def test_other_columns_become_metadata(imported):
    result, collection = imported(
        {
            "id": ["a", "b"],
            "v": [[1.0], [2.0]],
            "metadata": [{"brand": "Acme"}, None],
            "price": arrow.array([0.1, float("nan")], arrow.float32()),
            "sold": [date(2024, 6, 30), None],
            "seen": arrow.array([1_000_000_001, None], arrow.timestamp("ns")),
            "tags": [["red"], None],
            "thumbnail": [b"x", b"y"],
        }
    )
    assert collection.get("a").given == {
        "brand": "Acme",
        "price": 0.1,
        "sold": datetime(2024, 6, 30, tzinfo=UTC),
        "seen": datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
        "tags": ["red"],
    }
    assert collection.get("b").given == {}
    assert ["thumbnail" in notice for notice in result.notices] == [True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"name": ["a"], "v": [[1.0]]}, "needs a text column `id`"),
        ({"id": ["a"], "v": ["[1.0]"]}, "no column of vectors"),
        ({"id": ["a"], "v": [[1.0]], "color": [[1.0]]}, "Lookalike's own"),
        (None, "can't be read as Parquet"),
    ],
)
def test_a_file_that_is_refused_makes_no_index(tmp_path, columns, message):
    file = tmp_path / "in.parquet"
    parquet.write_table(arrow.table(columns), file) if columns else file.write_text("id,v\n")
    with pytest.raises(InvalidInputError, match=message):
        import_parquet(tmp_path / "new", file)
    assert not (tmp_path / "new").exists()


@pytest.fixture
def mixed(collection):
    """Indexed files, an upload and records without a picture. Some of each have the caller's vectors."""
    collection.add(picture(1), id="upload", metadata={"sold": date(2024, 6, 30), "day": "2024-06-30", "n": 1})
    collection.add_feature("long", 100, weight=2)
    collection.add_feature("exact", 3, distance="euclidean", required=False)
    random = np.random.default_rng(0)
    collection.upsert_vectors(["coffee", "x", "y"], {"long": random.normal(size=(3, 100))})
    collection.upsert_vectors(["x"], {"exact": [[1e6, 0, -1e-6]]}, [{"new": True, "sizes": [1, 2.5]}])
    return collection


def test_an_export_is_read_back_whole(mixed, tmp_path):
    [notice] = mixed.export(file := tmp_path / "out.parquet").notices
    assert "no pixels" in notice
    result = import_parquet(tmp_path / "again", file)
    again = Collection(tmp_path / "again")
    assert (result.added, result.failed, ["without their pixels (1)" in one for one in result.notices]) == (
        9,
        [],
        [True],
    )
    assert (contents(again), again.settings, again.verify()) == (contents(mixed), mixed.settings, [])
    assert again.read(again.get("coffee")) == mixed.read(mixed.get("coffee"))
    assert import_parquet(mixed.folder, file).unchanged == 9
    assert mixed.read(mixed.get("upload")) == picture(1)


def test_changes_to_an_exports_metadata_count(mixed, tmp_path):
    mixed.export(file := tmp_path / "out.parquet")
    table = parquet.read_table(file)
    edited = [
        json.dumps(json.loads(text) | {"n": None, "shop": "Oslo"}) for text in table["metadata"].to_pylist()
    ]
    parquet.write_table(table.set_column(3, "metadata", [edited]), file)
    assert import_parquet(mixed.folder, file).updated == 9
    sold = datetime(2024, 6, 30, tzinfo=UTC)
    assert mixed.get("upload").given == {"sold": sold, "day": "2024-06-30", "shop": "Oslo"}


def test_an_export_made_with_other_models_keeps_its_vectors_apart(format_1, collection, tmp_path):
    (old := Collection(format_1)).export(file := tmp_path / "out.parquet")
    with pytest.raises(InvalidInputError, match="import into a new index"):
        import_parquet(collection.folder, file)
    result = import_parquet(tmp_path / "again", file)
    assert ["--rebuild" in notice for notice in result.notices] == [True, False]
    assert contents(Collection(tmp_path / "again")) == contents(old)


_KILLED_IMPORT = """
import os, sys
from pathlib import Path
from lookalike_indexer.writing import upserts, vectors
from lookalike_indexer.storage.writer import Writer
from lookalike_indexer.upkeep.importing import import_parquet

vectors.RECORDS_IN_A_COMMIT, flush, left = 100, Writer.flush, int(sys.argv[3])
def dying(writer):
    global left
    flush(writer)
    if not (left := left - 1):
        os.kill(os.getpid(), 9)
Writer.flush = dying
import_parquet(Path(sys.argv[1]), Path(sys.argv[2]), progress=lambda rows: print(rows, flush=True))
"""


@pytest.mark.parametrize("commit", [2, 3, 6])
def test_a_killed_import_keeps_what_it_reported_and_can_be_run_again(tmp_path, commit):
    """Opening the database takes the first commit, setting it up the second, and the feature the third."""
    table = np.random.default_rng(0).normal(size=(500, 8)).tolist()
    parquet.write_table(arrow.table({"id": range(500), "v": table}), file := tmp_path / "in.parquet")
    command = [sys.executable, "-c", _KILLED_IMPORT, tmp_path / "index", file, str(commit)]
    killed = subprocess.run(command, capture_output=True)
    assert killed.returncode == -9, killed.stderr
    reported = max(map(int, killed.stdout.split()), default=0)
    result = import_parquet(tmp_path / "index", file)
    assert (result.unchanged, result.added) == (reported, 500 - reported)
    assert reported == 100 * max(0, commit - 4)
    assert Collection(tmp_path / "index").verify() == []


@pytest.mark.parametrize("distance", ["cosine", "dot", "euclidean"])
def test_an_index_of_vectors_alone_is_exported_and_read_back(tmp_path, distance):
    collection = Collection.create(tmp_path / "index", features=[])
    collection.add_feature("vector" if distance == "cosine" else "mine", 70, distance=distance)
    [name] = collection.settings.features
    collection.upsert_vectors(["a", "b", "c"], {name: np.random.default_rng(0).normal(size=(3, 70))})
    collection.export(file := tmp_path / "out.parquet")
    import_parquet(tmp_path / "again", file)
    again = Collection(tmp_path / "again")
    assert (contents(again), again.settings) == (contents(collection), collection.settings)
    assert again.run(Query([Example(id="a")])) == collection.run(Query([Example(id="a")]))


def test_an_import_keeps_the_fields_that_it_has_no_column_for(imported, collection):
    collection.update_metadata("coffee", {"price": 4, "Split": "test", "note": "old", "old": 1})
    columns = {
        "id": ["coffee"],
        "v": [[1.0]],
        "split": ["train"],
        "note": [None],
        "metadata": ['{"old": null}'],
    }
    before = collection.get("coffee").given
    result, _ = imported(columns, collection.folder)
    kept = {name: value for name, value in before.items() if name not in ("Split", "note", "old")}
    assert (result.updated, collection.get("coffee").given) == (1, kept | {"price": 4, "split": "train"})
    assert imported(columns, collection.folder)[0].unchanged == 1


def test_short_lists_beside_an_embedding_are_metadata(imported):
    result, collection = imported(
        {
            "id": ["a", "b"],
            "embedding": np.eye(2, 16).tolist(),
            "box": arrow.array([[0.0] * 4, [0.1, 0.2, 0.3, 0.4]], arrow.list_(arrow.float32(), 4)),
            "sizes": [[38.5, 39.0], None],
        }
    )
    assert (list(collection.settings.features), result.failed, len(result.notices)) == (["embedding"], [], 2)
    assert collection.get("a").given == {"box": [0, 0, 0, 0], "sizes": [38.5, 39]}
    assert collection.get("b").given == {"box": [0.1, 0.2, 0.3, 0.4]}


def test_an_export_is_read_back_after_a_tool_has_dropped_the_files_metadata(mixed, tmp_path):
    mixed.export(file := tmp_path / "out.parquet")
    parquet.write_table(parquet.read_table(file).replace_schema_metadata(None), file, store_schema=False)
    result = import_parquet(tmp_path / "again", file)
    again = Collection(tmp_path / "again")
    assert result.failed == []
    assert (contents(again), again.settings) == (contents(mixed), mixed.settings)


def edit_metadata(file, old, new):
    table = parquet.read_table(file)
    texts = [text.replace(old, new) for text in table["metadata"].to_pylist()]
    parquet.write_table(table.set_column(3, "metadata", [texts]), file)


def test_an_old_export_changes_only_what_was_edited_in_it(mixed, tmp_path):
    mixed.export(file := tmp_path / "out.parquet")
    mixed.add(picture(2), id="upload", metadata={"n": 2, "note": "new"}, vectors={"long": np.ones(100)})
    mixed.update_metadata("x", {}, remove=["sizes"])
    mixed.upsert_vectors(["x"], {"exact": [[1, 2, 3]]})
    edit_metadata(file, "2024-06-30T00:00:00Z", "2025-01-31")
    result = import_parquet(mixed.folder, file)
    assert (result.updated, ["changed since the export" in one for one in result.notices]) == (1, [True])
    sold = datetime(2025, 1, 31, tzinfo=UTC)
    assert mixed.get("upload").given == {"sold": sold, "day": "2024-06-30", "n": 2, "note": "new"}
    assert mixed.read(mixed.get("upload")) == picture(2)
    assert (mixed.get("x").given, mixed.vectors("x")["exact"].tolist()) == ({"new": True}, [1, 2, 3])
    edit_metadata(file, "2025-01-31", "soon")
    assert ["is no date" in one.reason for one in import_parquet(mixed.folder, file).failed] == [True]


def test_newer_exports_keep_a_copy_of_the_index_up_to_date(mixed, tmp_path):
    for price in (1, 2):
        mixed.update_metadata("coffee", {"price": price})
        mixed.upsert_vectors(["x"], {"exact": [[price, 0, 0]]})
        mixed.export(file := tmp_path / "out.parquet")
        import_parquet(tmp_path / "copy", file)
        assert contents(Collection(tmp_path / "copy"))[:-3] == contents(mixed)[:-3]
        assert Collection(tmp_path / "copy").vectors("x")["exact"][0] == price


def test_a_file_of_fields_alone_updates_the_records_that_exist(imported, collection):
    collection.update_metadata("coffee", {"due": date(2020, 1, 2), "brand": "acme"})
    result, _ = imported(
        {"id": ["coffee", "unknown"], "metadata": ['{"due": "2021-01-02"}'] * 2}, collection.folder
    )
    assert (result.updated, [one.id for one in result.failed]) == (1, ["unknown"])
    assert collection.get("coffee").given == {"due": datetime(2021, 1, 2, tzinfo=UTC), "brand": "acme"}


def test_an_edit_follows_its_record_where_files_were_swapped_since(studio):
    for seed in (1, 2):
        studio.put(f"{seed}.bmp", seed)
    studio.index(table="file,who\n1.bmp,anna\n2.bmp,bob\n")
    studio.collection.export(file := studio.folder / "out.parquet")
    for old, new in ("13", "21", "32"):
        studio.move(f"{old}.bmp", f"{new}.bmp")
    studio.index()
    edit_metadata(file, "anna", "ann")
    import_parquet(studio.collection.folder, file)
    assert studio.state() == {"1.bmp": ("1.bmp", {"who": "bob"}), "2.bmp": ("2.bmp", {"who": "ann"})}


def test_a_products_photos_come_back_with_what_has_become_of_the_product(studio):
    for seed in (1, 2):
        studio.put(f"{seed}.bmp", seed)
    studio.index(table="id,images,stock\nmug,2.bmp|1.bmp,yes\n")
    studio.collection.export(file := studio.folder / "out.parquet")
    studio.collection.delete("mug#2")
    studio.collection.update_metadata("mug", {"stock": "no"})
    import_parquet(studio.collection.folder, file)
    assert studio.collection.count("stock = no") == 2

    rows = (table := parquet.read_table(file)).to_pylist()
    rows[0]["metadata"] = rows[0]["metadata"].replace('"yes"', '"no", "due": "2030-01-01"')
    parquet.write_table(
        arrow.Table.from_pylist([row | {"id": f"x-{row['id']}"} for row in rows], table.schema), file
    )
    import_parquet(studio.folder / "new", file)
    new = Collection(studio.folder / "new")
    assert (new.count("stock = no and due > 2029"), new.delete("x-mug")) == (2, 2)
