"""A pass over some queries, and the choice of the next pass for those whose reservoir overflowed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._index.build import SearchIndex
from .._index.candidate_generation import CandidatePoints
from .._index.deferral import is_deferred
from .._index.exhaustive_scan import count_equal_points
from .._index.reservoirs import NEAREST_ONLY
from .._index.start_nodes import count_leaf_duplicates, find_start_nodes
from .._index.tree import MIN_LEAF_SIZE
from .._jit import Array
from .exact_fallback import MAX_DISTANCE, MIN_DISTANCE, RANGE_EXPONENT
from .far_queries import compute_box_distances
from .handlers.base import ALL_ROWS
from .queries import QuerySet
from .tolerance import SearchTolerance, compute_search_tolerance

CAPACITY_GROWTH = 4
_MAX_CERTIFYING_CAPACITY = 2048  # points collected for the stability margins before certification is dropped
_MAX_MARGIN_RATIO = 2.0**20  # margin over distance, above which no larger capacity is tried
_MAX_RADIUS_NEIGHBOURS = 64  # that the first pass of a search with both k and a radius reserves


class SearchPass(NamedTuple):
    query_indices: Array
    start_nodes: Array  # for each of those queries
    tolerance: SearchTolerance
    capacity: int  # of each query's reservoir

    def select(self, queries: Array | slice) -> SearchPass:
        return SearchPass(
            self.query_indices[queries], self.start_nodes[queries], self.tolerance, self.capacity
        )


class OverflowedQueries(NamedTuple):
    """Queries whose reservoir overflowed, with what candidate generation found out about each."""

    query_indices: Array
    start_nodes: Array
    states: Array
    distance_bounds: Array  # upper bounds on the distance of the k-th row


def choose_initial_capacity(k: int, radii: Array | None = None) -> int:
    """Return a capacity for `k` points, the ties of real data, and points that are not pruned yet."""
    if k == ALL_ROWS:
        return 128
    has_radii = radii is not None and bool((radii < np.inf).all())  # then far fewer than `k` may be within
    return 2 * (min(k, _MAX_RADIUS_NEIGHBOURS) if has_radii else k) + 128


def compute_max_capacity(point_count: int) -> int:
    """Return a capacity that `point_count` points cannot overflow: proofs_notes/05-filter.md, step 10."""
    return 2 * point_count + 8


def find_nearly_full_reservoirs(found: CandidatePoints, capacity: int) -> Array:
    """Return the indices of the queries with so many candidates that their reservoir could overflow."""
    return (found.offsets[1:] - found.offsets[:-1] >= compute_overflow_length(capacity)).nonzero()[0]


def compute_overflow_length(capacity: int) -> int:
    """Return the number of candidates from which a reservoir overflows when it is next pruned."""
    return capacity * 3 // 4


def mark_nearly_full_reservoirs(found: CandidatePoints, query_values: Array, current: SearchPass) -> None:
    """Mark as overflowed each nearly full reservoir in `found` whose retry could drop the margins.

    Whether such a query overflows depends on when its reservoir was last pruned, and `stable` must not.
    """
    if current.tolerance.certifies and len(queries := find_nearly_full_reservoirs(found, current.capacity)):
        ratios = _compute_margin_ratios(
            query_values[queries], found.distance_bounds[queries], current.tolerance
        )
        max_ratio = 1 if current.capacity >= _MAX_CERTIFYING_CAPACITY else _MAX_MARGIN_RATIO
        found.states[queries[ratios > max_ratio]] = NEAREST_ONLY


@np.errstate(all="ignore")
def _compute_margin_ratios(query_values: Array, distances: Array, tolerance: SearchTolerance) -> Array:
    """Return each query's rounding error over its distance. Above 1, its margins exceed that distance."""
    return np.asarray((abs(query_values) * tolerance.pruning_bound.inflation_weights).max(axis=1) / distances)


def plan_retries(
    index: SearchIndex, k: int, failed: SearchPass, overflowed: OverflowedQueries, queries: QuerySet
) -> Iterator[SearchPass]:
    """Yield the next passes. Each query gets the first changed tolerance that applies, or more capacity."""
    tolerance, bound = failed.tolerance, failed.tolerance.pruning_bound
    query_values = queries.get_values(overflowed.query_indices)
    margin_ratios = _compute_margin_ratios(query_values, overflowed.distance_bounds, tolerance)
    is_exhausted = (overflowed.states == NEAREST_ONLY) & (failed.capacity >= _MAX_CERTIFYING_CAPACITY)
    is_tiny, has_huge_margin = overflowed.distance_bounds < MIN_DISTANCE, margin_ratios > _MAX_MARGIN_RATIO
    # Many duplicates of the query resemble either case, but only need more capacity.
    if failed.capacity < _MAX_CERTIFYING_CAPACITY:  # those of an incomplete query lie in many leaves
        is_complete = ~np.isnan(query_values).any(axis=1)
        is_tiny, has_huge_margin = is_tiny & is_complete, has_huge_margin & is_complete
    if len(suspects := np.flatnonzero(is_tiny | has_huge_margin)):
        duplicated = suspects[
            _count_duplicates(index, queries, overflowed.query_indices[suspects]) >= min(k, MIN_LEAF_SIZE)
        ]
        is_tiny[duplicated] = has_huge_margin[duplicated] = False
    has_margins = bound.max_inflation == np.inf  # only stability margins remove the cap on the inflation
    uncertified = compute_search_tolerance(tolerance.space, None) if has_margins else None
    is_far = compute_box_distances(query_values, index, tolerance.space) > MAX_DISTANCE
    retry = SearchPass(overflowed.query_indices, overflowed.start_nodes, tolerance, failed.capacity)
    is_pending = np.ones(len(query_values), bool)
    for applies, changed_tolerance in (
        (is_tiny, tolerance.rescale_range(RANGE_EXPONENT)),
        (is_far, tolerance.rescale_range(-RANGE_EXPONENT)),
        ((is_exhausted & (margin_ratios > 1)) | has_huge_margin, uncertified),
    ):
        if changed_tolerance is not None and (applies & is_pending).any():
            yield retry.select(applies & is_pending)._replace(tolerance=changed_tolerance)
            is_pending &= ~applies
    if is_pending.any():
        capacity = min(CAPACITY_GROWTH * failed.capacity, compute_max_capacity(len(index.points)))
        yield retry.select(is_pending)._replace(capacity=capacity)


def _count_duplicates(index: SearchIndex, queries: QuerySet, indices: Array) -> Array:
    """Return, for each of the `queries` at `indices`, how many points equal it in every cell that it has.

    Those of a complete query are counted only in its leaf.
    """
    query_values, (leaves, counts) = queries.get_values(indices), np.empty((2, len(indices)), np.int64)
    if is_deferred(index):
        return count_equal_points(index.points, query_values)
    find_start_nodes(
        index.compute_tree_coordinates(query_values, queries.get_ranges(indices)), index.tree, 1, leaves
    )
    count_leaf_duplicates(query_values, leaves, index.points, index.tree, counts)
    is_incomplete = np.isnan(query_values).any(axis=1)
    counts[is_incomplete] = count_equal_points(index.points, query_values[is_incomplete])
    return counts
