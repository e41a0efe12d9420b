"""Fills cells in a copy of the caller's table, keeping its container and its column types."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from . import arrays, categories, frames, lists, records
from .containers import is_instance_of_library, is_list, is_record, is_sparse
from .frames import Fills, Levels
from .table import Table


def fill_table(table: Table, fills: Fills, levels: Levels) -> Any:
    """Return a filled copy of `table.source`. The keys of `fills` and `levels` index the source's columns."""
    data, input_name = table.source, table.input_name
    if data is None:
        raise ValueError(
            f"{input_name} is a block of rows, which has no container to fill. Pass the full table."
        )
    if table.is_point:
        by_column = {column: arrays.list_cells(values)[0] for column, (_, values) in fills.items()}
        if table.is_records and frames.is_from_library(data):
            data = frames.to_native(data, input_name)
            if len(data) < table.column_count:
                data = data.reindex(_list_source_names([data], table))
        elif table.is_records:
            names = _list_source_names([data], table)
            return _fill_record(
                data, {names[column]: value for column, value in by_column.items()}, input_name
            )
        return _fill_point(data, by_column, input_name)
    if frames.streams.is_stream(data):  # It may not be readable twice.
        filled = frames.fill_frame(table.frame, fills, input_name, levels)
        return frames.streams.restore_library(data, table.frame, filled)
    if frames.is_from_library(data):
        return frames.fill_frame(frames.to_native(data, input_name), fills, input_name, levels)
    if is_list(data):
        return _fill_rows(data, fills, table)
    if isinstance(data, Mapping) and not is_sparse(data):
        return frames.fill_frame(data, fills, input_name, levels)
    return _fill_array_like(
        data, [((row_indices, column), values) for column, (row_indices, values) in fills.items()], input_name
    )


def _fill_array_like(data: Any, fills: list[Any], input_name: str) -> Any:
    result = arrays.fill_array(arrays.as_array(data, input_name), fills)
    if is_sparse(data):
        return type(data)(result)
    return data.copy(data=result) if is_instance_of_library(data, "xarray") else result


def _list_source_names(data: Any, table: Table) -> list[Hashable]:
    """Return the names in the records `data`, and then the names of `table` that every record omits."""
    return list(
        dict.fromkeys((*records.split_names_and_rows(data, table.input_name)[0], *(table.names or ())))
    )


def _fill_rows(data: Any, fills: Fills, table: Table) -> Any:
    has_records, input_name = is_record(type(data[0])), table.input_name
    names = _list_source_names(data, table) if has_records else None
    by_row: dict[int, dict[Any, Any]] = defaultdict(dict)
    for column, (row_indices, values) in fills.items():
        for row, value in zip(row_indices.tolist(), arrays.list_cells(values), strict=True):
            by_row[row][column if names is None else names[column]] = value
    fill = _fill_record if has_records else _fill_point
    return lists.fill_sequence(
        data, {row_index: fill(row, by_row[row_index], input_name) for row_index, row in enumerate(data)}
    )


def _fill_record(record: Any, values: dict[Hashable, Any], input_name: str) -> Any:
    """Return a copy of `record` with `values` set by name. If it cannot gain a name, it becomes a dict."""
    if type(record) is dict:
        return record | values
    fields = records.get_fields(record, input_name)
    if dataclasses.is_dataclass(record) and values.keys() <= fields.keys():
        result = copy.copy(record)
        for name, value in values.items():
            object.__setattr__(result, str(name), value)  # it may be frozen
        return result
    if not (is_list(record) or frames.is_from_library(record)) or not values.keys() <= fields.keys():
        return {**fields, **values}
    index_by_name = categories.index_values(fields)
    return _fill_point(record, {index_by_name[name]: value for name, value in values.items()}, input_name)


def _fill_point(point: Any, values: dict[int, Any], input_name: str) -> Any:
    if is_list(point):
        return lists.fill_sequence(point, values)
    columns_by_type = defaultdict(list)  # one array for all would turn booleans and integers into floats
    for column, value in values.items():
        columns_by_type[type(value)].append(column)
    fills = [
        (np.array(columns, np.intp), categories.as_array([values[column] for column in columns]))
        for columns in columns_by_type.values()
    ]
    if not frames.is_from_library(point):
        return _fill_array_like(point, fills, input_name)
    point = copy.copy(frames.to_native(point, input_name))
    for column_indices, new_values in fills:
        point = frames.wrap_series(point, input_name).fill_rows(column_indices, new_values)
    return point
