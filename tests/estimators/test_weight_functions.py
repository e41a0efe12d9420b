"""A callable `weights` breaks ties as the built-in weights do, in any unit and row order."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unitfree.sklearn import KNeighborsClassifier
from unitfree.testing import strategies


def compute_inverse_weights(distances):
    with np.errstate(divide="ignore"):
        return 1 / distances


def compute_gaussian_weights(distances):
    return np.exp(-(distances**2) / (1 + distances[:, :1] ** 2))


@pytest.mark.parametrize("function", [np.ones_like, compute_inverse_weights, compute_gaussian_weights])
@pytest.mark.parametrize("factor", [1, 10, 2.54, 1 / 3])
@pytest.mark.parametrize("labels", ["abb", "baa", "aba"])
def test_equidistant_voters_leave_the_tie_to_the_larger_class(labels, factor, function):
    model = KNeighborsClassifier(2, weights=function).fit(
        np.array([[0.1], [0.3], [9]]) * factor, list(labels)
    )
    assert model.predict([[0.2 * factor]]).tolist() == [labels[2]]


@pytest.mark.parametrize(
    ("function", "equivalent"),
    [(np.ones_like, "uniform"), (compute_inverse_weights, "distance"), (compute_gaussian_weights,) * 2],
)
@given(problem=strategies.decimal_grids(rows=(3, 16), columns=(1, 2)), data=st.data())
def test_predictions_are_invariant_under_units_and_row_order(function, equivalent, problem, data):
    train, queries = problem
    labels = np.array(data.draw(st.lists(st.integers(0, 2), min_size=len(train), max_size=len(train))))
    k = data.draw(st.integers(1, len(train) - 1), label="k")
    factors = data.draw(strategies.unit_factors(train.shape[1]), label="factors")
    order = data.draw(st.permutations(range(len(train))), label="order")
    expected = KNeighborsClassifier(k, weights=equivalent, scale=True).fit(train, labels)
    actual = KNeighborsClassifier(k, weights=function, scale=True).fit(train[order] * factors, labels[order])
    assert_array_equal(actual.predict(queries * factors), expected.predict(queries))
    assert_array_equal(actual.predict(None), expected.predict(None)[order])
