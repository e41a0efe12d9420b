"""The handler that returns each query's voters as flat arrays of pairs, without ranking them."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._jit import Array
from ..._ranking import csr
from ..._ranking.voters import select_voters
from ..._runtime.memory import check_memory
from ..batch import CandidateBatch
from ..queries import QuerySet
from .base import ALL_ROWS, ResultHandler

_BYTES_PER_PAIR = 160  # including the arrays that matching derives from the pairs


class VoterPairs(NamedTuple):
    """(query, row) pairs in an order that depends on the threads."""

    query_indices: Array
    row_indices: Array
    distances: Array  # ∞ if too large for a float, and NaN if too small


@dataclass(eq=False)
class VoterPairHandler(ResultHandler[VoterPairs]):
    """Lists every row that could be among the k nearest. With radii, it may also list rows beyond them."""

    k: int
    multiplicities: Array | None = None  # how many times each row counts towards k
    max_duplicates = ALL_ROWS

    def prepare_queries(self, queries: QuerySet) -> QuerySet:
        queries.check_has_cells()
        return queries

    def allocate_result(self, query_count: int) -> None:
        self._parts = [VoterPairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        self._pair_count, self._lock = 0, threading.Lock()

    def process_candidates(self, batch: CandidateBatch) -> Array:
        candidates = batch.get_absolute_candidates()
        if self.multiplicities is not None:
            candidates = candidates._replace(row_counts=self.multiplicities[candidates.row_indices])
        voters = select_voters(candidates, self.k, by_distance=False)  # an ambiguous query has none
        entries = voters.entries[: voters.offsets[-1]]
        query_indices = batch.queries.indices[csr.compute_entry_queries(voters.offsets)]
        part = VoterPairs(query_indices, candidates.row_indices[entries], candidates.distances[entries])
        with self._lock:
            self._parts.append(part)
            self._pair_count += len(entries)
        check_memory(
            self._pair_count * _BYTES_PER_PAIR,
            "The pairs found so far",
            "Lower k, or add a column or a constraint that separates tied rows.",
        )
        return voters.statuses

    def get_result(self) -> VoterPairs:
        return VoterPairs(*map(np.concatenate, zip(*self._parts, strict=True)))
