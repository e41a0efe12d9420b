"""Training targets, aggregated by unique point so that duplicate rows cost a vote no more than one row.

A shard sends `select_points` of its targets with its candidates, and the merge calls `concatenate`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._exact.group_sums import GroupSums, compute_group_sums
from .._jit import Array, inline, int64
from .._metrics.selector import RowSelector
from .csr import compute_lengths, concatenate_offsets, select_segments

NO_WEIGHTS = np.empty(0)  # every row has weight 1


class ClassTargets(NamedTuple):
    """The class counts of each unique point, in CSR layout with an entry for each class among its rows."""

    offsets: Array  # int32, as are `classes` and `row_counts`
    classes: Array  # classes are numbered in sorted order, and ascend within a point
    row_counts: Array
    class_sizes: Array  # the number of training rows in each class
    max_point_classes: int  # the longest segment
    row_classes: Array  # the class of each row that a `RowSelector` can exclude
    point_weights: Array = NO_WEIGHTS  # the weight of each of a point's rows

    def select_points(self, points: Array, row_indices: Array) -> ClassTargets:
        offsets, entries = select_segments(self.offsets, points)
        return self._replace(
            offsets=offsets,
            classes=self.classes[entries],
            row_counts=self.row_counts[entries],
            row_classes=self.row_classes[row_indices],
            point_weights=_select_weights(self.point_weights, points),
        )

    @staticmethod
    def concatenate(parts: Sequence[ClassTargets]) -> ClassTargets:
        return ClassTargets(
            concatenate_offsets([part.offsets for part in parts]).astype(np.int32),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.row_counts for part in parts]),
            parts[0].class_sizes,
            max(part.max_point_classes for part in parts),
            np.concatenate([part.row_classes for part in parts]),
            np.concatenate([part.point_weights for part in parts]),
        )


class RegressionTargets(NamedTuple):
    """The exact sum of each output over the rows of each unique point."""

    sums: GroupSums
    row_values: Array  # [row, output], for the rows that a `RowSelector` can exclude
    point_weights: Array = NO_WEIGHTS

    def select_points(self, points: Array, row_indices: Array) -> RegressionTargets:
        output_count = self.row_values.shape[1]
        sum_indices = (points[:, None].astype(np.int64) * output_count + np.arange(output_count)).ravel()
        starts, terms = select_segments(self.sums.starts, sum_indices)
        sums = GroupSums(starts, self.sums.mantissas[terms], self.sums.bit_offsets[terms])
        point_weights = _select_weights(self.point_weights, points)
        return RegressionTargets(sums, self.row_values[row_indices], point_weights)

    @staticmethod
    def concatenate(parts: Sequence[RegressionTargets]) -> RegressionTargets:
        sums = GroupSums(
            concatenate_offsets([part.sums.starts for part in parts]),
            np.concatenate([part.sums.mantissas for part in parts]),
            np.concatenate([part.sums.bit_offsets for part in parts]),
        )
        row_values = np.concatenate([part.row_values for part in parts])
        return RegressionTargets(sums, row_values, np.concatenate([part.point_weights for part in parts]))


type TrainingTargets = ClassTargets | RegressionTargets


def _select_weights(point_weights: Array, points: Array) -> Array:
    return point_weights[points] if len(point_weights) else point_weights


def count_point_classes(
    row_classes: Array, members: Array, starts: Array, class_sizes: Array
) -> ClassTargets:
    """Aggregate `row_classes` by point. Point p has the rows `members[starts[p]:starts[p + 1]]`."""
    classes = row_classes.take(members)
    if compute_lengths(starts).max(initial=0) <= 1:  # no duplicates
        ones = np.ones(len(classes), np.int32)
        return ClassTargets(starts, classes.astype(np.int32), ones, class_sizes, 1, row_classes)
    first_keys = np.arange(len(starts)) * len(class_sizes)
    row_keys = first_keys[:-1].repeat(compute_lengths(starts)) + classes
    keys, row_counts = np.unique(row_keys, return_counts=True)
    offsets = keys.searchsorted(first_keys).astype(np.int32)
    classes = (keys % len(class_sizes)).astype(np.int32)
    max_classes = int(compute_lengths(offsets).max())
    return ClassTargets(offsets, classes, row_counts.astype(np.int32), class_sizes, max_classes, row_classes)


def sum_point_values(row_values: Array, members: Array, starts: Array) -> RegressionTargets:
    """Aggregate `row_values`, which has one or more outputs for each row, as `count_point_classes` does."""
    row_values = row_values.reshape(len(row_values), -1)
    return RegressionTargets(compute_group_sums(row_values.take(members, axis=0), starts), row_values)


@inline
def get_excluded_class(targets: ClassTargets, selector: RowSelector, query: int) -> int:
    """Return the class of the row that `query` excludes, or −1."""
    row_index = selector.excluded_rows[query]
    return int64(targets.row_classes[row_index]) if row_index >= 0 else int64(-1)


@inline
def count_eligible_rows(
    targets: ClassTargets, entry: int, point: int, selector: RowSelector, query: int
) -> int:
    """Return how many of the rows behind `entry`, a class count of `point`, vote for `query`."""
    row_count = int64(targets.row_counts[entry])
    if selector.count_excluded(query, point):
        return row_count - int64(targets.classes[entry] == get_excluded_class(targets, selector, query))
    return row_count
