"""A user's array or frame, with the edits that an audit makes. Each edit returns a new table."""

from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

type ColumnMap = Callable[[NDArray[np.float64]], NDArray[np.float64]]


class FrameTable:
    """A data frame, whose library, column names, text columns and nulls are preserved."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self.column_names: list[Hashable] = list(frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    def copy_native(self) -> Any:
        """Return a copy in the user's container, since a model may write to it."""
        return self._frame.clone().to_native()

    def _get_series(self, j: int) -> nw.Series[Any]:
        return self._frame.get_column(self._frame.columns[j])

    def is_numeric(self, j: int) -> bool:
        return self._get_series(j).dtype.is_integer() or self._get_series(j).dtype.is_float()

    def is_single_precision(self, j: int) -> bool:
        return self._get_series(j).dtype.is_float() and self._get_series(j).dtype != nw.Float64

    def get_values(self, j: int) -> NDArray[np.float64]:
        return np.array(self._get_series(j).cast(nw.Float64).fill_null(np.nan).to_numpy(), dtype=np.float64)

    def select_rows(self, row_indices: NDArray[np.intp]) -> FrameTable:
        return FrameTable(self._frame[row_indices])

    def map_columns(self, maps: dict[int, ColumnMap]) -> FrameTable:
        columns = []
        for j, column_map in maps.items():
            values = nw.new_series("", column_map(self.get_values(j)), backend=self._frame.implementation)
            # Adding to zeros keeps the nulls, the name and the index. The clip keeps 0 × ∞ out.
            column = self._get_series(j).cast(nw.Float64).clip(0.0, 0.0) + values
            columns.append(column.cast(nw.Float32) if self.is_single_precision(j) else column)
        return FrameTable(self._frame.with_columns(columns))


class ArrayTable:
    """A 2-D array. In an object array, a column is numeric if it holds only numbers and None."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self.column_names: list[Hashable] = list(range(array.shape[1]))

    def __len__(self) -> int:
        return len(self._array)

    def copy_native(self) -> Any:
        return self._array.copy()

    def is_numeric(self, j: int) -> bool:
        if self._array.dtype != object:
            return self._array.dtype.kind in "iuf"
        present = (cell for cell in self._array[:, j] if cell is not None)
        return all(isinstance(cell, Real) and not isinstance(cell, bool) for cell in present)

    def is_single_precision(self, j: int) -> bool:
        return self._array.dtype in (np.float16, np.float32)

    def get_values(self, j: int) -> NDArray[np.float64]:
        return self._array[:, j].astype(np.float64)

    def select_rows(self, row_indices: NDArray[np.intp]) -> ArrayTable:
        return ArrayTable(self._array[row_indices])

    def map_columns(self, maps: dict[int, ColumnMap]) -> ArrayTable:
        float_dtype = np.float32 if self.is_single_precision(0) else np.float64
        array = self._array.astype(object if self._array.dtype == object else float_dtype)
        for j, column_map in maps.items():
            values = self.get_values(j)
            is_present = ~np.isnan(values)
            array[is_present, j] = column_map(values)[is_present]
        return ArrayTable(array)


type AuditTable = FrameTable | ArrayTable


def wrap_table(data: Any, input_name: str) -> AuditTable:
    """Validate `data`, the argument called `input_name`, and return its adapter."""
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    table: AuditTable
    if isinstance(frame, nw.DataFrame):
        table = FrameTable(frame)
    elif isinstance(data, np.ndarray | list | tuple):
        table = ArrayTable(_convert_to_array(data, input_name))
    else:
        raise TypeError(
            f"{input_name} must be an array, a list of rows or an in-memory data frame, "
            f"got {type(data).__name__}."
        )
    if not len(table) or not table.column_names:
        raise ValueError(f"{input_name} is empty. Pass at least one row and one column.")
    return table


def _convert_to_array(data: Any, input_name: str) -> NDArray[Any]:
    if isinstance(data, np.ndarray):
        array = data
    else:
        array = np.array(data, dtype=object)  # NumPy would convert the numbers beside a string to strings.
        if all(isinstance(cell, Real) for cell in array.flat):
            array = np.array(data)
    if array.ndim != 2:
        raise ValueError(f"{input_name} must be 2-D, with rows of equal length, got shape {array.shape}.")
    return array


def match_columns(train: AuditTable, queries: AuditTable) -> list[int]:
    """Return the index in `queries` of each column of `train`: by name for two frames, else by position."""
    if isinstance(queries, FrameTable) and isinstance(train, FrameTable):
        if absent := [name for name in train.column_names if name not in queries.column_names]:
            raise ValueError(f"queries lacks the columns {absent} of train. Give both the same columns.")
        return [queries.column_names.index(name) for name in train.column_names]
    column_count, actual_count = len(train.column_names), len(queries.column_names)
    if actual_count != column_count:
        raise ValueError(f"queries must have the {column_count} columns of train, got {actual_count}.")
    return list(range(column_count))


def select_targets(y: Any, row_indices: NDArray[np.intp]) -> Any:
    """Return a copy of `y` at `row_indices`. A series or a frame keeps its type."""
    if y is None:
        return None
    wrapped = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[row_indices].to_native()
    return np.asarray(y)[row_indices]
