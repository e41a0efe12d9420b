"""Bounded per-query buffers of candidate points, and the pruning thresholds that they imply.

Proof: proofs_notes/05-filter.md, steps 2 and 10.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Array, Out, inline, int64, unsigned
from .._jit.simd import LANES, load, pack_mask
from .._jit.sorting import bound_kth_smallest, select_kth_smallest
from .._metrics.minkowski import convert_to_distance
from .._metrics.selector import RowSelector
from .duplicates import DuplicateGroups

# A reservoir holds every point within the pruning bound; or, if those did not fit, the k nearest; or nothing.
COMPLETE, NEAREST_ONLY, OVERFLOWED = range(3)
UNDERFLOW_ERROR = 2.0**-350  # exceeds the absolute error that underflow can cause in a distance
_MAX_PAIRWISE_LENGTH = 4 * LANES  # up to this length, vectorised pairwise comparison beats bisection


class PruningBound(NamedTuple):
    """How the pruning radius is inflated from U, which is a query's radius or its k-th distance.

    A point is a candidate if it is within both `relative_inflation`·(U + absolute inflation) and
    `max_inflation`·U. The absolute inflation is the norm of the query times `inflation_weights`, plus
    `min_absolute_inflation`. U is first raised by `absolute_error`.
    """

    neighbour_count: int
    relative_inflation: float
    max_inflation: float
    rounding_inflation: float  # the factor in state NEAREST_ONLY, which covers only the index's own rounding
    inflation_weights: Array  # [column]
    min_absolute_inflation: float = 0.0
    absolute_error: float = UNDERFLOW_ERROR  # of the distances that the index computes


class Reservoirs(NamedTuple):
    """The first three arrays are [query, entry], with one vector of padding. The others are [query]."""

    lower_bounds: Array  # on a point's surrogate
    upper_bounds: Array
    point_indices: Array
    lengths: Array
    prune_lengths: Array  # the length at which to prune next
    states: Array
    absolute_inflations: Array
    distance_bounds: Array  # the current upper bound on U
    thresholds: Array  # the largest surrogate of a candidate


def allocate_reservoirs(lane_count: int, query_count: int, capacity: int) -> Reservoirs:
    """Return `query_count` reservoirs. `lane_count` is `query_count` rounded up to a multiple of LANES."""
    lower, upper = np.empty((2, query_count, capacity + LANES))
    lengths, prune_lengths, states = np.empty((3, lane_count), np.int64)
    inflations, bounds, thresholds = np.empty((3, lane_count))
    points = np.empty(lower.shape, np.int32)
    return Reservoirs(lower, upper, points, lengths, prune_lengths, states, inflations, bounds, thresholds)


@inline
def get_capacity(reservoirs: Reservoirs) -> int:
    return int64(reservoirs.lower_bounds.shape[1] - LANES)


@inline
def lower_threshold(
    reservoirs: Reservoirs, query: int, distance: float, bound: PruningBound, exponent: int
) -> None:
    """Lower the threshold of `query`, given that U is at most `distance`."""
    u = min(reservoirs.distance_bounds[query], distance + bound.absolute_error)
    reservoirs.distance_bounds[query] = u
    radius = bound.rounding_inflation * u
    if reservoirs.states[query] == COMPLETE:
        inflated = bound.relative_inflation * (u + reservoirs.absolute_inflations[query])
        radius = min(inflated, bound.max_inflation * u)
    reservoirs.thresholds[query] = radius * radius if exponent == 2 else radius


@inline
def prune_reservoir(
    reservoirs: Reservoirs,
    query: int,
    groups: DuplicateGroups,
    selector: RowSelector,
    bound: PruningBound,
    exponent: int,
) -> None:
    """Lower the threshold of `query` from its k nearest eligible rows, and drop the points above it."""
    lower, upper, points = reservoirs.lower_bounds, reservoirs.upper_bounds, reservoirs.point_indices
    length, k = reservoirs.lengths[query], bound.neighbour_count
    offset, kth_upper = int64(query) * lower.shape[1], np.inf
    if k <= length <= _MAX_PAIRWISE_LENGTH:
        kth_upper = select_kth_smallest(upper, offset, length, k)
    elif k <= length:
        kth_upper = bound_kth_smallest(upper, offset, length, k)
    if groups.max_size > 1:
        for entry in range(unsigned(length)):
            point = points[query, entry]
            start, stop = groups.get_span(point)
            if stop - start - selector.count_excluded(query, point) >= k:  # k rows in one point
                kth_upper = min(kth_upper, upper[query, entry])
    lower_threshold(reservoirs, query, convert_to_distance(exponent, kth_upper), bound, exponent)
    if length > LANES:  # compacting a shorter reservoir saves nothing
        threshold, write_position = reservoirs.thresholds[query], unsigned(0)
        for first in range(0, length - LANES, LANES):  # among many ties, most entries stay where they are
            if pack_mask(~(load(lower, offset + first) <= threshold)):
                break
            write_position += unsigned(LANES)
        for entry in range(write_position, unsigned(length)):
            entry_lower = lower[query, entry]
            lower[query, write_position], upper[query, write_position] = entry_lower, upper[query, entry]
            points[query, write_position] = points[query, entry]
            write_position += unsigned(entry_lower <= threshold)
        reservoirs.lengths[query] = length = int64(write_position)
    # Entries far beyond the first k are ties, which the next pruning is unlikely to drop either.
    reservoirs.prune_lengths[query] = length + max(length // 4, length - 4 * k) + 1


@inline
def shrink_reservoir(
    reservoirs: Reservoirs,
    query: int,
    groups: DuplicateGroups,
    selector: RowSelector,
    bound: PruningBound,
    exponent: int,
) -> None:
    """Prune the reservoir of `query` to below 75% of its capacity.

    If that fails, drop the tie candidates (NEAREST_ONLY). If it fails again, set OVERFLOWED.
    """
    while True:
        prune_reservoir(reservoirs, query, groups, selector, bound, exponent)
        if reservoirs.lengths[query] < get_capacity(reservoirs) * 3 // 4:
            return
        if reservoirs.states[query] == NEAREST_ONLY:
            mark_overflow(reservoirs, query)
            return
        reservoirs.states[query] = NEAREST_ONLY


@inline
def mark_overflow(reservoirs: Reservoirs, query: int) -> None:
    """Empty the reservoir of `query`. Its threshold of −∞ removes it from the traversal."""
    reservoirs.states[query], reservoirs.lengths[query], reservoirs.thresholds[query] = OVERFLOWED, 0, -np.inf


@inline
def copy_candidates(reservoirs: Reservoirs, query: int, out: Out, end: int) -> int:
    """Copy the points within the threshold of `query` to `out[end:]`, and return the new `end`."""
    threshold = reservoirs.thresholds[query]
    for entry in range(unsigned(reservoirs.lengths[query])):
        out[unsigned(end)] = reservoirs.point_indices[query, entry]
        end += reservoirs.lower_bounds[query, entry] <= threshold
    return end
