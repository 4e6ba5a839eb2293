"""Your own vectors, from the declaration to a search, with commands alone."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def index(lookalike, tmp_path):
    where = "--index", tmp_path / "own.idx"
    assert lookalike("add-feature", "mine", 2, "--distance", "euclidean", *where)[0] == 0
    pq.write_table(
        pa.table({"id": ["near", "far"], "mine": [[1.0, 1.0], [30.0, 40.0]]}), tmp_path / "a.parquet"
    )
    assert lookalike("import", tmp_path / "a.parquet", *where)[1][0]["added"] == 2
    return where


def test_a_vector_comes_from_numpy_json_or_a_pipe(lookalike, index, tmp_path):
    np.save(tmp_path / "query.npy", np.array([[3, 4]], np.float32))
    (tmp_path / "query.json").write_text("[3, 4]", "utf-16")
    for file in (tmp_path / "query.npy", tmp_path / "query.json", "-"):
        [found] = lookalike("search", "--vector", f"mine={file}", *index, stdin="[3, 4]")[1]
        hits = [(hit["id"], hit["distance"]) for hit in found["hits"]]
        assert hits == [("near", pytest.approx(13**0.5)), ("far", pytest.approx(45))]


@pytest.mark.parametrize("text", ["", "3 4", '{"a": 1}', "[1, 2, 3]", "[[1, 2], [3, 4]]", "[1, null]", "7"])
def test_anything_but_one_fitting_vector_is_a_wrong_call(lookalike, index, text):
    status, [line] = lookalike("search", "--vector", "mine=-", *index, stdin=text)
    assert (status, list(line)) == (2, ["error"])


def test_a_server_takes_a_declaration(lookalike, address):
    assert lookalike("add-feature", "mine", 8, "--distance", "dot", "--server", address)[0] == 0
    assert lookalike("info", "--server", address)[1][0]["details"]["mine"]["distance"] == "dot"
