"""Orders candidates by the neighbour rule: next is the lowest-indexed remaining row that could be nearest.

Proofs: proofs_notes/06-neighbour-rule.md and 07-stable.md.
"""

from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, inline, int64, kernel, mark_jit_function, simd, unsigned
from .._jit.simd import LANES, load, splat, store
from .._jit.sorting import bound_kth_smallest, pop_heap, push_heap, sort_by_key
from .._runtime.workspace import get_workspace
from .candidates import AMBIGUOUS, RESOLVED, STABLE, Candidates
from .csr import compute_lengths

_MAX_PAIRWISE_SIZE = 256  # candidates; up to this size, vectorised pairwise comparison beats the heaps
_PREFETCH_DISTANCE = 8  # queries; their output lists are scattered through memory


class RankedLists(NamedTuple):
    """The output of `rank_candidates`. Query i writes `lengths[i]` items from position `starts[i]`."""

    starts: Array
    row_indices: Array
    distances: Array
    lengths: Array
    statuses: Array
    entries: Array  # the candidate entry of each item; not written if it is empty


class RankingWorkspace(NamedTuple):
    """One query's relevant candidates, with the range of each endpoint under its error bound."""

    row_indices: Array  # as floats
    min_lowers: Array
    max_lowers: Array
    min_uppers: Array
    max_uppers: Array
    ranks: Array  # scratch for `_load_candidates` and `_select_by_rank_count`
    pending_keys: Array  # the keys of `pending`, `upper_heap` and `index_heap`
    upper_heap_keys: Array
    index_heap_keys: Array

    entries: Array  # the position of each loaded row among the candidates
    selected: Array  # the result: loaded rows in list order
    pending: Array  # for `_select_by_heap`: rows that are not yet eligible, sorted by lower endpoint
    upper_heap: Array  # eligible rows by upper endpoint
    index_heap: Array  # eligible rows by row index
    is_selected: Array


def allocate_ranking_workspace(capacity: int) -> RankingWorkspace:
    return RankingWorkspace(*np.zeros((9, capacity + LANES)), *np.empty((6, capacity + LANES), np.int64))


def make_ranked_lists(starts: Array, indices: Array, distances: Array, entry_count: int = 0) -> RankedLists:
    """Return an output record that writes into `indices` and `distances`."""
    lengths, statuses = np.empty(len(starts), np.int64), np.empty(len(starts), np.int8)
    return RankedLists(starts, indices, distances, lengths, statuses, np.zeros(entry_count, np.int64))


def fill_ranked_lists(candidates: Candidates, k: int, surrogate_radii: Array, lists: RankedLists) -> None:
    """Call `rank_candidates` with this thread's cached workspace."""
    capacity = int(compute_lengths(candidates.offsets).max()) | 1023
    allocate = partial(allocate_ranking_workspace, capacity)
    workspace = get_workspace("ranking", capacity, 15 * capacity, allocate)
    rank_candidates(candidates, k, surrogate_radii, workspace, lists)


@inline
def _load_candidates(
    candidates: Candidates, query: int, error_bounds: Array, k: int, radius: float, work: RankingWorkspace
) -> int:
    """Load the rows within `radius` that can affect the first `k`. Return their count, or −1 if ambiguous."""
    start, stop = unsigned(candidates.offsets[query]), unsigned(candidates.offsets[query + 1])
    kth_upper, size, is_certain = np.inf, unsigned(0), True
    if int64(stop - start) > 2 * (k + LANES):  # rows beyond the k-th upper endpoint have no effect
        for entry in range(start, stop):
            work.ranks[entry - start] = candidates.upper_bounds[entry] + error_bounds[entry]
        kth_upper = bound_kth_smallest(work.ranks, 0, int64(stop - start), k)
    for entry in range(start, stop):
        lower, upper = candidates.lower_bounds[entry], candidates.upper_bounds[entry]
        error = error_bounds[entry]
        work.entries[size], work.row_indices[size] = entry, candidates.row_indices[entry]
        work.min_lowers[size], work.max_lowers[size] = lower - error, lower + error
        work.min_uppers[size], work.max_uppers[size] = upper - error, upper + error
        size += unsigned((lower + error <= radius) & (lower - error <= kth_upper))
        is_certain &= (lower + error <= radius) | (lower - error > radius)
    return int64(size) if is_certain else -1


@inline
def _select_by_rank_count(work: RankingWorkspace, size: int, k: int) -> bool:
    """Rank each row by how many others it certainly precedes. Fail on chained overlaps, or if ambiguous."""
    selected, is_complete = work.selected, True
    for start in range(0, size, LANES):
        row_index = load(work.row_indices, start)
        lower, upper = load(work.max_lowers, start), load(work.max_uppers, start)
        rank = simd.select(simd.mask_first_lanes(size - start), splat(size - 1.0), splat(np.inf))
        for other in range(unsigned(size)):
            is_nearer = upper < work.min_lowers[other]
            wins_tie = (row_index < work.row_indices[other]) & (lower <= work.min_uppers[other])
            rank = simd.select(is_nearer | wins_tie, rank - 1.0, rank)
        if size <= LANES:  # reading the ranks from the register is faster than through memory
            for position in range(unsigned(k)):
                mask = simd.pack_mask(rank == position)
                selected[position] = simd.count_trailing_zeros(mask | 1 << LANES)
                is_complete &= mask != 0
            return is_complete
        store(work.ranks, start, simd.minimum(rank, k))
    for position in range(unsigned(k)):
        selected[position] = -1
    for row in range(unsigned(size)):
        selected[unsigned(int64(work.ranks[row]))] = row
    for position in range(unsigned(k)):
        is_complete &= selected[position] >= 0
    return is_complete


@mark_jit_function
def _select_by_heap(work: RankingWorkspace, size: int, k: int) -> bool:
    """Apply the neighbour rule one row at a time. Fail only if the result is ambiguous."""
    lowers, pending, selected, is_selected = work.pending_keys, work.pending, work.selected, work.is_selected
    for row in range(size):
        lowers[row], pending[row], is_selected[row] = work.min_lowers[row], row, False
    sort_by_key(lowers, pending, size)

    # Select the lowest-indexed row that might be eligible.
    uppers, upper_heap = work.upper_heap_keys, work.upper_heap
    indices, index_heap = work.index_heap_keys, work.index_heap
    admitted_count = upper_count = eligible_count = int64(0)
    for position in range(k):
        if eligible_count == 0:
            upper_count = 0
        while upper_count and is_selected[upper_heap[0]]:
            upper_count = pop_heap(uppers, upper_heap, upper_count)
        while upper_count == 0 or (admitted_count < size and lowers[admitted_count] <= uppers[0]):
            row = pending[admitted_count]
            upper_count = push_heap(uppers, upper_heap, upper_count, work.max_uppers[row], row)
            eligible_count = push_heap(indices, index_heap, eligible_count, work.row_indices[row], row)
            admitted_count += 1
        selected[position], is_selected[index_heap[0]] = index_heap[0], True
        eligible_count = pop_heap(indices, index_heap, eligible_count)

    # Verify that each was certainly eligible: no row that remained at its position can be strictly nearer.
    min_upper, is_certain = np.inf, True
    for row in range(size):
        if not is_selected[row]:
            min_upper = min(min_upper, work.min_uppers[row])
    for position in range(k - 1, -1, -1):
        is_certain &= work.max_lowers[selected[position]] <= min_upper
        min_upper = min(min_upper, work.min_uppers[selected[position]])
    return is_certain


@inline
def _select_rows(work: RankingWorkspace, size: int, k: int) -> bool:
    is_selected = size <= _MAX_PAIRWISE_SIZE and _select_by_rank_count(work, size, k)
    return is_selected or _select_by_heap(work, size, k)


@kernel(estimate_cost=lambda candidates, *_: 4 * candidates.offsets[-1])
def rank_candidates(
    candidates: Candidates,
    k: int,
    surrogate_radii: Array,
    work: Annotated[RankingWorkspace, WRITABLE],
    out: Annotated[RankedLists, WRITABLE],
) -> None:
    """List up to `k` rows for each query, among those whose lower endpoint is within its surrogate radius."""
    query_count = len(candidates.offsets) - 1
    for query in range(query_count):
        upcoming = out.starts[min(query + _PREFETCH_DISTANCE, query_count - 1)]
        for prefetched in (upcoming, upcoming + min(k, LANES) - 1):
            simd.prefetch(out.row_indices, prefetched)
            simd.prefetch(out.distances, prefetched)
        out.statuses[query], out.lengths[query] = AMBIGUOUS, 0
        for status in (STABLE, RESOLVED):
            error_bounds = candidates.stability_margins if status == STABLE else candidates.rounding_errors
            size = _load_candidates(candidates, query, error_bounds, k, surrogate_radii[query], work)
            if size >= 0 and _select_rows(work, size, min(k, size)):
                out.statuses[query], out.lengths[query] = status, min(k, size)
                break
        for position in range(out.lengths[query]):
            entry = unsigned(work.entries[unsigned(work.selected[unsigned(position)])])
            item = unsigned(out.starts[query] + position)
            out.row_indices[item] = candidates.row_indices[entry]
            out.distances[item] = candidates.distances[entry]
            if len(out.entries):
                out.entries[item] = entry
