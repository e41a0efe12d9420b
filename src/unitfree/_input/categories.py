"""Factorises a column, and sorts its distinct values in an order that does not depend on row order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import datetime
from enum import Enum
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import cells, times

MISSING_CODE = -1
_MAX_DICT_LENGTH = 128  # Up to this length, a dict is faster than several calls to NumPy
_UNHASHABLE_PROBLEM = "unhashable, so it cannot be a category. Use text or numbers"


class Factorisation(NamedTuple):
    codes: NDArray[np.integer[Any]]  # each cell's index in `values`, or MISSING_CODE
    values: list[Any]  # the values that occur; a library's levels may repeat or be missing

    def map_values(self, entries: Iterable[Any], missing_entry: Any, dtype: type) -> NDArray[Any]:
        """Return each cell's entry, given one of `entries` for each of `values`."""
        lookup: NDArray[Any] = np.fromiter([*entries, missing_entry], dtype, len(self.values) + 1)
        return lookup.take(self.codes)  # MISSING_CODE is -1, the last entry

    def find_missing_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.map_values(map(is_missing, self.values), True, bool))

    def to_objects(self) -> NDArray[Any]:
        return self.map_values(self.values, None, object)


def factorise_array(column: NDArray[Any]) -> Factorisation:
    if column.dtype.kind in "biuf" and len(column) > _MAX_DICT_LENGTH:
        return _factorise_numbers(column)
    # `tolist` would turn nanoseconds into integers.
    return factorise_objects(list(column) if column.dtype.kind in "mM" else column.tolist())


def factorise_objects(objects: list[Any]) -> Factorisation:
    try:
        return _factorise_hashable(objects)
    except TypeError:
        objects = [None if cell is np.ma.masked else cell for cell in objects]
    for row_index, cell in enumerate(objects):
        try:
            hash(cell)
        except TypeError:
            raise cells.InvalidCellError(row_index, 0, cell, _UNHASHABLE_PROBLEM) from None
    return _factorise_hashable(objects)


def _factorise_hashable(objects: list[Any]) -> Factorisation:
    if len(objects) == 1 and type(objects[0]) is str:
        return Factorisation(np.zeros(1, np.intp), objects)
    code_by_value: dict[Hashable, int] = defaultdict(count().__next__)  # A new value gets the next code.
    codes = np.fromiter(map(code_by_value.__getitem__, objects), np.intp, len(objects))
    values = list(code_by_value)
    if datetime in map(type, values) and any(times.to_fixed_offset(value) is not value for value in values):
        return _factorise_hashable(list(map(times.to_fixed_offset, objects)))  # A repeated hour has merged.
    return Factorisation(codes, values)


def _factorise_numbers(column: NDArray[Any]) -> Factorisation:
    numbers = np.asarray(column)
    is_present = ~np.ma.getmaskarray(column) & (numbers == numbers)
    numbers = numbers[is_present]
    codes = np.full(len(column), MISSING_CODE)
    if _is_dense_integer_range(numbers):  # Counting is faster than sorting.
        integers = numbers.astype(np.intp)
        minimum = integers.min()
        codes[is_present] = integers - minimum
        codes, used = drop_unused_levels(codes, integers.max() - minimum + 1)
        values = (used + minimum).astype(numbers.dtype)
    else:
        values, codes[is_present] = np.unique(numbers, return_inverse=True)
    return Factorisation(codes, values.tolist())


def _is_dense_integer_range(numbers: NDArray[Any]) -> bool:
    """Return whether `numbers` are integers whose range is at most 4 times their count."""
    if not len(numbers):
        return False
    minimum, maximum = float(numbers.min()), float(numbers.max())
    if max(-minimum, maximum) >= cells.MAX_SAFE_INTEGER or maximum - minimum > 4 * len(numbers):
        return False
    return numbers.dtype.kind != "f" or bool((np.trunc(numbers) == numbers).all())


def drop_unused_levels(codes: NDArray[Any], level_count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return `codes` renumbered among the levels that occur, and the original indices of those levels."""
    is_used = np.zeros(level_count + 1, bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used[:-1])
    renumbered = np.full(level_count + 1, MISSING_CODE)
    renumbered[used] = np.arange(len(used))
    return renumbered.take(codes), used


def index_values(values: Iterable[Hashable]) -> dict[Hashable, int]:
    return {value: index for index, value in enumerate(values)}


def is_missing(value: Any) -> bool:
    return cells.is_null(value) or bool(value != value)


def sort_categories(values: list[Any]) -> tuple[Hashable, ...]:
    """Return the distinct non-missing `values`, sorted. Incomparable types are grouped by type."""
    if set(map(type, values)) <= {str, int}:
        distinct = set(values)
    else:
        distinct = {normalise_category(value) for value in values if not is_missing(value)}
    key = None if {np.datetime64, np.timedelta64}.isdisjoint(map(type, distinct)) else times.split_nanoseconds
    try:
        return tuple(sorted(distinct, key=key))
    except TypeError:
        return tuple(sorted(distinct, key=_get_type_sort_key))


def normalise_levels(levels: Iterable[Any]) -> tuple[Hashable, ...]:
    """Return the declared `levels` in their order, normalised, without repeated or missing ones."""
    return tuple(dict.fromkeys(normalise_category(level) for level in levels if not is_missing(level)))


def normalise_category(value: Any) -> Any:
    """Return the form of `value` that is the same from any container: no NumPy number, and 1 for 1.0."""
    if isinstance(value, times.TIME_TYPES):
        return times.normalise_time(value)
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is float and value.is_integer() and abs(value) < cells.MAX_SAFE_INTEGER:
        return int(value)
    return value


def _get_type_sort_key(value: Any) -> tuple[str, Any]:
    if isinstance(value, Real) and not isinstance(value, np.timedelta64):
        return "", value
    return type(value).__name__, value.name if isinstance(value, Enum) else str(value)


def as_array(values: list[Any]) -> NDArray[Any]:
    """Return `values` in one numeric dtype if that changes none of them, and else as objects."""
    value_types = set(map(type, values))
    is_numeric = all(
        issubclass(cls, np.number | np.bool_) or cls in (int, float, bool) for cls in value_types
    )
    if is_numeric and np.timedelta64 not in value_types:  # NumPy derives timedelta64 from its integers.
        typed, expected = np.array(values), list(map(normalise_category, values))
        has_floats = any(issubclass(cls, float | np.floating) for cls in value_types)
        if (typed.dtype.kind == "f") == has_floats and typed.tolist() == expected:
            return typed
    return np.fromiter(values, object, len(values))
