"""Samples and orders the training rows by a hash of their ranks, which no unit or row order changes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._jit import Array
from .._tuning_queries import MeasuredRows, TargetVectors
from .targets import compute_deviations, compute_z_scores

MAX_SAMPLE_SIZE = 4096
# This many rows of one stratum are drawn together, so that they are eligible for each other.
_STRATUM_BLOCK_SIZE = 64
_MIN_RANK_GAP = 2.0**-30 * math.sqrt(2)  # in σ. Closer values share a rank, since a conversion can merge them


class RowSample(NamedTuple):
    """Training rows in a pseudo-random order."""

    rows: Array
    weights: Array  # each row's weight divided by its probability of being drawn, scaled to a mean of 1
    clusters: Array  # the row's group under a "different" constraint, or else its position in the sample

    def select(self, mask: Array) -> RowSample:
        return RowSample(self.rows[mask], _normalise_weights(self.weights[mask]), self.clusters[mask])


def draw_sample(measured: MeasuredRows, targets: TargetVectors) -> RowSample:
    """Return the rows with a weight above 0, or a priority sample of them (Duffield, Lund and Thorup).

    Rows of a large weight or an unusual target are drawn more often, so that a rare class is represented.
    """
    weights = (targets.weights / targets.weights.max()).astype(np.float32).astype(np.float64)
    hashes = _hash_keys(_iter_keys(measured, targets, weights), len(weights))
    # Rows with equal keys are numbered, so that they are drawn independently.
    occurrences = _number_occurrences(hashes, measured.values, targets.values, targets.weights[:, None])
    hashes = _mix_bits(hashes + occurrences)
    rows = np.flatnonzero(weights)
    rows = rows[hashes[rows].argsort()]
    weights = weights[rows]
    if len(rows) > MAX_SAMPLE_SIZE:
        sizes = weights * (len(rows) / math.fsum(weights)) + compute_deviations(targets)[rows]
        draws, strata = hashes[rows], measured.constraints.select_cells("equal")[rows]
        if strata.size:
            draws = _hash_keys(map(_rank_values, strata.T), len(rows))
            draws += _number_occurrences(draws) // _STRATUM_BLOCK_SIZE
        priorities = (_mix_bits(draws) >> 11) / sizes
        threshold = np.partition(priorities, MAX_SAMPLE_SIZE)[MAX_SAMPLE_SIZE]
        probabilities, is_drawn = np.minimum(1, sizes * threshold * 2.0**-53), priorities < threshold
        rows, weights = rows[is_drawn], (weights / probabilities)[is_drawn]
    groups = measured.constraints.select_cells("different")[rows]
    clusters = np.unique(groups[:, 0], return_inverse=True)[1] if groups.size else np.arange(len(rows))
    return RowSample(rows, _normalise_weights(weights), clusters)


def _normalise_weights(weights: Array) -> Array:
    return weights * (len(weights) / (math.fsum(weights) or 1))


def _iter_keys(measured: MeasuredRows, targets: TargetVectors, weights: Array) -> Iterator[Array]:
    """Yield integer columns that together identify a row, up to differences that rounding can cause."""
    for index, column in enumerate(measured.values.T):
        is_numeric = index < measured.numeric_count
        yield _rank_values(compute_z_scores(column[:, None])[:, 0] if is_numeric else column, _MIN_RANK_GAP)
    yield from map(_rank_values, measured.constraints.cells.T)
    yield targets.outputs[:, 0]
    yield from (_rank_values(column, _MIN_RANK_GAP) for column in targets.values.T)
    yield _rank_values(weights)


def _rank_values(values: Array, min_gap: float = 0) -> Array:
    """Return the number of smaller values, or −1 for NaN. Neighbours within `min_gap` share a rank."""
    order, ranks = values.argsort(), np.empty(len(values), np.int64)
    ranks[order] = _find_run_starts(np.diff(values[order]) > min_gap)
    ranks[np.isnan(values)] = -1
    return ranks


def _find_run_starts(is_boundary: Array) -> Array:
    """Return the start of each item's run. `is_boundary[i]` says whether item i + 1 starts a run."""
    return np.maximum.accumulate(np.append(0, is_boundary * np.arange(1, len(is_boundary) + 1)))


def _hash_keys(keys: Iterator[Array], row_count: int) -> Array:
    hashes = np.zeros(row_count, np.uint64)
    for key in keys:
        hashes = _mix_bits(hashes + key.astype(np.uint64))
    return hashes


def _number_occurrences(hashes: Array, *tables: Array) -> Array:
    """Number the rows that share a hash from 0, in the order of their cells in `tables` and then of index."""
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    rows, occurrences = np.flatnonzero(counts[inverse] > 1), np.zeros(len(hashes), np.uint64)
    rows = rows[np.lexsort([*(column for table in tables for column in table[rows].T), hashes[rows]])]
    occurrences[rows] = np.arange(len(rows)) - _find_run_starts(np.diff(hashes[rows]) != 0)
    return occurrences


def _mix_bits(words: Array) -> Array:
    """Return the output of SplitMix64 for each of the uint64 states `words`."""
    words = words + 0x9E3779B97F4A7C15
    words = (words ^ words >> 30) * 0xBF58476D1CE4E5B9
    words = (words ^ words >> 27) * 0x94D049BB133111EB
    mixed: Array = words ^ words >> 31
    return mixed
