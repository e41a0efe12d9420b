"""Candidate generation: finds, for each query, the points within its pruning bound."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, inline, int64, kernel, unsigned
from .._jit.simd import LANES, load, maximum, pack_mask, splat, sqrt, store
from .._metrics.selector import RangeConstraints, RowSelector, select_queries
from .._metrics.space import MetricSpace
from .._runtime.workspace import get_workspace
from .boxes import BoundingBoxes
from .build import SearchIndex
from .duplicates import DuplicateGroups
from .filters.base import LeafFilter
from .reservoirs import (
    COMPLETE,
    PruningBound,
    Reservoirs,
    allocate_reservoirs,
    copy_candidates,
    lower_threshold,
    prune_reservoir,
)
from .scan import LeafContext, ScanWorkspace, allocate_scan_workspace, scan_leaf
from .traversal import TraversalState, allocate_traversal, find_next_leaf, start_traversal
from .tree import KdTree

QUERY_BLOCK_SIZE = 256  # queries that traverse the tree together
_DEPTH_PADDING_MASK = 31  # rounds a tree's depth up, so that most trees can share a workspace


class IndexView(NamedTuple):
    """The parts of a `SearchIndex` that the kernel reads."""

    tree: KdTree
    boxes: BoundingBoxes
    tree_space: MetricSpace
    filter: LeafFilter
    groups: DuplicateGroups


class IndexQueries(NamedTuple):
    values: Array  # [query, column], float64; whitened if the index is
    coordinates: Array  # the same queries in the tree's coordinates
    start_nodes: Array  # from `find_start_nodes`; the root is always valid
    radii: Array  # before range scaling; ∞ for no radius
    selector: RowSelector


class CandidateWorkspace(NamedTuple):
    """Scratch for one block of queries. No two of its arrays overlap."""

    traversal: TraversalState
    scan: ScanWorkspace
    reservoirs: Reservoirs


class WorkspaceShape(NamedTuple):
    """With the filter's class and the number of numeric columns, these determine a workspace's shapes."""

    query_count: int
    capacity: int
    column_count: int
    coordinate_count: int
    tree_depth: int


class CandidatePoints(NamedTuple):
    """Candidates in CSR layout: query i has `point_indices[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    point_indices: Array
    states: Array  # COMPLETE, NEAREST_ONLY or OVERFLOWED
    distance_bounds: Array  # an upper bound on the k-th distance, or the radius; valid in every state


def make_index_view(index: SearchIndex, space: MetricSpace) -> IndexView:
    return IndexView(index.tree, index.boxes, index.get_tree_space(space), index.filter, index.groups)


def make_index_queries(
    index: SearchIndex, values: Array, start_nodes: Array, radii: Array, selector: RowSelector
) -> IndexQueries:
    ranges = selector.constraints.ranges if isinstance(selector.constraints, RangeConstraints) else None
    coordinates = index.compute_tree_coordinates(values, ranges)
    if index.whitening is not None:
        values = np.ascontiguousarray(coordinates[:, : values.shape[1]])
    return IndexQueries(values, coordinates, start_nodes, radii, selector)


def compute_workspace_shape(index: SearchIndex, query_count: int, capacity: int) -> WorkspaceShape:
    column_count, coordinate_count = index.points.shape[1], index.boxes.minima.shape[1]
    depth = index.tree_depth | _DEPTH_PADDING_MASK
    return WorkspaceShape(min(query_count, QUERY_BLOCK_SIZE), capacity, column_count, coordinate_count, depth)


def allocate_candidate_workspace(leaf_filter: LeafFilter, shape: WorkspaceShape) -> CandidateWorkspace:
    packet_count = -(-shape.query_count // LANES)
    return CandidateWorkspace(
        allocate_traversal(packet_count, shape.coordinate_count, shape.tree_depth),
        allocate_scan_workspace(leaf_filter, packet_count, shape.column_count),
        allocate_reservoirs(packet_count * LANES, shape.query_count, shape.capacity),
    )


def allocate_candidate_points(query_count: int, capacity: int) -> CandidatePoints:
    offsets = np.empty(query_count + 1, np.int64)
    point_indices = np.empty(query_count * capacity + 1, np.int32)
    return CandidatePoints(offsets, point_indices, np.empty(query_count, np.int8), np.empty(query_count))


def generate_candidates(
    index: SearchIndex, space: MetricSpace, bound: PruningBound, queries: IndexQueries, capacity: int
) -> CandidatePoints:
    """Return the points of `index` within `bound` of each of `queries`, up to `capacity` for each."""
    groups, space = index.assign_filters(queries.coordinates), index.get_filter_space(space)
    if len(groups) == 1:
        return _search_with_filter(index, groups[0][0], space, bound, queries, capacity)
    found = concatenate_candidate_points(
        _search_with_filter(index, leaf_filter, space, bound, _take_queries(queries, indices), capacity)
        for leaf_filter, indices in groups
    )
    query_indices, lengths = np.concatenate([indices for _, indices in groups]), np.diff(found.offsets)
    order, entries = query_indices.argsort(), query_indices.repeat(lengths).argsort(kind="stable")
    offsets = np.cumulative_sum(lengths[order], include_initial=True)
    return CandidatePoints(
        offsets, found.point_indices[entries], found.states[order], found.distance_bounds[order]
    )


def concatenate_candidate_points(parts: Iterable[CandidatePoints]) -> CandidatePoints:
    """Return the candidates of the queries of all `parts`, in order."""
    trimmed = (part._replace(point_indices=part.point_indices[: part.offsets[-1]]) for part in parts)
    offsets, *fields = zip(*trimmed, strict=True)
    lengths = np.concatenate([[0], *map(np.diff, offsets)])
    return CandidatePoints(lengths.cumsum(), *map(np.concatenate, fields))


def _take_queries(queries: IndexQueries, indices: Array | slice) -> IndexQueries:
    arrays = (array[indices] for array in queries[:-1])
    return IndexQueries._make((*arrays, select_queries(queries.selector, indices)))


def _search_with_filter(
    index: SearchIndex,
    leaf_filter: LeafFilter,
    space: MetricSpace,
    bound: PruningBound,
    queries: IndexQueries,
    capacity: int,
) -> CandidatePoints:
    shape = compute_workspace_shape(index, len(queries.values), capacity)
    key = type(leaf_filter), shape, space.numeric_count
    item_count = shape.query_count * (capacity + shape.column_count)
    workspace = get_workspace(
        "candidates", key, item_count, lambda: allocate_candidate_workspace(leaf_filter, shape)
    )
    view = make_index_view(index, space)._replace(filter=leaf_filter)
    out = allocate_candidate_points(len(queries.values), capacity)
    collect_candidate_points(view, space, bound, queries, workspace, out)
    return out


@inline
def _pack_queries(values: Array, packets: Out) -> None:
    """Transpose `values` to `packets`, with one query per lane. The last query pads the final packet."""
    for packet in range(unsigned((len(values) + LANES - 1) // LANES)):
        for j in range(unsigned(packets.shape[1])):
            for lane in range(LANES):
                query = unsigned(min(int64(packet) * LANES + lane, len(values) - 1))
                packets[packet, j, lane] = values[query, j]


@inline
def _reset_workspace(
    values: Array,
    space: MetricSpace,
    bound: PruningBound,
    has_duplicates: bool,
    workspace: CandidateWorkspace,
) -> bool:
    """Give each query an empty reservoir and its absolute inflation. Return whether `values` is finite."""
    packets, reservoirs, metric = workspace.scan.packets, workspace.reservoirs, space.metric
    column_count, is_finite = values.shape[1], True
    for packet in range((len(values) + LANES - 1) // LANES):
        surrogates, first = splat(0.0), packet * LANES
        for j in range(column_count):
            magnitudes = abs(load(packets, (packet * column_count + j) * LANES))
            weighted = maximum(splat(0.0), magnitudes * bound.inflation_weights[j])  # 0 for a missing cell
            surrogates = metric.combine_terms(surrogates, metric.compute_term(weighted))
            is_finite &= pack_mask(~(magnitudes < np.inf)) == 0
        norms = sqrt(surrogates) if metric.get_exponent() == 2 else surrogates
        store(reservoirs.absolute_inflations, first, norms + bound.min_absolute_inflation)
        store(reservoirs.distance_bounds, first, splat(np.inf))
        store(reservoirs.thresholds, first, splat(np.inf))
        store(workspace.traversal.searched_nodes, first, splat(-1.0))
        for query in range(unsigned(first), unsigned(first + LANES)):
            reservoirs.lengths[query], reservoirs.states[query] = 0, COMPLETE
            reservoirs.prune_lengths[query] = 1 if has_duplicates else bound.neighbour_count
    return is_finite


@kernel(
    estimate_cost=lambda index, space, bound, queries, *_: (
        queries.values.size * len(index.groups.row_indices) // 8
    )
)
def collect_candidate_points(
    index: IndexView,
    space: MetricSpace,
    bound: PruningBound,
    queries: IndexQueries,
    workspace: Annotated[CandidateWorkspace, WRITABLE],
    out: Annotated[CandidatePoints, WRITABLE],
) -> bool:
    """Write the candidates of `queries` to `out`. Return whether all their values are finite."""
    tree, traversal, reservoirs, exponent = (
        index.tree,
        workspace.traversal,
        workspace.reservoirs,
        space.metric.get_exponent(),
    )
    end = out.offsets[0] = int64(0)
    is_finite = True
    for first in range(0, len(queries.values), QUERY_BLOCK_SIZE):
        values, start_nodes = (
            queries.values[first : first + QUERY_BLOCK_SIZE],
            queries.start_nodes[first : first + QUERY_BLOCK_SIZE],
        )
        coordinates, query_count = queries.coordinates[first : first + QUERY_BLOCK_SIZE], len(values)
        selector = queries.selector.slice_queries(first, first + QUERY_BLOCK_SIZE)
        _pack_queries(values, workspace.scan.packets)
        _pack_queries(coordinates, traversal.packets)
        is_finite &= _reset_workspace(values, space, bound, index.groups.max_size > 1, workspace)
        for query in range(unsigned(query_count)):
            radius = queries.radii[unsigned(first) + query]
            if radius < np.inf:
                lower_threshold(reservoirs, query, radius * space.range_scale, bound, exponent)

        # Each run of queries with one start node searches that subtree. A last pass, from the root and with
        # all the queries, searches the rest of the tree.
        position = int64(0)
        while position <= query_count:
            subtree, start, stop = (
                (start_nodes[position], position, position) if position < query_count else (0, 0, query_count)
            )
            while stop < query_count and start_nodes[stop] == subtree:
                stop += 1
            stack_size = int64(start_traversal(traversal, subtree, start, stop))
            while stack_size:
                stack_size, node, visit_count = find_next_leaf(
                    traversal,
                    stack_size,
                    coordinates,
                    tree,
                    index.boxes,
                    index.tree_space,
                    reservoirs.thresholds,
                    selector,
                )
                if visit_count:
                    leaf = LeafContext(
                        node,
                        int64(tree.starts[unsigned(node)]),
                        int64(tree.stops[unsigned(node)]),
                        values,
                        index.filter,
                        index.groups,
                        selector,
                        space,
                        index.tree_space,
                        bound,
                    )
                    scan_leaf(leaf, traversal, visit_count, workspace.scan, reservoirs)
            for query in range(unsigned(start), unsigned(stop)):
                traversal.searched_nodes[query] = subtree
                if reservoirs.lengths[query] > bound.neighbour_count + bound.neighbour_count // 8 + 2:
                    prune_reservoir(reservoirs, query, index.groups, selector, bound, exponent)
            position += stop - start

        for query in range(unsigned(query_count)):
            i = unsigned(first) + query
            out.offsets[i + unsigned(1)] = end = copy_candidates(reservoirs, query, out.point_indices, end)
            out.states[i], out.distance_bounds[i] = (
                reservoirs.states[query],
                reservoirs.distance_bounds[query],
            )
    return is_finite
