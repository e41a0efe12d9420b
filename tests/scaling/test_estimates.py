"""The estimated μ and σ of wide tables, against the exact arithmetic that they replace."""

from fractions import Fraction
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tables

from unitfree import Moments
from unitfree._exact.double_double import compute_pair_sqrt, divide_pairs, multiply_pairs, subtract_pairs
from unitfree._scaling import statistics


def assert_estimates_are_exact(moments, ddof=0):
    exact = Moments(moments.rows, tuple(moments.columns)).compute_statistics(ddof)
    assert [values.tobytes() for values in moments.compute_statistics(ddof)] == [
        values.tobytes() for values in exact
    ]


@given(
    tables.make_table_strategy(
        tables.DISTRIBUTIONS | tables.FULL_RANGE_DISTRIBUTIONS, [2, 3, 4, 7, 64], [40]
    ),
    st.sampled_from([0, 1, 3, 2**60]),
    st.sampled_from([None, 1e-300, 1e-50, 1, 1e50]),
    st.sampled_from([0, 1, 4000]),
)
def test_estimates_have_the_bits_of_exact_arithmetic(specification, ddof, weight, offset):
    table, rng = tables.make_table(*specification) + offset, np.random.default_rng(specification[-1])
    table[:, 0], table[:, 1], table[:, 2], table[0, 3] = 0.1, 0, np.nan, np.nan
    weights = None if weight is None else weight * rng.random(len(table))
    assert_estimates_are_exact(Moments.of(table, missing="skip", sample_weight=weights), ddof)


def test_a_mean_near_a_midpoint_falls_back_to_exact_arithmetic():
    offsets = [0, *(sign * 2.0**-power for sign in (1, -1) for power in range(54, 200, 6))]
    assert_estimates_are_exact(
        Moments.of(np.array([[4, odd * 2.0**-51, offset, 0] for odd in (1, 3) for offset in offsets]).T)
    )


def test_a_column_that_is_constant_within_the_resolution_of_its_dtype_is_detected():
    table = np.float16([[2000] * 20, np.arange(2000, 2020)])
    assert Moments.of(table).compute_statistics().is_constant.tolist() == [True] * 8 + [False] * 12


def test_ordinary_columns_rarely_need_exact_arithmetic(monkeypatch):
    make_column = Mock(wraps=statistics._make_column)
    monkeypatch.setattr(statistics, "_make_column", make_column)
    table = tables.make_table("gaussian", 101, 2000) * 10 + 50
    table[:, :500] = 0
    Moments.of(table).compute_statistics()
    assert make_column.call_count < 20


@pytest.mark.parametrize("operation", [multiply_pairs, subtract_pairs, divide_pairs, compute_pair_sqrt])
def test_each_double_double_operation_is_within_its_bound(operation):
    rng = np.random.default_rng(0)
    for highs in rng.uniform(1, 2, (500, 2)):
        pairs = [(high, float(rng.uniform(-1, 1)) * 2.0**-53) for high in highs.tolist()]
        a, b = (Fraction(high) + Fraction(low) for high, low in pairs)
        actual = sum(map(Fraction, operation(*pairs[: 1 if operation is compute_pair_sqrt else 2])))
        ratio = {
            multiply_pairs: actual / (a * b),
            subtract_pairs: 1 + (actual - (a - b)) / max(a, b),
            divide_pairs: actual * b / a,
            compute_pair_sqrt: actual * actual / a,
        }[operation]
        assert abs(ratio - 1) < 2**-100
