"""`sample_weight`: exact, mergeable, and the same as repeating rows."""

from fractions import Fraction

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import tables

from unitfree import ConstantColumnError, Moments, Scaler, _moments, reference
from unitfree._scaling import weighted_sum_kernels

WEIGHT_GENERATORS = {
    "uniform": lambda rng, row_count: rng.random(row_count),
    "some zero": lambda rng, row_count: rng.lognormal(size=row_count) * (rng.random(row_count) < 0.7),
    "many binades": lambda rng, row_count: np.exp(-100 * rng.random(row_count)),
    "any exponent": lambda rng, row_count: np.ldexp(
        rng.random(row_count), rng.integers(-1074, 1024, row_count)
    ),
    "subnormal": lambda rng, row_count: rng.integers(1, 99, row_count) * 5e-324,
    "near overflow": lambda rng, row_count: rng.random(row_count) * 1.7e308,
}
ANY_KIND = tables.DISTRIBUTIONS | tables.FULL_RANGE_DISTRIBUTIONS
TABLE = tables.make_table("gaussian", 40, 3)


def to_subnormal_units(value):
    numerator, denominator = value.as_integer_ratio()
    return numerator * (2**1074 // denominator)


def assert_exact(table, weights):
    moments = Moments.of(table, sample_weight=weights, missing="skip")
    assert moments.rows * 2**1074 == sum(map(to_subnormal_units, weights.tolist()))
    for column, values in zip(moments.columns, table.T.astype(float), strict=True):
        present = ~np.isnan(values) & (weights > 0)
        pairs = list(
            zip(
                map(to_subnormal_units, values[present].tolist()),
                map(to_subnormal_units, weights[present].tolist()),
                strict=True,
            )
        )
        unit = Fraction(2) ** column.exponent
        assert column.weight_sum * 2**1074 == sum(w for _, w in pairs)
        assert column.value_sum * unit * 4**1074 == sum(w * x for x, w in pairs)
        assert column.square_sum * unit**2 * 8**1074 == sum(w * x * x for x, w in pairs)
        assert column.minimum == values[present].min(initial=np.inf)
        assert column.maximum == values[present].max(initial=-np.inf)
        assert column.merge_with(type(column)()) == column  # the form is canonical


@given(
    tables.make_table_strategy(ANY_KIND, [2, 7, 16, 45, 530], [1, 3]),
    st.sampled_from(list(WEIGHT_GENERATORS)),
    st.sampled_from("CF"),
    st.booleans(),
)
def test_weighted_sums_are_exact(specification, kind, order, has_missing):
    table, rng = (
        np.asarray(tables.make_table(*specification), order=order),
        np.random.default_rng(specification[-1]),
    )
    table[rng.random(table.shape) < 0.3 * has_missing] = np.nan
    assert_exact(table, WEIGHT_GENERATORS[kind](rng, len(table)))


@pytest.mark.parametrize("exponent", [-230, -200, 0, 200, 201])
def test_weighted_sums_are_exact_when_the_limbs_are_full(exponent):
    rng, row_count = np.random.default_rng(0), weighted_sum_kernels.BATCH_SIZE
    # A value's 53 bits fill three limbs at most. Each column uses different ones; row 0 sets their units.
    units = 2.0 ** np.array([-20, -41, -62, -83])
    limb_factors = np.array([[1, 1, 1, 0], [2**-10, 1, 1, 1], [1, -1, 1, 0], [-(2**-10), -1, -1, -1]])
    limbs = np.floor((2**20 - rng.integers(1, 99, (row_count, 4, 4))) * limb_factors)
    table = limbs @ units * 2.0**exponent
    table[0] = 0.75 * 2.0**exponent
    for weights in table[:, 0], table[:, 1]:
        assert_exact(table, weights.copy())


@settings(max_examples=settings().max_examples // 2)
@given(tables.make_table_strategy(tables.DISTRIBUTIONS, [2, 9, 30], [1, 3, 13]), st.sampled_from([0, 1]))
def test_a_weighted_fit_equals_the_reference(specification, ddof):
    table = tables.make_table(*specification)
    weights = np.random.default_rng(specification[-1]).lognormal(size=len(table)) + 0.6
    weights[2::3] = 0
    scaler, weight_list = (
        Scaler.fit(table, sample_weight=weights, ddof=ddof, constant="zero"),
        weights.tolist(),
    )
    columns = table.T.tolist()
    epsilon = tables.RESOLUTIONS.get(table.dtype.name, reference.FLOAT64_RESOLUTION)
    varying = [column for column in columns if not reference.is_constant(column, epsilon, weight_list)]
    assert scaler.mu.tolist() == [reference.mean(column, weight_list) for column in varying]
    assert scaler.sigma.tolist() == [
        reference.standard_deviation(column, ddof, weight_list) for column in varying
    ]


@given(tables.make_table_strategy(ANY_KIND, [2, 9, 70], [1, 3]))
def test_an_integer_weight_equals_a_repeated_row(specification):
    table = tables.make_table(*specification)
    counts = np.random.default_rng(specification[-1]).integers(0, 5, len(table))
    weighted, repeated = Moments.of(table, sample_weight=counts), Moments.of(table.repeat(counts, axis=0))
    assert weighted == repeated and repr(weighted.columns) == repr(repeated.columns)


@given(
    tables.make_table_strategy(ANY_KIND, [9, 70], [2]), st.sampled_from(list(WEIGHT_GENERATORS)), st.data()
)
def test_weighted_chunks_merge_in_any_order(specification, kind, data):
    table, rng = tables.make_table(*specification), np.random.default_rng(specification[-1])
    weights, split_indices = (
        WEIGHT_GENERATORS[kind](rng, len(table)),
        data.draw(st.lists(st.integers(0, len(table)), max_size=4)),
    )
    chunks = np.split(rng.permutation(len(table)), sorted(split_indices))
    merged = sum(Moments.of(table[indices], sample_weight=weights[indices]) for indices in chunks)
    assert merged == Moments.of(table, sample_weight=weights)


@pytest.mark.parametrize("shape", [(200_003, 3), (2_003, 301)])
def test_threads_containers_and_long_tables_change_no_bit(monkeypatch, shape):
    table = np.random.default_rng(0).integers(-999, 999, shape)
    weights, results = np.random.default_rng(1).random(len(table)), set()
    for thread_count, container in ("1", np.float64), ("3", np.float64), ("2", np.array), ("2", pl.DataFrame):
        monkeypatch.setenv("UNITFREE_THREADS", thread_count)
        results.add(tuple(Moments.of(container(table), sample_weight=weights).columns))
    monkeypatch.setattr(_moments, "MAX_ROW_COUNT", len(table) // 3)
    assert results == {Moments.of(table, sample_weight=weights).columns}


def test_a_row_of_weight_zero_is_ignored():
    table, weights = [[np.nan, 5], [1, 7], [np.inf, 9], [3, 7]], [0, 1, -0.0, 1]
    assert Moments.of(table, sample_weight=weights) == Moments.of([[1, 7], [3, 7]])
    with pytest.raises(ConstantColumnError, match=r"column 1 is constant \(value 7"):
        Scaler.fit(table, sample_weight=weights)
    with pytest.raises(ValueError, match="row 2, column 0: inf"):
        Scaler.fit(table, sample_weight=[0, 1, 1e-300, 1])


def test_weights_may_sum_to_one_or_less():
    for weights in [0.5, 0.5], [1e-320] * 2:
        assert Scaler.fit([[1], [3]], sample_weight=weights) == Scaler([2], [1])
    with pytest.raises(ValueError, match=r"weights that sum to 0\.75 are too few for ddof=1"):
        Scaler.fit([[1], [3]], sample_weight=[0.5, 0.25], ddof=1)


@pytest.mark.parametrize(
    "container", [tuple, np.float32, np.int8, pd.Series, pl.Series, lambda w: np.array(w, ">f8")]
)
def test_weights_come_in_any_container(container):
    assert Scaler.fit([[0], [4]], sample_weight=container([3, 1])).mu[0] == 1


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1e-320, 1], "row 1: the weight is -1e-320"),
        ([1, 1, np.inf], "row 2: the weight is inf"),
        ([1, None, 1], "row 1: the weight is missing"),
        (pl.Series([1, None, 1]), "row 1: the weight is missing"),
        (np.ma.masked_equal([9, 1, 1], 9), "row 0: the weight is missing"),
        ([1, "2", 1], "row 1: '2' is text"),
        ([1, 2**53 + 1, 1], "row 1: .* float64 cannot hold"),
        ([1, 1], r"each of the 3 rows, got shape \(2,\)"),
        ([[1], [1], [1]], r"shape \(3, 1\)"),
        (2, r"shape \(\)"),
        ([0, 0, 0], "weight above zero"),
    ],
)
def test_invalid_weights_raise(weights, message):
    with pytest.raises(ValueError, match=message):
        Scaler.fit([[1], [2], [4]], sample_weight=weights)


def test_weights_on_dask():
    weights = np.where(np.arange(40) < 9, 0, abs(TABLE[:, 0]))
    expected, array = Moments.of(TABLE, sample_weight=weights), da.from_array(TABLE, (9, 2))
    for sample_weight in weights, da.from_array(weights, 7):
        assert Moments.of(array, sample_weight=sample_weight) == expected
    frame = dd.from_pandas(pd.DataFrame(TABLE, columns=list("abc")).assign(w=weights), 3)
    assert Moments.of(frame[list("abc")], sample_weight=frame["w"]).columns == expected.columns
    with pytest.raises(ValueError, match="row 20: the weight is -1"):
        Moments.of(array, sample_weight=np.where(np.arange(40) == 20, -1, weights))
