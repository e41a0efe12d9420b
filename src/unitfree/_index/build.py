"""Builds the search index from the training rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .._jit import WRITABLE, Array, Out, collect_arrays, freeze_arrays, int64, kernel
from .._jit.simd import LANES
from .._metrics.mahalanobis import Mahalanobis
from .._metrics.minkowski import Euclidean
from .._metrics.selector import NO_CONSTRAINTS, RangeConstraints, RowSelector
from .._metrics.space import MetricSpace
from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from .boxes import BoundingBoxes, allocate_boxes, copy_and_bound_leaf, merge_child_boxes
from .constraint_cells import ConstraintCells, index_constraint_cells
from .duplicates import DuplicateGroups, find_unique_rows, group_duplicates
from .filters.base import LeafFilter
from .filters.int16_filter import allocate_int16_filter
from .filters.pca_filter import PcaFilter
from .filters.selection import allocate_column_filter, should_use_pca_filter
from .pca import PCA_DIMENSION, PcaBasis, compute_pca_coordinates, fit_pca_basis, make_pca_space
from .tree import KdTree, build_tree, choose_leaf_size
from .whitening import Whitening, get_whitened_space, make_whitening, whiten_rows

MAX_ROW_COUNT = 2**31 - 64  # point and row indices are int32
_PCA_LEAF_SIZE = 512  # points
_CELLS_PER_TASK = 2**23  # a fraction of a second, so that Ctrl-C is handled promptly


@dataclass(frozen=True, eq=False)
class SearchIndex:
    points: Array  # the unique rows, in leaf order
    groups: DuplicateGroups
    tree: KdTree
    tree_depth: int
    boxes: BoundingBoxes  # in the tree's coordinates
    filter: LeafFilter
    fallback_filter: LeafFilter | None  # for queries that have no PCA coordinates, because they lack a cell
    pca_basis: PcaBasis | None  # if None, the tree's coordinates are the columns
    column_extrema: Array  # [2, column]: the minimum and the maximum
    # Equal rows are one point only if their constraint cells are equal too.
    constraints: RangeConstraints | None
    split_constraints: Array  # those whose cells the tree splits on, after its other coordinates
    whitening: Whitening | None  # if given, the tree and the filter hold whitened coordinates

    def __len__(self) -> int:
        """Return the number of training rows."""
        return len(self.groups.row_indices)

    @cached_property
    def point_of_row(self) -> Array:
        """The index of the point that holds each training row."""
        point_indices, result = np.arange(len(self.points), dtype=np.int32), np.empty(len(self), np.int32)
        result[self.groups.row_indices] = (
            point_indices.repeat(np.diff(self.groups.offsets)) if self.groups.max_size > 1 else point_indices
        )
        return freeze_arrays(result)

    def get_group_offsets(self) -> Array:
        """Return the CSR offsets of the points' rows in `groups.row_indices`."""
        return self.groups.offsets if self.groups.max_size > 1 else np.arange(len(self) + 1, dtype=np.int32)

    def get_first_rows(self) -> Array:
        """Return the lowest row index of each point."""
        return self.groups.row_indices[self.get_group_offsets()[:-1]]

    def estimate_neighbour_count(self, k: int) -> int:
        """Return the neighbours for each query to plan for: `k`, or 1 if `k` is no limit on the rows."""
        return k if k <= len(self) else 1

    def take_rows(self, row_indices: slice | Array = slice(None)) -> Array:
        """Return a copy of the training rows at `row_indices`."""
        return self.points.take(self.point_of_row[row_indices], axis=0)

    def take_constraint_cells(self, row_indices: slice | Array = slice(None)) -> Array | None:
        """Return the constraint cells of the training rows at `row_indices`, as [row, constraint]."""
        return self.constraints and np.ascontiguousarray(
            self.constraints.cells.T[self.point_of_row[row_indices]]
        )

    def make_selector(
        self, query_count: int, excluded_rows: Array | None, ranges: Array | None
    ) -> RowSelector:
        """Return the selector under which query i needs `ranges[i]`, and skips `excluded_rows[i]`."""
        rows = points = np.full(query_count, -1)
        if excluded_rows is not None:
            is_held = (excluded_rows >= 0) & (excluded_rows < len(self))
            rows = np.where(is_held, excluded_rows, -1)
            points = np.where(is_held, self.point_of_row.take(excluded_rows, mode="clip"), points)
        if self.constraints is None or ranges is None:
            return RowSelector(rows, points, NO_CONSTRAINTS)
        return RowSelector(rows, points, self.constraints._replace(ranges=ranges))

    def compute_tree_coordinates(self, queries: Array, ranges: Array | None = None) -> Array:
        """Return `queries` in the tree's coordinates, then the midpoints of the `ranges` that it splits."""
        coordinates = queries if self.whitening is None else whiten_rows(queries, self.whitening)
        if self.pca_basis is not None:
            coordinates = compute_pca_coordinates(queries, self.pca_basis)[0]
            coordinates[np.isinf(coordinates)] = np.nan  # an overflow gives no bound on the distance to a box
        if not len(self.split_constraints):
            return coordinates
        assert ranges is not None
        with np.errstate(all="ignore"):
            return np.hstack([coordinates, (ranges.take(self.split_constraints, axis=1) / 2).sum(axis=2)])

    def assign_filters(self, coordinates: Array) -> list[tuple[LeafFilter, Array | slice]]:
        """Return each filter that the queries with these tree `coordinates` need, with its query indices."""
        if self.fallback_filter is None or not (is_incomplete := np.isnan(coordinates[:, 0])).any():
            return [(self.filter, slice(None))]
        masks = (self.filter, ~is_incomplete), (self.fallback_filter, is_incomplete)
        return [(leaf_filter, np.flatnonzero(mask)) for leaf_filter, mask in masks if mask.any()]

    def get_filter_space(self, space: MetricSpace) -> MetricSpace:
        """Return the space in which the filter bounds the distances of `space`."""
        return space if self.whitening is None else get_whitened_space(len(space.divisors), space.range_scale)

    def get_tree_space(self, space: MetricSpace) -> MetricSpace:
        """Return the space of the tree's coordinates, with the range scale of the filter's `space`."""
        return space if self.pca_basis is None else make_pca_space(space.range_scale)

    def list_arrays(self) -> list[Array]:
        """Return each array of the index once, although a filter may share `points`."""
        return list({id(array): array for array in collect_arrays(tuple(vars(self).values()))}.values())


class DeferredIndex(SearchIndex):
    """An index whose points are in their final order, but whose boxes and filter are computed on first use.

    It has no constraints and no whitening. Until it is encoded, its depth is 0, so queries start at the root.
    """

    def __init__(
        self, points: Array, groups: DuplicateGroups, tree: KdTree, space: MetricSpace, basis: PcaBasis | None
    ) -> None:
        extrema = np.array(
            [np.fmin.reduce(points, initial=np.inf), np.fmax.reduce(points, initial=-np.inf)], np.float64
        )
        vars(self).update(
            points=points, groups=groups, tree=tree, tree_depth=0, pca_basis=basis, column_extrema=extrema
        )
        vars(self).update(constraints=None, split_constraints=np.empty(0, np.intp), whitening=None)
        freeze_arrays(tuple(vars(self).values()))
        vars(self).update(is_encoded=False, _space=space)

    def encode_points(self) -> None:
        """Fill in the other fields. Threads may do so at once, since they all compute the same index."""
        vars(self).update(vars(build_index(self.take_rows(), self._space, layout=self)), is_encoded=True)

    def __getattr__(self, name: str) -> Any:
        if name in SearchIndex.__dataclass_fields__:
            self.encode_points()
        return object.__getattribute__(self, name)


def build_index(
    rows: Array,
    space: MetricSpace,
    cells: ConstraintCells | None = None,
    *,
    defers: bool = False,
    layout: DeferredIndex | None = None,
) -> SearchIndex:
    """Return the index of `rows`, a C-ordered float32 or float64 array. The index keeps a copy.

    With `defers`, it is a `DeferredIndex`. With `layout`, it keeps the tree and the order of that index.
    """
    column_count, keys = rows.shape[1], rows if cells is None else np.hstack([rows, cells.values])
    unique_rows = find_unique_rows(keys)
    order = unique_rows.first_indices  # `build_tree` permutes it into leaf order
    thread_count = choose_thread_count(len(order) * (6 + column_count))
    task_count = max(
        1 if thread_count == 1 else 2 * thread_count, len(order) * column_count // _CELLS_PER_TASK
    )

    basis = fit_pca_basis(rows, order, space) if isinstance(space.metric, Euclidean) else None
    original_rows, metric, whitening = rows, space.metric, None
    if isinstance(metric, Mahalanobis):  # whitened columns are uncorrelated, so PCA would gain nothing
        whitening = make_whitening(metric, space.divisors)
        rows, space = whiten_rows(rows, whitening), get_whitened_space(column_count, 1.0)
    coordinates, error = (rows, 0.0) if basis is None else compute_pca_coordinates(rows, basis)
    if not error < np.inf:  # the squared norm of a row outside the sample overflowed
        basis, coordinates = None, rows
    tree_space = space if basis is None else make_pca_space(1.0)
    leaf_size = choose_leaf_size(column_count) if basis is None else _PCA_LEAF_SIZE
    split_constraints, max_spreads, split_table = np.empty(0, np.intp), np.empty(0), coordinates
    if cells is not None and len(split_constraints := np.flatnonzero(cells.max_spreads < np.inf)):
        max_spreads = cells.max_spreads[split_constraints]
        is_keys = coordinates is original_rows and len(split_constraints) == len(cells.max_spreads)
        split_table = (
            keys if is_keys else np.hstack([coordinates, cells.values.take(split_constraints, axis=1)])
        )
    if layout is None:
        tree = build_tree(split_table, tree_space, max_spreads, order, leaf_size, task_count, thread_count)
    else:
        tree, order = layout.tree, layout.get_first_rows()
    if defers:
        return DeferredIndex(
            rows.take(order, axis=0), group_duplicates(order, unique_rows), tree, space, basis
        )
    node_count, leaves = len(tree.left_children), (tree.left_children == 0).nonzero()[0]

    def encode_table(
        table: Array, table_space: MetricSpace, out: Array, leaf_filter: LeafFilter
    ) -> tuple[BoundingBoxes, int]:
        """Copy `table[order]` to `out`, encode it in `leaf_filter`, and return its boxes and depth."""
        boxes = allocate_boxes(node_count, table.shape[1], table.shape[1] - table_space.numeric_count)

        def encode_chunk(span: tuple[int, int]) -> None:
            nodes, scratch = leaves[span[0] : span[1]], np.zeros((table.shape[1] + LANES, LANES))
            _encode_leaves(table, order, tree, nodes, table_space, out, boxes, leaf_filter, scratch)

        map_in_threads(encode_chunk, split_range(len(leaves), -(-len(leaves) // task_count)), thread_count)
        return boxes, merge_child_boxes(tree, boxes, np.empty(node_count, np.int64))

    def encode_coordinates(basis: PcaBasis) -> tuple[BoundingBoxes, PcaFilter | None]:
        """Return the PCA coordinates' boxes, widened by `error`, and their filter if it is selective."""
        ordered = np.empty((len(order), PCA_DIMENSION))
        # The choice needs the boxes. The same pass computes the codes, while each leaf is in cache.
        codes = allocate_int16_filter(ordered, node_count)
        boxes = encode_table(coordinates, tree_space, ordered, codes)[0]
        widened = boxes._replace(minima=boxes.minima - error, maxima=boxes.maxima + error)
        if not (boxes.is_complete[0].all() and should_use_pca_filter(basis, boxes, leaves)):
            return widened, None
        return widened, PcaFilter(codes, math.sqrt(PCA_DIMENSION) * error, points)

    points = np.empty((len(order), column_count), rows.dtype)
    pca_boxes, pca_filter = (None, None) if basis is None else encode_coordinates(basis)
    if pca_filter is None or space.allow_missing:
        leaf_filter = allocate_column_filter(rows, points, node_count, space)
    else:
        leaf_filter = pca_filter
    column_boxes, depth = encode_table(rows, space, points, leaf_filter)
    groups = group_duplicates(order, unique_rows)
    extrema = np.array((column_boxes.minima[0], column_boxes.maxima[0]))
    boxes, constraints = pca_boxes or column_boxes, cells and index_constraint_cells(cells, order, tree)
    if isinstance(metric, Mahalanobis):  # intervals are computed from the original values
        points, extrema = original_rows.take(order, axis=0), metric.column_extrema
    index = SearchIndex(
        points,
        groups,
        tree,
        depth,
        boxes,
        pca_filter or leaf_filter,
        leaf_filter if pca_filter and space.allow_missing else None,
        basis,
        extrema,
        constraints,
        split_constraints,
        whitening,
    )
    freeze_arrays(tuple(vars(index).values()))
    return index


@kernel
def _encode_leaves(
    rows: Array,
    order: Array,
    tree: KdTree,
    leaves: Array,
    space: MetricSpace,
    points: Out,
    boxes: Annotated[BoundingBoxes, WRITABLE],
    leaf_filter: Annotated[LeafFilter, WRITABLE],
    scratch: Out,
) -> None:
    for node in leaves:
        copy_and_bound_leaf(rows, order, tree, node, points, boxes)
        start, stop = int64(tree.starts[node]), int64(tree.stops[node])
        leaf_filter.encode_points(points, start, stop, node, boxes, space, scratch)
