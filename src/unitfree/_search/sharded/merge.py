"""The result for a block of queries. The shards' candidates are measured again, and the handler runs once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._jit import Array
from ..._metrics.selector import NO_CONSTRAINTS, RowSelector, select_queries
from ..._ranking import csr
from ..._runtime.floating_point import disable_flush_to_zero
from ..._runtime.memory import check_memory
from ..batch import CandidateBatch, QueryBatch, make_candidate_rows, measure_candidates
from ..config import IndexConfig
from ..exact_fallback import process_batch
from ..handlers.base import ResultHandler
from ..handlers.lists import FEWER_NEIGHBOURS_HINT
from ..queries import QuerySet
from ..tolerance import SearchTolerance
from .shard_search import BYTES_PER_CANDIDATE, ShardCandidates


@disable_flush_to_zero
def merge_candidates[Result](
    config: IndexConfig, queries: QuerySet, handler: ResultHandler[Result], *shards: ShardCandidates
) -> Result:
    """Return the result of `handler` for `queries`, which `handler.prepare_queries` has returned."""
    handler = handler.begin(queries)
    if len(queries):
        tolerance = config.get_tolerance(queries.resolutions, handler.certifies, handler.is_symmetric)
        batch = _measure_merged_candidates(queries, tolerance, shards)
        is_certified = np.all([shard.rows.is_certified for shard in shards], axis=0)[batch.queries.indices]
        if tolerance.certifies and not is_certified.all():
            # Where a shard dropped the stability margins, a unit conversion could bring in more of its rows.
            uncertified = batch._replace(tolerance=tolerance._replace(certifies=False))
            process_batch(uncertified.select(np.flatnonzero(~is_certified)), handler)
            batch = batch.select(np.flatnonzero(is_certified))
        process_batch(batch, handler)
    return handler.get_result()


def _measure_merged_candidates(
    queries: QuerySet, tolerance: SearchTolerance, shards: Sequence[ShardCandidates]
) -> CandidateBatch:
    size = sum(len(shard.rows.points) * BYTES_PER_CANDIDATE + shard.coordinates.nbytes for shard in shards)
    check_memory(size, "The candidates of all the shards", FEWER_NEIGHBOURS_HINT)
    first_points = csr.compute_offsets(np.array([len(shard.coordinates) for shard in shards]))[:-1]
    segments = np.empty((len(queries), len(shards)), np.int64)  # of each query in each shard's candidates
    for column, shard in zip(segments.T, shards, strict=True):
        column[shard.rows.query_indices] = np.arange(len(queries))
    indices = shards[0].rows.query_indices  # in this order, adjacent queries have nearby candidates
    offsets, order = csr.merge_segments([shard.rows.offsets for shard in shards], segments[indices])

    def merge_field(parts: list[Array], dtype: type) -> Array:
        return np.concatenate(parts, dtype=dtype).take(order)

    rows = make_candidate_rows(
        offsets,
        merge_field(
            [first + shard.rows.points for first, shard in zip(first_points, shards, strict=True)], np.int32
        ),
        merge_field([shard.rows.row_indices for shard in shards], np.int64),
        merge_field([shard.rows.row_counts for shard in shards], np.int64),
    )
    selector = select_queries(_merge_selectors(len(queries), shards, first_points), indices)
    parts: list[Any] = [shard.targets for shard in shards]
    targets = None if parts[0] is None else parts[0].concatenate(parts)
    coordinates = np.concatenate([shard.coordinates for shard in shards])
    return measure_candidates(
        QueryBatch(indices, queries.get_values(indices), queries.get_radii(indices), selector),
        tolerance,
        coordinates,
        targets,
        rows,
    )


def _merge_selectors(query_count: int, shards: Sequence[ShardCandidates], first_points: Array) -> RowSelector:
    """Return the selector that indexes the merged points and the excluded rows' concatenated targets."""
    excluded_rows, excluded_points = np.full((2, query_count), -1)
    queries = np.concatenate([shard.excluding_queries for shard in shards])
    excluded_rows[queries] = np.arange(len(queries))
    for first_point, shard in zip(first_points, shards, strict=True):
        excluded_points[shard.excluding_queries] = first_point + shard.excluded_points
    return RowSelector(excluded_rows, excluded_points, NO_CONSTRAINTS)
