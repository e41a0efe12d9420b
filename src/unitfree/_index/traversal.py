"""Packet traversal: a block of queries descends the tree together, as rays do in a ray tracer.

Each node drops the queries whose threshold is below their distance to its box, and each leaf is scanned for
those that remain. Where the boxes prune nothing, this is a blocked linear scan.

A *packet* is eight queries, one per lane. A *visit* is `packet << LANES | the bit mask of its active lanes`.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Array, boolean, inline, int64, unsigned
from .._jit.simd import LANES, count_trailing_zeros, load, pack_mask, splat
from .._metrics.selector import RowSelector
from .._metrics.space import MetricSpace
from .boxes import BoundingBoxes, compute_box_lower_bounds
from .start_nodes import choose_child
from .tree import KdTree

LANE_MASK = 2**LANES - 1
_MIN_VISITS_TO_SAMPLE = 8  # with fewer, testing a sample first saves nothing


class TraversalState(NamedTuple):
    packets: Array  # [packet, column, lane]: the queries in the tree's coordinates
    searched_nodes: Array  # [query]: a subtree to skip, as a float for vector comparison
    visits: Array  # [level, i]: those that passed the box at that level of the current path
    leaf_visits: Array  # those that reached the current leaf
    stack_nodes: Array  # each stack entry is a node, the level of its pending visits, and their number
    stack_levels: Array
    stack_visit_counts: Array
    scratch: Array  # for `compute_box_lower_bounds`


def allocate_traversal(packet_count: int, coordinate_count: int, tree_depth: int) -> TraversalState:
    visits = np.empty((tree_depth + 3, packet_count), np.int64)
    nodes, levels, counts = np.empty((3, tree_depth + 2), np.int64)
    packets = np.empty((packet_count, coordinate_count, LANES))
    searched_nodes, scratch = np.empty(packet_count * LANES), np.empty(LANES)
    return TraversalState(packets, searched_nodes, visits[1:], visits[0], nodes, levels, counts, scratch)


@inline
def start_traversal(state: TraversalState, node: int, start: int, stop: int) -> int:
    """Push `node` for the queries from `start` to `stop`, and return the stack size."""
    visit_count = 0
    for packet in range(start // LANES, (stop + LANES - 1) // LANES):
        active = (1 << min(stop - packet * LANES, LANES)) - (1 << max(start - packet * LANES, 0))
        state.visits[0, visit_count] = packet << LANES | active
        visit_count += 1
    state.stack_nodes[0], state.stack_levels[0], state.stack_visit_counts[0] = node, 0, visit_count
    return 1


@inline
def _prune_visit(
    state: TraversalState,
    visit: int,
    boxes: BoundingBoxes,
    node: int,
    space: MetricSpace,
    thresholds: Array,
    use_box: bool,
) -> int:
    """Return `visit` without the queries that have searched `node` or, if `use_box`, are too far from it."""
    packet, bounds = visit >> LANES, splat(0.0)
    if use_box:
        bounds = compute_box_lower_bounds(boxes, unsigned(node), space, state.packets, packet, state.scratch)
    near = pack_mask(bounds <= load(thresholds, packet * LANES))
    return visit & (packet << LANES | near & ~pack_mask(load(state.searched_nodes, packet * LANES) == node))


@inline
def find_next_leaf(
    state: TraversalState,
    stack_size: int,
    queries: Array,
    tree: KdTree,
    boxes: BoundingBoxes,
    space: MetricSpace,
    thresholds: Array,
    selector: RowSelector,
) -> tuple[int, int, int]:
    """Advance to the next leaf that is within the threshold of a query that may accept a point in it.

    Return the new `stack_size`, the leaf, and the length of `state.leaf_visits`, which is 0 at the end.
    """
    visits = state.visits
    while stack_size:
        stack_size -= 1
        top = unsigned(stack_size)
        node, level = state.stack_nodes[top], unsigned(state.stack_levels[top])
        pending_count = state.stack_visit_counts[top]
        # Keeping a query is always safe, so a box that prunes none of a sample is not tested on the rest.
        use_box = pending_count < _MIN_VISITS_TO_SAMPLE
        for i in (0, pending_count - 1):
            visit = visits[level, i]
            if not use_box:
                use_box = _prune_visit(state, visit, boxes, node, space, thresholds, boolean(True)) != visit
        count, next_level = unsigned(0), level + unsigned(1)
        for i in range(unsigned(pending_count)):
            visit = _prune_visit(state, visits[level, i], boxes, node, space, thresholds, use_box)
            visit = selector.constraints.filter_packet(visit >> LANES, visit, node)
            visits[next_level, count] = visit
            count += unsigned(visit & LANE_MASK != 0)
        left = int64(tree.left_children[unsigned(node)])
        if count and left:  # a query of the middle visit orders the children
            visit = visits[next_level, count >> unsigned(1)]
            query = (visit >> LANES) * LANES + count_trailing_zeros(visit)
            near_child = choose_child(queries, query, tree, node)
            for child in (2 * left + 1 - near_child, near_child):
                top = unsigned(stack_size)
                state.stack_nodes[top], state.stack_levels[top] = child, next_level
                state.stack_visit_counts[top] = count
                stack_size += 1
        elif count:
            for i in range(count):
                state.leaf_visits[i] = visits[next_level, i]
            return stack_size, node, int64(count)
    return 0, 0, 0
