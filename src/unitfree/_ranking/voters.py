"""Selects the voters: every row that could be among the k nearest. Proof: proofs_notes/09-votes.md."""

import math
from operator import call
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, inline, int64, kernel, mark_jit_function, unsigned
from .._jit.sorting import pop_heap, push_heap, sort_by_key
from .._runtime.recording import Runner
from .candidates import AMBIGUOUS, RESOLVED, STABLE, Candidates


class WeightedVoters(NamedTuple):
    """Voters in CSR layout, by ascending weight within each query. An ambiguous query has none."""

    offsets: Array
    entries: Array  # positions among the candidates
    weights: Array  # of each row that the entry represents; at most 1
    statuses: Array  # for each query
    by_distance: bool  # whether the weights are proportional to 1/distance


class _CountHeap(NamedTuple):
    keys: Array
    row_counts: Array


def select_voters(candidates: Candidates, k: int, by_distance: bool, run: Runner = call) -> WeightedVoters:
    """Return the voters of each query. If a query has fewer than `k` candidate rows, they all vote."""
    query_count, entry_count = len(candidates.offsets) - 1, len(candidates.row_indices)
    # If `run` only records, the later steps size their arrays for these offsets, by which every row votes.
    offsets, statuses = candidates.offsets.astype(np.int64), np.empty(query_count, np.int8)
    entries, weights = np.empty(entry_count, np.int64), np.empty(entry_count)
    out = WeightedVoters(offsets, entries, weights, statuses, by_distance)
    capacity = min(k, entry_count) + 1
    run(weights.fill, 1.0)
    run(_fill_voters, candidates, k, _CountHeap(np.empty(capacity), np.empty(capacity, np.int64)), out)
    return out


@kernel(estimate_cost=lambda points, point_weights, voters: 3 * voters.offsets[-1])
def apply_point_weights(
    points: Array, point_weights: Array, voters: Annotated[WeightedVoters, WRITABLE]
) -> None:
    """Multiply the weight of each of `voters` by that of its point, which is above 0, and sort them again.

    The factors of a query are first scaled by a power of two, so that no weight exceeds 1 and not all
    underflow.
    """
    for query in range(len(voters.statuses)):
        start, stop = voters.offsets[query], voters.offsets[query + 1]
        entries, weights, max_factor = voters.entries[start:stop], voters.weights[start:stop], 0.0
        for voter in range(len(entries)):
            if weights[voter] > 0:
                max_factor = max(max_factor, point_weights[points[entries[voter]]])
        for voter in range(len(entries)):
            if weights[voter] > 0:
                factor = point_weights[points[entries[voter]]]
                weights[voter] *= math.ldexp(factor, -math.frexp(max_factor)[1])
        sort_by_key(weights, entries, len(entries))


@mark_jit_function
def _find_kth_upper(
    candidates: Candidates, query: int, error_bounds: Array, sign: float, k: int, heap: _CountHeap
) -> float:
    """Return the k-th smallest of upper endpoint + `sign`·error bound, counting each duplicate row."""
    keys, row_counts = heap
    size, row_count = int64(0), 0
    for entry in range(unsigned(candidates.offsets[query]), unsigned(candidates.offsets[query + 1])):
        key = -(candidates.upper_bounds[entry] + sign * error_bounds[entry])
        if row_count < k or key > keys[0]:
            size = push_heap(keys, row_counts, size, key, candidates.row_counts[entry])
            row_count += candidates.row_counts[entry]
            while row_count - row_counts[0] >= k:
                row_count -= row_counts[0]
                size = pop_heap(keys, row_counts, size)
    return float(-keys[0])


@inline
def _append_voters(
    candidates: Candidates, query: int, error_bounds: Array, k: int, heap: _CountHeap, out: WeightedVoters
) -> int:
    """Append the voters of `query` under `error_bounds`. Return their end offset, or −1 if ambiguous."""
    start, stop = unsigned(candidates.offsets[query]), unsigned(candidates.offsets[query + 1])
    row_count = 0
    for entry in range(start, stop):
        row_count += candidates.row_counts[entry]
    kth_upper = _find_kth_upper(candidates, query, error_bounds, 1.0, k, heap) if row_count > k else np.inf
    end, possible_count = out.offsets[query], 0
    for entry in range(start, stop):
        if candidates.lower_bounds[entry] - error_bounds[entry] <= kth_upper:
            out.entries[unsigned(end)] = entry
            end, possible_count = end + 1, possible_count + candidates.row_counts[entry]
    if possible_count > k:
        kth_upper = _find_kth_upper(candidates, query, error_bounds, -1.0, k, heap)
        for voter in range(unsigned(out.offsets[query]), unsigned(end)):
            index = unsigned(out.entries[voter])
            is_required = possible_count - candidates.row_counts[index] < k  # without it, fewer than k remain
            if not (is_required or candidates.lower_bounds[index] + error_bounds[index] <= kth_upper):
                return -1
    return int64(end)


@inline
def _fill_distance_weights(distances: Array, entries: Out, weights: Out) -> None:
    """Weight `entries` by 1/distance and sort them. Rows at distance 0 take all the weight."""
    for voter in range(len(entries)):
        weights[voter] = -distances[entries[voter]]
    sort_by_key(weights, entries, len(entries))
    nearest = weights[len(entries) - 1]
    for voter in range(len(entries)):
        weights[voter] = 1.0 if weights[voter] == nearest else nearest / weights[voter]


@kernel(estimate_cost=lambda candidates, *_: 2 * len(candidates.row_indices))
def _fill_voters(
    candidates: Candidates,
    k: int,
    heap: Annotated[_CountHeap, WRITABLE],
    out: Annotated[WeightedVoters, WRITABLE],
) -> None:
    out.offsets[0] = 0
    for query in range(len(out.statuses)):
        start = out.offsets[query]
        out.statuses[query], out.offsets[query + 1] = AMBIGUOUS, start
        for status in (STABLE, RESOLVED):
            error_bounds = candidates.stability_margins if status == STABLE else candidates.rounding_errors
            end = _append_voters(candidates, query, error_bounds, k, heap, out)
            if end >= 0:
                out.statuses[query], out.offsets[query + 1] = status, end
                if out.by_distance and end > start:
                    entries, weights = out.entries[start:end], out.weights[start:end]
                    _fill_distance_weights(candidates.distances, entries, weights)
                break
