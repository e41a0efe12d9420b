"""The squared error of the voters' weighted mean, for every k at once. Proof: proofs_notes/13-tuning.md.

The voters for k are among the voters for k + 1, so one pass over the voters of the largest k is enough.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, inline, int64, kernel, unsigned
from .._metrics.selector import NO_CONSTRAINTS, RowSelector
from .candidates import AMBIGUOUS, Candidates
from .csr import compute_lengths
from .voters import WeightedVoters


class TargetVectors(NamedTuple):
    """A sparse target vector for each training row: one-hot for a class, or else its standardised values."""

    outputs: Array  # [row, item]: the indices of the vector's stored items
    values: Array  # [row, item]
    weights: Array  # [row]: the factor on the row's vote
    output_count: int


class PointSums(NamedTuple):
    """The sums of weight·value over the rows of each unique point, in CSR layout.

    The extra output `rows.output_count` holds the sum of the weights. Every sum of the terms is exact.
    """

    offsets: Array
    outputs: Array
    sums: Array
    rows: TargetVectors
    row_terms: Array  # [row, item + 1]: what each row adds, with its weight last


class _LossWorkspace(NamedTuple):
    # For one query's voters, by ascending distance:
    max_uppers: Array  # the running maximum of upper endpoint + error
    min_uppers: Array  # the minimum of upper endpoint − error, from this voter on
    row_counts: Array  # the number of rows before this voter
    # By ascending `min_ks`, and then by distance:
    min_ks: Array  # the smallest k for which the row votes
    voters: Array
    # For each output:
    run_sums: Array  # over the current run of voters with one weight and one smallest k
    uniform_sums: Array
    distance_sums: Array
    expected: Array


def sum_point_targets(targets: TargetVectors, point_of_row: Array) -> PointSums:
    """Aggregate `targets` by point, after rounding the terms to a grid on which float64 addition is exact."""
    weights = np.ldexp(targets.weights, -math.frexp(targets.weights.max())[1])[:, None]
    terms = weights * targets.values
    step = math.ldexp(1.0, math.frexp(max(1.0, np.abs(terms).max()))[1] + len(terms).bit_length() - 53)
    terms = np.hstack([np.rint(terms / step), np.ceil(weights / step)]) * step
    stride = targets.output_count + 1
    outputs = np.column_stack([targets.outputs, np.full(len(terms), targets.output_count)])
    keys, entries = np.unique(point_of_row.astype(np.int64)[:, None] * stride + outputs, return_inverse=True)
    offsets = keys.searchsorted(np.arange(point_of_row.max() + 2) * stride)
    return PointSums(offsets, keys % stride, np.bincount(entries.ravel(), terms.ravel()), targets, terms)


def compute_losses(
    candidates: Candidates,
    voters: WeightedVoters,
    sums: PointSums,
    selector: RowSelector,
    query_indices: Array,
    losses: Array,
) -> Array:
    """Fill `losses[query_indices]` from `voters`, which are weighted by distance. Return the statuses."""
    capacity, statuses = int(compute_lengths(voters.offsets).max()) + 1, voters.statuses.copy()
    work = _LossWorkspace(
        *np.empty((2, capacity)),
        *np.empty((3, capacity), np.int64),
        *np.zeros((4, sums.rows.output_count + 1)),
    )
    exclusions = selector._replace(constraints=NO_CONSTRAINTS)  # so that one specialisation serves all
    _fill_losses(candidates, voters, sums, exclusions, query_indices, work, statuses, losses)
    return statuses


@inline
def _sort_by_min_k(candidates: Candidates, voters: WeightedVoters, query: int, work: _LossWorkspace) -> bool:
    """Fill `work.min_ks` and `work.voters`. Return False if rounding could change them.

    A row votes for k if fewer than k rows have an upper endpoint below its lower endpoint.
    """
    last, count = voters.offsets[query + 1] - 1, voters.offsets[query + 1] - voters.offsets[query]
    lowers, uppers, errors = candidates.lower_bounds, candidates.upper_bounds, candidates.rounding_errors
    max_upper, min_upper = -np.inf, np.inf
    work.row_counts[0], work.min_uppers[count] = 0, np.inf
    for position in range(count):
        near, far = (
            unsigned(voters.entries[last - position]),
            unsigned(voters.entries[last - count + 1 + position]),
        )
        max_upper, min_upper = (
            max(max_upper, uppers[near] + errors[near]),
            min(min_upper, uppers[far] - errors[far]),
        )
        work.max_uppers[position], work.min_uppers[count - 1 - position] = max_upper, min_upper
        work.row_counts[position + 1] = work.row_counts[position] + candidates.row_counts[near]

    nearer_count = int64(0)  # the length of the prefix of voters that are all certainly nearer
    for position in range(count):
        entry = unsigned(voters.entries[last - position])
        min_lower, max_lower = lowers[entry] - errors[entry], lowers[entry] + errors[entry]
        while nearer_count > 0 and not work.max_uppers[nearer_count - 1] < min_lower:
            nearer_count -= 1
        while nearer_count < position and work.max_uppers[nearer_count] < min_lower:
            nearer_count += 1
        min_k, other = work.row_counts[nearer_count] + 1, nearer_count
        while work.min_uppers[other] < max_lower:
            other_entry = unsigned(voters.entries[last - other])
            if uppers[other_entry] + errors[other_entry] < min_lower:
                min_k += candidates.row_counts[other_entry]
            elif other != position and uppers[other_entry] - errors[other_entry] < max_lower:
                return False
            other += 1
        slot = position
        while slot > 0 and work.min_ks[slot - 1] > min_k:
            work.min_ks[slot], work.voters[slot] = work.min_ks[slot - 1], work.voters[slot - 1]
            slot -= 1
        work.min_ks[slot], work.voters[slot] = min_k, last - position
    return True


@inline
def _compute_squared_error(sums: Array, expected: Array) -> float:
    error, reciprocal = 0.0, 1.0 / sums[len(sums) - 1]
    for output in range(unsigned(len(sums) - 1)):
        residual = sums[output] * reciprocal - expected[output]
        error += residual * residual
    return error


@kernel(estimate_cost=lambda _, voters, sums, *__: voters.offsets[-1] * (3 + sums.rows.output_count))
def _fill_losses(
    candidates: Candidates,
    voters: WeightedVoters,
    sums: PointSums,
    selector: RowSelector,
    query_indices: Array,
    work: Annotated[_LossWorkspace, WRITABLE],
    statuses: Out,
    losses: Out,
) -> None:
    rows, max_k, item_count = sums.rows, losses.shape[2], sums.rows.outputs.shape[1]
    for query in range(len(statuses)):
        count, out = voters.offsets[query + 1] - voters.offsets[query], losses[query_indices[query]]
        if not _sort_by_min_k(candidates, voters, query, work):
            statuses[query] = AMBIGUOUS
            continue
        if count == 0:
            for k in range(max_k):
                out[0, k] = out[1, k] = np.nan
        row = selector.excluded_rows[query]
        for output in range(rows.output_count + 1):
            work.uniform_sums[output] = work.distance_sums[output] = work.expected[output] = 0.0
        for item in range(item_count):
            work.expected[rows.outputs[row, item]] = rows.values[row, item]

        work.min_ks[count] = max_k + 1
        for position in range(count):
            voter, min_k, next_k = work.voters[position], work.min_ks[position], work.min_ks[position + 1]
            point, weight = candidates.points[unsigned(voters.entries[voter])], voters.weights[voter]
            for index in range(unsigned(sums.offsets[point]), unsigned(sums.offsets[point + 1])):
                work.run_sums[unsigned(sums.outputs[index])] += sums.sums[index]
            if selector.count_excluded(query, point):
                for item in range(item_count):
                    work.run_sums[rows.outputs[row, item]] -= sums.row_terms[row, item]
                work.run_sums[rows.output_count] -= sums.row_terms[row, item_count]
            if next_k == min_k and voters.weights[work.voters[position + 1]] == weight:
                continue  # a run is summed exactly before it is weighted, so its order changes no bit
            for output in range(unsigned(rows.output_count + 1)):
                work.uniform_sums[output] += work.run_sums[output]
                work.distance_sums[output] += weight * work.run_sums[output]
                work.run_sums[output] = 0.0
            if next_k > min_k:
                uniform_error = _compute_squared_error(work.uniform_sums, work.expected)
                distance_error = _compute_squared_error(work.distance_sums, work.expected)
                for k in range(unsigned(min_k - 1), unsigned(next_k - 1)):
                    out[0, k], out[1, k] = uniform_error, distance_error
