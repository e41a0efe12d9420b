"""Frames of pandas, polars and pyarrow are read by name and by column, and keep their type."""

import datetime
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from unitfree import Classifier, ConstantColumnError, Moments, Neighbours, Scaler
from unitfree._input import read_numeric_table, read_table, read_training_table
from unitfree._input.series import MAX_LISTED_TEXT

COLUMNS = {"kg": [1.0, 2.0, 4.5], "mm": [100, 130, 90], "ripe": [True, False, True]}
ARRAY = np.array(list(COLUMNS.values()), float).T
FRAME_FACTORIES = {
    "pandas": lambda columns: pa.table(columns).to_pandas(integer_object_nulls=True, date_as_object=False),
    "pandas nullable": lambda columns: pa.table(columns).to_pandas(types_mapper=NULLABLE_DTYPES.get),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda columns: pl.from_arrow(pa.table(columns)),
    "pyarrow": pa.table,
}
NULLABLE_DTYPES = {
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.float64(): pd.Float64Dtype(),
    pa.float32(): pd.Float32Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


@pytest.fixture(params=FRAME_FACTORIES)
def make_frame(request):
    return FRAME_FACTORIES[request.param]


def test_frame_is_transformed_like_an_array_and_keeps_its_type(make_frame):
    frame, array_scaler = make_frame(COLUMNS), Scaler.fit(ARRAY)
    scaler = Scaler.fit(frame)
    standardised = scaler.transform(frame)
    assert type(standardised) is type(frame)
    assert tuple(nw.from_native(standardised).columns) == scaler.names == tuple(COLUMNS)
    assert_array_equal(np.asarray(standardised), array_scaler.transform(ARRAY))
    assert_array_equal(
        scaler.inverse_transform(standardised), array_scaler.inverse_transform(array_scaler.transform(ARRAY))
    )
    assert_array_equal(scaler.transform(ARRAY), array_scaler.transform(ARRAY))
    assert np.asarray(scaler.transform(frame[:0])).shape == (0, 3)


def test_columns_are_matched_by_name_across_libraries(make_frame):
    train, reversed_frame = pd.DataFrame(COLUMNS), make_frame(dict(reversed(COLUMNS.items())))
    assert_array_equal(Scaler.fit(train).transform(reversed_frame), Scaler.fit(ARRAY).transform(ARRAY))
    assert Neighbours.fit(train).nearest(reversed_frame, 1).indices.tolist() == [[0], [1], [2]]
    assert Moments.of(train) + Moments.of(reversed_frame) == Moments.of(pd.concat([train, train]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": [1, 2, 3]}, r"not expected: \['extra'\]"),
        ({"mm": None}, r"missing: \['mm'\]"),
        ({"mm": ["1", "2", "3"]}, "column 'mm'.* text"),
        ({"mm": [datetime.datetime(2020, 1, day) for day in (1, 2, 3)]}, "column 'mm'.* date or time"),
        ({"mm": pa.array(["a", "b", "a"]).dictionary_encode()}, "column 'mm'.* not a number"),
        ({"mm": [[1], [2], [3]]}, "column 'mm'.* not a number"),
        ({"mm": [1, None, 3]}, "row 1, column 'mm'.* missing"),
        ({"mm": [None] * 3}, "row 0, column 'mm'.* missing"),
        ({"ripe": [True, False, None]}, "row 2, column 'ripe'.* missing"),
        ({"kg": [1, np.inf, 3]}, "row 1, column 'kg'.* not finite"),
        ({"mm": [0, 2**53 + 1, 2]}, "row 1, column 'mm'.* integer"),
        ({"mm": [None, 2**53 + 1, 2]}, "row 1, column 'mm'.* integer"),
        ({"mm": pa.array([0, 2**64 - 1, 2], pa.uint64())}, "row 1, column 'mm'.* integer"),
    ],
)
def test_errors_name_the_column(make_frame, change, message):
    frame = make_frame({name: cells for name, cells in (COLUMNS | change).items() if cells is not None})
    index = Neighbours.fit(make_frame(COLUMNS))
    for call in (index.scaler.transform, lambda queries: index.nearest(queries, 1)):
        with pytest.raises(ValueError, match=message):
            call(frame)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame(ARRAY, columns=list("aba")), pa.table(list(ARRAY.T), list("aba"))]
)
def test_repeated_name_is_refused(frame):
    with pytest.raises(ValueError, match=r"more than one.*\['a'\]"):
        Scaler.fit(frame)


def test_skipped_cells_stay_missing(make_frame):
    frame = make_frame({"a": [1, None, 3], "b": [None, True, False], "c": [0.5, 1.5, None]})
    scaler = Scaler.fit(frame, missing="skip")
    standardised = scaler.transform(frame)
    assert_array_equal(standardised, [[-1, np.nan, -1], [np.nan, 1, 1], [1, -1, np.nan]])
    for result in standardised, scaler.inverse_transform(standardised):
        assert [nw.from_native(result)[name].null_count() for name in "abc"] == [1, 1, 1]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, pa.record_batch])
def test_null_and_nan_stay_distinct(frame):
    original = frame({"empty": pa.array([None] * 4, pa.float64()), "a": [1.0, None, np.nan, 3.0]})
    scaler = Scaler.fit(original, missing="skip", constant="drop")
    restored = scaler.inverse_transform(scaler.transform(original))
    assert type(restored) is type(original)
    assert repr(pa.table(restored).to_pydict()) == repr(pa.table(original).to_pydict())


FLOAT32_VALUES = np.float32([1.1, 1.3, 9])
NARROW_FLOAT_TABLES = {
    "sparse": (pd.DataFrame({"a": pd.arrays.SparseArray(FLOAT32_VALUES)}), 2**-22),
    "sparse, filled with 0": (
        pd.DataFrame({"a": pd.arrays.SparseArray(FLOAT32_VALUES, fill_value=0.0)}),
        2**-22,
    ),
    "sparse with a gap": (pd.DataFrame({"a": pd.arrays.SparseArray(np.float32([1, np.nan, 2]))}), 2**-22),
    "objects": (pd.DataFrame({"a": pd.Series(list(FLOAT32_VALUES), dtype=object)}), 2**-22),
    "runs": (pa.table({"a": pc.run_end_encode(pa.array(FLOAT32_VALUES))}), 2**-22),
    "runs with a null": (pa.table({"a": pc.run_end_encode(pa.array([1, None, 2], pa.float32()))}), 2**-22),
    "half": (pa.table({"a": np.float16(FLOAT32_VALUES)}), 2**-9),
    "half with a null": (
        pa.table({"a": pa.array(np.float16(FLOAT32_VALUES), mask=FLOAT32_VALUES > 2)}),
        2**-9,
    ),
    "half in pandas": (
        pa.table({"a": np.float16(FLOAT32_VALUES)}).to_pandas(types_mapper=pd.ArrowDtype),
        2**-9,
    ),
    "a dict's list": ({"a": [FLOAT32_VALUES[0], None, 2.5]}, 2**-22),
    "records": ([{"a": value} for value in FLOAT32_VALUES], 2**-22),
    "rows of a frame": ([pd.Series([value]) for value in FLOAT32_VALUES], 2**-22),
    "masked rows": (list(np.ma.masked_greater(FLOAT32_VALUES[:, None], 2)), 2**-22),
}


@pytest.mark.parametrize("container", NARROW_FLOAT_TABLES)
def test_narrow_float_keeps_its_resolution_in_any_container(container):
    data, resolution = NARROW_FLOAT_TABLES[container]
    assert Scaler.fit(data, missing="skip").resolution.tolist() == [resolution]


@pytest.mark.parametrize("series", [pd.Series, lambda cells, name: pl.Series(name, cells), xr.DataArray])
def test_series_named_after_a_column_is_refused(series):
    index = Neighbours.fit(pd.DataFrame(COLUMNS))
    for call in index.scaler.transform, lambda query: index.nearest(query, 1):
        with pytest.raises(ValueError, match="series named 'kg'"):
            call(series(ARRAY[:, 0], name="kg"))
    assert index.nearest(series(ARRAY[1], name="second"), 1).indices.tolist() == [1]


def test_only_text_labels_are_names_on_request():
    for labels, names in ([2, 0, 1], None), (["a", 1, "c"], None), (list("abc"), tuple("abc")):
        assert read_numeric_table(pd.DataFrame(ARRAY, columns=labels), "X").keep_text_names().names == names


def test_frame_wrapped_by_narwhals_is_its_native_frame(make_frame):
    assert Scaler.fit(nw.from_native(make_frame(COLUMNS))) == Scaler.fit(make_frame(COLUMNS))


def test_each_column_keeps_its_type_and_resolution(make_frame):
    frame = make_frame({"single": pa.array([1, 3, None], pa.float32()), "double": [1, 1 + 2**-23, 1]})
    scaler = Scaler.fit(frame, missing="skip")
    assert scaler.resolution.tolist() == [2**-22, 2**-51]
    assert nw.from_native(scaler.transform(frame)).schema.dtypes() == [nw.Float32, nw.Float64]


def test_large_integers_and_decimals_that_fit_are_read_exactly(make_frame):
    frame = make_frame({"n": [2**60, 2**61], "d": [Decimal("0.25"), Decimal("0.75")]})
    assert Scaler.fit(frame).mu.tolist() == [1.5 * 2**60, 0.5]


def test_constant_column_is_named_dropped_and_restored(make_frame):
    frame = make_frame({"a": [1, 3], "same": [7, 7], "b": [4, 2]})
    with pytest.raises(ConstantColumnError, match=r"column 'same' is constant \(value 7"):
        Scaler.fit(frame)
    scaler = Scaler.fit(frame, constant="drop")
    standardised = nw.from_native(scaler.transform(frame))
    assert standardised.to_dict(as_series=False) == {"a": [-1, 1], "b": [1, -1]}
    restored = nw.from_native(scaler.inverse_transform(standardised.select("b", "a").to_native()))
    assert list(restored.to_dict(as_series=False).items()) == [("a", [1, 3]), ("same", [7, 7]), ("b", [4, 2])]
    assert Neighbours.fit(frame, constant="drop").nearest(frame, 1).indices.tolist() == [[0], [1]]


@pytest.mark.parametrize(
    "names",
    [
        pd.Index([2, 0, 1]),
        pd.RangeIndex(3),
        pd.Index([1, "1", 1.5]),
        pd.Index(["columns", "column_names", "collect"], name="attribute"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["what", "when"]),
    ],
)
def test_pandas_keeps_its_index_and_any_names_and_a_row_is_a_query(names):
    frame = pd.DataFrame(ARRAY, pd.Index(["x", "x", "w"], name="id"), names)
    model, reversed_frame = Classifier.fit(frame, list("pqr"), k=1), frame.iloc[:, ::-1]
    expected = pd.DataFrame(Scaler.fit(ARRAY).transform(ARRAY), frame.index, names)
    pd.testing.assert_frame_equal(model.scaler.transform(reversed_frame), expected)
    for row in (
        frame.iloc[1],
        reversed_frame.iloc[1],
        pd.Series(ARRAY[1], names).sort_index(key=lambda i: i.map(str)),
    ):
        assert model.predict(row) == "q"
        assert_array_equal(model.scaler.transform(row), expected.iloc[1])


@pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array, lambda cells: pa.chunked_array([cells])])
def test_series_without_names_is_one_point(series):
    scaler = Scaler.fit(pd.DataFrame(COLUMNS))
    assert_array_equal(scaler.transform(series(ARRAY[1])), scaler.transform(ARRAY[1]))
    assert scaler.transform(series(np.float32(ARRAY[1]))).dtype == np.float32
    with pytest.raises(ValueError, match="one-column frame"):
        Scaler.fit(series(ARRAY[1]))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [5, 40_000])
def test_pandas_frame_of_one_type_in_any_layout(rows, order):
    array = np.array(np.random.default_rng(8).normal(size=(rows, 3)) * [1, 0, 9], np.float32, order=order)
    frame, array_scaler = (
        pd.DataFrame(array, columns=list("abc"), copy=False),
        Scaler.fit(array, constant="drop"),
    )
    scaler, standardised = Scaler.fit(frame, constant="drop"), array_scaler.transform(array)
    for result, expected in [
        (scaler.transform(frame), pd.DataFrame(standardised, columns=list("ac"))),
        (
            scaler.inverse_transform(scaler.transform(frame)),
            pd.DataFrame(array_scaler.inverse_transform(standardised), columns=list("abc")),
        ),
    ]:
        pd.testing.assert_frame_equal(result, expected, check_exact=True)


def test_arrow_batches_and_chunks_are_equivalent():
    table = pa.table(COLUMNS)
    assert Scaler.fit(table.to_batches()[0]) == Scaler.fit(pa.concat_tables([table[:1], table[1:]]))


def test_lazy_frame_is_refused():
    with pytest.raises(ValueError, match=r"\.collect\(\)"):
        Scaler.fit(pl.LazyFrame(COLUMNS))


def test_nothing_aliases_the_callers_frame():
    buffer = ARRAY.copy()
    frame = pd.DataFrame(buffer, copy=False)
    index = Neighbours.fit(frame)
    standardised = index.scaler.transform(frame)
    standardised.iloc[0, 0] = 99
    assert_array_equal(buffer, ARRAY)
    buffer[:] = 0
    assert index.nearest(ARRAY, 1).distances.tolist() == [[0]] * 3
    assert_array_equal(standardised[1:], index.scaler.transform(ARRAY[1:]))


def test_two_frames_are_matched_with_each_other_when_the_scaler_has_no_names():
    frame = pd.DataFrame({"mass": [1.0, 2], "length": [100.0, 130]})
    scaler = Scaler.fit(frame.to_numpy())
    assert scaler.squared_distance(frame, frame[["length", "mass"]]).tolist() == [0, 0]


def test_inverse_keeps_a_frames_names_when_the_fit_had_none():
    scaler = Scaler.fit([[1, 7, 2], [3, 7, 6]], constant="drop")
    for names, restored in (["a", "c"], ["a", 1, "c"]), ([0, 1], [0, 1, 2]):
        frame = scaler.inverse_transform(pd.DataFrame([[1.0, -1.0]], columns=names))
        assert (frame.columns.tolist(), frame.values.tolist()) == (restored, [[3, 7, 2]])


TEXT_COLUMNS = {
    "pandas": lambda cells: pd.DataFrame({"a": pd.Series(cells, dtype="str")}),
    "pandas nullable": lambda cells: pd.DataFrame({"a": pd.Series(cells, dtype="string[python]")}),
    "polars": lambda cells: pl.DataFrame({"a": cells}),
    "polars categorical": lambda cells: pl.DataFrame({"a": cells}, {"a": pl.Categorical}),
    "polars enum": lambda cells: pl.DataFrame({"a": cells}, {"a": pl.Enum(["é", "unused", "b", ""])}),
    "pyarrow": lambda cells: pa.table({"a": pa.chunked_array([cells[:2], cells[2:]])}),
    "pyarrow large": lambda cells: pa.table({"a": pa.array(cells, pa.large_string())}),
    "pyarrow view": lambda cells: pa.table({"a": pa.array(cells, pa.string_view())}),
}


@pytest.mark.parametrize("repeat_count", [1, MAX_LISTED_TEXT])
@pytest.mark.parametrize("library", TEXT_COLUMNS)
def test_short_and_long_text_columns_give_the_same_cells_and_codes(library, repeat_count):
    cells = ["b", None, "é", "", "b"] * repeat_count
    frame = TEXT_COLUMNS[library](cells)
    assert read_table(frame, "data").non_numeric[0].to_cells().tolist() == cells
    table, schema = read_training_table(frame, "data", categorical=["a"])
    assert schema.categories == {0: ("", "b", "é")}
    assert_array_equal(table.get_column(0), [1, np.nan, 2, 0, 1] * repeat_count)
