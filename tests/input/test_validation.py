"""Every valid representation of a table gives the same result, and invalid input gives a located error."""

import datetime
from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from unitfree import Moments, Neighbours, Scaler

FLOAT_TABLE = np.array([[1.0, 100], [2, 30], [4, 70], [8, 20]])
INDEX_CALLS = [
    lambda index, data: index.nearest(data, k=1),
    lambda index, data: index.within(data, 1),
    lambda index, data: index.scaler.transform(data),
    lambda index, data: index.scaler.inverse_transform(data),
    lambda index, data: index.scaler.squared_distance(data, [0, 0]),
    lambda index, data: Scaler.fit(data),
    lambda index, data: Neighbours.fit(data),
    lambda index, data: Neighbours.fit(data, scaler=index.scaler),
]


def make_unaligned(table):
    return np.frombuffer(b"\0" + table.tobytes(), offset=1).reshape(table.shape)


CONVERSIONS = {
    "lists": lambda x: x.tolist(),
    "tuples of ints": lambda x: tuple(map(tuple, x.astype(int).tolist())),
    "list of arrays": list,
    "objects": lambda x: x.astype(object),
    "decimals": lambda x: [[Decimal(f"{v}0") for v in row] for row in x],
    "fractions": lambda x: [[Fraction(v) for v in row] for row in x],
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.frombuffer(x.tobytes()).reshape(x.shape),
    "unaligned": make_unaligned,
    "matrix": lambda x: x.view(np.matrix),
    "masked, with nothing masked": np.ma.array,
    "list of masked rows": lambda x: list(np.ma.array(x, mask=False)),
    **{
        dtype: lambda x, dtype=dtype: x.astype(dtype)
        for dtype in [">f8", ">i4", "i1", "u1", "u8", "i8", "g", "f4", ">f4", "f2"]
    },
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_every_conversion_gives_the_float64_result(conversion):
    data, expected = CONVERSIONS[conversion](FLOAT_TABLE), Neighbours.fit(FLOAT_TABLE)
    index = Neighbours.fit(data)
    assert (index.scaler.mu.tolist(), index.scaler.sigma.tolist()) == (
        expected.scaler.mu.tolist(),
        expected.scaler.sigma.tolist(),
    )
    standardised = index.scaler.transform(data)
    assert type(standardised) is np.ndarray
    assert standardised.dtype == (np.float32 if conversion.endswith("f4") else np.float64)
    assert np.array_equal(standardised, expected.scaler.transform(FLOAT_TABLE).astype(standardised.dtype))
    assert np.array_equal(index.nearest(data, k=1).indices, expected.nearest(FLOAT_TABLE, k=1).indices)
    assert np.array_equal(index.nearest([3, 60], k=4).distances, expected.nearest([3, 60], k=4).distances)


def test_booleans_and_representable_large_integers_are_accepted():
    assert Scaler.fit(np.array([[True], [False]])).mu[0] == 0.5
    assert Scaler.fit(np.array([[-(2**63)], [2**62]])).mu[0] == -(2**61)
    assert Scaler.fit([[2**70, 0.5], [0, Decimal("0.1")]]).mu.tolist() == [2**69, 0.3]


@pytest.mark.parametrize("container", [list, lambda rows: np.array(rows, object)])
def test_float32_cells_keep_their_resolution_beside_other_numbers(container):
    for factor in np.float32([1, 1000]):
        *masses, query = np.float32([1.1, 1.3, 9, 1.2]) * factor
        index = Neighbours.fit(
            container([[mass, 7, n + 0.1] for mass, n in zip(masses, [1, 1, 2], strict=True)]),
            constant="drop",
        )
        assert index.scaler.resolution.tolist() == [2.0**-22, 2.0**-51]
        found = index.nearest(container([query, 7, 1.1]), k=1)
        typed = Neighbours.fit({"mass": np.float32(masses), "length": [1.1, 1.1, 2.1]})
        expected = typed.nearest({"mass": np.float32([query]), "length": [1.1]}, k=1)
        assert (found.indices.tolist(), found.stable) == ([0], expected.stable[0])


def test_error_column_index_includes_dropped_columns():
    with pytest.raises(ValueError, match="row 0, column 1: the result"):
        Scaler.fit([[7, 0], [7, 1]], constant="drop").transform([[7, 1e308]])


def make_table_with_cell(value, dtype=None):
    rows = [[1, 2], [3, 4], [5, value]]
    return rows if dtype is None else np.array(rows, dtype)


INVALID_CELLS = [
    (make_table_with_cell(np.nan), "missing"),
    (make_table_with_cell(None), "missing"),
    (np.ma.masked_equal(make_table_with_cell(-999), -999), "missing"),
    (list(np.ma.masked_equal(make_table_with_cell(-999), -999)), "missing"),
    (np.ma.masked_equal(make_table_with_cell(2**60 + 1), 2**60 + 1), "missing"),
    (make_table_with_cell(np.inf), "inf is not finite"),
    (make_table_with_cell(-np.inf, "f4"), "-inf is not finite"),
    (make_table_with_cell("6"), "'6' is text"),
    (make_table_with_cell(1j), "complex"),
    (make_table_with_cell(datetime.date(2020, 1, 1)), "date or time"),
    (make_table_with_cell(np.timedelta64(1, "s")), "date or time"),
    (make_table_with_cell({}), "not a number"),
    (make_table_with_cell([6, 7]), "not a number"),
    (make_table_with_cell(17 * 10**17 + 50, "i8"), "1700000000000000050 is an integer .* Subtract an offset"),
    (make_table_with_cell(-(2**53) - 1, "i8"), "integer that float64 cannot hold"),
    (make_table_with_cell(2**63 - 1, "i8"), "integer that float64 cannot hold"),
    (make_table_with_cell(2**64 - 1, "u8"), "integer that float64 cannot hold"),
    ([[1.5, 2], [3, 4], [5, 2**53 + 1]], "integer that float64 cannot hold"),
    (deque([[1.5, 2], [3, 4], [5, 2**53 + 1]]), "integer that float64 cannot hold"),
    (make_table_with_cell(Decimal("sNaN")), "not a number"),
    (make_table_with_cell(10**400), "integer that float64 cannot hold"),
    (make_table_with_cell(Fraction(1, 3)), "more precise"),
    (make_table_with_cell(Decimal("0.10000000000000000001")), "more precise"),
]
if np.finfo("g").eps < np.finfo("d").eps:
    INVALID_CELLS.append((make_table_with_cell(1 + np.finfo("g").eps, "g"), "more precise"))
INVALID_TABLES = [
    *((data, f"row 2, column 1: .*{problem}") for data, problem in INVALID_CELLS),
    (FLOAT_TABLE.astype(complex), "row 0, column 0: .* complex"),
    (FLOAT_TABLE.astype(str), "row 0, column 0: .* text"),
    ([{"a": 1, "b": 2}, [3, 4]], "row 1 has no names"),
    ([{"a": 1, "b": 2}, {"a": 3}], "row 1, column 'b'.* missing"),
    ([[1, 2], [3]], "row 1 has 1 values and row 0 has 2"),
    (np.zeros(3, "f8,f8"), "structured"),
    (np.zeros((3, 0)), "no columns"),
    (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
    (np.broadcast_to(0.0, (2, 2**20 + 1)), "1048577 columns"),
    ("table.csv", "is a str, not a table"),
    ({"a": [1, 2], "b": [3]}, "column 'b' has 1 values and column 'a' has 2"),
    ({"a": [1, 2], "b": 3}, "column 'b' is not 1-D"),
    ({1, 2}, "is a set, not a table"),
    (None, "not a table"),
]


@pytest.mark.parametrize(("data", "message"), INVALID_TABLES)
def test_invalid_data_is_refused_by_every_call(data, message):
    index = Neighbours.fit(FLOAT_TABLE)
    for call in INDEX_CALLS:
        with pytest.raises(ValueError, match=message):
            call(index, data)


@pytest.mark.parametrize(("value", "dtype"), [(np.nan, "f8"), (2**53 + 1, "i8")])
def test_invalid_cell_in_a_late_block_is_located(value, dtype):
    table = np.ones((20_000, 200), dtype)
    table[19_998, 177] = value
    for call in Scaler.fit, Scaler(np.zeros(200), np.ones(200)).transform:
        with pytest.raises(ValueError, match="row 19998, column 177"):
            call(table)


def test_infinity_is_refused_even_when_skipping():
    with pytest.raises(ValueError, match="row 2, column 0: inf"):
        Scaler.fit([[np.nan], [1], [np.inf]], missing="skip")
    with pytest.raises(ValueError, match="row 1, column 0: inf"):
        Scaler([0], [1], missing="skip").transform([[np.nan], [np.inf]])


INVALID_CALLS = {
    "has no rows": lambda _: Scaler.fit([]),
    "no rows. A standard deviation": lambda _: Scaler.fit(np.empty((0, 2))),
    "no rows. An index": lambda _: Neighbours.fit(np.empty((0, 2))),
    "one row": lambda _: Scaler.fit([[1, 2]]),
    r"shape \(3,\).*reshape": lambda _: Scaler.fit([1, 2, 3]),
    "expected 2 columns, found 3": lambda index: index.scaler.transform(np.ones((4, 3))),
    "found 1.*1-D input is one point": lambda index: index.nearest([1], k=1),
    "ddof must be .*got -1": lambda _: Scaler.fit(FLOAT_TABLE, ddof=-1),
    "ddof must be .*got 0.5": lambda _: Scaler.fit(FLOAT_TABLE, ddof=0.5),
    "4 values are too few for ddof=4": lambda _: Scaler.fit(FLOAT_TABLE, ddof=4),
    "constant must be 'raise' or 'drop'.*got 'keep'": lambda _: Scaler.fit(FLOAT_TABLE, constant="keep"),
    "missing must be .*got None": lambda _: Moments.of(FLOAT_TABLE, missing=None),
    "k must be .*got 0": lambda index: index.nearest(FLOAT_TABLE, k=0),
    "k must be .*got True": lambda index: index.nearest(FLOAT_TABLE, k=True),
    "k must be .*got 2.0": lambda index: index.nearest(FLOAT_TABLE, k=2.0),
    "k must be <= 4, .*got 5": lambda index: index.nearest(FLOAT_TABLE),
    "k must be <= 3, .*got 4": lambda index: index.nearest_others(k=np.int8(4)),
    "radius must be .*got -1": lambda index: index.within(FLOAT_TABLE, -1),
    "radius must be .*got nan": lambda index: index.within(FLOAT_TABLE, np.nan),
    "radius must be .*got '1'": lambda index: index.within(FLOAT_TABLE, "1"),
    "or scaler=, not both": lambda index: Neighbours.fit(FLOAT_TABLE, scaler=index.scaler, ddof=1),
    "missing.*A distance needs every column": lambda _: Neighbours.fit(make_table_with_cell(None)),
    r"sigma\[1\] must be .*got 0.0": lambda _: Scaler([0, 0], [1, 0]),
    r"sigma\[0\] must be .*got inf": lambda _: Scaler([0], [np.inf]),
    r"mu\[0\] must be .*got nan": lambda _: Scaler([np.nan], [1]),
    "sigma must have 2 entries.*got 1": lambda _: Scaler([0, 0], [1]),
    "mu must be 1-D": lambda _: Scaler(0, 1),
    "mu must have .*got no entries": lambda _: Scaler([], []),
    "'1' is text": lambda _: Scaler([0], ["1"]),
    r"resolution\[0\] must be .*got 0.5": lambda _: Scaler([0], [1], [0.5]),
    r"dropped\[0\] must be .*got 2": lambda _: Scaler([0], [1], dropped=[2], constants=[0]),
    "names must be unique": lambda _: Scaler([0, 0], [1, 1], names=["a", "a"]),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_error_names_the_invalid_argument(message):
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message](Neighbours.fit(FLOAT_TABLE))


def test_wrong_argument_type_raises_type_error():
    with pytest.raises(TypeError, match=r"Pass Moments\.of"):
        Scaler.from_moments(FLOAT_TABLE)
    with pytest.raises(TypeError, match=r"must be a unitfree\.Scaler"):
        Neighbours.fit(FLOAT_TABLE, scaler="standard")


def test_empty_queries_give_empty_results():
    index, empty = Neighbours.fit(FLOAT_TABLE), np.empty((0, 2))
    assert index.nearest(empty, k=3).indices.shape == (0, 3)
    assert index.within(empty, 1).indices == ()
    assert index.within(empty, 10**400).indices == ()
    assert index.scaler.transform(empty).shape == (0, 2)
    assert index.scaler.squared_distance(empty, [0, 0]).shape == (0,)


def test_empty_first_row_is_reported_as_ragged():
    with pytest.raises(ValueError, match="row 1 has 1 values and row 0 has 0"):
        Scaler.fit([[], [1.0]])
