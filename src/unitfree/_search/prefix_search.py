"""Lists the k nearest rows of a query with many ties, without collecting the tied rows.

The neighbour rule breaks a tie by row index. So if P of n rows tie, the result is among the *near* rows,
which are nearer than the tie, and a *prefix* of about k·n/P training rows. Collecting the ties costs P
instead, and the smaller of the two is at most √(k·n). Proof: proofs_notes/16-many-ties.md.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._index.build import SearchIndex
from .._index.candidate_generation import CandidatePoints, make_index_queries
from .._index.deferral import generate_candidates
from .._index.duplicates import CandidateRows
from .._index.reservoirs import NEAREST_ONLY, OVERFLOWED
from .._jit import Array
from .._metrics.minkowski import RELATIVE_TOLERANCE, compute_tie_tolerance
from .._ranking import csr
from .._ranking.candidates import Candidates
from .._ranking.targets import TrainingTargets
from .batch import (
    CandidateBatch,
    QueryBatch,
    iter_candidate_batches,
    make_candidate_rows,
    measure_candidates,
    select_row_range,
    split_by_entry_count,
)
from .exact_fallback import MAX_DISTANCE, MIN_DISTANCE
from .mismatch_levels import compute_levels, find_levels, plan_level_search
from .tolerance import TIE_FACTOR, SearchTolerance

_FIRST_PREFIX_FACTOR, _PREFIX_GROWTH = 4, 4  # the first prefix has this multiple of k rows
_MAX_PREFIX_FACTOR = 8  # of the capacity, so that a failure costs about as much as the next two passes


def should_search_prefix(index: SearchIndex, tolerance: SearchTolerance, k: int, capacity: int) -> bool:
    """Return whether the proof covers the search, and more ties than `capacity` make the prefix cheaper."""
    is_covered = index.constraints is None and index.whitening is None and tolerance.space.range_scale == 1
    return is_covered and 4 * capacity**2 >= k * len(index)


@np.errstate(all="ignore")
def bound_endpoints(query_values: Array, distances: Array, tolerance: SearchTolerance) -> tuple[Array, Array]:
    """Return lower bounds on both endpoints, less their margin, of a row at least `distances` away.

    They are NaN for a query whose own rounding error exceeds its distance.
    """
    bound, metric = tolerance.pruning_bound, tolerance.space.metric
    absolute_inflations = np.nansum(abs(query_values) * bound.inflation_weights, axis=1)
    deflated = distances / (bound.relative_inflation - TIE_FACTOR * RELATIVE_TOLERANCE) - absolute_inflations
    surrogates = metric.compute_term(np.where(deflated > 0, deflated, np.nan))
    tie_tolerances = compute_tie_tolerance(metric, surrogates, 0.0)
    return surrogates - tie_tolerances, surrogates + tie_tolerances


@np.errstate(invalid="ignore")
def is_prefix_sufficient(
    candidates: Candidates, k: int, prefix_size: int, min_lowers: Array, min_uppers: Array
) -> Array:
    """Return, for each query, whether the rule gives the same `k` rows on `candidates` as on all rows.

    `candidates` is pruned. The omitted rows are after the first `prefix_size`, and their endpoints are at
    least `min_lowers` and `min_uppers`. If those are NaN, no prefix is sufficient.
    """
    offsets, margins = candidates.offsets, candidates.stability_margins
    queries, max_lowers = csr.compute_entry_queries(offsets), candidates.lower_bounds + margins
    precedes_omitted = candidates.upper_bounds + margins < min_lowers[queries]
    thresholds = min_uppers.copy()  # the smallest upper endpoint once those rows are selected
    np.minimum.at(thresholds, queries, np.where(precedes_omitted, np.inf, candidates.upper_bounds - margins))
    wins_tie = (candidates.row_indices < prefix_size) & (max_lowers <= thresholds[queries])
    depends_on_omitted = ~(max_lowers <= min_uppers[queries])
    has_k_rows = csr.sum_segments(offsets, precedes_omitted | wins_tie) >= k
    return np.asarray(has_k_rows & (csr.sum_segments(offsets, depends_on_omitted) == 0))


@dataclass(frozen=True, eq=False)
class PrefixSearch:
    index: SearchIndex
    targets: TrainingTargets | None
    tolerance: SearchTolerance
    k: int
    capacity: int

    @cached_property
    def _levels(self) -> Array:
        return compute_levels(self.tolerance.space)

    def iter_batches(
        self, queries: QueryBatch, start_nodes: Array, found: CandidatePoints
    ) -> Iterator[CandidateBatch]:
        """Yield sufficient candidates for some of the `queries` whose reservoir overflowed in `found`."""
        bounds, metric = found.distance_bounds, self.tolerance.space.metric
        is_eligible = (bounds > MIN_DISTANCE) & (bounds < MAX_DISTANCE)
        bounds = np.where(is_eligible, bounds, 0.0)
        # If the margins exceed the tie tolerance, the omitted rows' endpoints are too uncertain.
        is_eligible &= bound_endpoints(queries.values, bounds, self.tolerance)[1] > metric.compute_term(
            bounds
        )
        yield from self._measure_near_rows(
            queries, found, is_eligible & (found.states == NEAREST_ONLY), bounds
        )
        level_indices = find_levels(self._levels, bounds) * (is_eligible & (found.states == OVERFLOWED))
        while level_index := level_indices.max():
            positions = np.flatnonzero(level_indices == level_index)
            search = plan_level_search(self.tolerance.space, self._levels, level_index)
            selected, radii = queries.select(positions), np.full(len(positions), search.radius)
            located = make_index_queries(
                self.index, selected.values, start_nodes[positions], radii, selected.selector
            )
            bound = self.tolerance.pruning_bound._replace(neighbour_count=self.k)
            near = generate_candidates(self.index, search.space, bound, located, self.capacity)
            distances = np.where(near.distance_bounds < radii, near.distance_bounds, np.inf)
            distances = distances.clip(max=search.min_distance)
            yield from self._measure_near_rows(selected, near, near.states != OVERFLOWED, distances)
            next_indices = find_levels(self._levels, near.distance_bounds)
            level_indices[positions] = next_indices * (
                (near.states == OVERFLOWED) & (next_indices < level_index)
            )

    def _measure_near_rows(
        self, queries: QueryBatch, near: CandidatePoints, mask: Array, distances: Array
    ) -> Iterator[CandidateBatch]:
        """Search the `queries` in `mask`, for each of which `near` has every row within `distances`."""
        positions = np.flatnonzero(mask & (distances > MIN_DISTANCE))
        offsets, entries = csr.select_segments(near.offsets, positions)
        queries, distances = queries.select(positions), distances[positions]
        near = CandidatePoints(offsets, near.point_indices[entries], near.states[positions], distances)
        for part, batch in iter_candidate_batches(
            queries, self.tolerance, self.index, self.targets, near, self.k
        ):
            yield from self._extend_prefix(batch, distances[part], 0)

    def _extend_prefix(self, batch: CandidateBatch, distances: Array, size: int) -> Iterator[CandidateBatch]:
        """Yield the queries of `batch` for which a prefix of `size` rows suffices, and extend the others."""
        batch = batch.prune(self.k)
        endpoints = bound_endpoints(batch.queries.values, distances, self.tolerance)
        is_sufficient = is_prefix_sufficient(batch.candidates, self.k, size, *endpoints)
        if is_sufficient.any():
            yield batch.select(np.flatnonzero(is_sufficient))
        max_size = min(_MAX_PREFIX_FACTOR * self.capacity, len(self.index))
        next_size = min(max(_FIRST_PREFIX_FACTOR * self.k, _PREFIX_GROWTH * size), max_size)
        if next_size == size:
            return
        pending = np.flatnonzero(~is_sufficient)
        entry_counts = csr.compute_lengths(batch.candidates.offsets)[pending] + next_size - size
        for part in split_by_entry_count(csr.compute_offsets(entry_counts)):
            selected = batch.select(pending[part])
            rows = self._add_row_range(selected, size, next_size)
            extended = measure_candidates(selected.queries, self.tolerance, batch.points, self.targets, rows)
            yield from self._extend_prefix(extended, distances[pending[part]], next_size)

    def _add_row_range(self, batch: CandidateBatch, start: int, stop: int) -> CandidateRows:
        """Return the union of the candidates of `batch` and the eligible rows from `start` to `stop`."""
        row_indices = batch.candidates.row_indices
        kept = batch.filter_candidates((row_indices < start) | (row_indices >= stop)).candidates
        added = select_row_range(self.index, batch.queries.selector, start, stop)
        offsets, order = csr.merge_segments([kept.offsets, added.offsets])
        fields = (
            (kept.points, added.point_indices),
            (kept.row_indices, added.row_indices),
            (kept.row_counts, added.row_counts),
        )
        return make_candidate_rows(offsets, *(np.concatenate(parts)[order] for parts in fields))
