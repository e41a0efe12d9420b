"""Finds the shape and the column names of any input. Cells are validated later, when they are converted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import arrays, cells, frames, lists, records
from .containers import is_dask, is_instance_of_library, is_list, is_list_of_records, is_record, is_sparse
from .table import ColumnNames, Table, read_unique_names

MAX_COLUMNS = 2**20  # The error bounds of the filters and distances are proved up to this.


def read_numeric_table(data: Any, input_name: str, allow_point: bool = False) -> Table:
    """Return `data` as a table of numbers. With `allow_point`, 1-D data or one record is read as one row."""
    table = read_table(data, input_name, allow_point)
    if table.is_records and not allow_point:
        check_column_count(table.column_count, input_name)
    if table.non_numeric:
        table.check_numeric()
    return table


def read_table(data: Any, input_name: str, allow_point: bool = False) -> Table:
    """Like `read_numeric_table`, but keep a frame's text, category and time columns for a schema to read."""
    if isinstance(data, Table):
        return data
    table = (
        _read_array(data, input_name, allow_point)
        if type(data) is np.ndarray
        else _read_container(data, input_name, allow_point)
    )
    if table.column_count or not table.is_records:  # A query record may omit every key.
        check_column_count(table.column_count, input_name)
    table.source = data
    return table


def check_column_count(column_count: int, input_name: str) -> None:
    if not 0 < column_count <= MAX_COLUMNS:
        raise ValueError(f"{input_name} has {column_count or 'no'} columns. Pass from 1 to {MAX_COLUMNS:,}.")


def make_shape_error(input_name: str, shape: tuple[int, ...]) -> ValueError:
    if shape == (0,):
        return ValueError(f"{input_name} has no rows. Pass a 2-D table of rows and columns.")
    hint = " For a single column, use reshape(-1, 1) or a one-column frame." * (len(shape) == 1)
    return ValueError(f"{input_name} has shape {shape}. Pass a 2-D table of rows and columns.{hint}")


def _read_container(data: Any, input_name: str, allow_point: bool) -> Table:
    if type(data) in (list, tuple) and (floats := lists.try_pack_floats(data)) is not None:
        table = _read_array(floats, input_name, allow_point)
        table.python_rows = data
        return table
    if type(data) is not dict and frames.is_from_library(data):
        data = frames.to_native(data, input_name)
        return (
            _read_series(data, input_name, allow_point)
            if frames.is_series(data)
            else frames.read_frame(data, input_name)
        )
    if type(data) is dict or (is_record(type(data)) and not is_sparse(data) and not is_dask(data)):
        if isinstance(data, Mapping) and any(map(frames.is_column, data.values())):
            return frames.read_frame(data, input_name)
        return _read_record(data, input_name, allow_point)
    if is_list_of_records(data):
        return _read_records(data, input_name, is_point=False)
    table = _read_array(arrays.as_array(data, input_name), input_name, allow_point)
    if is_list(data):
        table.python_rows = data
    if is_instance_of_library(data, "xarray") and hasattr(type(data), "indexes"):
        column_labels = data.indexes.get(data.dims[-1])
        table.names = None if column_labels is None else read_unique_names(column_labels, input_name)
        table.series_name = data.name if table.is_point else None
    return table


def _read_array(
    array: NDArray[Any], input_name: str, allow_point: bool, names: ColumnNames | None = None
) -> Table:
    if array.dtype.names:
        raise ValueError(
            f"{input_name} is a structured array. Pass pandas.DataFrame(array), or stack its fields."
        )
    is_point = allow_point and array.ndim == 1
    if array.ndim != 2 and not is_point:
        raise make_shape_error(input_name, array.shape)
    part = array[None] if is_point else array
    return Table([part], len(part), part.shape[1], input_name, is_point, names)


def _read_record(record: Any, input_name: str, allow_point: bool) -> Table:
    if not allow_point:
        raise ValueError(f"{input_name} is one record. Pass a list of records, or a dict of columns.")
    return _read_records([record], input_name, is_point=True)


def _read_records(data: Any, input_name: str, is_point: bool) -> Table:
    names, rows = records.split_names_and_rows(data, input_name)
    part = lists.convert_record_rows(rows, input_name)
    return Table(
        [part], len(rows), len(names), input_name, is_point, names, is_records=True, python_rows=rows
    )


def _read_series(series: Any, input_name: str, allow_point: bool) -> Table:
    """Read `series` as one point. The index of a pandas series holds its column names."""
    if not allow_point:
        raise make_shape_error(input_name, (len(series),))
    names = read_unique_names(series.index, input_name) if hasattr(type(series), "iloc") else None
    column = frames.wrap_series(series, input_name)
    try:
        table = _read_array(column.to_cells(), input_name, True, names)
    except cells.InvalidCellError:  # a series of lists
        raise column.make_dtype_error(input_name) from None
    table.series_name = getattr(series, "name", None)
    table.is_records = names is not None
    return table
