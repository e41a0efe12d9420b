"""The adapter for a dict of columns, each of which is a list, an array or any library's series."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import arrays, cells, lists
from ..categories import Factorisation, factorise_array
from ..containers import is_instance_of_library, is_list
from ..series import Series, split_columns
from ..table import ColumnNames


@dataclass(frozen=True, slots=True)
class ArraySeries(Series):
    """A list or an array, whose cells are validated individually."""

    converted: NDArray[Any]

    def to_array(self) -> NDArray[Any]:
        return self.converted

    def is_all_null(self) -> bool:
        return False  # Its null cells are read as missing, whatever its dtype.

    def is_category(self) -> bool:
        return False

    def get_problem(self) -> str:
        return cells.OTHER_PROBLEM

    def factorise_cells(self) -> Factorisation:
        return factorise_array(self.to_array())

    def fill_rows(self, row_indices: NDArray[np.intp], values: NDArray[Any]) -> Any:
        if is_list(self.native):
            return lists.fill_sequence(
                self.native, dict(zip(row_indices.tolist(), arrays.list_cells(values), strict=True))
            )
        result = arrays.fill_array(self.to_array(), [(row_indices, values)])
        return self.native.copy(data=result) if is_instance_of_library(self.native, "xarray") else result


def get_names(frame: Mapping[Any, Any]) -> Any:
    return list(frame)


def wrap_series(column: Any, input_name: str) -> Series:
    if is_list(column) and is_list(next((cell for cell in column if cell is not None), None)):
        return ArraySeries(column, np.fromiter(column, object, len(column)))  # refused only if it is measured
    if np.isscalar(column) or column is None or (array := arrays.as_array(column, input_name)).ndim != 1:
        raise ValueError(f"{input_name} is not 1-D. Give every column one value for each row.")
    return ArraySeries(column, array)


def check_same_rows(frame: Mapping[Any, Any], input_name: str) -> None:
    (first_name, length), *other_lengths = [(name, len(column)) for name, column in frame.items()]
    for name, other_length in other_lengths:
        if other_length != length:
            raise ValueError(
                f"{input_name}, column {name!r} has {other_length} values and column {first_name!r} has "
                f"{length}. Make the columns equally long."
            )
    indexes = [column.index for column in frame.values() if hasattr(type(column), "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ValueError(f"{input_name} holds series whose indexes differ. Pass pandas.DataFrame(columns).")


def build_frame(template: Mapping[Any, Any], names: ColumnNames, parts: list[NDArray[Any]]) -> Any:
    return dict(zip(names, split_columns(parts), strict=True))


def replace_columns(frame: Mapping[Any, Any], changed: dict[int, Any]) -> Any:
    return {
        name: changed[column_index] if column_index in changed else copy.copy(column)
        for column_index, (name, column) in enumerate(frame.items())
    }
