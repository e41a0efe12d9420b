"""Each pair's interval in float64, computed from the original values, with a bound on its rounding error.

Proofs: proofs_notes/06-neighbour-rule.md for the rounding error, and 07-stable.md for the stability margin.
11-mahalanobis.md has the rounding error of that metric.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, allow_allocation, inline, int64, kernel, unsigned
from .._jit.kernels import Kernel
from .._jit.simd import (
    LANES,
    Vector,
    gather,
    load,
    load_row_offsets,
    maximum,
    minimum,
    pack_mask,
    prefetch,
    select,
    splat,
    sqrt,
    store,
    store_partial,
)
from .._jit.widening import widen_vectors
from .mahalanobis import Mahalanobis, multiply_triangular
from .minkowski import INPUT_ERROR_CAP, Metric, compute_mismatch_term, compute_tie_tolerance
from .space import MetricSpace, UnitPerturbation

# For a surrogate in this range, no term overflows, and terms that underflow are far below the rounding error.
MIN_SURROGATE, MAX_SURROGATE = 2.0**-900, 2.0**900
OVERFLOW_SURROGATE = 2 * MAX_SURROGATE  # the placeholder for every surrogate above MAX_SURROGATE
MARGIN_FACTOR = 1 + 2.0**-7  # covers the part of w that is relative to d², and the margin's own rounding
CANCELLATION_FACTOR = 2  # on `bound_relative_error`, for the two matrix products of a Mahalanobis interval
_MAX_MAGNITUDE = 2.0**1000  # prevents 0·∞. Unequal values of this magnitude exceed MAX_SURROGATE anyway
_MIN_SHIFT = 2.0**-500  # between equal values that can round apart, so that its square does not underflow
_PREFETCH_DISTANCE = 16  # pairs


class QueryPointPairs(NamedTuple):
    """(query, point) pairs in CSR layout: query i has the entries from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Array
    query_indices: Array  # [pair], int32
    point_indices: Array  # [pair], int32


class DistanceIntervals(NamedTuple):
    """The distance and the interval of each pair."""

    surrogates: Array  # NaN if out of range, and then the distance is NaN too
    distances: Array
    lower_bounds: Array  # d² − w
    upper_bounds: Array  # d² + w
    rounding_errors: Array  # the exact endpoints are within this of the computed ones
    stability_margins: Array  # and within this after any unit conversion


class _ColumnTotals(NamedTuple):
    """Totals over the columns, with one pair in each lane."""

    surrogate: Vector
    input_error: Vector
    perturbation: Vector  # of the surrogate and the input error together, under a unit conversion
    magnitude: Vector  # max |q| + |x| where they differ: 0 for a duplicate, and ∞ if that sum overflows
    cancellation_error: Vector  # the part of an endpoint's rounding error that is not relative to it


def allocate_intervals(pair_count: int) -> DistanceIntervals:
    return DistanceIntervals(*np.empty((len(DistanceIntervals._fields), pair_count)))


@inline
def bound_relative_error(term_count: int) -> float:
    """Return twice the relative error bound of a sum of `term_count` terms with a dozen roundings each."""
    return (term_count + 16) * 2.0**-52


@inline
def _compute_binade(values: Vector) -> Vector:
    """Return the largest power of two that is at most each |value|, or 0 for 0. It is NaN from 2**972 up."""
    # The product lies above 2**52 times that power, and at most at 2**53 times it, so the gap between it and
    # the next float towards 0 is that power.
    scaled = values * (2.0**52 + 1)
    return abs(scaled - scaled * (1 - 2.0**-53))


@inline
def _prefetch_points(points: Array, pairs: QueryPointPairs, first_pair: int, column: int) -> None:
    """Prefetch `column` for later pairs, once for each cache line. Points are scattered in memory."""
    for lane in range(0 if column % unsigned(LANES) else LANES):
        pair = unsigned(min(first_pair + _PREFETCH_DISTANCE + lane, pairs.offsets[-1] - 1))
        prefetch(points, pairs.point_indices[pair] * points.shape[1] + int64(column))


@inline
def _accumulate_columns(
    points: Array,
    queries: Array,
    pairs: QueryPointPairs,
    first_pair: int,
    space: MetricSpace,
    perturbation: UnitPerturbation,
) -> _ColumnTotals:
    """Return the totals of the LANES pairs that start at `first_pair`."""
    metric, column_count, pair_count = space.metric, points.shape[1], pairs.offsets[-1]
    query_offsets = load_row_offsets(pairs.query_indices, first_pair, pair_count - first_pair, column_count)
    point_offsets = load_row_offsets(pairs.point_indices, first_pair, pair_count - first_pair, column_count)
    zero = splat(0.0)
    input_errors = term_changes = error_changes = max_magnitude = point_mismatches = query_mismatches = zero
    a = b = c = d = e = f = g = h = (
        zero  # columns rotate through eight accumulators, which fixes the last bit
    )
    for j in range(unsigned(column_count)):
        _prefetch_points(points, pairs, first_pair, j)
        q, x, divisor = gather(queries, query_offsets, j), gather(points, point_offsets, j), space.divisors[j]
        if (
            space.allow_missing
        ):  # a cell missing on one side adds a mismatch, and the column then counts as equal
            mismatch = compute_mismatch_term(metric, splat(1.0 / space.mismatch_divisors[j]))
            is_shared = (q == q) & (x == x)
            is_mismatch = ~is_shared & (q == q)
            point_mismatches = metric.combine_terms(point_mismatches, select(is_mismatch, mismatch, zero))
            if space.symmetric:
                reverse_mismatch = select(~is_shared & (x == x), mismatch, zero)
                query_mismatches = metric.combine_terms(query_mismatches, reverse_mismatch)
                is_mismatch = is_mismatch | (~is_shared & (x == x))
            max_magnitude = maximum(max_magnitude, select(is_mismatch, splat(1.0), zero))
            q, x = select(is_shared, q, zero), select(is_shared, x, zero)
        max_magnitude = maximum(max_magnitude, select(q == x, zero, abs(q) + abs(x)))
        if int64(j) < space.numeric_count:
            difference, magnitude = abs(q - x) / divisor, minimum((abs(q) + abs(x)) / divisor, _MAX_MAGNITUDE)
            rounding, delta = space.resolutions[j] * magnitude, perturbation.scale_perturbations[j]
            term, input_error = (
                metric.compute_term(difference),
                metric.bound_input_error(difference, rounding),
            )
            input_errors = metric.combine_terms(input_errors, input_error)
            if delta:  # δ is 0 for a column whose unit cannot change
                # The rounding into this unit is relative to the binades, and the other one to the values.
                binades = (_compute_binade(q) + _compute_binade(x)) * space.reciprocals[j]
                binades = select(binades < magnitude, binades, magnitude)
                shift = (magnitude + binades) * (perturbation.value_perturbations[j] / 2)
                shift = select(q == x, (shift + _MIN_SHIFT) * perturbation.rounds_differently[j], shift)
                term_change, error_change = metric.bound_term_perturbation(
                    difference, shift, rounding, space.resolutions[j]
                )
                term_changes = metric.combine_terms(term_changes, (1.0 + delta) * term_change + delta * term)
                error_changes = metric.combine_terms(
                    error_changes, (1.0 + delta) * error_change + delta * input_error
                )
        else:
            term = select(q == x, zero, compute_mismatch_term(metric, splat(1.0 / divisor)))
        a, b, c, d, e, f, g, h = b, c, d, e, f, g, h, metric.combine_terms(a, term)
    surrogate = metric.combine_terms(
        _combine_pairwise(metric, a, e, c, g), _combine_pairwise(metric, b, f, d, h)
    )
    # The mismatches are 0 for a complete pair, so they change none of its bits.
    surrogate = metric.combine_terms(surrogate, maximum(point_mismatches, query_mismatches))
    return _ColumnTotals(surrogate, input_errors, term_changes + error_changes, max_magnitude, zero)


@inline
def _combine_pairwise(metric: Metric, a: Vector, b: Vector, c: Vector, d: Vector) -> Vector:
    return metric.combine_terms(metric.combine_terms(a, b), metric.combine_terms(c, d))


@inline
def _store_intervals(
    metric: Metric,
    totals: _ColumnTotals,
    column_count: int,
    first: int,
    remaining: int,
    out: DistanceIntervals,
) -> int:
    """Write at most `remaining` intervals at `first` in `out`. Return the mask of those out of range."""
    surrogate = totals.surrogate
    tolerance = compute_tie_tolerance(metric, surrogate, totals.input_error)
    lower, upper = surrogate - tolerance, surrogate + tolerance
    error = bound_relative_error(column_count) * upper + totals.cancellation_error
    margin = error + MARGIN_FACTOR * totals.perturbation

    underflow = (surrogate < MIN_SURROGATE) & (totals.magnitude > 0.0)
    error = select(underflow, splat(4 * MIN_SURROGATE), error)
    margin = select(underflow, margin + 4 * MIN_SURROGATE, margin)
    overflow = ~(upper <= MAX_SURROGATE) | (totals.magnitude == np.inf)
    lower, upper = (
        select(overflow, splat(OVERFLOW_SURROGATE), lower),
        select(overflow, splat(OVERFLOW_SURROGATE), upper),
    )
    overflow_error = select(
        totals.magnitude == np.inf, splat(np.inf), splat(OVERFLOW_SURROGATE - MAX_SURROGATE / 2)
    )
    error = select(overflow, overflow_error, error)
    margin = select(overflow, splat(np.inf), margin)
    surrogate = select(underflow | overflow, splat(math.nan), surrogate)

    store_partial(out.surrogates, first, remaining, surrogate)
    store_partial(
        out.distances,
        first,
        remaining,
        sqrt(surrogate) if metric.get_exponent() == 2 else surrogate,
    )
    store_partial(out.lower_bounds, first, remaining, lower)
    store_partial(out.upper_bounds, first, remaining, upper)
    store_partial(out.rounding_errors, first, remaining, error)
    store_partial(out.stability_margins, first, remaining, margin)
    return pack_mask(underflow | overflow)


def _fill_wide_intervals(points: Array, queries: Array, pairs: QueryPointPairs, *arguments: Any) -> bool:
    """Interpret `fill_intervals` with a lane for each pair."""
    return widen_vectors(fill_intervals, pairs.offsets[-1], "_prefetch_points")(
        points, queries, pairs, *arguments
    )


@kernel(
    estimate_cost=lambda points, queries, pairs, *_: (8 + pairs.offsets[-1] / 100) * points.shape[1],
    substitute=_fill_wide_intervals,
)
def fill_intervals(
    points: Array,
    queries: Array,
    pairs: QueryPointPairs,
    space: MetricSpace,
    perturbation: UnitPerturbation,
    out: Annotated[DistanceIntervals, WRITABLE],
) -> bool:
    """Write the interval of each of `pairs` to `out`, and return whether every surrogate was in range.

    An out-of-range pair gets a placeholder interval, with an error bound that still encloses the exact one.
    """
    pair_count, out_of_range = pairs.offsets[-1], 0
    for first in range(0, pair_count, LANES):
        totals = _accumulate_columns(points, queries, pairs, first, space, perturbation)
        remaining, column_count = pair_count - first, points.shape[1]
        out_of_range |= _store_intervals(space.metric, totals, column_count, first, remaining, out)
    return out_of_range == 0


@inline
def _accumulate_whitened(
    points: Array,
    queries: Array,
    pairs: QueryPointPairs,
    first_pair: int,
    space: MetricSpace,
    vectors: Out,
    whitened: Out,
    roundings: Out,
) -> _ColumnTotals:
    """Return the Mahalanobis totals of the LANES pairs that start at `first_pair`. The arrays are scratch."""
    metric: Any = space.metric
    column_count, pair_count, zero = points.shape[1], pairs.offsets[-1], splat(0.0)
    query_offsets = load_row_offsets(pairs.query_indices, first_pair, pair_count - first_pair, column_count)
    point_offsets = load_row_offsets(pairs.point_indices, first_pair, pair_count - first_pair, column_count)
    surrogate = input_error = max_magnitude = weighted_differences = weighted_roundings = zero
    for j in range(unsigned(column_count)):
        _prefetch_points(points, pairs, first_pair, j)
        q, x, divisor = gather(queries, query_offsets, j), gather(points, point_offsets, j), space.divisors[j]
        max_magnitude = maximum(max_magnitude, select(q == x, zero, abs(q) + abs(x)))
        difference = (q - x) / divisor
        rounding = space.resolutions[j] * minimum(abs(q) / divisor + abs(x) / divisor, _MAX_MAGNITUDE)
        store(vectors, j * unsigned(LANES), difference)
        store(roundings, j * unsigned(LANES), rounding)
        weighted_differences = weighted_differences + abs(difference) * metric.column_norms[j]  # A
        weighted_roundings = weighted_roundings + rounding * metric.column_norms[j]  # B
    multiply_triangular(metric.matrix, True, vectors, whitened)
    multiply_triangular(metric.transposed, False, whitened, vectors)  # g
    for offset in range(0, column_count * LANES, LANES):
        surrogate = surrogate + load(whitened, offset) * load(whitened, offset)
        input_error = input_error + abs(load(vectors, offset)) * load(roundings, offset)
    # Terms of W·s can cancel, so its error is relative to A and not to d. The cap limits the effect on w.
    error_factor = CANCELLATION_FACTOR * bound_relative_error(column_count) * weighted_differences
    cap, uncertainty = surrogate * INPUT_ERROR_CAP, error_factor * weighted_roundings
    error = minimum(cap, input_error + uncertainty) - minimum(cap, maximum(zero, input_error - uncertainty))
    return _ColumnTotals(surrogate, input_error, zero, max_magnitude, error + error_factor * sqrt(surrogate))


@kernel(estimate_cost=lambda points, queries, pairs, *_: pairs.offsets[-1] * points.shape[1] ** 2)
@allow_allocation
def _fill_mahalanobis_intervals(
    points: Array,
    queries: Array,
    pairs: QueryPointPairs,
    space: MetricSpace,
    perturbation: UnitPerturbation,
    out: Annotated[DistanceIntervals, WRITABLE],
) -> bool:
    """Do what `fill_intervals` does for a `Mahalanobis` metric. It has no certificate, and so no margins."""
    metric: Any = space.metric
    pair_count, out_of_range, shape = pairs.offsets[-1], 0, (len(metric.matrix), LANES)
    vectors, whitened, roundings = np.empty(shape), np.empty(shape), np.empty(shape)
    for first in range(0, pair_count, LANES):
        totals = _accumulate_whitened(points, queries, pairs, first, space, vectors, whitened, roundings)
        out_of_range |= _store_intervals(metric, totals, points.shape[1], first, pair_count - first, out)
    return out_of_range == 0


def get_interval_kernel(space: MetricSpace) -> Kernel[..., bool]:
    """Return the kernel for `space`, which takes the arguments of `fill_intervals`."""
    return _fill_mahalanobis_intervals if isinstance(space.metric, Mahalanobis) else fill_intervals


def compute_intervals(
    points: Array, queries: Array, pairs: QueryPointPairs, space: MetricSpace, perturbation: UnitPerturbation
) -> DistanceIntervals:
    """Return the intervals of `pairs` in new arrays."""
    out = allocate_intervals(pairs.offsets[-1])
    get_interval_kernel(space)(points, queries, pairs, space, perturbation, out)
    return out


def make_pairs(query_indices: Array, point_indices: Array) -> QueryPointPairs:
    """Pair `query_indices[i]` with `point_indices[i]`. The offsets hold only the number of pairs."""
    offsets = np.array([0, len(point_indices)])
    return QueryPointPairs(offsets, query_indices.astype(np.int32), point_indices.astype(np.int32))
