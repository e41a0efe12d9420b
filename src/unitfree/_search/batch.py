"""A batch of queries with their candidate rows and distance intervals: the input of a result handler."""

from collections.abc import Iterator
from operator import call
from typing import NamedTuple

import numpy as np

from .._index.build import SearchIndex
from .._index.candidate_generation import CandidatePoints
from .._index.duplicates import CandidateRows, DuplicateGroups, allocate_candidate_rows, expand_points
from .._jit import Array
from .._metrics import distances
from .._metrics.intervals import (
    MAX_SURROGATE,
    OVERFLOW_SURROGATE,
    DistanceIntervals,
    QueryPointPairs,
    allocate_intervals,
    get_interval_kernel,
)
from .._metrics.selector import NO_CONSTRAINTS, RowSelector, select_queries
from .._metrics.space import MetricSpace
from .._ranking import csr
from .._ranking.candidates import Candidates, select_entries
from .._ranking.targets import TrainingTargets
from .._ranking.voters import WeightedVoters, apply_point_weights, select_voters
from .._runtime.recording import Runner
from .._runtime.threads import split_range
from .tolerance import SearchTolerance

MAX_BATCH_ENTRIES = 2**19  # unless one query has more


class QueryBatch(NamedTuple):
    """Some queries of a `QuerySet`. Each field has an item for each of them."""

    indices: Array  # in the query set, and so in the result
    values: Array
    radii: Array  # in the user's unit, whatever the range scale
    selector: RowSelector

    def select(self, queries: Array | slice) -> QueryBatch:
        selector = select_queries(self.selector, queries)
        return QueryBatch(self.indices[queries], self.values[queries], self.radii[queries], selector)


class CandidateBatch(NamedTuple):
    queries: QueryBatch
    tolerance: SearchTolerance
    points: Array  # the coordinates that `candidates.points` indexes
    targets: TrainingTargets | None  # what those points vote for
    candidates: Candidates
    surrogate_radii: Array  # for each query, its radius on the scale of the endpoints
    # If a distance is out of range, each is `candidates.distances`·2**exponent.
    exponents: Array | None = None
    float_candidates: Candidates | None = None  # the endpoints that exact ranks in `candidates` replace

    def select(self, queries: Array) -> CandidateBatch:
        """Return the batch of only `queries`, given by their positions in this one."""
        batch = self._replace(
            queries=self.queries.select(queries), surrogate_radii=self.surrogate_radii[queries]
        )
        return batch.select_entries(*csr.select_segments(self.candidates.offsets, queries))

    def filter_candidates(self, mask: Array) -> CandidateBatch:
        return self.select_entries(*csr.filter_entries(self.candidates.offsets, mask))

    def prune(self, k: int) -> CandidateBatch:
        """Return the batch with the candidates that `prune_candidates` keeps."""
        return self.select_entries(*_find_relevant_entries(self.candidates, k))

    def select_entries(self, offsets: Array, entries: Array) -> CandidateBatch:
        exponents = None if self.exponents is None else self.exponents[entries]
        return self._replace(
            candidates=select_entries(self.candidates, offsets, entries), exponents=exponents
        )

    def select_voters(
        self, k: int, by_distance: bool, run: Runner = call
    ) -> tuple[Candidates, WeightedVoters]:
        """Return `get_relative_candidates`, and the voters among them with any sample weights applied."""
        candidates = self.get_relative_candidates()
        voters = select_voters(candidates, k, by_distance, run)
        if self.targets is not None and len(self.targets.point_weights):
            run(apply_point_weights, candidates.points, self.targets.point_weights, voters)
        return candidates, voters

    def get_absolute_candidates(self) -> Candidates:
        """Return the candidates with true distances: ∞ if too large for a float, and NaN if too small."""
        if self.exponents is None:
            return self.candidates
        return self.candidates._replace(
            distances=distances.apply_exponents(self.candidates.distances, self.exponents)
        )

    def get_relative_candidates(self) -> Candidates:
        """Return the candidates with distances to weight by: each query's may be scaled by a power of two."""
        if self.exponents is None:
            return self.candidates
        mantissas, exponents = np.frexp(self.candidates.distances)
        queries, exponents = csr.compute_entry_queries(self.candidates.offsets), exponents + self.exponents
        min_exponents = np.full(len(self.candidates.offsets) - 1, 2**16)
        np.minimum.at(min_exponents, queries[mantissas > 0], exponents[mantissas > 0])
        return self.candidates._replace(
            distances=distances.apply_exponents(mantissas, exponents - min_exponents[queries])
        )


def iter_candidate_batches(
    queries: QueryBatch,
    tolerance: SearchTolerance,
    index: SearchIndex,
    targets: TrainingTargets | None,
    found: CandidatePoints,
    max_duplicates: int,
) -> Iterator[tuple[slice, CandidateBatch]]:
    """Expand the points in `found` into rows and measure them. Yield each range of queries with its batch."""
    entry_offsets = _bound_entry_offsets(index.groups, found, max_duplicates)
    for part in split_by_entry_count(entry_offsets):
        rows = allocate_candidate_rows(
            part.stop - part.start, entry_offsets[part.stop] - entry_offsets[part.start]
        )
        selected, offsets = queries.select(part), found.offsets[part.start : part.stop + 1]
        expand_points(index.groups, offsets, found.point_indices, max_duplicates, selected.selector, rows)
        selected = selected._replace(selector=selected.selector._replace(constraints=NO_CONSTRAINTS))
        yield part, measure_candidates(selected, tolerance, index.points, targets, rows)


def _bound_entry_offsets(groups: DuplicateGroups, found: CandidatePoints, max_duplicates: int) -> Array:
    """Return offsets that leave enough entries for each query once its points are expanded into rows."""
    if min(max_duplicates, groups.max_size) == 1:
        return found.offsets
    points = found.point_indices[: found.offsets[-1]]
    entry_counts = np.minimum(groups.offsets[points + 1] - groups.offsets[points], max_duplicates)
    return csr.compute_offsets(entry_counts)[found.offsets]


def split_by_entry_count(offsets: Array, max_entries: int | None = None) -> Iterator[slice]:
    """Yield ranges of the segments of `offsets`, each of one segment or at most `max_entries` entries."""
    start, count, max_entries = 0, len(offsets) - 1, max_entries or MAX_BATCH_ENTRIES
    while start < count:
        stop = count
        if offsets[count] - offsets[start] > max_entries:
            stop = max(start + 1, int(offsets.searchsorted(offsets[start] + max_entries, "right")) - 1)
        yield slice(start, stop)
        start = stop


def prune_candidates(candidates: Candidates, k: int) -> Candidates:
    """Keep the rows whose lower endpoint − margin is at most the k-th smallest upper endpoint + margin.

    Further rows can only lower that threshold, so a pruned row has no effect in any unit.
    """
    return select_entries(candidates, *_find_relevant_entries(candidates, k))


def _find_relevant_entries(candidates: Candidates, k: int) -> tuple[Array, Array]:
    margins, zeros = candidates.stability_margins, np.zeros(len(candidates.points))
    widened = candidates._replace(
        lower_bounds=candidates.lower_bounds - margins,
        upper_bounds=candidates.upper_bounds + margins,
        rounding_errors=zeros,
        stability_margins=zeros,
    )
    voters = select_voters(widened, k, by_distance=False)
    return voters.offsets, voters.entries[: voters.offsets[-1]]


def make_candidate_rows(
    offsets: Array, points: Array, row_indices: Array, row_counts: Array
) -> CandidateRows:
    return CandidateRows(
        offsets, csr.compute_entry_queries(offsets).astype(np.int32), points, row_indices, row_counts
    )


def select_row_range(index: SearchIndex, selector: RowSelector, start: int, stop: int) -> CandidateRows:
    """Return, for each query of `selector`, the rows from `start` to `stop` that it does not exclude."""
    is_eligible = np.arange(start, min(stop, len(index))) != selector.excluded_rows[:, None]
    offsets, row_indices = csr.compute_offsets(is_eligible.sum(axis=1)), start + is_eligible.nonzero()[1]
    points = index.point_of_row[row_indices]
    return make_candidate_rows(offsets, points, row_indices, np.ones_like(row_indices))


def get_pairs(rows: CandidateRows) -> QueryPointPairs:
    return QueryPointPairs(
        offsets=rows.offsets, query_indices=rows.query_indices, point_indices=rows.point_indices
    )


def make_candidates(rows: CandidateRows, intervals: DistanceIntervals, entry_count: int) -> Candidates:
    """Return views of the first `entry_count` entries of `rows` and of their `intervals`."""
    return Candidates(
        offsets=rows.offsets,
        row_indices=rows.row_indices[:entry_count],
        row_counts=rows.row_counts[:entry_count],
        points=rows.point_indices[:entry_count],
        distances=intervals.distances[:entry_count],
        lower_bounds=intervals.lower_bounds[:entry_count],
        upper_bounds=intervals.upper_bounds[:entry_count],
        rounding_errors=intervals.rounding_errors[:entry_count],
        stability_margins=intervals.stability_margins[:entry_count],
    )


def measure_candidates(
    queries: QueryBatch,
    tolerance: SearchTolerance,
    points: Array,
    targets: TrainingTargets | None,
    rows: CandidateRows,
) -> CandidateBatch:
    """Compute the distance interval of each of `rows`, and return the batch."""
    space, entry_count = tolerance.space, int(rows.offsets[-1])
    intervals = allocate_intervals(entry_count)
    is_in_range = get_interval_kernel(space)(
        points, queries.values, get_pairs(rows), space, tolerance.perturbation, intervals
    )
    candidates = make_candidates(rows, intervals, entry_count)
    radii = compute_surrogate_radii(queries.radii, space)
    batch = CandidateBatch(queries, tolerance, points, targets, candidates, radii)
    return batch if is_in_range and space.range_scale == 1 else _attach_exponents(batch)


def compute_surrogate_radii(radii: Array, space: MetricSpace) -> Array:
    """An out-of-range radius gets the sentinel of such intervals, so that comparing them is ambiguous."""
    if not np.count_nonzero(radii < np.inf):
        return radii
    with np.errstate(over="ignore", under="ignore"):
        surrogates = (radii * space.range_scale) ** space.metric.get_exponent()
    return np.where((surrogates > MAX_SURROGATE) & (radii < np.inf), OVERFLOW_SURROGATE, surrogates)


def _attach_exponents(batch: CandidateBatch) -> CandidateBatch:
    """Measure the out-of-range distances again as a mantissa and an exponent, and undo the range scale."""
    candidates, space = batch.candidates, batch.tolerance.space
    exponents = np.zeros(len(candidates.points), np.int64)
    queries = csr.compute_entry_queries(candidates.offsets)
    out_of_range = np.flatnonzero(np.isnan(candidates.distances))
    for start, stop in split_range(len(out_of_range), 1 + MAX_BATCH_ENTRIES // len(space.divisors)):
        entries = out_of_range[start:stop]
        pairs = batch.queries.values[queries[entries]], batch.points[candidates.points[entries]]
        intervals, exponents[entries] = distances.compute_scaled_intervals(*pairs, space)
        candidates.distances[entries] = intervals.distances
    return batch._replace(exponents=exponents - int(np.log2(space.range_scale)))
