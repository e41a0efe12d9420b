"""The bounding box of each node, and a lower bound on a query's distance to the points in it.

Proof: proofs_notes/05-filter.md, step 3.
"""

import sys
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, inline, int64, kernel, mark_jit_function, simd, unsigned
from .._jit.simd import LANES, Vector, load, load_partial, splat, store_partial
from .._metrics.minkowski import compute_mismatch_term
from .._metrics.space import MetricSpace
from .tree import KdTree

_BITSET_BYTES = 512  # per node and categorical column. Larger codes wrap around and share bits
_MAX_FLOAT = sys.float_info.max
_POINTS_PER_TILE = 16  # copied and bounded together


class BoundingBoxes(NamedTuple):
    minima: Array  # [node, column]: exact, in the column's own unit
    maxima: Array
    is_complete: Array  # [node, column]: 1 if no cell is missing, else 0
    category_bitsets: Array  # [node, categorical column, byte]: every category that occurs sets its bit


def allocate_boxes(node_count: int, column_count: int, category_count: int) -> BoundingBoxes:
    """Return empty boxes for `column_count` columns, of which the last `category_count` hold categories."""
    shape = (node_count, column_count)
    bitsets = np.zeros((node_count, category_count, _BITSET_BYTES), np.uint8)
    return BoundingBoxes(np.full(shape, np.inf), np.full(shape, -np.inf), np.ones(shape, np.float32), bitsets)


@inline
def _locate_category_bit(code: float) -> tuple[int, int]:
    """Return the byte index and the bit mask of the category `code` in a bitset."""
    return unsigned(int64(code) >> 3 & _BITSET_BYTES - 1), 1 << (int64(code) & 7)


@mark_jit_function
def copy_and_bound_leaf(
    rows: Array, order: Array, tree: KdTree, node: int, points: Out, boxes: BoundingBoxes
) -> None:
    """Copy the part of `rows[order]` that is in the leaf `node` to `points`, and compute its box."""
    start, stop, column_count = int64(tree.starts[node]), int64(tree.stops[node]), rows.shape[1]
    for first in range(start, stop, _POINTS_PER_TILE):
        # The last columns go first: their vector spills into the next point, which is written later.
        for j in range((column_count - 1) // LANES * LANES, -1, -LANES):
            offset, remaining = node * column_count + j, column_count - j
            low = load_partial(boxes.minima, offset, remaining)
            high = load_partial(boxes.maxima, offset, remaining)
            is_complete = load_partial(boxes.is_complete, offset, remaining)
            for point in range(first, min(first + _POINTS_PER_TILE, stop)):
                upcoming = int64(order[unsigned(min(point + _POINTS_PER_TILE, len(order) - 1))])
                simd.prefetch(rows, upcoming * column_count + j)
                x = load_partial(rows, int64(order[unsigned(point)]) * column_count + j, remaining)
                store_partial(points, point * column_count + j, (stop - point) * column_count - j, x)
                low, high = simd.minimum(low, x), simd.maximum(high, x)
                is_complete = simd.select(x == x, is_complete, splat(0.0))
            store_partial(boxes.minima, offset, remaining, low)
            store_partial(boxes.maxima, offset, remaining, high)
            store_partial(boxes.is_complete, offset, remaining, is_complete)
    numeric_count = column_count - boxes.category_bitsets.shape[1]
    for point in range(start, stop if numeric_count < column_count else start):
        for j in range(numeric_count, column_count):
            if points[point, j] == points[point, j]:
                byte, bit = _locate_category_bit(points[point, j])
                boxes.category_bitsets[node, j - numeric_count, byte] |= bit


@kernel
def merge_child_boxes(tree: KdTree, boxes: Annotated[BoundingBoxes, WRITABLE], depths: Out) -> int:
    """Give each inner node the union of its children's `boxes`, and return the depth of `tree`."""
    minima, maxima, is_complete, bitsets = boxes
    for node in range(len(depths) - 1, -1, -1):
        left = tree.left_children[node]
        depths[node] = 0  # of the subtree
        if left:
            depths[node] = 1 + max(depths[left], depths[left + 1])
            for j in range(minima.shape[1]):
                minima[node, j] = min(minima[left, j], minima[left + 1, j])
                maxima[node, j] = max(maxima[left, j], maxima[left + 1, j])
                is_complete[node, j] = min(is_complete[left, j], is_complete[left + 1, j])
            for j in range(bitsets.shape[1]):
                for byte in range(_BITSET_BYTES):
                    bitsets[node, j, byte] = bitsets[left, j, byte] | bitsets[left + 1, j, byte]
    return int64(depths[0])


@inline
def compute_box_lower_bounds(
    boxes: BoundingBoxes, node: int, space: MetricSpace, packets: Array, packet: int, scratch: Out
) -> Vector:
    """Return, for each query of `packets[packet]`, a lower bound on the surrogate of every point in `node`.

    A column that the query lacks adds 0. `scratch` holds one vector.
    """
    metric, column_count, bounds = space.metric, packets.shape[1], splat(0.0)
    for j in range(unsigned(space.numeric_count)):
        q = load(packets, (packet * column_count + int64(j)) * LANES)
        below, above = boxes.minima[node, j] - q, q - boxes.maxima[node, j]
        difference = simd.maximum(simd.maximum(splat(0.0), below), above)
        # Both factors are clamped, because ∞ would overstate the bound.
        scaled_difference = simd.minimum(difference, _MAX_FLOAT) * min(space.reciprocals[j], _MAX_FLOAT)
        term = metric.compute_term(scaled_difference)
        if space.allow_missing and not boxes.is_complete[node, j]:  # a point without the cell may be nearer
            mismatch = compute_mismatch_term(metric, splat(min(space.mismatch_reciprocals[j], _MAX_FLOAT)))
            term = simd.minimum(term, mismatch)
        bounds = metric.combine_terms(bounds, term)
    for j in range(space.numeric_count, column_count):  # a missing category is a mismatch too
        for lane in range(LANES):
            code, scratch[lane] = packets[packet, j, lane], 0.0
            if code == code:
                byte, bit = _locate_category_bit(code)
                if not boxes.category_bitsets[node, j - space.numeric_count, byte] & bit:
                    scratch[lane] = min(space.reciprocals[j], _MAX_FLOAT)
        bounds = metric.combine_terms(bounds, compute_mismatch_term(metric, load(scratch, 0)))
    return bounds
