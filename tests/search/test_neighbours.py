"""Neighbour lists on complete numeric tables, against the reference and against a brute-force search."""

import copy
import dataclasses
import math
import pickle
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tables

from unitfree import Neighbours, Scaler, reference
from unitfree._input import read_table
from unitfree._metrics.selector import make_unrestricted_selector
from unitfree._neighbours import get_backend
from unitfree._search import batch, exact_fallback, pipeline
from unitfree._search.backend import read_query_set
from unitfree._search.handlers.lists import KNearestHandler
from unitfree.testing import bounds, strategies

ROW_COUNTS, COLUMN_COUNTS = [31, 33, 65, 300, 1100, 2500], [1, 2, 3, 8, 9, 17, 40]


@pytest.fixture
def exact_rankings(monkeypatch):
    """The arguments of each call that ranks a query in exact arithmetic."""
    calls, rank_exactly = [], exact_fallback._rank_exactly
    monkeypatch.setattr(
        exact_fallback, "_rank_exactly", lambda *args: calls.append(args) or rank_exactly(*args)
    )
    return calls


def assert_within_bound(distance, square, column_count):
    relative_error = Fraction(bounds.distance_error(column_count))
    underflow = Fraction(math.ulp(0.0))
    assert max(Fraction(distance) - underflow, 0) ** 2 <= square * (1 + relative_error) ** 2
    assert (Fraction(distance) + underflow) ** 2 >= square * (1 - relative_error) ** 2
    assert square or distance == 0


def assert_neighbour_list(indices, distances, intervals, expected, column_count):
    assert indices.tolist() == expected
    for row_index, distance in zip(expected, distances, strict=True):
        assert_within_bound(distance, sum(intervals[row_index]) / 2, column_count)


@given(strategies.full_range(rows=(2, 10)) | strategies.float32_problems(), st.data())
def test_search_equals_the_reference_over_the_float_range(problem, data):
    train, queries = problem
    sigma = [reference.standard_deviation(column) or math.ulp(0.0) for column in train.T.tolist()]
    index, column_count = Neighbours.fit(train, scaler=Scaler(np.zeros(len(sigma)), sigma)), len(sigma)
    k = data.draw(st.integers(1, len(train)), label="k")
    for query in queries:
        intervals = tables.compute_exact_intervals(index, train, query)
        expected = reference.nearest(intervals, k)
        try:
            max_distance = max(
                reference.rounded_root(sum(intervals[row_index]) / 2) for row_index in expected
            )
        except OverflowError:
            with pytest.raises(ValueError, match="too large for float64"):
                index.nearest(query, k)
            continue
        expected_within = reference.within(intervals, max_distance)
        for search, size, expected_rows in (
            (index.nearest, k, expected),
            (index.within, max_distance, expected_within),
        ):
            squares = [sum(intervals[row_index]) / 2 for row_index in expected_rows]
            if any(square and not reference.rounded_root(square) for square in squares):
                with pytest.raises(ValueError, match="too small for float64"):
                    search(query, size)
            else:
                found = search(query, size)
                assert_neighbour_list(found.indices, found.distances, intervals, expected_rows, column_count)


@given(strategies.problems(rows=(2, 10)), st.data())
def test_nearest_others_equals_the_reference(problem, data):
    train, index = problem.train, Neighbours.fit(problem.train)
    k = data.draw(st.integers(1, len(train) - 1), label="k")
    found = index.nearest_others(k)
    for row_index, row in enumerate(train):
        intervals = tables.compute_exact_intervals(index, train, row, excluded_row=row_index)
        assert_neighbour_list(
            found.indices[row_index],
            found.distances[row_index],
            intervals,
            reference.nearest(intervals, k),
            len(row),
        )


@given(
    tables.make_table_strategy(tables.DISTRIBUTIONS, ROW_COUNTS, COLUMN_COUNTS),
    st.sampled_from([1, 2, 5, 24]),
    st.sampled_from([1, 5, 11, 140]),
)
def test_the_tree_and_filter_lose_no_row(table_arguments, k, query_count):
    distribution, row_count, column_count, seed = table_arguments
    table = tables.make_table(distribution, row_count + query_count, column_count, seed)
    train, queries, index = table[:row_count], table[row_count:], Neighbours.fit(table[:row_count])
    found, others, i, excluded_row = (
        index.nearest(queries, k),
        index.nearest_others(k),
        seed % query_count,
        seed % row_count,
    )
    intervals = tables.compute_exact_intervals(index, train, queries[i], nearest_count=k)
    assert_neighbour_list(
        found.indices[i], found.distances[i], intervals, reference.nearest(intervals, k), column_count
    )
    radius = found.distances[i].max()
    within = index.within(queries, radius).indices[i]
    assert set(within.tolist()) == {
        row_index for row_index, row in intervals.items() if row.low <= Fraction(radius) ** 2
    }
    assert (
        within[:k].tolist()
        == [row_index for row_index in found.indices[i] if row_index in within][: len(within)]
    )
    assert others.indices[excluded_row].tolist() == reference.nearest(
        tables.compute_exact_intervals(index, train, train[excluded_row], k, excluded_row), k
    )


@pytest.mark.parametrize("column_count", [2, 7, 70])
@pytest.mark.parametrize("distribution", tables.DISTRIBUTIONS)
def test_every_query_of_a_large_search_has_the_smallest_distances(distribution, column_count, exact_rankings):
    table = tables.make_table(distribution, 9_300, column_count)
    train, queries = table[:9_001], table[9_001:]
    index = Neighbours.fit(train)
    found = index.nearest(queries, k=7)
    for query, indices, distances in zip(queries, found.indices, found.distances, strict=True):
        all_distances = np.sqrt(index.scaler.squared_distance(query, train))
        assert np.array_equal(distances, all_distances[indices])  # the same bits on both paths
        input_error = np.linalg.norm(index.scaler.resolution * 2 * query.astype(float) / index.scaler.sigma)
        tie_tolerance = (2.0**-30 + index.scaler.resolution[0]) * distances + input_error
        assert (abs(distances - np.sort(all_distances)[:7]) <= 2 * tie_tolerance).all()
    assert not exact_rankings  # ordinary ties need no exact arithmetic, however many rows tie


@pytest.mark.parametrize("distance", [1e3, 1e8, 1e9, 3e9, 1e10, 1e12, 1e17, 1e100, 1e200])
@pytest.mark.parametrize("distribution", ["gaussian", "sorted"])
def test_far_queries_equal_the_reference(distribution, distance):
    train = tables.make_table(distribution, 700, 2)
    index, queries = Neighbours.fit(train), distance * np.array([[1, 0.3], [-0.2, -1]])
    for query, indices in zip(queries, index.nearest(queries, k=4).indices, strict=True):
        assert indices.tolist() == reference.nearest(tables.compute_exact_intervals(index, train, query), 4)


def search_brute_force(index, queries, k):
    """Rank the first `k` rows of every point, without the tree, a filter or the far-query test."""
    backend, query_count = get_backend(index), len(queries)
    config, search_index, offsets = backend.config, backend.index, backend.index.get_group_offsets()
    query_set = read_query_set(read_table(queries, "queries"), config, math.inf)
    ranks_in_group = np.arange(len(index)) - offsets[:-1].repeat(np.diff(offsets))
    row_indices = np.tile(search_index.groups.row_indices[ranks_in_group < k], query_count).astype(np.int64)
    candidates = batch.make_candidate_rows(
        np.arange(query_count + 1) * (len(row_indices) // query_count),
        search_index.point_of_row[row_indices],
        row_indices,
        np.ones_like(row_indices),
    )
    query_batch = batch.QueryBatch(
        np.arange(query_count),
        query_set.table,
        np.full(query_count, np.inf),
        make_unrestricted_selector(query_count),
    )
    handler = KNearestHandler(k).begin(query_set)
    tolerance = config.get_tolerance(query_set.resolutions, certifies=True, symmetric=False)
    exact_fallback.process_batch(
        batch.measure_candidates(query_batch, tolerance, search_index.points, None, candidates), handler
    )
    return handler.get_result()


@pytest.mark.parametrize(
    "distribution", ["gaussian", "sorted", "decimal grid", "large offset", "float32 grid"]
)
@pytest.mark.parametrize(("column_count", "k"), [(1, 1), (3, 5), (9, 14)])
def test_far_queries_equal_a_brute_force_search_and_gain_no_certificate(distribution, column_count, k):
    train, rng = tables.make_table(distribution, 4000, column_count), np.random.default_rng(column_count)
    offsets = rng.normal(size=(200, column_count)) * 10 ** rng.uniform(4, 15, (200, 1))
    index, queries = Neighbours.fit(train), train.mean(axis=0) + offsets * train.std(axis=0)
    found, expected = index.nearest(queries, k), search_brute_force(index, queries, k)
    assert np.array_equal(found.indices, expected.indices)
    assert np.array_equal(found.distances, expected.distances)
    assert not (found.stable & ~expected.stable).any()
    assert found.stable.sum() >= 0.95 * expected.stable.sum()


def count_searches(monkeypatch, dtype, distance):
    """Search for 100 far queries among 30,000 rows, and return the number of queries at each capacity."""
    table = tables.make_table("gaussian", 30_100, 3).astype(dtype)
    counts, generate = Counter(), pipeline.generate_candidates

    def record_capacity(index, space, pruning_bound, queries, capacity):
        counts.update([capacity] * len(queries.values))
        return generate(index, space, pruning_bound, queries, capacity)

    monkeypatch.setattr(pipeline, "generate_candidates", record_capacity)
    Neighbours.fit(table[100:]).nearest(table[:100] * distance)
    return counts


@pytest.mark.parametrize("distance", [1e12, 1e30])
def test_queries_for_which_all_rows_tie_are_not_retried(monkeypatch, distance):
    assert 100 <= count_searches(monkeypatch, "f8", distance).total() <= 105


@pytest.mark.parametrize(("dtype", "distance"), [("f8", 2e9), ("f4", 1e7)])
def test_the_capacities_of_a_far_query_sum_to_a_multiple_of_the_row_count(monkeypatch, dtype, distance):
    """The last capacity is at most twice the row count, and the earlier ones are a geometric series."""
    counts = count_searches(monkeypatch, dtype, distance)
    assert counts.total() >= 100
    assert sum(counts.elements()) <= 100 * 4 * 30_000


def test_a_far_training_row_finds_the_others_with_the_lowest_indices():
    train = tables.make_table("gaussian", 900, 2)
    train[1] = 1e13
    assert Neighbours.fit(train).nearest_others(k=3).indices[1].tolist() == [0, 2, 3]


@given(strategies.edge_of_tie())
def test_the_tie_boundary_equals_the_reference(problem):
    assert Neighbours.fit(problem.train).nearest(problem.queries, k=1).indices.tolist() == [[0], [1]]


def test_an_ambiguous_comparison_falls_back_to_exact_arithmetic(exact_rankings):
    train = np.arange(500.0)[::-1, None] + 1
    index = Neighbours.fit(train, scaler=Scaler([0], [1]))
    lower_bound = tables.compute_exact_intervals(index, train, [0])[100].low
    root = reference.rounded_root(lower_bound)
    lengths = {
        len(index.within([0], radius).indices)
        for radius in (math.nextafter(root, 0), math.nextafter(root, 999))
    }
    assert lengths == {399, 400}
    assert len(exact_rankings) == 2


@given(strategies.decimal_grids(rows=(3, 25)), st.data())
def test_every_search_on_a_grid_is_invariant_under_unit_conversion(problem, data):
    factors = data.draw(strategies.unit_factors(problem.train.shape[1]), label="factors")
    before, after = Neighbours.fit(problem.train), Neighbours.fit(problem.train * factors)
    k = len(problem.train) - 1
    assert np.array_equal(before.nearest_others(k).indices, after.nearest_others(k).indices)
    for query in problem.queries:
        assert np.array_equal(
            before.within(query, math.inf).indices, after.within(query * factors, math.inf).indices
        )


@pytest.mark.parametrize("column_count", [3, 20])
def test_results_are_independent_of_batch_thread_count_and_larger_k(monkeypatch, column_count):
    table = tables.make_table("decimal grid", 23_000, column_count)
    train, queries, results = table[:20_000], table[20_000:], []
    for thread_count in "1", "3":
        monkeypatch.setenv("UNITFREE_THREADS", thread_count)
        index = Neighbours.fit(train)
        results.append(index.nearest(queries, k=5))
    longer, single_results = (
        index.nearest(queries[::-1], k=150),
        [index.nearest(query, k=5) for query in queries[:50]],
    )
    for name in "indices", "distances":
        first, second = (getattr(found, name) for found in results)
        assert np.array_equal(first, second)
        assert np.array_equal(first, getattr(longer, name)[::-1, :5])
        assert np.array_equal(first[:50], [getattr(found, name) for found in single_results])


@pytest.mark.parametrize(
    ("train", "queries", "expected"),
    [
        ([[1, 100], [2, 130]], [[1.4, 128]], 1),
        ([[1000, 100], [2000, 130]], [[1400, 128]], 1),
        ([[0], [3], [1e10]], [[2]], 1),
        ([[1e160], [3e160]], [[2.5e160]], 1),
        ([[2], [4], [6], [10]], [[5]], 1),
        ([[20], [40], [60], [100]], [[50]], 1),
        ([[0, 0], [2, 2]], [[0, 3]], 1),
        ([[0, 0], [2, 2]], [[0, 3], [0, 100]], 1),
    ],
)
def test_nearest_row_under_mixed_units_extreme_values_and_ties(train, queries, expected):
    assert Neighbours.fit(train).nearest(queries, k=1).indices[0, 0] == expected


def test_the_result_for_one_point_has_no_query_axis():
    index = Neighbours.fit([[0, 5], [2, 5], [2, 5], [8, 5]], constant="drop")
    found, within = index.nearest([2, 99], k=3), index.within([2, 99], 0)
    assert (found.indices.tolist(), found.distances.tolist(), found.stable) == (
        [1, 2, 0],
        [0, 0, 2 / 3],
        True,
    )
    assert (within.indices.tolist(), within.distances.tolist(), within.stable) == ([1, 2], [0, 0], True)
    assert index.nearest_others(k=1).indices.tolist() == [[1], [2], [1], [1]]
    assert [len(indices) for indices in index.within([[5, 0], [2, 0]], 0.5).indices] == [0, 2]


def test_k_may_be_the_row_count_and_the_radius_may_be_infinite():
    train = tables.make_table("few distinct rows", 3000, 2)
    index = Neighbours.fit(train)
    found, squares = index.nearest(train[:3], k=3000), index.scaler.squared_distance(train[2], train)
    assert np.array_equal(found.indices[2], np.argsort(squares, kind="stable"))
    assert np.array_equal(index.within(train[:3], math.inf).indices, found.indices)


@pytest.mark.parametrize(
    "copy_index", [lambda index: index, copy.deepcopy, lambda index: pickle.loads(pickle.dumps(index))]
)
def test_an_index_and_its_copies_are_frozen(copy_index):
    train = tables.make_table("float32 grid", 200, 3)
    expected, index = Neighbours.fit(train).nearest_others(), copy_index(Neighbours.fit(train))
    train[:] = 0
    for name, value in dataclasses.asdict(index.nearest_others()).items():
        assert np.array_equal(value, getattr(expected, name))
    backend = get_backend(index)
    assert not any(
        array.flags.writeable for array in (*backend.index.list_arrays(), backend.config.space.divisors)
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        index.scaler = None
