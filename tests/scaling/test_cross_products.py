"""The sums of products of columns are exact, and the correlations and W have the reference's bits."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from samples.tables import DISTRIBUTIONS, FULL_RANGE_DISTRIBUTIONS, make_table, make_table_strategy

from unitfree import reference
from unitfree._metrics.mahalanobis import compute_whitening_matrix
from unitfree._scaling import cross_product_kernels
from unitfree._scaling.cross_products import sum_cross_products


def sum_table(table):
    return sum_cross_products(table, abs(table).max(axis=0))


def convert_to_fractions(products):
    units = np.array([Fraction(2) ** exponent for exponent in products.exponents.tolist()])
    return products.sums * np.outer(units, units)


@settings(max_examples=settings.default.max_examples // 4)
@given(make_table_strategy(DISTRIBUTIONS | FULL_RANGE_DISTRIBUTIONS, [2, 9, 300], [1, 2, 4]), st.data())
def test_sums_are_exact_for_any_row_order_and_chunking(arguments, data):
    table = make_table(*arguments)
    integers = np.array([[int(Fraction(x) * 2**1074) for x in [1, *row]] for row in table.tolist()], object)
    expected = integers.T @ integers * Fraction(1, 4**1074)
    assert_array_equal(convert_to_fractions(sum_table(table)), expected)
    shuffled = np.random.default_rng(0).permutation(table)
    first, second = np.split(shuffled, [data.draw(st.integers(1, len(table) - 1))])
    assert_array_equal(convert_to_fractions(sum_table(first) + sum_table(second)), expected)


def test_the_largest_limbs_overflow_no_sum(monkeypatch):
    monkeypatch.setenv("UNITFREE_THREADS", "1")
    row_count, value = 3 * cross_product_kernels.MAX_ROW_COUNT + 5, 2**22 - 1
    table = np.tile([float(value), -float(value)], (row_count, 1))
    row = np.array([1, value, -value], object)
    assert_array_equal(convert_to_fractions(sum_table(table)), row_count * np.outer(row, row))


@pytest.mark.parametrize(
    "distribution", ["gaussian", "large offset", "float32 grid", "heavy tails", *FULL_RANGE_DISTRIBUTIONS]
)
def test_correlations_and_whitening_have_the_bits_of_the_reference(distribution):
    table = make_table(distribution, 40, 3)
    correlations, columns = sum_table(table).compute_correlations(), table.T.tolist()
    assert correlations.tolist() == [[reference.compute_correlation(a, b) for a in columns] for b in columns]
    matrix = compute_whitening_matrix(correlations)
    assert matrix.tolist() == reference.compute_whitening(table.tolist())
    np.testing.assert_allclose(matrix.T @ matrix @ correlations, np.eye(3), atol=1e-9)
