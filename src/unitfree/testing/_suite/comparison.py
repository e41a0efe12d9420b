"""Comparisons of actual and expected results. Each raises `MismatchError` at the first difference."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..errors import MismatchError, RefusalError
from ..oracle import FloatArray, IndexArray


def assert_refuses(call: Callable[[], object], reason: ValueError) -> None:
    """Assert that `call` refuses its input, as the oracle did with `reason`."""
    with suppress(RefusalError):
        cause = "A result that is not representable was returned."
        raise MismatchError(f"a refusal, since {reason}", str(call()), cause)


def assert_same_shape(expected: FloatArray, actual: FloatArray) -> None:
    if actual.shape != expected.shape:
        cause = "A non-constant column was removed, or a column was added. Does a threshold have a unit?"
        raise MismatchError(f"{expected.shape[1]} columns", f"{actual.shape[1]} columns", cause)


def assert_same_values(
    name: str, expected: FloatArray, actual: FloatArray, tolerance: FloatArray | None = None
) -> None:
    """Assert equality within the absolute `tolerance`, or if it is None bitwise, signed zeros included."""
    assert_same_shape(expected, actual)
    with np.errstate(all="ignore"):
        if tolerance is None:
            matches = expected.view(np.int64) == actual.view(np.int64)
        else:
            matches = np.abs(actual - expected) <= tolerance
    if not matches.all():
        i, j = np.argwhere(~matches)[0]
        margin = f" ± {tolerance[i, j]:.2g}" if tolerance is not None and tolerance[i, j] else " exactly"
        raise MismatchError(f"{name}[{i}][{j}] = {expected[i, j]}{margin}", str(actual[i, j]))


def assert_same_neighbours(expected: IndexArray, actual: IndexArray) -> None:
    if (expected != actual).any():
        i, rank = np.argwhere(expected != actual)[0]
        start = rank if rank > 10 else 0  # The report would truncate a long list before the difference.
        location = f"for query {i}" + (f", from neighbour {start + 1} on" if start else "")
        window = i, slice(start, rank + 10)
        raise MismatchError(f"rows {expected[window].tolist()} {location}", f"rows {actual[window].tolist()}")


def assert_sorted_by_distance(
    indices: IndexArray,
    distances: FloatArray,
    bound_error: Callable[[IndexArray, IndexArray], FloatArray],
) -> None:
    """Assert that no row of `indices` precedes or displaces one that is nearer by more than the errors.

    `distances` has one entry for each query and training row. `bound_error(query_indices, row_indices)`
    returns the tolerances of a submatrix. Only the lists that are not sorted by `distances` need them.
    """
    listed_distances = np.take_along_axis(distances, indices, axis=1)
    max_distances = listed_distances.max(axis=1, keepdims=True)
    is_rival = distances < max_distances
    np.put_along_axis(is_rival, indices, False, axis=1)
    query_indices = np.flatnonzero(is_rival.any(axis=1) | (np.diff(listed_distances) < 0).any(axis=1))
    if not len(query_indices):
        return
    is_relevant = is_rival.any(axis=0)
    is_relevant[indices[query_indices]] = True
    row_indices = np.flatnonzero(is_relevant)
    distances = distances[np.ix_(query_indices, row_indices)]
    tolerance = bound_error(query_indices, row_indices)
    indices = np.searchsorted(row_indices, indices[query_indices])
    upper_bounds = distances + tolerance
    listed_upper = np.take_along_axis(upper_bounds, indices, axis=1)
    listed_lower = np.take_along_axis(distances, indices, axis=1) - np.take_along_axis(tolerance, indices, 1)
    np.put_along_axis(upper_bounds, indices, np.inf, axis=1)
    suffix_minima = np.minimum.accumulate(listed_upper[:, ::-1], axis=1)[:, ::-1]
    is_too_far = listed_lower > np.minimum(suffix_minima, upper_bounds.min(axis=1, keepdims=True))
    if is_too_far.any():
        i, rank = np.argwhere(is_too_far)[0]
        upper_bounds[i, indices[i, rank:]] = listed_upper[i, rank:]
        expected, actual = upper_bounds[i].argmin(), indices[i, rank]
        raise MismatchError(
            f"row {row_indices[expected]}, at distance {distances[i, expected]}, "
            f"as neighbour {rank + 1} of query {query_indices[i]}",
            f"row {row_indices[actual]}, at distance {distances[i, actual]}",
        )
