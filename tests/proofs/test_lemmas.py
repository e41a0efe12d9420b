"""The real inequalities under the notes that Coq does not prove, decided by Z3 with the source's constants.

A lemma takes its constants as defaults and returns its assumptions, then its conclusion. It must
hold as it stands, and have a counter-example for each of the weaker constants listed above it.
"""

from fractions import Fraction
from functools import partial
from itertools import product
from math import isqrt

import numpy as np
import pytest
import z3

from unitfree import reference
from unitfree._exact import limbs
from unitfree._index.filters import dot_products, float32_filter, int8_filter, int16_filter, pca_filter
from unitfree._index.filters.int16_filter import bound_dot_product_error
from unitfree._input.cells import RESOLUTIONS
from unitfree._metrics import intervals, mahalanobis, minkowski
from unitfree._metrics.intervals import bound_relative_error
from unitfree._ranking import certificate
from unitfree._scaling import cross_product_kernels, sum_kernels
from unitfree._search import tolerance
from unitfree.testing import bounds

U, V = Fraction(1, 2**53), Fraction(1, 2**24)  # one rounding in float64, and in float32
COLUMN_COUNTS = 1, 2, 64, 2**20
# The rule's ε, and two roundings of the coarser of rows and queries.
DTYPE_PAIRS = [
    (Fraction(epsilon), certificate.ROUNDING_COUNT * Fraction(coarser) / 4)
    for epsilon, coarser in product(RESOLUTIONS, repeat=2)
]
# The coefficients of z·r, of r² and of r in step 1 of the filter's proof, which step 2 assumes.
CROSS_COEFFICIENT, SQUARE_COEFFICIENT, LINEAR_COEFFICIENT = map(Fraction, ("4.1", "7.2", "3.1"))
LEMMAS, WEAKENED = [], []


def register_lemma(lemmas, weakened, /, **weaker_constants):
    def register(function):
        lemmas.append(function)
        for name, value in weaker_constants.items():
            weakened.append(pytest.param(function, {name: value}, id=f"{function.__name__}-{name}"))
        return function

    return register


lemma = partial(register_lemma, LEMMAS, WEAKENED)


def to_real(value):
    """Return the exact value of `value`. Z3 would parse a float from its decimal digits."""
    return z3.RealVal(Fraction(value))


def is_near(value, centre, distance):
    return z3.And(value - centre <= distance, centre - value <= distance)


def is_rounding_factor(factor, count, unit=U):
    return z3.And((1 - unit) ** count <= factor, factor <= (1 + unit) ** count)


def has_counter_example(cases):
    for *assumptions, conclusion in cases:
        solver = z3.SolverFor("QF_NRA")
        solver.set(timeout=60_000)
        solver.add(*assumptions, z3.Not(conclusion))
        result = solver.check()
        assert result != z3.unknown
        if result == z3.sat:
            return True
    return False


@pytest.mark.parametrize("statement", LEMMAS, ids=lambda statement: statement.__name__)
def test_lemma_holds(statement):
    assert not has_counter_example(statement())


@pytest.mark.parametrize(("statement", "constants"), WEAKENED)
def test_lemma_fails_with_a_weaker_constant(statement, constants):
    assert has_counter_example(statement(**constants))


RHO, MAX_DELTA = to_real(minkowski.RELATIVE_TOLERANCE), to_real(certificate.MAX_SCALE_PERTURBATION)
MAX_ERROR = to_real(bound_relative_error(COLUMN_COUNTS[-1]))
MAX_KAPPA = to_real(tolerance.RESOLUTION_FACTOR) * (to_real(max(RESOLUTIONS)) + MAX_DELTA) + 2 * MAX_ERROR
ZERO, ONE = np.zeros(1), np.ones(1)


@lemma(exact_integers=2**52)
def block_sums_are_exact(exact_integers=2**53):
    a, b, row_count = z3.Reals("a b row_count")
    limb = 2 ** (limbs.LIMB_BITS - 1)
    yield (
        is_near(a, 0, limb),
        is_near(b, 0, limb),
        is_near(row_count, 0, sum_kernels.BLOCK_ROWS),
        is_near(row_count * a * b, 0, exact_integers),
    )
    yield (
        is_near(a, 0, 2 * limb**2),
        is_near(row_count, 0, sum_kernels.BLOCK_ROWS),
        is_near(row_count * a, 0, exact_integers),
    )


# The bounds of claim 4 are linear, so their coefficients can be read off at unit points.
_Z_COEFFICIENT = bounds.transform_error(np.array([[-1.0], [1.0]]), ONE, bounds.Accuracy(ZERO, ZERO))[0]
_CONVERSION_ERROR = bounds.conversion_error(ONE, ONE)[0]


@lemma(z_coefficient=2 * U)
def transform_is_within_its_bound(z_coefficient=_Z_COEFFICIENT):
    """With a third rounding, for a port that multiplies by 1/σ."""
    z, alpha, beta, theta, a = z3.Reals("z alpha beta theta a")
    higher_orders = to_real(bounds._MARGIN)
    bound = (a * higher_orders + z * (U * higher_orders + to_real(z_coefficient))) / (1 - U)
    fit = z >= 0, is_near(alpha, 0, a), is_near(beta, 0, U), is_rounding_factor(theta, 3)
    yield *fit, is_near((z - alpha) * theta, z * (1 + beta), bound * (1 + beta))


@lemma(conversion_error=U / 2)
def converted_difference_is_within_its_bound(conversion_error=_CONVERSION_ERROR):
    difference, perturbed, beta, c = z3.Reals("difference perturbed beta c")  # in units of (|q| + |x|)/σ
    assumptions = difference >= 0, is_near(perturbed, difference, U), is_near(beta, 0, c), 2 * c < 1
    yield (
        *assumptions,
        is_near(
            perturbed * (1 - c),
            difference * (1 + beta) * (1 - c),
            (c * difference + to_real(conversion_error)) * (1 + beta),
        ),
    )


@lemma(error=lambda column_count: bound_relative_error(column_count) / 2)
def rounding_error_covers_an_endpoint_and_a_comparison(error=bound_relative_error):
    """Half of the rounding error covers an endpoint, which leaves half for the roundings in a comparison."""
    upper, computed = z3.Reals("upper computed")
    for column_count in COLUMN_COUNTS:
        gamma = (column_count + 8) * U / (1 - (column_count + 8) * U)
        yield (
            upper > 0,
            is_near(computed, upper, gamma * upper),
            gamma * upper <= to_real(error(column_count)) / 2 * computed,
        )


def select_min(a, b):
    return z3.If(a < b, a, b)


def compute_euclidean_margin(z, shift, rounding, delta):
    """Return one column's part of the margin, as in `reference._bound_term_perturbation`."""
    change = (1 + delta) * shift * (2 * z + shift + 3 * rounding) + delta * z * (z + rounding)
    return to_real(intervals.MARGIN_FACTOR) * change


def bound_linear_perturbation(z, shift, rounding, epsilon, delta, error_factor=1):
    """Return the bounds for the term and for its input error under the Manhattan and Chebyshev metrics."""
    error_change = z3.If(z <= rounding + shift, shift, shift * epsilon * error_factor)
    return (1 + delta) * shift + delta * z, (1 + delta) * error_change + delta * select_min(z, rounding / 2)


@lemma(error_factor=Fraction(1, 4))
def linear_perturbation_bounds_cover_a_unit_conversion(error_factor=1):
    # in units of (|q| + |x|)/σ
    z, perturbed, new_magnitude, weight, delta = z3.Reals("z perturbed new_magnitude weight delta")
    shift = z3.Real("shift")
    for epsilon, u in DTYPE_PAIRS:
        assumptions = (
            z >= 0,
            z <= 1,
            perturbed >= 0,
            shift <= u,
            is_near(perturbed, z, shift),
            is_near(new_magnitude, 1, shift),
            is_near(weight, 1, delta),
        )
        term, input_error = bound_linear_perturbation(
            z, shift, to_real(epsilon), to_real(epsilon), delta, error_factor
        )
        before, after = (
            select_min(z, to_real(epsilon) / 2),
            weight * select_min(perturbed, new_magnitude * epsilon / 2),
        )
        yield (
            *assumptions,
            delta <= MAX_DELTA,
            z3.And(is_near(weight * perturbed, z, term), is_near(after, before, input_error)),
        )


@lemma(factor=1)
def margin_covers_both_endpoints_under_the_cap(factor=intervals.MARGIN_FACTOR):
    old, new, old_error, new_error, term_change, error_change = z3.Reals(
        "old new old_error new_error term_change error_change"
    )
    assumptions = is_near(new, old, term_change), is_near(new_error, old_error, error_change)
    for metric_factor, sign in product((1, Fraction(1, 2)), (1, -1)):
        before, after = (
            centre
            + sign
            * (
                RHO * metric_factor * centre
                + select_min(to_real(minkowski.INPUT_ERROR_CAP) * metric_factor * centre, input_error)
            )
            for centre, input_error in ((old, old_error), (new, new_error))
        )
        yield (
            *assumptions,
            is_near(after, before, to_real(factor) * (1 - Fraction(1, 2**30)) * (term_change + error_change)),
        )


@lemma(factor=1)
def scale_perturbation_covers_a_fit_with_importance(factor=certificate.PERTURBATION_FACTOR):
    """Each fit rounds σ, and then σ over the importance."""
    rms, perturbed, old, new = z3.Reals("rms perturbed old new")
    for power, count in (1, 1), (1, 2), (2, 2):
        delta = to_real(factor) * power * (rms + 2 * count * U) * (1 - 16 * U)  # less its own rounding
        assumptions = (
            is_near(perturbed, 1, rms),
            is_rounding_factor(old, count),
            is_rounding_factor(new, count),
            delta <= MAX_DELTA,
        )
        yield (
            *assumptions,
            is_near(old**power, (perturbed * new) ** power, delta * (perturbed * new) ** power),
        )


@lemma(slack=0.5)
def constant_test_is_invariant_outside_its_slack(slack=certificate.CONSTANT_TEST_SLACK):
    # in units of |max| + |min|
    value_range, perturbed, new_magnitude = z3.Reals("value_range perturbed new_magnitude")
    for epsilon in map(to_real, RESOLUTIONS):
        assumptions = is_near(perturbed, value_range, epsilon / 2), is_near(new_magnitude, 1, epsilon / 2)
        yield *assumptions, value_range <= to_real(1 - slack) * epsilon, perturbed <= epsilon * new_magnitude
        yield *assumptions, value_range > to_real(1 + slack) * epsilon, perturbed > epsilon * new_magnitude


@lemma(resolution_factor=1, cross_coefficient=4, square_coefficient=7)
def endpoints_stay_near_the_squared_distance(
    resolution_factor=tolerance.RESOLUTION_FACTOR,
    cross_coefficient=CROSS_COEFFICIENT,
    square_coefficient=SQUARE_COEFFICIENT,
):
    z, r, delta = z3.Reals("z r delta")
    for (epsilon, u), column_count in product(DTYPE_PAIRS, (COLUMN_COUNTS[0], COLUMN_COUNTS[-1])):
        coarsest, error = max(epsilon, 2 * u), to_real(bound_relative_error(column_count))
        magnitude = 2 * r / coarsest + z  # the maximum of (|q| + |x|)/σ
        w = RHO * z * z + z * magnitude * epsilon
        margin = compute_euclidean_margin(z, magnitude * u, magnitude * epsilon, delta)
        margin += error * (z * z + w) * Fraction(3, 2)
        kappa = to_real(resolution_factor) * (coarsest + delta) + 2 * error
        allowed = (
            (RHO + kappa) * z * z + to_real(cross_coefficient) * z * r + to_real(square_coefficient) * r * r
        )
        yield z >= 0, r >= 0, delta >= 0, delta <= MAX_DELTA, w + margin <= allowed


@lemma(kappa_factor=1, absolute_factor=4, tie_factor=1)
def rows_beyond_the_threshold_have_no_effect(
    kappa_factor=tolerance.KAPPA_FACTOR,
    absolute_factor=tolerance.ABSOLUTE_FACTOR,
    tie_factor=tolerance.TIE_FACTOR,
):
    far, kth, r, kappa = z3.Reals("far kth r kappa")

    def bound_deviation(d):
        return (RHO + kappa) * d * d + CROSS_COEFFICIENT * d * r + SQUARE_COEFFICIENT * r * r

    inflation = 1 + to_real(tie_factor) * RHO + kappa_factor * kappa
    beyond = far > (1 - kappa / 2) * inflation * (kth + absolute_factor * r)  # less the filter's rounding
    yield (
        kth >= 0,
        r >= 0,
        kappa > 0,
        kappa <= MAX_KAPPA,
        beyond,
        far * far - bound_deviation(far) > kth * kth + bound_deviation(kth),
    )


@lemma(resolution_factor=1, linear_coefficient=2.5)
def linear_endpoints_stay_near_the_distance(
    resolution_factor=tolerance.RESOLUTION_FACTOR, linear_coefficient=LINEAR_COEFFICIENT
):
    z, r, delta = z3.Reals("z r delta")
    for (epsilon, u), column_count in product(DTYPE_PAIRS, (COLUMN_COUNTS[0], COLUMN_COUNTS[-1])):
        coarsest, error = max(epsilon, 2 * u), to_real(bound_relative_error(column_count))
        magnitude = 2 * r / coarsest + z
        w = RHO / 2 * z + select_min(z, magnitude * epsilon / 2)
        change = sum(
            bound_linear_perturbation(z, magnitude * u, magnitude * epsilon, to_real(epsilon), delta)
        )
        margin = to_real(intervals.MARGIN_FACTOR) * change + error * (z + w) * Fraction(3, 2)
        kappa = to_real(resolution_factor) * (coarsest + delta) + 2 * error
        allowed = (RHO / 2 + kappa * Fraction(3, 4)) * z + to_real(linear_coefficient) * r
        yield z >= 0, r >= 0, delta >= 0, delta <= MAX_DELTA, w + margin <= allowed


@lemma(kappa_factor=1.5, absolute_factor=4)
def linear_rows_beyond_the_threshold_have_no_effect(
    kappa_factor=tolerance.KAPPA_FACTOR, absolute_factor=tolerance.ABSOLUTE_FACTOR
):
    far, kth, r, kappa = z3.Reals("far kth r kappa")

    def bound_deviation(d):
        return (RHO / 2 + kappa * Fraction(3, 4)) * d + LINEAR_COEFFICIENT * r

    inflation = 1 + to_real(tolerance.TIE_FACTOR) * RHO + to_real(kappa_factor) * kappa
    beyond = far > (1 - kappa / 4) * inflation * (kth + absolute_factor * r)  # less the filter's rounding
    yield (
        kth >= 0,
        r >= 0,
        kappa > 0,
        kappa <= MAX_KAPPA,
        beyond,
        far - bound_deviation(far) > kth + bound_deviation(kth),
    )


@lemma(inflation=1 + minkowski.INPUT_ERROR_CAP)
def cap_bounds_the_tie_inflation(inflation=tolerance.MAX_TIE_INFLATION):
    far, kth = z3.Reals("far kth")
    for power in 1, 2:
        relative_tolerance = (RHO + to_real(minkowski.INPUT_ERROR_CAP)) * power / 2
        beyond = far > to_real(inflation) * (1 - MAX_ERROR) * kth
        yield kth >= 0, beyond, far**power * (1 - relative_tolerance) > kth**power * (1 + relative_tolerance)


@lemma(difference_error=2.0**-23)
def float32_difference_is_within_its_error(difference_error=float32_filter.DIFFERENCE_ERROR):
    """Storing x, the ratio and their product round once each, as do q and the sum; float64 adds a little."""
    x, q, theta_3, theta_1, theta_sum = z3.Reals("x q theta_3 theta_1 theta_sum")
    v = V * (1 + Fraction(1, 2**20))
    assumptions = (
        is_rounding_factor(theta_3, 3, v),
        is_rounding_factor(theta_1, 1, v),
        is_rounding_factor(theta_sum, 1, v),
    )
    yield (
        *assumptions,
        is_near(
            (x * theta_3 - q * theta_1) * theta_sum,
            x - q,
            5 * V * z3.Abs(x - q) + to_real(difference_error) * z3.Abs(q),
        ),
    )


@lemma(relative_slack=0)
def difference_error_costs_a_fixed_amount(relative_slack=float32_filter.RELATIVE_SLACK):
    difference, computed, error = z3.Reals("difference computed error")
    fraction = to_real(relative_slack)
    assumptions = error >= 0, difference >= 0, is_near(computed, difference, error)
    absolute_cost = error * error / to_real(float32_filter.RELATIVE_SLACK)
    yield (
        *assumptions,
        z3.And(
            computed * computed * (1 - fraction) - absolute_cost <= difference * difference,
            difference * difference <= computed * computed * (1 + fraction) + 2 * absolute_cost,
        ),
    )


@lemma(
    error=lambda column_count: bound_dot_product_error(column_count) - 1000,
    slack=dot_products.FLOAT32_SLACK / 4,
)
def int16_scores_enclose_the_squared_distance(
    error=bound_dot_product_error, slack=dot_products.FLOAT32_SLACK
):
    # in units of the score
    square_term, dot, coded, theta_6, theta_3 = z3.Reals("square_term dot coded theta_6 theta_3")
    norm = int16_filter.CODE_NORM * (1 + 2 * V)
    for column_count in COLUMN_COUNTS:
        # the norm of a vector of roundings, √column_count/2
        rounding_norm = Fraction(isqrt(column_count << 40) + 1, 2**21)
        sums = coded + error(column_count)
        score = square_term * (1 - to_real(slack)) * theta_6 - sums * theta_3
        assumptions = (
            square_term >= 0,
            is_near(dot, 0, norm**2),
            is_near(coded, dot, 2 * norm * rounding_norm + rounding_norm**2),
        )
        # one more each, for all of float64's
        rounded = (is_rounding_factor(theta_6, 7, V), is_rounding_factor(theta_3, 4, V))
        upper = score + 2 * error(column_count) + 2 * to_real(slack) * square_term * (1 - 3 * V)
        yield (
            *assumptions,
            *rounded,
            z3.And(score <= square_term - dot, square_term - dot <= upper, is_near(sums, 0, 2**31 - 1)),
        )


@lemma(max_norm=int8_filter.MAX_BLOCK_NORM + 1, max_code=int8_filter.MAX_CODE + 1)
def int8_block_sums_fit_16_bits(max_norm=int8_filter.MAX_BLOCK_NORM, max_code=int8_filter.MAX_CODE):
    # the norms of two accumulation blocks of codes
    point_norm, query_norm, rounding = z3.Reals("point_norm query_norm rounding")
    max_rounded_norm = to_real(max_norm * (1 + 2 * V)) + rounding
    assumptions = (
        rounding * rounding == to_real(Fraction(2 * int8_filter.ACCUMULATION_WORDS, 4)),
        is_near(point_norm, 0, max_rounded_norm),
        is_near(query_norm, 0, max_rounded_norm),
    )
    yield *assumptions, z3.And(point_norm * query_norm < 2**15, 2 * (2 * max_code) * max_code < 2**15)


@lemma(slack=2.0**-23)
def int8_scores_are_lower_bounds(slack=int8_filter.RELATIVE_SLACK):
    """In query quantisation steps, `sums` is g·x̂·q̂, `point_error` g·A·N, and `query_error` ‖x‖·‖b‖."""
    # `norm` is ‖x‖·N
    square, dot, sums, point_error, query_error, norm = z3.Reals(
        "square dot sums point_error query_error norm"
    )
    theta_7, theta_5, other_theta_5 = z3.Reals("theta_7 theta_5 other_theta_5")
    assumptions = square >= 0, point_error >= 0, query_error >= 0, query_error <= norm
    coded = is_near(sums, 0, norm + point_error), dot <= sums + point_error + query_error
    rounded = (
        is_rounding_factor(theta_7, 7, V),
        is_rounding_factor(theta_5, 5, V),
        is_rounding_factor(other_theta_5, 5, V),
    )
    score = (
        square * (1 - to_real(dot_products.FLOAT32_SLACK)) * theta_7
        - (sums + point_error * (1 + to_real(slack))) * theta_5
        - (query_error + to_real(slack) * norm) * other_theta_5
    )
    yield *assumptions, *coded, *rounded, score <= square - dot


@lemma(relative_slack=0)
def pca_coordinate_error_costs_a_fixed_amount(relative_slack=pca_filter.RELATIVE_SLACK):
    distance, coordinate_distance, error = z3.Reals("distance coordinate_distance error")
    assumptions = distance >= 0, error >= 0, coordinate_distance >= 0, coordinate_distance <= distance + error
    yield (
        *assumptions,
        coordinate_distance * coordinate_distance * (1 - to_real(relative_slack))
        - error * error * (1 / to_real(pca_filter.RELATIVE_SLACK) - 1)
        <= distance * distance,
    )


@lemma(epsilon=reference.FLOAT64_RESOLUTION / 2)
def intervals_hold_the_typed_distance(epsilon=reference.FLOAT64_RESOLUTION):
    z, typed, weight = z3.Reals("z typed weight")  # in units of (|q| + |x|)/σ
    values = (
        z <= 1,
        z >= 2**15 * to_real(reference.FLOAT64_RESOLUTION),
        is_near(typed, z, 1 / (1 - U) ** 2 - 1),
    )
    yield (
        *values,
        is_near(weight, 1, RHO / 2),
        is_near(weight * typed * typed, z * z, RHO * z * z + to_real(epsilon) * z),
    )


MAHALANOBIS_COLUMN_COUNTS = 1, 64, mahalanobis.MAX_COLUMN_COUNT
CAP = to_real(minkowski.INPUT_ERROR_CAP)


@lemma(row_count=4 * cross_product_kernels.BLOCK_SIZE, total_count=2 * cross_product_kernels.MAX_ROW_COUNT)
def limb_products_are_summed_exactly(
    row_count=cross_product_kernels.BLOCK_SIZE, total_count=cross_product_kernels.MAX_ROW_COUNT
):
    a, b, limb = *z3.Reals("a b"), 2 ** (cross_product_kernels.LIMB_BITS - 1)
    fits = z3.And(is_near(row_count * a * b, 0, 2**53), is_near(total_count * a * b, 0, 2**63 - 1))
    yield is_near(a, 0, limb), is_near(b, 0, limb), fits


@lemma(factor=Fraction(1, 2))
def cancellation_is_within_its_bound(factor=intervals.CANCELLATION_FACTOR):
    """The unit is the norm of the computed W·s. `weighted` is A, and `size` is B."""
    weighted, distance, square, size, exact_sum = z3.Reals("weighted distance square size exact_sum")
    for column_count in MAHALANOBIS_COLUMN_COUNTS:
        unit, error = to_real(U * Fraction(101, 100)), to_real(bound_relative_error(column_count))
        bound = to_real(factor) * error * weighted * to_real(Fraction(99, 100))
        assumptions = distance > 0, distance <= weighted, weighted <= 2**22 * distance
        yield (
            *assumptions,
            is_near(distance, 1, (column_count + 2) * unit * weighted),
            is_near(square, 1, column_count * unit),
            is_near((1 + RHO + CAP) * (square - distance * distance), 0, bound),
        )
        gradient_error = (2 * column_count + 2) * unit * weighted * size
        yield (
            *assumptions,
            size >= 0,
            exact_sum <= distance * size,
            gradient_error + (column_count + 4) * unit * (exact_sum + gradient_error) <= bound * size,
        )


@lemma(tie_factor=Fraction(1, 2))
def mahalanobis_ties_stay_near(tie_factor=1):
    distance, kth, fraction, constant = z3.Reals("distance kth fraction constant")
    low = (1 - fraction) * distance * distance - constant * distance
    high = (1 + fraction) * kth * kth + constant * kth
    assumptions = kth >= 0, constant >= 0, fraction >= 0, fraction <= RHO + CAP, low <= high
    yield *assumptions, (1 - fraction) * distance <= kth + to_real(tie_factor) * constant


@lemma(relative_factor=1, absolute_factor=1, max_inflation=1 + minkowski.INPUT_ERROR_CAP)
def whitened_rows_beyond_the_limit_cannot_matter(
    relative_factor=tolerance.WHITENING_RELATIVE_FACTOR,
    absolute_factor=tolerance.WHITENING_ABSOLUTE_FACTOR,
    max_inflation=tolerance.MAX_TIE_INFLATION,
):
    """`relative` is e·C, and `absolute` is e·P. The index's own rounding is at most `relative`/2."""
    distance, kth, whitened, whitened_kth = z3.Reals("distance kth whitened whitened_kth")
    relative, absolute, constant = z3.Reals("relative absolute constant")
    assumptions = (
        *(value >= 0 for value in (distance, kth, whitened_kth, relative, absolute, constant)),
        relative <= to_real(2.0**-18),
        whitened * (1 - relative / 2) <= distance * (1 + relative / 2) + absolute,
        whitened_kth >= kth * (1 - relative / 2) - absolute,
    )
    u = whitened_kth + absolute_factor * absolute
    for fraction in RHO, RHO + CAP:
        is_tied = (1 - fraction) * distance <= kth + constant
        yield (
            *assumptions,
            is_tied,
            (1 - fraction) * whitened <= (1 + relative_factor * relative) * (u + constant),
        )
    is_capped = (1 - RHO - CAP) * distance * distance <= (1 + RHO + CAP) * kth * kth
    yield *assumptions, is_capped, whitened <= to_real(max_inflation) * u
