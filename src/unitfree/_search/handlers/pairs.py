"""Handlers whose result is a flat list of (query, row) pairs: close training rows, and a join's matches."""

from dataclasses import dataclass

import numpy as np

from ..._jit import Array
from ..._ranking import csr
from ..._ranking.candidates import AMBIGUOUS, select_entries
from ..._ranking.voters import select_voters
from ..._runtime.memory import check_memory
from ..batch import CandidateBatch
from ..results import FoundPairs, RaggedNeighbours
from .base import ALL_ROWS
from .lists import RadiusListHandler, RaggedHandler

_BYTES_PER_PAIR = 48  # while the lists are joined and converted


@dataclass
class PairHandler(RadiusListHandler[FoundPairs]):
    """For leave-one-out queries: lists each pair within the radius under the lower of its two row indices."""

    is_symmetric, certifies, has_row_per_query = True, False, False

    def process_candidates(self, batch: CandidateBatch) -> Array:
        own_rows = self._get_query_rows()[batch.queries.indices]
        is_later = batch.candidates.row_indices > own_rows.repeat(
            csr.compute_lengths(batch.candidates.offsets)
        )
        return super().process_candidates(batch.filter_candidates(is_later))

    def get_result(self) -> FoundPairs:
        lists, _ = self._join_lists()
        indices = np.column_stack((self._get_query_rows().repeat(self.lengths), lists.indices))
        return FoundPairs(indices, lists.distances)

    def _get_query_rows(self) -> Array:
        """Return each query's index in the whole table. Only the empty set for Dask's metadata has none."""
        rows = self.queries.excluded_rows
        return np.empty(0, np.int64) if rows is None else rows

    def _check_memory(self, item_count: float, description: str) -> None:
        check_pair_memory(item_count / 2, description)  # `item_count` counts each pair twice while joining


def check_pair_memory(pair_count: float, description: str) -> None:
    check_memory(
        pair_count * _BYTES_PER_PAIR,
        description,
        "Use a smaller radius, remove the exact duplicates first, or limit each row with within(..., k=).",
    )


@dataclass
class MatchHandler(RadiusListHandler[RaggedNeighbours]):
    """Lists the first `k` rows within each query's radius, in CSR layout."""

    certifies = False

    def get_result(self) -> RaggedNeighbours:
        return self._join_lists()[0]


@dataclass
class TiedMatchHandler(RaggedHandler[RaggedNeighbours]):
    """Lists the voters within each query's radius: a set that does not depend on the order of the rows."""

    k: int
    certifies = False

    def process_candidates(self, batch: CandidateBatch) -> Array:
        candidates = batch.get_absolute_candidates()
        voters = select_voters(candidates, self.k, by_distance=False)
        if voters.offsets[-1] < candidates.offsets[-1]:
            candidates = select_entries(candidates, voters.offsets, voters.entries[: voters.offsets[-1]])
        lists = self._rank(batch, candidates, ALL_ROWS, keeps_entries=False)
        statuses = np.where(lists.statuses == AMBIGUOUS, AMBIGUOUS, voters.statuses)
        self._store_lists(batch, lists, statuses)
        return statuses

    def get_result(self) -> RaggedNeighbours:
        return self._join_lists()[0]
