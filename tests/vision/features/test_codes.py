import numpy as np
import pytest
import xxhash
from scipy.spatial.distance import cdist

from lookalike_core.errors import InvalidInputError
from lookalike_vision.features.codes import CODES
from lookalike_vision.features.metrics import code_for, metric_for, unit

PLAIN = {
    "cosine": lambda a, b: cdist(a, b, "cosine"),
    "dot": lambda a, b: -a @ b.T,
    "euclidean": cdist,
}


def lopsided(count, length):
    """Like many embeddings, with one number far larger than the rest."""
    vectors = np.random.default_rng(length).standard_normal((count, length), np.float32)
    vectors[:, 0] += 30
    return vectors


@pytest.mark.parametrize("distance", PLAIN)
@pytest.mark.parametrize(("code", "tolerance"), [("float32", 1e-6), ("int8", 0.01)])
@pytest.mark.parametrize("length", [1, 3, 97, 768])
@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_vectors_come_back_and_keep_their_distances(distance, code, tolerance, length, size):
    metric, vectors = metric_for(distance, code), lopsided(20, length) * np.float32(size)
    accepted = np.array([metric.accept(vector) for vector in vectors])
    codes = metric.pack_many(vectors)
    back = metric.unpack(codes, length)
    assert (np.linalg.norm(back - accepted, axis=1) <= tolerance * np.linalg.norm(accepted, axis=1)).all()
    plain = PLAIN[distance](np.float64(back), np.float64(accepted))
    slack = 1e-4 if distance == "cosine" else 1e-5 * np.abs(plain).max()
    assert metric.distances(codes, accepted) == pytest.approx(plain, abs=slack)


@pytest.mark.parametrize("length", [256, 768])
def test_packing_again_changes_nothing(length):
    metric = metric_for("cosine", "int8")
    codes = metric.pack_many(lopsided(50, length))
    vectors = metric.unpack(codes, length)
    assert metric.pack_many(vectors) == codes
    assert not metric.distances(codes, vectors).diagonal().any()


def test_8_bits_keep_the_neighbours_of_lopsided_embeddings():
    metric, vectors = metric_for("cosine", code_for("cosine", 256)), unit(lopsided(2_100, 256))
    queries, stored = vectors[:100], vectors[100:]
    found = metric.distances(metric.pack_many(stored), queries).argsort(axis=0)[:10].T
    true = (-queries @ stored.T).argsort(axis=1)[:, :10]
    assert np.mean([np.isin(one, other).mean() for one, other in zip(found, true, strict=True)]) >= 0.98


@pytest.mark.parametrize(
    ("distance", "code", "header", "digest"),
    [("cosine", "int8", 4, "7c5213d2"), ("cosine", "skewed4", 8, "bbd145b7")],
)
def test_stored_codes_never_change(distance, code, header, digest):
    packed = metric_for(distance, code).pack(np.float32(np.arange(40) ** 2 % 37))
    assert xxhash.xxh32_hexdigest(packed[header:]) == digest


@pytest.mark.parametrize("distance", PLAIN)
@pytest.mark.parametrize("wrong", [np.nan, np.inf])
def test_numbers_must_be_finite(distance, wrong):
    with pytest.raises(InvalidInputError, match="finite"):
        metric_for(distance, "float32").accept(np.float32([1, wrong]))


def test_a_wrong_pairing_names_what_would_do():
    with pytest.raises(InvalidInputError, match="float32 or int8"):
        metric_for("dot", "skewed4")
    with pytest.raises(InvalidInputError, match="choose from cosine"):
        metric_for("manhattan", "int8")


@pytest.mark.parametrize("shape", [(100,), (1, 100), (3, 100)])
def test_a_long_table_of_int8_codes_gives_the_products_of_short_ones(shape):
    random, code = np.random.default_rng(0), CODES["int8"]
    table = code.table(code.encode(random.standard_normal((600, 100), np.float32), unit=False))
    prepared = code.prepare(random.standard_normal(shape, np.float32))
    short = np.concatenate([code.products(part, prepared) for part in np.array_split(table, 6)])
    assert code.products(table, prepared) == pytest.approx(short, abs=1e-3)
