"""Distinct categories stay distinct, and a category that has only changed type is refused."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from unitfree._input import read_training_table

LONDON = "Europe/London"
REPEATED_HOUR = [int(datetime(2021, 10, 31, hour, 30, tzinfo=UTC).timestamp()) * 10**9 for hour in (0, 1, 2)]
TIMES = {
    "naive nanoseconds": pa.array([-1, 0, 1], pa.timestamp("ns")),
    "aware nanoseconds": pa.array(
        [REPEATED_HOUR[1] + count for count in range(3)], pa.timestamp("ns", LONDON)
    ),
    "duration nanoseconds": pa.array([-1, 0, 1], pa.duration("ns")),
    "repeated hour": pa.array(REPEATED_HOUR, pa.timestamp("ns", LONDON)),
    "repeated hour in microseconds": pa.array(
        [count // 1000 for count in REPEATED_HOUR], pa.timestamp("us", LONDON)
    ),
}
CONTAINERS = {
    "arrow": lambda column: pa.table({"t": column}),
    "arrow dictionary": lambda column: pa.table({"t": column.dictionary_encode()}),
    "polars": lambda column: pl.DataFrame({"t": pl.Series(column)}),
    "pandas": lambda column: pa.table({"t": column}).to_pandas(),
    "pandas category": lambda column: pa.table({"t": column}).to_pandas().astype("category"),
    "list": lambda column: {"t": column.to_pylist()},
}


def read_codes(schema, data):
    return schema.read_queries(data, "queries").to_points()[:, 0].tolist()


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", TIMES)
def test_distinct_times_are_distinct_categories_in_every_container(name, container):
    column = TIMES[name]
    schema = read_training_table(CONTAINERS[container](column[::-1]), "train", ["t"])[1]
    for make_table in CONTAINERS.values():
        assert read_codes(schema, make_table(column)) == [0, 1, 2]
        filled = schema.fill_cells(
            make_table(column.take([0, None, None, None])), {0: ([1, 2, 3], [2, 1, 0])}
        )
        assert read_codes(schema, filled) == [0, 2, 1, 0]


@pytest.mark.parametrize("container", ["arrow", "polars"])
def test_times_of_day_keep_their_nanoseconds(container):
    column, make_table = pa.array([1000, 1001, 1002], pa.time64("ns")), CONTAINERS[container]
    schema = read_training_table(make_table(column), "train", ["t"])[1]
    codes = read_codes(schema, make_table(column))
    assert sorted(codes) == [0, 1, 2]
    filled = schema.fill_cells(make_table(column.take([0, None, None])), {0: ([1, 2], codes[1:])})
    assert pa.table(filled)["t"].combine_chunks() == column


def test_storage_unit_and_time_zone_do_not_change_a_category():
    schema = read_training_table({"t": np.array(["2020-01-01", "2021-01-01"], "M8[ns]")}, "train", ["t"])[1]
    assert read_codes(schema, {"t": [datetime(2021, 1, 1), np.datetime64("2020-01-01T00:00:00")]}) == [1, 0]
    schema = read_training_table({"t": TIMES["repeated hour"]}, "train", ["t"])[1]
    assert read_codes(schema, {"t": TIMES["repeated hour"].cast(pa.timestamp("s", "Asia/Tokyo"))}) == [
        0,
        1,
        2,
    ]


NOON = datetime(2020, 6, 1, 12)
AWARE_NOON = NOON.replace(tzinfo=ZoneInfo(LONDON))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "pair",
    [
        ("01", 1),
        (" 1.50", 1.5),
        ("1e3", 1000),
        ("true", True),
        ("FALSE", False),
        (Decimal("0.10"), 0.1),
        (Decimal("0.10"), "0.1"),
        (AWARE_NOON, NOON),
        (AWARE_NOON, NOON - timedelta(hours=1)),
        (AWARE_NOON, "2020-06-01T11:00:00Z"),
        (NOON, "2020-06-01T12:00:00.000000"),
        (date(2020, 6, 1), "2020-06-01 00:00:00"),
        (time(12), "12:00:00.000000000"),
    ],
    ids=repr,
)
def test_retyped_category_is_refused(pair, step):
    fitted, queried = pair[::step]
    schema = read_training_table({"c": [fitted]}, "train", ["c"])[1]
    with pytest.raises(ValueError, match=r"row 0, column 'c'.* the type that it had in the fit"):
        schema.read_queries({"c": [queried]}, "queries")


@pytest.mark.parametrize(
    ("fitted", "queried"),
    [
        (["01"], "1"),
        (["01", 5], "1"),
        (["true"], "1"),
        (["01"], 2),
        ([Decimal("0.10")], 0.2),
        ([AWARE_NOON], NOON.replace(tzinfo=UTC)),
        (pd.to_datetime([NOON]), NOON + timedelta(1)),
    ],
)
def test_different_value_is_an_unseen_category(fitted, queried):
    assert read_codes(read_training_table({"c": fitted}, "train", ["c"])[1], {"c": [queried]}) == [-1]
