"""The interface to one column of a frame, which each frame library implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import cells
from .categories import Factorisation
from .time_arrays import TimeArray, get_time_kind

MAX_LISTED_TEXT = 512  # rows. Up to here, a dict factorises text faster than a frame library starts to


@dataclass(frozen=True, slots=True)
class Series(ABC):
    native: Any

    @abstractmethod
    def to_array(self) -> NDArray[Any] | None:
        """Return the cells, unconverted and masked where null, or None for a non-numeric dtype."""

    def to_times(self) -> TimeArray | None:
        """Return the cells of a date, timestamp or duration dtype, and None for any other dtype."""
        return None

    @abstractmethod
    def is_category(self) -> bool: ...

    def is_ordered(self) -> bool:
        """Return whether the column has a category type whose levels its library defines as ordered."""
        return False

    def declares_levels(self) -> bool:
        """Return whether the order of `get_levels` is part of the column's type, and not of its rows."""
        return self.is_ordered()

    def is_short(self) -> bool:
        return len(self.native) <= MAX_LISTED_TEXT

    def is_text(self) -> bool:
        """Return whether the column has a string type and at least one value."""
        return len(self.native) > 0 and self.get_problem() == cells.TEXT_PROBLEM and not self.is_all_null()

    def get_levels(self) -> list[Any]:
        """Return the levels that the column's type declares, in order, whether or not they occur."""
        return []

    def has_consistent_levels(self) -> bool:
        """Return whether all chunks of a category column declare the same levels."""
        return True

    def set_levels(self, levels: list[Any]) -> Series:
        """Return a copy of an ordered column that declares `levels`, which include all that occur."""
        raise NotImplementedError

    @abstractmethod
    def get_problem(self) -> str:
        """Return the description, from `cells`, of why `to_array` gives None."""

    @abstractmethod
    def factorise_cells(self) -> Factorisation:
        """Factorise a column for which `to_array` gives None."""

    @abstractmethod
    def fill_rows(self, row_indices: NDArray[np.intp], values: NDArray[Any]) -> Any:
        """Return a native column with `values` at `row_indices`, in the same dtype if that holds them."""

    @abstractmethod
    def is_all_null(self) -> bool:
        """Return whether the column has rows, all null. A file reader gives it any dtype, often text."""

    def to_fillable_array(self, values: NDArray[Any]) -> NDArray[Any] | None:
        """Return `to_array()`, or a masked array if `values` give an all-null column a new type."""
        array = self.to_array()
        if array is None and values.dtype == object and len(values) and self._needs_time_type(values[0]):
            return make_masked_column(len(self.native))
        is_untyped = array is None or self.get_dtype_name().lower().startswith("null")
        if not (is_untyped and values.dtype.kind in "biuf" and self.is_all_null()):
            return array
        if self.is_category() and (
            values.dtype.kind != "f" or set(values.tolist()) <= set(self.get_levels())
        ):
            return None
        return make_masked_column(len(self.native), bool if values.dtype.kind == "b" else float)

    def _needs_time_type(self, value: Any) -> bool:
        """Return whether `value` is a time, and the column is all-null text or times of another kind."""
        if (kind := get_time_kind(value)) is None or not self.is_all_null():
            return False
        return times.kind != kind if (times := self.to_times()) else self.get_problem() == cells.TEXT_PROBLEM

    def get_dtype_name(self) -> str:
        return str(self.native.dtype)

    def make_dtype_error(self, location: str, text_problem: str = cells.TEXT_PROBLEM) -> ValueError:
        problem = text_problem if self.get_problem() == cells.TEXT_PROBLEM else self.get_problem()
        return ValueError(f"{location}: its type is {self.get_dtype_name()}, so each value is {problem}.")

    def to_cells(self) -> NDArray[Any]:
        """Return `to_array()` or, for a non-numeric dtype, Python objects with None for missing cells."""
        array = self.to_array()
        return self.factorise_cells().to_objects() if array is None else array

    def slice_rows(self, start: int, stop: int) -> Self:
        return type(self)(self.native[start:stop])


def make_masked_column(length: int, dtype: type = float) -> NDArray[Any]:
    return np.ma.MaskedArray(np.zeros(length, dtype), True)


def split_columns(parts: list[NDArray[Any]]) -> list[NDArray[Any]]:
    return [column for part in parts for column in part.T]


def compute_fill_order(length: int, row_indices: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the indices that move values appended to a column of `length` cells into `row_indices`."""
    order = np.arange(length)
    order[row_indices] = length + np.arange(len(row_indices))
    return order
