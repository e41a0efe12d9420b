"""Each bound against exact arithmetic. `--hypothesis-show-statistics` prints the largest error/bound."""

from fractions import Fraction
from math import isqrt

import numpy as np
import pytest
from hypothesis import given, target
from hypothesis import strategies as st
from suite import sound

from unitfree import reference
from unitfree.testing import bounds, oracle, strategies
from unitfree.testing._data.narrowing import narrow_problem

to_fractions = np.vectorize(Fraction, otypes=[object])
DDOFS = st.integers(0, 1)


@np.vectorize(otypes=[object])
def compute_square_root(square):
    """Return the root of `square` with a relative error of at most 2⁻³⁰⁰, far below any bound."""
    numerator, denominator = square.as_integer_ratio()
    return Fraction(isqrt(numerator * denominator << 600), denominator << 300)


def standardise_exactly(train, points, ddof):
    mu = to_fractions(train).sum(axis=0) / len(train)
    return (to_fractions(points) - mu) / compute_square_root(
        ((to_fractions(train) - mu) ** 2).sum(axis=0) / (len(train) - ddof)
    )


def compute_exact_distances(train, queries, ddof):
    return compute_square_root(
        sound.compute_squared_distances(
            standardise_exactly(train, train, ddof), standardise_exactly(train, queries, ddof)
        )
    )


def assert_within(actual, expected, bound, label):
    error = abs(
        to_fractions(actual.astype(float) if actual.dtype == np.float32 else actual) - expected
    ).astype(float)
    assert (error <= bound).all()
    target(float(np.divide(error, bound, where=bound > 0, out=error).max()), label=label)


@given(strategies.problems((*strategies.MODERATE, strategies.last_digits)), DDOFS)
def test_transform(problem, ddof):
    bound = bounds.transform_error(*problem, bounds.correctly_rounded(problem.train), ddof)
    expected = standardise_exactly(*problem, ddof)
    assert_within(oracle.reduce(problem.train, ddof)(problem.queries), expected, bound, "transform")


@given(strategies.problems())
def test_round_trip(problem):
    mu, sigma = oracle.compute_moments(problem.train)
    restored = np.vectorize(reference.inverse_transform)(
        sound.divide_by_sigma(problem.queries, mu, sigma), mu, sigma
    )
    assert_within(
        restored, to_fractions(problem.queries), bounds.round_trip_error(problem.queries, mu), "round trip"
    )


@given(strategies.problems(), DDOFS)
def test_distance(problem, ddof):
    expected = compute_exact_distances(*problem, ddof)
    bound = bounds.distance_error(problem.train.shape[1]) * expected.astype(float)
    assert_within(oracle.compute_distances(*problem, ddof), expected, bound, "distance")


@pytest.mark.parametrize("precision", bounds.PRECISIONS)
@given(strategies.problems(), DDOFS)
def test_sound_implementations(precision, problem, ddof):
    train, queries = problem = narrow_problem(problem, precision)
    typed_train, typed_queries = train.astype(precision), queries.astype(precision)
    expected = standardise_exactly(*problem, ddof), compute_exact_distances(*problem, ddof)
    transform_bound = bounds.transform_error(*problem, bounds.sound(train, precision), ddof, precision)
    distance_bound = bounds.sound_distance_error(*problem, ddof, precision)
    for name, (reduce, _) in sound.make_implementations(ddof).items():
        transform = reduce(typed_train)
        assert_within(transform(typed_queries), expected[0], transform_bound, f"{name} transform")
        distances = np.sqrt(sound.compute_squared_distances(transform(typed_train), transform(typed_queries)))
        assert_within(distances, expected[1], distance_bound, f"{name} distance")


@given(strategies.problems(), DDOFS, st.data())
def test_change_of_unit(problem, ddof, data):
    factors = np.array(data.draw(strategies.unit_factors(problem.train.shape[1])))
    shifts = data.draw(st.sampled_from([0, 1, -273.15])) * np.ptp(problem.train, axis=0) * factors
    converted = [array * factors + shifts for array in problem]
    for compute_exact, bound in (
        (standardise_exactly, bounds.converted_transform_error),
        (compute_exact_distances, bounds.converted_distance_error),
    ):
        tolerance = bound(*problem, factors, shifts, ddof)
        assert_within(
            compute_exact(*converted, ddof), compute_exact(*problem, ddof), tolerance, bound.__name__
        )


@given(strategies.problems(queries=(1, 1)))
def test_tie_width(problem):
    intervals = reference.intervals(
        problem.train, problem.queries[0], oracle.compute_moments(problem.train)[1]
    )
    endpoints = np.array(list(intervals.values()), dtype=object)
    centre = compute_square_root(endpoints.sum(axis=1, keepdims=True) / 2)
    assert_within(
        compute_square_root(np.maximum(endpoints, 0)), centre, bounds.tie_width(*problem).T, "tie width"
    )


def test_bounds_reject_data_outside_their_assumptions():
    train = np.array([[1e15], [1e15 + 1]])
    with pytest.raises(ValueError, match="too small a σ"):
        bounds.sound(train)
    with pytest.raises(ValueError, match="change σ by half or more"):
        bounds.converted_distance_error(train, train, np.ones(1), 1e17)
