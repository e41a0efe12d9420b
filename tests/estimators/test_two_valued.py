"""`scale="auto"` divides a two-valued column by its range."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from unitfree import ConstantColumnError, Neighbours, reference
from unitfree.sklearn import KNeighborsClassifier, KNNImputer, NearestNeighbors

DTYPES = st.sampled_from([np.float64, np.float32])
SEEDS = st.integers(0, 2**32 - 1)


def fit_index(table, **options):
    return NearestNeighbors(**options).fit(table).neighbours_


def convert_units(table, factors):
    """Round each product once, to the dtype of `table`. The float32 products are exact in float64."""
    return (table * factors.astype(table.dtype).astype(float)).astype(table.dtype)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_one_hot_columns_have_the_geometry_of_a_category(convert):
    rng = np.random.default_rng(0)
    numbers, towns = rng.normal(5, 1, (2000, 2)) * [1, 50], np.arange(2000) % 300
    labels, table = numbers @ [1, 1 / 50] > 10, np.hstack([numbers, np.eye(300)[towns]])
    model = KNeighborsClassifier().fit(convert(table[:1700]), labels[:1700])
    mixed = np.column_stack([numbers, towns])
    expected = Neighbours.fit(mixed[:1700], categorical=[2]).nearest(mixed[1700:])
    distances, indices = model.kneighbors(convert(table[1700:]))
    assert_array_equal(indices, expected.indices)
    assert_allclose(distances, expected.distances, rtol=1e-14)
    assert model.score(convert(table[1700:]), labels[1700:]) > 0.9


def test_only_auto_uses_the_range():
    table = np.array([[-3, 1, 0], [7, 2, 0], [7, 4, 0], [7, 4, 1]])
    assert fit_index(table).scaler.sigma.tolist() == [10, table[:, 1].std(), 1]
    assert KNNImputer().fit(table).model_.scaler == fit_index(table, missing="skip").scaler
    assert_allclose(fit_index(table, scale=True).scaler.sigma, table.std(axis=0))
    assert_allclose(fit_index(table, scale=[0, 1, 2]).scaler.sigma, table.std(axis=0))


def test_range_combines_with_the_other_options():
    table = np.array([[5, 0, 0, 1, 0], [5, 8, 1, 2, 3], [5, np.nan, 1, 1, 3], [5, 8, 0, 2, 3]])
    options = {"missing": "skip", "categorical": [3], "importance": [1, 3, 1, 1, 0]}
    with pytest.raises(ConstantColumnError):
        fit_index(table, **options)
    for constant in "drop", "zero":
        index = pickle.loads(pickle.dumps(fit_index(table, constant=constant, **options)))
        nearest = index.nearest(table[0], 4)
        assert_allclose(nearest.distances[np.argsort(nearest.indices)] ** 2, [0, 9 + 1 + 2, 18 + 1, 9 + 2])


@pytest.mark.parametrize("third_value", [0.5, 1 - 1e-13, 1e-300])
def test_third_value_in_a_late_row_restores_the_standard_deviation(third_value):
    table = np.append(np.arange(300_000) % 2, third_value)[:, None]
    assert fit_index(table).scaler == Neighbours.fit(table).scaler


def test_values_that_a_unit_conversion_can_merge_count_as_one():
    column = np.array([[0], [0], [1.9], [np.nextafter(1.9, 2)]])
    factors = np.linspace(1, 2, 30)
    assert {len(np.unique(column * factor)) for factor in factors} == {2, 3}
    for factor in factors:
        assert fit_index(column * factor).scaler.sigma[0] == (column * factor).max()


def test_range_beyond_float64_raises():
    with pytest.raises(ValueError, match=r"column 0.*too large for float64"):
        fit_index([[-1.7e308], [1.7e308]])


@given(seed=SEEDS, dtype=DTYPES, offset=st.sampled_from([0, 1, 100]))
def test_neighbours_are_invariant_to_units_and_row_order(seed, dtype, offset):
    rng = np.random.default_rng(seed)
    levels = np.vstack([[0, 0, 0], [1, 1, 1], [1, 0, 2], rng.integers(0, [2, 2, 6], (17, 3))])
    table = ((levels + offset) / 10).astype(dtype)
    distances, indices = NearestNeighbors().fit(table).kneighbors()
    converted = convert_units(table, 10 ** rng.uniform(-6, 6, 3))
    index, order = fit_index(converted), rng.permutation(len(table))
    assert_array_equal(index.scaler.sigma[:2], np.ptp(converted.astype(float), axis=0)[:2])
    assert fit_index(converted[order]).scaler == index.scaler
    assert_array_equal(index.nearest_others().indices, indices)
    assert_allclose(index.nearest_others().distances, distances, rtol=1e4 * np.finfo(dtype).eps)


def run_conversion_trial(seed, dtype, ulp_count):
    """Return whether each list is stable, and whether a unit conversion changed it.

    The queries lie around the boundary of the tie between rows 1 and 2, which depends on column 0's divisor.
    Row 3 is `ulp_count` floats from an extreme of that column.
    """
    rng = np.random.default_rng(seed)
    low = dtype(rng.uniform(1, 2))
    high = dtype(low + 2.0 ** -rng.integers(0, np.finfo(dtype).nmant - 10))
    near_high = high - ulp_count * np.spacing(high)
    table = np.array([[low, 9], [high, 0], [low, 3], [near_high, 8], [low, -9]], dtype)
    divisors = fit_index(table).scaler.sigma
    level = float(dtype(low + (high - low) / 4))  # at an extreme, the column's term could not drift
    term_difference = ((float(high) - level) ** 2 - (level - float(low)) ** 2) / divisors[0] ** 2
    midpoint = 1.5 - divisors[1] ** 2 * term_difference / 6
    resolutions = [2 * float(np.finfo(dtype).eps)] * 2
    intervals = reference.intervals(table[1:3].tolist(), [level, midpoint], divisors, resolutions)
    boundary = float(intervals[1].high - intervals[0].low) * divisors[1] ** 2 / 6  # where the tie ends
    shifts = boundary * (1 + rng.choice([-1, 1], 24) * 2.0 ** rng.uniform(-12, 3, 24))
    queries = np.column_stack([np.full(24, level), midpoint + shifts]).astype(dtype)
    original, changed = fit_index(table).nearest(queries, 5), np.zeros(24, bool)
    for factors in rng.uniform(0.5, 2, (4, 2)):
        converted = fit_index(convert_units(table, factors)).nearest(convert_units(queries, factors), 5)
        changed |= (converted.indices != original.indices).any(axis=1)
    return original.stable, changed


@given(seed=SEEDS, dtype=DTYPES, ulp_count=st.integers(0, 12))
def test_stable_lists_survive_unit_conversion(seed, dtype, ulp_count):
    stable, changed = run_conversion_trial(seed, dtype, ulp_count)
    assert not (stable & changed).any()


@pytest.mark.parametrize("ulp_count", [0, 8])
def test_conversion_trials_include_stable_and_changed_lists(ulp_count):
    stable, changed = np.hstack([run_conversion_trial(seed, np.float64, ulp_count) for seed in range(40)])
    assert stable.any() and changed.any() and not (stable & changed).any()
