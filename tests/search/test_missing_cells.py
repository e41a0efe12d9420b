"""A column that the query lacks is left out, and a cell that only the training row lacks is a mismatch."""

import math
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from samples import mixed

from unitfree import Classifier, Imputer, Neighbours, Regressor, Scaler
from unitfree._index.start_nodes import find_start_nodes
from unitfree._metrics import intervals
from unitfree._neighbours import get_backend
from unitfree._search import batch

HOUSES = {"sqft": [1000, 1500, 3000, None], "beds": [2, 3, 5, 3]}


def test_a_nearly_empty_row_is_not_the_nearest_neighbour():
    model = Regressor.fit(HOUSES, [100, 150, 300, 900], 3, "distance", missing="skip")
    assert model.predict([1501, 3]) == pytest.approx(150, abs=1)


@pytest.mark.parametrize(("metric", "expected"), [("euclidean", 2**0.5), ("manhattan", 2), ("chebyshev", 1)])
@pytest.mark.parametrize("importance", [1, 4, 2.0**-700, 2.0**700])
@pytest.mark.parametrize(("options", "scale"), [({}, 1), ({"scale": False}, 30), ({"categorical": [0]}, 1)])
def test_a_missing_training_cell_is_one_mismatch(metric, expected, importance, options, scale):
    train = [[10, 0], [70, 1], [None, 1]]  # σ is 30
    index = Neighbours.fit(train, missing="skip", metric=metric, importance=[importance] * 2, **options)
    for loaded in index, pickle.loads(pickle.dumps(index)):
        found = loaded.nearest([70, 1], 3)
        distances = dict(zip(found.indices.tolist(), found.distances.tolist(), strict=True))
        assert distances[1] == 0
        assert distances[2] == pytest.approx(expected * scale * importance, rel=2.0**-50, abs=0)
        assert loaded.nearest([None, 1], 2).distances.tolist() == [0, 0]


@pytest.mark.parametrize("values", [[7, 7], [0.3, 0.1 + 0.2], [None, None]])
def test_a_mismatch_in_an_unscaled_constant_column_is_one_unit(values):
    index = Neighbours.fit([[values[0], 0], [values[1], 9], [None, 4]], missing="skip", scale=False)
    assert index.nearest([7, 4], 1).distances.tolist() == [math.sqrt(2)]


@given(mixed.make_case_strategy(missing_fractions=(0.3, 0.7)))
def test_only_a_row_that_equals_every_cell_of_the_query_is_at_distance_zero(case):
    found = Neighbours.fit(case.train, **case.options).within(case.train, 0)
    train = case.train[:, case.measured_columns]
    for query, indices in zip(train, found.indices, strict=True):
        assert indices.tolist() == np.flatnonzero(((train == query) | np.isnan(query)).all(axis=1)).tolist()


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_every_row_votes_for_a_query_without_cells(weights):
    queries = [[None, None], [1000, 2]]
    regressor = Regressor.fit(HOUSES, [100, 150, 300, 900], 1, weights, missing="skip")
    classifier = Classifier.fit(HOUSES, list("abbc"), 1, weights, missing="skip")
    assert regressor.predict(queries).tolist() == [362.5, 100]
    assert classifier.predict(queries).tolist() == ["b", "a"]
    assert classifier.predict_proba(queries).tolist() == [[0.25, 0.5, 0.25], [1, 0, 0]]
    assert classifier.voters(queries).indices[0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("method", ["nearest", "within"])
def test_a_list_for_a_query_without_cells_is_refused(method):
    search = getattr(Neighbours.fit(HOUSES, missing="skip"), method)
    with pytest.raises(ValueError, match="queries, row 1 has no value in any measured column"):
        search(np.array([[1000, 2], [np.nan, np.nan]]), 2)


@pytest.mark.parametrize(
    ("model_type", "method", "is_sharded"),
    [
        (model_type, method, is_sharded)
        for model_type, method in [
            (Classifier, "predict"),
            (Classifier, "predict_proba"),
            (Regressor, "predict"),
        ]
        for is_sharded in (False, True)
    ]
    + [(Imputer, "transform", False)],
)
def test_many_queries_without_cells_measure_as_many_pairs_as_one(model_type, method, is_sharded, monkeypatch):
    train, pair_counts, fill_intervals = (
        np.random.default_rng(0).normal(size=(2000, 2)),
        [],
        intervals.fill_intervals,
    )

    def record_pairs(points, queries, pairs, *arguments):
        pair_counts.append(pairs.offsets[-1])
        return fill_intervals(points, queries, pairs, *arguments)

    monkeypatch.setattr(batch, "get_interval_kernel", lambda _: record_pairs)
    targets = [] if model_type is Imputer else [np.arange(2000) % 3]
    with dask.config.set(scheduler="synchronous"):
        model = model_type.fit(
            da.from_array(train, (700, 2)) if is_sharded else train, *targets, missing="skip"
        )
        expected = getattr(model, method)([[None, None]])
        single_query_count = sum(pair_counts)
        pair_counts.clear()
        actual = getattr(model, method)(np.full((3000, 2), np.nan))
    assert np.array_equal(actual, np.repeat(expected, 3000, axis=0))
    assert sum(pair_counts) == single_query_count == 2000 * (1 + is_sharded)  # a merge measures them again


@pytest.mark.parametrize("missing", ["raise", "skip"])
@pytest.mark.parametrize("table", [[1, np.nan], [[1, 2], [1, np.nan]]])
def test_squared_distance_suggests_no_option_for_a_missing_cell(missing, table):
    scaler = Scaler.fit([[0, 0], [2, 2]], missing=missing)
    for a, b in (table, np.ones_like(table)), (np.ones_like(table), table):
        with pytest.raises(
            ValueError, match=r"column 1: the value is missing.*squared_distance needs"
        ) as caught:
            scaler.squared_distance(a, b)
        assert "missing=" not in str(caught.value)


@pytest.mark.parametrize(("missing_fraction", "starts_among_missing"), [(0.1, False), (0.5, True)])
def test_a_query_starts_among_the_rows_that_lack_its_column_if_those_are_many(
    missing_fraction, starts_among_missing
):
    rng = np.random.default_rng(0)
    train = rng.normal(size=(4000, 2))
    train[rng.random(len(train)) < missing_fraction, 0] = np.nan
    index, nodes = get_backend(Neighbours.fit(train, missing="skip")).index, np.empty(1, np.int64)
    find_start_nodes(np.array([[np.nan, 0.0]]), index.tree, 5, nodes)
    points = index.points[index.tree.starts[nodes[0]] : index.tree.stops[nodes[0]]]
    assert set(np.isnan(points[:, 0]).tolist()) == {starts_among_missing}
