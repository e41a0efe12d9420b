"""`find_pairs` lists each pair that is within the radius in both directions, once."""

import math
import time
from fractions import Fraction
from itertools import combinations

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from samples.mixed import make_case_strategy
from shards.assertions import assert_identical

from unitfree import Neighbours, reference

CASES = make_case_strategy(row_counts=(7, 12), dtypes=("f8",))
RADII = st.sampled_from([0, 0.5, 1, 2**0.5, 2, 3])
few_examples = settings(max_examples=settings().max_examples // 4)


@few_examples
@given(CASES, RADII)
def test_pairs_match_the_reference(case, radius):
    intervals = [case.compute_intervals(row) for row in case.train]
    threshold = Fraction(radius) ** reference.POWERS[case.metric]
    expected = [
        [first, second]
        for first, second in combinations(range(len(case.train)), 2)
        if max(intervals[first][second].low, intervals[second][first].low) <= threshold
    ]
    index = Neighbours.fit(case.train, **case.options)
    pairs = index.find_pairs(radius)
    assert sorted(pairs.indices.tolist()) == expected
    directed = index.nearest(case.train, len(index))
    distances = np.take_along_axis(directed.distances, directed.indices.argsort(axis=1), axis=1)
    assert pairs.distances.tolist() == np.maximum(distances, distances.T)[*pairs.indices.T].tolist()


@few_examples
@given(make_case_strategy(dtypes=("f8",)), RADII, st.randoms(use_true_random=False))
def test_pairs_depend_on_neither_row_order_nor_units(case, radius, random):
    order = np.array(random.sample(range(len(case.train)), len(case.train)))
    converted = case.convert_units([2.0 ** random.randint(-30, 30) for _ in case.importance])
    expected = Neighbours.fit(case.train, **case.options).find_pairs(radius)
    pairs = Neighbours.fit(converted.train[order], **case.options).find_pairs(radius)
    assert sorted(zip(np.sort(order[pairs.indices]).tolist(), pairs.distances, strict=True)) == sorted(
        zip(expected.indices.tolist(), expected.distances, strict=True)
    )


def test_a_nearly_empty_row_links_nothing():
    train = pl.DataFrame({"a": [0, 0, 0, 0, 9, None], "b": [0, 0, 9, None, 9, None]})
    frame = Neighbours.fit(train, missing="skip").find_pairs(1).to_frame()
    assert frame.to_dicts() == [{"first_index": 0, "second_index": 1, "distance": 0}]


@pytest.mark.parametrize("radius", [0, 0.3, math.inf])
def test_shards_and_threads_change_no_bit(radius, monkeypatch):
    rng = np.random.default_rng(0)
    train = np.where(rng.random((600, 2)) < 0.05, np.nan, rng.integers(0, 5, (600, 2)) / 10)
    expected = Neighbours.fit(train, missing="skip").find_pairs(radius)
    assert len(expected.distances) == 600 * 599 // 2 if radius == math.inf else len(expected.distances) > 600
    monkeypatch.setenv("UNITFREE_THREADS", "1")
    pairs = Neighbours.fit(da.from_array(train, chunks=((250, 0, 350), 2)), missing="skip").find_pairs(radius)
    assert_identical(pairs, expected)
    assert_frame_equal(pairs.to_frame().compute().reset_index(drop=True), expected.to_frame())
    assert_frame_equal(dask.compute(pairs)[0].to_frame(), expected.to_frame())


@pytest.mark.parametrize("is_sharded", [False, True])
def test_the_edge_of_a_caliper_does_not_depend_on_row_order(is_sharded):
    counts = []
    for step in range(3, 9):
        for train in np.array([[[0], [1 + step * 2**-52]], [[1 + step * 2**-52], [0]]]):
            index = Neighbours.fit(
                da.from_array(train, chunks=1) if is_sharded else train, constraints={0: 1}
            )
            counts.append(len(dask.compute(index.find_pairs(9).distances)[0]))
    assert counts == [1, 1] + [0, 0] * 5


@pytest.mark.parametrize(("condition", "cell"), [("equal", 1), (2, 1), ("different", 1), ("equal", np.nan)])
def test_equal_rows_are_refused_only_if_they_are_eligible(condition, cell, monkeypatch):
    monkeypatch.setattr("unitfree._runtime.memory.get_max_result_bytes", lambda: 2**24)
    index = Neighbours.fit([[0, cell]] * 2000 + [[1, 9]], constraints={1: condition})
    if condition == "different" or np.isnan(cell):
        assert len(index.find_pairs(0).distances) == 0
    else:
        with pytest.raises(MemoryError, match="equal rows alone"):
            index.find_pairs(0)


def test_one_row_has_no_pairs():
    pairs = Neighbours.fit([[1.0]], scale=False).find_pairs(1)
    assert (pairs.indices.shape, pairs.to_frame().shape) == ((0, 2), (0, 3))


@pytest.mark.parametrize("kind", ["equal", "equal in shards", "near"])
def test_too_many_pairs_are_refused_quickly(kind, monkeypatch):
    monkeypatch.setattr("unitfree._runtime.memory.get_max_result_bytes", lambda: 2**31)
    monkeypatch.setattr("unitfree._search.handlers.lists.get_max_result_bytes", lambda: 2**31)
    train = np.random.default_rng(0).normal(size=(300_000 if kind != "near" else 40_000, 2))
    train[1::25] = 0  # too few for a sample of queries to show
    index = Neighbours.fit(da.from_array(train, chunks=(100_000, 2)) if "shards" in kind else train)
    start = time.process_time()
    with pytest.raises(MemoryError, match=r"(equal rows alone|low estimate).*smaller radius"):
        index.find_pairs(9 if kind == "near" else 0)
    assert time.process_time() - start < 5


@pytest.mark.parametrize("radius", [-1, np.nan, None, "1", [1, 1]])
def test_an_invalid_radius_is_refused(radius):
    with pytest.raises(ValueError, match="radius must be a number >= 0"):
        Neighbours.fit([[1], [2]]).find_pairs(radius)
