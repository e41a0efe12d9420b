"""Distances at the limits of the float range are correct, and rarely need exact arithmetic."""

import sys

import numpy as np
import pytest
from runtime.processes import run_python

from unitfree import Classifier, Neighbours, Regressor, Scaler, reference
from unitfree._metrics import exact
from unitfree._neighbours import get_backend
from unitfree._search import pipeline

RNG = np.random.default_rng(0)
MAX_FLOAT = sys.float_info.max


def insert_sentinel_row(table):
    table[77] = MAX_FLOAT
    return table


TABLES = {
    "a row of no-data sentinels": insert_sentinel_row(RNG.normal(size=(3100, 3))),
    "p-values": 10 ** RNG.uniform(-300, 0, (3100, 1)),
    "p-values in groups": np.column_stack([10 ** RNG.uniform(-300, 0, 3100), RNG.integers(1, 4, 3100)]),
}


@pytest.fixture
def exact_pairs(monkeypatch):
    calls, interval = [], exact.compute_exact_interval
    monkeypatch.setattr(exact, "compute_exact_interval", lambda *pair: calls.append(pair) or interval(*pair))
    return calls


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("name", TABLES)
def test_tiny_distances_are_searched_in_floats(name, metric, exact_pairs):
    train, queries, labels = TABLES[name][:3000], TABLES[name][3000:], np.arange(3000) % 3
    model = Classifier.fit(train, labels, weights="distance", metric=metric)
    found, predicted = model.neighbours.nearest(queries), model.predict(queries)
    within = model.neighbours.within(queries, found.distances[:, -1] * 1.001)
    assert len(exact_pairs) < len(queries)
    sigma = model.scaler.sigma.tolist()
    for i in range(0, 100, 20):
        approximate_distances = abs(train - queries[i]).max(axis=1)
        candidates = np.flatnonzero(approximate_distances <= 10 * np.sort(approximate_distances)[9]).tolist()
        resolutions = [reference.FLOAT64_RESOLUTION] * len(sigma)
        intervals = {
            row_index: reference.interval(queries[i], train[row_index], sigma, resolutions, metric)
            for row_index in candidates
        }
        assert found.indices[i].tolist() == within.indices[i][:5].tolist() == reference.nearest(intervals, 5)
        assert predicted[i] == reference.elect(intervals, labels, 5, True, metric)
        expected = [
            reference.distance(queries[i], train[row_index], sigma, metric) for row_index in found.indices[i]
        ]
        np.testing.assert_allclose(found.distances[i], expected, rtol=2.0**-49)


def test_huge_stability_margins_are_dropped_before_the_capacity_grows(monkeypatch):
    retried_queries, generate = [], pipeline.generate_candidates

    def record_capacity(index, space, pruning_bound, queries, capacity):
        if pruning_bound.max_inflation == np.inf and capacity > 1000:
            retried_queries.extend(queries.values)
        return generate(index, space, pruning_bound, queries, capacity)

    monkeypatch.setattr(pipeline, "generate_candidates", record_capacity)
    train, queries = np.split(TABLES["p-values in groups"], [3000])
    Neighbours.fit(train).nearest(queries)
    assert (np.array(retried_queries).reshape(-1, 2)[:, 0] > 1e-30).all()


def test_a_query_near_overflow_is_predicted_in_floats(exact_pairs):
    train = RNG.normal(size=(2000, 2)) * 10
    assert Regressor.fit(train, np.arange(2000)).predict([1e300, 1e300]) == 999.5
    assert not exact_pairs


def test_a_distance_outside_the_float_range_raises():
    index = Neighbours.fit([[0], [1e300]], scaler=Scaler([0], [1e300]))
    for call in lambda: index.nearest([2e-300], 1), lambda: index.within([[2e-300]], 0.5):
        with pytest.raises(
            ValueError, match="row 0: the distance to training row 0 is too small for float64"
        ):
            call()
    with pytest.raises(ValueError, match="squared distance at row 0 is too small"):
        index.scaler.squared_distance([0], [1e100])
    model = Regressor.fit([[0], [3 * 2.0**-999]], [0, 3], 2, "distance", scaler=index.scaler)
    assert model.predict([2.0**-999]) == 1  # a vote needs only their ratio


@pytest.mark.parametrize("distance", [1e154, 2e154, 5e154, 1e155, 1e300])
def test_a_pca_tree_loses_no_row_if_the_squared_query_norm_overflows(distance):
    train = RNG.normal(size=(4200, 3)) @ RNG.normal(size=(3, 256)) + RNG.normal(size=(4200, 256)) / 20
    model, query = Regressor.fit(train, np.arange(4200)), np.zeros(256)
    assert get_backend(model.neighbours).index.pca_basis is not None
    query[7] = distance * model.scaler.sigma[7]
    assert model.predict(query) == 2099.5


def test_the_interpreter_searches_a_leaf_whose_squared_extent_overflows():
    fit = "Neighbours.fit([[0.0], [1e200], [3.0]], scale=False)"
    code = f"from unitfree import Neighbours; print({fit}.nearest([2.0], 3).indices)"
    assert run_python(code, UNITFREE_COMPILE="never") == "[2 0 1]"


@pytest.mark.parametrize(
    ("row_count", "column_count", "duplicate_count"), [(20_000, 3, 150), (20_000, 40, 150), (200_000, 2, 900)]
)
def test_duplicates_of_a_query_do_not_trigger_a_range_scale(
    row_count, column_count, duplicate_count, monkeypatch
):
    rng, range_scales, generate = np.random.default_rng(0), set(), pipeline.generate_candidates
    train, duplicate_rows = (
        rng.normal(size=(row_count, column_count)),
        np.sort(rng.choice(row_count, duplicate_count, replace=False)),
    )
    train[duplicate_rows] = train[duplicate_rows[0]]
    index = Neighbours.fit(train)
    assert get_backend(index).index.groups.max_size == 1  # too few duplicates to be grouped
    monkeypatch.setattr(
        pipeline,
        "generate_candidates",
        lambda *arguments: range_scales.add(arguments[1].range_scale) or generate(*arguments),
    )
    found = index.nearest(train[duplicate_rows[0]])
    assert (found.indices.tolist(), found.stable, range_scales) == (duplicate_rows[:5].tolist(), True, {1})
