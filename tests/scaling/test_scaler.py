import copy
import dataclasses
import math
import pickle
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import tables

from unitfree import ConstantColumnError, Scaler, reference
from unitfree.testing import bounds, oracle, strategies

MAX_FLOAT = sys.float_info.max
FLOATS = st.floats(allow_nan=False, allow_infinity=False)


def make_column(*values, dtype=None):
    return np.array(values, dtype)[:, None]


def compute_midpoints(value):
    return [
        (Fraction(value) + Fraction(math.nextafter(value, direction))) / 2
        for direction in (-math.inf, math.inf)
    ]


@given(strategies.problems(rows=(2, 20)), st.sampled_from([0, 1]))
def test_mu_and_sigma_lie_between_the_midpoints_around_the_exact_values(problem, ddof):
    scaler = Scaler.fit(problem.train, ddof=ddof)
    for values, mu, sigma in zip(problem.train.T.tolist(), scaler.mu, scaler.sigma, strict=True):
        mean = sum(map(Fraction, values)) / len(values)
        variance = sum((Fraction(value) - mean) ** 2 for value in values) / (len(values) - ddof)
        assert compute_midpoints(mu)[0] <= mean <= compute_midpoints(mu)[1]
        assert compute_midpoints(sigma)[0] ** 2 <= variance <= compute_midpoints(sigma)[1] ** 2


@given(strategies.full_range(rows=(2, 12)), st.sampled_from([0, 1]))
def test_fit_equals_the_reference_over_the_full_range(problem, ddof):
    try:
        mu, sigma = oracle.compute_moments(problem.train, ddof)
    except ValueError:
        with pytest.raises(ValueError, match=r"column \d: its standard deviation is too (small|large)"):
            Scaler.fit(problem.train, ddof=ddof)
    else:
        assert Scaler.fit(problem.train, ddof=ddof) == Scaler(mu, sigma)


@settings(max_examples=40 * settings().max_examples)  # four floats make a cheap example
@given(FLOATS, FLOATS, st.floats(5e-324, MAX_FLOAT), st.sampled_from(["transform", "inverse_transform"]))
def test_each_direction_equals_the_reference_or_raises(value, mu, sigma, direction):
    method = getattr(Scaler([mu], [sigma]), direction)
    try:
        expected = getattr(reference, direction)(value, mu, sigma)
    except OverflowError:
        with pytest.raises(ValueError, match=r"row 0, column 0: .* too large for float64"):
            method([value])
    else:
        assert method(np.array([value]))[0].hex() == method([[value]])[0, 0].hex() == expected.hex()


@given(
    tables.make_table_strategy(["gaussian", "float32 grid"], [2, 9, 67], [1, 3, 8, 13]), st.sampled_from("CF")
)
def test_transform_is_the_ieee_expression(specification, order):
    table = np.asarray(tables.make_table(*specification), order=order)
    scaler = Scaler.fit(table)
    standardised = scaler.transform(table)
    assert standardised.dtype == table.dtype
    assert np.array_equal(standardised, ((table - scaler.mu) / scaler.sigma).astype(table.dtype))
    assert np.array_equal(
        scaler.inverse_transform(standardised), (standardised * scaler.sigma + scaler.mu).astype(table.dtype)
    )


@pytest.mark.parametrize("order", "CF")
def test_a_table_split_between_threads_gives_the_same_bits(order):
    table = np.asarray(tables.make_table("gaussian", 100_003, 11), order=order)
    scaler = Scaler.fit(table)
    assert np.array_equal(scaler.transform(table), (table - scaler.mu) / scaler.sigma)


@given(strategies.problems())
def test_a_round_trip_stays_within_its_bound(problem):
    scaler, points = Scaler.fit(problem.train), problem.queries
    error = abs(scaler.inverse_transform(scaler.transform(points)) - points)
    assert (error <= bounds.round_trip_error(points, scaler.mu)).all()


@given(strategies.problems())
def test_using_a_scaler_changes_neither_it_nor_the_data(problem):
    scaler, original = Scaler.fit(problem.train), problem.queries.copy()
    assert not np.shares_memory(scaler.transform(problem.queries), problem.queries)
    scaler.inverse_transform(problem.queries)
    scaler.squared_distance(problem.queries, problem.train[0])
    assert scaler == Scaler.fit(problem.train)
    assert np.array_equal(problem.queries, original)


@given(strategies.with_constant_column(strategies.problems(rows=(2, 30)), FLOATS, ulps=12))
def test_a_constant_column_is_reported_or_dropped_for_any_value(problem):
    constant = tuple(np.flatnonzero(~oracle.find_varying_columns(problem.train)).tolist())
    try:
        Scaler.fit(problem.train)
        reported = ()
    except ConstantColumnError as error:
        reported = error.columns
        assert f"column {reported[0]} " in str(error) and 'constant="drop"' in str(error)
        assert Scaler.fit(problem.train, constant="drop").dropped == constant
    except ValueError as error:  # a few subnormal steps can vary while σ underflows
        reported = ()
        assert "too small for float64" in str(error)
    assert reported == constant


@pytest.mark.parametrize("values", [[0.1] * 15, [0.3, 0.1 + 0.2], [2, 2, 2], [0.0, -0.0]])
def test_columns_that_vary_only_by_rounding_are_constant(values):
    for constant in "raise", "drop":  # "drop" also raises if no column would remain
        with pytest.raises(ConstantColumnError, match="none would be left") as error_info:
            Scaler.fit(make_column(*values), constant=constant)
        assert pickle.loads(pickle.dumps(error_info.value)).columns == (0,)


@pytest.mark.parametrize(("dtype", "steps"), [("f8", 4), ("f4", 4), ("f2", 4)])
def test_the_constant_test_uses_the_resolution_of_the_dtype(dtype, steps):
    step = np.finfo(dtype).eps
    assert Scaler.fit(make_column(1, 1 + (steps + 1) * step, dtype=dtype)).resolution[0] == 2 * step
    with pytest.raises(ConstantColumnError):
        Scaler.fit(make_column(1, 1 + steps * step, dtype=dtype))


@pytest.mark.parametrize(
    "train",
    [
        make_column(*[1e15, 1e15 + 1] * 4),
        make_column(1e160, 3e160),
        make_column(1e-170, 3e-170),
        make_column(-MAX_FLOAT, MAX_FLOAT),
    ],
)
def test_two_values_standardise_to_minus_one_and_one(train):
    scaler = Scaler.fit(train)
    error = abs(scaler.transform(train[:2]) - [[-1], [1]])
    assert (error <= 4 * bounds.ROUNDOFF).all()  # μ, which is 2σ here, then σ and two operations


def test_float32_is_standardised_in_float64():
    distinct, adjacent = make_column(2**24, 2**24 + 10, dtype="f4"), make_column(2**24, 2**24 + 2, dtype="f4")
    assert Scaler.fit(distinct).transform(distinct).tolist() == [[-1], [1]]  # float32 cannot represent μ
    assert Scaler.fit(adjacent.astype(float)).transform(adjacent).tolist() == [[-1], [1]]
    with pytest.raises(ConstantColumnError):  # in another unit, 1 and the next float32
        Scaler.fit(adjacent)


def test_only_the_intermediate_step_overflows():
    scaler = Scaler([0, -MAX_FLOAT], [1, MAX_FLOAT])
    assert scaler.transform([[1, 0], [2, MAX_FLOAT]]).tolist() == [[1, 1], [2, 2]]
    assert scaler.inverse_transform([[1, 1], [2, 2]]).tolist() == [[1, 0], [2, MAX_FLOAT]]
    with pytest.raises(ValueError, match=r"row 1, column 0.*too large for float32. Pass float64"):
        Scaler([0], [1e-30]).transform(make_column(0, 1e30, dtype="f4"))


def test_a_dropped_column_is_still_required_and_is_restored():
    scaler = Scaler.fit([[7, 1, 0.1, 10], [7, 3, 0.1, 30]], constant="drop")
    assert (scaler.dropped, scaler.kept, scaler.mu.tolist()) == ((0, 2), (1, 3), [2, 20])
    assert scaler.transform([99, 3, 99, 10]).tolist() == [1, -1]
    assert scaler.inverse_transform([[1, -1]]).tolist() == [[7, 3, 0.1, 10]]
    assert scaler.squared_distance([0, 1, 0, 10], [5, 3, 5, 30]) == 8
    with pytest.raises(ValueError, match="row 0, column 2: the value is missing"):
        scaler.transform([7, 3, np.nan, 10])


def test_skipped_missing_values_pass_through():
    train = np.ma.masked_equal([[-999, np.nan], [1, np.nan], [3, np.nan]], -999)
    with pytest.raises(ConstantColumnError, match="column 1 has no values"):
        Scaler.fit(train, missing="skip")
    scaler = Scaler.fit(train, missing="skip", constant="drop")
    assert scaler.mu[0] == 2
    assert np.array_equal(scaler.transform(train), [[np.nan], [-1], [1]], equal_nan=True)
    assert np.array_equal(scaler.inverse_transform([1]), [3, np.nan], equal_nan=True)
    assert scaler == copy.copy(scaler)


def test_squared_distance_pairs_rows_or_broadcasts_a_point():
    scaler, rows = Scaler([0, 0], [1, 2]), [[0, 0], [3, 8]]
    assert scaler.squared_distance(rows, rows[::-1]).tolist() == [25, 25]
    assert (
        scaler.squared_distance(rows, [0, 0]).tolist()
        == scaler.squared_distance([0, 0], rows).tolist()
        == [0, 25]
    )
    assert scaler.squared_distance([2.0**-500, 0], [0, 0]) == 2.0**-1000
    with pytest.raises(ValueError, match=r"same number of rows.* got 2 and 3 rows"):
        scaler.squared_distance(rows, [[0, 0]] * 3)
    with pytest.raises(ValueError, match="row 1 is too large"):
        scaler.squared_distance([0, 0], [[0, 0], [1e200, 0]])


@pytest.mark.parametrize(
    "clone",
    [lambda s: s, copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s)), dataclasses.replace],
)
def test_a_scaler_and_its_copies_are_frozen_values(clone):
    mu = np.array([1.0, 0.0])
    scaler = clone(Scaler(mu, [3, 4]))
    mu[0] = 9
    assert {scaler} == {Scaler([1, -0.0], [3, 4])} != {Scaler([1, 0], [3, 5])}
    with pytest.raises(dataclasses.FrozenInstanceError):
        scaler.mu = mu
    for array in scaler.mu, scaler.sigma, scaler.resolution:
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def test_a_scaler_prints_as_a_table():
    scaler = Scaler([1.5], [0.5], dropped=[0], constants=[20], names=["heat", "mass"])
    assert repr(scaler).splitlines() == [
        "Scaler",
        "  column  mu    sigma",
        "  'heat'  20.0  dropped",
        "  'mass'  1.5   0.5",
    ]
    assert len(repr(Scaler(range(500), [1] * 500)).splitlines()) == 23


@pytest.mark.parametrize("constant", ["zero", "drop"])
@pytest.mark.parametrize("direction", ["transform", "inverse_transform"])
def test_a_result_too_large_for_memory_raises_before_allocating(constant, direction):
    scaler = Scaler.fit([[1, 7], [3, 7]], constant=constant)
    column_count = 1 if (constant, direction) == ("drop", "inverse_transform") else 2
    with pytest.raises(MemoryError, match=r"GiB.*fewer rows"):
        getattr(scaler, direction)(np.broadcast_to(1.0, (2**42, column_count)))
