"""Sums the voters' weights by class, and finds the classes that could have the largest sum.

Proof: proofs_notes/09-votes.md.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from operator import call
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, inline, kernel, unsigned
from .._metrics.minkowski import convert_to_distance
from .._metrics.selector import RowSelector
from .._runtime.recording import Runner
from .candidates import AMBIGUOUS, Candidates
from .targets import ClassTargets, count_eligible_rows
from .voters import WeightedVoters

_EXACT_WEIGHT_BITS = 2400  # leaves hundreds of bits of 1/distance, even at the largest distance
_NO_TOLERANCES = np.empty(0)
WEIGHT_TOLERANCE = 2.0**-40  # sums of sample weights this close are equal, as 0.1 + 0.2 and 0.3 are


class VoteInputs(NamedTuple):
    candidates: Candidates
    voters: WeightedVoters
    targets: ClassTargets
    selector: RowSelector


class ClassScores(NamedTuple):
    """Class scores in CSR layout, with an entry for each class among a query's voters."""

    offsets: Array
    classes: Array
    scores: Array
    min_scores: Array  # the score if every voter is at the far end of its interval
    max_scores: Array
    is_leader: Array  # whether the class could have the largest score
    relative_errors: Array  # for each query: bounds the rounding error of `min_scores` and `max_scores`
    statuses: Array


class _ClassAccumulators(NamedTuple):
    """One item for each class, while a query's voters are summed."""

    last_queries: Array  # the last query that had the class
    run_weights: Array  # the weight of the current run of equally weighted voters
    run_counts: Array  # the rows in that run, which `scores` does not include yet
    scores: Array
    min_scores: Array
    max_scores: Array


def compute_class_scores(
    inputs: VoteInputs, power: int, weight_tolerances: Array = _NO_TOLERANCES, run: Runner = call
) -> ClassScores:
    """Return the class scores. `weight_tolerances`, if given, has each voter's absolute tolerance."""
    query_count, class_count = len(inputs.voters.statuses), len(inputs.targets.class_sizes)
    voter_count = int(inputs.voters.offsets[-1])
    capacity = min(query_count * class_count, voter_count * inputs.targets.max_point_classes)
    offsets, classes = np.empty(query_count + 1, np.int64), np.empty(capacity, np.int64)
    scores, min_scores, max_scores = np.empty((3, capacity))
    is_leader = np.empty(capacity, bool)
    errors, statuses = np.empty(query_count), np.empty(query_count, np.int8)
    out = ClassScores(offsets, classes, scores, min_scores, max_scores, is_leader, errors, statuses)
    sums = _ClassAccumulators(np.empty(class_count, np.int64), *np.empty((5, class_count)))
    run(statuses.__setitem__, ..., inputs.voters.statuses)
    run(sums.last_queries.fill, -1)
    run(_fill_class_scores, inputs, power, weight_tolerances, sums, out)
    return out


@inline
def bound_endpoint_error(candidates: Candidates, entry: int) -> float:
    """Return the relative error of both endpoints: 0 at distance 0, and 1 if they are out of range."""
    lower, error = candidates.lower_bounds[entry], candidates.rounding_errors[entry]
    if error == 0:
        return 0.0
    return float(error / (lower - error)) if 2 * error < lower else 1.0


@inline
def is_comparison_ambiguous(first: float, second: float, relative_error: float) -> bool:
    return relative_error != 0 and not abs(first - second) > relative_error * max(first, second)


@inline
def _accumulate_score(sums: _ClassAccumulators, label: int, weight: float, row_count: int) -> None:
    """Count rows of equal weight before multiplying, so that grouping duplicates changes no bit."""
    if weight != sums.run_weights[label]:
        sums.scores[label] += sums.run_weights[label] * sums.run_counts[label]
        sums.run_weights[label], sums.run_counts[label] = weight, 0.0
    sums.run_counts[label] += row_count


@kernel(estimate_cost=lambda inputs, *_: 3 * inputs.voters.offsets[-1])
def _fill_class_scores(
    inputs: VoteInputs,
    power: int,
    weight_tolerances: Array,
    sums: Annotated[_ClassAccumulators, WRITABLE],
    out: Annotated[ClassScores, WRITABLE],
) -> None:
    candidates, voters, targets, selector = inputs
    out.offsets[0] = 0
    for query in range(len(out.statuses)):
        first, last, start = voters.offsets[query], voters.offsets[query + 1], out.offsets[query]
        # If a voter is at distance 0, the distances give weights of exactly 1 or 0.
        has_distance_weights = voters.by_distance and last > first
        is_inexact = has_distance_weights and candidates.distances[voters.entries[last - 1]] > 0
        stop, max_error = start, 0.0
        for voter in range(unsigned(first), unsigned(last)):
            entry = unsigned(voters.entries[voter])
            min_weight = max_weight = weight = voters.weights[voter]
            if is_inexact:
                lower, upper = candidates.lower_bounds[entry], candidates.upper_bounds[entry]
                min_weight *= convert_to_distance(power, (lower + upper) / 2 / upper)
                max_weight *= convert_to_distance(power, (lower + upper) / 2 / lower)
                max_error = max(max_error, bound_endpoint_error(candidates, entry))
            elif len(weight_tolerances):
                min_weight, max_weight = weight - weight_tolerances[voter], weight + weight_tolerances[voter]
            point = candidates.points[entry]
            for target in range(unsigned(targets.offsets[point]), unsigned(targets.offsets[point + 1])):
                label = unsigned(targets.classes[target])
                row_count = count_eligible_rows(targets, target, point, selector, query)
                if row_count == 0:
                    continue
                if sums.last_queries[label] != query:
                    sums.last_queries[label] = query
                    sums.run_weights[label], sums.run_counts[label] = weight, 0.0
                    sums.scores[label] = sums.min_scores[label] = sums.max_scores[label] = 0.0
                    out.classes[stop], stop = label, stop + 1
                _accumulate_score(sums, label, weight, row_count)
                sums.min_scores[label] += min_weight * row_count
                sums.max_scores[label] += max_weight * row_count

        # `max_error` is at least 34 roundings, so this also covers the roundings of the sums.
        out.relative_errors[query] = error = max_error * (2 + (last - first) / 16)
        largest_min_score = 0.0
        for index in range(unsigned(start), unsigned(stop)):
            label = unsigned(out.classes[index])
            out.scores[index] = score = sums.scores[label] + sums.run_weights[label] * sums.run_counts[label]
            out.min_scores[index], out.max_scores[index] = sums.min_scores[label], sums.max_scores[label]
            if len(targets.point_weights) and not is_inexact:
                out.min_scores[index] = score * (1 - WEIGHT_TOLERANCE)
                out.max_scores[index] = score * (1 + WEIGHT_TOLERANCE)
            largest_min_score = max(largest_min_score, out.min_scores[index])
        for index in range(unsigned(start), unsigned(stop)):
            out.is_leader[index] = out.max_scores[index] >= largest_min_score
            if is_comparison_ambiguous(out.max_scores[index], largest_min_score, error):
                out.statuses[query] = AMBIGUOUS
        out.offsets[query + 1] = stop


def refine_class_scores(
    scores: ClassScores, votes: Iterable[tuple[int, Fraction, Fraction, Fraction]], power: int
) -> ClassScores:
    """Return the `scores` of one query with bounds and leaders from exact endpoints, as fractions.

    Each of `votes` is a class, its rows' total weight, and their two endpoints. No voter is at distance 0.
    """
    min_sums, max_sums = defaultdict[int, Fraction](Fraction), defaultdict[int, Fraction](Fraction)

    def compute_weight(endpoint: Fraction) -> Fraction:
        return Fraction(math.isqrt(4**_EXACT_WEIGHT_BITS // endpoint)) if power == 2 else 1 / endpoint

    for label, row_weight, lower, upper in votes:
        min_sums[label] += row_weight * compute_weight(upper)
        max_sums[label] += row_weight * compute_weight(lower)
    classes = scores.classes[: scores.offsets[1]].tolist()
    min_scores, max_scores = (np.array([sums[label] for label in classes]) for sums in (min_sums, max_sums))
    is_leader = max_scores >= min_scores.max()
    return scores._replace(min_scores=min_scores, max_scores=max_scores, is_leader=is_leader)
