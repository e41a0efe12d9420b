"""The inequalities of proofs_notes/15-mixed-filters.md, decided by Z3 with the source's constants."""

from fractions import Fraction

import pytest
import z3
from proofs.test_lemmas import V, has_counter_example, is_near, is_rounding_factor, to_real

from unitfree._index.filters import corrections, dot_products, int8_filter, selection

MAX_COLUMN_COUNT = selection._INT8_COLUMN_COUNTS[-1]
# More than the relative error of a float32 sum with a term for each column, and 32 further roundings.
SUM_ERROR = (MAX_COLUMN_COUNT + 64) * V


def a_code_bounds_the_square(factor=corrections.SQUARE_FACTOR, constant=corrections.SQUARE_CONSTANT):
    code, value = z3.Reals("code value")
    is_rounded = is_near(value, code, to_real(Fraction(1, 2)))
    yield is_rounded, value * value <= to_real(factor) * code * code + to_real(constant)


def corrected_scores_are_lower_bounds(
    slack=corrections.RELATIVE_SLACK,
    norm_slack=dot_products.FLOAT32_SLACK,
    product_slack=int8_filter.RELATIVE_SLACK,
):
    """The score is as in `int8_scores_are_lower_bounds`, with one more rounding of each of its terms."""
    square, dot, sums, point_error, query_error, norm = z3.Reals("square dot sums point query norm")
    added, subtracted = z3.Reals("added subtracted")
    thetas = z3.Reals("theta_0 theta_1 theta_2 theta_3 theta_4")
    assumptions = *(value >= 0 for value in (square, point_error, query_error)), query_error <= norm
    coded = is_near(sums, 0, norm + point_error), dot <= sums + point_error + query_error
    rounded = [is_rounding_factor(theta, count, V) for theta, count in zip(thetas, (8, 6, 6), strict=False)]
    score = (
        square * (1 - to_real(norm_slack)) * thetas[0]
        - (sums + point_error * (1 + to_real(product_slack))) * thetas[1]
        - (query_error + to_real(product_slack) * norm) * thetas[2]
    )
    yield *assumptions, *coded, *rounded, score <= square - dot
    summed = [is_near(theta, 1, to_real(SUM_ERROR)) for theta in thetas[3:]]
    correction = added * (1 - to_real(slack)) * thetas[3] - subtracted * (1 + to_real(slack)) * thetas[4]
    yield added >= 0, subtracted >= 0, *summed, correction <= added - subtracted


def sparse_scores_are_lower_bounds(slack=corrections.RELATIVE_SLACK):
    """`half_steps` is g·√p/2, and `decoded` the exact distance from the query to the decoded point."""
    distance, decoded, computed, half_steps, theta, other_theta = z3.Reals("d y z e theta other_theta")
    rounding = to_real(8 * V) * (decoded + 2 * int8_filter.MAX_CODE * half_steps)
    yield (
        *(value >= 0 for value in (distance, decoded, computed, half_steps)),
        decoded <= distance + half_steps,
        computed <= decoded + rounding,
        is_near(theta, 1, to_real(SUM_ERROR)),
        is_rounding_factor(other_theta, 8, V),
        computed * (1 - to_real(slack)) * theta - half_steps * (1 + to_real(slack)) * other_theta
        <= distance * to_real(1 - 4 * V),
    )


@pytest.mark.parametrize(
    "lemma", [a_code_bounds_the_square, corrected_scores_are_lower_bounds, sparse_scores_are_lower_bounds]
)
def test_the_lemma_holds(lemma):
    assert not has_counter_example(lemma())


@pytest.mark.parametrize(
    ("lemma", "constants"),
    [
        (a_code_bounds_the_square, {"factor": 1 + 1 / 65}),
        (a_code_bounds_the_square, {"constant": 16}),
        (corrected_scores_are_lower_bounds, {"slack": 2.0**-13}),
        (corrected_scores_are_lower_bounds, {"norm_slack": 2.0**-22}),
        (corrected_scores_are_lower_bounds, {"product_slack": 2.0**-22}),
        (sparse_scores_are_lower_bounds, {"slack": 2.0**-14}),
    ],
)
def test_the_lemma_fails_with_a_weaker_constant(lemma, constants):
    assert has_counter_example(lemma(**constants))
