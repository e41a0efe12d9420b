"""`explain_distances` gives terms that combine into the distances of a search."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal
from samples.mixed import make_case_strategy

from unitfree import Neighbours, reference

TRAIN = {"box": ["a", "b"], "kg": [1.0, 3.0], "id": [7, 8], "mm": [100.0, None]}
OPTIONS = {"categorical": ["box"], "importance": {"id": 0, "kg": 3}, "missing": "skip", "scale": ["kg"]}
QUERY = {"box": "a", "kg": 1.5, "id": 0, "mm": 104}


@settings(max_examples=settings().max_examples // 2)
@given(make_case_strategy(dtypes=("f8",)), st.randoms(use_true_random=False))
def test_terms_combine_into_the_distance_in_any_row_order_and_units(case, random):
    index, order = Neighbours.fit(case.train, **case.options), random.sample(range(7), 7)
    converted = case.convert_units([2.0 ** random.randint(-30, 30) for _ in case.importance])
    converted.train[order] = converted.train[:7].copy()
    other = Neighbours.fit(converted.train, **case.options)
    for query, other_query in zip(case.queries, converted.queries, strict=True):
        found = index.nearest(query, len(index))
        terms = index.explain_distances(query, found.indices)
        assert list(terms) == case.measured_columns
        combined = (np.max if case.metric == "chebyshev" else np.sum)(list(terms.values()), axis=0)
        assert_allclose(combined, found.distances ** reference.POWERS[case.metric], rtol=2**-48)
        assert_equal(other.explain_distances(other_query, order), index.explain_distances(query, range(7)))


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("euclidean", {"box": [2, 0], "kg": [20.25, 2.25], "mm": [2, 16]}),
        ("manhattan", {"box": [2, 0], "kg": [4.5, 1.5], "mm": [2, 4]}),
        ("chebyshev", {"box": [1, 0], "kg": [4.5, 1.5], "mm": [1, 4]}),
    ],
)
def test_each_term_is_under_its_own_column_name(metric, expected):
    terms = Neighbours.fit(pl.DataFrame(TRAIN), metric=metric, **OPTIONS).explain_distances(QUERY, [1, 0])
    assert terms.columns == list(expected)
    assert terms.to_dict(as_series=False) == expected


def test_the_result_is_in_the_library_of_the_query():
    index, query = Neighbours.fit(TRAIN, **OPTIONS), pd.DataFrame([QUERY | {"kg": None}])
    terms = index.explain_distances(query, index.nearest(query, 2).indices)
    assert terms.to_dict("list") == {"box": [2, 0], "kg": [0, 0], "mm": [2, 16]}
    assert_equal(index.explain_distances(QUERY, 0), {"box": [0], "kg": [2.25], "mm": [16]})
    assert index.explain_distances(query, []).shape == (0, 3)


def test_selected_columns_keep_their_training_positions():
    index = Neighbours.fit([[1, 2, 3], [2, 4, 7]], columns=[2, 1])
    assert_equal(index.explain_distances([0, 5, 4], [0]), {1: [9], 2: [0.25]})


def test_shards_give_the_same_terms():
    train, indices = np.random.default_rng(0).normal(size=(30, 3)), [29, 0, 10, 9, 0]
    sharded = Neighbours.fit(da.from_array(train, chunks=((10, 0, 5, 15), 3)))
    expected = Neighbours.fit(train).explain_distances(train[1], indices)
    assert_equal(sharded.explain_distances(train[1], indices), expected)


def test_a_difference_may_overflow_but_a_term_may_not():
    assert_equal(Neighbours.fit([[-1e308], [1e308]]).explain_distances([1e308], [0, 1]), {0: [4, 0]})
    index = Neighbours.fit([[0.0], [2.0]])
    for value, problem in (1e200, "large"), (1e-200, "small"):
        with pytest.raises(ValueError, match=f"distance to training row 0 is too {problem} for float64"):
            index.explain_distances([value], [0])


@pytest.mark.parametrize(
    ("query", "indices", "message"),
    [
        ([[1], [2]], [0], "query must be one row, got 2"),
        (da.ones((1, 1)), [0], "query must be one row in memory"),
        ([1], [0, -1], r"indices\[1\] must be from 0 to 1, got -1"),
        ([1], [2], r"indices\[0\] must be from 0 to 1, got 2"),
        ([1], [0.0], "indices must be a sequence of integers"),
        ([1], [True, False], "indices must be a sequence of integers"),
        ([1], [[0], [1]], "indices must be a sequence of integers"),
    ],
)
def test_invalid_arguments_are_refused(query, indices, message):
    with pytest.raises(ValueError, match=message):
        Neighbours.fit([[1], [2]]).explain_distances(query, indices)
