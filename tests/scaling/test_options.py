"""`scale`, `centre`, `constant="zero"`, and the condition number that a scaler records."""

import dataclasses
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from samples import tables

from unitfree import ConstantColumnError, Moments, Scaler

FRAME = pd.DataFrame({"kg": [1.0, 3.0], "flag": np.float32([1, 1]), "mm": [100, 130], "dummy": [0, 1]})


@pytest.mark.parametrize("scale", [["kg", "mm"], [2, 0], np.array([0, -2]), FRAME.columns[::2]])
def test_only_the_listed_columns_are_standardised(scale):
    scaler = Scaler.fit(FRAME, scale=scale)
    assert (scaler.mu.tolist(), scaler.sigma.tolist()) == ([2, 0, 115, 0], [1, 1, 15, 1])
    assert scaler.standardised.tolist() == [True, False, True, False]
    assert scaler.kept == (0, 1, 2, 3) and scaler.resolution[1] == 2.0**-22
    assert scaler.transform(FRAME).to_numpy().tolist() == [[-1, 1, -1, 0], [1, 1, 1, 1]]


@pytest.mark.parametrize("scale", [False, [], np.False_])
def test_with_nothing_to_scale_one_row_is_enough(scale):
    scaler = Scaler.fit([[-0.0, 7, np.nan]], scale=scale, missing="skip", ddof=3, constant="drop")
    row = np.array([-0.0, 5e-324, 1.7e308])
    assert scaler.transform(row).tobytes() == row.tobytes()
    with pytest.raises(ValueError, match="no rows"):
        Scaler.fit(np.empty((0, 2)), scale=scale)


def test_only_a_scaled_column_can_be_constant():
    with pytest.raises(ConstantColumnError, match=r"'flag' is constant \(value 1") as error_info:
        Scaler.fit(FRAME.assign(dummy=0), scale=["flag"])
    assert error_info.value.columns == (1,)
    assert Scaler.fit(FRAME.assign(dummy=0), scale=["flag"], constant="drop").kept == (0, 2, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "kg"}, "scale must be a list.*got 'kg'"),
        ({"scale": None}, "scale must be .*got None"),
        ({"scale": ["g"]}, "scale lists 'g'"),
        ({"centre": 0}, "centre must be True or False, got 0"),
    ],
)
def test_an_invalid_option_is_named_in_the_error(options, message):
    with pytest.raises(ValueError, match=message):
        Scaler.fit(FRAME, **options)


def test_without_centring_sigma_is_still_computed_from_the_mean():
    scaler = Scaler.fit([[1, 7], [5, 7]], centre=False, constant="drop")
    assert (scaler.mu.tolist(), scaler.sigma.tolist(), scaler.constants.tolist()) == ([0], [2], [7])


@pytest.mark.parametrize(
    "container",
    [np.array, np.asfortranarray, np.float32, list, pd.DataFrame, lambda x: np.tile(x, (9000, 1))],
)
def test_a_zeroed_column_gives_zero_and_is_restored(container):
    scaler = Scaler.fit([[7, 1, 0.5], [7, 3, 0.5]], constant="zero")
    assert (scaler.kept, scaler.dropped, scaler.mu.tolist(), scaler.zeroed) == ((1,), (0, 2), [2], True)
    standardised = np.asarray(scaler.transform(container([[-3e38, 3, 9], [7, 4, -0.0]])))[:2]
    assert standardised.tolist() == [[0, 1, 0], [0, 2, 0]] and not np.signbit(standardised).any()
    restored = scaler.inverse_transform(container([[0, 1, 0], [5, -1, -5]]))
    assert np.asarray(restored)[:2].tolist() == [[7, 3, 0.5], [7, 1, 0.5]]
    assert scaler.squared_distance([0, 1, 0], [9, 3, 9]) == 4


@pytest.mark.parametrize("direction", ["transform", "inverse_transform"])
def test_a_zeroed_column_is_still_checked_for_non_finite_values(direction):
    strict, lenient = (
        getattr(Scaler.fit([[7, 1], [7, 3]], constant="zero", missing=missing), direction)
        for missing in ("raise", "skip")
    )
    with pytest.raises(ValueError, match="column 0: the value is missing"):
        strict(np.array([np.nan, 1]))
    with pytest.raises(ValueError, match="column 0: inf is not finite"):
        lenient(np.array([np.inf, 1]))
    assert math.isnan(lenient(np.array([np.nan, 1]))[0])


def test_every_column_may_be_zeroed():
    scaler = Scaler.fit([[7, 2]], constant="zero")
    assert scaler.kept == () and scaler.transform([[1, 5]]).tolist() == [[0, 0]]
    assert scaler.squared_distance([[1, 2], [3, 4]], [0, 0]).tolist() == [0, 0]
    assert scaler == Scaler.from_json(scaler.to_json()) == pickle.loads(pickle.dumps(scaler))


def test_zero_changes_nothing_where_every_column_varies():
    assert Scaler.fit([[1], [3]], constant="zero") == Scaler([2], [1])


def test_a_column_that_varies_within_rounding_error_is_reported_with_its_range():
    years = np.float16([[2006], [2008], [2010]])
    with pytest.raises(ConstantColumnError, match=r"from 2006.0 to 2010.0.* float16 .*convert it to float64"):
        Scaler.fit(years)
    assert Scaler.fit(years.astype(np.float64)).mu[0] == 2008
    with pytest.raises(ConstantColumnError, match=r"within float64 .*subtract an offset"):
        Scaler.fit([[1e16], [1e16 + 2]])


def test_the_message_stays_short_for_many_constant_columns():
    with pytest.raises(
        ConstantColumnError, match=r"column 19 is constant \(value 1\.0\), and 480 more"
    ) as error_info:
        Scaler.fit(np.ones((2, 500)))
    assert len(error_info.value.columns) == 500


@given(tables.make_table_strategy(tables.DISTRIBUTIONS, [2, 3, 9], [1, 3]), st.booleans(), st.data())
def test_the_condition_number_is_bounded_for_any_ddof(specification, centre, data):
    table = tables.make_table(*specification)
    ddof = data.draw(st.integers(0, len(table) - 1))
    scaler, moments = Scaler.fit(table, ddof=ddof, centre=centre), Moments.of(table)
    for values, bound, column in zip(table.T.tolist(), scaler.condition, moments.columns, strict=True):
        squares = sum(Fraction(value) ** 2 for value in values)
        exact = math.sqrt(squares / (squares - sum(map(Fraction, values)) ** 2 / len(values)))
        assert bound >= exact * (1 - 2.0**-50)
        assert column.compute_condition_number() == pytest.approx(exact, rel=2.0**-51)
    if centre and 2 * ddof <= len(table):
        assert scaler == Scaler(scaler.mu, scaler.sigma, scaler.resolution)
    for loaded in Scaler.from_json(scaler.to_json()), pickle.loads(pickle.dumps(scaler)):
        assert_array_equal(loaded.condition, scaler.condition)


def test_replacing_mu_keeps_the_condition_number():
    scaler = Scaler.fit([[1e9], [1e9 + 2]])
    assert dataclasses.replace(scaler, mu=[0]).condition[0] == scaler.condition[0] > 1e9
    assert Scaler([0], [1], condition=[2]) != Scaler([0], [1]) != Scaler([0], [1], standardised=[False])
    assert Scaler([3], [1], condition=[2]) == Scaler([3], [1])
