"""The fast oracle gives the same results as the reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unitfree import reference
from unitfree.testing import oracle, strategies
from unitfree.testing._data.composite import DISTRIBUTIONS
from unitfree.testing._data.large import LAYOUTS

KINDS = (*strategies.MODERATE, *strategies.EXTREME, *strategies.INVITING, strategies.clock)
PROBLEMS = strategies.problems(KINDS) | strategies.decimal_grids() | strategies.edge_of_tie()


def assert_matches_reference(train, queries, k, ddof):
    is_varying = [not reference.is_constant(column) for column in train.T.tolist()]
    assert oracle.find_varying_columns(train).tolist() == is_varying
    columns = train[:, is_varying].T.tolist()
    try:
        sigma = [reference.standard_deviation(column, ddof) for column in columns]
    except OverflowError:
        sigma = [0]
    if 0 in sigma:
        with pytest.raises(ValueError, match="σ"):
            oracle.nearest(train, queries, k, ddof)
        return
    expected = [[reference.mean(column) for column in columns], sigma]
    assert repr([array.tolist() for array in oracle.compute_moments(train[:, is_varying], ddof)]) == repr(
        expected
    )
    intervals_by_query = (
        reference.intervals(train[:, is_varying].tolist(), q, sigma) for q in queries[:, is_varying].tolist()
    )
    assert oracle.nearest(train, queries, k, ddof) == [
        reference.nearest(intervals, k) for intervals in intervals_by_query
    ]


@given(
    PROBLEMS | strategies.with_constant_column(strategies.problems(), ulps=12), st.integers(0, 1), st.data()
)
def test_small_tables(problem, ddof, data):
    assert_matches_reference(*problem, data.draw(st.integers(1, len(problem.train))), ddof)


@pytest.mark.parametrize("layout", [*LAYOUTS, *(f"{name}/offset/shuffled" for name in DISTRIBUTIONS)])
def test_each_layout(layout):
    assert_matches_reference(*strategies.measurements(60, 2, 6, layout), 7, 0)


@pytest.mark.parametrize("row_count", [2**11 - 1, 2**13 - 1])
def test_moments_are_exact_when_every_limb_is_full(row_count):
    column = [2 - 2.0**-52] * (row_count - 1) + [2 - 2.0**-30]
    expected = [[reference.mean(column)], [reference.standard_deviation(column, 0)]]
    assert np.array(oracle.compute_moments(np.array([column]).T)).tolist() == expected


@pytest.mark.parametrize(
    ("layout", "min_fraction", "max_fraction"),
    [("scatter", 0, 0), ("grid", 0.3, 1), ("remote_grid", 0.3, 1), ("clusters", 0.1, 1), ("clocks", 0.1, 1)],
)
def test_fraction_of_queries_where_the_rule_differs_from_a_float_sort(layout, min_fraction, max_fraction):
    train, queries = strategies.measurements(1000, 2, 60, layout)
    float_order = oracle.compute_distances(train, queries).argsort(axis=1, kind="stable")[:, :10]
    assert (
        min_fraction
        <= np.mean((float_order != oracle.nearest(train, queries, 10)).any(axis=1))
        <= max_fraction
    )
