"""The candidate rows of a batch of queries, and the status of each query's result."""

from typing import NamedTuple

from .._jit import Array

# AMBIGUOUS: rounding could change the result. RESOLVED: it cannot. STABLE: nor can a unit conversion.
AMBIGUOUS, RESOLVED, STABLE = range(3)


class Candidates(NamedTuple):
    """Candidate rows in CSR layout, with a segment for each query, in any order within it."""

    offsets: Array
    row_indices: Array
    row_counts: Array  # the number of duplicate rows that the entry represents
    points: Array  # the unique point of the row, which indexes the coordinates and the targets
    distances: Array
    lower_bounds: Array  # the surrogate distance minus the tie tolerance
    upper_bounds: Array  # the surrogate distance plus the tie tolerance
    rounding_errors: Array  # bounds the error of both endpoints
    stability_margins: Array  # bounds that error plus the effect of any unit conversion


def select_entries(candidates: Candidates, offsets: Array, entries: Array) -> Candidates:
    return Candidates(offsets, *(field[entries] for field in candidates[1:]))
