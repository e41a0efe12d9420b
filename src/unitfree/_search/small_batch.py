"""Stages 1 and 2 of the pipeline on preallocated buffers, where set-up would cost more than the search."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._index.build import SearchIndex
from .._index.candidate_generation import (
    allocate_candidate_points,
    allocate_candidate_workspace,
    collect_candidate_points,
    compute_workspace_shape,
    make_index_queries,
    make_index_view,
)
from .._index.deferral import is_deferred
from .._index.duplicates import allocate_candidate_rows, expand_points
from .._index.reservoirs import COMPLETE
from .._index.start_nodes import find_start_nodes
from .._index.whitening import fill_whitened_rows
from .._input.cells import FLOAT64_RESOLUTION
from .._jit import Array
from .._metrics.intervals import allocate_intervals, get_interval_kernel
from .._metrics.selector import NO_CONSTRAINTS
from .._ranking.candidates import AMBIGUOUS, Candidates
from .._ranking.targets import TrainingTargets
from . import scheduling
from .batch import CandidateBatch, QueryBatch, compute_surrogate_radii, get_pairs, make_candidates
from .config import IndexConfig
from .handlers.base import ALL_ROWS, AnyHandler, ResultHandler
from .pipeline import run_search
from .queries import QuerySet
from .retries import SearchPass, choose_initial_capacity, compute_overflow_length, mark_nearly_full_reservoirs
from .tolerance import SearchTolerance

_MAX_NEIGHBOURS = 256  # over all queries. With more, the buffers are large and set-up is not the main cost
_RADIUS_NEIGHBOURS = 4  # what a query without a k counts towards that limit
_MAX_ENTRIES = 2**18  # candidate rows in the buffers
_MAX_SHAPES = 16  # kinds of call that one backend keeps buffers for


def is_small_batch(index: SearchIndex, query_count: int, handler: AnyHandler) -> bool:
    """Return whether the buffers would be small, and the pipeline would take the queries as one chunk."""
    k, capacity = handler.k, choose_initial_capacity(handler.k)
    if not 0 < query_count * (_RADIUS_NEIGHBOURS if k == ALL_ROWS else k) <= _MAX_NEIGHBOURS:
        return False
    if is_deferred(index):
        return False
    if query_count * capacity * min(handler.max_duplicates, index.groups.max_size) > _MAX_ENTRIES:
        return False
    return scheduling.schedule_chunks(index, query_count, k, capacity)[1] == [[slice(0, query_count)]]


class SearcherPool:
    """The idle searchers of one backend, by the shape of the call. Each thread takes out its own.

    A shape gets a searcher at its second call, because one call does not repay the allocation.
    Both methods return None if the call is not a small batch.
    """

    def __init__(self, config: IndexConfig, index: SearchIndex, targets: TrainingTargets | None) -> None:
        self._config, self._index, self._targets = config, index, targets
        self._idle_searchers: dict[tuple[Any, ...], list[SmallBatchSearcher]] = {}

    def search_floats[Result](self, values: Array, handler: ResultHandler[Result]) -> Result | None:
        """Search for a float64 point or table of the measured columns, or return None unless it is finite."""
        query_count = 1 if values.ndim == 1 else len(values)
        shape = query_count, handler.k, handler.max_duplicates, handler.certifies
        return self._search(shape, values, None, handler)

    def search_queries[Result](self, queries: QuerySet, handler: ResultHandler[Result]) -> Result | None:
        if len(queries) > _MAX_NEIGHBOURS or queries.table_rows is not None:
            return None
        if queries.excluded_rows is not None:
            return None
        queries = handler.prepare_queries(queries)
        shape = (
            len(queries),
            handler.k,
            handler.max_duplicates,
            handler.certifies and queries.resolutions.tobytes(),
            queries.radii is None,
            queries.ranges is None,
        )
        return self._search(shape, queries.table, queries, handler)

    def _search[Result](
        self, shape: tuple[Any, ...], values: Array, queries: QuerySet | None, handler: ResultHandler[Result]
    ) -> Result | None:
        if handler.is_symmetric:
            return None
        if (idle_searchers := self._idle_searchers.get(shape)) is None:
            if shape[0] <= _MAX_NEIGHBOURS:
                if len(self._idle_searchers) >= _MAX_SHAPES:
                    self._idle_searchers.clear()
                self._idle_searchers[shape] = []
            return None
        try:
            searcher = idle_searchers.pop()
        except IndexError:
            if not is_small_batch(self._index, shape[0], handler):
                return None
            resolutions = np.full(values.shape[-1], FLOAT64_RESOLUTION)
            template = queries or QuerySet(np.atleast_2d(values), resolutions, allow_missing=False)
            tolerance = self._config.get_tolerance(template.resolutions, handler.certifies, False)
            searcher = SmallBatchSearcher(self._index, self._targets, tolerance, handler, template)
        result = searcher.search(values, queries, handler)
        idle_searchers.append(searcher)  # after an exception, its buffers could be in any state
        return result


class SmallBatchSearcher:
    """Serves queries like `template` and handlers with the attributes of `handler`, one call at a time."""

    def __init__(
        self,
        index: SearchIndex,
        targets: TrainingTargets | None,
        tolerance: SearchTolerance,
        handler: AnyHandler,
        template: QuerySet,
    ) -> None:
        query_count, capacity, space = len(template), choose_initial_capacity(handler.k), tolerance.space
        values, radii = np.zeros(template.table.shape), np.full(query_count, np.inf)
        ranges = None if template.ranges is None else np.zeros(template.ranges.shape)
        self._index, self._values = index, values
        self._buffers = QuerySet(values, template.resolutions, allow_missing=False, ranges=ranges)
        self._needs_start_nodes = scheduling.needs_start_nodes(index, query_count)
        self._complete_states, self._overflow_length = (
            [COMPLETE] * query_count,
            compute_overflow_length(capacity),
        )
        self._handler: AnyHandler | None = None
        self._process: Callable[[], Any] | None = None
        self._bindings: dict[type, tuple[AnyHandler, Callable[[], Any]]] = {}

        start_nodes = np.zeros(query_count, np.int64)
        selector = index.make_selector(query_count, None, ranges)
        self._pass = SearchPass(np.arange(query_count), start_nodes, tolerance, capacity)
        self._located = located = make_index_queries(index, values, start_nodes, radii, selector)
        self._convert = None if located.coordinates is values else self._convert_coordinates
        if index.whitening is not None and not len(index.split_constraints):
            self._convert = fill_whitened_rows.bind_arguments(values, index.whitening, located.coordinates)
        self._found = found = allocate_candidate_points(query_count, capacity)
        workspace = allocate_candidate_workspace(
            index.filter, compute_workspace_shape(index, query_count, capacity)
        )
        max_entries = capacity * min(handler.max_duplicates, index.groups.max_size)  # for each query
        entry_count, self._max_offsets = query_count * max_entries, np.arange(query_count + 1) * max_entries
        rows, intervals = allocate_candidate_rows(query_count, entry_count), allocate_intervals(entry_count)

        bound = tolerance.pruning_bound._replace(neighbour_count=handler.k)
        k = index.estimate_neighbour_count(handler.k)
        self._locate = find_start_nodes.bind_arguments(located.coordinates, index.tree, k, start_nodes)
        filter_space = index.get_filter_space(space)
        self._generate = collect_candidate_points.bind_arguments(
            make_index_view(index, filter_space), filter_space, bound, located, workspace, found
        )
        self._expand = expand_points.bind_arguments(
            index.groups, found.offsets, found.point_indices, handler.max_duplicates, selector, rows
        )
        self._measure = get_interval_kernel(space).bind_arguments(
            index.points, values, get_pairs(rows), space, tolerance.perturbation, intervals
        )
        queries = QueryBatch(
            self._pass.query_indices, values, radii, selector._replace(constraints=NO_CONSTRAINTS)
        )
        candidates = make_candidates(rows, intervals, entry_count)
        self._batch = CandidateBatch(queries, tolerance, index.points, targets, candidates, radii.copy())

    def search[Result](
        self, values: Array, queries: QuerySet | None, handler: ResultHandler[Result]
    ) -> Result | None:
        """Return the result for `queries`, whose table is `values`.

        Without `queries`, the values have not been validated, and the result is None unless they are finite.
        """
        if handler is not self._handler:
            self._bind_handler(handler)
        self._values[:] = values
        if queries is not None:
            self._load_restrictions(queries)
        if self._convert is not None:
            self._convert()
        if self._needs_start_nodes:
            self._locate()
        if not self._generate() and queries is None:
            return None
        if self._found.offsets.item(-1) >= self._overflow_length:
            mark_nearly_full_reservoirs(self._found, self._values, self._pass)
        result: Result | None = None
        if self._found.states.tolist() == self._complete_states:
            self._expand()
            if self._measure():
                if self._process is not None and (queries is None or queries.inverse is None):
                    result = self._process()
                else:
                    result = self._process_copies(queries or self._buffers, handler)
        return self._resume_pipeline(queries or self._buffers, handler) if result is None else result

    def _bind_handler(self, handler: AnyHandler) -> None:
        bound_handler, process = self._bindings.get(type(handler), (None, None))
        if bound_handler != handler:
            self._batch.candidates.offsets[:] = self._max_offsets
            if process := handler.bind_buffers(self._buffers, self._batch):
                self._bindings[type(handler)] = handler, process
        # A handler that binds nothing is not kept, because it may hold large arrays.
        self._handler, self._process = process and handler, process

    def _load_restrictions(self, queries: QuerySet) -> None:
        if queries.radii is not None:
            self._located.radii[:] = queries.radii
            self._batch.surrogate_radii[:] = compute_surrogate_radii(
                queries.radii, self._pass.tolerance.space
            )
        if self._buffers.ranges is not None:
            self._buffers.ranges[:] = queries.ranges

    def _convert_coordinates(self) -> None:
        located = self._located
        converted = make_index_queries(self._index, self._values, *located[2:])
        located.values[:], located.coordinates[:] = converted.values, converted.coordinates

    def _process_copies[Result](self, queries: QuerySet, handler: ResultHandler[Result]) -> Result | None:
        """Run `handler` as the pipeline does, on arrays that it may keep. Return None if it is ambiguous."""
        started, batch = handler.begin(queries), self._batch
        (offsets, *buffers), (indices, values, radii, selector) = batch.candidates, batch.queries
        entries = slice(int(offsets[-1]))
        statuses = started.process_candidates(
            batch._replace(
                queries=QueryBatch(indices, values.copy(), radii.copy(), selector),
                candidates=Candidates(offsets.copy(), *[buffer[entries].copy() for buffer in buffers]),
                surrogate_radii=batch.surrogate_radii.copy(),
            )
        )
        return None if AMBIGUOUS in statuses.tolist() else started.get_result()

    def _resume_pipeline[Result](self, queries: QuerySet, handler: ResultHandler[Result]) -> Result:
        """Run the pipeline from stage 2, on the candidates that are in the buffers."""
        started, batch = handler.begin(queries), self._batch
        generated = self._pass, self._found
        run_search(self._index, batch.targets, batch.tolerance, started, False, generated=generated)
        return started.get_result()
