import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_indexer.evaluation.labels import read_labels


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    collection = Collection.create(tmp_path_factory.mktemp("labels") / "index", features=["histogram"])
    collection.add_feature("own", 2, required=False)
    kinds = ["hat", ["hat", "red", "rare"], "", 7, 7.0, ["red"], "hat"]
    fields = [{"Kind": kind, "sku": number, "shop": "one"} for number, kind in enumerate(kinds)]
    collection.upsert_vectors(list("abcdefg"), {"own": np.ones((7, 2))}, fields)
    with collection.store.read() as reader:
        yield reader


def test_each_item_of_a_list_is_a_label_and_blank_text_is_none(reader):
    labels = read_labels(reader, "kind")
    groups = [labels.rows_with(number).tolist() for number in range(len(labels.terms))]
    assert groups == [[3, 4], [0, 1, 6], [1], [1, 5]]
    rows, numbers = labels.one_each()
    assert dict(zip(rows.tolist(), numbers.tolist(), strict=True)) == {0: 1, 1: 3, 3: 0, 4: 0, 5: 3, 6: 1}
    assert read_labels(reader, "kind", np.arange(7) == 5).rows.tolist() == [5]


@pytest.mark.parametrize(
    ("field", "message"), [("knd", "fields are: kind, shop"), ("sku", "no two"), ("shop", "all records")]
)
def test_a_field_that_cannot_judge_a_search_is_refused(reader, field, message):
    with pytest.raises(InvalidInputError, match=message):
        read_labels(reader, field).require_shared(field)
