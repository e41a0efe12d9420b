"""Predictions on complete numeric tables, against the reference."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import tables

from unitfree import Classifier, Regressor, Scaler, reference
from unitfree.testing import bounds, strategies

WEIGHTS = st.sampled_from(["uniform", "distance"])


@st.composite
def draw_vote_problems(draw, problems):
    train, queries = draw(problems)
    labels = draw(st.lists(st.integers(0, 3), min_size=len(train), max_size=len(train)))
    return train, queries, np.array(labels), draw(st.integers(1, len(train) - 1)), draw(WEIGHTS)


GRID_PROBLEMS = draw_vote_problems(strategies.decimal_grids(rows=(2, 16), columns=(1, 2)))
ALL_PROBLEMS = GRID_PROBLEMS | draw_vote_problems(
    strategies.full_range(rows=(2, 8)) | strategies.float32_problems() | strategies.edge_of_tie()
)


def make_full_range_scaler(train):
    """Return a scaler with μ = 0 and a positive σ, so that any table in the float range can be searched."""
    sigma = [reference.standard_deviation(column) or math.ulp(0.0) for column in train.T.tolist()]
    return Scaler(np.zeros(len(sigma)), sigma)


@given(ALL_PROBLEMS)
@example(
    (np.array([[-13.7], [13.7], [41.1]]), np.array([[6.37956268e-09]]), np.array([0, 1, 0]), 1, "distance")
)
def test_the_predicted_class_equals_the_reference(problem):
    train, queries, labels, k, weights = problem
    model = Classifier.fit(train, labels, k, weights, scaler=make_full_range_scaler(train))
    query_exclusions = [
        *((query, None) for query in queries),
        *((row, row_index) for row_index, row in enumerate(train)),
    ]
    predicted = [*model.predict(queries), *model.predict_others()]
    fractions = np.vstack([model.predict_proba(queries), model.predict_proba_others()])
    for (query, excluded_row), label, row in zip(query_exclusions, predicted, fractions, strict=True):
        intervals = tables.compute_exact_intervals(model.neighbours, train, query, excluded_row=excluded_row)
        assert (
            label
            == model.classes[row.argmax()]
            == reference.elect(intervals, labels, k, weights == "distance")
        )
        assert abs(row.sum() - 1) <= 3 * len(row) * bounds.ROUNDOFF  # three roundings for each class
        if weights == "uniform":
            votes = Counter(labels[reference.voters(intervals, k)])
            exact = [votes[label] / votes.total() for label in model.classes]
            assert (abs(row - exact) <= np.spacing(exact)).all()


@given(ALL_PROBLEMS)
def test_the_predicted_value_is_the_mean_of_the_voters(problem):
    train, queries, values, k, weights = problem
    model = Regressor.fit(train, values, k, weights, scaler=make_full_range_scaler(train))
    for query, predicted in zip(queries, model.predict(queries), strict=True):
        intervals = tables.compute_exact_intervals(model.neighbours, train, query)
        fractions = dict.fromkeys(reference.voters(intervals, k), 1)
        if weights == "distance" and any(intervals[row_index].low <= 0 for row_index in fractions):
            fractions = {row_index: 1 for row_index in fractions if intervals[row_index].low <= 0}
        elif weights == "distance":
            nearest = min(sum(intervals[row_index]) for row_index in fractions)
            fractions = {
                row_index: Fraction(reference.rounded_root(nearest / sum(intervals[row_index])))
                for row_index in fractions
            }
        mean = sum(fraction * int(values[row_index]) for row_index, fraction in fractions.items()) / sum(
            fractions.values()
        )
        relative_error = 4 * bounds.distance_error(train.shape[1]) + 2 * len(fractions) * bounds.ROUNDOFF
        assert abs(predicted - float(mean)) <= relative_error * values.max()


@given(ALL_PROBLEMS, st.data())
def test_row_order_changes_no_prediction(problem, data):
    train, queries, labels, k, weights = problem
    order, scaler = (
        data.draw(st.permutations(range(len(train))), label="order"),
        make_full_range_scaler(train),
    )
    for model, targets, method in (Classifier, labels, "predict_proba"), (Regressor, labels / 7, "predict"):
        first, second = (
            getattr(model.fit(train[rows], targets[rows], k, weights, scaler=scaler), method)(queries)
            for rows in (slice(None), order)
        )
        assert np.array_equal(first, second)


@given(GRID_PROBLEMS, st.permutations(range(4)))
def test_class_names_matter_only_in_a_perfectly_symmetric_case(problem, renaming):
    train, queries, labels, k, weights = problem
    renaming = np.array(renaming)
    model, renamed = (Classifier.fit(train, names, k, weights) for names in (labels, renaming[labels]))
    fractions = model.predict_proba(queries)
    assert np.array_equal(
        fractions,
        renamed.predict_proba(queries)[:, np.searchsorted(renamed.classes, renaming[model.classes])],
    )
    for query, first, second in zip(queries, model.predict(queries), renamed.predict(queries), strict=True):
        if renaming[first] != second:
            intervals = tables.compute_exact_intervals(model.neighbours, train, query)
            first_intervals, second_intervals = (
                sorted(
                    intervals[row_index]
                    for row_index in reference.voters(intervals, k)
                    if renaming[labels[row_index]] == name
                )
                for name in (renaming[first], second)
            )
            assert all(
                a.low <= b.high and b.low <= a.high
                for a, b in zip(first_intervals, second_intervals, strict=True)
            )


@given(GRID_PROBLEMS, st.data())
def test_units_change_no_prediction_on_a_grid(problem, data):
    train, queries, labels, k, weights = problem
    factors = data.draw(strategies.unit_factors(train.shape[1]), label="factors")
    before, after = (
        Classifier.fit(train * factor, labels, k, weights).predict(queries * factor)
        for factor in (1, factors)
    )
    assert np.array_equal(before, after)
    before, after = (
        Regressor.fit(train * factor, labels / 7, k).predict(queries * factor) for factor in (1, factors)
    )
    assert np.array_equal(before, after)


@pytest.mark.parametrize("nearer_class", ["a", "z"])
def test_equal_votes_go_to_the_nearer_class(nearer_class):
    model = Classifier.fit([[0], [10]], [nearer_class, "b"], k=2)
    assert model.predict([1]) == model.classes[model.predict_proba([1]).argmax()] == nearer_class
    assert model.predict([5]) == min(nearer_class, "b")


def test_exact_matches_take_all_the_weight():
    train = [[0], [0], [1], [1], [1]]
    assert Classifier.fit(train, list("aabbb"), 5, "distance").predict_proba([0]).tolist() == [1, 0]
    assert Regressor.fit(train, [1, 2, 9, 9, 9], 5, "distance").predict([0]) == 1.5


def test_all_duplicate_rows_vote():
    train, labels = np.repeat([[0.0], [1.0]], 5000, axis=0), np.arange(10_000) % 5000 >= 1000
    model = Classifier.fit(train, labels, k=1)
    assert model.predict_proba([[0], [1e13]]).tolist() == [[0.2, 0.8]] * 2


def test_a_mean_does_not_overflow_and_stays_within_the_range_of_its_values():
    train = [[0], [1], [2]]
    assert Regressor.fit(train, [[1.5e308, 0.1]] * 3, k=3).predict([1]).tolist() == [1.5e308, 0.1]
    assert Regressor.fit(train, [2.0**1023, 2.0**1023, -(2.0**1022)], k=3).predict([1]) == 2.0**1022


@pytest.mark.parametrize("duplicate_count", [1, 400])
def test_a_mean_is_correctly_rounded(duplicate_count):
    train = np.repeat([0, 1, 2], duplicate_count)[:, None]
    values = np.random.default_rng(0).normal(size=(len(train), 8)) * 10.0 ** np.arange(-4, 4)
    means = [float(sum(map(Fraction, column)) / len(train)) for column in values.T]
    assert Regressor.fit(train, values, k=len(train)).predict([1]).tolist() == means
