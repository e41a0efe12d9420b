"""Handlers whose result is a list of rows for each query, in the order of the neighbour rule."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._jit import Array
from ..._metrics.distances import make_range_error
from ..._ranking import csr
from ..._ranking.candidates import AMBIGUOUS, RESOLVED, STABLE, Candidates, select_entries
from ..._ranking.class_certificate import certify_classes
from ..._ranking.class_scores import VoteInputs
from ..._ranking.monotonic import make_distances_monotonic
from ..._ranking.selection import (
    RankedLists,
    allocate_ranking_workspace,
    fill_ranked_lists,
    make_ranked_lists,
    rank_candidates,
)
from ..._ranking.targets import ClassTargets
from ..._ranking.voters import WeightedVoters
from ..._ranking.weight_function import FunctionWeights, WeightFunction, apply_weight_function
from ..._runtime.memory import check_memory, get_max_result_bytes
from ..batch import CandidateBatch
from ..queries import QuerySet
from ..results import Found, FoundWithin, RaggedNeighbours, Voters
from .base import ALL_ROWS, ResultHandler, make_unmatched_error

FEWER_NEIGHBOURS_HINT = "Ask for fewer neighbours, or pass the queries in batches."
_BYTES_PER_NEIGHBOUR = 16
_SAMPLE_SIZE = 32  # queries


def _check_finite_distances(queries: QuerySet, lists: RaggedNeighbours) -> None:
    for item in (~np.isfinite(lists.distances)).nonzero()[0][:1]:
        query = queries.describe_query(int(lists.offsets.searchsorted(item, "right")) - 1)
        raise make_range_error(
            f"{query}: the distance to training row {lists.indices[item]}", lists.distances[item]
        )


@dataclass
class KNearestHandler(ResultHandler[Found]):
    k: int
    certifies = breaks_ties_by_index = True

    def __post_init__(self) -> None:
        self.max_duplicates = self.k

    def prepare_queries(self, queries: QuerySet) -> QuerySet:
        queries.check_has_cells()
        return queries

    def allocate_result(self, query_count: int) -> None:
        check_memory(
            query_count * self.k * _BYTES_PER_NEIGHBOUR, "The neighbour lists", FEWER_NEIGHBOURS_HINT
        )
        shape, self._has_extreme_distances = (query_count, self.k), False
        # Each query with fewer than k eligible rows, and their count.
        self._short_lists: list[tuple[int, int]] = []
        self._found = Found(np.empty(shape, np.int64), np.empty(shape), np.empty(query_count, bool))

    def process_candidates(self, batch: CandidateBatch) -> Array:
        found, query_indices = self._found, batch.queries.indices
        lists = make_ranked_lists(query_indices * self.k, found.indices.ravel(), found.distances.ravel())
        fill_ranked_lists(batch.get_absolute_candidates(), self.k, batch.surrogate_radii, lists)
        found.stable[query_indices] = batch.tolerance.is_stable(lists.statuses)
        if self.queries.ranges is not None:
            is_short = (lists.lengths < self.k) & (lists.statuses != AMBIGUOUS)
            self._short_lists += zip(
                query_indices[is_short].tolist(), lists.lengths[is_short].tolist(), strict=True
            )
        if batch.exponents is not None:
            self._has_extreme_distances = True
        return lists.statuses

    def get_result(self) -> Found:
        if self._short_lists:
            query, row_count = min(self._short_lists)
            raise ValueError(
                f"{self.queries.describe_query(query)} has only {row_count} eligible training rows under the "
                f"constraints, and k is {self.k}. Use within(queries, math.inf, k={self.k}) to get those "
                "there are."
            )
        if self._has_extreme_distances:
            _check_finite_distances(self.queries, convert_to_ragged(self._found))
        return self._found

    def bind_buffers(self, queries: QuerySet, batch: CandidateBatch) -> Callable[[], Found | None]:
        """Bind the ranking kernel too, because one query takes only a few microseconds."""
        k, buffers, full_lengths = self.k, self.begin(queries)._found, [self.k] * len(queries)
        lists = make_ranked_lists(
            batch.queries.indices * k, buffers.indices.ravel(), buffers.distances.ravel()
        )
        workspace = allocate_ranking_workspace(len(batch.candidates.points) // len(queries))
        rank = rank_candidates.bind_arguments(batch.candidates, k, batch.surrogate_radii, workspace, lists)

        def process_buffers() -> Found | None:
            rank()
            if lists.lengths.tolist() != full_lengths:  # an ambiguous query has no list
                return None
            return Found(
                buffers.indices.copy(), buffers.distances.copy(), batch.tolerance.is_stable(lists.statuses)
            )

        return process_buffers


def convert_to_ragged(found: Found) -> RaggedNeighbours:
    query_count, k = found.indices.shape
    return RaggedNeighbours(np.arange(query_count + 1) * k, found.indices.ravel(), found.distances.ravel())


class RaggedHandler[Result](ResultHandler[Result]):
    """Collects lists of unknown lengths batch by batch, and joins them at the end."""

    max_duplicates, certifies = ALL_ROWS, True
    float_field_count = 1  # the distances, and any further float for each listed row

    def allocate_result(self, query_count: int) -> None:
        self._stable, self.lengths = np.empty(query_count, bool), np.empty(query_count, np.int64)
        self._parts: list[tuple[Array, list[Array]]] = []
        self._item_count, self._lock = 0, threading.Lock()

    def check_result_size(self, queries: QuerySet, row_count: int, search: Callable[[QuerySet], Any]) -> None:
        if (
            len(queries) <= _SAMPLE_SIZE
            or len(queries) * min(row_count, self.max_duplicates) * _BYTES_PER_NEIGHBOUR
            <= get_max_result_bytes()
        ):
            return
        self.begin(queries)  # so that an invalid query is reported under its own row number
        lengths: list[int] = []
        for sample in np.linspace(0, len(queries) - 1, _SAMPLE_SIZE).astype(np.int64).reshape(-1, 4).T:
            lengths += search(queries.select(sample)).lengths.tolist()
            # Half of what the sample suggests, without its two longest lists.
            min_count = sum(sorted(lengths)[:-2]) / _SAMPLE_SIZE * len(queries) / 2
            self._check_memory(min_count, "Even a low estimate of the neighbour lists")

    def _check_memory(self, item_count: float, description: str) -> None:
        check_memory(item_count * 8 * (1 + self.float_field_count), description, FEWER_NEIGHBOURS_HINT)

    def _rank(
        self, batch: CandidateBatch, candidates: Candidates, k: int, keeps_entries: bool
    ) -> RankedLists:
        size = len(candidates.points)
        lists = make_ranked_lists(
            candidates.offsets[:-1], np.empty(size, np.int64), np.empty(size), size * keeps_entries
        )
        fill_ranked_lists(candidates, k, batch.surrogate_radii, lists)
        return lists

    def _store_lists(
        self, batch: CandidateBatch, lists: RankedLists, statuses: Array, *fields: Array
    ) -> None:
        """Keep the unambiguous `lists`, with further `fields` that are in the same layout."""
        is_resolved = statuses != AMBIGUOUS
        query_indices, lengths = batch.queries.indices[is_resolved], lists.lengths[is_resolved]
        self.lengths[query_indices] = lengths
        self._stable[query_indices] = batch.tolerance.is_stable(statuses[is_resolved])
        items = csr.concatenate_ranges(lists.starts[is_resolved], lengths)
        with self._lock:
            self._item_count += len(items)
        self._check_memory(2 * self._item_count, "The neighbours found so far, once joined")
        self._parts.append(
            (query_indices, [values.take(items) for values in (lists.row_indices, lists.distances, *fields)])
        )

    def _join_lists(self) -> tuple[RaggedNeighbours, list[Array]]:
        """Return the lists of all queries, and the further fields that `_store_lists` was given."""
        offsets = csr.compute_offsets(self.lengths)
        fields = [
            np.empty(offsets[-1], np.int64),
            *(np.empty(offsets[-1]) for _ in range(self.float_field_count)),
        ]
        while self._parts:
            query_indices, part = self._parts.pop()
            items = csr.concatenate_ranges(offsets[query_indices], self.lengths[query_indices])
            for joined, values in zip(fields, part, strict=True):
                joined[items] = values
        lists = RaggedNeighbours(offsets, fields[0], fields[1])
        _check_finite_distances(self.queries, lists)
        return lists, fields[2:]


@dataclass
class RadiusListHandler[Result](RaggedHandler[Result]):
    k: int = ALL_ROWS  # the most rows to list for a query

    def __post_init__(self) -> None:
        self.max_duplicates = self.k

    def prepare_queries(self, queries: QuerySet) -> QuerySet:
        if not self.is_symmetric:
            queries.check_has_cells()
        return queries

    def process_candidates(self, batch: CandidateBatch) -> Array:
        lists = self._rank(batch, batch.get_absolute_candidates(), self.k, keeps_entries=False)
        self._store_lists(batch, lists, lists.statuses)
        return lists.statuses


class RadiusHandler(RadiusListHandler[FoundWithin]):
    """Lists the first `k` rows within each query's radius."""

    def get_result(self) -> FoundWithin:
        lists, _ = self._join_lists()
        indices, distances = csr.split_segments(lists.offsets, lists.indices, lists.distances)
        return FoundWithin(indices, distances, self._stable)


@dataclass
class RadiusGraphHandler(RadiusListHandler[RaggedNeighbours]):
    """Lists the same rows in CSR layout, with distances that never decrease or exceed the radius."""

    is_symmetric: bool = False

    def get_result(self) -> RaggedNeighbours:
        lists, radii = self._join_lists()[0], self.queries.radii
        radii = np.full(len(self.queries), np.inf) if radii is None else np.ascontiguousarray(radii)
        make_distances_monotonic(lists.offsets, radii, lists.distances)
        return lists


@dataclass
class _VoterListHandler[Result](RaggedHandler[Result]):
    """Lists the voters, with one further float for each. `stable` covers who votes, but not their order."""

    k: int
    by_distance: bool
    allows_unmatched: bool = field(default=False, kw_only=True)  # whether a query may have no voter
    float_field_count = 2

    def _join_lists(self) -> tuple[RaggedNeighbours, list[Array]]:
        if not (self.allows_unmatched or self.lengths.all()):
            raise make_unmatched_error(self.queries, int(self.lengths.argmin()))
        return super()._join_lists()

    def allocate_result(self, query_count: int) -> None:
        self._check_memory(2 * query_count * self.k, "The voter lists, while they are joined,")
        super().allocate_result(query_count)

    def process_candidates(self, batch: CandidateBatch) -> Array:
        voters = self._select_voters(batch)
        entries, weights = voters.entries[: voters.offsets[-1]], voters.weights[: voters.offsets[-1]]
        candidates = select_entries(batch.get_absolute_candidates(), voters.offsets, entries)
        lists = self._rank(batch, candidates, ALL_ROWS, keeps_entries=True)
        statuses = np.where(lists.statuses == AMBIGUOUS, AMBIGUOUS, voters.statuses)
        extra = self._compute_field(batch, entries, weights, csr.compute_entry_queries(voters.offsets))
        self._store_lists(batch, lists, statuses, extra[lists.entries])
        return statuses

    def _select_voters(self, batch: CandidateBatch) -> WeightedVoters:
        return batch.select_voters(self.k, self.by_distance)[1]

    def _compute_field(self, batch: CandidateBatch, entries: Array, weights: Array, queries: Array) -> Array:
        """Return the further float of each voter: by default, its fraction of its query's total weight."""
        return np.asarray(weights / np.bincount(queries, weights)[queries])


class VoterHandler(_VoterListHandler[Voters]):
    def get_result(self) -> Voters:
        lists, (fractions,) = self._join_lists()
        indices, distances, weights = csr.split_segments(
            lists.offsets, lists.indices, lists.distances, fractions
        )
        return Voters(indices, distances, weights, self._stable)


class ClassVoterHandler(VoterHandler):
    """Lists a classifier's voters. `stable` also covers the class that they predict."""

    def _select_voters(self, batch: CandidateBatch) -> WeightedVoters:
        candidates, voters = batch.select_voters(self.k, self.by_distance)
        if not batch.tolerance.certifies:
            return voters
        assert isinstance(batch.targets, ClassTargets)
        # The targets count all the rows of a point, whose entries are adjacent, so only its first may vote.
        is_first = np.diff(candidates.points, prepend=-1) != 0
        is_first[candidates.offsets[:-1][csr.compute_lengths(candidates.offsets) > 0]] = True
        offsets, kept = csr.filter_entries(voters.offsets, is_first[voters.entries[: voters.offsets[-1]]])
        point_voters = voters._replace(
            offsets=offsets, entries=voters.entries[kept], weights=voters.weights[kept]
        )
        inputs = VoteInputs(candidates, point_voters, batch.targets, batch.queries.selector)
        is_certain = certify_classes(inputs, batch.tolerance.space.metric.get_exponent())
        voters.statuses[(voters.statuses == STABLE) & ~is_certain] = RESOLVED
        return voters


@dataclass
class WeightFunctionHandler(_VoterListHandler[FunctionWeights]):
    """Lists all voters first, so that the input of `function` does not depend on chunks or threads."""

    function: WeightFunction
    row_weights: Array | None = None

    def _compute_field(self, batch: CandidateBatch, entries: Array, weights: Array, queries: Array) -> Array:
        """Return each voter's tie tolerance, relative to its distance."""
        candidates = batch.float_candidates or batch.candidates
        lowers, uppers = candidates.lower_bounds[entries], candidates.upper_bounds[entries]
        half_widths = np.divide(
            uppers - lowers, uppers + lowers, out=np.zeros(len(entries)), where=uppers > 0
        )
        return np.asarray(half_widths / batch.tolerance.space.metric.get_exponent())

    def get_result(self) -> FunctionWeights:
        lists, (tie_tolerances,) = self._join_lists()
        return apply_weight_function(
            self.function, lists.offsets, lists.indices, lists.distances, tie_tolerances, self.row_weights
        )
