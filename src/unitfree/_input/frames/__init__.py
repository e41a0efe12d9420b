"""Reads and writes data frames column by column, so that no column is converted to another's dtype.

Each library has an adapter module, imported on first use, with the functions `get_names`, `get_columns`,
`wrap_series`, `build_frame` and `replace_columns`.
"""

from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import make_not_a_table_error
from ..categories import normalise_levels
from ..containers import cache_by_class, get_packages, is_instance_of_library, is_list
from ..series import Series
from ..table import ColumnNames, Table, format_column_label, read_unique_names
from . import streams

_ADAPTER_NAMES = {"pandas": "pandas", "modin": "pandas", "polars": "polars", "pyarrow": "arrow"}
_NAN_BYTES = np.float64(np.nan).tobytes()
Fills = Mapping[int, tuple[NDArray[np.intp], NDArray[Any]]]  # by column: row indices and new values
Levels = Mapping[int, tuple[Any, ...]]  # by ordinal column: the levels of the fit


def is_from_library(data: object) -> bool:
    return not is_list(data) and (
        is_instance_of_library(data, "narwhals", *_ADAPTER_NAMES) or streams.is_stream(data)
    )


def is_series(data: object) -> bool:
    # Check the type, because a pandas instance exposes its column or row labels as attributes.
    return not (hasattr(type(data), "columns") or streams.is_stream(data))


def is_column(value: Any) -> bool:
    """Return whether a dict's `value` is a column, and not one cell of a record."""
    return _is_container_type(type(value)) and getattr(value, "ndim", 1) != 0


@cache_by_class
def _is_container_type(cls: type) -> bool:
    return hasattr(cls, "__len__") and not issubclass(cls, str | bytes)


def to_native(data: Any, input_name: str) -> Any:
    """Return `data` as its library's own in-memory frame or series. A stream becomes an Arrow table."""
    if streams.is_stream(data):
        return streams.read_stream(data)
    if hasattr(type(data), "collect"):
        raise ValueError(f"{input_name} is a lazy frame. Pass .collect().")
    if not hasattr(type(data), "__len__"):
        raise make_not_a_table_error(data, input_name)
    return data.to_native() if is_instance_of_library(data, "narwhals") else data


def _get_adapter(data: object) -> ModuleType:
    return _import_adapter(get_packages(type(data)))


@lru_cache
def _import_adapter(packages: frozenset[str]) -> ModuleType:
    name = next((name for library, name in _ADAPTER_NAMES.items() if library in packages), "dicts")
    return import_module(f"{__name__}.{name}")


def wrap_series(data: Any, input_name: str) -> Series:
    column: Series = _get_adapter(data).wrap_series(data, input_name)
    return column


def wrap_columns(frame: Any, input_name: str) -> list[Series]:
    adapter = _get_adapter(frame)
    if not isinstance(frame, Mapping):
        return [adapter.wrap_series(column, input_name) for column in adapter.get_columns(frame)]
    wrapped = [wrap_series(column, f"{input_name}, column {name!r}") for name, column in frame.items()]
    adapter.check_same_rows(frame, input_name)
    return wrapped


def read_frame(frame: Any, input_name: str) -> Table:
    adapter = _get_adapter(frame)
    names = read_unique_names(adapter.get_names(frame), input_name)
    if hasattr(adapter, "to_single_array") and (block := adapter.to_single_array(frame)) is not None:
        return Table([block], len(block), len(names), input_name, names=names, frame=frame)
    wrapped = wrap_columns(frame, input_name)
    row_count = len(wrapped[0].native) if wrapped else 0
    table = Table([], row_count, len(names), input_name, names=names, frame=frame)
    placeholder = np.ndarray((row_count, 1), buffer=_NAN_BYTES, strides=(0, 0))  # a faster `broadcast_to`
    for column_index, column in enumerate(wrapped):
        array = column.to_array()
        table.parts.append(placeholder if array is None else array[:, None])
        if array is None:
            table.non_numeric[column_index] = column
    return table


def write_frame(table: Table, names: ColumnNames, parts: list[NDArray[Any]]) -> Any:
    """Return a frame of the type that `table` was read from, with its index and its nulls."""
    result = _get_adapter(table.frame).build_frame(table.frame, names, parts)
    return streams.restore_library(table.source, table.frame, result)


def fill_frame(frame: Any, fills: Fills, input_name: str, levels: Levels) -> Any:
    adapter, wrapped, changed = _get_adapter(frame), wrap_columns(frame, input_name), {}
    for column_index, (row_indices, values) in fills.items():
        try:
            changed[column_index] = _ensure_levels(
                wrapped[column_index], values, levels.get(column_index)
            ).fill_rows(row_indices, values)
        except (TypeError, ValueError) as error:
            label = format_column_label(column_index, tuple(adapter.get_names(frame)))
            raise ValueError(
                f"{input_name}, {label}: its type cannot hold {values.tolist()[0]!r}. "
                "Give the column the type that it had in the fit."
            ) from error
    return adapter.replace_columns(frame, changed)


def _ensure_levels(column: Series, values: NDArray[Any], fitted_levels: tuple[Any, ...] | None) -> Series:
    """Give an ordered `column` that lacks one of `values` the fitted levels, since appending breaks order."""
    if fitted_levels is None or not column.is_ordered():
        return column
    declared = normalise_levels(column.get_levels())
    if set(declared).issuperset(values.tolist()):
        return column
    return column.set_levels(list(dict.fromkeys((*fitted_levels, *declared))))
