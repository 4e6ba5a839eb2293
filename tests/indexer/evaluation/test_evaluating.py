import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_indexer.evaluation.cases import LabelledQuery
from lookalike_indexer.evaluation.evaluating import evaluate
from lookalike_indexer.evaluation.threshold import best_threshold
from lookalike_indexer.queries import Example
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import commit


def collection_of(folder, points, labels):
    """Records 0, 1, ... at ``points``, with a second feature that is noise."""
    collection = Collection.create(folder / "index", features=[])
    collection.add_feature("place", points.shape[1], distance="euclidean", weight=1)
    collection.add_feature("noise", 4, required=False)
    vectors = {"place": points, "noise": np.random.default_rng(1).normal(size=(len(points), 4))}
    fields = [{} if label is None else {"kind": label} for label in labels]
    collection.upsert_vectors([str(number) for number in range(len(points))], vectors, fields)
    return collection


def clusters(count, size, spread):
    labels = np.repeat(np.arange(count), size)
    random = np.random.default_rng(0)
    return random.normal(size=(count, 8))[labels] + spread * random.normal(size=(len(labels), 8)), labels


def run(collection, **options):
    return evaluate(collection.store, collection.run_many, "kind", **options)


def plain_scores(collection, labels, k):
    """From one search for each record, as a user would write it."""
    precisions, firsts = [], []
    for number, label in enumerate(labels):
        right = [labels[int(hit.id)] == label for hit in collection.search(Example(id=str(number)), k=k)]
        found = [sum(right[: rank + 1]) / (rank + 1) for rank, one in enumerate(right) if one]
        precisions.append(sum(found) / min(k, np.count_nonzero(labels == label) - 1))
        firsts.append(right[0])
    return np.mean(precisions), np.mean(firsts)


def test_the_scores_and_the_threshold_s_errors_are_those_of_real_searches(tmp_path):
    points, labels = clusters(8, 6, 0.7)
    report = run(collection := collection_of(tmp_path, points, labels))
    assert report.score == pytest.approx((*plain_scores(collection, labels, 48), 48))
    assert report.features["place"] == report.score
    assert report.features["noise"].mean_average_precision < 0.25 < 0.5 < report.score[0] < 0.95
    assert (report.records, report.labels, report.depth, report.recall) == (48, 8, None, 1)

    def share_with_hits(operator):
        limit = report.threshold.max_distance
        return np.mean(
            [
                bool(
                    collection.search(
                        Example(id=str(id)), where=f"kind {operator} {label}", max_distance=limit
                    )
                )
                for id, label in enumerate(labels)
            ]
        )

    assert report.threshold[1:] == pytest.approx((1 - share_with_hits("="), share_with_hits("!=")))
    assert 0 < report.threshold.missed + report.threshold.false_hits < 0.7
    worst = report.worst[0]
    assert not worst.hits[0].right
    assert collection.search(worst.case.example, k=48)[worst.rank - 1].id == worst.answer.hit.id


def test_a_large_collection_is_sampled_and_far_answers_are_still_measured(tmp_path):
    points, labels = clusters(7, 300, 0.1)
    report = run(collection_of(tmp_path, points, labels), sample=30)
    assert (report.depth, report.score) == (100, (1, 1, 30))
    assert report.threshold[1:] == (0, 0)  # No wrong record is among any query's first 100 hits.


def test_a_wrong_label_is_found_and_unlabelled_records_are_left_out(tmp_path):
    points, labels = clusters(4, 8, 0.1)
    labels = [f"kind {label}" for label in labels]
    labels[3], labels[9], labels[10] = "kind 2", None, ""
    report = run(collection_of(tmp_path, points, labels))
    assert [(one.case.record.id, one.better_label) for one in report.mislabelled] == [("3", "kind 0")]
    assert report.worst[0].case.record.id == "3"
    assert (report.records, report.notices) == (30, ["records without a value of 'kind' were left out: 2"])


def test_any_shared_item_of_a_list_makes_a_right_answer(tmp_path):
    labels = [["a", "b"], ["b"], ["c"], ["a", "c"]]
    report = run(collection_of(tmp_path, np.array([[0.0], [1], [3], [7]]), labels))
    assert report.score == pytest.approx((((1 + 2 / 3) / 2 + 1 + 1 / 3 + (1 + 2 / 3) / 2) / 4, 3 / 4, 4))


def test_a_product_is_one_hit_and_its_own_answer_only_if_there_is_no_other(tmp_path):
    collection = collection_of(tmp_path, np.array([[0.0], [1], [4], [5], [10]]), list("aabba"))
    commit(collection.store, lambda _: [[Change("1", product="0"), Change("3", product="2")]])
    report = run(collection)
    assert {one.case.record.id: one.rank for one in report.worst} == {"0": 2, "1": 2, "4": 2}
    assert report.score == pytest.approx((3.5 / 5, 2 / 5, 5))


def test_the_caller_s_queries_match_labels_by_name(tmp_path):
    collection = collection_of(tmp_path, np.array([[0.0], [10], [20]]), [7, 8, 9])
    given = [(1, "7"), (9, 8), (14, "9"), (50, "absent")]
    queries = [LabelledQuery(Example(vectors={"place": [at]}), label) for at, label in given]
    report = run(collection, queries=queries)
    assert report.score == pytest.approx((2.5 / 3, 2 / 3, 3))
    assert [(one.case.position, one.rank) for one in report.worst] == [(2, 2)]
    assert list(report.features) == ["place"]
    assert "'absent'" in report.notices[0]
    with pytest.raises(InvalidInputError, match="one query has 'absent', and one record '7'"):
        run(collection, queries=queries[3:])


def test_the_threshold_is_a_short_number_in_the_gap():
    assert best_threshold(np.array([0.1, 0.2131]), np.array([0.3977, 0.5])) == (0.3, 0, 0)
    assert best_threshold(np.array([0.1]), np.array([])) is None


def test_ids_are_labels_for_the_callers_queries(tmp_path):
    collection = collection_of(tmp_path, np.arange(5.0)[:, None], [None] * 5)
    queries = [LabelledQuery(Example(vectors={"place": [at]}), id) for at, id in ((1.1, "1"), (2.4, "3"))]
    report = evaluate(collection.store, collection.run_many, "id", queries=queries)
    assert (report.records, report.labels, report.score[:2]) == (5, 5, (0.75, 0.5))
