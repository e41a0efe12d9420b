"""Distances between given pairs over the whole float64 range, with the same bits as a search."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .._input import Table
from .._jit import Array
from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from .intervals import DistanceIntervals, compute_intervals, make_pairs
from .minkowski import Euclidean
from .space import MetricSpace, make_metric_space, make_zero_perturbation

_MISSING_HINT = "squared_distance needs every column: fill it in, or remove the row"
_CELLS_PER_TASK = 2**17
_ZERO_EXPONENT = -(2**14)  # below the exponent of any non-zero scaled difference


def compute_scaled_intervals(
    queries: Array, points: Array, space: MetricSpace
) -> tuple[DistanceIntervals, Array]:
    """Return the intervals from `queries[i]` to `points[i]` in units of 2**exponent, and the exponents.

    The exponent brings the pair's largest scaled difference near 1. Scaling by a power of two changes no
    rounding, so this is `fill_intervals` with an unbounded exponent range.
    """
    if space.symmetric:
        directed = space._replace(symmetric=False)
        (forward, forward_exponents), (backward, backward_exponents) = (
            compute_scaled_intervals(*pair, directed) for pair in ((queries, points), (points, queries))
        )
        with np.errstate(all="ignore"):
            swap = np.ldexp(backward.distances, backward_exponents - forward_exponents) > forward.distances
        exponents = np.where(swap, backward_exponents, forward_exponents)
        return DistanceIntervals(*np.where(swap, backward, forward)), exponents
    metric, column_count = space.metric, queries.shape[1]
    with np.errstate(all="ignore"):
        differences = queries.astype(np.float64) - points
        is_halved = np.isinf(differences)
        differences = np.where(is_halved, queries / 2 - points / 2, differences)
        is_mismatch = (np.isnan(points) | (np.arange(column_count) >= space.numeric_count)) & (
            differences != 0
        )
        differences = np.where(np.isnan(queries), 0, np.where(is_mismatch, 1, differences))
        divisors = np.where(is_mismatch, space.mismatch_divisors, space.divisors)
        mantissas, exponents = np.frexp(differences)
        divisor_mantissas, divisor_exponents = np.frexp(divisors)
        exponents = np.where(abs(differences) > 0, exponents + is_halved - divisor_exponents, _ZERO_EXPONENT)
        max_exponents = exponents.max(axis=1)
        scaled = np.ldexp(mantissas / divisor_mantissas, exponents - max_exponents[:, None])
    # A mismatch is then a numeric difference whose term counts twice.
    if is_mismatch.any():
        scaled[is_mismatch] *= float(metric.combine_terms(1.0, 1.0)) ** (1 / metric.get_exponent())
    unit_space = make_metric_space(metric, np.ones(column_count), space.resolutions, column_count, False)
    indices, origin = np.arange(len(scaled)), np.zeros((1, column_count))
    pairs = make_pairs(np.zeros_like(indices), indices)
    return compute_intervals(
        scaled, origin, pairs, unit_space, make_zero_perturbation(column_count)
    ), max_exponents


def apply_exponents(values: Array, exponents: Array) -> Array:
    """Return `values`·2**`exponents`: infinite on overflow, and NaN where a non-zero value rounds to zero."""
    with np.errstate(all="ignore"):
        result = np.ldexp(values, exponents)
    return np.where((result == 0) & (values != 0), np.nan, result)


def make_range_error(description: str, value: float) -> ValueError:
    """Return the error for a non-finite `value` from `apply_exponents`, which `description` names."""
    direction = "large" if value > 0 else "small"
    return ValueError(f"{description} is too {direction} for float64. Check the units.")


def compute_squared_distances(
    a: Table, b: Table, columns: Sequence[int] | None, sigma: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return d² over `columns` between corresponding rows of `a` and `b`. A one-row `a` is broadcast."""
    squares, perturbation = np.empty(b.row_count), make_zero_perturbation(len(sigma))
    space = make_metric_space(Euclidean(), sigma, np.zeros(len(sigma)), len(sigma), False)
    convert_to_points = partial(Table.to_points, column_indices=columns, missing_hint=_MISSING_HINT)
    single_query = convert_to_points(a) if a.row_count == 1 else None

    def fill_chunk(span: tuple[int, int]) -> None:
        queries = convert_to_points(a.slice_rows(*span)) if single_query is None else single_query
        points, out = convert_to_points(b.slice_rows(*span)), squares[span[0] : span[1]]
        indices = np.arange(len(points), dtype=np.int32)
        pairs = make_pairs(indices if single_query is None else np.zeros_like(indices), indices)
        out[:] = compute_intervals(points, queries, pairs, space, perturbation).surrogates
        if len(out_of_range := np.isnan(out).nonzero()[0]):
            intervals, exponents = compute_scaled_intervals(
                queries[pairs.query_indices[out_of_range]], points[out_of_range], space
            )
            out[out_of_range] = apply_exponents(intervals.surrogates, 2 * exponents)
            for row in np.flatnonzero(~np.isfinite(out))[:1]:
                raise make_range_error(f"The squared distance at row {span[0] + row}", out[row])

    map_in_threads(
        fill_chunk,
        split_range(b.row_count, max(256, _CELLS_PER_TASK // b.column_count)),
        choose_thread_count(b.row_count * (b.column_count + 5)),
    )
    return squares
