"""A filled table keeps the container and dtypes of its input, which is not modified."""

import copy
import dataclasses
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import scipy.sparse
import xarray as xr
from polars.testing import assert_frame_equal

from unitfree._input import TableSchema, read_table

NAN = np.nan
Row = namedtuple("Row", "colour kg")
FrozenRow = dataclasses.make_dataclass("Frozen", ["colour", "kg"], frozen=True, slots=True)
MIXED_SCHEMA = TableSchema(2, ("kg", "colour"), {1: ("blue", "red")})


def assert_identical(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    elif isinstance(expected, pl.DataFrame):
        assert_frame_equal(actual, expected, check_exact=True)
    elif isinstance(expected, pa.Table | pa.RecordBatch):
        assert (actual.schema, repr(actual.to_pydict())) == (expected.schema, repr(expected.to_pydict()))
    else:
        assert repr(actual) == repr(expected)


def assert_filled(schema, original, cells, expected):
    before = copy.deepcopy(original)
    assert_identical(schema.fill_cells(original, cells), expected)
    assert_identical(schema.fill_cells(read_table(original, "x", allow_point=True), cells), expected)
    assert_identical(schema.fill_cells(original, {}), before)
    assert_identical(original, before)


def make_pandas(cells, dtype):
    index = pd.Index(["x", "x", "w"], name="id")
    return pd.DataFrame({"other": pd.Series(list("abc"), index), "c": pd.Series(cells, index, dtype)})


def make_polars(cells, dtype):
    return pl.DataFrame({"other": list("abc"), "c": pl.Series(cells, dtype=dtype)})


def make_arrow(cells, dtype):
    return pa.table({"other": list("abc"), "c": pa.chunked_array([cells[:1], cells[1:]], dtype)})


def make_run_end_encoded(cells, dtype):
    return pa.record_batch({"other": list("abc"), "c": pc.run_end_encode(pa.array(cells, dtype))})


def make_pandas_arrow(cells, dtype):
    return make_arrow(cells, dtype).to_pandas(types_mapper=pd.ArrowDtype)


TYPES = {
    make_pandas: ("Float32", "Float64", "Int8", "boolean"),
    make_polars: (pl.Float32, pl.Float64, pl.Int8, pl.Boolean),
    **dict.fromkeys(
        [make_arrow, make_run_end_encoded, make_pandas_arrow],
        (pa.float32(), pa.float64(), pa.int8(), pa.bool_()),
    ),
}


@pytest.mark.parametrize("make_table", TYPES)
def test_column_keeps_its_type_if_that_holds_the_fill(make_table):
    float32, float64, integer, boolean = TYPES[make_table]
    for present, dtype, fill, result_type in [
        (0.1, float32, 0.3, float32),
        (0.5, float32, 1e300, float64),
        (0.1, float64, 0.3, float64),
        (7, integer, 3, integer),
        (7, integer, 2.5, float64),
        (7, integer, 300, float64),
        (True, boolean, False, boolean),
        (True, boolean, 0.5, float64),
    ]:
        expected = [float(present), float(fill), None] if result_type == float64 else [present, fill, None]
        original = make_table([present, None, None], dtype)
        assert_filled(
            TableSchema(2, ("c", "other")), original, {0: ([1], [fill])}, make_table(expected, result_type)
        )


def make_dictionary_type(index):
    return pa.dictionary(index, pa.string())


@pytest.mark.parametrize(
    ("make_table", "dtype", "result_type"),
    [
        (make_pandas, object, object),
        (make_pandas, "string", "string"),
        (
            make_pandas,
            pd.CategoricalDtype(["z", "red"], True),
            pd.CategoricalDtype(["z", "red", "blue"], True),
        ),
        (make_polars, pl.String, pl.String),
        (make_polars, pl.Categorical, pl.Categorical),
        (make_polars, pl.Enum(["z", "red"]), pl.Enum(["z", "red", "blue"])),
        (make_arrow, pa.string(), pa.string()),
        (make_arrow, pa.string_view(), pa.string_view()),
        (make_arrow, make_dictionary_type(pa.int8()), make_dictionary_type(pa.int8())),
        (make_run_end_encoded, pa.string(), pa.string()),
        (make_pandas_arrow, pa.string(), pa.string()),
    ],
)
def test_category_column_keeps_its_type_and_gains_a_level(make_table, dtype, result_type):
    schema = TableSchema(2, ("c", "other"), {0: ("blue", "red")})
    original, expected = (
        make_table([None, "red", None], dtype),
        make_table(["red", "red", "blue"], result_type),
    )
    assert_filled(schema, original, {0: ([2, 0], [0.0, 1.0])}, expected)


@pytest.mark.parametrize(
    ("make_table", "dtype", "result_type"),
    [
        (make_pandas, float, object),
        (make_polars, pl.Null, pl.String),
        (make_polars, pl.Float64, pl.String),
        (make_arrow, pa.null(), pa.string()),
    ],
)
def test_column_that_was_read_as_empty_takes_text(make_table, dtype, result_type):
    schema = TableSchema(2, ("c", "other"), {0: ("a",)})
    assert_filled(
        schema, make_table([None] * 3, dtype), {0: ([0, 1, 2], [0] * 3)}, make_table(["a"] * 3, result_type)
    )


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        (make_pandas([0.1, NAN, NAN], "f4"), make_pandas([0.1, 2.5, NAN], "f4")),
        (make_pandas([0.1, NAN, NAN], "Sparse[float32]"), make_pandas([0.1, 2.5, NAN], "Sparse[float32]")),
        (make_polars([NAN, NAN, None], pl.Float64), make_polars([NAN, 2.5, None], pl.Float64)),
        (make_arrow([NAN, NAN, None], pa.float64()), make_arrow([NAN, 2.5, None], pa.float64())),
        (
            make_polars([Decimal("0.1"), None, None], pl.Decimal(3, 1)),
            make_polars([0.1, 2.5, None], pl.Float64),
        ),
    ],
)
def test_other_cells_are_unchanged(original, expected):
    assert_filled(TableSchema(2, ("c", "other")), original, {0: ([1], [2.5])}, expected)


@pytest.mark.parametrize(
    ("make_table", "text", "float64"),
    [
        (make_pandas, "string", float),
        (make_polars, pl.String, pl.Float64),
        (make_arrow, pa.string(), pa.float64()),
    ],
)
def test_all_null_column_of_any_type_is_missing_numbers(make_table, text, float64):
    schema, original = TableSchema(2, ("c", "other"), importance=(1, 0)), make_table([None] * 3, text)
    assert np.isnan(schema.read_queries(original, "x").to_points([0], allow_missing=True)).all()
    assert_filled(schema, original, {0: ([1], [2.5])}, make_table([None, 2.5, None], float64))


def test_new_level_can_widen_an_arrow_index():
    levels = [str(number) for number in range(128)]
    original = pa.table({"c": pa.DictionaryArray.from_arrays(pa.array([127, None], pa.int8()), levels)})
    assert TableSchema(1, None, {0: ("new",)}).fill_cells(original, {0: ([1], [0])})["c"].to_pylist() == [
        "127",
        "new",
    ]


@pytest.mark.parametrize(
    "make_table",
    [
        lambda kg, colour: [[0.1, "red"], [kg, colour]],
        lambda kg, colour: ((0.1, "red"), (kg, colour)),
        lambda kg, colour: np.array([[0.1, "red"], [kg, colour]], object),
        lambda kg, colour: [Row("red", 0.1), Row(colour, kg)],
        lambda kg, colour: [{"colour": "red", "kg": 0.1}, {"kg": kg, "colour": colour}],
        lambda kg, colour: {"colour": ["red", colour], "kg": (0.1, kg)},
    ],
)
def test_lists_and_records_keep_their_container(make_table):
    assert_filled(
        MIXED_SCHEMA, make_table(None, None), {0: ([1], [2.5]), 1: ([1], [0])}, make_table(2.5, "blue")
    )


def test_record_gains_a_name_that_it_lacks():
    original = [{"kg": 1}, {"colour": "red", "kg": 2}]
    assert_filled(MIXED_SCHEMA, original, {1: ([0], [0])}, [{"kg": 1, "colour": "blue"}, original[1]])
    assert MIXED_SCHEMA.fill_cells(original, {})[1] is not original[1]


@pytest.mark.parametrize(
    "make_table",
    [
        lambda kg, colour: [kg, colour],
        lambda kg, colour: np.array([kg, colour], object),
        lambda kg, colour: Row(colour, kg),
        lambda kg, colour: FrozenRow(colour, kg),
        lambda kg, colour: {"colour": colour, "kg": kg},
        lambda kg, colour: pd.Series({"colour": colour, "kg": kg}, dtype=object, name=7),
    ],
)
def test_point_keeps_its_container(make_table):
    assert_filled(
        MIXED_SCHEMA, make_table(None, None), {0: ([0], [2.5]), 1: ([0], [0])}, make_table(2.5, "blue")
    )


@pytest.mark.parametrize("wrap", [np.float32, np.float64, lambda rows: xr.DataArray(np.float32(rows))])
def test_array_of_floats_with_numbered_categories(wrap):
    schema = TableSchema(2, None, {1: (10, 20)})
    assert_filled(
        schema, wrap([[0.1, NAN], [NAN, 10]]), {0: ([1], [0.3]), 1: ([0], [1])}, wrap([[0.1, 20], [0.3, 10]])
    )
    assert_filled(schema, wrap([NAN, 10]), {0: ([0], [0.3])}, wrap([0.3, 10]))


def test_sparse_table_stays_sparse():
    result = TableSchema(2).fill_cells(scipy.sparse.csc_array([[0, NAN]]), {1: ([0], [2.5])})
    assert (type(result), result.toarray().tolist()) == (scipy.sparse.csc_array, [[0, 2.5]])


@pytest.mark.parametrize(
    ("present", "fill", "dtype"), [(7, 3, "i8"), (7, 2.5, "f8"), (2**53 + 1, 2.5, "O")], ids=str
)
def test_masked_array_is_unmasked_where_it_is_filled(present, fill, dtype):
    original = np.ma.masked_equal([[present, -1, -1]], -1).harden_mask()
    result = TableSchema(3).fill_cells(original, {1: ([0], [fill])})
    assert (result.dtype, result.tolist()) == (dtype, [[present, fill, None]])
    assert original.tolist() == [[present, None, None]]


def test_column_that_cannot_hold_its_category_is_named():
    with pytest.raises(ValueError, match="column 'c': its type cannot hold 'a'"):
        TableSchema(1, ("c",), {0: ("a",)}).fill_cells(pa.table({"c": [1, None]}), {0: ([1], [0])})
