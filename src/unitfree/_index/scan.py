"""Scores a leaf through its filter, and appends each query's hits to its reservoir.

A *hit* is a point whose score is at most the query's *cutoff*, which is its threshold expressed as a score.
Proof: proofs_notes/05-filter.md, "The leaf filters".
"""

from typing import NamedTuple

import numpy as np

from .._jit import Array, inline, int64, simd, unsigned
from .._jit.simd import LANES, PANEL, load, load_panel, splat_panel, store
from .._jit.sorting import bound_kth_smallest, select_kth_smallest
from .._metrics.selector import RowSelector
from .._metrics.space import MetricSpace
from .duplicates import DuplicateGroups
from .filters import base
from .filters.base import PANELS_PER_BLOCK, SCORE_STRIDE, EncodedQueries, LeafFilter, TileScores
from .reservoirs import PruningBound, Reservoirs, get_capacity, mark_overflow, shrink_reservoir
from .traversal import LANE_MASK, TraversalState

_MAX_CUTOFF = 2.0**120  # above every score, and below the ∞ in the lanes of another leaf
_MAX_BLOCK_CELLS = 9 * 2**15  # as int8 codes, about half of a small L2 cache
_HALF_PANEL = PANEL // 2


class ScanWorkspace(NamedTuple):
    packets: Array  # [packet, column, lane]: the queries
    encoded_queries: EncodedQueries
    scores: TileScores
    queue: Array  # the queries to score at this leaf
    cutoffs: Array  # [slot], float32
    hit_masks: Array  # for each panel with hits: (its offset in the block << PANEL) | its bit mask of hits
    folded_minima: Array  # scratch for `_estimate_cutoff`
    block_size: int  # the number of points that are scored in one call; a multiple of PANEL


class LeafContext(NamedTuple):
    """The leaf being scanned, and the arguments that the scan's functions share."""

    node: int
    start: int
    stop: int
    queries: Array  # [query, column]
    filter: LeafFilter
    groups: DuplicateGroups
    selector: RowSelector
    space: MetricSpace
    tree_space: MetricSpace
    bound: PruningBound


def allocate_scan_workspace(leaf_filter: LeafFilter, packet_count: int, column_count: int) -> ScanWorkspace:
    panel_count = min(PANELS_PER_BLOCK, 1 + _MAX_BLOCK_CELLS // (PANEL * column_count))
    return ScanWorkspace(
        np.empty((packet_count, column_count, LANES)),
        leaf_filter.allocate_queries(packet_count),
        base.allocate_tile_scores(),
        np.empty(packet_count * LANES, np.int64),
        np.empty(base.MAX_TILE_SIZE, np.float32),
        np.empty(PANELS_PER_BLOCK + 1, np.int64),
        np.empty(PANEL),
        PANEL * (PANELS_PER_BLOCK if leaf_filter.uses_tree_coordinates() else panel_count),
    )


@inline
def scan_leaf(
    leaf: LeafContext,
    traversal: TraversalState,
    visit_count: int,
    scan: ScanWorkspace,
    reservoirs: Reservoirs,
) -> None:
    """Score `leaf` for the queries of its `visit_count` visits, a tile at a time, and collect their hits."""
    queue_length = _enqueue_queries(leaf, traversal, visit_count, scan, reservoirs)
    # Every tile scores a block before the next block is read, so that its codes stay in the cache.
    for block_start in range(leaf.start // PANEL * PANEL, leaf.stop, scan.block_size):
        start, stop = max(leaf.start, block_start), min(leaf.stop, block_start + scan.block_size)
        score_count = (stop - block_start + PANEL - 1) // PANEL * PANEL
        for first in range(0, queue_length, base.get_tile_size()):
            slot_count = min(base.get_tile_size(), queue_length - first)
            # A filter may score a full tile, so the last query pads it.
            for slot in range(base.MAX_TILE_SIZE):
                scan.scores.query_indices[slot] = scan.queue[unsigned(first + min(slot, slot_count - 1))]
            leaf.filter.score_codes(scan.encoded_queries, start, stop, leaf.space, scan.scores, slot_count)
            for slot in range(slot_count):  # a separate loop, so that the slots' dependency chains overlap
                query = unsigned(scan.scores.query_indices[unsigned(slot)])
                cutoff = _compute_cutoff(scan.encoded_queries, reservoirs, query)
                if reservoirs.thresholds[query] == np.inf:
                    if not leaf.selector.constraints.accepts_node(query, leaf.node):
                        _mask_rejected_points(leaf.selector, block_start, score_count, slot, scan.scores)
                    # One of the hits may be the excluded row.
                    k = leaf.bound.neighbour_count + (leaf.selector.excluded_points[query] >= 0)
                    if k < score_count:
                        estimate = _estimate_cutoff(scan, slot, score_count, k)
                        cutoff = min(cutoff, estimate + scan.encoded_queries.score_errors[query])
                scan.cutoffs[unsigned(slot)] = cutoff
            for slot in range(slot_count):
                _collect_hits(leaf, block_start, score_count, slot, scan, reservoirs)


@inline
def _mask_rejected_points(
    selector: RowSelector, block_start: int, score_count: int, slot: int, scores: TileScores
) -> None:
    """Set the score of each point that the query in `slot` rejects to ∞, which `_estimate_cutoff` ignores."""
    query = unsigned(scores.query_indices[unsigned(slot)])
    minima = simd.mask_with_infinity(load_panel(scores.values, 0), 0)
    for offset in range(0, score_count, PANEL):
        position = slot * SCORE_STRIDE + offset
        mask = selector.constraints.mask_panel(query, block_start + offset)
        masked = simd.mask_with_infinity(load_panel(scores.values, position), mask)
        store(scores.values, position, masked)
        minima = simd.minimum(minima, masked)
    store(scores.lane_minima, slot * PANEL, minima)


@inline
def _enqueue_queries(
    leaf: LeafContext,
    traversal: TraversalState,
    visit_count: int,
    scan: ScanWorkspace,
    reservoirs: Reservoirs,
) -> int:
    """Encode and enqueue the scorable queries, and return their number. The others get all of `leaf`."""
    encoded, queue_length = scan.encoded_queries, unsigned(0)
    packets, space = scan.packets, leaf.space
    if leaf.filter.uses_tree_coordinates():
        packets, space = traversal.packets, leaf.tree_space
    for i in range(unsigned(visit_count)):
        packet, active = traversal.leaf_visits[i] >> LANES, traversal.leaf_visits[i] & LANE_MASK
        scorable = active & leaf.filter.encode_queries(encoded, packets, packet, leaf.node, space)
        for lane in range(LANES):
            scan.queue[queue_length] = packet * LANES + lane
            queue_length += unsigned(scorable >> lane & 1)
        unscorable = active & ~scorable
        while unscorable:
            query = unsigned(packet * LANES + simd.count_trailing_zeros(unscorable))
            _append_all_points(leaf, reservoirs, query)
            unscorable &= unscorable - 1
    return int64(queue_length)


@inline
def _append_all_points(leaf: LeafContext, reservoirs: Reservoirs, query: int) -> None:
    """Append every point of `leaf` to the reservoir of `query`, with the trivial bounds 0 and ∞."""
    length = reservoirs.lengths[query]
    if length + leaf.stop - leaf.start >= get_capacity(reservoirs):
        mark_overflow(reservoirs, query)
        return
    for point in range(leaf.start, leaf.stop):
        reservoirs.lower_bounds[query, length], reservoirs.upper_bounds[query, length] = 0.0, np.inf
        reservoirs.point_indices[query, length] = point
        length += 1
    reservoirs.lengths[query] = length


@inline
def _compute_cutoff(encoded: EncodedQueries, reservoirs: Reservoirs, query: int) -> float:
    """Return the score at the threshold of `query`. Rounding it to float32 is monotone, and loses no hit."""
    cutoff = (reservoirs.thresholds[query] - encoded.intercepts[query]) / encoded.slopes[query]
    return float(min(cutoff, _MAX_CUTOFF))


@inline
def _estimate_cutoff(scan: ScanWorkspace, slot: int, score_count: int, k: int) -> float:
    """Return a cutoff with about `k` hits in `slot`. Those are collected first, to get a threshold."""
    if k > _HALF_PANEL - 4:
        return bound_kth_smallest(scan.scores.values, slot * SCORE_STRIDE, score_count, k)
    for i in range(0, _HALF_PANEL, LANES):
        minima, offset = scan.scores.lane_minima, slot * PANEL + i
        store(scan.folded_minima, i, simd.minimum(load(minima, offset), load(minima, offset + _HALF_PANEL)))
    return select_kth_smallest(scan.folded_minima, int64(0), int64(_HALF_PANEL), k)


@inline
def _collect_hits(
    leaf: LeafContext,
    block_start: int,
    score_count: int,
    slot: int,
    scan: ScanWorkspace,
    reservoirs: Reservoirs,
) -> None:
    """Append the hits of `slot`. Repeat if some did not fit, or if an estimated cutoff was too low."""
    query = unsigned(scan.scores.query_indices[unsigned(slot)])
    while True:
        hit_count = free_count = 0
        lane_minima = load_panel(scan.scores.lane_minima, slot * PANEL)
        if simd.pack_mask(lane_minima <= splat_panel(scan.cutoffs, slot)):
            hit_count = _find_hits(leaf.selector, block_start, score_count, slot, scan)
            free_count = get_capacity(reservoirs) - reservoirs.lengths[query]
            _append_hits(leaf, block_start, slot, min(hit_count, free_count), scan, reservoirs)
            if reservoirs.lengths[query] >= min(reservoirs.prune_lengths[query], get_capacity(reservoirs)):
                exponent = leaf.space.metric.get_exponent()
                shrink_reservoir(reservoirs, query, leaf.groups, leaf.selector, leaf.bound, exponent)
        required_cutoff = np.float32(_compute_cutoff(scan.encoded_queries, reservoirs, query))
        if hit_count <= free_count and not required_cutoff > scan.cutoffs[unsigned(slot)]:
            return
        scan.cutoffs[unsigned(slot)] = required_cutoff


@inline
def _find_hits(
    selector: RowSelector, block_start: int, score_count: int, slot: int, scan: ScanWorkspace
) -> int:
    """Fill `scan.hit_masks` from the scores of `slot`, and return the number of eligible hits."""
    query = unsigned(scan.scores.query_indices[unsigned(slot)])
    cutoff, mask_count, hit_count = splat_panel(scan.cutoffs, slot), int64(0), 0
    for offset in range(0, score_count, PANEL):
        mask = simd.pack_mask(load_panel(scan.scores.values, slot * SCORE_STRIDE + offset) <= cutoff)
        if mask:
            mask &= selector.constraints.mask_panel(query, block_start + offset)
        scan.hit_masks[unsigned(mask_count)] = offset << PANEL | mask
        mask_count, hit_count = mask_count + (mask != 0), hit_count + simd.count_bits(mask)
    return hit_count


@inline
def _append_hits(
    leaf: LeafContext,
    block_start: int,
    slot: int,
    hit_count: int,
    scan: ScanWorkspace,
    reservoirs: Reservoirs,
) -> None:
    """Append the first `hit_count` hits in `scan.hit_masks` to the reservoir of the query in `slot`."""
    query, scores = unsigned(scan.scores.query_indices[unsigned(slot)]), scan.scores.values
    encoded, length = scan.encoded_queries, reservoirs.lengths[query]
    intercept, slope = encoded.intercepts[query], encoded.slopes[query]
    mask, next_mask = int64(0), unsigned(0)
    # One loop covers all panels, so there are few branches.
    for entry in range(unsigned(length), unsigned(length + hit_count)):
        is_empty = mask & (2**PANEL - 1) == 0
        mask, next_mask = (scan.hit_masks[next_mask] if is_empty else mask), next_mask + unsigned(is_empty)
        offset = (mask >> PANEL) + simd.count_trailing_zeros(mask)
        mask &= mask - 1
        point = block_start + offset
        lower = intercept + slope * np.float64(scores[unsigned(slot), unsigned(offset)])
        lower, upper = leaf.filter.bound_distance(encoded, leaf.queries, query, point, leaf.space, lower)
        if leaf.selector.count_excluded(query, point):
            start, stop = leaf.groups.get_span(point)
            if stop - start == 1:  # no row of the point is eligible: NaN is within no threshold
                lower, upper = np.nan, np.inf
        reservoirs.lower_bounds[query, entry], reservoirs.upper_bounds[query, entry] = lower, upper
        reservoirs.point_indices[query, entry] = point
        scores[unsigned(slot), unsigned(offset)] = np.inf  # so that it is never a hit again
    reservoirs.lengths[query] = length + hit_count
