"""The candidates of one shard for a block of queries: every row that could affect the result."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._jit import Array
from ..._ranking import csr
from ..._ranking.candidates import RESOLVED
from ..._ranking.targets import TrainingTargets
from ..._runtime.floating_point import disable_flush_to_zero
from ..._runtime.memory import check_memory
from ..batch import CandidateBatch, prune_candidates
from ..handlers.base import AnyHandler, ResultHandler
from ..handlers.lists import FEWER_NEIGHBOURS_HINT
from ..local import LocalBackend
from ..queries import QuerySet

BYTES_PER_CANDIDATE = 160  # while it is merged and measured, without its coordinates


class CollectedRows(NamedTuple):
    """Candidate rows in CSR layout, with a segment for each query, in the order of the shard's search."""

    query_indices: Array  # of each segment
    offsets: Array
    row_indices: Array
    row_counts: Array
    points: Array
    is_certified: Array  # for each query: whether it has every row that a unit conversion could bring in


class ShardCandidates(NamedTuple):
    rows: CollectedRows  # with row indices in the whole table, and points that index the next two fields
    coordinates: Array
    targets: TrainingTargets | None
    # The queries that exclude a row of this shard, in the order of those rows' targets.
    excluding_queries: Array
    excluded_points: Array


@dataclass
class CandidateCollector(ResultHandler[CollectedRows]):
    """Stands in for a handler on a shard. It only keeps candidates, so no query is ambiguous."""

    k: int
    max_duplicates: int
    certifies: bool
    is_symmetric: bool

    @classmethod
    def from_handler(cls, handler: AnyHandler) -> CandidateCollector:
        return cls(handler.k, handler.max_duplicates, handler.certifies, handler.is_symmetric)

    def allocate_result(self, query_count: int) -> None:
        self._is_certified = np.empty(query_count, bool)
        # For each batch: each segment's query and length, and each entry's row index, row count and point.
        self._parts: list[tuple[Array, ...]] = [(np.empty(0, np.int32),) * 5]

    def process_candidates(self, batch: CandidateBatch) -> Array:
        kept = prune_candidates(batch.candidates, self.k)
        lengths = csr.compute_lengths(kept.offsets)
        self._parts.append((batch.queries.indices, lengths, kept.row_indices, kept.row_counts, kept.points))
        self._is_certified[batch.queries.indices] = batch.tolerance.certifies
        entry_count = sum(len(part[-1]) for part in self._parts)
        check_memory(entry_count * BYTES_PER_CANDIDATE, "The candidates of one shard", FEWER_NEIGHBOURS_HINT)
        return np.full(len(batch.queries.indices), RESOLVED)

    def get_result(self) -> CollectedRows:
        queries, lengths, row_indices, row_counts, points = map(
            np.concatenate, zip(*self._parts, strict=True)
        )
        offsets = csr.compute_offsets(lengths)
        return CollectedRows(
            queries, offsets, row_indices, row_counts.astype(np.int32), points, self._is_certified
        )


@disable_flush_to_zero
def search_shard(
    shard: LocalBackend, first_row: int, queries: QuerySet, collector: CandidateCollector
) -> ShardCandidates:
    """Return the candidates of `shard`, whose first row has the index `first_row` in the whole table."""
    excluding_queries = excluded_rows = excluded_points = np.empty(0, np.int64)
    if queries.excluded_rows is not None:
        queries = replace(queries, excluded_rows=(local_rows := queries.excluded_rows - first_row))
        selector = shard.index.make_selector(len(queries), local_rows, None)
        excluding_queries = np.flatnonzero(selector.excluded_rows >= 0)
        excluded_rows = local_rows[excluding_queries]
        excluded_points = selector.excluded_points[excluding_queries]
    rows = shard.search(queries, collector)
    sent_points, positions = _deduplicate_points(
        np.append(rows.points, excluded_points), len(shard.index.points)
    )
    points, excluded_positions = np.split(positions, [len(rows.points)])
    return ShardCandidates(
        rows._replace(row_indices=rows.row_indices + np.int64(first_row), points=points),
        shard.index.points.take(sent_points, axis=0),
        None if shard.targets is None else shard.targets.select_points(sent_points, excluded_rows),
        excluding_queries,
        excluded_positions,
    )


def _deduplicate_points(points: Array, point_count: int) -> tuple[Array, Array]:
    """Return the distinct `points`, and the position of each of `points` among them, without sorting."""
    slots, entries = np.empty(point_count, np.int32), np.arange(len(points), dtype=np.int32)
    slots[points] = entries  # one entry of each point remains
    representatives = slots.take(points)
    is_representative = representatives == entries
    return points[is_representative], (is_representative.cumsum(dtype=np.int32) - 1).take(representatives)
