"""Assertions about `reduce` on one input. Each raises `MismatchError` on a violation."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from .. import bounds, oracle
from ..errors import MismatchError, RefusalError
from ..oracle import FloatArray
from .comparison import assert_refuses, assert_same_shape, assert_same_values
from .implementation import ImplementationUnderTest
from .transformation import DataTransformation

CONSTANT_COLUMN_CAUSE = (
    "A constant column is kept: σ = 0 is replaced by 1, gives NaN, or is undetected because μ is rounded. "
    "At level exact, constant means max − min ≤ 2⁻⁵¹·(|max| + |min|), evaluated exactly."
)


def assert_matches_reference(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray
) -> None:
    """Assert that `queries` and `train` are transformed to (x − μ)/σ, without the constant columns."""
    varying = oracle.find_varying_columns(train)
    fit_oracle = cache(lambda: oracle.reduce(train, implementation.ddof))
    fit = cache(lambda: implementation.fit(train))
    for name, points in (("queries", queries), ("train", train[: implementation.limits.queries])):
        try:
            expected = fit_oracle()(points)
        except ValueError as reason:
            assert_refuses(lambda: fit()(points).tolist(), reason)  # noqa: B023
            continue
        try:
            actual = fit()(points)
        except RefusalError:
            if varying.all():
                raise
            return
        label = f"standardised {name}"
        if not varying.all() and actual.shape[1] == len(varying):
            # A column of zeros contributes to no distance, so it is equivalent to a removed column.
            if implementation.is_exact or (actual[:, ~varying] != 0).any():
                requirement = f"a refusal, or no column {np.flatnonzero(~varying).tolist()}"
                raise MismatchError(requirement, f"{label} = {actual[:4].tolist()}", CONSTANT_COLUMN_CAUSE)
            actual = actual[:, varying]
        if not varying.all() and actual.shape[1] > (kept_count := varying.sum()):
            raise MismatchError(f"{kept_count} columns", f"{actual.shape[1]} columns", CONSTANT_COLUMN_CAUSE)
        inputs = implementation, oracle.select_columns(train, varying), oracle.select_columns(points, varying)
        try:
            assert_same_values(label, expected, actual, _bound_deviation(*inputs))
        except MismatchError as mismatch:
            mismatch.cause = mismatch.cause or _infer_cause(*inputs, expected, actual)
            raise


def _infer_cause(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    points: FloatArray,
    expected: FloatArray,
    actual: FloatArray,
) -> str:
    """Infer the cause from `actual` itself, because the cases of any property can expose any fault."""
    ddof = implementation.ddof
    mu, sigma = oracle.compute_moments(train, ddof)
    with np.errstate(all="ignore"):
        if (expected == actual).all():
            return "The sign of a zero differs from that of (x − μ)/σ in IEEE 754 arithmetic."
        if ((points - mu) * (1 / sigma) == actual).all():
            return "The difference is multiplied by 1/σ, which rounds twice. Divide by σ."
        with suppress(ValueError):
            if np.allclose(actual, oracle.reduce(train, 1 - ddof)(points), rtol=1e-9, atol=1e-12):
                return f"These are the values for ddof = {1 - ddof}, not for ddof = {ddof}."
        if np.abs(np.frexp(np.vstack([train, points]))[1]).max() > 500:
            return "A sum, square or difference overflows or underflows, or μ or σ is rounded twice."
        rounding_error = bounds.transform_error(train, points, bounds.correctly_rounded(train), ddof)
        if implementation.is_exact and (np.abs(actual - expected) <= (len(train) + 4) * rounding_error).all():
            return "Only the last digits differ: μ or σ is not correctly rounded."
    return "A wrong formula, an added epsilon, cancellation, lower internal precision, or skipped rows."


def assert_invariant(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    transformation: DataTransformation,
) -> None:
    """Assert that `transformation` preserves the magnitude of each z-score, and therefore each distance."""
    factors, shifts = transformation.get_coefficients()
    points = np.vstack([queries, train])
    new_train, new_points = transformation.apply_to(train, points, implementation.precision)
    before = implementation.fit(train)(points)
    assert_same_shape(points, before)
    tolerance = np.zeros_like(points)
    is_permuted = transformation.row_order is not None or transformation.column_order is not None
    if not transformation.is_lossless() or (is_permuted and not implementation.is_exact):
        perturbation = bounds.converted_transform_error(
            train, points, factors, shifts, implementation.ddof, implementation.precision
        )
        tolerance = transformation.reorder_columns(perturbation + _bound_error(implementation, train, points))
        tolerance += _bound_error(implementation, new_train, new_points)
    expected = transformation.reorder_columns(before * np.sign(factors))
    actual = implementation.fit(new_train)(new_points)
    assert_same_values("standardised (queries, then train)", expected, actual, tolerance)


def assert_queries_independent(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray
) -> None:
    """Assert that a query has the same result in a batch, alone after that batch, and alone in a new fit."""
    transform = implementation.fit(train)
    batched = transform(queries)
    assert_same_shape(queries, batched)
    tolerance = compute_tolerance(implementation, train, queries)
    individual = np.vstack([_transform_query(transform, query) for query in queries])
    assert_same_values("one at a time, standardised queries", batched, individual, tolerance)
    refitted = np.vstack([_transform_query(implementation.fit(train), query) for query in queries])
    assert_same_values("each with a new fit, standardised queries", batched, refitted, tolerance)


def compute_tolerance(
    implementation: ImplementationUnderTest, train: FloatArray, points: FloatArray
) -> FloatArray | None:
    """Bound the difference between two correct results for `points`. None requires bitwise equality."""
    return None if implementation.is_exact else 2 * _bound_error(implementation, train, points)


def _bound_deviation(
    implementation: ImplementationUnderTest, train: FloatArray, points: FloatArray
) -> FloatArray | None:
    """Bound the difference between a correct result and the oracle's. None requires bitwise equality."""
    if implementation.is_exact:
        return None
    oracle_error = bounds.transform_error(train, points, bounds.correctly_rounded(train), implementation.ddof)
    return oracle_error + _bound_error(implementation, train, points)


def _bound_error(
    implementation: ImplementationUnderTest, train: FloatArray, points: FloatArray
) -> FloatArray:
    """Bound the absolute error of the z-scores of `points` at the level of `implementation`."""
    precision = implementation.precision
    accuracy = bounds.correctly_rounded(train) if implementation.is_exact else bounds.sound(train, precision)
    return bounds.transform_error(train, points, accuracy, implementation.ddof, precision)


def _transform_query(transform: Callable[[FloatArray], FloatArray], query: FloatArray) -> FloatArray:
    standardised = transform(query[None])
    assert_same_shape(query[None], standardised)
    return standardised
