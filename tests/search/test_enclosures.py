"""Each bound that the search relies on encloses the exact value."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import mixed, tables

from unitfree import Neighbours, reference
from unitfree._index import candidate_generation
from unitfree._index.boxes import compute_box_lower_bounds
from unitfree._index.filters import selection
from unitfree._index.filters.int8_filter import Int8Filter
from unitfree._index.filters.pca_filter import PcaFilter
from unitfree._input import read_table
from unitfree._jit.simd import LANES, PANEL
from unitfree._metrics import exact
from unitfree._metrics.intervals import compute_intervals, make_pairs
from unitfree._metrics.selector import make_unrestricted_selector
from unitfree._neighbours import get_backend
from unitfree._search.backend import read_query_set
from unitfree._search.handlers.base import ALL_ROWS
from unitfree.testing import strategies


def measure_all_points(index, queries):
    """Return the search index, the tolerance, the measured `queries` and their intervals to every point."""
    config, search_index = get_backend(index).config, get_backend(index).index
    query_set = read_query_set(read_table(queries, "queries"), config, math.inf)
    tolerance = config.get_tolerance(query_set.resolutions, certifies=True, symmetric=False)
    points = search_index.points
    pairs = make_pairs(*np.divmod(np.arange(len(queries) * len(points)), len(points)))
    intervals = compute_intervals(points, query_set.table, pairs, tolerance.space, tolerance.perturbation)
    matrices = intervals._make(field.reshape(len(queries), -1) for field in intervals)
    return search_index, tolerance, query_set.table, matrices


def assert_encloses(intervals, query, point, expected):
    for endpoint, computed in zip(expected, (intervals.lower_bounds, intervals.upper_bounds), strict=True):
        error = intervals.rounding_errors[query, point]
        if np.isnan(intervals.surrogates[query, point]) and computed[query, point] > 1:  # an overflow
            assert error == np.inf or endpoint >= computed[query, point] - error
        else:
            assert abs(Fraction(computed[query, point]) - endpoint) <= error


@given(mixed.make_case_strategy(row_counts=(7, 12)))
def test_floats_enclose_the_exact_interval_and_the_reference_margin(case):
    search_index, tolerance, queries, intervals = measure_all_points(
        Neighbours.fit(case.train, **case.options), case.queries
    )
    expected = case.compute_intervals(case.queries[0])
    margins = case.compute_margins(case.queries[0], expected)
    for row_index, point in enumerate(search_index.point_of_row):
        assert (
            exact.compute_exact_interval(queries[0], search_index.points[point], tolerance.space)
            == expected[row_index]
        )
        assert_encloses(intervals, 0, point, expected[row_index])
        if tolerance.certifies:  # both round the same formula
            error = Fraction(intervals.rounding_errors[0, point])
            assert Fraction(intervals.stability_margins[0, point]) == pytest.approx(
                error + margins[row_index], rel=1e-12, abs=0
            )


@given(strategies.full_range(), st.sampled_from(mixed.METRICS))
def test_floats_enclose_the_exact_interval_over_the_float_range(problem, metric):
    search_index, _, queries, intervals = measure_all_points(
        Neighbours.fit(problem.train, scale=False, metric=metric), problem.queries
    )
    column_count = queries.shape[1]
    for point, row in enumerate(search_index.points.tolist()):
        expected = reference.interval(
            queries[0].tolist(), row, [1] * column_count, [2.0**-51] * column_count, metric
        )
        assert_encloses(intervals, 0, point, expected)


@np.errstate(all="ignore")
def assert_scores_are_lower_bounds(search_index, space, workspace, surrogates):
    """Recompute the scores of a filter that refines its hits, since its reservoirs do not hold them."""
    leaf_filter, encoded_queries, scores = (
        search_index.filter,
        workspace.scan.encoded_queries,
        workspace.scan.scores,
    )
    if not isinstance(leaf_filter, Int8Filter | PcaFilter):
        return
    packets, filter_space = (
        (workspace.traversal.packets, search_index.get_tree_space(space))
        if leaf_filter.uses_tree_coordinates()
        else (workspace.scan.packets, space)
    )
    for node in np.flatnonzero(search_index.tree.left_children == 0)[:4]:
        start = int(search_index.tree.starts[node])
        stop, scorable_mask = (
            min(start + 200, int(search_index.tree.stops[node])),
            leaf_filter.encode_queries(encoded_queries, packets, 0, node, filter_space),
        )
        for query in (query for query in range(len(surrogates)) if scorable_mask >> query & 1):
            scores.query_indices[:] = query
            leaf_filter.score_codes(encoded_queries, start, stop, space, scores, 1)
            found = scores.values[0, start % PANEL :][: stop - start].astype(float)
            assert not (
                encoded_queries.intercepts[query] + encoded_queries.slopes[query] * found
                > surrogates[query, start:stop]
            ).any()
            assert np.isfinite(found).all()


def assert_index_encloses(index, input_queries, leaf_filter=None):
    search_index, tolerance, queries, intervals = measure_all_points(index, input_queries)
    if leaf_filter is not None:
        search_index = replace(search_index, filter=leaf_filter)
    query_count = len(queries)
    capacity, surrogates = 2 * len(search_index.points) + 64, intervals.surrogates
    workspace = candidate_generation.allocate_candidate_workspace(
        search_index.filter, candidate_generation.compute_workspace_shape(search_index, query_count, capacity)
    )
    out = candidate_generation.allocate_candidate_points(query_count, capacity)
    index_queries = candidate_generation.make_index_queries(
        search_index,
        queries,
        np.zeros(query_count, np.int64),
        np.full(query_count, np.inf),
        make_unrestricted_selector(query_count),
    )
    candidate_generation.collect_candidate_points(
        candidate_generation.make_index_view(search_index, tolerance.space),
        tolerance.space,
        tolerance.pruning_bound._replace(neighbour_count=ALL_ROWS),
        index_queries,
        workspace,
        out,
    )
    rounding = (tolerance.pruning_bound.rounding_inflation - 1) / 2  # the other half is for the filter
    for query, length in enumerate(workspace.reservoirs.lengths[:query_count]):
        points = workspace.reservoirs.point_indices[query, :length]
        assert sorted(points) == list(range(len(search_index.points)))
        assert not (
            workspace.reservoirs.lower_bounds[query, :length] > surrogates[query, points] * (1 + rounding)
        ).any()
        assert not (
            workspace.reservoirs.upper_bounds[query, :length] < surrogates[query, points] * (1 - rounding)
        ).any()
    assert_scores_are_lower_bounds(search_index, tolerance.space, workspace, surrogates * (1 + rounding))
    for node, (start, stop) in enumerate(zip(search_index.tree.starts, search_index.tree.stops, strict=True)):
        with np.errstate(all="ignore"):
            lower_bounds = compute_box_lower_bounds(
                search_index.boxes,
                node,
                search_index.get_tree_space(tolerance.space),
                workspace.traversal.packets,
                0,
                np.empty(LANES),
            )[:query_count]
        assert not (lower_bounds[:, None] > surrogates[:, start:stop] * (1 + rounding)).any()


@given(
    tables.make_table_strategy(tables.DISTRIBUTIONS, [40, 1300], [1, 2, 9, 33, 70]),
    st.sampled_from([1, 1e3, 1e9]),
)
def test_boxes_and_codes_enclose_euclidean_distances(table_arguments, distance):
    table = tables.make_table(*table_arguments)
    assert_index_encloses(Neighbours.fit(table[:-6]), table[-6:] * table.dtype.type(distance))


@pytest.mark.parametrize("column_count", [33, 64, 200, 2048])
@pytest.mark.parametrize("pattern", ["flat", "one accumulation block", "half-steps"])
def test_int8_codes_enclose_distances_at_their_limits(pattern, column_count, monkeypatch):
    """Collinear rows give the largest sums. Values just below half a quantisation step all round down."""
    monkeypatch.setattr(selection, "_HAS_INT8_PRODUCTS", True)
    columns = np.arange(column_count)
    direction = {
        "flat": np.ones(column_count),
        "one accumulation block": (columns % 4 < 2) & (columns < 64),
        "half-steps": np.where(columns, 20.499, 90),
    }[pattern]
    table = np.outer([0, 0, 0, 0, 0, 0, 0, 1, -1, 0.99, -1.01, 3], direction)
    index = Neighbours.fit(table, scale=False)
    assert isinstance(get_backend(index).index.filter, Int8Filter)
    assert_index_encloses(index, np.vstack([table[7:], np.ones(column_count)]))


@pytest.mark.parametrize(
    ("rank", "noise", "offset"), [(1, 0, 0), (3, 0, 1e9), (8, 0.05, 0), (20, 1e-9, 5), (2, 0.5, 0)]
)
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_pca_boxes_enclose_distances(rank, noise, offset, dtype):
    rng = np.random.default_rng(rank)
    table = rng.normal(size=(9006, rank)) / np.arange(1, rank + 1) @ rng.normal(size=(rank, 128))
    table = (table + noise * rng.normal(size=table.shape) + offset * (dtype == "f8")).astype(dtype)
    index = Neighbours.fit(table[:9000])
    assert isinstance(get_backend(index).index.filter, PcaFilter) == (noise < 0.5)
    assert get_backend(index).index.pca_basis is not None
    assert_index_encloses(index, np.vstack([table[8997:9003], table[-2:] * 1e6]))


@given(mixed.make_case_strategy(row_counts=(40, 1300)))
def test_boxes_and_codes_enclose_the_distances_of_mixed_tables(case):
    assert_index_encloses(Neighbours.fit(case.train, **case.options), case.queries)


def fit_with_int8_filter(train, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "_should_use_int8_filter", lambda *_: True)
        index = Neighbours.fit(train, **options)
        assert isinstance(get_backend(index).index.filter, Int8Filter)
    return index


@given(
    st.integers(0, 2**16),
    st.sampled_from([12, 700]),
    st.lists(st.sampled_from(list(mixed.COLUMN_DISTRIBUTIONS)), min_size=1, max_size=4),
    st.sampled_from([1, 2, 20]),
    st.sampled_from([0, 0.01, 0.3, 0.7]),
    st.sampled_from([1, 1e3, 1e40]),
)
def test_corrected_int8_scores_enclose_the_distances_of_mixed_tables(
    seed, row_count, distributions, repeat_count, missing_fraction, distance
):
    distributions = ["gaussian", *distributions * repeat_count]
    case = mixed.make_case(seed, row_count, distributions, "euclidean", missing_fraction, query_count=8)
    factors = [1 if column in case.categorical else distance for column in range(len(distributions))]
    assert_index_encloses(fit_with_int8_filter(case.train, **case.options), case.queries * factors)


@pytest.mark.parametrize("column_count", [33, 2047])
@pytest.mark.parametrize("code", [0.499, 1.499, 32.499, 89.499])
def test_corrected_int8_scores_enclose_distances_at_their_limits(code, column_count):
    """Each query equals a row in the cells that it has, and the rows' cells are half a step from a code."""
    direction = np.where(np.arange(column_count) % 31 == 1, code, 0.499)
    direction[0] = 90
    table = np.outer([0, 0, 0, 0, 0, 0, 0, 1, -1, 0.99, -1.01, 3], direction)
    queries = np.tile(direction, (5, 1))
    for query, missing_count in zip(queries, [1, column_count // 2, column_count - 2], strict=False):
        query[1 : 1 + missing_count] = np.nan
    queries[3, 0] = queries[4, :1] = queries[4, 2:] = np.nan
    queries = np.vstack([queries, queries[:2] * 0])  # at the centre, the dot products have no slack
    assert_index_encloses(fit_with_int8_filter(table, scale=False, missing="skip"), queries)


@pytest.mark.parametrize("leaf_scale", [1e-200, 1e-40, 1, 1e40])
def test_corrected_int8_scores_enclose_distances_at_any_ratio_of_query_to_leaf(leaf_scale):
    """The penalty of a missing cell and the mismatch term each leave the range of float32."""
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=(40, 5)) * leaf_scale, np.arange(40) % 3])
    table[::3, 1] = table[::4, 2] = table[::7, 5] = np.nan
    queries = np.array([[value] * 5 + [1] for value in (0, leaf_scale, 1, 1e60)] * 2, float)
    queries[4:, 0] = queries[6:, 2:5] = queries[::3, 5] = np.nan
    index = fit_with_int8_filter(table, scale=False, missing="skip", categorical=[5])
    assert_index_encloses(index, queries)


@pytest.mark.parametrize("pattern", tables.MISSING_PATTERNS)
def test_pca_boxes_enclose_the_distances_of_mixed_tables(pattern):
    train, queries, options = tables.make_low_rank_mixed_table(pattern, 8)
    index = Neighbours.fit(train, **options)
    search_index = get_backend(index).index
    assert search_index.pca_basis is not None
    assert isinstance(search_index.filter, PcaFilter) == (pattern != "scattered cells")
    assert_index_encloses(index, queries)
    assert_index_encloses(index, queries, search_index.fallback_filter)
