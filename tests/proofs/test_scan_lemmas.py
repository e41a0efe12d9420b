"""The inequalities under proofs_notes/14-exhaustive-scan.md, decided by Z3 with the source's constants."""

from fractions import Fraction

import z3
from proofs.test_lemmas import COLUMN_COUNTS, U, V, has_counter_example, is_near, is_rounding_factor, to_real

from unitfree._index import exhaustive_scan
from unitfree._metrics.intervals import bound_relative_error


def bound_roundings(count, unit):
    """Return a bound on the relative error of `count` roundings."""
    return to_real(count * unit / (1 - count * unit))


def the_product_is_a_lower_bound(slack_factor=exhaustive_scan.SLACK_FACTOR):
    """`magnitude` is the sum of the absolute cross products."""
    squares, cross, magnitude, product = z3.Reals("squares cross magnitude product")
    for feature_count in (
        3,
        10,
        (exhaustive_scan._CATEGORY_BUCKETS + 1) * exhaustive_scan._MAX_PRODUCT_COLUMNS + 2,
    ):
        slack = to_real(slack_factor * exhaustive_scan.bound_dot_product_rounding(feature_count))
        error = bound_roundings(feature_count + 3, V) * ((1 - slack) * squares + magnitude)
        assumptions = magnitude <= squares, is_near(cross, 0, magnitude)
        yield *assumptions, is_near(product, (1 - slack) * squares + cross, error), product <= squares + cross


def a_point_within_the_threshold_is_kept(error_factor=1):
    """The inflation of a measured surrogate is also an upper bound on the exact one, up to underflow."""
    exact, measured, threshold, theta = z3.Reals("exact measured threshold theta")
    for m in COLUMN_COUNTS:
        inflation = (1 + to_real(error_factor * bound_relative_error(m))) * theta
        underflow = to_real(Fraction(m, 2**1073))
        is_measured = is_near(measured, exact, bound_roundings(m + 5, U) * exact + underflow)
        assumptions = exact >= 0, is_measured, is_rounding_factor(theta, 1)
        yield (
            *assumptions,
            threshold >= to_real(2.0**-700),
            exact <= threshold,
            measured <= threshold * inflation,
        )
        yield *assumptions, exact <= measured * inflation + 2 * underflow


def test_the_product_bound_holds_and_needs_its_slack():
    assert not has_counter_example(the_product_is_a_lower_bound())
    assert has_counter_example(the_product_is_a_lower_bound(slack_factor=1))


def test_the_threshold_holds_and_needs_its_inflation():
    assert not has_counter_example(a_point_within_the_threshold_is_kept())
    assert has_counter_example(a_point_within_the_threshold_is_kept(error_factor=0.25))
