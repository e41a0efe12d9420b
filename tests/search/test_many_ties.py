"""A list among many ties comes from the near rows and a prefix, and equals the list from all tied rows."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import mixed

from unitfree import Neighbours, reference
from unitfree._input import read_table
from unitfree._metrics.intervals import compute_intervals, make_pairs
from unitfree._neighbours import get_backend
from unitfree._ranking.candidates import Candidates
from unitfree._search import batch, pipeline, prefix_search
from unitfree._search.backend import read_query_set
from unitfree._search.mismatch_levels import compute_levels, plan_level_search

INTERVALS = st.tuples(st.integers(0, 12), st.integers(0, 6)).map(lambda pair: (pair[0], sum(pair)))


@given(st.lists(st.tuples(INTERVALS, st.booleans()), min_size=3, max_size=8))
@example([((11, 14), False), ((8, 12), False), ((9, 10), True)])  # needs the test of the upper endpoint
@example([((5, 9), False), ((1, 6), True), ((0, 2), False)])  # an omitted row ties with the nearest
def test_a_sufficient_prefix_gives_the_list_of_all_rows(rows):
    intervals = {row_index: reference.Interval(*interval) for row_index, (interval, _) in enumerate(rows)}
    kept = [row_index for row_index, (_, is_omitted) in enumerate(rows) if not is_omitted]
    omitted = sorted(intervals.keys() - kept)
    lowers, uppers = np.array([intervals[row_index] for row_index in kept], float).reshape(-1, 2).T.copy()
    indices, zeros = np.array(kept, np.int64), np.zeros(len(kept))
    offsets, counts = np.array([0, len(kept)]), np.ones_like(indices)
    candidates = Candidates(
        offsets, indices, counts, indices.astype(np.int32), zeros, lowers, uppers, zeros, zeros
    )
    min_endpoints = np.min([(99.0, 99.0), *map(intervals.get, omitted)], axis=0)[:, None]
    for k in 1, 2, 3:
        pruned = batch.prune_candidates(candidates, k)
        if prefix_search.is_prefix_sufficient(pruned, k, min(omitted, default=len(rows)), *min_endpoints)[0]:
            subset = {row_index: intervals[row_index] for row_index in pruned.row_indices.tolist()}
            assert reference.nearest(subset, k) == reference.nearest(intervals, k)
        else:
            assert omitted


@pytest.mark.filterwarnings("error")
def test_no_prefix_is_sufficient_without_bounds_on_the_omitted_rows():
    zeros, indices, unknown = np.zeros(2), np.arange(2), np.array([np.nan])
    candidates = Candidates(np.array([0, 2]), indices, np.ones_like(indices), indices, *[zeros] * 5)
    assert prefix_search.is_prefix_sufficient(candidates, 1, 2, np.ones(1), np.ones(1)).tolist() == [True]
    assert prefix_search.is_prefix_sufficient(candidates, 1, 2, unknown, unknown).tolist() == [False]


def measure_first_query(case, factor=1):
    """Return the tolerance, the first query, and a function that measures it to each point in a space."""
    backend = get_backend(Neighbours.fit(case.train, **case.options))
    queries = read_query_set(
        read_table(case.convert_units([factor] * case.train.shape[1]).queries[:1], "q"),
        backend.config,
        math.inf,
    )
    tolerance = backend.config.get_tolerance(queries.resolutions, certifies=True, symmetric=False)
    points = backend.index.points
    pairs = make_pairs(np.zeros(len(points)), np.arange(len(points)))
    return (
        tolerance,
        queries.table,
        lambda space: compute_intervals(points, queries.table, pairs, space, tolerance.perturbation),
    )


@given(mixed.make_case_strategy(row_counts=(40,)), st.sampled_from([1, 1e9]))
def test_the_endpoints_of_a_row_are_at_least_their_bounds_at_its_distance(case, factor):
    tolerance, query, measure = measure_first_query(case, factor)
    intervals = measure(tolerance.space)
    min_lowers, min_uppers = prefix_search.bound_endpoints(query, intervals.distances, tolerance)
    assert not (intervals.lower_bounds - intervals.stability_margins < min_lowers).any()
    assert not (intervals.upper_bounds - intervals.stability_margins < min_uppers).any()


@given(mixed.make_case_strategy((40,), ("few categories", "many categories", "grid")))
def test_a_row_beyond_the_radius_of_a_level_search_is_not_below_the_level(case):
    tolerance, _, measure = measure_first_query(case)
    levels, distances = compute_levels(tolerance.space), measure(tolerance.space).distances
    for level_index in range(1, len(levels)):
        search = plan_level_search(tolerance.space, levels, level_index)
        searched_distances = measure(search.space).distances
        assert (distances[searched_distances > search.radius] >= search.min_distance).all()
        assert (distances >= np.minimum(searched_distances, search.min_distance)).all()


def make_table(rng, numeric_count, categories, row_count):
    """Return Gaussian columns on a grid, and then the columns that `categories` describes."""
    numbers = rng.normal(size=(row_count, numeric_count)).round(2)
    codes = [
        rng.zipf(1.3, row_count) % 9000 if count == "Zipf" else rng.integers(0, count, row_count)
        for count in categories
    ]
    return np.column_stack([numbers, *codes])


def compute_lists(table, k, options):
    index, results = Neighbours.fit(table[40:], **options), []
    for found in index.nearest(table[:40], k), Neighbours.fit(table[:600], **options).nearest_others(k):
        results += [found.indices.tolist(), found.distances.tolist(), found.stable.tolist()]
    return results


@pytest.mark.parametrize("k", [1, 6])
@pytest.mark.parametrize(
    ("metric", "numeric_count", "categories", "importance", "missing_fraction", "order"),
    [
        ("euclidean", 0, [9000, 9000], None, 0, "random"),
        ("euclidean", 0, ["Zipf", "Zipf", 9000], [1, 0.3, 7], 0.1, "random"),
        ("euclidean", 0, [3, 9000, 9000], None, 0, "sorted"),
        ("manhattan", 0, [3, 9000, 9000], [0.1, 0.2, 0.3], 0, "random"),
        ("manhattan", 0, [9000, 9000], None, 0, "duplicated"),
        ("chebyshev", 0, [50, 9000], [1, 2], 0, "random"),
        ("chebyshev", 2, [1000, 4], None, 0, "random"),
        ("chebyshev", 2, [1000, 4], None, 0, "duplicated"),
        ("chebyshev", 1, [200, 50], [1, 2, 0.5], 0.1, "sorted"),
        ("chebyshev", 1, [2000], [0.2, 1], 0.3, "random"),
    ],
)
def test_the_prefix_search_changes_no_bit(
    metric, numeric_count, categories, importance, missing_fraction, order, k, monkeypatch
):
    rng = np.random.default_rng(k)
    table = make_table(rng, numeric_count, categories, 2000)
    table[:, :-1][rng.random(table[:, :-1].shape) < missing_fraction] = np.nan
    if order == "sorted":
        table[40:] = table[40:][table[40:, 0].argsort()]
    if order == "duplicated":
        table = np.vstack([table, table[-8:].repeat(200, axis=0)])[rng.permutation(3600)]
    options = {
        "metric": metric,
        "categorical": list(range(numeric_count, table.shape[1])),
        "importance": importance,
        "missing": "skip" if missing_fraction else "raise",
    }
    batches, iter_batches = [], prefix_search.PrefixSearch.iter_batches

    def record_batches(*arguments):
        batches.extend(result := list(iter_batches(*arguments)))
        return result

    monkeypatch.setattr(prefix_search.PrefixSearch, "iter_batches", record_batches)
    actual = compute_lists(table, k, options)
    assert batches
    monkeypatch.setattr(pipeline, "should_search_prefix", lambda *_: False)
    assert actual == compute_lists(table, k, options)


@pytest.mark.parametrize(
    ("metric", "numeric_count", "categories", "factor"),
    [
        ("euclidean", 0, [50_000, 50_000], 1),
        ("chebyshev", 3, [1000, 1000], 1),
        ("euclidean", 3, [], 3e9),
        ("euclidean", 9, [], 1e11),
    ],
)
def test_a_query_measures_a_small_fraction_of_its_tied_rows(
    metric, numeric_count, categories, factor, monkeypatch
):
    table = make_table(np.random.default_rng(0), numeric_count, categories, 50_020)
    index = Neighbours.fit(table[20:], metric=metric, categorical=list(range(numeric_count, table.shape[1])))
    entry_counts, allocate = [], batch.allocate_intervals
    monkeypatch.setattr(
        batch, "allocate_intervals", lambda count: allocate(entry_counts.append(count) or count)
    )
    index.nearest(table[:20] * factor)
    prefix_count = sum(entry_counts)
    monkeypatch.setattr(pipeline, "should_search_prefix", lambda *_: False)
    index.nearest(table[:20] * factor)
    assert 0 < 20 * prefix_count < sum(entry_counts)
