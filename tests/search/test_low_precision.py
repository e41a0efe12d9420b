"""In any dtype, a duplicate of the query comes first, and no row displaces one that is 0.4% nearer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import mixed

from unitfree import Classifier, Neighbours

DISTRIBUTIONS = {
    "float32 positions": lambda rng, size: (-93.62 + rng.normal(size=size) * 2e-3).astype("f4"),
    "float16 years": lambda rng, size: rng.integers(1950, 2030, size).astype("f2"),
    "microsecond clock": lambda rng, size: 17 * 10**14 + rng.integers(0, 300, size),
    "float64 last digits": lambda rng, size: 1e15 + rng.integers(0, 300, size) / 8,
    "int8": lambda rng, size: rng.integers(-128, 128, size).astype("i1"),
    "uint16": lambda rng, size: rng.integers(65000, 65536, size).astype("u2"),
    "int32": lambda rng, size: rng.integers(2**31 - 300, 2**31, size).astype("i4"),
    "bool": lambda rng, size: rng.random(size) < 0.5,
}


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@given(seed=st.integers(0, 2**16), column_count=st.integers(1, 3), metric=st.sampled_from(mixed.METRICS))
def test_a_duplicate_comes_first_and_ties_stay_within_the_tolerance_cap(
    distribution, seed, column_count, metric
):
    table = DISTRIBUTIONS[distribution](np.random.default_rng(seed), (220, column_count))
    train, queries = table[:200], table[190:]
    index = Neighbours.fit(train, metric=metric)
    found = index.nearest(queries, 6)
    assert np.array_equal(train[found.indices[:10, 0]], queries[:10])
    scaled_differences = (queries[:, None].astype(float) - train) / index.scaler.sigma
    distances = np.linalg.norm(
        scaled_differences, {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[metric], axis=2
    )
    for row_indices in found.indices.T:
        assert (distances[range(30), row_indices] <= 1.004 * distances.min(axis=1)).all()
        distances[range(30), row_indices] = np.inf


def test_the_nearer_float32_position_wins():
    train, query = np.float32([[-93.62], [-93.6201], [-93.7]]), np.float32([-93.62007])
    assert Neighbours.fit(train).nearest(query, 3).indices.tolist() == [1, 0, 2]
    assert Classifier.fit(train, list("abc"), k=1).predict(query) == "b"


def test_float32_grids_keep_their_ties():
    grid = np.random.default_rng(0).integers(0, 60, (2500, 2)) / 10
    results = [
        Neighbours.fit(table[:2000]).nearest(table[2000:])
        for table in (np.float32(grid * unit) for unit in (1, 2.54, 1000))
    ]
    assert all(np.array_equal(found.indices, results[0].indices) for found in results)


def test_a_tie_whose_tolerance_is_capped_is_not_stable():
    train = np.float32([[9999.9], [10000.1], [10100], [9900]])
    assert not Neighbours.fit(train).nearest(np.float32([10000]), 1).stable
