"""Validates the labels of a classifier and the values of a regressor."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import categories, cells, frames
from .arrays import as_array
from .categories import Factorisation
from .containers import is_list_of_records
from .lists import replace_masks_with_none
from .series import Series
from .table import Table
from .validation import read_numeric_table


def read_labels(labels: Any, row_count: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the sorted classes, and each row's index among them."""
    column = _get_label_series(labels)
    if column is not None and column.to_array() is None:
        _check_label_shape((len(column.native),), row_count)
        return _encode_series_labels(column)
    array = _to_label_array(labels) if column is None else column.to_cells()
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    _check_label_shape(array.shape, row_count)
    if array.dtype.kind in "OT":
        return _encode_labels(lambda: categories.factorise_array(array))
    return _encode_typed_labels(array)


def _encode_typed_labels(array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    for row_index in np.flatnonzero(np.ma.getmaskarray(array) | (np.asarray(array) != np.asarray(array)))[:1]:
        raise _make_missing_label_error(int(row_index))
    classes, codes = np.unique(np.asarray(array), return_inverse=True)
    return classes, codes.astype(np.int64, copy=False)


def read_values(values: Any, row_count: int) -> NDArray[np.float64]:
    """Return a new float64 array with a value, or a row of values, for each of `row_count` rows."""
    data: Table | NDArray[Any]
    if isinstance(values, Mapping) or is_list_of_records(values):
        data = read_numeric_table(values, "values")
    elif not frames.is_from_library(values):
        data = as_array(values, "values")
    elif frames.is_series(values):
        column = frames.wrap_series(frames.to_native(values, "values"), "values")
        if (array := column.to_array()) is None:
            raise column.make_dtype_error("values")
        data = array
    else:
        data = read_numeric_table(values, "values")
    shape = (data.row_count, data.column_count) if isinstance(data, Table) else data.shape
    if len(shape) not in (1, 2) or shape[0] != row_count:
        raise ValueError(
            f"values must have a value, or a row of values, for each of the {row_count} training rows, "
            f"got shape {shape}."
        )
    table = read_numeric_table(data if isinstance(data, Table) or data.ndim == 2 else data[:, None], "values")
    table.check_finite("Fill it in or remove the row")
    return table.to_dense(cells.FLOAT64).reshape(shape)


def _check_label_shape(shape: tuple[int, ...], row_count: int) -> None:
    if shape != (row_count,):
        raise ValueError(
            f"labels must have one label for each of the {row_count} training rows, got shape {shape}."
        )


def _get_label_series(targets: Any) -> Series | None:
    """Return `targets` as a `Series` if it is a library's series or a one-column frame, and else None."""
    if not frames.is_from_library(targets):
        return None
    targets = frames.to_native(targets, "labels")
    if frames.is_series(targets):
        return frames.wrap_series(targets, "labels")
    columns = frames.wrap_columns(targets, "labels")
    return columns[0] if len(columns) == 1 else None


def _to_label_array(targets: Any) -> NDArray[Any]:
    if not isinstance(targets, list | tuple):
        return as_array(targets, "labels")
    # NumPy would turn a mixture into text, and round integers beside floats or beyond int64.
    objects = np.array(replace_masks_with_none(targets), object)
    label_types = set(map(type, objects.flat))
    if len(label_types) != 1 or not issubclass(
        label_type := label_types.pop(), int | float | np.number | np.bool_ | np.datetime64
    ):
        return objects
    typed = np.array(targets)
    return typed if typed.dtype == label_type or issubclass(label_type, np.generic) else objects


def _encode_series_labels(column: Series) -> tuple[NDArray[Any], NDArray[np.int64]]:
    if column.get_problem() == cells.TIME_PROBLEM and (times := np.asarray(column.native)).dtype.kind in "mM":
        return _encode_typed_labels(times)
    return _encode_labels(column.factorise_cells)


def _encode_labels(factorise: Callable[[], Factorisation]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    try:
        factorised = factorise()
    except cells.InvalidCellError as error:
        raise ValueError(f"labels, row {error.row}: {error.describe_problem()}") from None
    for row_index in factorised.find_missing_rows()[:1]:
        raise _make_missing_label_error(int(row_index))
    try:
        classes = sorted(set(factorised.values), key=_get_sort_key)
    except TypeError:
        label_types = sorted({type(label).__name__ for label in factorised.values})
        raise ValueError(
            f"labels of type {' and '.join(label_types)} cannot be sorted. Use one type, such as str."
        ) from None
    index_by_class = categories.index_values(classes)
    codes = factorised.map_values(
        map(index_by_class.__getitem__, factorised.values), categories.MISSING_CODE, np.int64
    )
    return categories.as_array(classes), codes


def _get_sort_key(label: Any) -> Any:
    return label.name if isinstance(label, Enum) and not isinstance(label, int | str) else label


def _make_missing_label_error(row_index: int) -> ValueError:
    return ValueError(f"labels, row {row_index}: the label is missing. Fill it in or remove the row.")
