"""`within(..., k=)` lists the first k rows of `within`."""

import math

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples.mixed import make_case_strategy
from shards.assertions import assert_identical

from unitfree import Neighbours, reference

RADII = st.sampled_from([0, 0.5, 1, 2**0.5, 3, math.inf])


@settings(max_examples=settings().max_examples // 3)
@given(make_case_strategy(dtypes=("f8",)), RADII, st.sampled_from([1, 2, 6, 12, 10**30]))
def test_lists_match_the_reference(case, radius, k):
    found = Neighbours.fit(case.train, **case.options).within(case.queries, radius, k)
    for query, indices in zip(case.queries, found.indices, strict=True):
        expected = reference.within(case.compute_intervals(query), min(radius, 1e300), case.metric)
        assert indices.tolist() == expected[:k]


@pytest.mark.parametrize("k", [1, 7, 300])
@pytest.mark.parametrize("level_count", [4, 40])
@pytest.mark.parametrize("max_radius", [3, np.inf])
def test_a_limit_truncates_each_list_on_every_backend(k, level_count, max_radius):
    rng = np.random.default_rng(k)
    train, queries = rng.integers(0, level_count, (3000, 2)) / 10, rng.integers(0, level_count, (60, 2)) / 10
    index, radii = Neighbours.fit(train), rng.choice([0, 0.2, 1, max_radius], len(queries))
    found, unlimited = index.within(queries, radii, k), index.within(queries, radii)
    assert_identical(found.indices, tuple(indices[:k] for indices in unlimited.indices))
    assert_identical(found.distances, tuple(distances[:k] for distances in unlimited.distances))
    assert_identical(Neighbours.fit(da.from_array(train, chunks=(1100, 2))).within(queries, radii, k), found)


@pytest.mark.parametrize("radius", [math.inf, np.inf, float("inf")])
def test_an_infinite_radius_gives_the_nearest_rows(radius):
    train = np.random.default_rng(0).integers(0, 9, (500, 3)) / 10
    index = Neighbours.fit(train)
    for queries in train[0], train[1], train[:3], train[3:6], train + 0.05, train[0] + 1e14:
        found, expected = index.within(queries, radius, 4), index.nearest(queries, 4)
        assert np.array_equal(found.indices, expected.indices)
        assert np.array_equal(found.distances, expected.distances)


def test_a_limit_lets_a_mass_of_equal_rows_be_searched():
    train = np.append(np.zeros(300_000), 1)[:, None]
    found = Neighbours.fit(train).within(train[:20_000], 1, k=2)
    assert np.array_equal(found.indices, np.tile([0, 1], (20_000, 1)))


@pytest.mark.parametrize("k", [0, -1, 1.0, True, "2"])
def test_an_invalid_limit_is_refused(k):
    with pytest.raises(ValueError, match="k must be an integer >= 1"):
        Neighbours.fit([[1], [2]]).within([1], 1, k)
