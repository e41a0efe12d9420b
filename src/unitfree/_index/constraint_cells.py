"""The cells that constraints test, in leaf order and with their extrema below each node."""

from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, kernel
from .._jit.simd import PANEL
from .._metrics.selector import RangeConstraints
from .boxes import BoundingBoxes, allocate_boxes, copy_and_bound_leaf, merge_child_boxes
from .tree import KdTree


class ConstraintCells(NamedTuple):
    """The constraint columns of the rows of an index that is being built."""

    values: Array  # [row, constraint], float64
    is_negated: Array  # [constraint]
    # [constraint]: the tree splits on the column until its spread is at most this. ∞ if splitting gains
    # nothing.
    max_spreads: Array


def index_constraint_cells(cells: ConstraintCells, order: Array, tree: KdTree) -> RangeConstraints:
    """Return the constraints on the points `cells.values[order]`, without any query's ranges."""
    node_count, constraint_count = len(tree.left_children), cells.values.shape[1]
    boxes, ordered = allocate_boxes(node_count, constraint_count, 0), np.empty((len(order), constraint_count))
    _bound_leaves(cells.values, order, tree, ordered, boxes)
    merge_child_boxes(tree, boxes, np.empty(node_count, np.int64))
    by_constraint = np.full((constraint_count, -(-len(order) // PANEL) * PANEL), np.nan)
    by_constraint[:, : len(order)] = ordered.T
    no_ranges = np.empty((0, constraint_count, 2))
    return RangeConstraints(
        no_ranges, cells.is_negated, by_constraint, boxes.minima, boxes.maxima, boxes.is_complete
    )


@kernel
def _bound_leaves(
    values: Array, order: Array, tree: KdTree, ordered: Out, boxes: Annotated[BoundingBoxes, WRITABLE]
) -> None:
    for node in range(len(tree.left_children)):
        if not tree.left_children[node]:
            copy_and_bound_leaf(values, order, tree, node, ordered, boxes)
