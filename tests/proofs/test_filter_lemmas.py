"""The inequalities of proofs_notes/05-filter.md, steps 5 to 7 and 10 to 12, decided by Z3.

Lemmas have the form of those in `test_lemmas`. A constant that has no name in the source is measured by
calling the function that contains it.
"""

import sys
from fractions import Fraction
from functools import cache, partial
from itertools import product
from math import isqrt
from types import SimpleNamespace

import numpy as np
import pytest
import z3
from proofs.test_lemmas import (
    COLUMN_COUNTS,
    MAX_DELTA,
    RHO,
    U,
    V,
    has_counter_example,
    is_near,
    is_rounding_factor,
    register_lemma,
    to_real,
)

from unitfree._index import pca, reservoirs
from unitfree._index.filters import base, dot_products, int8_filter, int16_filter, refine
from unitfree._input.cells import RESOLUTIONS
from unitfree._jit.simd import LANES, splat
from unitfree._metrics.intervals import bound_relative_error
from unitfree._metrics.minkowski import Euclidean
from unitfree._metrics.space import make_metric_space
from unitfree._search import exact_fallback, far_queries, retries

LEMMAS, WEAKENED = [], []
lemma = partial(register_lemma, LEMMAS, WEAKENED)

MAX_COLUMN_COUNT = COLUMN_COUNTS[-1]
SUBNORMAL, NORMAL, LARGEST = map(to_real, (2.0**-1074, sys.float_info.min, sys.float_info.max))
FLOAT32_NORMAL, FLOAT32_LARGEST = (to_real(float(x)) for x in (np.finfo("f4").tiny, np.finfo("f4").max))


@pytest.mark.parametrize("statement", LEMMAS, ids=lambda statement: statement.__name__)
def test_lemma_holds(statement):
    assert not has_counter_example(statement())


@pytest.mark.parametrize(("statement", "constants"), WEAKENED)
def test_lemma_fails_with_a_weaker_constant(statement, constants):
    assert has_counter_example(statement(**constants))


def bound_relative_rounding(count):
    """Return the largest relative error of `count` float64 roundings."""
    return to_real(count * U / (1 - count * U))


def make_unit_space(column_count):
    return make_metric_space(Euclidean(), np.ones(column_count), np.zeros(column_count), column_count, False)


@lemma(score_error=190, error=lambda column_count: int16_filter.bound_dot_product_error(column_count) - 900)
def int16_roundings_fit_the_initial_sum(score_error=195, error=int16_filter.bound_dot_product_error):
    total, theta_3, code_norm = *z3.Reals("total theta_3"), int16_filter.CODE_NORM
    for column_count in COLUMN_COUNTS:
        root = Fraction(isqrt(column_count << 40) + 1, 2**20)
        quantisation_error = code_norm * root + Fraction(column_count, 4)
        other_roundings = 4 * V * code_norm * root + 14 * U * code_norm**2
        yield (
            is_near(total, 0, to_real((code_norm + root / 2) ** 2 + error(column_count))),
            is_rounding_factor(theta_3, 3, V),
            z3.And(
                is_near(total * theta_3, total, score_error),
                to_real(quantisation_error + score_error + other_roundings) <= error(column_count),
            ),
        )


@lemma(underflow_error=2.0**-380, min_scale=2.0**-370, range_exponent=710)
def range_limits_stay_within_the_underflow_error(
    underflow_error=reservoirs.UNDERFLOW_ERROR,
    min_scale=base._MIN_SCALE,
    range_exponent=exact_fallback.RANGE_EXPONENT,
):
    """A row that is no farther than the k-th is computed to be no more than `underflow_error` farther.

    Each norm is at most m times the largest coordinate, and m squares may each underflow.
    """
    scale, coordinate, underflow, root = z3.Reals("scale coordinate underflow root")
    shift = (to_real(min_scale) - scale) * coordinate + underflow
    yield (
        scale >= 0,
        scale <= to_real(min_scale),
        is_near(coordinate, 0, 1 + V),
        is_near(underflow, 0, 2 * SUBNORMAL * 2**range_exponent),  # one each for the point and the query
        root * root <= MAX_COLUMN_COUNT * SUBNORMAL,
        2 * (MAX_COLUMN_COUNT * shift + root) <= to_real(underflow_error),
    )


def measure_floor_error():
    """Return what `store_intercepts` subtracts for a query at the centre of a leaf of scale 1."""
    encoded = SimpleNamespace(intercepts=np.zeros(LANES))
    dot_products.store_intercepts(encoded, 0, splat(0.0), 1.0, 1)
    return -encoded.intercepts[0]


@lemma(get_floor_error=lambda: measure_floor_error() / 4)
def intercepts_cover_the_norm_floor(get_floor_error=measure_floor_error):
    """The relative rounding of a norm is counted in step 5."""
    norm, floor = z3.Real("norm"), to_real(dot_products.MIN_RELATIVE_NORM)
    stored_norm = z3.If(norm < floor, floor, norm)
    yield norm >= 0, stored_norm * stored_norm - to_real(get_floor_error()) * (1 - 4 * U) <= norm * norm


@lemma(min_norm=2.0**-100, min_scale=2.0**-440, max_scale=2.0**510, min_stored_scale=2.0**-1024)
def scores_and_slopes_stay_in_range(
    min_norm=dot_products.MIN_RELATIVE_NORM,
    min_scale=base._MIN_SCALE,
    max_scale=base._MAX_SCALE,
    min_stored_scale=base._MIN_STORED_SCALE,
):
    """`norm` is the query's. In a score, each filter multiplies ‖x‖² by `gain`·scale/norm."""
    scale, norm, point_norm, floor = *z3.Reals("scale norm point_norm"), to_real(min_norm)
    for gain in to_real(int16_filter.CODE_NORM**2 / 2), to_real(int8_filter.MAX_BLOCK_NORM / 2):
        yield (
            to_real(min_scale) <= scale,
            scale <= to_real(max_scale),
            floor * scale <= norm,
            norm <= to_real(max_scale),
            is_near(point_norm, 0, 2),
            z3.And(
                gain * scale < 2**109 * norm,
                point_norm * (point_norm * 2**109 + 2**31) < FLOAT32_LARGEST,
                floor / int8_filter.MAX_BLOCK_NORM >= FLOAT32_NORMAL,
                (floor * scale) ** 2 >= NORMAL,
                norm * scale / gain >= NORMAL,
                MAX_COLUMN_COUNT * (norm + 2 * scale) ** 2 < LARGEST,
                1 / to_real(min_stored_scale) < LARGEST,
            ),
        )


@cache
def measure_basis_margin():
    """Return the factor, beyond Gershgorin's bound, by which `fit_pca_basis` divides a basis."""
    rng = np.random.default_rng(0)
    rows = np.einsum("ir,rj->ij", rng.normal(size=(4096, 4)), rng.normal(size=(4, 256)))
    components = pca.fit_pca_basis(rows, np.arange(len(rows)), make_unit_space(256)).components
    return abs(components.T @ components).sum(axis=1).max() ** -0.5 - 2.0**-40  # less the error of measuring


@lemma(get_margin=lambda: 1 + 2.0**-32)
def pca_basis_has_norm_at_most_one(get_margin=measure_basis_margin):
    """The unit is ‖V‖ before the division, so each entry of VᵀV has an error of at most θₘ."""
    exact_row_sum, row_sum, divisor = z3.Reals("exact_row_sum row_sum divisor")
    entry_error, axis_count = bound_relative_rounding(MAX_COLUMN_COUNT), pca.PCA_DIMENSION
    yield (
        exact_row_sum >= 1,  # Gershgorin's theorem
        row_sum >= (exact_row_sum - axis_count * entry_error) * (1 - bound_relative_rounding(axis_count)),
        divisor > 0,
        divisor * divisor >= row_sum * (to_real(get_margin()) * (1 - 2 * U)) ** 2,
        divisor >= 1 + to_real(axis_count * U),  # rounding the quotients adds at most their Frobenius norm
    )


COORDINATE_ERROR_FACTOR = 5  # The square of a coordinate's error is at most this times e·‖z‖².


@lemma(factor=4)
def pca_coordinates_are_within_their_error(factor=COORDINATE_ERROR_FACTOR):
    """The unit is ‖z‖. A projection on one axis takes m + 6 roundings, of which 6 standardise."""
    projection, computed, difference, residual, root = z3.Reals(
        "projection computed difference residual root"
    )
    for column_count in COLUMN_COUNTS:
        axis_error = bound_relative_rounding(column_count + 6)
        squared_error = (
            factor * to_real(bound_relative_error(column_count)) * (1 - V)
        )  # less the root's rounding
        summation_error = bound_relative_rounding(column_count + 12 + pca.PCA_DIMENSION + 2)
        yield (
            is_near(projection, 0, 1),
            is_near(computed, projection, isqrt(pca.PCA_DIMENSION) * axis_error),
            is_near(difference, 1 - computed * computed, summation_error),
            z3.And(
                is_near(difference, 1 - projection * projection, squared_error),
                axis_error**2 <= squared_error,
            ),
        )
        yield (
            residual >= 0,
            root >= 0,
            is_near(difference, residual * residual, squared_error),
            root * root == z3.If(difference < 0, 0, difference),
            (root - residual) ** 2 <= squared_error,
        )


@cache
def measure_widening_factor():
    """Return the square of the widening of a box, divided by e and by the largest squared norm of a row."""
    basis = pca.PcaBasis(np.zeros(32), np.ones(32), np.zeros((32, pca.PCA_DIMENSION)))
    return pca.compute_pca_coordinates(np.eye(1, 32), basis)[1] ** 2 / bound_relative_error(32)


@lemma(get_widening_factor=lambda: 4 * COORDINATE_ERROR_FACTOR, contraction=1 - 2.0**-14)
def widened_pca_boxes_give_lower_bounds(
    get_widening_factor=measure_widening_factor, contraction=pca._CONTRACTION
):
    """The unit is the largest norm of a row, so the query's norm is at most 1 + `distance`."""
    gamma, widening, distance, exact, computed = z3.Reals("gamma widening distance exact computed")
    for column_count in COLUMN_COUNTS:
        error = to_real(bound_relative_error(column_count))
        assumptions = gamma >= 0, gamma * gamma <= COORDINATE_ERROR_FACTOR * error, distance >= 0
        yield (
            *assumptions,
            widening >= 0,
            widening * widening >= to_real(get_widening_factor()) * error * (1 - 2 * error),
            is_near(computed, exact, gamma + gamma * (1 + distance)),
            computed - widening + 2 * U
            <= exact + gamma * distance,  # in each coordinate; widening rounds once
        )
        contracted = to_real(contraction) * (1 + error) * (1 + isqrt(pca.PCA_DIMENSION) * gamma) * distance
        yield *assumptions, contracted <= distance


def measure_fill_fraction(capacity=256):
    """Return the fraction of `capacity` from which ties, which cannot be pruned, overflow a reservoir."""
    bound = reservoirs.PruningBound(capacity + 1, 1.0, 1.0, 1.0, np.zeros(1))
    buffers = reservoirs.allocate_reservoirs(LANES, 1, capacity)
    for length in range(capacity + 1):
        for array in buffers:
            array[...] = 0
        buffers.lengths[0] = length
        reservoirs.shrink_reservoir(buffers, 0, SimpleNamespace(max_size=1), None, bound, 2)
        if buffers.states[0] != reservoirs.COMPLETE:
            break
    return Fraction(length, capacity)


@lemma(
    get_fill_fraction=lambda: Fraction(1, 3), get_max_capacity=lambda point_count: point_count + 8, growth=1
)
def retries_reach_a_capacity_that_cannot_overflow(
    get_fill_fraction=measure_fill_fraction,
    get_max_capacity=retries.compute_max_capacity,
    growth=retries.CAPACITY_GROWTH,
):
    """A reservoir overflows only if its length reaches the fill fraction of its capacity, rounded down."""
    point_count, length, capacity = z3.Reals("point_count length capacity")
    max_capacity = get_max_capacity(point_count)
    yield (
        point_count >= 1,
        length <= point_count,
        capacity >= 1,
        length > to_real(get_fill_fraction()) * capacity - 1,
        z3.And(capacity < max_capacity, growth * capacity >= 2 * capacity),
    )


@lemma(extent_factor=1, rounding_factor=0)
def all_rows_tie_for_a_far_query(
    extent_factor=far_queries._EXTENT_FACTOR, rounding_factor=far_queries._ROUNDING_FACTOR
):
    """The unit is the query's largest scaled difference from the box, which no row's distance is below.

    `ranges` is Σ (max − min)/σ and `rounding` is Σ η·M/σ, where a conversion moves a value by η of itself.
    Two rows' distances differ by at most their Manhattan distance.
    """
    ranges, rounding, near, far = z3.Reals("ranges rounding near far")
    error, max_perturbation = to_real(bound_relative_error(MAX_COLUMN_COUNT)), to_real(max(RESOLUTIONS))
    assumptions = (
        ranges >= 0,
        rounding >= 0,
        extent_factor * (ranges + rounding_factor * rounding) * (1 - error) < RHO,
        near >= (1 - MAX_DELTA) * (1 - max_perturbation - 2 * rounding),
        near <= far,
        far - near <= (1 + MAX_DELTA) * (ranges + 2 * rounding),
    )
    yield *assumptions, far - near < RHO / 3 * near
    for power in 1, 2:
        yield *assumptions, far**power * (1 - RHO * power / 2) < near**power * (1 + RHO * power / 2)


def measure_refinement_errors(column_count):
    """Return the relative widths of the bounds of `refine_distance`, below and above d² = 1."""
    query, space = np.eye(1, column_count), make_unit_space(column_count)
    lower, upper = refine.refine_distance(query, 0, 0 * query, 0, space, 0.0)
    return 1 - lower, upper - 1


@lemma(get_errors=lambda column_count: [(column_count + 12) * U] * 2)
def refined_distances_are_enclosed(get_errors=measure_refinement_errors):
    computed, rounding = z3.Reals("computed rounding")
    for column_count, is_upper in product((1, 64, 2048), (False, True)):
        error = to_real(get_errors(column_count)[is_upper])
        yield (
            is_near(computed, 1, bound_relative_rounding(column_count + 12)),
            is_rounding_factor(rounding, 1),
            computed * (1 + error) * rounding >= 1 if is_upper else computed * (1 - error) * rounding <= 1,
        )
