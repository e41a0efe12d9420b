"""Voter weights from a user's function of the distances, as inputs for the ordinary vote.

Tied voters share their weights, and a weight is known only to within what the function makes of the tie
tolerance, so neither row order nor rounding decides a tie. Nothing is proved about the function itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._jit import Array
from .._metrics.selector import make_unrestricted_selector
from .._runtime.memory import check_memory
from .candidates import RESOLVED, Candidates
from .class_scores import WEIGHT_TOLERANCE, VoteInputs, compute_class_scores
from .class_selection import scatter_probabilities, select_classes
from .csr import compute_entry_queries, compute_lengths
from .means import compute_voter_means
from .targets import count_point_classes, sum_point_values
from .voters import WeightedVoters

type WeightFunction = Callable[[Array], Any]


class FunctionWeights(NamedTuple):
    """The inputs of a vote in which every entry is its own point."""

    candidates: Candidates
    voters: WeightedVoters
    weight_tolerances: Array


def apply_weight_function(
    function: WeightFunction,
    offsets: Array,
    row_indices: Array,
    distances: Array,
    tie_tolerances: Array,
    row_weights: Array | None,
) -> FunctionWeights:
    """Weight the voter lists in CSR layout. `tie_tolerances` is relative to `distances`.

    `function` gets a 2-D array with a row of ascending distances for each query. It is called for each
    distinct number of voters: on the distances, and on both ends of their intervals.
    """
    queries, lengths = compute_entry_queries(offsets), compute_lengths(offsets)
    order = np.lexsort((tie_tolerances, distances, queries))
    row_indices, distances, tie_tolerances = row_indices[order], distances[order], tie_tolerances[order]
    lowers, uppers = distances * (1 - tie_tolerances), distances * (1 + tie_tolerances)
    weights, tolerances = np.empty((2, len(distances)))
    for length in np.unique(lengths):
        entries = offsets[:-1][lengths == length, None] + np.arange(length)
        outputs = (_call_weight_function(function, values[entries]) for values in (distances, lowers, uppers))
        weights[entries], tolerances[entries] = _compute_relative_weights(*outputs)

    starts_tie = (np.diff(queries, prepend=-1) != 0) | (lowers > np.roll(uppers, 1))
    ties = starts_tie.cumsum() - 1
    weights = (np.bincount(ties, weights) / np.bincount(ties))[ties]
    tolerances = (np.bincount(ties, tolerances) / np.bincount(ties))[ties]

    if row_weights is not None:
        factors = row_weights[row_indices] * (weights > 0)
        factors = np.ldexp(factors, -np.frexp(np.maximum.reduceat(factors, offsets[:-1]))[1][queries])
        weights, tolerances = weights * factors, tolerances * factors

    zeros, ones = np.zeros(len(distances)), np.ones(len(distances), np.int64)
    points = np.arange(len(distances), dtype=np.int32)
    candidates = Candidates(offsets, row_indices, ones, points, distances, lowers, uppers, zeros, zeros)
    entries = np.lexsort((weights, queries))
    statuses = np.full(len(lengths), RESOLVED, np.int8)
    voters = WeightedVoters(offsets, entries, weights[entries], statuses, False)
    return FunctionWeights(candidates, voters, (tolerances + WEIGHT_TOLERANCE * weights)[entries])


def compute_function_means(weights: FunctionWeights, row_values: Array) -> Array:
    """Return each query's weighted mean of `row_values`, which has one or more for each training row."""
    candidates, voters, _ = weights
    targets = sum_point_values(row_values, candidates.row_indices, _make_point_offsets(candidates))
    means = compute_voter_means(candidates, voters, targets, make_unrestricted_selector(len(voters.statuses)))
    return means.reshape(len(means), *row_values.shape[1:])


def compute_function_probabilities(
    weights: FunctionWeights, row_classes: Array, is_leave_one_out: bool
) -> Array:
    """Return each class's fraction of the votes. With `is_leave_one_out`, query i is training row i."""
    candidates, voters, weight_tolerances = weights
    class_sizes, queries = np.bincount(row_classes), np.arange(len(voters.statuses))
    check_memory(len(queries) * len(class_sizes) * 8, "The probabilities", "Pass the queries in batches.")
    selector = make_unrestricted_selector(len(queries))
    if is_leave_one_out:  # the row is no voter, but must not count towards its class's size either
        selector = selector._replace(excluded_rows=queries)
    point_offsets = _make_point_offsets(candidates)
    targets = count_point_classes(row_classes, candidates.row_indices, point_offsets, class_sizes)
    inputs = VoteInputs(candidates, voters, targets, selector)
    probabilities = np.zeros((len(queries), len(class_sizes)))
    scores = compute_class_scores(inputs, 1, weight_tolerances)
    scatter_probabilities(scores, select_classes(inputs, scores), queries, probabilities)
    return probabilities


def _make_point_offsets(candidates: Candidates) -> Array:
    return np.arange(len(candidates.points) + 1, dtype=np.int32)


def _call_weight_function(function: WeightFunction, distances: Array) -> Array:
    weights = np.asarray(function(distances), np.float64)
    if weights.shape != distances.shape:
        raise ValueError(
            f"weights returned the shape {weights.shape} for distances of shape {distances.shape}. Return "
            "one weight for each distance. Ties can bring more voters than n_neighbors."
        )
    return weights


def _compute_relative_weights(weights: Array, at_lowers: Array, at_uppers: Array) -> tuple[Array, Array]:
    """Return `weights` and their tolerances, divided by each query's largest weight.

    Infinite weights, as 1/0 gives at distance 0, take all the weight.
    """
    if not (weights >= 0).all():
        raise ValueError(f"weights must return numbers >= 0, got {weights[~(weights >= 0)][0]}.")
    with np.errstate(invalid="ignore"):
        tolerances = np.nan_to_num(np.fmax(abs(at_lowers - weights), abs(at_uppers - weights)), posinf=0.0)
    is_infinite = np.isinf(weights)
    has_infinite = is_infinite.any(axis=1, keepdims=True)
    weights = np.where(has_infinite, is_infinite, weights)
    tolerances = np.where(has_infinite, 0.0, tolerances)
    max_weights = weights.max(axis=1, keepdims=True)
    if not max_weights.all():
        raise ValueError("weights returned 0 for every voter of a query. Give at least one of them more.")
    return weights / max_weights, tolerances / max_weights
