"""Builds a k-d tree. Its shape affects only speed, because a search prunes by the bounding boxes alone."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, boolean, inline, int64, kernel, mark_jit_function, unsigned
from .._jit.sorting import sort_by_key
from .._jit.widening import replace_globals
from .._metrics.space import MetricSpace
from .._runtime.threads import map_in_threads

MIN_LEAF_SIZE = 16  # points
_SAMPLE_SIZE = 32
_MISSING_CELL_PRIORITY = 2.0  # a factor on the spread of a column whose missing cells can be split off
_MAX_IMBALANCE = 8  # a child with less than 1/8 of the sample, or of a full leaf, is not worth a box


class KdTree(NamedTuple):
    """Each array has one entry per node. Siblings are adjacent, and come after their parent."""

    starts: Array  # the node's range of points
    stops: Array
    left_children: Array  # 0 for a leaf
    split_columns: Array
    split_values: Array  # smaller values in the split column go to the left child


class _TreeWorkspace(NamedTuple):
    partition_buffer: Array  # as long as `order`
    node_stack: Array
    sample_rows: Array  # row indices
    sample_values: Array  # the sample in one column


def choose_leaf_size(column_count: int) -> int:
    """Return the maximum leaf size. Pruning pays less with more columns, so leaves grow to fill L2."""
    preferred_size = min(max(256, 128 * column_count), 2048, 3 * 2**18 // column_count)
    return max(_MAX_IMBALANCE * MIN_LEAF_SIZE, preferred_size)


def build_tree(
    rows: Array,
    space: MetricSpace,
    max_spreads: Array,
    order: Array,
    leaf_size: int,
    task_count: int,
    thread_count: int,
) -> KdTree:
    """Return the tree of `rows[order]`, and permute `order` into leaf order.

    `rows` has the columns of `space`, and then one for each of `max_spreads`. Those take priority while their
    spread is larger, so that rows which a constraint separates fall into different leaves.
    The top levels are built first, and then about `task_count` subtrees in parallel.
    """
    buffer = np.empty_like(order)

    def build_subtree(span: tuple[int, int], max_size: int = leaf_size) -> KdTree:
        capacity = 2 * ((span[1] - span[0]) // (leaf_size // _MAX_IMBALANCE)) + 1
        tree = KdTree(*np.zeros((4, capacity), np.int32), np.zeros(capacity))  # type: ignore[call-arg]
        tree.starts[0], tree.stops[0] = span
        sample_rows, sample_values = np.empty(_SAMPLE_SIZE, np.int64), np.empty(_SAMPLE_SIZE)
        workspace = _TreeWorkspace(buffer, np.empty(capacity, np.int32), sample_rows, sample_values)
        columns = space.reciprocals, space.numeric_count, max_spreads
        node_count = _split_nodes(rows, *columns, leaf_size, max_size, order, tree, workspace)
        return KdTree(*(field[:node_count].copy() for field in tree))

    if task_count == 1:
        return build_subtree((0, len(order)))
    top = build_subtree((0, len(order)), max(leaf_size, 3 * len(order) // (2 * task_count)))
    top_leaves = (top.left_children == 0).nonzero()[0]
    spans = list(zip(top.starts[top_leaves].tolist(), top.stops[top_leaves].tolist(), strict=True))
    subtrees, node_count = [top], len(top.left_children)
    for leaf, subtree in zip(top_leaves, map_in_threads(build_subtree, spans, thread_count), strict=True):
        subtree.left_children[subtree.left_children > 0] += node_count - 1
        for top_field, subtree_field in zip(top, subtree, strict=True):
            top_field[leaf] = subtree_field[0]
        subtrees.append(KdTree(*(field[1:] for field in subtree)))
        node_count += len(subtree.left_children) - 1
    return KdTree(*map(np.concatenate, zip(*subtrees, strict=True)))


@inline
def _sample_column(rows: Array, column: int, workspace: _TreeWorkspace) -> tuple[int, float]:
    """Copy the sample's non-NaN values in `column` to `workspace`. Return their count and mean."""
    values, count, offset = workspace.sample_values, unsigned(0), 0.0
    values[0] = 0.0
    for i in range(unsigned(_SAMPLE_SIZE)):
        value = np.float64(rows[unsigned(workspace.sample_rows[i]), unsigned(column)])
        if value == value:
            values[count] = value
            count += unsigned(1)
            offset += (value - values[0]) / _SAMPLE_SIZE  # shifted, so that equal values have an exact mean
    return int64(count), values[0] + offset * (_SAMPLE_SIZE / max(int64(count), 1))


@inline
def _estimate_spread(values: Array, count: int, mean: float, is_numeric: bool) -> float:
    """Return a typical difference within `values[:count]`. It squares nothing, to keep the full range."""
    spread = 0.0
    if is_numeric:
        for i in range(unsigned(count)):
            spread += abs(values[i] - mean) / _SAMPLE_SIZE
        return spread
    for i in range(1, count):
        spread += (values[i] != values[i - 1]) + (values[i] != values[i // 2])
    # If nearly all categories differ, a few splits cannot bring equal ones together.
    return spread / _SAMPLE_SIZE if spread < 2 * count - 3 else 0.0


@mark_jit_function
def _choose_split(
    rows: Array,
    reciprocals: Array,
    numeric_count: int,
    max_spreads: Array,
    min_nan_count: int,
    workspace: _TreeWorkspace,
) -> tuple[int, float]:
    """Return the column with the largest sample spread, and its mean or, if unbalanced, its median.

    A numeric column with at least `min_nan_count` missing cells in the sample is preferred. Splitting those
    off near the root leaves most leaves complete, and a complete leaf is faster to score.
    """
    values, split_column, max_spread = workspace.sample_values, int64(0), 0.0
    for column in range(rows.shape[1] - 1, len(reciprocals) - 1, -1):
        count, mean = _sample_column(rows, column, workspace)
        if _estimate_spread(values, count, mean, boolean(True)) > max_spreads[column - len(reciprocals)]:
            split_column, max_spread = column, np.inf
    for column in range(len(reciprocals) if max_spread == 0 else 0):
        count, mean = _sample_column(rows, column, workspace)
        spread = _estimate_spread(values, count, mean, column < numeric_count) * reciprocals[column]
        if column < numeric_count and _SAMPLE_SIZE - count >= min_nan_count:
            spread *= _MISSING_CELL_PRIORITY
        if spread > max_spread:
            split_column, max_spread = column, spread
    count, mean = _sample_column(rows, split_column, workspace)
    left_count = 0
    for i in range(count):
        left_count += values[i] < mean
    if _MAX_IMBALANCE * min(left_count, count - left_count) >= count:
        return split_column, mean
    sort_by_key(values, workspace.sample_rows, count)
    median = count // 2
    while median < count - 1 and values[median] == values[0]:
        median += 1
    return split_column, values[median]


@mark_jit_function
def _partition_rows(
    rows: Array, column: int, split_value: float, indices: Out, buffer: Out
) -> tuple[int, int]:
    """Move the `indices` of rows below `split_value` to the front. Return their count and the NaN count."""
    left_count = right_count = nan_count = unsigned(0)
    for i in range(unsigned(len(indices))):
        row = unsigned(indices[i])
        value = rows[row, unsigned(column)]
        indices[left_count] = buffer[right_count] = row  # both, because a branch here would be unpredictable
        left_count += unsigned(value < split_value)
        right_count += unsigned(not value < split_value)
        nan_count += unsigned(value != value)
    for i in range(right_count):
        indices[left_count + i] = buffer[i]
    return int64(left_count), int64(nan_count)


def _partition_in_numpy(
    rows: Array, column: int, split_value: float, indices: Array, _: Array
) -> tuple[int, int]:
    values = rows[indices, column]
    is_left = values < np.float64(split_value)
    indices[:] = np.concatenate([indices.compress(is_left), indices.compress(~is_left)])
    return int(np.count_nonzero(is_left)), int(np.count_nonzero(np.isnan(values)))


def _split_nodes_in_numpy(*arguments: Any) -> Any:
    return replace_globals(_split_nodes, _partition_rows=_partition_in_numpy)(*arguments)


@kernel(
    estimate_cost=lambda rows, reciprocals, numeric_count, max_spreads, leaf_size, max_size, order, tree, _: (
        (tree.stops[0] - tree.starts[0]) * (1 / 50 + 8 * rows.shape[1] / max_size)
    ),
    substitute=_split_nodes_in_numpy,
)
def _split_nodes(
    rows: Array,
    reciprocals: Array,
    numeric_count: int,
    max_spreads: Array,
    leaf_size: int,
    max_size: int,
    order: Out,
    tree: Annotated[KdTree, WRITABLE],
    workspace: Annotated[_TreeWorkspace, WRITABLE],
) -> int:
    """Split from node 0 until no leaf has more than `max_size` points, and return the number of nodes."""
    workspace.node_stack[0], stack_size, node_count, min_size = 0, 1, 1, leaf_size // _MAX_IMBALANCE
    while stack_size:
        stack_size -= 1
        node = workspace.node_stack[stack_size]
        start, stop = int64(tree.starts[node]), int64(tree.stops[node])
        indices, buffer, size = order[start:stop], workspace.partition_buffer[start:stop], stop - start
        if size <= max_size:
            continue
        for i in range(_SAMPLE_SIZE):  # jittered strides, so that periodic data does not alias
            position = size * (i * 1024 + (i * i * 613 & 1023)) // (_SAMPLE_SIZE * 1024)
            workspace.sample_rows[i] = indices[position]
        min_nan_count = 1 + 2 * min_size * _SAMPLE_SIZE // size  # twice what a child needs
        column, split_value = _choose_split(
            rows, reciprocals, numeric_count, max_spreads, min_nan_count, workspace
        )
        left_count, nan_count = _partition_rows(rows, column, split_value, indices, buffer)
        if min_size <= nan_count <= size - min_size:  # one NaN weakens a box, so they get their own child
            split_value = np.inf
            left_count, nan_count = _partition_rows(rows, column, split_value, indices, buffer)
        if min(left_count, size - left_count) < min_size:
            left_count = size // 2
        tree.left_children[node] = node_count
        tree.split_columns[node], tree.split_values[node] = column, split_value
        tree.starts[node_count], tree.stops[node_count] = start, start + left_count
        tree.starts[node_count + 1], tree.stops[node_count + 1] = start + left_count, stop
        workspace.node_stack[stack_size], workspace.node_stack[stack_size + 1] = node_count + 1, node_count
        stack_size, node_count = stack_size + 2, node_count + 2
    return node_count
