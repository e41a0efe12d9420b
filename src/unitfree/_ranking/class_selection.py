"""Selects one of the leading classes: by nearer voters, then by class size, then by sorted order.

Proof: proofs_notes/09-votes.md.
"""

from operator import call
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, inline, int64, kernel, mark_jit_function, unsigned
from .._jit.sorting import sort_by_key
from .._runtime.recording import Runner
from .candidates import AMBIGUOUS
from .class_scores import ClassScores, VoteInputs, bound_endpoint_error
from .csr import compute_entry_queries, compute_lengths
from .targets import count_eligible_rows, get_excluded_class

_MAX_RANK = 2**62  # beyond every row


class ClassPrediction(NamedTuple):
    classes: Array  # for each query; −1 if it has no voters
    statuses: Array
    probabilities: Array  # for each entry of the class scores. A query's first maximum is its predicted class


class _SortedEndpoints(NamedTuple):
    """The lower or the upper endpoints of the leaders' voters, class by class and ascending within each."""

    values: Array
    cumulative_counts: Array  # the rows of the class with this value or a smaller one
    cursors: Array  # for each class


class TieBreakWorkspace(NamedTuple):
    leaders: Array  # the classes that are still tied
    is_marked: Array  # for each class; all false between uses
    starts: Array  # for each class, its range in the endpoint arrays
    stops: Array
    lowers: _SortedEndpoints
    uppers: _SortedEndpoints


def select_classes(inputs: VoteInputs, scores: ClassScores, run: Runner = call) -> ClassPrediction:
    class_count = len(inputs.targets.class_sizes)
    max_voters = compute_lengths(inputs.voters.offsets).max(initial=0)
    capacity = min(int(max_voters) * inputs.targets.max_point_classes, len(inputs.targets.classes))
    leaders, starts, stops, lower_cursors, upper_cursors = np.empty((5, class_count), np.int64)
    lowers = _SortedEndpoints(np.empty(capacity), np.empty(capacity, np.int64), lower_cursors)
    uppers = _SortedEndpoints(np.empty(capacity), np.empty(capacity, np.int64), upper_cursors)
    work = TieBreakWorkspace(leaders, np.zeros(class_count, bool), starts, stops, lowers, uppers)
    statuses = np.empty_like(scores.statuses)
    out = ClassPrediction(np.full(len(statuses), -1), statuses, np.empty(len(scores.scores)))
    run(statuses.__setitem__, ..., scores.statuses)
    run(_fill_predictions, inputs, scores.offsets, scores.classes, scores.scores, scores.is_leader, work, out)
    return out


def scatter_probabilities(scores: ClassScores, prediction: ClassPrediction, rows: Array, out: Array) -> None:
    """Write the probabilities of each unambiguous query i into `out[rows[i]]`, which holds zeros."""
    queries = compute_entry_queries(scores.offsets)
    entries = (prediction.statuses != AMBIGUOUS)[queries].nonzero()[0]
    out[rows[queries[entries]], scores.classes[entries]] = prediction.probabilities[entries]


@mark_jit_function
def _gather_endpoints(inputs: VoteInputs, query: int, work: TieBreakWorkspace) -> float:
    """Append each marked class's endpoints at `work.stops`. Return their largest relative error."""
    candidates, voters, targets, selector = inputs
    max_error = 0.0
    for voter in range(voters.offsets[query], voters.offsets[query + 1]):
        entry = voters.entries[voter]
        point = candidates.points[entry]
        for target in range(targets.offsets[point], targets.offsets[point + 1]):
            label = targets.classes[target]
            row_count = count_eligible_rows(targets, target, point, selector, query)
            if row_count and work.is_marked[label]:
                index, work.stops[label] = work.stops[label], work.stops[label] + 1
                work.lowers.values[index] = candidates.lower_bounds[entry]
                work.uppers.values[index] = candidates.upper_bounds[entry]
                work.lowers.cumulative_counts[index] = work.uppers.cumulative_counts[index] = row_count
                max_error = max(max_error, bound_endpoint_error(candidates, entry))
    return max_error


@inline
def _sort_endpoints(inputs: VoteInputs, query: int, work: TieBreakWorkspace, leaders: Array) -> float:
    """Gather and sort the endpoints of each of `leaders`. Return their largest relative error."""
    for label in leaders:
        work.is_marked[label], work.stops[label] = True, 0
    _gather_endpoints(inputs, query, work)  # only to count them
    offset = 0
    for label in leaders:
        length = work.stops[label]
        work.starts[label] = work.stops[label] = offset
        offset += length
    max_error = _gather_endpoints(inputs, query, work)
    for label in leaders:
        work.is_marked[label], start, stop = False, work.starts[label], work.stops[label]
        for endpoints in (work.lowers, work.uppers):
            sort_by_key(endpoints.values[start:], endpoints.cumulative_counts[start:], stop - start)
            for index in range(start + 1, stop):
                endpoints.cumulative_counts[index] += endpoints.cumulative_counts[index - 1]
            endpoints.cursors[label] = start
    return max_error


@inline
def _find_endpoint(endpoints: _SortedEndpoints, label: int, stop: int, rank: int) -> tuple[float, int]:
    """Return the endpoint of the class's row at `rank` (∞ if none), and the next rank where it changes."""
    while endpoints.cursors[label] < stop and endpoints.cumulative_counts[endpoints.cursors[label]] <= rank:
        endpoints.cursors[label] += 1
    index = endpoints.cursors[label]
    if index < stop:
        return endpoints.values[index], endpoints.cumulative_counts[index]
    return np.inf, _MAX_RANK


@inline
def _filter_by_nearest_voters(
    inputs: VoteInputs, query: int, work: TieBreakWorkspace, leader_count: int
) -> int:
    """Keep the leaders whose first voter could be the nearest, then whose second could, and so on.

    Return how many remain at the front of `work.leaders`, or 0 if the result is ambiguous.
    """
    leaders, rank = work.leaders, 0
    error = _sort_endpoints(inputs, query, work, leaders[:leader_count])
    if error >= 1:
        return 0
    while leader_count > 1:
        min_upper, second_upper, nearest_label, next_rank, kept_count = np.inf, np.inf, -1, _MAX_RANK, 0
        for label in leaders[:leader_count]:
            upper, change_rank = _find_endpoint(work.uppers, label, work.stops[label], rank)
            second_upper = min(second_upper, max(min_upper, upper))
            nearest_label = label if upper < min_upper else nearest_label
            min_upper, next_rank = min(min_upper, upper), min(next_rank, change_rank)
        if min_upper == np.inf:  # no leader has another voter
            break
        for label in leaders[:leader_count]:
            lower, change_rank = _find_endpoint(work.lowers, label, work.stops[label], rank)
            if lower * (1 - error) <= min_upper * (1 + error):
                other_upper = second_upper if label == nearest_label else min_upper  # no class blocks itself
                if lower * (1 + error) > other_upper * (1 - error):
                    return 0
                leaders[kept_count], kept_count = label, kept_count + 1
                next_rank = min(next_rank, change_rank)
        leader_count, rank = kept_count, next_rank
    return leader_count


@inline
def _filter_by_class_size(inputs: VoteInputs, query: int, leaders: Out, leader_count: int) -> int:
    """Keep the `leaders` with the most training rows, not counting an excluded row. Return their count."""
    excluded_class = get_excluded_class(inputs.targets, inputs.selector, query)
    max_size, kept_count = -1, 0
    for label in leaders[:leader_count]:
        size = inputs.targets.class_sizes[label] - (1 if label == excluded_class else 0)
        if size > max_size:
            max_size, kept_count = size, 0
        if size == max_size:
            leaders[kept_count], kept_count = label, kept_count + 1
    return kept_count


@inline
def _normalise_scores(scores: Array, is_leader: Array, buffer: _SortedEndpoints, probabilities: Out) -> None:
    """Give the leaders equal probabilities. Sum in ascending order, so that class names change no bit."""
    max_score = total = 0.0
    for score in scores:
        max_score = max(max_score, score)
    for index in range(len(scores)):
        probabilities[index] = buffer.values[index] = max_score if is_leader[index] else scores[index]
    sort_by_key(buffer.values, buffer.cumulative_counts, len(scores))
    for score in buffer.values[: len(scores)]:
        total += score
    for index in range(len(scores)):
        probabilities[index] /= total


@kernel(estimate_cost=lambda inputs, *_: 3 * inputs.voters.offsets[-1])
def _fill_predictions(
    inputs: VoteInputs,
    offsets: Array,
    classes: Array,
    scores: Array,
    is_leader: Array,
    work: Annotated[TieBreakWorkspace, WRITABLE],
    out: Annotated[ClassPrediction, WRITABLE],
) -> None:
    for query in range(len(out.classes)):
        start, stop, tied_count = offsets[query], offsets[query + 1], int64(0)
        if out.statuses[query] == AMBIGUOUS or start == stop:
            continue
        for index in range(unsigned(start), unsigned(stop)):
            if is_leader[index]:
                work.leaders[tied_count], tied_count = classes[index], tied_count + 1
        leader_count = tied_count
        if tied_count > 1:
            leader_count = _filter_by_nearest_voters(inputs, query, work, tied_count)
            leader_count = _filter_by_class_size(inputs, query, work.leaders, leader_count)
        if leader_count == 0:
            out.statuses[query] = AMBIGUOUS
            continue
        out.classes[query] = work.leaders[0]
        for label in work.leaders[:leader_count]:
            out.classes[query] = min(out.classes[query], label)
            work.is_marked[label] = leader_count < tied_count
        probabilities = out.probabilities[start:stop]
        _normalise_scores(scores[start:stop], is_leader[start:stop], work.lowers, probabilities)
        for index in range(unsigned(start), unsigned(stop)):
            if work.is_marked[classes[index]]:  # one ulp more makes the predicted class the first maximum
                out.probabilities[index] = np.nextafter(out.probabilities[index], 1.0)
                work.is_marked[classes[index]] = False
