"""Validates the option `importance`."""

import math
from collections.abc import Hashable, Iterable, Mapping, Set
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .columns import resolve_column_indices
from .table import ColumnNames, format_column_label

type Importance = Iterable[float] | Mapping[Any, float]


def read_importance(
    importance: Importance | None, column_count: int, names: ColumnNames | None
) -> tuple[float, ...]:
    """Return one factor for each column. A column that a mapping omits gets 1."""
    if importance is None:
        return (1.0,) * column_count
    entries = (
        _read_mapping(importance, column_count, names)
        if hasattr(type(importance), "keys")
        else _read_sequence(importance, column_count)
    )
    result = tuple(_check_factor(entry, column_index, names) for column_index, entry in enumerate(entries))
    if not any(result):
        raise ValueError("importance must be > 0 for at least one column, got 0 for every column.")
    return result


def _read_mapping(importance: Any, column_count: int, names: ColumnNames | None) -> list[Any]:
    items: list[tuple[Hashable, Any]] = list(importance.items())
    entries: list[Any] = [1.0] * column_count
    column_indices = resolve_column_indices(
        "importance", [column for column, _ in items], column_count, names
    )
    for column_index, (_, entry) in zip(column_indices, items, strict=True):
        entries[column_index] = entry
    return entries


def _read_sequence(importance: Any, column_count: int) -> list[Any]:
    if isinstance(importance, str | bytes | Set) or not np.iterable(importance):
        raise ValueError(
            f"importance must be a number for each column, or a dict by name, got {importance!r}."
        )
    entries = importance.to_pylist() if hasattr(importance, "to_pylist") else list(importance)
    if len(entries) != column_count:
        raise ValueError(
            f"importance must have {column_count} entries, got {len(entries)}. "
            "Pass a number for each column, or a dict by name."
        )
    return list(entries)


def _check_factor(entry: Any, column_index: int, names: ColumnNames | None) -> float:
    try:
        factor = float(entry) if isinstance(entry, Real | Decimal | np.bool_) else math.nan
    except OverflowError:
        factor = math.inf
    if not 0 <= factor < math.inf:
        displayed = entry.item() if isinstance(entry, np.generic) else entry
        raise ValueError(
            f"importance of {format_column_label(column_index, names)} must be a finite number >= 0, "
            f"got {displayed!r}."
        )
    return abs(factor)  # −0.0 becomes 0.0
