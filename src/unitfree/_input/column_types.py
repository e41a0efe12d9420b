"""The type of a column, and its inference from a training table."""

from collections.abc import Collection, Iterable
from enum import StrEnum, auto
from operator import itemgetter
from typing import Any

import numpy as np

from .table import Table
from .time_arrays import is_present

_BOOLEAN_TYPES = (bool, np.bool_)


class ColumnType(StrEnum):
    """How a column's cells become floats. Pickles store the values, so a value must never change."""

    NUMBER = auto()
    BOOLEAN = auto()  # 0 or 1, measured as a number
    CATEGORY = auto()  # a code, measured by mismatch
    ORDINAL = auto()  # the index among the declared levels, measured as a number
    TIMESTAMP = auto()  # a date or a timestamp: the nanoseconds since the earliest training value
    DURATION = auto()  # likewise


def infer_column_types(
    table: Table, categorical: Collection[int], ordinal: Collection[int], importance: tuple[float, ...]
) -> tuple[ColumnType, ...]:
    """Return the type of each column of `table`. A time column, or one of importance 0, is a NUMBER here."""
    inferred = dict.fromkeys(_find_boolean_columns(table), ColumnType.BOOLEAN)
    for column_index, series in table.non_numeric.items():
        if series.is_category():
            inferred[column_index] = ColumnType.ORDINAL if series.is_ordered() else ColumnType.CATEGORY
    inferred |= dict.fromkeys(categorical, ColumnType.CATEGORY) | dict.fromkeys(ordinal, ColumnType.ORDINAL)
    column_types = [ColumnType.NUMBER] * table.column_count
    for column_index, column_type in inferred.items():
        if importance[column_index]:
            column_types[column_index] = column_type
    return tuple(column_types)


def _find_boolean_columns(table: Table) -> Iterable[int]:
    if table.python_rows is not None:
        for column_index, source_index in enumerate(table.source_columns or range(table.column_count)):
            if _is_boolean_column(map(itemgetter(source_index), table.python_rows)):
                yield column_index
        return
    for first_column, part in table.iter_parts():
        if part.dtype.kind == "b":
            yield from range(first_column, first_column + part.shape[1])
        elif part.dtype.kind == "O":
            yield from (
                index for index, column in enumerate(part.T, first_column) if _is_boolean_column(column)
            )


def _is_boolean_column(cells: Iterable[Any]) -> bool:
    """Return whether `cells` has a boolean, and otherwise only missing cells. It stops at any other cell."""
    has_boolean = False
    for cell in cells:
        if isinstance(cell, _BOOLEAN_TYPES):
            has_boolean = True
        elif is_present(cell):
            return False
    return has_boolean
