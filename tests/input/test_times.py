"""Dates, timestamps and durations are measured and imputed alike in every container and storage unit."""

from datetime import UTC, date, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from saving.loaders import reload_via_skops

from unitfree import ConstantColumnError, Imputer, Neighbours, Scaler
from unitfree._input import read_training_table
from unitfree._input.time_arrays import UNIT_NANOSECONDS
from unitfree.sklearn import KNNImputer

PARIS, TOKYO = ZoneInfo("Europe/Paris"), ZoneInfo("Asia/Tokyo")
DAYS = [9, 0, None, 4, 31, 2]
X = [1.0, 2.0, 2.1, 2.2, 7.0, 4.0]
MAKERS = {
    "date": lambda days: date(2024, 10, 20) + timedelta(days),
    "naive": lambda days: datetime(2024, 10, 20, 1, 30) + timedelta(days),
    "aware": lambda days: (datetime(2024, 10, 18, 1, 30, tzinfo=UTC) + timedelta(days)).astimezone(PARIS),
    "duration": lambda days: timedelta(days - 3),
}
CONTAINERS = {
    "dict": dict,
    "records": lambda columns: [{"x": x, "t": t} for x, t in zip(*columns.values(), strict=True)],
    "object array": lambda columns: np.array(list(columns.values()), object).T,
    "pandas": pd.DataFrame,
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda columns: pl.from_arrow(pa.table(columns)),
    "arrow": pa.table,
    "dask": lambda columns: dd.from_pandas(
        pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype), chunksize=1
    ),
}


def make_columns(kind, days=DAYS):
    return {"x": X, "t": [None if count is None else MAKERS[kind](count) for count in days]}


def get_times(table):
    if isinstance(table, list | np.ndarray):
        return [row["t" if isinstance(row, dict) else 1] for row in table]
    column = table["t"].compute() if isinstance(table, dd.DataFrame) else table["t"]
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("kind", MAKERS)
def test_times_are_measured_as_nanoseconds_and_imputed_by_their_mean(kind, convert):
    columns = make_columns(kind)
    numbers = {"x": X, "t": [None if count is None else count * 86_400e9 for count in DAYS]}
    actual = Neighbours.fit(convert(columns), missing="skip").nearest(columns, k=3)
    expected = Neighbours.fit(numbers, missing="skip").nearest(numbers, k=3)
    assert_array_equal(actual.indices, expected.indices)
    assert_array_equal(actual.distances, expected.distances)

    table = convert(columns)
    filled = Imputer.fit(columns, k=2).transform(table)
    assert get_times(filled)[2] == MAKERS[kind](2)
    assert kind == "duration" or str(get_times(filled)[2]) == str(MAKERS[kind](2))  # the type and the zone
    assert all(str(getattr(filled, name, 0)) == str(getattr(table, name, 0)) for name in ("dtypes", "schema"))


@pytest.mark.parametrize("name", ["dict", "records", "pandas", "polars", "arrow"])
@pytest.mark.parametrize("kind", MAKERS)
def test_a_column_without_values_is_filled_with_the_training_type(kind, name):
    queries = CONTAINERS[name]({"x": [7.0], "t": [np.nan if name == "pandas" else None]})
    imputer = reload_via_skops(Imputer.fit(make_columns(kind), k=1), None)
    assert get_times(imputer.transform(queries)) == [MAKERS[kind](31)]


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.table, partial(dd.from_pandas, npartitions=1)]
)
@pytest.mark.parametrize("kind", ["aware", "duration"])
def test_a_naive_column_of_nat_takes_the_training_type(kind, convert):
    queries = convert(pd.DataFrame({"x": [7.0], "t": pd.NaT}))
    assert get_times(Imputer.fit(make_columns(kind), k=1).transform(queries)) == [MAKERS[kind](31)]


@pytest.mark.parametrize("unit, expected", [("D", 1), ("h", 32), ("s", 115_200), ("ns", 115_200 * 10**9)])
def test_the_mean_is_rounded_to_the_unit_of_the_column(unit, expected):
    imputer = Imputer.fit(np.array([[0, 5], [1, 6], [3, 7]], "M8[D]"), k=3)
    queries = np.array([["NaT", "1970-01-06"]], f"M8[{unit}]")
    for filled in imputer.transform(queries)[0], imputer.transform(queries[0]):
        assert (filled.dtype, filled.view(np.int64)[0]) == (queries.dtype, expected)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_the_estimator_imputes_nanosecond_times(zone):
    frame = pd.DataFrame(
        {"x": [1, 2, 1.5], "t": pd.to_datetime([0, 4000, None], unit="ns").tz_localize(zone)}
    )
    expected = pd.Timestamp(2000).tz_localize(zone)
    assert KNNImputer().fit_transform(frame)[2, 1] == expected
    filled = KNNImputer().set_output(transform="pandas").fit_transform(frame)
    assert (filled.t[2], filled.t.dtype) == (expected, frame.t.dtype)


@st.composite
def draw_times(draw):
    unit = draw(st.sampled_from(list(UNIT_NANOSECONDS)))
    limit = min(2**63 - 2, 2**70 // UNIT_NANOSECONDS[unit]) >> draw(st.integers(0, 20))
    return unit, draw(st.lists(st.integers(-limit, limit), min_size=1, max_size=5))


@given(draw_times(), draw_times())
def test_a_float_is_the_exact_time_from_the_earliest_training_time_rounded_once(train, queries):
    arrays = [np.array(counts, f"M8[{unit}]")[:, None] for unit, counts in (train, queries)]
    origin = min(train[1]) * UNIT_NANOSECONDS[train[0]]
    table = read_training_table(arrays[0], "train")[1].read_queries(arrays[1], "queries")
    expected = [float(count * UNIT_NANOSECONDS[queries[0]] - origin) for count in queries[1]]
    assert table.to_points()[:, 0].tolist() == expected


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 10**9), min_size=3, max_size=8, unique=True),
    st.sampled_from(["s", "ms", "us", "ns"]),
    st.integers(-(10**9), 10**9),
    st.integers(1, 3),
    st.randoms(),
)
def test_unit_zone_shift_row_order_and_chunking_change_no_bit(seconds, unit, shift, block_count, random):
    def make_frame(counts, unit, zone):
        return pd.DataFrame({"t": pd.to_datetime(counts, unit="s", utc=True).tz_convert(zone).as_unit(unit)})

    frame, shifted = make_frame(seconds, "s", UTC), [count + shift for count in seconds]
    other = dd.from_pandas(make_frame(random.sample(shifted, len(shifted)), unit, PARIS), block_count)
    index, expected = Neighbours.fit(other), Neighbours.fit(frame)
    assert index.scaler == expected.scaler
    found = index.nearest(make_frame(shifted, "ms", TOKYO), k=2)
    assert_array_equal(found.distances, expected.nearest(frame, k=2).distances)


def test_nanoseconds_are_kept_in_objects():
    times = pd.to_datetime([2**60 + 1, 2**60 + 2, 2**60 + 6], unit="ns")
    for column in times, list(times), list(times.to_numpy()), list(times.tz_localize(TOKYO)):
        assert Neighbours.fit({"t": column}).scaler.mu.tolist() == [2]


@pytest.mark.parametrize(
    "kind, cell, message",
    [
        ("naive", MAKERS["aware"](0), "without a time zone.*a time zone, or none"),
        ("aware", MAKERS["date"](0), "with a time zone.*a time zone, or none"),
        ("duration", MAKERS["date"](0), "not a duration"),
        ("date", "2024-10-20", "'2024-10-20' is not a date.*It is text: parse the column"),
        ("date", 5.0, "5.0 is not a date"),
        ("duration", np.timedelta64(1, "M"), "not a whole number of nanoseconds"),
    ],
)
def test_a_query_of_another_kind_is_refused(kind, cell, message):
    with pytest.raises(ValueError, match=f"row 0, column 't'.*{message}"):
        Neighbours.fit(make_columns(kind), missing="skip").nearest({"x": 1, "t": cell})


def test_invalid_training_times_are_refused():
    columns = make_columns("date", range(6))
    with pytest.raises(ValueError, match=r"row 1, column 't'.*as row 0 is"):
        Neighbours.fit({"t": [MAKERS["naive"](0), MAKERS["aware"](1)]})
    with pytest.raises(ConstantColumnError):
        Neighbours.fit(make_columns("date", [1] * 6))
    with pytest.raises(ValueError, match="scaler cannot cover column 't'"):
        Neighbours.fit(columns, scaler=Scaler([0, 0], [1, 1]))
    with pytest.raises(ValueError, match="is not a date"):
        Neighbours.fit(columns).nearest(np.array([1.0, 2.0]))


def test_a_duration_converts_to_the_unit_of_a_time_column():
    schema = read_training_table(make_columns("date"), "train")[1]
    for duration in timedelta(weeks=1), np.timedelta64(1, "W"), pd.Timedelta(days=7):
        assert schema.convert_duration(1, duration) == 7 * 86_400e9
    for column, value in (1, 7), (1, np.timedelta64(1, "M")), (1, pd.NaT), (0, timedelta(1)):
        with pytest.raises(ValueError, match="expected a"):
            schema.convert_duration(column, value)


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("condition, expected", [("less", [1, 5]), (timedelta(days=2), [1, 3, 5])])
def test_a_constraint_reads_times_that_columns_omits(convert, condition, expected):
    table = convert(make_columns("date"))
    x, t = (0, 1) if isinstance(table, np.ndarray) else ("x", "t")
    index = Neighbours.fit(table, columns=[x], constraints={t: condition})
    query = {"x": 0, "t": MAKERS["naive"](2) if condition == "less" else MAKERS["date"](2)}
    assert index.within(query, np.inf).indices.tolist() == expected
    with pytest.raises(ValueError, match=r"missing: \['t'\]|found 1"):
        index.within({"x": 0, "other": 1} if x else [0], np.inf)
