"""Finds the node at which each query starts. This affects the order of the work, and never the result."""

import numpy as np

from .._jit import Array, Out, inline, int64, kernel, unsigned
from .tree import MIN_LEAF_SIZE, KdTree

_UNROLL_FACTOR = 16  # queries that descend together, so that their cache misses overlap


@inline
def choose_child(queries: Array, query: int, tree: KdTree, node: int) -> int:
    """Return the child of `node` on the same side of the split as `query`.

    A query without the cell goes left. If the node splits missing cells off, the left child has the rows
    with the cell, which are usually the majority and so give a tighter first threshold.
    """
    parent = unsigned(node)
    value = queries[unsigned(query), unsigned(tree.split_columns[parent])]
    return int64(tree.left_children[parent]) + int64(value >= tree.split_values[parent])


@inline
def _prefers_missing_side(queries: Array, query: int, tree: KdTree, node: int) -> bool:
    """Return whether `query` lacks the cell that `node` splits off, as do over a third of the node's points.

    So many missing cells often form a block of columns, and then only those points have the query's cells.
    """
    parent = unsigned(node)
    if tree.split_values[parent] < np.inf or not tree.left_children[parent]:
        return False
    missing_count = int64(tree.stops[parent] - tree.stops[unsigned(tree.left_children[parent])])
    is_common = 3 * missing_count > tree.stops[parent] - tree.starts[parent]
    return bool(is_common and np.isnan(queries[unsigned(query), unsigned(tree.split_columns[parent])]))


@kernel
def find_start_nodes(queries: Array, tree: KdTree, k: int, start_nodes: Out) -> None:
    """Find for each of `queries` a small nearby node with `k` points, which gives its first threshold."""
    for start in range(0, len(queries), _UNROLL_FACTOR):
        stop, has_moved = min(start + _UNROLL_FACTOR, len(queries)), True
        for query in range(start, stop):
            start_nodes[query] = 0
        while has_moved:
            has_moved = False
            for query in range(unsigned(start), unsigned(stop)):
                node = start_nodes[query]
                descends = tree.left_children[unsigned(node)] > 0
                child = choose_child(queries, query, tree, node)  # also for a leaf, to avoid a branch
                child += _prefers_missing_side(queries, query, tree, node)
                if k > MIN_LEAF_SIZE:
                    clamped = unsigned(min(child, len(tree.left_children) - 1))
                    descends &= tree.stops[clamped] - tree.starts[clamped] >= k
                start_nodes[query] = node + (child - node) * descends
                has_moved |= descends


@kernel(estimate_cost=lambda queries, *_: MIN_LEAF_SIZE * len(queries))
def count_leaf_duplicates(queries: Array, leaves: Array, points: Array, tree: KdTree, counts: Out) -> None:
    """Count, for each of `queries`, the `points` that equal it in its node of `leaves`."""
    for query in range(len(queries)):
        counts[query] = 0
        for point in range(tree.starts[leaves[query]], tree.stops[leaves[query]]):
            column = 0
            while column < points.shape[1] and points[point, column] == queries[query, column]:
                column += 1
            counts[query] += column == points.shape[1]


def argsort_start_nodes(start_nodes: Array, tree: KdTree) -> Array:
    """Return a permutation of the queries in which those with nearby `start_nodes` are adjacent."""
    point_count, order = int(tree.stops[0]), np.empty(len(start_nodes), np.int64)
    shift = max(4, (point_count // (4 * len(start_nodes))).bit_length())
    _sort_by_bucket(start_nodes, tree.starts, shift, np.zeros((point_count >> shift) + 2, np.int64), order)
    return order


@kernel
def _sort_by_bucket(nodes: Array, starts: Array, shift: int, write_positions: Out, order: Out) -> None:
    """Write to `order` the counting sort of `nodes` by the key `starts[node] >> shift`."""
    for node in nodes:
        write_positions[(starts[node] >> shift) + 1] += 1
    for bucket in range(1, len(write_positions)):
        write_positions[bucket] += write_positions[bucket - 1]
    for query in range(len(nodes)):
        bucket = starts[nodes[query]] >> shift
        order[write_positions[bucket]] = query
        write_positions[bucket] += 1
