"""A model's outputs, and their comparison within a tolerance."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

NOISE_LABEL = -1  # scikit-learn's label for a row that belongs to no cluster


class Outputs(NamedTuple):
    """A row of `answers` and a row of `scores` for each query. Without scores, `scores` has no column."""

    answers: NDArray[Any]
    scores: NDArray[Any]

    def select_rows(self, rows: NDArray[np.intp] | slice) -> Outputs:
        return Outputs(self.answers[rows], self.scores[rows])


def make_outputs(query_count: int, answers: Any, scores: Any = None) -> Outputs:
    """Convert what a model returned for `query_count` queries to 2-D arrays."""
    array = np.array(answers.toarray() if hasattr(answers, "toarray") else answers)
    if array.ndim == 0 or len(array) != query_count:
        raise ValueError(
            f"model must return one answer for each of {query_count} queries, got shape {array.shape}."
        )
    if scores is None:
        scores = np.empty((query_count, 0))
    elif isinstance(scores, list):  # A multi-output classifier returns an array for each target.
        scores = np.column_stack(scores)
    return Outputs(array.reshape(query_count, -1), np.array(scores).reshape(query_count, -1))


def compute_error_ratios(
    baseline: NDArray[Any], query_indices: NDArray[np.intp], actual: NDArray[Any], tolerance: float
) -> NDArray[np.float64]:
    """Return each query's largest difference from `baseline`, divided by the permitted difference.

    `actual` has a row for each of `query_indices`. A float may differ by `tolerance` times the range of
    its column in the whole of `baseline`. Any other difference gives an infinite ratio.
    """
    if baseline.shape[1] != actual.shape[1]:
        return np.full(len(actual), np.inf)
    absolute_tolerance = _compute_absolute_tolerance(baseline)
    ratios = np.zeros(len(actual))
    for expected, observed in zip(baseline.T, actual.T, strict=True):
        expected, observed = _unbox_floats(expected), _unbox_floats(observed)
        dtype_kinds = {expected.dtype.kind, observed.dtype.kind}
        if "f" in dtype_kinds and dtype_kinds <= set("fiub"):
            permitted = tolerance * compute_range(expected.astype(np.float64)) + absolute_tolerance
            column_ratios = _divide_differences(expected[query_indices], observed, permitted)
        elif "O" in dtype_kinds:
            is_equal = list(map(_are_equal, expected[query_indices], observed, strict=True))
            column_ratios = np.where(is_equal, 0.0, np.inf)
        else:
            column_ratios = np.where(expected[query_indices] == observed, 0.0, np.inf)
        np.maximum(ratios, column_ratios, out=ratios)
    return ratios


def compute_range(values: NDArray[np.float64]) -> float:
    """Return the range of the finite `values`, or their magnitude if they are all equal."""
    finite = values[np.isfinite(values)]
    return float(np.ptp(finite) or abs(finite[0])) if len(finite) else 0.0


def is_constant(outputs: NDArray[Any]) -> bool:
    """Return whether no column of `outputs` varies, apart from rounding and missing or infinite values."""
    absolute_tolerance = _compute_absolute_tolerance(outputs)
    for column in outputs.T:
        if column.dtype.kind == "f":
            finite = column[np.isfinite(column)]
            if len(finite) and np.ptp(finite) > absolute_tolerance:
                return False
        else:
            present = [value for value in column if not _is_missing(value)]
            if not all(_are_equal(present[0], value) for value in present):
                return False
    return True


def align_cluster_labels(baseline: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """Renumber the clusters in `labels` after the clusters of `baseline` that they overlap most.

    The renumbering is one-to-one, so the result equals `baseline` only if the partitions are equal.
    """
    if baseline.shape != labels.shape or labels.shape[1] != 1 or labels.dtype.kind not in "iu":
        return labels
    old_labels, new_labels = baseline.ravel().tolist(), labels.ravel().tolist()
    mapping = {NOISE_LABEL: NOISE_LABEL}
    assigned = {NOISE_LABEL}
    for (old, new), _ in Counter(zip(old_labels, new_labels, strict=True)).most_common():
        if new not in mapping and old not in assigned:
            mapping[new] = old
            assigned.add(old)
    for unused, new in enumerate(sorted(set(new_labels) - set(mapping)), start=int(max(old_labels)) + 1):
        mapping[new] = unused
    return np.array([[mapping[new]] for new in new_labels])


def _compute_absolute_tolerance(outputs: NDArray[Any]) -> float:
    """Bound the rounding error that an output near 0 inherits from the largest of `outputs`."""
    if outputs.dtype.kind != "f":
        return 0.0
    magnitude = np.abs(outputs[np.isfinite(outputs)]).max(initial=0)
    return 64 * float(np.finfo(outputs.dtype).eps) * float(magnitude)


def _unbox_floats(column: NDArray[Any]) -> NDArray[Any]:
    is_boxed = column.dtype == object and all(isinstance(value, float) for value in column)
    return column.astype(np.float64) if is_boxed else column


def _divide_differences(expected: NDArray[Any], actual: NDArray[Any], divisor: float) -> NDArray[np.float64]:
    expected, actual = expected.astype(np.float64), actual.astype(np.float64)
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(np.abs(actual - expected) / divisor, nan=np.inf, posinf=np.inf)
    return np.where((expected == actual) | (np.isnan(expected) & np.isnan(actual)), 0.0, ratios)


def _is_missing(value: Any) -> bool:
    return str(value) in ("None", "nan", "NaT", "<NA>") and not isinstance(value, str)


def _are_equal(first: Any, second: Any) -> bool:
    """Compare two labels, missing values or variable-length lists."""
    if _is_missing(first) or _is_missing(second):
        return _is_missing(first) and _is_missing(second)
    return np.array_equal(first, second)
