"""Assertions about `nearest` on one input. Each raises `MismatchError` on a violation."""

import numpy as np

from unitfree import reference

from .. import bounds, oracle
from ..errors import MismatchError, RefusalError
from ..oracle import FloatArray, IndexArray
from .comparison import assert_refuses, assert_same_neighbours, assert_sorted_by_distance
from .implementation import ImplementationUnderTest
from .transformation import DataTransformation
from .value_assertions import CONSTANT_COLUMN_CAUSE


def assert_matches_reference(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, k: int
) -> None:
    """Assert the neighbour rule at level exact, and otherwise an order by distance within the bounds."""
    varying, ddof = oracle.find_varying_columns(train), implementation.ddof
    varying_train, varying_queries = (oracle.select_columns(array, varying) for array in (train, queries))
    try:
        oracle.compute_moments(varying_train, ddof)
    except ValueError as reason:
        assert_refuses(lambda: implementation.find_neighbours(train, queries, k).tolist(), reason)
        return
    try:
        actual = implementation.find_neighbours(train, queries, k)
    except RefusalError:
        if varying.all() and not _has_unrepresentable_distance(train, queries, k, ddof):
            raise
        return
    try:
        if implementation.is_exact:
            assert_same_neighbours(np.array(oracle.nearest(varying_train, varying_queries, k, ddof)), actual)
        else:
            _assert_sorted(implementation, varying_train, varying_queries, actual)
    except MismatchError as mismatch:
        if varying.all():
            mismatch.cause = _infer_cause(implementation, train, queries, actual)
        else:
            # The constant columns are the cause only if the search passes without them.
            assert_matches_reference(implementation, varying_train, varying_queries, k)
            mismatch.cause = CONSTANT_COLUMN_CAUSE
        raise


def _infer_cause(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, actual: IndexArray
) -> str:
    """Infer the cause from `actual` itself, because the cases of any property can expose any fault."""
    if np.abs(np.frexp(np.vstack([train, queries]))[1]).max() > 200:
        return "A difference or a square overflows or underflows, or a tie is not broken by the rule."
    distances = oracle.compute_distances(train, queries, implementation.ddof)
    actual_distances = np.take_along_axis(distances, actual, axis=1)
    expected_distances = np.sort(distances, axis=1)[:, : actual.shape[1]]
    tie_tolerances = bounds.tie_width(train, queries, implementation.ddof, distances=distances)
    actual_tolerances = np.take_along_axis(tie_tolerances, actual, axis=1)
    is_tied = np.abs(actual_distances - expected_distances) <= 2 * actual_tolerances
    if implementation.is_exact and is_tied.all():
        return (
            "Only a tie is broken incorrectly: not by the lowest row index, with a wrong w, among too few "
            "candidates, or in floating point where rounding decides."
        )
    if (np.sort(actual_distances, axis=1) == expected_distances).all():
        return (
            "The correct rows are in the wrong order: a partition or heap is unsorted, or precision is lost."
        )
    return "Not the standardised Euclidean distance, cancellation as in dot products, or skipped rows."


def assert_exact_match_first(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, k: int
) -> None:
    """Assert that the nearest neighbour of each row of `train`, batched with `queries`, equals that row."""
    points, row_count = np.vstack([train, queries]), len(train)
    nearest_indices = implementation.find_neighbours(train, points, k)[:row_count, :1]
    _assert_sorted(implementation, train, train, nearest_indices, relative_tolerance=0)


def assert_tie_tolerance_capped(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, k: int
) -> None:
    """Assert that no neighbour is 0.4% farther than a row that it displaces."""
    actual = implementation.find_neighbours(train, queries, k)
    # With this relative tolerance, the intervals around D and 1.004·D share exactly one point.
    _assert_sorted(implementation, train, queries, actual, relative_tolerance=0.004 / 2.004)


def assert_invariant(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    k: int,
    transformation: DataTransformation,
) -> None:
    """Assert that the neighbours after `transformation` are sorted by the distances before it."""
    ddof, precision = implementation.ddof, implementation.precision
    transformed = transformation.apply_to(train, queries, precision)
    distances = oracle.compute_distances(train, queries, ddof)
    factors, shifts = transformation.get_coefficients()
    perturbation = bounds.converted_distance_error(train, queries, factors, shifts, ddof, precision)
    perturbation += bounds.distance_error(train.shape[1]) * distances
    order = list(transformation.row_order or range(len(train)))
    new_distances = oracle.compute_distances(*transformed, ddof)
    tolerance = perturbation[:, order] + _bound_error(implementation, *transformed, new_distances)
    actual = implementation.find_neighbours(*transformed, k)
    assert_sorted_by_distance(actual, distances[:, order], lambda *indices: tolerance[np.ix_(*indices)])


def assert_identical(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    k: int,
    transformation: DataTransformation,
) -> None:
    """Assert that `transformation` changes no index. This is required if it is lossless, and on grids."""
    transformed = transformation.apply_to(train, queries, implementation.precision)
    expected = implementation.find_neighbours(train, queries, k)
    assert_same_neighbours(expected, implementation.find_neighbours(*transformed, k))


def assert_queries_independent(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, k: int
) -> None:
    """Assert that each of `queries` has the same neighbours alone as in the batch."""
    batched = implementation.find_neighbours(train, queries, k)
    individual = np.vstack([implementation.find_neighbours(train, query[None], k) for query in queries])
    if implementation.is_exact:
        assert_same_neighbours(individual, batched)
    else:  # Ties may be in any order, so the two lists agree if both are correct.
        for actual in (individual, batched):
            _assert_sorted(implementation, train, queries, actual)


def _assert_sorted(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    actual: IndexArray,
    relative_tolerance: float | None = None,
) -> None:
    """Assert that `actual` lists the nearest rows in order, within the tolerance of `_bound_error`."""
    distances = oracle.compute_distances(train, queries, implementation.ddof)

    def bound_error(query_indices: IndexArray, row_indices: IndexArray) -> FloatArray:
        submatrix = distances[np.ix_(query_indices, row_indices)]
        return _bound_error(
            implementation, train, queries[query_indices], submatrix, row_indices, relative_tolerance
        )

    assert_sorted_by_distance(actual, distances, bound_error)


def _bound_error(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    distances: FloatArray,
    row_indices: IndexArray | None = None,
    relative_tolerance: float | None = None,
) -> FloatArray:
    """Sum the error of the oracle's `distances`, a sound search's at level invariant, and the tie tolerance.

    A `relative_tolerance` replaces the tie tolerance of the neighbour rule.
    """
    arguments = train, queries, implementation.ddof, implementation.precision
    tolerance = bounds.distance_error(train.shape[1]) * distances
    if not implementation.is_exact:
        tolerance += bounds.sound_distance_error(*arguments, distances=distances, row_indices=row_indices)
    if relative_tolerance is not None:
        return tolerance + relative_tolerance * distances
    tolerance += bounds.tie_width(*arguments, distances=distances, row_indices=row_indices)
    return tolerance + bounds.ROUNDOFF * distances  # The rule's σ is rounded.


def _has_unrepresentable_distance(train: FloatArray, queries: FloatArray, k: int, ddof: int) -> bool:
    """Return whether a neighbour's distance overflows or underflows to 0, which permits a refusal.

    An implementation that also returns distances must refuse such an input.
    """
    sigma = oracle.compute_moments(train, ddof)[1]
    if oracle.is_in_safe_range(np.vstack([train, queries]), sigma):
        return False
    try:
        for query, indices in zip(queries.tolist(), oracle.nearest(train, queries, k, ddof), strict=True):
            for row in train[indices].tolist():
                if reference.distance(query, row, sigma.tolist()) == 0 and query != row:
                    return True
    except OverflowError:
        return True
    return False
