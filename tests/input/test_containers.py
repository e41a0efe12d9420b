"""Records, dicts of columns, labelled arrays, quantities and sparse tables."""

import sqlite3
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass

import dask.array as da
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_array_equal

from unitfree import Neighbours, Regressor, Scaler
from unitfree._input import read_numeric_table

FRAME = pd.DataFrame({"kg": [1.0, 2, 4], "mm": [100.0, 130, 90]})
ARRAY, REVERSED_FRAME = FRAME.to_numpy(), FRAME[["mm", "kg"]]
MassFirstRow, LengthFirstRow = namedtuple("Forwards", "kg mm"), namedtuple("Backwards", "mm kg")


@dataclass
class Fruit:
    mm: float
    kg: float


def fetch_database_rows():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return [
            database.execute("select ? as mm, ? as kg", row).fetchone()
            for row in REVERSED_FRAME.values.tolist()
        ]


RECORDS = {
    "dicts": REVERSED_FRAME.to_dict("records"),
    "named tuples": list(REVERSED_FRAME.itertuples(index=False)),
    "series": [row for _, row in REVERSED_FRAME.iterrows()],
    "dataclasses": [Fruit(*row) for row in REVERSED_FRAME.values.tolist()],
    "database rows": fetch_database_rows(),
    "each in its own order": [LengthFirstRow(100, 1), MassFirstRow(2, 130), {"mm": 90, "kg": 4}],
}
TABLES = RECORDS | {
    "dict of lists": REVERSED_FRAME.to_dict("list"),
    "dict of series": dict(REVERSED_FRAME.items()),
    "dict of several kinds": {"mm": pl.Series([100, 130, 90]), "kg": pa.array([1, 2, 4])},
    "DataArray": xr.DataArray(REVERSED_FRAME),
    "Dataset": REVERSED_FRAME.to_xarray(),
}


@pytest.mark.parametrize("container", TABLES)
def test_table_with_names_is_matched_by_name(container):
    found = Neighbours.fit(FRAME).nearest(TABLES[container], 1)
    assert (found.indices.tolist(), found.distances.tolist()) == ([[0], [1], [2]], [[0]] * 3)
    assert Scaler.fit(TABLES[container]) == Scaler.fit(REVERSED_FRAME)


@pytest.mark.parametrize("container", RECORDS)
def test_record_is_a_point_matched_by_name(container):
    index = Neighbours.fit(FRAME)
    for row, record in enumerate(RECORDS[container]):
        assert index.nearest(record, 1).distances.tolist() == [0]
        assert_array_equal(index.scaler.transform(record), index.scaler.transform(ARRAY[row]))


@pytest.mark.parametrize("container", ["dicts", "named tuples", "dict of lists"])
def test_regressor_accepts_named_values(container):
    assert_array_equal(Regressor.fit(ARRAY, TABLES[container], k=1).predict(ARRAY), REVERSED_FRAME)


def test_dict_of_columns_is_transformed_to_a_dict():
    standardised = Scaler.fit(FRAME).transform(REVERSED_FRAME.to_dict("list"))
    assert pd.DataFrame(standardised).equals(Scaler.fit(FRAME).transform(FRAME))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"kg": 1, "nm": 2}, r"missing: \['mm'\]; not expected: \['nm'\]"),
        (next(FRAME.itertuples()), r"not expected: \['Index'\]"),
        ({"kg": 1, "mm": "2"}, "column 'mm': '2' is text"),
        ({"kg": FRAME.kg, "mm": FRAME.mm[::-1]}, "indexes differ"),
        (FRAME.to_dict(), "column 'kg' is a dict"),
        (xr.DataArray(da.from_array(ARRAY)), r"Dask collection.*compute\(\)"),
        (pa.scalar(1), "not a table"),
        (pl.Series([[1], [2]]), "its type is List"),
        ({}, "column 'kg': the value is missing"),
    ],
)
def test_unmatched_input_raises_a_specific_error(data, message):
    with pytest.raises(ValueError, match=message):
        Scaler.fit(FRAME).transform(data)


def test_single_record_is_refused_as_training_data():
    with pytest.raises(ValueError, match="is one record"):
        Scaler.fit({"kg": 1, "mm": 2})


def test_unlabelled_data_array_equals_its_numpy_array():
    assert Scaler.fit(xr.DataArray(ARRAY)) == Scaler.fit(ARRAY)
    model = Regressor.fit(xr.DataArray(ARRAY), xr.DataArray([5, 6, 7]), k=1)
    assert model.predict(xr.DataArray(ARRAY)).tolist() == [5, 6, 7]
    assert model.predict(xr.DataArray(ARRAY)[1]) == 6


@pytest.mark.parametrize(
    "wrap",
    [
        lambda quantity: quantity,
        list,
        lambda quantity: [list(row) for row in quantity],
        lambda quantity: [{"a": a, "b": b} for a, b in quantity],
        lambda quantity: {"a": quantity[:, 0], "b": quantity[:, 1]},
        xr.DataArray,
    ],
)
def test_quantity_is_refused_with_its_conversion(wrap):
    data = wrap(pint.Quantity(ARRAY, "m"))
    for call in Scaler.fit, Scaler.fit(ARRAY).transform, lambda y: Regressor.fit(ARRAY, y, k=1):
        with pytest.raises(ValueError, match=r"unit would be stripped. Pass \.m_as\(unit\)"):
            call(data)


@pytest.mark.parametrize("container", ["csr_matrix", "csc_array", "coo_array", "dok_array", "lil_matrix"])
def test_search_takes_a_sparse_table_as_the_dense_one(container):
    dense = np.float32([[0, 1], [2, 0], [0, 0], [3, 4]])
    sparse = getattr(scipy.sparse, container)(dense)
    index, expected = Neighbours.fit(sparse), Neighbours.fit(dense)
    assert index.scaler == expected.scaler
    assert_array_equal(index.nearest(sparse, 3).distances, expected.nearest(dense, 3).distances)


def test_sparse_table_that_is_too_large_is_refused_with_its_size():
    huge = scipy.sparse.coo_array(([1.0], ([0], [0])), shape=(2**30, 2**20))
    with pytest.raises(MemoryError, match=r"1,073,741,824 × 1,048,576 cells .* 8,388,608.0 GiB"):
        Neighbours.fit(huge)


def test_allow_missing_accepts_nan_but_not_infinity():
    assert_array_equal(
        read_numeric_table([[1, None], [2, 3]], "x").to_points([1], allow_missing=True), [[np.nan], [3]]
    )
    with pytest.raises(ValueError, match="row 1, column 1: inf"):
        read_numeric_table([[1, None], [2, np.inf]], "x").to_points(allow_missing=True)
    with pytest.raises(ValueError, match=r'row 0, column 1.*missing="skip"'):
        read_numeric_table([[1, None]], "x").to_points()
