"""The option `ranked`."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from saving.loaders import reload_via_buffers, reload_via_memory_map, reload_via_skops

from unitfree import Imputer, Neighbours, Regressor, Scaler, reference
from unitfree.sklearn import KNeighborsRegressor

MONOTONE_MAPS = [np.log, np.negative, lambda values: 235.2 / values, lambda values: 1.8 * values + 32]


def make_tables(seed, missing_share=0.0):
    """The queries equal, lie between and lie beyond the training values."""
    rng = np.random.default_rng(seed)
    train, queries = 2.0 * rng.integers(2, 9, (24, 3)), 1.0 * rng.integers(1, 20, (8, 3))
    train[:2] = [[4], [16]]
    train[2:][rng.random((22, 3)) < missing_share] = np.nan
    return train, queries


def assert_same_neighbours(actual, expected):
    assert_array_equal(actual.indices, expected.indices)
    assert_array_equal(actual.distances, expected.distances)


@settings(max_examples=30)
@given(st.integers(0), st.sampled_from(list(reference.POWERS)))
def test_ranked_equals_a_fit_on_the_ranks_of_the_reference(seed, metric):
    train, queries = make_tables(seed)
    train_ranks, query_ranks = (
        [[float(reference.compute_rank(*pair)) for pair in zip(row, train.T, strict=True)] for row in table]
        for table in (train, queries)
    )
    expected = Neighbours.fit(train_ranks, metric=metric).nearest(query_ranks)
    assert_same_neighbours(Neighbours.fit(train, ranked=True, metric=metric).nearest(queries), expected)


@settings(max_examples=30)
@given(st.integers(0), st.sampled_from(MONOTONE_MAPS), st.integers(0, 2))
def test_no_strictly_monotone_map_changes_a_result(seed, function, column):
    tables = make_tables(seed, missing_share=0.1)
    mapped = [np.where(np.arange(3) == column, function(table), table) for table in tables]
    expected, actual = (
        Neighbours.fit(train, ranked=[column], missing="skip").nearest(queries)
        for train, queries in (tables, mapped)
    )
    assert_same_neighbours(actual, expected)
    assert_array_equal(actual.stable, expected.stable)


@settings(max_examples=10)
@given(st.integers(0), st.integers(5, 24))
def test_row_order_and_chunking_change_no_prediction(seed, block_size):
    train, queries = make_tables(seed, missing_share=0.1)
    order, options = np.random.default_rng(seed).permutation(24), {"ranked": True, "missing": "skip"}
    sharded = Regressor.fit(da.from_array(train[order], (block_size, 3)), order, **options)
    model = Regressor.fit(train, np.arange(24), **options)
    assert sharded.scaler == model.scaler
    assert_array_equal(sharded.predict(queries), model.predict(queries))


def test_times_are_ranked_if_listed():
    days = np.array([1, 2, 4, 900])
    expected = Neighbours.fit({"t": days}, ranked=True).nearest({"t": days + 1}, k=2)
    index = Neighbours.fit({"t": days.astype("M8[D]")}, ranked=["t"])
    assert_same_neighbours(index.nearest({"t": (days + 1).astype("M8[D]").astype("M8[s]")}, k=2), expected)


@pytest.mark.parametrize("importance", [None, {"y": 0}])
def test_imputation_averages_values_and_not_ranks(importance):
    train = {"x": [1, 2, 3, 999_999], "y": [10.0, 1000.0, None, 7.0], "flag": [True, True, False, False]}
    imputer = Imputer.fit(train, k=2, ranked=list(train), importance=importance)
    assert imputer.transform({"x": 1.5}) == {"x": 1.5, "y": 505.0, "flag": True}


def test_a_rank_that_a_unit_conversion_could_change_is_not_stable():
    train, close = np.array([[0.1], [0.3], [0.7], [0.9]]), 0.1 + 0.2
    index = Neighbours.fit(train, ranked=True)
    assert index.nearest([[0.3], [0.5], [2.0]], k=1).stable.all()
    assert not index.nearest([close], k=1).stable
    assert not index.nearest(np.float32([0.9]), k=1).stable
    assert not Neighbours.fit([*train, [close]], ranked=True).nearest([0.9], k=1).stable


@pytest.mark.parametrize("reload", [reload_via_buffers, reload_via_memory_map, reload_via_skops])
def test_a_saved_estimator_keeps_its_ranks(reload, tmp_path):
    train, queries = make_tables(0)
    estimator = reload(KNeighborsRegressor(ranked=True).fit(train, range(24)), tmp_path / "model")
    assert_array_equal(
        estimator.predict(queries), Regressor.fit(train, range(24), ranked=True).predict(queries)
    )


@pytest.mark.parametrize(
    "train, options, message",
    [
        ([[1], [np.inf]], {"ranked": True}, "inf is not finite"),
        ([[1], [2]], {"ranked": [0], "categorical": [0]}, "ranked lists column 0, which holds categories"),
        ([[1], [2]], {"ranked": True, "scaler": Scaler([0], [1])}, "Pass it or scaler="),
        ([[1], [2]], {"ranked": "yes"}, "ranked must be a list"),
    ],
)
def test_invalid_input_is_refused(train, options, message):
    with pytest.raises(ValueError, match=message):
        Neighbours.fit(train, **options)
