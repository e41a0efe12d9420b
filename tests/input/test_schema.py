"""Categories and importance: any container gives the same codes."""

import copy
import dataclasses
import datetime
import enum
import pickle
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

from unitfree._input import TableSchema, encoding, read_numeric_table, read_table, read_training_table

NAN = np.nan
COLUMNS = {"kg": [1.5, 2.0, None, 4.0], "colour": ["red", None, "blue", "red"], "zip": [30, 10, 20, None]}
ENCODED = [[1.5, 1, 2], [2, NAN, 0], [NAN, 0, 1], [4, 1, NAN]]


def make_rows(columns):
    return list(zip(*columns.values(), strict=True))


NAMED_CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "dict": dict,
    "dicts": lambda columns: [dict(zip(columns, row, strict=True)) for row in make_rows(columns)],
    "named tuples": lambda columns: list(map(namedtuple("Row", columns)._make, make_rows(columns))),
}
CONTAINERS = NAMED_CONTAINERS | {
    "tuples": make_rows,
    "objects": lambda columns: np.array(make_rows(columns), object),
}


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_codes(container, repeats):
    data = CONTAINERS[container]({name: cells * repeats for name, cells in COLUMNS.items()})
    table, schema = read_training_table(data, "x", [1, -1])
    assert schema.categories == {1: ("blue", "red"), 2: (10, 20, 30)}
    assert_array_equal(table.to_points(allow_missing=True), ENCODED * repeats)
    assert_array_equal(schema.read_queries(data, "x").to_points(allow_missing=True), ENCODED * repeats)


@pytest.mark.parametrize("container", NAMED_CONTAINERS)
def test_queries_are_matched_by_name_and_by_value(container):
    schema = read_training_table(pd.DataFrame(COLUMNS), "x", ["zip", "colour"])[1]
    queries = NAMED_CONTAINERS[container]({"zip": [20, 99], "colour": ["green", "red"], "kg": [7, 8]})
    assert_array_equal(schema.read_queries(queries, "x").to_points(), [[7, -1, 1], [8, 1, -1]])
    all_missing = NAMED_CONTAINERS[container]({"zip": [None], "colour": [None], "kg": [None]})
    assert_array_equal(schema.read_queries(all_missing, "x").to_points(allow_missing=True), [[NAN] * 3])


@pytest.mark.parametrize(
    "point",
    [
        [4, "red", 10.0],
        np.array([4, "red", 10], object),
        {"zip": 10, "kg": 4, "colour": np.str_("red")},
        pd.Series({"zip": 10, "kg": 4, "colour": "red"}),
    ],
)
def test_one_record_is_a_point(point):
    table = read_training_table(pd.DataFrame(COLUMNS), "x", [1, 2])[1].read_queries(point, "x")
    assert (table.is_point, table.to_points().tolist()) == (True, [[4, 1, 0]])


CELLS, LEVELS = ["b", None, "a", "b"], ["unused", "b", "a"]
DICTIONARY = pa.DictionaryArray.from_arrays(pa.array([1, None, 2, 1], pa.uint8()), LEVELS)
CATEGORY_TABLES = {
    "pandas": pd.DataFrame({"c": pd.Categorical(CELLS, LEVELS, ordered=True)}),
    "pandas arrow": pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(DICTIONARY)}),
    "polars": pl.DataFrame({"c": pl.Series(CELLS, dtype=pl.Categorical)}),
    "polars enum": pl.DataFrame({"c": pl.Series(CELLS, dtype=pl.Enum(LEVELS))}),
    "arrow": pa.table({"c": DICTIONARY}),
    "arrow from polars": pl.DataFrame({"c": pl.Series(CELLS, dtype=pl.Categorical)}).to_arrow(),
    "a null level": pa.table({"c": pa.array(CELLS).dictionary_encode(null_encoding="encode")}),
    "a repeated level": pa.table({"c": pa.DictionaryArray.from_arrays([0, None, 1, 2], list("bab"))}),
    "chunks with their own levels": pa.table(
        {"c": pa.chunked_array([pa.array(half).dictionary_encode() for half in (CELLS[:2], CELLS[2:])])}
    ),
    "dict": {"c": pd.Categorical(CELLS, LEVELS)},
}


@pytest.mark.parametrize("container", CATEGORY_TABLES)
def test_category_dtype_is_encoded_by_value_and_not_by_its_own_codes(container):
    table, schema = read_training_table(
        CATEGORY_TABLES[container], "x", ["c"] if container in ("pandas", "polars enum") else None
    )
    assert schema.categories == {0: ("a", "b")}
    assert_array_equal(table.to_points(allow_missing=True).T, [[1, NAN, 0, 1]])
    other = TableSchema(1, ("c",), {0: ("b", "unused")})
    assert_array_equal(
        other.read_queries(CATEGORY_TABLES[container], "x").to_points(allow_missing=True).T, [[0, NAN, -1, 0]]
    )
    assert_array_equal(
        schema.read_queries(read_table(CATEGORY_TABLES[container], "x").slice_rows(2, 4), "x").to_points().T,
        [[0, 1]],
    )
    assert schema.read_queries(
        read_table(CATEGORY_TABLES[container], "x").slice_rows(0, 0), "x"
    ).to_points().shape == (0, 1)


Size = enum.Enum("Size", "SMALL LARGE")
DAYS = [datetime.datetime(2020, 1, 1), datetime.datetime(2021, 1, 1)]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([2, "b", 1.0, "a", 1, NAN, pd.NA, pd.NaT, np.ma.masked], (1, 2, "a", "b")),
        ([Size.SMALL, Size.LARGE], (Size.LARGE, Size.SMALL)),
        (np.array([2**62 + 1, 2**62] * 99), (2**62, 2**62 + 1)),
        (np.array([2**64 - 1, 0] * 99, np.uint64), (0, 2**64 - 1)),
        (np.int8([127, -128] * 99), (-128, 127)),
        (np.array([True, False] * 99), (False, True)),
        (np.array([0.5, -0.0, 0.0, NAN] * 99), (0, 0.5)),
        (np.full(200, NAN), ()),
        (np.ma.masked_equal([3, 9, 1] * 99, 9), (1, 3)),
        (np.array(["b", "", "a"]), ("", "a", "b")),
        (pd.Series([*DAYS, None]), tuple(DAYS)),
        (pl.Series([*DAYS, None]), tuple(DAYS)),
        (pd.cut([1, 5], [0, 2, 9]), (pd.Interval(0, 2), pd.Interval(2, 9))),
        (pc.run_end_encode(pa.array(["b", "b", None, "a"])), ("a", "b")),
        (pa.array(["b", None, "a"], pa.string_view()), ("a", "b")),
    ],
)
def test_categories_of_any_type_in_any_row_order(column, expected):
    table, schema = read_training_table({"c": column}, "x", ["c"])
    assert schema.categories[0] == expected
    assert set(table.to_points(allow_missing=True).ravel().tolist()) >= set(range(len(expected)))
    if not isinstance(column, pa.Array):
        reversed_table, other = read_training_table({"c": column[::-1]}, "x", ["c"])
        assert other == schema
        assert_array_equal(
            reversed_table.to_points(allow_missing=True)[::-1], table.to_points(allow_missing=True)
        )


def test_other_columns_keep_their_type_and_resolution():
    float32_table = np.float32([[0.1, 7], [0.2, 3]])
    for data in (
        float32_table,
        pd.DataFrame(float32_table),
        pd.DataFrame({0: float32_table[:, 0], 1: ["b", "a"]}),
    ):
        table = read_training_table(data, "x", [1])[0]
        assert {part.dtype for part in table.parts} == {np.dtype("f4")}
        assert_array_equal(table.to_points(), np.float32([[0.1, 1], [0.2, 0]]))
    assert float32_table[:, 1].tolist() == [7, 3]
    mixed = read_training_table([[np.float32(0.1), 0.1, "a"]], "x", [2])[0]
    assert mixed.get_resolutions()[:2] == [2**-22, 2**-51]


@pytest.mark.parametrize(
    ("dtype", "result_type", "resolution"),
    [("u1", "f4", 2**-51), ("i8", "f8", 2**-51), ("f2", "f4", 2**-9), (">f8", "f8", 2**-51)],
)
@pytest.mark.parametrize("masked", [False, True])
def test_single_array_of_any_dtype_is_not_split(dtype, result_type, resolution, masked):
    importance = np.array([[1, 7, 5], [2, 3, 9]], dtype)
    data = np.ma.masked_greater(importance, 6, copy=False) if masked else importance
    table = read_training_table(data, "x", [1])[0]
    assert ([part.dtype for part in table.parts], table.get_resolutions()[0]) == ([result_type], resolution)
    assert_array_equal(table.parts[0], [[1, NAN, 5], [2, 0, NAN]] if masked else [[1, 1, 5], [2, 0, 9]])
    assert data.tolist() == ([[1, None, 5], [2, 3, None]] if masked else [[1, 7, 5], [2, 3, 9]])


def test_float64_array_is_not_copied():
    array = np.ones((3, 2))
    table, schema = read_training_table(array, "x")
    assert schema == TableSchema(2)
    assert table.to_points() is schema.read_queries(array, "x").to_points() is array
    assert read_training_table(read_numeric_table(array, "x"), "x")[0].to_points() is array


@pytest.mark.parametrize("container", CONTAINERS)
def test_column_of_importance_0_is_not_read(container):
    data = CONTAINERS[container](
        {"id": ["a", None], "x": [1, 2], "bad": [np.inf, NAN], "big": [2**53 + 1, 0]}
    )
    table, schema = read_training_table(data, "x", [0], [0, 2, 0, 0])
    assert (schema.categories, schema.ignored_columns) == ({}, (0, 2, 3))
    assert (
        table.to_points().tolist()
        == schema.read_queries(data, "x").to_points().tolist()
        == [[0, 1, 0, 0], [0, 2, 0, 0]]
    )


NUMBERS = pd.DataFrame(np.eye(3), columns=list("abc"))


@pytest.mark.parametrize(
    "importance",
    [
        [1, 0.5, 0],
        np.float32([1, 0.5, -0.0]),
        pl.Series([1, 0.5, 0], strict=False),
        pa.array([1, 0.5, 0]),
        {"c": 0, 1: 0.5},
        pd.Series({"c": 0, "b": 0.5}),
    ],
)
def test_importance_in_any_form(importance):
    assert repr(read_training_table(NUMBERS, "x", None, importance)[1].importance) == "(1.0, 0.5, 0.0)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"importance": [1, -1, 1]}, "importance of column 'b' must be .*got -1"),
        ({"importance": {"c": NAN}}, "column 'c' must be .*got nan"),
        ({"importance": [1, 10**400, 1]}, "finite number"),
        ({"importance": [1, "2", 1]}, "column 'b' must be .*got '2'"),
        ({"importance": [1, 1]}, "must have 3 entries, got 2"),
        ({"importance": 2}, "importance must be .*got 2"),
        ({"importance": {1, 2, 3}}, "must be a number for each column"),
        ({"importance": [0, 0, 0]}, "got 0 for every column"),
        ({"importance": {"d": 1}}, "'d', which is not a column"),
        ({"importance": {"a": 1, 0: 2}}, "column 'a' twice"),
        ({"importance": pd.Series([1, 2], ["a", "a"])}, "column 'a' twice"),
        ({"categorical": "a"}, "must be a list"),
        ({"categorical": [3]}, "not a column"),
    ],
)
def test_invalid_option_raises_a_specific_error(options, message):
    with pytest.raises(ValueError, match=message):
        read_training_table(NUMBERS, "x", **options)


@pytest.mark.parametrize("container", CONTAINERS)
def test_unlisted_text_names_the_option(container):
    with pytest.raises(ValueError, match=r"column (1|'colour'): .*text.*`categorical`"):
        read_training_table(CONTAINERS[container](COLUMNS), "x", [2])


def test_cell_that_cannot_be_a_category_is_located():
    with pytest.raises(ValueError, match=r"row 1, column 'c': \[1\] is unhashable"):
        read_training_table(pl.DataFrame({"c": [None, [1]]}), "x", ["c"])


@pytest.mark.parametrize(
    ("fitted", "queried"),
    [
        (["10", "20"], [30.0, 20.0]),
        ([10, 20], ["30", "20"]),
        (["a"], [b"b", b"a"]),
        (np.float32([0.1]), [0.2, 0.1]),
        ([0.1], np.float32([0.2, 0.1])),
        (pd.Series(DAYS), [datetime.date.max, DAYS[0].date()]),
    ],
)
def test_retyped_category_is_not_treated_as_unseen(fitted, queried):
    schema = read_training_table({"zip": fitted}, "x", ["zip"])[1]
    assert schema.read_queries({"zip": queried[:1]}, "x").to_points().tolist() == [[-1]]
    with pytest.raises(ValueError, match=r"row 1, column 'zip'.* the type that it had in the fit"):
        schema.read_queries({"zip": queried}, "x")


def test_more_categories_than_float32_codes_are_refused(monkeypatch):
    assert np.float32(encoding.MAX_CATEGORIES - 1) == 2**24 - 1
    monkeypatch.setattr(encoding, "MAX_CATEGORIES", 2)
    with pytest.raises(ValueError, match="column 0 has 3 categories"):
        read_training_table([[1], [2], [3]], "x", [0])


@pytest.mark.parametrize(
    "clone", [lambda other: other, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_schema_and_its_copies_are_frozen(clone):
    original = read_training_table(COLUMNS, "x", [1, 2], {"kg": 2})[1]
    schema = clone(original)
    assert (schema, hash(schema)) == (original, hash(original))
    assert_array_equal(schema.read_queries(COLUMNS, "x").to_points(allow_missing=True), ENCODED)
    with pytest.raises(dataclasses.FrozenInstanceError):
        schema.column_count = 1
    with pytest.raises(TypeError):
        schema.categories[0] = ()
