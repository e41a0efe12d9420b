"""The stages of a search on one index. A query leaves at the first stage that gives it a result.

    1. generate   the index collects each query's candidate points in a reservoir of fixed capacity
    2. process    their intervals are computed in floats, and the handler takes every unambiguous result
    3. resolve    the handler gets each ambiguous query again, with exact ranks for endpoints
    4. retry      a query whose reservoir overflowed returns to stage 1, with a range scale, without the
                  stability margins, or with four times the capacity

Once the capacity is about √(k·n), `prefix_search` gives stage 2 the candidates of most k-nearest queries
that still overflow, so that those never collect all their ties.

Stages 1 and 2 run on chunks of queries in parallel. Stages 3 and 4 run in the caller's thread, where Ctrl-C
reaches them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._index.build import SearchIndex
from .._index.candidate_generation import CandidatePoints, make_index_queries
from .._index.deferral import generate_candidates, prepare_index
from .._index.reservoirs import COMPLETE
from .._jit import Array
from .._ranking.targets import TrainingTargets
from .._runtime.progress import open_progress_bar
from .._runtime.threads import map_in_threads
from . import scheduling
from .batch import CandidateBatch, QueryBatch, iter_candidate_batches, measure_candidates, select_row_range
from .exact_fallback import process_batch, process_in_floats, resolve_ambiguous_queries
from .far_queries import find_fully_tied_queries
from .handlers.base import AnyHandler
from .prefix_search import PrefixSearch, should_search_prefix
from .retries import (
    OverflowedQueries,
    SearchPass,
    choose_initial_capacity,
    mark_nearly_full_reservoirs,
    plan_retries,
)
from .tolerance import SearchTolerance

type BatchFilter = Callable[[CandidateBatch], CandidateBatch]


class PendingQueries(NamedTuple):
    """The queries of a chunk that have no result after stage 2."""

    ambiguous: list[CandidateBatch]
    overflowed: OverflowedQueries | None


def run_search(
    index: SearchIndex,
    targets: TrainingTargets | None,
    tolerance: SearchTolerance,
    handler: AnyHandler,
    progress: bool,
    filter_batch: BatchFilter | None = None,
    generated: tuple[SearchPass, CandidatePoints] | None = None,
) -> None:
    """Give `handler`, on which `begin` was called, a result for each of its queries.

    `filter_batch` drops candidates before the handler gets them, which is sound only if k is ALL_ROWS.
    `generated` is a first pass over all the queries with its candidates, if the caller has run stage 1.
    """
    stages, k = _Stages(index, targets, handler, filter_batch), handler.k
    prepare_index(index, tolerance.space, len(handler.queries), k)
    if generated is None:
        capacity = choose_initial_capacity(k, handler.queries.radii)
        passes = [SearchPass(*scheduling.sort_queries(index, handler.queries, k), tolerance, capacity)]
    else:
        passes = stages.resolve_pending(generated[0], [stages.process_chunk(*generated)])
    with open_progress_bar(len(handler.queries), progress) as advance:
        while passes:
            current = passes.pop()
            thread_count, groups = scheduling.schedule_chunks(
                index, len(current.query_indices), k, current.capacity
            )
            for chunks in groups:
                pending = map_in_threads(
                    stages.process_chunk, [current.select(chunk) for chunk in chunks], thread_count
                )
                retries = stages.resolve_pending(current, pending)
                advance(
                    chunks[-1].stop - chunks[0].start - sum(len(retry.query_indices) for retry in retries)
                )
                passes += retries


@dataclass(frozen=True, eq=False, slots=True)
class _Stages:
    index: SearchIndex
    targets: TrainingTargets | None
    handler: AnyHandler
    filter_batch: BatchFilter | None

    def process_chunk(self, chunk: SearchPass, found: CandidatePoints | None = None) -> PendingQueries:
        """Run stage 1, unless `found` is its result, and stage 2."""
        index, handler, tolerance = self.index, self.handler, chunk.tolerance
        queries = self._load_queries(chunk.query_indices)
        located = make_index_queries(
            index, queries.values, chunk.start_nodes, queries.radii, queries.selector
        )
        found = found or generate_candidates(
            index,
            tolerance.space,
            tolerance.pruning_bound._replace(neighbour_count=handler.k),
            located,
            chunk.capacity,
        )
        mark_nearly_full_reservoirs(found, queries.values, chunk)
        ambiguous, has_overflowed = [], found.states != COMPLETE
        batches = iter_candidate_batches(
            queries, tolerance, index, self.targets, found, handler.max_duplicates
        )
        for part, batch in batches:
            if np.count_nonzero(has_overflowed[part]):
                batch = batch.select(np.flatnonzero(~has_overflowed[part]))
            if self.filter_batch is not None:
                batch = self.filter_batch(batch)
            if (remainder := process_in_floats(batch, handler)) is not None:
                ambiguous.append(remainder)
        if not np.count_nonzero(has_overflowed):
            return PendingQueries(ambiguous, None)
        if handler.breaks_ties_by_index and should_search_prefix(index, tolerance, handler.k, chunk.capacity):
            search = PrefixSearch(index, self.targets, tolerance, handler.k, chunk.capacity)
            for batch in search.iter_batches(queries, chunk.start_nodes, found):
                has_overflowed[np.isin(queries.indices, batch.queries.indices)] = False
                if (remainder := process_in_floats(batch, handler)) is not None:
                    ambiguous.append(remainder)
        fields = chunk.query_indices, chunk.start_nodes, found.states, found.distance_bounds
        overflowed = OverflowedQueries(*(field[has_overflowed] for field in fields))
        return PendingQueries(ambiguous, overflowed if has_overflowed.any() else None)

    def resolve_pending(self, current: SearchPass, pending: list[PendingQueries]) -> list[SearchPass]:
        """Run stage 3, and return the passes of stage 4."""
        for chunk in pending:
            for batch in chunk.ambiguous:
                resolve_ambiguous_queries(batch, self.handler)
        if not (parts := [chunk.overflowed for chunk in pending if chunk.overflowed is not None]):
            return []
        overflowed = OverflowedQueries(*map(np.concatenate, zip(*parts, strict=True)))
        if self.handler.breaks_ties_by_index and self.index.constraints is None:
            queries = self._load_queries(overflowed.query_indices)
            is_pending = ~self._process_fully_tied(queries, current.tolerance)
            overflowed = OverflowedQueries(*(field[is_pending] for field in overflowed))
        return list(plan_retries(self.index, self.handler.k, current, overflowed, self.handler.queries))

    def _process_fully_tied(self, queries: QueryBatch, tolerance: SearchTolerance) -> Array:
        """Process the `queries` for which all rows tie, so that the first rows win. Return their mask."""
        is_tied = find_fully_tied_queries(queries.values, self.index, tolerance)
        if is_tied.any():
            tied = queries.select(is_tied)
            # These are the first k eligible rows, and one that represents the rest.
            rows = select_row_range(self.index, tied.selector, 0, self.handler.k + 2)
            process_batch(
                measure_candidates(tied, tolerance, self.index.points, self.targets, rows), self.handler
            )
        return is_tied

    def _load_queries(self, indices: Array) -> QueryBatch:
        queries = self.handler.queries
        excluded_rows = None if queries.excluded_rows is None else queries.excluded_rows[indices]
        selector = self.index.make_selector(len(indices), excluded_rows, queries.get_ranges(indices))
        return QueryBatch(indices, queries.get_values(indices), queries.get_radii(indices), selector)
