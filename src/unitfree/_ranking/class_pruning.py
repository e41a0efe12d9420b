"""Omits classes that cannot be predicted, so that a point with thousands of classes costs a vote only a few.

Proof: proofs_notes/09-votes.md, 8.
"""

from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, inline, int64, kernel
from . import csr
from .class_scores import VoteInputs
from .targets import ClassTargets

MAX_UNPRUNED_CLASSES = 32  # of one point. With no more, pruning costs more than it saves


class _PrunedClasses(NamedTuple):
    offsets: Array  # for each voter
    entries: Array  # of the original targets


class _PruningWorkspace(NamedTuple):
    top_entries: Array  # [point, 2]: its two best entries, which are equal until they have been found
    last_queries: Array  # for each class, the last query whose largest voter has kept it


def count_point_entries(targets: ClassTargets, points: Array) -> Array:
    """Return the number of classes of each of `points`."""
    return np.asarray(targets.offsets[points + 1] - targets.offsets[points], np.int64)


def bound_pruned_entries(targets: ClassTargets, offsets: Array, points: Array) -> Array:
    """Return a bound on the classes that each segment of `points` keeps, counted once for each point."""
    counts, max_counts = count_point_entries(targets, points), np.zeros(len(offsets) - 1, np.int64)
    np.maximum.at(max_counts, csr.compute_entry_queries(offsets), counts)
    return np.asarray(2 * (csr.sum_segments(offsets, counts) - max_counts) + 2)


def prune_classes(inputs: VoteInputs) -> VoteInputs:
    """Return inputs with the same predicted classes, in which every voter is its own point.

    Each query's voter with the most classes keeps its best two, and those that another voter has.
    """
    candidates, voters, targets, selector = inputs
    entries = voters.entries[: voters.offsets[-1]]
    points, queries = candidates.points[entries], csr.compute_entry_queries(voters.offsets)
    capacity = int(bound_pruned_entries(targets, voters.offsets, points).sum())
    pruned = _PrunedClasses(np.empty(len(entries) + 1, np.int32), np.empty(capacity, np.int64))
    workspace = _PruningWorkspace(
        np.zeros((len(targets.offsets), 2), np.int32), np.full(len(targets.class_sizes), -1)
    )
    _fill_pruned_classes(voters.offsets, points.astype(np.int64), targets, workspace, pruned)
    kept = pruned.entries[: pruned.offsets[-1]]
    targets = targets._replace(
        offsets=pruned.offsets,
        classes=targets.classes[kept],
        row_counts=targets.row_counts[kept],
        max_point_classes=int(csr.compute_lengths(pruned.offsets).max(initial=0)),
    )
    new_points, excluded_points = np.zeros_like(candidates.points), np.full_like(selector.excluded_points, -1)
    new_points[entries] = np.arange(len(entries))
    excluding = np.flatnonzero(selector.excluded_points[queries] == points)
    excluded_points[queries[excluding]] = excluding
    return VoteInputs(
        candidates._replace(points=new_points),
        voters,
        targets,
        selector._replace(excluded_points=excluded_points),
    )


@inline
def _is_better_entry(targets: ClassTargets, entry: int, other: int) -> bool:
    """Return whether `entry` has more rows than `other` or, with as many, a larger class."""
    if targets.row_counts[entry] != targets.row_counts[other]:
        return bool(targets.row_counts[entry] > targets.row_counts[other])
    return bool(targets.class_sizes[targets.classes[entry]] > targets.class_sizes[targets.classes[other]])


@inline
def _find_top_entries(targets: ClassTargets, start: int, stop: int) -> tuple[int, int]:
    """Return the two best of the entries from `start` to `stop`. Of equal ones, the earlier is better."""
    best = second = start
    for entry in range(start + 1, stop):
        if _is_better_entry(targets, entry, best):
            best, second = entry, best
        elif second == best or _is_better_entry(targets, entry, second):
            second = entry
    return best, second


@inline
def _find_class_entry(targets: ClassTargets, start: int, stop: int, label: int) -> int:
    """Return the entry from `start` to `stop` with the last class up to `label`, or else the first entry."""
    count = stop - start
    while count > 1:
        half = count >> 1
        start, count = start + half * int64(targets.classes[start + half] <= label), count - half
    return start


@inline
def _keep_entry(
    targets: ClassTargets, entry: int, query: int, work: _PruningWorkspace, out: _PrunedClasses, end: int
) -> int:
    """Write `entry` at `end` in `out`, unless `query` has kept it already. Return the new end."""
    label = targets.classes[entry]
    if work.last_queries[label] == query:
        return end
    work.last_queries[label], out.entries[end] = query, entry
    return end + 1


@kernel(estimate_cost=lambda offsets, points, targets, _, out: len(out.entries) + targets.max_point_classes)
def _fill_pruned_classes(
    offsets: Array,
    points: Array,
    targets: ClassTargets,
    work: Annotated[_PruningWorkspace, WRITABLE],
    out: Annotated[_PrunedClasses, WRITABLE],
) -> None:
    end = out.offsets[0] = int64(0)
    for query in range(len(offsets) - 1):
        largest, max_count = offsets[query], int64(0)
        for voter in range(offsets[query], offsets[query + 1]):
            count = int64(targets.offsets[points[voter] + 1] - targets.offsets[points[voter]])
            if count > max_count:
                largest, max_count = voter, count
        for voter in range(offsets[query], offsets[query + 1]):
            point = points[voter]
            start, stop = int64(targets.offsets[point]), int64(targets.offsets[point + 1])
            if voter != largest or max_count <= 2:
                for entry in range(start, stop):
                    out.entries[end], end = entry, end + 1
            else:
                if work.top_entries[point, 0] == work.top_entries[point, 1]:
                    work.top_entries[point, 0], work.top_entries[point, 1] = _find_top_entries(
                        targets, start, stop
                    )
                for rank in range(2):
                    end = _keep_entry(targets, int64(work.top_entries[point, rank]), query, work, out, end)
                for other in range(offsets[query], offsets[query + 1]):
                    if other != largest:
                        for entry in range(
                            targets.offsets[points[other]], targets.offsets[points[other] + 1]
                        ):
                            shared = _find_class_entry(targets, start, stop, targets.classes[entry])
                            if targets.classes[shared] == targets.classes[entry]:
                                end = _keep_entry(targets, shared, query, work, out, end)
            out.offsets[voter + 1] = end
